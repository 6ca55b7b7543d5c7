"""What the GPU's process and its parent say to each other, and the memory that they share. Needs no torch."""

from typing import NamedTuple

import numpy as np

from ..stages.core.arrays import I32, U8
from ..stages.core.cloud import MAX_BYTES
from ..stages.core.images import Lamina, RangeImage, View
from ..stages.core.point_bytes import PointFormat
from ..stages.core.scan_layout import Tables

MESSAGE_BYTES = 4096  # so small that a send never blocks, even if the other side has stopped
HEADER_BYTES = 64  # before an upload: one int32, which a graph reads on the device where a scalar would be baked in
FLAG_BYTES = 64  # before a view: whether the frame was accepted
MIB = 2**20
REGION_BYTES = (MAX_BYTES + MIB, 16 * MIB, 2 * MIB, 8 * MIB)  # for 256 × 1200 rays at most
SHARED_BYTES = sum(REGION_BYTES)


class GpuError(RuntimeError):
    """The GPU cannot serve. The message says why."""


class SeePlan(NamedTuple):
    """All that is fixed in a graph for `see`."""

    tables: Tables
    form: PointFormat
    capacity: int  # points
    slots: I32 | None  # into the uploaded points; None to bin by angle
    with_lamina: bool


class ClusterPlan(NamedTuple):
    rows: int
    columns: int


class Request(NamedTuple):
    program: int  # its number
    build: bool  # first make it from the plan in shared memory, in place of any of that number
    upload_bytes: int
    whole: bool = True  # false: of a view, bring back only what the later stages read
    fused: bool = True  # false: build it from torch's operations


class Reply(NamedTuple):
    """The first one comes unasked, when the device is ready."""

    error: str | None = None
    device: str = ""
    no_graph: str | None = None  # why operations are launched one by one
    unfused: str | None = None  # why torch's operations run in place of the fused kernels
    unpinned: str | None = None  # why copies go through the driver's own buffer
    busy_s: float = 0.0  # with this request
    device_ms: float | None = None  # of its kernels alone

    @property
    def rung(self) -> str:
        if self.no_graph:
            return f"torch's operations, one at a time ({self.no_graph})"
        return f"torch's operations in CUDA graphs ({self.unfused})" if self.unfused else "fused kernels in CUDA graphs"


class SharedRegions(NamedTuple):
    upload: U8
    seen: U8
    labels: U8
    plan: U8

    @classmethod
    def of(cls, memory: U8) -> "SharedRegions":
        return cls(*np.split(memory, np.cumsum(REGION_BYTES)[:-1]))


def read_bytes(cells: int) -> int:
    """The part of a view that the later stages read: the flag, nine planes of floats, and `valid`."""
    return FLAG_BYTES + 36 * cells + (cells + 3) // 4 * 4


def seen_bytes(cells: int) -> int:
    """With `disparity`, `surround` and `on_scale` too."""
    return read_bytes(cells) + 9 * cells


def read_view(seen: U8, shape: tuple[int, int], by_order: bool) -> View | None:
    """Views of the shared memory; None if the frame was not in order after all."""
    if not seen[0]:
        return None
    cells = shape[0] * shape[1]
    floats, valid = np.split(seen[FLAG_BYTES : read_bytes(cells)], [36 * cells])
    rest, on_scale = np.split(seen[read_bytes(cells) : seen_bytes(cells)], [8 * cells])
    planes = floats.view(np.float32).reshape(-1, *shape)
    (near, far, intensity, on, off, hole), (disparity, surround) = planes[3:], rest.view(np.float32).reshape(2, *shape)
    image = RangeImage(near, far, intensity, valid[:cells].view(bool).reshape(shape), planes[:3], by_order)
    return View(image, Lamina(disparity, on, on_scale.reshape(shape), off, surround, hole))


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
