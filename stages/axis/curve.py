"""From the march's stations to the axis: by metre of its own length, and trusted as far as it is sure."""

import math

import numpy as np

from ..core.arrays import F64
from ..core.axis import Axis
from ..core.compiled import fast_kernel
from .march import ROLL_RAD, SIGMA_Y, SIGMA_Z, X, Y, Z

# Sigma is mostly made by rare turns that cannot be ruled out. At this one, about two in a hundred are left.
TRUSTED_SIGMA_M = 0.24
REPORTED_SIGMA_M = 0.6  # objects are still placed along it, so users get it too, with its sigma
USELESS_SIGMA_M = 0.7  # even a return on the centre line says nothing
SHORTEST_M = 4


def axis_of(points: F64, roll_rad: F64, sigma_y_m: F64, sigma_z_m: F64, doubt_m2: F64 | float = 0.0) -> Axis:
    """Trust ends at the first doubt, since later matches may be another track's. `doubt_m2` counts only for trust."""
    worst_m = np.maximum.accumulate(np.maximum(sigma_y_m, sigma_z_m))
    reported_m, useful_m = np.maximum(worst_m.searchsorted((REPORTED_SIGMA_M, USELESS_SIGMA_M)) - 1, 0).tolist()
    trusted_m = max(int(np.maximum.accumulate(worst_m**2 + doubt_m2).searchsorted(TRUSTED_SIGMA_M**2)) - 1, 0)
    kept = slice(max(useful_m, SHORTEST_M) + 1)
    by_metre = points[kept], roll_rad[kept], sigma_y_m[kept], sigma_z_m[kept]
    return Axis(*by_metre, float(trusted_m), "rails", float(reported_m - trusted_m))


def doubted(axis: Axis, sigma_m: F64) -> Axis:
    """The axis, if it may also be off sideways by so much at each metre."""
    untrusted_m2 = TRUSTED_SIGMA_M**2 * (np.arange(len(sigma_m)) > axis.trusted_m)
    return axis_of(axis.points, axis.roll_rad, np.hypot(axis.sigma_y_m, sigma_m), axis.sigma_z_m, untrusted_m2)


@fast_kernel
def by_length(stations: F64) -> tuple[F64, F64, F64, F64]:
    """The points (n, 3), on cubics from station to station; and their roll, and sigma sideways and up."""
    at_m = np.zeros(len(stations))
    for k in range(1, len(stations)):
        step = stations[k] - stations[k - 1]
        at_m[k] = at_m[k - 1] + np.sqrt(step[X] ** 2 + step[Y] ** 2 + step[Z] ** 2)
    points = np.empty((int(at_m[-1]) + 1, 3))
    rest = np.empty((3, len(points)))
    for k in range(len(stations) - 1):
        before, after = stations[k], stations[k + 1]
        length_m = at_m[k + 1] - at_m[k]
        metres = range(math.ceil(at_m[k]), int(at_m[k + 1]) + 1)
        for axis in (X, Y, Z):  # Hermite's cubic
            rise = after[axis] - before[axis]
            first = _slope(stations, at_m, k, axis) * length_m - rise
            last = _slope(stations, at_m, k + 1, axis) * length_m - rise
            for metre in metres:
                t = (metre - at_m[k]) / length_m
                points[metre, axis] = before[axis] + t * (rise + (1 - t) * (first * (1 - t) - last * t))
        for row, column in enumerate((ROLL_RAD, SIGMA_Y, SIGMA_Z)):
            for metre in metres:
                rest[row, metre] = before[column] + (metre - at_m[k]) / length_m * (after[column] - before[column])
    return points, rest[0], rest[1], rest[2]


@fast_kernel
def _slope(stations: F64, at_m: F64, k: int, axis: int) -> float:
    """Of a coordinate at station `k`, by the parabola through the three nearest stations."""
    i = min(max(k, 1), len(at_m) - 2)
    before = (stations[i, axis] - stations[i - 1, axis]) / (at_m[i] - at_m[i - 1])
    after = (stations[i + 1, axis] - stations[i, axis]) / (at_m[i + 1] - at_m[i])
    return before + (after - before) * (2 * at_m[k] - at_m[i - 1] - at_m[i]) / (at_m[i + 1] - at_m[i - 1])
