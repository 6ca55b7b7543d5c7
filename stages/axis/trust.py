"""The axis by metre of its own length, and how far it is trusted."""

from dataclasses import replace

import numpy as np

from ..core.arrays import F64, Mask
from ..core.axis import Axis
from ..core.compiled import fast_kernel
from .march import DOUBT, ROLL_RAD, SIGMA_Y, SIGMA_Z, Y, Z
from .slices import MIDDLES_M

TRUSTED_DOUBT = 0.001  # the chance of clearing another corridor
TRUSTED_SIGMA_M = 0.3  # a person on the centre line is still nearly four sigmas inside the envelope
WEAK_SIGMA_M, WEAK_FOR_M = 0.12, 12.0  # weak evidence confirms a wrong line too, so it is followed only so far
REPORTED_SIGMA_M = 0.6  # objects are still placed along it, so users get it too, with its sigma
USELESS_SIGMA_M = 0.7  # even a return on the centre line says nothing
SHORTEST_M = 3


def axis_of(stations: F64) -> Axis:
    """Cut where it is too uncertain to be of use."""
    points, (roll_rad, sigma_y_m, sigma_z_m, doubt) = _by_length(stations)
    worst_m = np.maximum(sigma_y_m, sigma_z_m)
    trusted_m = _before((worst_m > TRUSTED_SIGMA_M) | (doubt > TRUSTED_DOUBT))
    trusted_m = min(trusted_m, _before(sigma_y_m > WEAK_SIGMA_M) + WEAK_FOR_M)
    axis = Axis(points, roll_rad, sigma_y_m, sigma_z_m, trusted_m, "rails", len(points) - 1 - trusted_m)
    return doubted(axis, np.zeros(len(points)))


def doubted(axis: Axis, sigma_m: F64) -> Axis:
    """The axis, if it may also be off sideways by so much at each metre."""
    sigma_y_m = np.hypot(axis.sigma_y_m, sigma_m)
    worst_m = np.maximum(sigma_y_m, axis.sigma_z_m)
    kept = slice(max(int(_before(worst_m > USELESS_SIGMA_M)), SHORTEST_M) + 1)
    trusted_m = min(axis.trusted_m, _before(worst_m > TRUSTED_SIGMA_M))
    return replace(
        axis,
        points=axis.points[kept],
        roll_rad=axis.roll_rad[kept],
        sigma_y_m=sigma_y_m[kept],
        sigma_z_m=axis.sigma_z_m[kept],
        trusted_m=trusted_m,
        likely_m=min(axis.trusted_m + axis.likely_m, _before(worst_m > REPORTED_SIGMA_M)) - trusted_m,
    )


def _before(beyond: Mask) -> float:
    """The last metre before the first that is marked."""
    return float(max(beyond.argmax() - 1, 0) if beyond.any() else len(beyond) - 1)


@fast_kernel
def _by_length(stations: F64) -> tuple[F64, F64]:
    """The points (n, 3); and (4, n) their roll, sigma sideways and up, and doubt."""
    end_m = MIDDLES_M[len(stations) - 1]
    points, rest = np.empty((2 * int(end_m), 3)), np.empty((4, 2 * int(end_m)))
    x_m, k, count = 0.0, 0, 0
    while x_m <= end_m and count < len(points):
        k += x_m > MIDDLES_M[k + 1]
        (y_m, heading), (z_m, grade) = _cubic(stations, Y, k, x_m), _cubic(stations, Z, k, x_m)
        points[count, 0], points[count, 1], points[count, 2] = x_m, y_m, z_m
        share = max(x_m - MIDDLES_M[k], 0.0) / (MIDDLES_M[k + 1] - MIDDLES_M[k])
        before, after = stations[k], stations[k + 1]
        rest[0, count] = before[ROLL_RAD] + share * (after[ROLL_RAD] - before[ROLL_RAD])
        for row, column in ((1, SIGMA_Y), (2, SIGMA_Z), (3, DOUBT)):  # these grow by factors
            rest[row, count] = (before[column] + 1e-9) ** (1 - share) * (after[column] + 1e-9) ** share
        heading = _cubic(stations, Y, k, x_m + 0.5 / np.sqrt(1 + heading**2))[1]
        x_m += 1 / np.sqrt(1 + heading**2 + grade**2)
        count += 1
    return points[:count], rest[:, :count].copy()


@fast_kernel
def _cubic(stations: F64, column: int, k: int, x_m: float) -> tuple[float, float]:
    """The value and slope at x of the cubic through the four stations about the stretch `k` (Lagrange's)."""
    first = max(min(k - 1, len(stations) - 4), 0)
    last = min(first + 4, len(stations))
    value = slope = 0.0
    for i in range(first, last):
        term, rise = stations[i, column], 0.0
        for j in range(first, last):
            if j != i:
                apart_m = MIDDLES_M[i] - MIDDLES_M[j]
                rise = (rise * (x_m - MIDDLES_M[j]) + term) / apart_m
                term *= (x_m - MIDDLES_M[j]) / apart_m
        value, slope = value + term, slope + rise
    return value, slope
