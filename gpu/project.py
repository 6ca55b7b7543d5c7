"""From a frame's bytes to the range image, in fixed shapes.

Each float32 operation is a kernel of its own, so none is fused, and each rounds as the CPU's does. Constants are
device tensors, made before capture.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..stages.core.scan_layout import ON_RAY_SLACK_M
from .exchange import SeePlan

EMPTY = 0x7FFFFFFF << 32  # farther than any range, at point 0
INDEX_BITS = 0xFFFFFFFF


class Image(NamedTuple):
    planes: Tensor  # (6, cells): x, y, z, near, far, intensity
    valid: Tensor  # (cells,)
    accepted: Tensor  # (1,)


class Projection:
    def __init__(self, plan: SeePlan, device: torch.device) -> None:
        def put(values: Any, kind: type = np.float32) -> Tensor:
            return torch.from_numpy(np.array(values, kind)).to(device)

        form, tables = plan.form, plan.tables
        self._form, (self._rows, self._columns) = form, tables.ray_tangent.shape
        self._cells = self._rows * self._columns
        coordinates = [offset + byte for offset in (form.ahead, form.left, form.up) for byte in range(4)]
        intensity = [form.intensity + min(byte, max(form.intensity_bytes - 1, 0)) for byte in range(4)]
        self._bytes = put(coordinates + intensity, np.int64)
        self._origin, self._signs = put(tables.origin[:, None]), put(tables.signs[:, None])
        self._max_range, self._tolerance = put(tables.limits)
        self._zero, self._slack, self._infinity = put([0, ON_RAY_SLACK_M, np.inf])
        self._ordered = plan.slots is not None
        if plan.slots is not None:
            self._slots, self._has_slot = put(plan.slots.clip(0).ravel(), np.int64), put(plan.slots.ravel() >= 0, bool)
            self._ray_sine = put(tables.ray_sine.repeat(self._columns))
            self._ray_tangent = put(tables.ray_tangent.ravel())
        else:
            self._row_edges, self._column_edges = put(tables.row_edges), put(tables.column_edges)
            self._row_turn = put(np.pad(tables.row_turn, 1))
            self._index, self._empty = put(np.arange(plan.capacity), np.int64), put(EMPTY, np.int64)
            # Points that miss are spread over all cells, where they change nothing: atomics on one cell would queue.
            self._elsewhere = put(np.arange(plan.capacity) % self._cells, np.int64)
            self._always = put([True], bool)

    def __call__(self, points: Tensor, count: Tensor) -> Image:
        """`points` is (capacity, step) bytes, of which the first `count` rows are this frame's."""
        if self._ordered:
            return self._by_order(*self._decode(points.index_select(0, self._slots), self._has_slot))
        return self._by_angle(*self._decode(points, self._index < count))

    def _decode(self, points: Tensor, present: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Coordinates (3, n), ranges that are 0 for no return, and intensities."""
        packed = points.index_select(1, self._bytes)
        fields = packed.view(torch.float32).T.contiguous()
        xyz = (fields[:3] - self._origin) * self._signs
        squares = xyz * xyz
        ranges = (squares[0] + squares[1] + squares[2]).double().sqrt().float()  # torch's float32 root is not exact
        seen = (fields[:3] != 0).any(0) & (ranges <= self._max_range) & present
        if self._form.intensity_bytes == 4:
            intensity = torch.where(fields[3].abs() < self._infinity, fields[3], self._zero)
        else:
            intensity = (packed.view(torch.int32)[:, 3] & (1 << 8 * self._form.intensity_bytes) - 1).float()
        return xyz, torch.where(seen, ranges, self._zero), intensity

    def _by_order(self, xyz: Tensor, ranges: Tensor, intensity: Tensor) -> Image:
        (x, y, z), r = xyz.view(3, 2, -1), ranges.view(2, -1)
        miss = torch.maximum((z - r * self._ray_sine).abs(), (y - x * self._ray_tangent).abs())
        on_ray = (miss <= r * self._tolerance + self._slack) & (x > 0)
        absent, far = r == 0, r.amax(0)
        valid = far > 0
        second = ~absent[1] & (absent[0] | (r[1] < r[0]))
        echoes = torch.cat([xyz, ranges[None], far.repeat(2)[None], intensity[None]]).view(6, 2, -1)
        planes = torch.where(valid, torch.where(second, echoes[:, 1], echoes[:, 0]), self._zero)
        return Image(planes, valid, ((on_ray | absent).all() & valid.any()).view(1))

    def _by_angle(self, xyz: Tensor, ranges: Tensor, intensity: Tensor) -> Image:
        x, y, z = xyz
        seen = (ranges > 0) & (x > 0)
        # Both count from 1, with 0 and the last for what lies outside. No NaN reaches a search.
        row = torch.searchsorted(self._row_edges, torch.where(seen, -z / ranges, self._infinity), right=True)
        turn = self._row_turn.index_select(0, row)
        right = ((x * turn - y) / (x + y * turn)).nan_to_num(nan=2.0)
        column = torch.searchsorted(self._column_edges, right, right=True)
        inside = (row > 0) & (row <= self._rows) & (column > 0) & (column <= self._columns)
        cell = torch.where(inside, (row - 1) * self._columns + column - 1, self._elsewhere)

        key = torch.where(inside, ranges.view(torch.int32).long() << 32 | self._index, self._empty)
        nearest = self._empty.repeat(self._cells).scatter_reduce_(0, cell, key, "amin")
        bits = torch.where(inside, ranges, self._zero).view(torch.int32)
        far = bits.new_zeros(self._cells).scatter_reduce_(0, cell, bits, "amax").view(torch.float32)
        valid = nearest != self._empty
        echo = torch.cat([xyz, ranges[None], intensity[None]]).index_select(1, nearest & INDEX_BITS)
        planes = torch.where(valid, torch.cat([echo[:4], far[None], echo[4:]]), self._zero)
        return Image(planes, valid, self._always)
