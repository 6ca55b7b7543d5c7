"""The one way in which functions are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from .kernel_cache import KernelCache, globals_of

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Any] = []


def _compile(function: Function, **options: Any) -> Function:
    # NumPy's error model drops the zero check from each division, which lets loops vectorise.
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        compiled._cache = KernelCache(function)
    KERNELS.append(compiled)
    return cast(Function, compiled)


def load_kernels() -> None:
    """Load the machine code that is on disk now, or each kernel would hold up the frame that first needs it.

    A kernel that another one calls is a part of that one's code, so it is left out.
    """
    called = {id(value) for compiled in KERNELS for value in globals_of(compiled.py_func)}
    for compiled in KERNELS:
        if id(compiled) not in called and isinstance(compiled._cache, KernelCache):
            for signature in compiled._cache.signatures(compiled.targetctx.codegen()):
                compiled.compile(signature)


def kernel(function: Function) -> Function:
    """Compile on first use, with exact IEEE arithmetic, and keep the machine code on disk."""
    return _compile(function)


def fast_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered and fused. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz"})
