"""A place's signature: how near the surroundings come to the track, in each direction of the cross-section."""

import math

import numpy as np

from ..core.arrays import F32, F64, I64
from ..core.axis import ABOVE, ACROSS, ALONG
from ..core.compiled import fast_kernel

SECTORS = 16
MIDDLE_M = 1.6  # the sectors lie around a point at this height
FROM_M = 10  # a signature is taken from so far ahead, since the view is too narrow before that
TO_M = 30  # and up to here, since farther returns skip small things
FARTHEST_M = 12.0
STEPS = 4  # the place is refined in so many steps a metre
SIGMA_M = 0.025  # of a sector's distance, between two rides
SIGMA_SHARE = 0.008  # and so much of that distance is added
WORST = 2.0  # the cost of one sector that does not fit at all: a train on the next track spoils several


@fast_kernel
def nearest_by_sector(track_points: F32, from_m: float, steps: int, step_m: float) -> F32:
    """(steps, SECTORS), from `from_m` along the axis on; infinite where there is no return."""
    nearest = np.full((steps, SECTORS), np.inf, np.float32)
    for i in range(track_points.shape[1]):
        step = (track_points[ALONG, i] - from_m) / step_m
        if 0 <= step < steps:
            left, up = track_points[ACROSS, i], track_points[ABOVE, i] - MIDDLE_M
            # The way round a diamond rises with the angle, and needs no arctangent.
            quarter = up / (abs(left) + abs(up) + 1e-6)
            sector = int(((quarter + 1) if left > 0 else (3 - quarter)) * SECTORS / 4) % SECTORS
            radius_m = math.sqrt(left * left + up * up)
            if radius_m < FARTHEST_M:
                nearest[int(step), sector] = min(nearest[int(step), sector], radius_m)
    return nearest


@fast_kernel
def mismatch(miss_m: float, radius_m: float) -> float:
    sigmas = np.float32(miss_m) * np.float32(1 / (SIGMA_M + SIGMA_SHARE * radius_m))
    return min(sigmas * sigmas * np.float32(0.5), np.float32(WORST))  # pyright: ignore[reportReturnType]


@fast_kernel
def costs_by_shift(fine: F32, signature: F32, metres: I64, reach: int) -> F64:
    """The mean mismatch if the place is each of -`reach` to `reach` steps farther on than was assumed.

    `fine` holds the steps of `metres`, and `reach` more at either end.
    """
    costs = np.zeros(2 * reach + 1)
    for shift in range(2 * reach + 1):
        total, count = 0.0, 0
        for metre in range(len(metres)):
            first = 2 * reach - shift + metre * STEPS
            for sector in range(SECTORS):
                seen_m, known_m = np.inf, signature[metres[metre], sector]
                for step in range(first, first + STEPS):
                    seen_m = min(seen_m, fine[step, sector])
                if seen_m < np.inf and known_m < np.inf:
                    total, count = total + mismatch(seen_m - known_m, seen_m), count + 1
        costs[shift] = (total + WORST) / (count + 1)
    return costs
