"""Tell dust and spray from solids, and look through them.

Both dust and a cable let part of a beam pass. But neighbouring beams meet a solid at one range, and dust at any.
"""

import math
from functools import lru_cache

import numpy as np

from ..core.arrays import F32, I64
from ..core.compiled import fast_kernel
from ..core.physics import PERSON_DEPTH_M
from ..core.scan_layout import ScanLayout

WINDOW_M = 0.5  # nearer echoes come from the sensor's window, or from what lies on it
SPLIT_M = 0.5  # echoes closer together than this are one surface
RELIEF, DEEPEST_CELL = 0.1, 0.35  # of the range: a rail's height over the sensor's; and the most that one surface spans
THIN_SURFACE_M = 0.06  # a few times the range noise
SURFACE_M = 0.12  # a body is not flat
ON_A_SURFACE = 6  # returns at one range, among 5 × 5 rays
DEEP = 2.0  # sigmas inside the envelope, where no stray return from a rail or a wall gets
CLOUD_M = 12  # echoes of one cloud lie within this of each other
SHEER = 0.3  # the weight of a lone echo whose beam went on: a far wire's, or a stray. Only later frames can tell
LONE_FROM_M = 80.0  # from here, a single return is all that a small object gives
LOOSE_RETURNS = 2  # so few may be dust, which shows in many such objects and never in the same place
SMALLEST_M2 = 0.008  # anything that shows less, such as a leaf or a drop, counts for little


@lru_cache(maxsize=8)
def cell_depth(layout: ScanLayout) -> F32:
    """By row, as a share of the range: how far apart the returns of one cell lie on the bed or the roof.

    A ring's cell holds one ray. A grid's holds several, and its near and far are then no two echoes of one beam.
    """
    grazing = -np.diff(layout.row_edges_rad) / np.abs(layout.elevation_rad).clip(1e-6)
    return np.float32(not layout.has_rings) * np.minimum(grazing + RELIEF, DEEPEST_CELL).astype(np.float32)


@fast_kernel
def dust_in(near: F32, far: F32, depth_by_row: F32) -> I64:
    """The flat indices of the rays whose first echo came from the air, or from the window."""
    rows, columns = near.shape
    dusty, count = np.empty(rows * columns, np.int64), 0
    for row in range(rows):
        suspects = 0
        for column in range(columns):
            own = near[row, column]
            suspects += (far[row, column] - own > SPLIT_M) | ((own > 0) & (own < WINDOW_M))
        for column in range(columns if suspects else 0):
            own = near[row, column]
            split = far[row, column] - own > SPLIT_M + depth_by_row[row] * own
            if 0 < own < WINDOW_M or (split and not _is_thin_solid(near, far, row, column)):
                dusty[count] = row * columns + column
                count += 1
    return dusty[:count]


@fast_kernel
def _is_thin_solid(near: F32, far: F32, row: int, column: int) -> bool:
    own, others, scattered = near[row, column], -1, 0
    for r in range(max(row - 3, 0), min(row + 4, near.shape[0])):
        for c in range(max(column - 2, 0), min(column + 3, near.shape[1])):
            gap = abs(near[r, c] - own)
            others += gap < THIN_SURFACE_M
            scattered += (far[r, c] - near[r, c] > SPLIT_M) & (gap >= THIN_SURFACE_M) & (gap < CLOUD_M)
        if scattered > 6 + others:
            return False
    return others >= scattered and (others >= 2 or own > LONE_FROM_M)


@fast_kernel
def solidity(near: F32, far: F32, rays: I64, depth: F32) -> F32:
    """For each of `rays`, `depth` sigmas inside the envelope: 1 on a surface, 0 in a cloud, between if it is alone.

    This catches dust that hides the second echo. A cloud shows as loose returns at many ranges, an object at one.
    """
    rows, columns = near.shape
    same, loose_at = np.full(len(rays), ON_A_SURFACE), np.zeros(1024 + CLOUD_M, np.bool_)
    for i, ray in enumerate(rays):
        if depth[i] <= -0.5:
            continue
        row, column = divmod(ray, columns)
        own, same[i] = near[row, column], 0
        for r in range(max(row - 2, 0), min(row + 3, rows)):
            for c in range(max(column - 2, 0), min(column + 3, columns)):
                same[i] += abs(near[r, c] - own) < SURFACE_M + 0.001 * own
            if same[i] >= ON_A_SURFACE:
                break
        loose_at[int(own)] |= same[i] <= 2 and depth[i] > DEEP
    solid = np.ones(len(rays), np.float32)
    for i, ray in enumerate(rays):
        if same[i] < ON_A_SURFACE:
            own = near[ray // columns, ray % columns]
            elsewhere = 0
            for metre in range(max(int(own) - CLOUD_M, 0), int(own) + CLOUD_M):
                elsewhere += loose_at[metre] and abs(metre + 0.5 - own) > 1.0
            solid[i] = 0.0 if elsewhere > same[i] else 1.0 if same[i] > 2 else min(same[i] * own / LONE_FROM_M, 1.0)
            if same[i] <= LOOSE_RETURNS and far[ray // columns, ray % columns] - own > SPLIT_M:
                solid[i] *= SHEER
    return solid


def persistence(miss_m: float, variance_m2: float, loose_neighbours: int) -> float:
    """From 0 to 1, for something small: a solid is found again where it was predicted, and is alone there."""
    return math.exp(-(miss_m**2) / (PERSON_DEPTH_M**2 + variance_m2) / 2) / max(loose_neighbours, 1) ** 2
