"""The road's plane ahead, from a sensor whose mount is unknown."""

import math

import numpy as np

from ..core.arrays import F32, F64, Mask
from ..core.axis import Plane
from ..core.compiled import kernel
from ..core.images import RangeImage

# Each patch of ground counts once, by its lowest return, so that a car's dense rear cannot outvote the road.
PATCH_M = 0.5
LENGTH_M, HALF_WIDTH_M = 30.0, 4.0  # long enough for a high mount with a narrow view; wide enough to see past a car
LOWEST_M, HIGHEST_M = 0.35, 4.5  # mounts from a bumper to a tram's roof
STEEPEST = 0.2  # of pitch and roll, about 11°
TILT_STEP = 0.0125  # half a step is 6 cm over 10 m, which the fit then takes up
ROUGHNESS_M = 0.06  # camber and range noise; half a kerb
LEAST_PATCHES = 30  # 7.5 m²: more than any table or bonnet
LEAST_SPREAD_M = (1.0, 0.4)  # as standard deviations ahead and across: one ring or one stripe fixes no plane
BENEATH_M = 0.5  # deeper than a gutter or a drain between the rails
MOST_BENEATH = 0.5  # patches under the lane for each on the plane: a road may run on a bank, but is not a shelf
STILL_FITS = 0.5  # the share of patches on which the last plane is kept without a search


def find_ground(image: RangeImage, previous: Plane | None) -> Plane | None:
    """The plane that the vehicle stands on, or None if nothing in view looks like a road."""
    patches = _lowest_returns(image.xyz, image.valid)
    if len(patches) < LEAST_PATCHES:
        return None
    if previous is not None:
        plane, support = _settle(patches, _slopes(previous))
        if plane is not None and support >= STILL_FITS * len(patches):
            return plane
    return _settle(patches, _search(patches))[0]


def upward(plane: Plane) -> F64:
    """The plane's unit normal, in the sensor's axes."""
    pitch, roll = math.radians(plane.pitch_deg), math.radians(plane.roll_deg)
    return np.array([-math.sin(pitch), math.sin(roll) * math.cos(pitch), math.cos(roll) * math.cos(pitch)])


def _slopes(plane: Plane) -> F64:
    """(a, b, c) of z = a + b·x + c·y."""
    x, y, z = upward(plane)
    return np.array([-plane.height_m, -x, -y]) / z


def _settle(patches: F64, slopes: F64) -> tuple[Plane | None, int]:
    """Fit from a first guess; the plane if it is a road, and the number of patches on it."""
    terms = np.column_stack([np.ones(len(patches)), patches[:, :2]])
    nearness = 1 / (1 + (patches[:, 0] / 10) ** 2)  # the road bends away from the plane under the vehicle
    for scale in (4, 2, 2, 1.5):
        above = patches[:, 2] - terms @ slopes
        weighted = terms.T * (nearness * np.maximum(1 - (above / (scale * ROUGHNESS_M)) ** 2, 0) ** 2)
        slopes = slopes + np.linalg.solve(weighted @ terms + 1e-6 * np.eye(3), weighted @ above)
    above = patches[:, 2] - terms @ slopes
    road = patches[np.abs(above) < ROUGHNESS_M]
    length = math.hypot(1, slopes[1], slopes[2])
    height = -float(slopes[0]) / length
    if (
        len(road) < LEAST_PATCHES
        or not LOWEST_M <= height <= HIGHEST_M
        or np.abs(slopes[1:]).max() > STEEPEST + TILT_STEP
        or (road[:, :2].std(axis=0) < LEAST_SPREAD_M).any()
        or np.count_nonzero((above < -BENEATH_M) & (np.abs(patches[:, 1]) < HALF_WIDTH_M / 2))
        > MOST_BENEATH * len(road)
    ):
        return None, 0
    return Plane(height, math.degrees(math.asin(slopes[1] / length)), -math.degrees(math.atan(slopes[2]))), len(road)


@kernel
def _lowest_returns(xyz: F32, valid: Mask) -> F64:
    """(n, 3): the lowest return in each patch that has one."""
    across = int(2 * HALF_WIDTH_M / PATCH_M)
    lowest = np.full((int(LENGTH_M / PATCH_M) * across, 3), np.inf)
    for row in range(valid.shape[0]):
        for column in range(valid.shape[1]):
            x, y, z = xyz[0, row, column], xyz[1, row, column], xyz[2, row, column]
            if valid[row, column] and 1.0 < x < LENGTH_M and abs(y) < HALF_WIDTH_M:
                patch = int(x / PATCH_M) * across + int((y + HALF_WIDTH_M) / PATCH_M)
                if z < lowest[patch, 2]:
                    lowest[patch, 0], lowest[patch, 1], lowest[patch, 2] = x, y, z
    count = 0
    for patch in range(len(lowest)):
        if lowest[patch, 2] < np.inf:
            for k in range(3):
                lowest[count, k] = lowest[patch, k]
            count += 1
    return lowest[:count]


@kernel
def _search(patches: F64) -> F64:
    """Try every tilt and height: the best has most patches on it, near the vehicle's lane, and few beneath."""
    weights = np.empty(len(patches))
    for i in range(len(patches)):
        weights[i] = 1 / (1 + (patches[i, 0] / 15) ** 2 + (patches[i, 1] / 2) ** 2)
    deep = int(BENEATH_M / ROUGHNESS_M)
    levels = np.empty(int(HIGHEST_M / ROUGHNESS_M) + deep + 1)  # by depth below the sensor
    best, best_score = np.zeros(3), -np.inf
    steps = round(STEEPEST / TILT_STEP)
    for ahead in range(-steps, steps + 1):
        for left in range(-steps // 2, steps // 2 + 1):  # the road is seen over half as much width as length
            b, c = ahead * TILT_STEP, left * 2 * TILT_STEP
            levels[:] = 0.0
            for i in range(len(patches)):
                depth = (b * patches[i, 0] + c * patches[i, 1] - patches[i, 2]) / ROUGHNESS_M
                levels[int(min(max(depth, 0.0), len(levels) - 1))] += weights[i]
            beneath = 0.0
            for level in range(len(levels) - deep - 1, int(LOWEST_M / ROUGHNESS_M), -1):
                beneath += levels[level + deep]
                score = levels[level - 1] + levels[level] - 0.5 * beneath
                if score > best_score:
                    best[0], best[1], best[2], best_score = -level * ROUGHNESS_M, b, c, score
    return best
