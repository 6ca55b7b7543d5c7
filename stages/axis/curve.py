"""From the march's stations to the axis: by metre of its own length, and trusted as far as it is sure."""

from dataclasses import replace

import numpy as np

from ..core.arrays import F64
from ..core.axis import Axis
from ..core.compiled import fast_kernel
from .march import ROLL_RAD, SIGMA_Y, SIGMA_Z, X, Y, Z

# Sigma is mostly made by rare turns that cannot be ruled out, so the usual error there is far smaller.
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
    wider = axis_of(axis.points, axis.roll_rad, np.hypot(axis.sigma_y_m, sigma_m), axis.sigma_z_m)
    return trusted_up_to(wider, axis.trusted_m)


def trusted_up_to(axis: Axis, most_m: float) -> Axis:
    less_m = float(np.ceil(max(axis.trusted_m - most_m, 0.0)))
    return replace(axis, trusted_m=axis.trusted_m - less_m, likely_m=axis.likely_m + less_m)


@fast_kernel
def by_length(stations: F64) -> tuple[F64, F64, F64, F64]:
    """The points (n, 3), on cubics through the nearest stations; and their roll, and sigma sideways and up."""
    at_m = np.zeros(len(stations))
    for k in range(1, len(stations)):
        step = stations[k] - stations[k - 1]
        at_m[k] = at_m[k - 1] + np.sqrt(step[X] ** 2 + step[Y] ** 2 + step[Z] ** 2)
    metres = np.arange(int(at_m[-1]) + 1.0)
    points = np.zeros((len(metres), 3))
    for metre, after in enumerate(np.searchsorted(at_m, metres)):
        first = max(min(after - 2, len(at_m) - 4), 0)
        nearest = range(first, min(first + 4, len(at_m)))
        for i in nearest:
            share = 1.0  # by Lagrange's formula
            for j in nearest:
                share *= (metre - at_m[j]) / (at_m[i] - at_m[j]) if j != i else 1.0
            for axis in (X, Y, Z):
                points[metre, axis] += share * stations[i, axis]
    roll_rad, sigma_y_m, sigma_z_m = [np.interp(metres, at_m, stations[:, k]) for k in (ROLL_RAD, SIGMA_Y, SIGMA_Z)]
    return points, roll_rad, sigma_y_m, sigma_z_m
