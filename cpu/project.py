"""From a frame's bytes to the range image.

Both ways gather a few points with scalar loads into a small table, and then work on that with vector instructions.
"""

from typing import NamedTuple

import numpy as np

from ..stages.arrays import F32, I32, I64, U8, Mask
from ..stages.compiled import kernel
from ..stages.images import RangeImage
from ..stages.layout import ON_RAY_SLACK_M, ScanLayout, Tables
from ..stages.point_bytes import PointFormat
from .memory import load_float32, load_uint16, prefetch

X, Y, Z, NEAR, FAR, INTENSITY = range(6)  # the planes of an image
RUN = 32  # neighbouring cells gathered at once: their slots stay in the second-level cache
CHUNK = 1024  # points binned at once: their table stays in the first-level cache
GUESSES = 8192  # so fine that the search from a guess seldom takes a step
EMPTY = np.iinfo(np.int64).max
ZERO = np.float32(0)


class Runs(NamedTuple):
    """The image cut into runs of cells, sorted as their slots lie in memory."""

    first_cell: I64  # (runs,)
    slots: I32  # (runs, 2 × RUN)
    rays: F32  # (runs, 2 × RUN): sines of elevation, then tangents of azimuth


class Projector:
    """Holds one layout's tables and buffers."""

    def __init__(self, layout: ScanLayout) -> None:
        self._layout, cells = layout, layout.fires.size
        self._planes, self._valid = np.zeros((6, cells), np.float32), np.zeros(cells, bool)
        self._runs = _runs(layout, layout.order.slots) if layout.order else None
        self._guesses = np.stack([_guesses(layout.tables.row_edges), _guesses(layout.tables.column_edges)])
        self._nearest, self._farthest = np.empty(cells + 1, np.int64), np.empty(cells + 1, np.int32)
        self._work, self._indices = np.zeros(8 * CHUNK, np.float32), np.zeros(4 * CHUNK, np.uint32)

    def project(self, raw: U8, form: PointFormat) -> RangeImage:
        order, tables, image = self._layout.order, self._layout.tables, (self._planes, self._valid)
        by_order = (
            order is not None
            and self._runs is not None
            and len(raw) == order.point_count * form.step
            and _gather_by_order(raw, form, tables, self._runs, self._work, *image)
        )
        if not by_order:
            _bin_by_angle(raw, form, tables, self._guesses, self._work, self._indices, self._nearest, self._farthest)
            _read_nearest(raw, form, tables, self._nearest, self._farthest, *image)
        planes, valid = self._planes.reshape(6, *self._layout.shape), self._valid.reshape(self._layout.shape)
        return RangeImage(planes[NEAR], planes[FAR], planes[INTENSITY], valid, planes[:NEAR], by_order)


def _runs(layout: ScanLayout, slots: I32) -> Runs:
    cells, tables = layout.fires.size, layout.tables
    first = np.minimum(np.arange(0, cells, RUN), cells - RUN)  # the last run overlaps its neighbour
    first = first[np.argsort(slots[0].ravel()[first], kind="stable")]
    cell = first[:, None] + np.arange(RUN)
    rays = tables.ray_sine[cell // layout.shape[1]], tables.ray_tangent.ravel()[cell]
    return Runs(first, np.hstack([echo.ravel()[cell] for echo in slots]), np.hstack(rays))


def _guesses(edges: F32) -> np.ndarray:
    """For each small part of -1 to 1, a count of edges that is never more than those at or below a value in it."""
    return np.searchsorted(edges, (np.arange(GUESSES + 1) - 0.01) * 2 / GUESSES - 1).astype(np.uint16)


@kernel
def _intensity(raw: U8, at: int, width: int) -> np.float32:
    if width == 4:
        return load_float32(raw, at)
    if width == 0:
        return ZERO
    return np.float32(load_uint16(raw, at)) if width == 2 else np.float32(raw[np.uint64(at)])


@kernel
def _gather_by_order(
    raw: U8, form: PointFormat, tables: Tables, runs: Runs, work: F32, planes: F32, valid: Mask
) -> bool:
    """False, with the image unfinished, as soon as a return is off its ray; also if the slots hold no return."""
    ox, oy, oz, sx, sy = tables.origin[0], tables.origin[1], tables.origin[2], tables.signs[0], tables.signs[1]
    max_range, tolerance, slack = tables.limits[0], tables.limits[1], np.float32(ON_RAY_SLACK_M)
    span, returns, last = 2 * RUN, 0, len(runs.first_cell) - 1
    for run in range(last + 1):
        later = min(run + 4, last)
        for i in range(span):
            prefetch(raw, runs.slots[later, i] * form.step + form.left)
            slot = runs.slots[run, i]
            at = max(slot, 0) * form.step
            work[i] = load_float32(raw, at + form.ahead) if slot >= 0 else np.float32(np.nan)
            work[span + i] = load_float32(raw, at + form.left)
            work[2 * span + i] = load_float32(raw, at + form.up)
            work[3 * span + i] = _intensity(raw, at + form.intensity, form.intensity_bytes)
        astray = False
        for echo in range(2):
            for k in range(RUN):
                i = echo * RUN + k
                a, b, c = work[i], work[span + i], work[2 * span + i]
                x, y, z = (a - ox) * sx, (b - oy) * sy, c - oz
                r = np.sqrt(x * x + y * y + z * z)
                seen = ((a != 0) | (b != 0) | (c != 0)) & (r > 0) & (r <= max_range)
                allowed = r * tolerance + slack
                on_ray = (abs(z - r * runs.rays[run, k]) <= allowed) & (abs(y - x * runs.rays[run, RUN + k]) <= allowed)
                astray |= seen & ~(on_ray & (x > 0))
                work[i], work[span + i], work[2 * span + i], work[4 * span + i] = x, y, z, r if seen else ZERO
        if astray:
            return False
        for k in range(RUN):
            one, two = work[4 * span + k], work[4 * span + RUN + k]
            second, seen = (two > 0) & ((two < one) | (one == 0)), (one > 0) | (two > 0)
            for plane in range(5):
                kept, other = work[plane * span + k], work[plane * span + RUN + k]
                value = other if second else kept
                work[plane * span + k] = value if seen & (abs(value) < np.inf) else ZERO
            work[5 * span + k] = max(one, two)
        first = np.uint64(runs.first_cell[run])
        for source, plane in ((0, X), (1, Y), (2, Z), (3, INTENSITY), (4, NEAR), (5, FAR)):
            target, values = planes[np.uint64(plane), first:], work[source * span :]
            for k in range(RUN):
                target[k] = values[k]
        for k in range(RUN):
            valid[first + np.uint64(k)] = work[5 * span + k] > 0
            returns += work[5 * span + k] > 0
    return returns > 0


@kernel
def _guess_index(value: np.float32) -> np.uint32:
    inside = min(value, np.float32(1)) if value > -1 else np.float32(-1)  # NaN too
    return np.uint32(np.int32((inside + np.float32(1)) * np.float32(GUESSES / 2)))


@kernel
def _bin_by_angle(
    raw: U8,
    form: PointFormat,
    tables: Tables,
    guesses: np.ndarray,
    work: F32,
    indices: np.ndarray,
    nearest: I64,
    farthest: I32,
) -> None:
    """Each cell's least (range bits, point index) and greatest range bits. The extra last cell takes what misses."""
    ox, oy, oz, sx, sy = tables.origin[0], tables.origin[1], tables.origin[2], tables.signs[0], tables.signs[1]
    max_range, row_edges, column_edges = tables.limits[0], tables.row_edges, tables.column_edges
    rows, columns, count = np.uint32(len(row_edges) - 1), np.uint32(len(column_edges) - 1), len(raw) // form.step
    widest = column_edges[-1] * np.float32(1.1)  # leaves room for the rings' offsets
    bits, one = work.view(np.int32), np.uint32(1)
    nearest[:], farthest[:] = EMPTY, 0
    for start in range(0, count, CHUNK):
        kept = np.uint64(0)
        for point in range(start, min(start + CHUNK, count)):
            at = point * form.step
            prefetch(raw, at + CHUNK * form.step)
            indices[kept] = point
            a, b = load_float32(raw, at + form.ahead), load_float32(raw, at + form.left)
            kept += np.uint64(abs(b - oy) < (a - ox) * sx * widest)  # no branch: shuffled points would defeat it
        n = np.int64(kept)
        for i in range(n):
            at = np.int64(indices[i]) * form.step
            work[i] = load_float32(raw, at + form.ahead)
            work[CHUNK + i] = load_float32(raw, at + form.left)
            work[2 * CHUNK + i] = load_float32(raw, at + form.up)
        for i in range(n):
            a, b, c = work[i], work[CHUNK + i], work[2 * CHUNK + i]
            x, y, z = (a - ox) * sx, (b - oy) * sy, c - oz
            r = np.sqrt(x * x + y * y + z * z)
            seen = ((a != 0) | (b != 0) | (c != 0)) & (r > 0) & (r <= max_range)
            down = -z / r if seen else np.float32(-2)
            work[i], work[CHUNK + i], work[2 * CHUNK + i], work[3 * CHUNK + i] = x, y, down, r
            indices[CHUNK + i] = _guess_index(down)
        for i in range(n):
            edge = np.uint32(guesses[0, indices[CHUNK + i]])
            while edge <= rows and row_edges[edge] <= work[2 * CHUNK + i]:
                edge = np.uint32(edge + one)
            row = np.uint32(edge - one)  # wraps round above the top ring
            indices[CHUNK + i], work[2 * CHUNK + i] = row, tables.row_turn[min(row, np.uint32(rows - one))]
        for i in range(n):
            x, y, turn = work[i], work[CHUNK + i], work[2 * CHUNK + i]
            work[i] = (x * turn - y) / (x + y * turn)
            indices[2 * CHUNK + i] = _guess_index(work[i])
        for i in range(n):
            edge = np.uint32(guesses[1, indices[2 * CHUNK + i]])
            while edge <= columns and column_edges[edge] <= work[i]:
                edge = np.uint32(edge + one)
            row, column = indices[CHUNK + i], np.uint32(edge - one)
            indices[CHUNK + i] = row * columns + column if (row < rows) & (column < columns) else rows * columns
        for i in range(n):
            cell, range_bits = indices[CHUNK + i], bits[3 * CHUNK + i]
            nearest[cell] = min(nearest[cell], np.int64(range_bits) << 32 | np.int64(indices[i]))
            farthest[cell] = max(farthest[cell], range_bits)


@kernel
def _read_nearest(
    raw: U8, form: PointFormat, tables: Tables, nearest: I64, farthest: I32, planes: F32, valid: Mask
) -> None:
    ox, oy, oz, sx, sy = tables.origin[0], tables.origin[1], tables.origin[2], tables.signs[0], tables.signs[1]
    bits, cells = planes.view(np.int32), len(valid)
    for cell in range(cells):
        valid[cell] = nearest[cell] != EMPTY
        bits[NEAR, cell], bits[FAR, cell] = nearest[cell] >> 32 if valid[cell] else 0, farthest[cell]
    for cell in range(cells):
        later = nearest[np.uint64(min(cell + 48, cells))]
        prefetch(raw, (later & 0xFFFFFFFF) * form.step + form.left if later != EMPTY else 0)
        x = y = z = intensity = ZERO
        if valid[cell]:
            at = (nearest[cell] & 0xFFFFFFFF) * form.step
            x, y = (load_float32(raw, at + form.ahead) - ox) * sx, (load_float32(raw, at + form.left) - oy) * sy
            z = load_float32(raw, at + form.up) - oz
            intensity = _intensity(raw, at + form.intensity, form.intensity_bytes)
        planes[X, cell], planes[Y, cell], planes[Z, cell] = x, y, z
        planes[INTENSITY, cell] = intensity if abs(intensity) < np.inf else ZERO
