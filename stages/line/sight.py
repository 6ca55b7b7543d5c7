"""The remembered axis beside the one that the frame itself shows."""

import math
from dataclasses import replace

import numpy as np

from ..core.arrays import F64
from ..core.axis import LEFT, UPWARD, Axis
from ..core.compiled import fast_kernel

SAME_RAILS_M = 0.2  # nearer than 30 m, both axes are better than this
APART_M = 0.5  # from here on they are two routes
AGREEMENT = 2.5  # sigmas


def apart_m(axis: Axis, other: Axis) -> F64:
    """By metre, sideways and up together, as far as both are trusted."""
    count = min(int(min(axis.trusted_m, other.trusted_m)) + 1, len(axis.points), len(other.points))
    gap = other.points[:count] - axis.points[:count]
    return np.hypot(*np.einsum("nij,nj->in", axis.frames[:count, LEFT:], gap))


def parts_at_m(axis: Axis, other: Axis) -> float:
    beyond = np.flatnonzero(apart_m(axis, other) > APART_M)
    return float(beyond[0]) if len(beyond) else math.inf


def sharpened(axis: Axis, sight: Axis) -> Axis:
    """Where the two agree, the surer one counts for more. The rails give the height to a centimetre."""
    points, roll_rad, sigma_m = axis.points.copy(), axis.roll_rad.copy(), np.array([axis.sigma_y_m, axis.sigma_z_m])
    sight_sigma_m = np.array([sight.sigma_y_m, sight.sigma_z_m])
    _blend(axis.frames, points, roll_rad, sigma_m, sight.points, sight.roll_rad, sight_sigma_m)
    return replace(axis, points=points, roll_rad=roll_rad, sigma_y_m=sigma_m[0], sigma_z_m=sigma_m[1])


@fast_kernel
def _blend(
    frames: F64, points: F64, roll_rad: F64, sigma_m: F64, seen: F64, seen_roll_rad: F64, seen_sigma_m: F64
) -> None:
    for channel, direction in enumerate((LEFT, UPWARD)):
        worst = 0.0
        for at in range(min(len(points), len(seen))):
            gap_m = 0.0
            for k in range(3):
                gap_m += (seen[at, k] - points[at, k]) * frames[at, direction, k]
            own, other = sigma_m[channel, at] ** 2, seen_sigma_m[channel, at] ** 2
            worst = max(worst, gap_m**2 / (own + other) / AGREEMENT**2)  # once they have parted, they stay so
            weight = own / (own + other) / (1 + worst**3)
            for k in range(3):
                points[at, k] += weight * gap_m * frames[at, direction, k]
            roll_rad[at] += weight * (seen_roll_rad[at] - roll_rad[at]) * channel
            sigma_m[channel, at] = math.sqrt(own * (1 - weight))
