"""Compiling CUDA source with NVRTC, the compiler that comes with torch. It needs no device."""

import ctypes
import sys
from contextlib import suppress
from ctypes import byref, c_char_p, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Literal

EXACT = ("--fmad=false", "--prec-div=true", "--prec-sqrt=true", "--ftz=false", "--std=c++17")


def compile_cuda(source: str, architecture: str, cuda_major: int, form: Literal["CUBIN", "PTX"] = "CUBIN") -> bytes:
    """For an architecture such as `sm_87`, with the NVRTC of that CUDA. Raises `RuntimeError`."""
    nvrtc = _library(cuda_major)
    program = c_void_p()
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
def _library(cuda_major: int) -> ctypes.CDLL:
    """The one from NVIDIA's wheel, on which torch depends; else the system's, as on a Jetson.

    The wheels of several CUDA versions may be installed, and a driver refuses code from a newer one than its own.
    """
    name = f"libnvrtc.so.{cuda_major}"
    for wheel in (path for folder in sys.path for path in Path(folder).glob(f"nvidia/*/lib/{name}")):
        with suppress(OSError):
            for builtins in wheel.parent.glob(f"libnvrtc-builtins.so.{cuda_major}*"):
                ctypes.CDLL(str(builtins))  # NVRTC asks for it by name, and a wheel's folder is not searched
            return ctypes.CDLL(str(wheel))
    try:
        return ctypes.CDLL(name)
    except OSError as error:
        raise RuntimeError(f"NVRTC is not installed for CUDA {cuda_major}, which torch was built for") from error
