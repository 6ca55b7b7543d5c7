"""Centre minus surround, in one sweep from left to right with vectors that run down a column.

Disparities span so few binary orders that their float64 sums are exact. Any order of summing therefore gives SciPy's
bits, and one prefix sum down each column serves all windows.
"""

from fractions import Fraction

import numpy as np

from ..stages.arrays import F32, F64, U8, Mask
from ..stages.compiled import kernel
from ..stages.dense_constants import (
    CENTRES,
    HOLE_WINDOW,
    MIN_CONTRAST_WEIGHT,
    MIN_DISPARITY_RANGE_M,
    MIN_SURROUND_WEIGHT,
    OUTERS,
)
from ..stages.images import Lamina, RangeImage

DISPARITY, VALIDITY = 0, 1
# (source, rows, columns): four boxes for each scale, and the hole's.
BOXES = np.array(
    [(source, *size) for sizes in zip(CENTRES, OUTERS, strict=True) for size in sizes for source in (0, 1)]
    + [(VALIDITY, *HOLE_WINDOW)]
)
PAD, LEAD = (int(size) // 2 for size in BOXES[:, 1:].max(axis=0))
HISTORY = 32  # columns of prefix sums kept: a power of two above LEAD
TILE = 16  # columns turned back into rows at once: one cache line
ON, OFF, SURROUND, HOLE, SCALE = range(5)
ZERO, ONE = np.float32(0), np.float32(1)

# Multiplying by 1/n rounds to the same float32 as dividing by n, ties aside. With the remainder added, ties do too.
RECIPROCALS = np.array([(1 / n, float(Fraction(1, n) - Fraction(1 / n))) for n in range(1, 2 * LEAD + 2)])


class LaminaFilter:
    """Holds the buffers for one shape of image."""

    def __init__(self, rows: int, columns: int) -> None:
        self._planes = np.zeros((5, rows, columns), np.float32)
        self._on_scale = np.zeros((rows, columns), np.uint8)
        self._work = (
            np.zeros((HISTORY, 2, rows + 2 * PAD + 1)),
            np.zeros((HISTORY, 2, rows), np.float32),
            np.zeros((BOXES[:, 2].sum(), rows), np.float32),
            np.zeros((len(BOXES), rows)),
            np.zeros((len(BOXES), rows), np.float32),
            np.zeros((5, TILE, rows), np.float32),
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
    entered: F32,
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
    for column in range(-2 * LEAD, columns):
        if column + LEAD < columns and (column + LEAD > 0 or column == -2 * LEAD):
            _sum_down(disparity, valid, max(column + LEAD, 0), prefixes, sources)
        first = 0
        for box in range(len(BOXES)):
            source, height, width = BOXES[box, 0], BOXES[box, 1], BOXES[box, 2]
            prefix = prefixes[min(max(column + width // 2, 0), columns - 1) % HISTORY, source]
            above, below = prefix[PAD - height // 2 :], prefix[PAD + height // 2 + 1 :]
            slot = np.uint64(first + np.uint32(column + 2 * LEAD) % np.uint32(width))
            down, down_rest = RECIPROCALS[height - 1, 0], RECIPROCALS[height - 1, 1]
            across, across_rest = RECIPROCALS[width - 1, 0], RECIPROCALS[width - 1, 1]
            for row in range(rows):
                tall = below[row] - above[row]
                entering = np.float32(tall * down + tall * down_rest)
                total = sums[box, row] + (np.float64(entering) - np.float64(entered[slot, row]))
                entered[slot, row], sums[box, row] = entering, total
                means[box, row] = np.float32(total * across + total * across_rest)
            first += width
        if column >= 0:
            _contrast(sources[column % HISTORY], means, tile, column % TILE)
            if column % TILE == TILE - 1 or column == columns - 1:
                _write_tile(tile, column - column % TILE, column % TILE + 1, planes, on_scale)


@kernel
def _sum_down(disparity: F32, valid: Mask, column: int, prefixes: F64, sources: F32) -> None:
    """One column and its prefix sums, with the first and last row repeated outward."""
    rows, at, kept = len(valid), np.uint64(column), np.uint64(column % HISTORY)
    total, count = 0.0, 0.0
    for padded in range(rows + 2 * PAD):
        row = np.uint64(min(max(padded - PAD, 0), rows - 1))
        d, v = disparity[row, at], np.float32(valid[row, at])
        total, count = total + d, count + v
        sources[kept, DISPARITY, row], sources[kept, VALIDITY, row] = d, v
        prefixes[kept, DISPARITY, padded + 1], prefixes[kept, VALIDITY, padded + 1] = total, count


@kernel
def _contrast(source: F32, means: F32, tile: F32, column: int) -> None:
    on, off, on_scale = tile[ON, column], tile[OFF, column], tile[SCALE, column]
    for row in range(len(on)):
        on[row] = off[row] = on_scale[row] = ZERO
        tile[HOLE, column, row] = ONE - means[len(BOXES) - 1, row]
    for scale in (0, 1, 2):
        centre = np.float32(BOXES[4 * scale, 1] * BOXES[4 * scale, 2])
        outer = np.float32(BOXES[4 * scale + 2, 1] * BOXES[4 * scale + 2, 2])
        mean, surrounds = means[4 * scale :], means[4 * scale] if scale != 1 else tile[SURROUND, column]
        for row in range(len(on)):
            weight = mean[3, row] * outer - mean[1, row] * centre
            surround = (mean[2, row] * outer - mean[0, row] * centre) / weight
            mean[1, row], mean[3, row] = weight, surround if weight > np.float32(MIN_SURROUND_WEIGHT) else ZERO
        for row in range(len(on)):
            surrounds[row] = mean[3, row]
        for row in range(len(on)):
            trusted = (mean[1, row] > np.float32(MIN_CONTRAST_WEIGHT)) & (source[VALIDITY, row] > 0)
            contrast = source[DISPARITY, row] - mean[3, row]
            nearer, farther, best = on[row], off[row], on_scale[row]
            on_scale[row] = np.float32(scale) if trusted & (contrast > nearer) else best
            on[row] = contrast if trusted & (contrast > nearer) else nearer
            off[row] = -contrast if trusted & (-contrast > farther) else farther


@kernel
def _write_tile(tile: F32, first: int, width: int, planes: F32, on_scale: U8) -> None:
    for row in range(len(on_scale)):
        for k in range(width):
            column = np.uint64(first + k)
            for plane in range(SCALE):
                planes[plane, row, column] = tile[plane, k, row]
            on_scale[row, column] = np.int32(tile[SCALE, k, row])
