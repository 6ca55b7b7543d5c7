"""The calls that only CUDA has."""

import gc
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch

from ..stages.core.arrays import U8
from .launcher import Launcher
from .nvrtc import compile_cuda
from .recipes import kernel_source

Launch = Callable[[], None]


def capture_graph(body: Launch, pool: Any) -> Launch:
    """Record `body`, which has run before. Graphs may share a `pool`, since nothing that lasts is allocated in one."""
    gc.collect()  # an old graph that was freed during the capture would spoil it
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
    try:
        with torch.cuda.graph(graph, pool=pool):
            body()
    finally:
        torch.cuda.set_stream(stream)  # a failed capture leaves its own stream current
    return graph.replay


def probe(device: torch.device) -> None:
    """Raise unless the device still computes."""
    with suppress(RuntimeError):  # an error that did no harm is still reported once, by the next launch
        torch.ones(1, device=device).sum().item()
    if torch.ones(8, device=device).sum().item() != 8:
        raise RuntimeError("the device computes wrongly")


def pin(memory: U8, device: torch.device) -> str | None:
    """Let the device copy straight from and to `memory`. Returns why it refuses, if it does."""
    runtime: Any = torch.cuda.cudart()
    status = int(runtime.cudaHostRegister(memory.ctypes.data, memory.nbytes, 0))
    probe(device)
    return f"cudaHostRegister gave error {status}" if status else None


def load_kernels(device: torch.device) -> Launcher:
    if not torch.version.cuda:
        raise RuntimeError("this torch is not built for NVIDIA's CUDA")
    major, minor = torch.cuda.get_device_capability(device)
    cuda_major = int(str(torch.version.cuda).partition(".")[0])
    return Launcher(compile_cuda(kernel_source(), f"sm_{major}{minor}", cuda_major))


def timed_ms(launch: Launch, device: torch.device) -> Callable[[], float | None]:
    """Launch it. Once the device has finished, the function that is returned gives its time there."""
    if device.type != "cuda":
        launch()
        return lambda: None
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    launch()
    end.record()
    return lambda: start.elapsed_time(end)
