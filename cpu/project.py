"""From a frame's bytes to the range image.

Both ways gather a few points with scalar loads into a small table, and then work on that with vector instructions.
"""

from typing import NamedTuple

import numpy as np

from ..stages.core.arrays import F32, I32, I64, U8, Mask
from ..stages.core.compiled import kernel
from ..stages.core.images import RangeImage
from ..stages.core.point_bytes import PointFormat
from ..stages.core.scan_layout import ON_RAY_SLACK_M, ScanLayout, Tables
from .buffers import LINE_BYTES, aligned_zeros
from .instructions import load_float32, load_int32, load_uint16, prefetch

X, Y, Z, NEAR, FAR, INTENSITY, AS_SENT = range(7)  # the planes of an image; the last is intensity, unchecked
RUN = 32  # neighbouring cells gathered at once: their slots stay in the second-level cache
CHUNK = 1024  # points binned at once: their table stays in the first-level cache
GUESSES = 8192  # so fine that the search from a guess seldom takes a step
EMPTY = 0x7FFFFFFF << 32  # farther than any range, at point 0
ZERO, INFINITY = np.float32(0), np.float32(np.inf)


class Runs(NamedTuple):
    """The image cut into runs of cells, sorted as their slots lie in memory."""

    first_cell: I64  # (runs,)
    slots: I32  # (runs, 2 × RUN)
    rays: F32  # (runs, 2 × RUN): sines of elevation, then tangents of azimuth


class Projector:
    """Holds one layout's tables and buffers."""

    def __init__(self, layout: ScanLayout) -> None:
        self._layout, cells = layout, layout.fires.size
        self._planes, self._valid = aligned_zeros((7, cells), np.float32), np.zeros(cells, bool)
        self._runs = _runs(layout, layout.order.slots) if layout.order else None
        self._guesses = np.stack([_guesses(layout.tables.row_edges), _guesses(layout.tables.column_edges)])
        self._nearest, self._farthest = np.empty(cells + 1, np.int64), np.empty(cells + 1, np.int32)
        self._work, self._indices = aligned_zeros((8 * CHUNK,), np.float32), aligned_zeros((4 * CHUNK,), np.uint32)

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
        planes, valid = self._planes.reshape(-1, *self._layout.shape), self._valid.reshape(self._layout.shape)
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
    bits, slots, rays, span, last = work.view(np.int32), runs.slots, runs.rays, 2 * RUN, len(runs.slots) - 1
    masks, chosen = 4 * span, 6 * span  # places in `work`, after both echoes' coordinates and ranges
    width = min(slots.shape[1] // 2, RUN)  # RUN; but loops of a known length are unrolled, not vectorised
    for run in range(last + 1):
        later = np.uint64(min(run + 2, last))  # the processor cannot foresee these reads and writes by itself
        for i in range(span):
            prefetch(raw, slots[later, i] * form.step + form.left)
            at = max(slots[run, i], 0) * form.step
            # As integers, of which the processor stores twice as many a cycle.
            bits[X * span + i], bits[Y * span + i] = load_int32(raw, at + form.ahead), load_int32(raw, at + form.left)
            bits[Z * span + i] = load_int32(raw, at + form.up)
        for plane in range(len(planes)):
            for k in range(0, RUN, LINE_BYTES // 4):
                prefetch(planes, plane * len(valid) + runs.first_cell[later] + k)
        astray = np.int32(0)
        for i in range(span):
            a, b, c = work[X * span + i], work[Y * span + i], work[Z * span + i]
            x, y, z = (a - ox) * sx, (b - oy) * sy, c - oz
            r = np.sqrt(x * x + y * y + z * z)
            seen = ((a != 0) | (b != 0) | (c != 0)) & (r > 0) & (r <= max_range) & (slots[run, i] >= 0)
            work[X * span + i], work[Y * span + i], work[Z * span + i] = x, y, z
            work[NEAR * span + i] = r if seen else ZERO
        for k in range(width):
            for i in (k, RUN + k):
                x, y, z, r = work[X * span + i], work[Y * span + i], work[Z * span + i], work[NEAR * span + i]
                allowed = r * tolerance + slack
                on_ray = (abs(z - r * rays[run, k]) <= allowed) & (abs(y - x * rays[run, RUN + k]) <= allowed)
                astray |= np.int32((r > 0) & ~(on_ray & (x > 0)))
        if astray:
            return False
        # Choices are made with masks, in a loop of their own: else they compile to slow conditional loads.
        for k in range(width):
            one, two = bits[NEAR * span + k], bits[NEAR * span + RUN + k]  # positive floats order as their bits do
            bits[masks + k] = -np.int32(np.uint32(two - 1) < np.uint32(one - 1))
            bits[masks + RUN + k] = -np.int32(one | two != 0)
            bits[chosen + FAR * RUN + k] = max(one, two)
        for k in range(width):
            second, seen = bits[masks + k], bits[masks + RUN + k]
            for plane in range(FAR):
                first, other = bits[plane * span + k], bits[plane * span + RUN + k]
                bits[chosen + plane * RUN + k] = (first ^ (first ^ other) & second) & seen
            bits[chosen - RUN + k] = (slots[run, k] ^ (slots[run, k] ^ slots[run, RUN + k]) & second) & seen
        cell = np.uint64(runs.first_cell[run])
        for k in range(width):
            at = bits[chosen - RUN + k] * form.step + form.intensity
            planes[AS_SENT, cell + np.uint64(k)] = _intensity(raw, at, form.intensity_bytes)
        for plane in range(INTENSITY):
            for k in range(width):
                planes[plane, cell + np.uint64(k)] = work[chosen + plane * RUN + k]
    return _finish(planes, valid)


@kernel
def _finish(planes: F32, valid: Mask) -> bool:
    """Mark the valid cells, keep the intensities that mean something, and say whether there is a return at all."""
    any_valid = False
    for cell in range(len(valid)):
        seen, intensity = planes[NEAR, cell] > 0, planes[AS_SENT, cell]
        valid[cell], planes[INTENSITY, cell] = seen, intensity if seen & (abs(intensity) < INFINITY) else ZERO
        any_valid |= seen
    return any_valid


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
        for k in range(min(CHUNK, count - start)):
            point = start + k
            at = point * form.step
            indices[kept] = point
            a, b = load_float32(raw, at + form.ahead), load_float32(raw, at + form.left)
            kept += np.uint64(abs(b - oy) < (a - ox) * sx * widest)  # no branch: shuffled points would defeat it
        n = np.int64(kept)
        for i in range(n):
            at = np.int64(indices[i]) * form.step
            bits[i], bits[CHUNK + i] = load_int32(raw, at + form.ahead), load_int32(raw, at + form.left)
            bits[2 * CHUNK + i] = load_int32(raw, at + form.up)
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
        bits[NEAR, cell], bits[FAR, cell] = nearest[cell] >> 32 if nearest[cell] != EMPTY else 0, farthest[cell]
    for cell in range(cells):
        prefetch(raw, np.uint32(nearest[np.uint64(min(cell + 64, cells))]) * form.step + form.left)
        x = y = z = intensity = ZERO
        if nearest[cell] != EMPTY:
            at = int(np.uint32(nearest[cell])) * form.step
            x, y = (load_float32(raw, at + form.ahead) - ox) * sx, (load_float32(raw, at + form.left) - oy) * sy
            z = load_float32(raw, at + form.up) - oz
            intensity = _intensity(raw, at + form.intensity, form.intensity_bytes)
        planes[X, cell], planes[Y, cell], planes[Z, cell], planes[AS_SENT, cell] = x, y, z, intensity
    _finish(planes, valid)
