"""Centre minus surround, in one sweep from left to right with vectors that run down a column.

Disparities span so few binary orders that their float64 sums are exact. Any order of summing therefore gives SciPy's
bits, and one prefix sum down each column serves all windows.
"""

from fractions import Fraction

import numpy as np

from ..stages.core.arrays import F32, F64, U8, Mask
from ..stages.core.compiled import kernel
from ..stages.core.dense_constants import (
    BOXES,
    DISPARITY,
    MIN_CONTRAST_WEIGHT,
    MIN_DISPARITY_RANGE_M,
    MIN_SURROUND_WEIGHT,
    SCALES,
    VALIDITY,
)
from ..stages.core.images import Lamina, RangeImage
from ..stages.core.scan_layout import MAX_ROWS
from .buffers import aligned_zeros
from .instructions import BLOCK, multiply_add, prefetch, transpose_block

CELLS = (BOXES[:, 1] * BOXES[:, 2]).astype(np.float32)
FIRST_SLOTS = np.cumsum(BOXES[:, 2]) - BOXES[:, 2]  # each box keeps the columns that are in it, in a ring
PAD, LEAD = (int(size) // 2 for size in BOXES[:, 1:].max(axis=0))
HISTORY = 32  # columns of prefix sums kept: a power of two above LEAD
TILE = 16  # columns turned back into rows at once: one cache line
PITCH = MAX_ROWS + 16  # of the flat buffers: a constant, so that the compiler sees that their lines do not overlap
ON, OFF, SURROUND, HOLE, SCALE = range(5)
ZERO, ONE = np.float32(0), np.float32(1)

# Multiplying by 1/n rounds to the same float32 as dividing by n, ties aside. With the remainder added, ties do too.
RECIPROCALS = np.array([(1 / n, float(Fraction(1, n) - Fraction(1 / n))) for n in range(1, 2 * LEAD + 2)])


class LaminaFilter:
    """Holds the buffers for one shape of image."""

    def __init__(self, rows: int, columns: int) -> None:
        self._planes = aligned_zeros((5, rows, columns), np.float32)
        self._on_scale = aligned_zeros((rows, columns), np.uint8)
        self._work = (
            aligned_zeros((HISTORY, 2, rows + 2 * PAD + 1), np.float64),
            aligned_zeros((HISTORY, 2 * PITCH), np.float32),
            aligned_zeros((BOXES[:, 2].sum(), rows), np.float64),
            aligned_zeros((len(BOXES), rows), np.float64),
            aligned_zeros((len(BOXES) * PITCH,), np.float32),
            aligned_zeros((TILE, 5 * PITCH), np.float32),
        )

    def filter(self, image: RangeImage) -> Lamina:
        on, off, surround, hole, disparity = self._planes
        _sweep(image.near, image.valid, disparity, self._planes, self._on_scale, *self._work)
        return Lamina(disparity, on, self._on_scale, off, surround, hole)


@kernel
def _sweep(
    near: F32,
    valid: Mask,
    disparity: F32,
    planes: F32,
    on_scale: U8,
    prefixes: F64,
    sources: F32,
    entered: F64,
    sums: F64,
    means: F32,
    tile: F32,
) -> None:
    rows, columns = near.shape
    for row in range(rows):
        for column in range(columns):
            r = near[row, column]
            disparity[row, column] = ONE / r if valid[row, column] & (r > np.float32(MIN_DISPARITY_RANGE_M)) else ZERO
    entered[:], sums[:] = 0, 0
    flags = valid.view(np.uint8)  # a bool would be turned into a float by a branch
    for column in range(-2 * LEAD, columns):
        if column + LEAD < columns and (column + LEAD > 0 or column == -2 * LEAD):
            _sum_down(disparity, flags, max(column + LEAD, 0), prefixes, sources)
        for box in range(len(BOXES)):
            source, height, width = BOXES[box, 0], BOXES[box, 1], BOXES[box, 2]
            if column + width <= 0:
                continue
            prefix = prefixes[min(max(column + width // 2, 0), columns - 1) % HISTORY, source]
            above, below = prefix[PAD - height // 2 :], prefix[PAD + height // 2 + 1 :]
            slot = np.uint64(FIRST_SLOTS[box] + np.uint32(column + 2 * LEAD) % np.uint32(width))
            down, down_rest = RECIPROCALS[height - 1, 0], RECIPROCALS[height - 1, 1]
            across, across_rest = RECIPROCALS[width - 1, 0], RECIPROCALS[width - 1, 1]
            for row in range(rows):  # two loops overlap their steps better than one long one
                tall = below[row] - above[row]
                means[box * PITCH + row] = np.float32(multiply_add(tall, down, tall * down_rest))
            for row in range(rows):
                entering = np.float64(means[box * PITCH + row])
                total = sums[box, row] - entered[slot, row] + entering
                entered[slot, row], sums[box, row] = entering, total
                means[box * PITCH + row] = np.float32(multiply_add(total, across, total * across_rest))
        if column >= 0:
            _contrast(rows, sources[column % HISTORY], means, tile[column % TILE])
            if column % TILE == TILE - 1 or column == columns - 1:
                _write_tile(tile, column - column % TILE, column % TILE + 1, planes, on_scale)


@kernel
def _sum_down(disparity: F32, valid: U8, column: int, prefixes: F64, sources: F32) -> None:
    """One column and its prefix sums, which count from its first row and go on as if the end rows repeated."""
    rows, at = len(valid), np.uint64(column)
    source, prefix = sources[column % HISTORY], prefixes[column % HISTORY]
    for row in range(rows):
        source[row], source[PITCH + row] = disparity[row, at], valid[row, at]
    total, count = 0.0, 0.0
    for row in range(rows):
        total, count = total + source[row], count + source[PITCH + row]
        prefix[DISPARITY, PAD + 1 + row], prefix[VALIDITY, PAD + 1 + row] = total, count
    for kind in (DISPARITY, VALIDITY):
        top, bottom = np.float64(source[kind * PITCH]), np.float64(source[kind * PITCH + rows - 1])
        whole = prefix[kind, PAD + rows]
        for k in range(PAD):
            prefix[kind, k], prefix[kind, PAD + 1 + rows + k] = (k - PAD) * top, whole + (k + 1) * bottom


@kernel
def _contrast(rows: int, source: F32, means: F32, out: F32) -> None:
    for row in range(min(rows, MAX_ROWS)):
        d, valid = source[row], source[PITCH + row] > 0
        on = off = on_scale = middle = ZERO
        for scale in range(len(SCALES)):
            centre, outer, at = CELLS[4 * scale], CELLS[4 * scale + 2], 4 * scale * PITCH + row
            weight = means[at + 3 * PITCH] * outer - means[at + PITCH] * centre
            surround = (means[at + 2 * PITCH] * outer - means[at] * centre) / weight
            if scale == 1:
                middle = surround if weight > np.float32(MIN_SURROUND_WEIGHT) else ZERO
            contrast = d - surround if valid & (weight > np.float32(MIN_CONTRAST_WEIGHT)) else ZERO
            on_scale = np.float32(scale) if contrast > on else on_scale
            on, off = contrast if contrast > on else on, -contrast if -contrast > off else off
        out[ON * PITCH + row], out[OFF * PITCH + row], out[SURROUND * PITCH + row] = on, off, middle
        out[HOLE * PITCH + row], out[SCALE * PITCH + row] = ONE - means[(len(BOXES) - 1) * PITCH + row], on_scale


@kernel
def _write_tile(tile: F32, first: int, width: int, planes: F32, on_scale: U8) -> None:
    """Turn the tile's columns into rows of the images: whole blocks with vectors, and what is left one by one."""
    rows, columns = on_scale.shape
    in_blocks = rows - rows % BLOCK if width == TILE else 0
    for plane in range(SCALE):
        for row in range(0, in_blocks, BLOCK):
            at = (plane * rows + row) * columns + first
            for k in range(BLOCK):
                prefetch(planes, at + k * columns + 2 * TILE)  # the processor does not foresee so many streams
            for k in range(0, TILE, BLOCK):
                transpose_block(tile, (5 * k + plane) * PITCH + row, 5 * PITCH, planes, at + k, columns)
        for row in range(in_blocks, rows):
            for k in range(width):
                planes[plane, row, first + k] = tile[k, plane * PITCH + row]
    for row in range(rows):
        for k in range(width):
            on_scale[row, np.uint64(first + k)] = np.int32(tile[k, SCALE * PITCH + row])
