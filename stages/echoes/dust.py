"""Tell dust and spray from solids, and look through them.

Both dust and a cable let part of a beam pass. But neighbouring beams meet a solid at one range, and dust at any.
"""

import math
from dataclasses import replace

import numpy as np

from ..core.arrays import F32, I64, Mask
from ..core.compiled import fast_kernel
from ..core.errors import NoEvidence
from ..core.images import RangeImage
from ..core.physics import PERSON_DEPTH_M
from ..core.timing import timed

WINDOW_M = 0.5  # nearer echoes come from the sensor's window, or from what lies on it
SPLIT_M = 0.5  # echoes closer together than this are one surface
THIN_SURFACE_M = 0.06  # a few times the range noise
SURFACE_M = 0.12  # a body is not flat
ON_A_SURFACE = 6  # returns at one range, among 5 × 5 rays
DEEP = 2.0  # sigmas inside the envelope, where no stray return from a rail or a wall gets
CLOUD_M = 12  # echoes of one cloud lie within this of each other
HAZE_REACH_M = 35.0  # backscatter from thin haze fades as 1/r², so a lone echo from farther is something solid.
# That reach matches the simulators' haze; it is not checked in real dust.
LONE_FROM_M = 80.0  # from here, a single return is all that a small object gives
LOOSE_RETURNS = 2  # so few may be dust, which shows in many such objects and never in the same place
SMALLEST_M2 = 0.008  # anything that shows less, such as a leaf or a drop, counts for little


@timed("echoes")
def solid_returns(image: RangeImage) -> RangeImage:
    """The image with the second echo wherever the first came from the air, or from the window."""
    if not image.valid.any():
        raise NoEvidence("no_data")
    dusty = _dusty(image.near, image.far)
    if not len(dusty):
        return image
    near, xyz, valid = image.near.copy(), image.xyz.copy(), image.valid.copy()
    _take_second_echo(dusty, image.far.reshape(-1), near.reshape(-1), xyz.reshape(3, -1), valid.reshape(-1))
    if not valid.any():
        raise NoEvidence("covered")
    return replace(image, near=near, xyz=xyz, valid=valid)


@fast_kernel
def _dusty(near: F32, far: F32) -> I64:
    rows, columns = near.shape
    dusty, count = np.empty(rows * columns, np.int64), 0
    for row in range(rows):
        suspects = 0
        for column in range(columns):
            own = near[row, column]
            suspects += (far[row, column] - own > SPLIT_M) | ((own > 0) & (own < WINDOW_M))
        for column in range(columns if suspects else 0):
            own = near[row, column]
            if 0 < own < WINDOW_M or (far[row, column] - own > SPLIT_M and not _is_thin_solid(near, far, row, column)):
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
    return others >= scattered and (others >= 2 or own > HAZE_REACH_M)


@fast_kernel
def _take_second_echo(rays: I64, far: F32, near: F32, xyz: F32, valid: Mask) -> None:
    for ray in rays:
        valid[ray] = far[ray] >= WINDOW_M
        range_m = far[ray] if valid[ray] else 0.0
        for axis in range(3):
            xyz[axis, ray] *= range_m / near[ray]
        near[ray] = range_m


@fast_kernel
def solidity(near: F32, rays: I64, depth: F32) -> F32:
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
    return solid


def persistence(miss_m: float, variance_m2: float, loose_neighbours: int) -> float:
    """From 0 to 1, for a return or two: a solid is found again where it was predicted, and is alone there."""
    return math.exp(-(miss_m**2) / (PERSON_DEPTH_M**2 + variance_m2) / 2) / max(loose_neighbours, 1) ** 2
