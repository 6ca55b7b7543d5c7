"""Facing switches: a second pair of rails that leaves ours. Which way the blades lie cannot be seen."""

import math

import numpy as np

from .arrays import F32, F64
from .axis import Axis
from .compiled import fast_kernel
from .settings import TrackSettings

REACH_M = 120
RAIL_LOW_M, RAIL_HIGH_M = -0.1, 0.04  # above the fastenings, up to the rail tops
OURS_M = 0.16  # returns this close to our own rails are theirs
SLOPES = np.concatenate([np.geomspace(1 / 25, 1 / 5, 9), -np.geomspace(1 / 25, 1 / 5, 9)])  # crossing angles
STEP_M = 0.1  # sideways
SPAN_M = 1.3  # the other route is followed until it is this far from ours
MIN_STEPS = 4  # in which each of its rails must show
CLUTTER = 2.0  # returns on its rails for each other one between ours; weeds and paved floors give fewer
BLADES_M = 4.0  # they begin about this far before the straight part would meet our line


class Forks:
    def __init__(self, settings: TrackSettings) -> None:
        self._rails, self._half_gauge_m = settings.rails, settings.gauge_m / 2
        self._ahead_m = math.inf
        self._unseen_m = 0.0

    def update(self, placed: F32, axis: Axis, travelled_m: float | None) -> float:
        """How far ahead the routes part; infinite if they do not. The rings can miss it, so it is remembered."""
        if not self._rails:
            return math.inf
        returns = _rail_height_returns(placed.reshape(3, -1), self._half_gauge_m, float(min(axis.trusted_m, REACH_M)))
        found_m = _find(returns, self._half_gauge_m, SLOPES)
        self._ahead_m -= travelled_m or 0.0
        self._unseen_m += 1.0 if travelled_m is None else abs(travelled_m)
        if found_m < math.inf:
            self._ahead_m, self._unseen_m = found_m, 0.0
        elif self._ahead_m < 0 or self._unseen_m > self._ahead_m:
            self._ahead_m = math.inf
        return max(self._ahead_m - BLADES_M, 0.0)


@fast_kernel
def _rail_height_returns(placed: F32, half_gauge_m: float, reach_m: float) -> F64:
    """(along, left) of those that are not on our rails: one for each metre and step, in order along the track."""
    half = int((half_gauge_m + SPAN_M) / STEP_M) + 1
    cells = np.zeros((REACH_M + 1, 2 * half + 1, 2))
    for i in range(placed.shape[1]):
        along, left, up = placed[0, i], placed[1, i], placed[2, i]
        if (up > RAIL_LOW_M) & (abs(left) < half_gauge_m + SPAN_M) & (along > 0) & (along < reach_m):
            at, step = int(along), int(left / STEP_M + half + 0.5)
            if up < RAIL_HIGH_M and cells[at, step, 0] >= 0:
                cells[at, step, 0], cells[at, step, 1] = along, left
            elif RAIL_HIGH_M + 0.05 < up < 0.5:  # the foot of something taller
                cells[at, step, 0] = -1.0
    returns, count = np.empty((cells.size // 2, 2)), 0
    for at in range(len(cells)):
        for step in range(2 * half + 1):
            if cells[at, step, 0] > 0 and abs(abs(cells[at, step, 1]) - half_gauge_m - 0.035) > OURS_M:
                returns[count, 0], returns[count, 1] = cells[at, step, 0], cells[at, step, 1]
                count += 1
    return returns[:count]


@fast_kernel
def _find(returns: F64, half_gauge_m: float, slopes: F64) -> float:
    """Try each return between our rails as a point of the rail that crosses towards the frog."""
    steps = int(SPAN_M / STEP_M) + 1
    shown = np.empty((2, steps), np.bool_)
    for seed in range(len(returns)):
        if abs(returns[seed, 1]) > half_gauge_m:
            continue
        for slope in slopes:
            side = np.sign(slope)
            start_m = returns[seed, 0] - (returns[seed, 1] + side * half_gauge_m) / slope
            if start_m < 0:
                continue
            shown[:] = False
            on_rails = elsewhere = 0
            for i in range(len(returns)):
                apart = (returns[i, 0] - start_m) * abs(slope)
                if apart >= SPAN_M:
                    break
                if apart > 0:
                    off = side * returns[i, 1] - apart
                    if abs(abs(off) - half_gauge_m - 0.03) < 0.1:
                        shown[int(off > 0), int(apart / STEP_M)] = True
                        on_rails += 1
                    else:
                        elsewhere += abs(returns[i, 1]) < half_gauge_m
            if min(shown[0].sum(), shown[1].sum()) >= MIN_STEPS and elsewhere * CLUTTER < on_rails:
                return start_m
            if elsewhere > 60:  # paved: no need to try the other slopes
                break
    return np.inf
