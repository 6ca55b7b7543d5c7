"""The one way in which functions are compiled."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: list[Any] = []
_CHANGED_AT: dict[str, float] = {}  # by module: its source, or that of any module whose kernels it calls


def _drop_stale_code(function: Callable[..., Any], cache: Path) -> None:
    """Numba checks cached code against the function's own file, but not against the files of those that it calls."""
    if function.__module__ in _CHANGED_AT:
        return
    source = Path(function.__code__.co_filename)
    imported = [getattr(value, "__module__", None) for value in function.__globals__.values()]
    changed_at = max(source.stat().st_mtime, *(_CHANGED_AT.get(module or "", 0.0) for module in imported))
    _CHANGED_AT[function.__module__] = changed_at
    for index in cache.glob(f"{source.stem}.*.nbi"):
        with suppress(OSError):  # another process may be doing the same
            if index.stat().st_mtime < changed_at:
                index.unlink()


def _compile(function: Function, **options: Any) -> Function:
    # NumPy's error model drops the zero check from each division, which lets loops vectorise.
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        compiled = numba.njit(cache=True, **options)(function)
        _drop_stale_code(function, Path(str(compiled.stats.cache_path)))
    except RuntimeError:  # neither the install nor the home folder is writable
        compiled = numba.njit(**options)(function)
    KERNELS.append(compiled)
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    """Compile on first use, with exact IEEE arithmetic, and keep the machine code on disk."""
    return _compile(function)


def fast_kernel(function: Function) -> Function:
    """As `kernel`, but sums may be reordered and fused. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz"})
