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
IMAGE_PLANES, LAMINA_PLANES = 6, 5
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


class Reply(NamedTuple):
    """The first one comes unasked, when the device is ready."""

    error: str | None = None
    device: str = ""
    no_graph: str | None = None  # why operations are launched one by one


class SharedRegions(NamedTuple):
    upload: U8
    seen: U8
    labels: U8
    plan: U8

    @classmethod
    def of(cls, memory: U8) -> "SharedRegions":
        return cls(*np.split(memory, np.cumsum(REGION_BYTES)[:-1]))


def seen_sizes(cells: int, with_lamina: bool) -> tuple[int, int]:
    """Bytes of the float planes, and of what follows them: `valid`, `on_scale`, and whether the frame was accepted."""
    return 4 * cells * (IMAGE_PLANES + LAMINA_PLANES * with_lamina), cells * (1 + with_lamina) + 1


def read_view(seen: U8, shape: tuple[int, int], by_order: bool) -> View | None:
    """Views of the shared memory; None if the frame was not in order after all."""
    floats, flags = seen_sizes(shape[0] * shape[1], True)
    if not seen[floats + flags - 1]:
        return None
    planes = seen[:floats].view(np.float32).reshape(-1, *shape)
    near, far, intensity, disparity, on, off, surround, hole = planes[3:]
    valid, on_scale = seen[floats : floats + flags - 1].reshape(2, *shape)
    image = RangeImage(near, far, intensity, valid.view(bool), planes[:3], by_order)
    return View(image, Lamina(disparity, on, on_scale, off, surround, hole))


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
