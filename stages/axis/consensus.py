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

MEMORY_S = 0.4  # in which a train carries the far rings over the gap between them
SHORTEST_FRAME_S = 0.05  # no frame counts for less, whatever its stamp says
SCATTER_WEIGHT = 4.0  # where a minority of the frames differs, the error is the whole gap, and not their share of it
OVERLAP_M = 20  # the least over which two lines can be laid on each other
LAID_M, TURN_SIGMA_RAD = 0.04, 3e-4  # how well that can be done
# The columns of a line after X, Y and Z: its roll; and two each, sideways and up, for its variance and its scatter.
ROLL, OWN, SCATTER, COLUMNS = 3, 4, 6, 8


def agree(stations: F64, before: Axis | None, scatter_m2: F64, run_m: float, dt_s: float) -> tuple[Axis, F64]:
    """The axis; and (n, 2) the part of its variance that is scatter, sideways and up. `before` is `dt_s` old."""
    points, roll_rad, *sigmas_m = by_length(stations)
    line = np.column_stack([points, roll_rad, *np.square(sigmas_m), np.zeros((len(points), 2))])
    if before and min(len(line), len(before.points) - abs(run_m)) > OVERLAP_M:
        own_m2 = np.square([before.sigma_y_m, before.sigma_z_m]).T - scatter_m2
        old = np.column_stack([before.points, before.roll_rad, own_m2, scatter_m2])
        line = _mixed(line, _laid_on(line, old, max(run_m, 0.0)), math.exp(-max(dt_s, SHORTEST_FRAME_S) / MEMORY_S))
    sigmas_m = np.sqrt(line[:, OWN:SCATTER] + line[:, SCATTER:]).T.copy()
    axis = axis_of(line[:, :ROLL].copy(), line[:, ROLL].copy(), *sigmas_m)
    return axis, line[: len(axis.points), SCATTER:]


@fast_kernel
def _laid_on(line: F64, old: F64, run_m: float) -> F64:
    """The old line from where the train now is, turned as the sensor has swayed. They meet where both are sure."""
    first, share = int(run_m), run_m % 1
    old = old[first:-1] * (1 - share) + old[first + 1 :] * share
    count = min(len(line), len(old))
    weights = (line[:count, OWN:SCATTER] + old[:count, OWN:SCATTER]).sum(axis=1) + LAID_M**2
    weights = weights**-2 / (weights**-2).sum()
    now, then = line[:count, X] + 1j * line[:count, Y], old[:, X] + 1j * old[:, Y]
    then -= (weights * then[:count]).sum()
    turn = (weights * then[:count].conjugate() * now).sum()
    then = then * turn / abs(turn) + (weights * now).sum()
    old[:, X], old[:, Y] = then.real, then.imag
    past_m = np.arange(len(old)) - (weights * np.arange(count)).sum()
    above_m, levers = old[:count, Z] - line[:count, Z], weights * past_m[:count]
    old[:, Z] -= (weights * above_m).sum() + past_m * (levers * above_m).sum() / (levers * past_m[:count]).sum()
    return old


@fast_kernel
def _mixed(new: F64, old: F64, kept: float) -> F64:
    """Their mean, by how sure each is. Past the end of one, the other goes on, and counts as unconfirmed."""
    count = min(len(new), len(old))
    mixed = new.copy() if len(new) > count else old.copy()
    gap_m, moved_m = np.zeros((2, 3))
    for i, station in enumerate(mixed):
        for way, (first, last) in enumerate(((X, Z), (Z, ROLL))):
            new_m2 = new[i, OWN + way] if i < len(new) else FARTHEST_OFF_M**2
            old_m2 = old[i, OWN + way] + (TURN_SIGMA_RAD * i) ** 2 if i < len(old) else FARTHEST_OFF_M**2
            station[OWN + way] = 1 / (kept / old_m2 + (1 - kept) / new_m2)
            share, apart_m2 = kept * station[OWN + way] / old_m2, 0.0
            for k in range(first, last):
                if i < count:
                    gap_m[k] = old[i, k] - new[i, k]
                    moved_m[k] = new[i, k] + share * gap_m[k] - station[k]
                    apart_m2 += gap_m[k] ** 2
                station[k] += moved_m[k]
            apart_m2 *= SCATTER_WEIGHT * (1 - share)
            station[SCATTER + way] = share * (old[i, SCATTER + way] + apart_m2) if i < len(old) else 0.0
        station[ROLL] = new[i, ROLL] if i < len(new) else station[ROLL]
    return mixed
