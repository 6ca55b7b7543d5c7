"""The weight of a return inside the envelope that has few others at its range: a far object's, or a stray."""

import math

import numpy as np

from ..core.arrays import F32, I64
from ..core.compiled import fast_kernel
from ..core.physics import PERSON_DEPTH_M
from .air import LONE_FROM_M, SPLIT_M

SURFACE_M = 0.12  # a body is not flat
ON_A_SURFACE = 6  # returns at one range, among 5 × 5 rays
DEEP = 2.0  # sigmas inside the envelope, where no stray return from a rail or a wall gets
CLOUD_M = 12  # echoes of one cloud lie within this of each other
SHEER = 0.3  # the weight of a lone echo whose beam went on: a far wire's, or a stray. Only later frames can tell
LOOSE_RETURNS = 2  # so few may be dust, which shows in many such objects and never in the same place
LEAF_M2 = 0.008
GUST_M2 = 0.025  # in heavy snow, so much of a gust may be dense enough to pass for a solid
HEAVY_SNOW = 0.1  # of the returns


def smallest_m2(air_share: float) -> float:
    """Anything that shows less area counts for little. `air_share` of the returns came from the air."""
    return LEAF_M2 + (GUST_M2 - LEAF_M2) * min(air_share / HEAVY_SNOW, 1.0)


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
