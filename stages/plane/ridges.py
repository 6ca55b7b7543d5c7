"""What may be a rail in each strip across the track: a narrow ridge, or the groove beside a flush one."""

import numpy as np

from ..core.arrays import F64, I64
from ..core.compiled import fast_kernel
from .rail_profile import RAILS_REACH_M

# Strips across the track grow with range, as the gaps between the rings on the bed do.
STRIP_EDGES_M = np.concatenate([np.arange(2.0, 12.0), np.geomspace(12.0, RAILS_REACH_M, 15)])
STRIP_OF_QUARTER_METRE = np.searchsorted(STRIP_EDGES_M, np.arange(0.125, RAILS_REACH_M, 0.25)) - 1
CELL_M = 0.08  # a rail's head fits one
HALF_WIDTH_M = 9.6  # holds the rails of the tightest curve, until they leave the view
RIDGE_LOW_M, RIDGE_HIGH_M = 0.06, 0.32  # rails are 0.14 to 0.2 m tall, and ballast may bury their feet
GROOVE_M = 0.03  # the least depth of the slot for the flanges


@fast_kernel
def ridges_and_grooves(low: F64, slope: float, strip_of: I64) -> tuple[F64, F64]:
    """In each strip, the tops of what is narrow and stands a rail's height above both its sides; and of slots."""
    strips, cells = strip_of[-1] + 1, int(2 * HALF_WIDTH_M / CELL_M) + 1
    top, bottom = np.full((strips, cells), -np.inf), np.full((strips, cells), np.inf)
    highest, lowest = np.zeros((strips, cells), np.int64), np.zeros((strips, cells), np.int64)
    for i in range(len(low)):
        strip, cell = np.uint64(strip_of[np.uint32(low[i, 0] * 4)]), np.uint32((low[i, 1] + HALF_WIDTH_M) / CELL_M)
        height = low[i, 2] - slope * low[i, 0]
        if height < bottom[strip, cell]:
            bottom[strip, cell], lowest[strip, cell] = height, i
        if height > top[strip, cell]:
            top[strip, cell], highest[strip, cell] = height, i
    found, counts = np.empty((2, strips * cells, 3)), np.zeros(2, np.int64)
    for strip in range(strips):
        for cell in range(5, cells - 5):
            height, depth = top[strip, cell], bottom[strip, cell]
            if height < depth:
                continue
            banks = max(top[strip, cell + 1], top[strip, cell + 2]), max(top[strip, cell - 1], top[strip, cell - 2])
            # A check rail two cells away is as high as the rail, and a fastening is not.
            is_ridge = height > max(top[strip, cell - 1], top[strip, cell + 1], max(banks) - RIDGE_LOW_M)
            is_slot = min(banks) - depth > GROOVE_M and abs(banks[0] - banks[1]) < GROOVE_M
            if not (is_ridge or is_slot):
                continue
            left, right = _foot(top, bottom, strip, cell, 1), _foot(top, bottom, strip, cell, -1)
            if is_ridge and RIDGE_LOW_M < height - max(left, right) < RIDGE_HIGH_M:
                kind, i, lift = 0, highest[strip, cell], 0.0
            elif is_slot and depth < min(left, right):
                kind, i, lift = 1, lowest[strip, cell], min(banks) - depth
            else:
                continue
            found[kind, counts[kind], 0], found[kind, counts[kind], 1] = low[i, 0], low[i, 1]
            found[kind, counts[kind], 2] = low[i, 2] + lift
            counts[kind] += 1
    return found[0, : counts[0]], found[1, : counts[1]]


@fast_kernel
def _foot(top: F64, bottom: F64, strip: int, cell: int, side: int) -> float:
    """The lowest return beside a cell. One far under the others is a mirror image in water, and is passed over."""
    deepest = ground = np.inf
    for beside in range(cell + side, cell + 6 * side, side):
        deepest = min(deepest, bottom[strip, beside])
        for height in (bottom[strip, beside], top[strip, beside]):
            if top[strip, cell] - RIDGE_HIGH_M < height < top[strip, cell] - RIDGE_LOW_M:
                ground = min(ground, height)
    return ground if ground < np.inf else deepest
