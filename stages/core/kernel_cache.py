"""Numba's cache on disk, made safe against changed constants and damaged files."""

import hashlib
import inspect
import pickle
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.dispatcher import Dispatcher
from numba.core.serialize import dumps

_OPTIONS_FILE = str(Path(__file__).with_name("compiled.py"))  # holds the compiler's options


class KernelCache(FunctionCache):
    """An entry that is stale or cannot be read is a miss, so the kernel is compiled and saved again."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _ChecksummedFile

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # on a full or read-only disk, the kernel still runs
            super().save_overload(sig, data)

    def signatures(self, codegen: Any) -> list[Any]:
        """Those for which there is machine code that is not stale."""
        try:
            return [key[0][0] for key in self._cache_file._load_index() if key == self._index_key(key[0][0], codegen)]
        except Exception:  # as in `load_overload`
            return []

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return super()._index_key(sig, codegen), _fingerprint(self._py_func), _file_digest(_OPTIONS_FILE)


class _ChecksummedFile(IndexDataCacheFile):
    """Damaged machine code may unpickle and then crash, and two processes may give one file name to two entries."""

    def save(self, key: Any, data: Any) -> None:
        payload = dumps((key, data))
        super().save(key, (zlib.crc32(payload), payload))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        if entry is None or entry[0] != zlib.crc32(entry[1]):
            return None
        saved_key, data = pickle.loads(entry[1])
        return data if saved_key == key else None


@cache
def _fingerprint(function: Any) -> bytes:
    """Numba checks only the kernel's own file, but it also compiles in the globals and kernels that it names."""
    digest = hashlib.sha256(_file_digest(inspect.getfile(function)))
    for value in globals_of(function):
        if isinstance(value, Dispatcher):
            digest.update(_fingerprint(value.py_func))
        elif isinstance(value, ModuleType):
            digest.update(_file_digest(getattr(value, "__file__", None)))
        elif callable(value):  # an intrinsic, or a named tuple
            digest.update(_file_digest(getattr(inspect.getmodule(value), "__file__", None)))
        else:
            digest.update(pickle.dumps(value))
    return digest.digest()


def globals_of(function: Any) -> list[Any]:
    """The constants, kernels and modules that a function names."""
    names = function.__globals__.keys() & set(_names(function.__code__))
    return [function.__globals__[name] for name in sorted(names)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


@cache
def _file_digest(path: str | None) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest() if path else b""
