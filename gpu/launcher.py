"""Launching the fused kernels through the CUDA driver, in the context that is current. Needs no torch."""

import ctypes
from collections.abc import Callable, Mapping
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p

from .recipes import THREADS, KernelLaunch

DRIVER = "libcuda.so.1"


class Launcher:
    """Any failure raises `RuntimeError`."""

    def __init__(self, image: bytes, driver: str = DRIVER) -> None:
        try:
            self._driver, self._module = ctypes.CDLL(driver), c_void_p()
        except OSError as error:
            raise RuntimeError(f"the CUDA driver cannot be loaded: {error}") from error
        self._driver.cuLaunchKernel.argtypes = [c_void_p, *[c_uint] * 7, c_void_p, c_void_p, c_void_p]
        self._call("cuModuleLoadData", byref(self._module), image)

    def bind(self, launch: KernelLaunch, addresses: Mapping[str, int]) -> Callable[[int], None]:
        """A function that queues this launch on the stream that it is given."""
        kernel = c_void_p()
        self._call("cuModuleGetFunction", byref(kernel), self._module, launch.kernel.encode())
        values = [c_void_p(addresses[value]) if isinstance(value, str) else c_int(value) for value in launch.arguments]

        def queue(stream: int) -> None:
            arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
            self._call("cuLaunchKernel", kernel, launch.blocks, 1, 1, THREADS, 1, 1, 0, stream, arguments, None)

        return queue

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            self._driver.cuGetErrorName(status, byref(name := c_char_p()))
            raise RuntimeError(f"{function} failed: {(name.value or b'?').decode()} ({status})")
