"""The calls that only CUDA has."""

import gc
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch

from ..stages.core.arrays import U8

Launch = Callable[[], None]


def capture_graph(body: Launch) -> Launch:
    """Record `body`, which has run before, so that its kernels are loaded."""
    gc.collect()  # an old graph that was freed during the capture would spoil it
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.current_stream()
    try:
        with torch.cuda.graph(graph):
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


def pin(memory: U8, device: torch.device) -> None:
    """Let the device copy straight from and to `memory`. If it refuses, copies go through the driver's own buffer."""
    runtime: Any = torch.cuda.cudart()
    runtime.cudaHostRegister(memory.ctypes.data, memory.nbytes, 0)
    probe(device)
