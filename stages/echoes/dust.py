"""The weight of a return inside the envelope that has few others at its range: a far object's, or a stray."""

import math

import numpy as np

from ..core.arrays import F32, I64, Mask
from ..core.compiled import fast_kernel
from ..core.physics import PERSON_DEPTH_M
from .air import LONE_FROM_M, SPLIT_M

SURFACE_M = 0.12  # returns this close in range are on one surface, since a body is not flat
ON_A_SURFACE = 6  # returns at one range, among 5 × 5 rays
TOUCHING_SIGMAS = -0.5  # a return that lies deeper in the envelope than this may be inside it
DEEP_SIGMAS = 2.0  # no stray return from a rail or a wall gets so far inside
CLOUD_M = 12  # echoes of one cloud lie within this of each other
SHEER = 0.3  # the weight of a lone echo whose beam went on: a far wire's, or a stray. Only later frames can tell
LOOSE_RETURNS = 2  # so few may be dust, which shows in many such objects and never in the same place
LEAF_M2 = 0.008  # a blown leaf or a scrap of paper
GUST_M2 = 0.025  # in heavy snow, so much of a gust may be dense enough to pass for a solid
HEAVY_SNOW = 0.1  # of the returns


def smallest_m2(air_share: float) -> float:
    """Anything that shows less area counts for little. `air_share` of the returns came from the air."""
    return LEAF_M2 + (GUST_M2 - LEAF_M2) * min(air_share / HEAVY_SNOW, 1.0)


@fast_kernel
def solidity(near: F32, far: F32, rays: I64, depth_sigmas: F32) -> tuple[F32, Mask]:
    """For each of `rays`: 1 on a surface, 0 in a cloud, and between if it is alone; and whether it is loose.

    This catches dust that hides the second echo. A cloud shows as loose returns at many ranges, an object at one.
    """
    columns = near.shape[1]
    same = np.full(len(rays), ON_A_SURFACE)
    loose = np.zeros(len(rays), np.bool_)
    loose_at = np.zeros(1024 + CLOUD_M, np.bool_)  # by metre of range
    for i in np.flatnonzero(depth_sigmas > TOUCHING_SIGMAS):
        row, column = divmod(rays[i], columns)
        same[i] = _at_same_range(near, row, column)
        loose[i] = same[i] <= LOOSE_RETURNS and depth_sigmas[i] > DEEP_SIGMAS
        loose_at[int(near[row, column])] |= loose[i]
    solid = np.ones(len(rays), np.float32)
    for i in np.flatnonzero(same < ON_A_SURFACE):
        row, column = divmod(rays[i], columns)
        own = near[row, column]
        elsewhere = 0
        for metre in range(max(int(own) - CLOUD_M, 0), int(own) + CLOUD_M):
            elsewhere += loose_at[metre] and abs(metre + 0.5 - own) > 1.0
        if elsewhere > same[i]:
            solid[i] = 0.0
        elif same[i] <= LOOSE_RETURNS:
            solid[i] = min(same[i] * own / LONE_FROM_M, 1.0) * (SHEER if far[row, column] - own > SPLIT_M else 1.0)
    return solid, loose


@fast_kernel
def _at_same_range(near: F32, row: int, column: int) -> int:
    """How many of the 5 × 5 rays around this one end at its range. The count stops once that makes a surface."""
    own = near[row, column]
    count = 0
    for r in range(max(row - 2, 0), min(row + 3, near.shape[0])):
        for c in range(max(column - 2, 0), min(column + 3, near.shape[1])):
            count += abs(near[r, c] - own) < SURFACE_M + 0.001 * own
        if count >= ON_A_SURFACE:
            break
    return count


def persistence(miss_m: float, variance_m2: float, loose_neighbours: int) -> float:
    """From 0 to 1, for something small: a solid is found again where it was predicted, and is alone there."""
    return math.exp(-(miss_m**2) / (PERSON_DEPTH_M**2 + variance_m2) / 2) / max(loose_neighbours, 1) ** 2
