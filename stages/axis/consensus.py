"""The line on which the latest frames agree. It follows the march, and cannot steer it.

Frames share most of their errors, so their mean is no surer than one of them. But the rays fall on other spots in each,
and a match that was chance does not last. So the frames' scatter is added to the doubt that each has by itself.
"""

import math

import numpy as np

from ..core.arrays import F64
from ..core.axis import Axis, X, Y, Z
from ..core.compiled import fast_kernel
from .curve import axis_of, by_length
from .hypotheses import FARTHEST_OFF_M
from .marks import RAILS_REACH_M

MEMORY_S = 0.4  # in which a train carries the far rings over the gap between them
SHORTEST_FRAME_S = 0.05  # no frame counts for less, whatever its stamp says
DISSENT = 4.0  # scatter counts so many times more for trust: if the few frames are right, the error is the whole gap
OVERLAP_M = 20  # the least over which two lines can be laid on each other
LAYINGS = 3  # first over that stretch, and then reweighted
LAID_M = 0.04  # no stretch counts as surer than this when that is done
ROLL, VARIANCE_Y, VARIANCE_Z, SCATTER = range(3, 7)  # the columns of a line, after X, Y and Z


def agree(stations: F64, before: Axis | None, scatter_m2: F64, run_m: float, dt_s: float) -> tuple[Axis, F64]:
    """The axis, and by metre the part of its sideways variance that is scatter. `before` is `dt_s` old."""
    points, *by_metre = by_length(stations)
    line = _line(points, *by_metre, scatter_m2=np.zeros(len(points)))
    if before and min(len(line), len(before.points) - abs(run_m)) > OVERLAP_M:
        old = _line(before.points, before.roll_rad, before.sigma_y_m, before.sigma_z_m, scatter_m2)
        line = _mixed(line, _laid_on(line, old, max(run_m, 0.0)), math.exp(-max(dt_s, SHORTEST_FRAME_S) / MEMORY_S))
    roll_rad, variance_y, variance_z, scatter_m2 = line[:, ROLL:].T.copy()
    sigmas_m = np.sqrt(variance_y + scatter_m2), np.sqrt(variance_z)
    axis = axis_of(line[:, :ROLL].copy(), roll_rad, *sigmas_m, DISSENT * scatter_m2)
    return axis, scatter_m2[: len(axis.points)]


@fast_kernel
def _line(points: F64, roll_rad: F64, sigma_y_m: F64, sigma_z_m: F64, scatter_m2: F64) -> F64:
    own_m2 = sigma_y_m**2 - scatter_m2
    return np.column_stack((points, roll_rad, own_m2, sigma_z_m**2, scatter_m2))


@fast_kernel
def _laid_on(line: F64, old: F64, run_m: float) -> F64:
    """The old line from where the train now is, turned as the sensor has swayed. They meet where both are sure,
    and agree: at a switch, two frames may be sure of different routes.
    """
    first, share = int(run_m), run_m % 1
    old = old[first:-1] * (1 - share) + old[first + 1 :] * share
    count = min(len(line), len(old))
    rolled_rad = (line[:OVERLAP_M, ROLL] - old[:OVERLAP_M, ROLL]).mean()  # a jolt lifts or drops the far end of a curve
    old[:, Y], old[:, Z] = old[:, Y] - rolled_rad * old[:, Z], old[:, Z] + rolled_rad * old[:, Y]
    old[:, ROLL] += rolled_rad
    variance_m2 = (line[:count, VARIANCE_Y:] + old[:count, VARIANCE_Y:]).sum(axis=1) + LAID_M**2
    now, then = line[:count, X] + 1j * line[:count, Y], old[:, X] + 1j * old[:, Y]
    weights = 1.0 * (np.arange(count) < OVERLAP_M)
    for _ in range(LAYINGS):
        weights /= weights.sum()
        then -= (weights * then[:count]).sum()
        turn = (weights * then[:count].conjugate() * now).sum()
        then = then * turn / abs(turn) + (weights * now).sum()
        weights = (variance_m2 + np.abs(then[:count] - now) ** 2) ** -2
    weights /= weights.sum()
    old[:, X], old[:, Y] = then.real, then.imag
    past_m = np.arange(len(old)) - (weights * np.arange(count)).sum()
    above_m, levers = old[:count, Z] - line[:count, Z], weights * past_m[:count]
    old[:, Z] -= (weights * above_m).sum() + past_m * (levers * above_m).sum() / (levers * past_m[:count]).sum()
    return old


@fast_kernel
def _mixed(new: F64, old: F64, most_kept: float) -> F64:
    """Their mean, by how sure each is. Past the end of one, the other goes on, and counts as unconfirmed."""
    mixed = new.copy() if len(new) >= len(old) else old.copy()
    gap_m, moved_m = np.zeros((2, 3))
    for i, station in enumerate(mixed):
        is_new, is_old = i < len(new), i < len(old)
        kept = most_kept * min(i / RAILS_REACH_M, 1.0)  # near the train, one frame's rails need no help
        for column, first, last in ((VARIANCE_Y, X, Z), (VARIANCE_Z, Z, ROLL)):
            new_m2 = new[i, column] if is_new else FARTHEST_OFF_M**2
            old_m2 = old[i, column] if is_old else FARTHEST_OFF_M**2
            station[column] = 1 / (kept / old_m2 + (1 - kept) / new_m2)
            share = kept * station[column] / old_m2
            for k in range(first, last):
                if is_new and is_old:
                    gap_m[k] = old[i, k] - new[i, k]
                    moved_m[k] = new[i, k] + share * gap_m[k] - station[k]
                station[k] += moved_m[k]
            if column == VARIANCE_Y and is_old:
                apart_m2 = (1 - share) * (gap_m[X] ** 2 + gap_m[Y] ** 2)
                station[SCATTER] = share * (old[i, SCATTER] + apart_m2)
        station[ROLL] = new[i, ROLL] if is_new else station[ROLL]
    return mixed
