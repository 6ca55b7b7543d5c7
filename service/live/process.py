"""Tunes the interpreter and the C allocator for a loop that must be prompt, and stay small for weeks."""

import contextlib
import ctypes
import gc
import mmap
import platform
import sys
from pathlib import Path

GIL_TURN_S = 0.0005  # the loop asks for the GIL after each kernel, and by default may wait 5 ms each time
# From glibc's malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_THRESHOLD = -3
M_ARENA_MAX = -8
LARGE_BYTES = 16 * 10**6  # between a Pandar128's 120° frame (8 MB) and its full sweep (24 MB)
ROOMY_BYTES = 400 * 10**6  # above this, memory is given back; it leaves room for four full sweeps under 500 MB

_USAGE = Path("/proc/self/statm")
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" and _USAGE.exists() else None


def prepare(frugal: bool) -> None:
    """Call before any thread starts. If `frugal`, large frames are mapped one by one: slower, but no holes stay."""
    sys.setswitchinterval(GIL_TURN_S)
    if _glibc:
        _glibc.mallopt(M_ARENA_MAX, 1)  # or each thread would keep, for itself, the most that it ever held
        if frugal:
            _glibc.mallopt(M_MMAP_THRESHOLD, LARGE_BYTES)
            _glibc.mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BYTES)  # as glibc pairs them when left alone


def settle() -> None:
    """Call once everything is loaded."""
    gc.collect()
    gc.freeze()  # or each full collection would walk Numba's objects, for longer than a frame takes
    if _glibc:
        _glibc.malloc_trim(0)


def stay_small() -> None:
    """Give freed memory back, but only when much is held: fresh pages make the next frame milliseconds later."""
    with contextlib.suppress(OSError):  # out of file descriptors
        if _glibc and int(_USAGE.read_bytes().split()[1]) * mmap.PAGESIZE > ROOMY_BYTES:
            _glibc.malloc_trim(0)
