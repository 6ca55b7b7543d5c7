"""From the march's stations to the axis: by metre of its own length, held against the frame before, and trusted."""

import math

import numpy as np

from ..core.arrays import F64
from ..core.axis import Axis
from ..core.compiled import fast_kernel
from .march import ROLL_RAD, SIGMA_Y, SIGMA_Z, X, Y, Z

# Sigma is mostly made by rare turns that cannot be ruled out. At this one, under one in a hundred is left.
TRUSTED_SIGMA_M = 0.14
REPORTED_SIGMA_M = 0.6  # objects are still placed along it, so users get it too, with its sigma
USELESS_SIGMA_M = 0.7  # even a return on the centre line says nothing
SHORTEST_M = 4
OVERLAP_M = 45  # over which two frames are laid on each other
TURN_SIGMA_RAD = 3e-4  # what that leaves open


def axis_of(stations: F64, before: Axis | None = None, run_m: float = 0.0) -> Axis:
    """`before` is the axis of the last frame, and `run_m` the train's run since."""
    points, (roll_rad, sigma_y_m, sigma_z_m) = _by_length(stations)
    if before is None:
        return _cut(points, roll_rad, sigma_y_m, sigma_z_m)
    _average(points, sigma_y_m, before.points, before.sigma_y_m, run_m)
    # A stretch that the last frame could not even report has been matched only once, and that may be by chance.
    return _cut(points, roll_rad, sigma_y_m, sigma_z_m, before.trusted_m + before.likely_m)


def doubted(axis: Axis, sigma_m: F64) -> Axis:
    """The axis, if it may also be off sideways by so much at each metre."""
    return _cut(axis.points, axis.roll_rad, np.hypot(axis.sigma_y_m, sigma_m), axis.sigma_z_m)


def _cut(points: F64, roll_rad: F64, sigma_y_m: F64, sigma_z_m: F64, most_m: float = math.inf) -> Axis:
    """Trust ends at the first doubt, since later matches may be another track's."""
    worst_m = np.maximum.accumulate(np.maximum(sigma_y_m, sigma_z_m))
    limits_m = TRUSTED_SIGMA_M, REPORTED_SIGMA_M, USELESS_SIGMA_M
    trusted_m, reported_m, useful_m = (max(count - 1, 0) for count in worst_m.searchsorted(limits_m).tolist())
    trusted_m = min(trusted_m, most_m)
    kept = slice(max(useful_m, SHORTEST_M) + 1)
    by_metre = points[kept], roll_rad[kept], sigma_y_m[kept], sigma_z_m[kept]
    return Axis(*by_metre, float(trusted_m), "rails", float(reported_m - trusted_m))


@fast_kernel
def _by_length(stations: F64) -> tuple[F64, F64]:
    """The points (n, 3), on cubics from station to station; and (3, n) their roll, and sigma sideways and up."""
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
    return points, rest


@fast_kernel
def _slope(stations: F64, at_m: F64, k: int, axis: int) -> float:
    """Of a coordinate at station `k`, by the parabola through the three nearest stations."""
    i = min(max(k, 1), len(at_m) - 2)
    before = (stations[i, axis] - stations[i - 1, axis]) / (at_m[i] - at_m[i - 1])
    after = (stations[i + 1, axis] - stations[i, axis]) / (at_m[i + 1] - at_m[i])
    return before + (after - before) * (2 * at_m[k] - at_m[i - 1] - at_m[i]) / (at_m[i + 1] - at_m[i - 1])


@fast_kernel
def _average(points: F64, sigma_m: F64, before: F64, before_sigma_m: F64, run_m: float) -> None:
    """Move the points sideways to the weighted mean of the two lines. This follows the march, and cannot steer it.

    The two share most of their errors, so the mean is no surer than this frame's line, and less so where they differ.
    """
    count = min(len(points), int(len(before) - max(run_m, 0.0)) - 1)
    if count <= OVERLAP_M:
        return
    now, then = np.empty(count, np.complex128), np.empty(count, np.complex128)  # x + iy
    for i in range(count):
        at, share = divmod(max(i + run_m, 0.0), 1.0)
        start, end = before[int(at)], before[int(at) + 1]
        now[i] = complex(points[i, X], points[i, Y])
        then[i] = complex(start[X] + share * (end[X] - start[X]), start[Y] + share * (end[Y] - start[Y]))
    now -= now[:OVERLAP_M].mean()
    then -= then[:OVERLAP_M].mean()
    turn = (then[:OVERLAP_M].conjugate() * now[:OVERLAP_M]).sum()
    then *= turn / abs(turn)
    moved = 0j
    for i in range(len(points)):
        if 0 < i < count:  # past the end of the last line, this one goes on as it was moved there
            leftward = 1j * (now[i] - now[i - 1])
            gap_m = ((then[i] - now[i]) * leftward.conjugate()).real
            variance = before_sigma_m[int(max(i + run_m, 0.0))] ** 2 + (TURN_SIGMA_RAD * i) ** 2
            moved = leftward * gap_m * sigma_m[i] ** 2 / (sigma_m[i] ** 2 + variance)
        points[i, X] += moved.real
        points[i, Y] += moved.imag
        sigma_m[i] = np.sqrt(sigma_m[i] ** 2 + (moved.real**2 + moved.imag**2) / 4)
