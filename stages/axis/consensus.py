"""The line on which the latest frames agree. It follows the march, and cannot steer it.

Frames share most of their errors, so their mean is no surer than one of them. But the rays fall on other spots in each,
and a match that was chance does not last. So the frames' scatter is added to the doubt that each has by itself.
"""

import numpy as np

from ..core.arrays import F64
from ..core.axis import Axis, X, Y, Z
from ..core.compiled import fast_kernel
from .curve import USELESS_SIGMA_M, axis_of, by_length

KEPT = 0.75  # the weight of all earlier frames, against a new one that is as sure
SCATTER_WEIGHT = 4.0  # where a minority of the frames differs, the error is the whole gap, and not their share of it
OVERLAP_M = 20  # the least over which two lines can be laid on each other
LAID_M, POWER, ZW = 0.04, 2.0, 1.0
TURN_SIGMA_RAD = 3e-4  # what that leaves open


def agree(stations: F64, before: Axis | None, scatter_m2: F64, run_m: float) -> tuple[Axis, F64]:
    """The axis, and (2, n) the part of its variance that is scatter, sideways and up. `before` lies `run_m` back."""
    points, roll_rad, *sigmas_m = by_length(stations)
    variance_m2, scatter = np.square(sigmas_m), np.zeros((2, len(points)))
    if before:
        own_m2 = np.square([before.sigma_y_m, before.sigma_z_m]) - scatter_m2
        _blend(points, variance_m2, scatter, before.points, own_m2, scatter_m2, max(run_m, 0.0))
    return axis_of(points, roll_rad, *np.sqrt(variance_m2 + scatter)), scatter


@fast_kernel
def _blend(
    points: F64, variance_m2: F64, scatter_m2: F64, before: F64, before_m2: F64, before_scatter_m2: F64, run_m: float
) -> None:
    """The mean and scatter of a mixture of the two lines. Past the old one's end, the new one is as yet unconfirmed."""
    count = min(len(points), int(len(before) - run_m) - 1)
    if count <= OVERLAP_M:
        return
    leftward, gaps_m = _gaps(points[:count], before, run_m, variance_m2[:, :count] + before_m2[:, :count])
    for way in range(2):
        moved_m = 0.0
        for i in range(len(points)):
            then = int(i + run_m)
            old_m2 = before_m2[way, then] + (TURN_SIGMA_RAD * i) ** 2 if i < count else USELESS_SIGMA_M**2
            variance_m2[way, i] = 1 / (KEPT / old_m2 + (1 - KEPT) / variance_m2[way, i])
            if i < count:
                share = KEPT * variance_m2[way, i] / old_m2
                moved_m = share * gaps_m[way, i]
                between_m2 = SCATTER_WEIGHT * ZW**way * (1 - share) * gaps_m[way, i] ** 2
                scatter_m2[way, i] = share * (before_scatter_m2[way, then] + between_m2)
            aside = leftward[min(i, count - 1)] * moved_m * (1 - way)
            points[i, X] += aside.real
            points[i, Y] += aside.imag
            points[i, Z] += moved_m * way


@fast_kernel
def _gaps(points: F64, before: F64, run_m: float, variance_m2: F64) -> tuple[np.ndarray, F64]:
    """By metre: the direction to the left, as x + iy; and how far the old line lies that way and above.

    The sensor has swayed, so the old line is first laid on the new one, mostly where both are sure.
    """
    count, first, share = len(points), int(run_m), run_m % 1
    old = before[first : first + count] * (1 - share) + before[first + 1 : first + count + 1] * share
    now, then = points[:, X] + 1j * points[:, Y], old[:, X] + 1j * old[:, Y]
    leftward = 1j * np.diff(np.append(now, 2 * now[-1] - now[-2]))
    weights = 1 / (variance_m2[0] + variance_m2[1] + LAID_M**2) ** POWER
    weights /= weights.sum()
    now -= (weights * now).sum()
    then -= (weights * then).sum()
    turn = (weights * then.conjugate() * now).sum()
    above_m, past_m = old[:, Z] - points[:, Z], np.arange(count) - (weights * np.arange(count)).sum()
    above_m -= (weights * above_m).sum() + past_m * (weights * above_m * past_m).sum() / (weights * past_m**2).sum()
    return leftward, np.stack((((then * turn / abs(turn) - now) * leftward.conjugate()).real, above_m))
