"""Compiling CUDA source with NVRTC, the compiler that comes with torch. It needs no device."""

import ctypes
import sys
from contextlib import suppress
from ctypes import byref, c_char_p, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Literal

EXACT = ("--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false", "--std=c++17")


def compile_cuda(source: str, architecture: str, form: Literal["CUBIN", "PTX"] = "CUBIN") -> bytes:
    """For an architecture such as `sm_87`. Raises `RuntimeError`."""
    nvrtc, program = _library(), c_void_p()
    options = [option.encode() for option in (*EXACT, f"--gpu-architecture={architecture}")]

    def fetch(what: str) -> bytes:
        size = c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, byref(size))
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer := ctypes.create_string_buffer(size.value))
        return buffer.raw

    if nvrtc.nvrtcCreateProgram(byref(program), source.encode(), b"dense_stages.cu", 0, None, None):
        raise RuntimeError("NVRTC did not start")
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), (c_char_p * len(options))(*options)):
            raise RuntimeError(f"NVRTC failed: {fetch('ProgramLog').decode(errors='replace')}")
        return fetch(form)
    finally:
        nvrtc.nvrtcDestroyProgram(byref(program))


@cache
def _library() -> ctypes.CDLL:
    """The one from NVIDIA's wheel, on which torch depends; else the system's, as on a Jetson."""
    in_wheels = [path for folder in sys.path for path in sorted(Path(folder).glob("nvidia/*/lib/libnvrtc.so.*"))]
    for name in (*in_wheels, "libnvrtc.so.13", "libnvrtc.so.12"):
        with suppress(OSError):
            for builtins in name.parent.glob("libnvrtc-builtins.so.*") if isinstance(name, Path) else ():
                ctypes.CDLL(str(builtins))  # NVRTC asks for it by name, and a wheel's folder is not searched
            return ctypes.CDLL(str(name))
    raise RuntimeError("NVRTC is not installed")
