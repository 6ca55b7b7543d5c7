"""The parent's half of the GPU backend: what to upload for a call, and where its answer lies. Needs no torch."""

import pickle
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import lru_cache, partial
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from ..stages.core.arrays import F32, I32, U8, Mask
from ..stages.core.backend import LAYOUTS_KEPT
from ..stages.core.cloud import Cloud
from ..stages.core.images import View
from ..stages.core.point_bytes import PointFormat, point_bytes
from ..stages.core.scan_layout import ON_RAY_SLACK_M, ScanLayout, SlotOrder
from .exchange import HEADER_BYTES, ClusterPlan, GpuError, Reply, Request, SeePlan, SharedRegions, read_view

PROGRAMS_KEPT = 4 * LAYOUTS_KEPT
LEAST_CAPACITY = 2**12  # points; it doubles as frames need
PROBED_RAYS = 64
BRIDGED_SLOTS = 256  # copying a gap this short costs less than another copy

Answer = TypeVar("Answer")


class Link(Protocol):
    """The way to an `Engine`."""

    @property
    def memory(self) -> U8: ...

    def send(self, request: Request) -> None: ...

    def receive(self, timeout_s: float) -> Reply | None:
        """None if there is no reply in time. Raises `GpuError` if there will never be one."""
        ...

    def close(self) -> None: ...


class Call(NamedTuple, Generic[Answer]):
    key: Hashable  # calls with the same key share a program
    plan: Callable[[], SeePlan | ClusterPlan]
    header: int
    parts: list[U8]
    answer: Callable[[], Answer | None]  # None: try the next way


class GpuClient:
    """One call at a time: `start` it, `wait` for it, and read its `answer`. The first `wait` is for the device."""

    def __init__(self, link: Link) -> None:
        self._link, self._shared = link, SharedRegions.of(link.memory)
        self._programs: dict[Hashable, int] = {}  # the least recently used first
        self._sector = lru_cache(LAYOUTS_KEPT)(_sector)
        self.status = Reply()
        self.fused = True

    def ways_to_see(self, cloud: Cloud, layout: ScanLayout, with_lamina: bool = True) -> Iterator[Call[View]]:
        """By order, if the frame may be in order; then by angle."""
        raw, form = point_bytes(cloud.points, layout.forward)
        count, answer = len(raw) // form.step, partial(read_view, self._shared.seen, layout.shape)
        if layout.order and count == layout.order.point_count and not _is_out_of_order(raw, form, layout):
            spans, slots = self._sector(layout.order)
            parts = [raw[first * form.step : end * form.step] for first, end in spans]
            plan = partial(SeePlan, layout.tables, form, sum(map(len, parts)) // form.step, slots, with_lamina)
            yield Call((layout, form, with_lamina), plan, count, parts, partial(answer, True))
        capacity = max(1 << (count - 1).bit_length(), LEAST_CAPACITY)
        plan = partial(SeePlan, layout.tables, form, capacity, None, with_lamina)
        yield Call((layout, form, with_lamina, capacity), plan, count, [raw], partial(answer, False))

    def way_to_cluster(self, mask: Mask, ranges: F32) -> Call[I32]:
        planes = np.ascontiguousarray(ranges, np.float32), np.ascontiguousarray(mask, bool)
        labels = self._shared.labels[: 4 * mask.size].view(np.int32).reshape(ranges.shape)
        parts = [plane.reshape(-1).view(np.uint8) for plane in planes]
        return Call(mask.shape, partial(ClusterPlan, *mask.shape), 0, parts, lambda: labels)

    def fits(self, call: Call) -> bool:
        return HEADER_BYTES + sum(map(len, call.parts)) <= len(self._shared.upload)

    @property
    def built(self) -> Collection[Hashable]:
        """The keys of the calls that can run at once."""
        return self._programs.keys()

    def start(self, call: Call, whole: bool = True) -> None:
        """If the call's program has yet to be built, the reply may take seconds."""
        if not self.fits(call):
            raise GpuError("the frame is larger than the shared memory")
        number, build = self._programs.pop(call.key, None), False
        if number is None:
            full = len(self._programs) == PROGRAMS_KEPT
            number, build = self._programs.pop(next(iter(self._programs))) if full else len(self._programs), True
            plan = pickle.dumps(call.plan())
            self._shared.plan[: len(plan)] = np.frombuffer(plan, np.uint8)
        self._programs[call.key] = number
        self._shared.upload[:4].view(np.int32)[0], end = call.header, HEADER_BYTES
        for part in call.parts:
            self._shared.upload[end : end + len(part)] = part
            end += len(part)
        self._link.send(Request(number, build, end, whole, self.fused))

    def wait(self, timeout_s: float) -> bool:
        """Whether the reply has come."""
        reply = self._link.receive(timeout_s)
        if reply is None:
            return False
        if reply.error is not None:
            raise GpuError(reply.error)
        self.status = reply
        return True

    def run(self, call: Call[Answer], timeout_s: float, whole: bool = True) -> Answer | None:
        """The time counts from when the call is sent. Unless `whole`, a view holds only what the later stages read."""
        self.start(call, whole)
        if not self.wait(timeout_s) and not self.wait(0.0):  # a stall of this process may have used up the wait
            raise GpuError("it missed its deadline")
        return call.answer()

    def set_fused_aside(self) -> None:
        """Every program is built again, from torch's operations."""
        self.fused = False
        self._programs.clear()

    def close(self) -> None:
        self._link.close()


def _is_out_of_order(raw: U8, form: PointFormat, layout: ScanLayout) -> bool:
    """Whether one of a few returns lies far off its ray, so that the way by order need not be tried."""
    assert layout.order
    tables, rays = layout.tables, slice(0, None, layout.fires.size // PROBED_RAYS | 1)
    slots = layout.order.slots[0].reshape(-1)[rays]
    starts = slots[:, None].astype(np.int64) * form.step + (form.ahead, form.left, form.up)
    fields = raw[starts[..., None] + np.arange(4)].view("<f4")[..., 0]
    with np.errstate(all="ignore"):
        xyz = (fields.astype(float) - tables.origin) * tables.signs
        range_m = np.sqrt((xyz * xyz).sum(axis=1))
        miss_m = np.abs(xyz - range_m[:, None] * layout.directions.reshape(3, -1)[:, rays].T).max(axis=1)
        is_return = (slots >= 0) & fields.any(axis=1) & (range_m < 0.99 * layout.max_range_m)
        return bool((is_return & (miss_m > 10 * (range_m * layout.order.tolerance_rad + ON_RAY_SLACK_M))).any())


def _sector(order: SlotOrder) -> tuple[list[list[int]], I32]:
    """The spans of a frame's slots that look into the sector, and the slots renumbered as if only those were sent."""
    used = np.unique(order.slots[order.slots >= 0])
    breaks = np.flatnonzero(np.diff(used) > BRIDGED_SLOTS)
    first, end = used[np.append(0, breaks + 1)], used[np.append(breaks, -1)] + 1
    skipped = end - np.cumsum(end - first)
    span = np.searchsorted(first, order.slots, side="right") - 1
    slots = np.where(order.slots >= 0, order.slots - skipped[span], -1)
    return np.column_stack([first, end]).tolist(), slots.astype(np.int32)
