"""The one way in which functions are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from .kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Any] = []


def _compile(function: Function, **options: Any) -> Function:
    # NumPy's error model drops the zero check from each division, which lets loops vectorise.
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    with suppress(RuntimeError):  # neither the install nor the home folder is writable
        compiled._cache = KernelCache(function)
    KERNELS.append(compiled)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, with exact IEEE arithmetic, and keep the machine code on disk."""
    return _compile(function)


def fast_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered and fused. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz"})
