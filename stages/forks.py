"""Facing switches: a second pair of rails that leaves ours. Which way the blades lie cannot be seen."""

import math

import numpy as np

from .arrays import F32, F64
from .axis import Axis
from .compiled import fast_kernel
from .envelope import Envelope
from .settings import TrackSettings
from .tracks import TALL_M, Track
from .turnout import Turnout

REACH_M = 120
RAIL_LOW_M, RAIL_HIGH_M = -0.1, 0.04  # above the fastenings, up to the rail tops
OURS_M = 0.16  # returns this close to our own rails are theirs
SLOPES = np.concatenate([np.geomspace(1 / 25, 1 / 5, 9), -np.geomspace(1 / 25, 1 / 5, 9)])  # crossing angles
STEP_M = 0.1  # sideways
SPAN_M = 1.3  # the other route is followed until it is this far from ours
MIN_STEPS = 4  # in which each of its rails must show
CLUTTER = 2.0  # returns on its rails for each other one between ours; weeds and paved floors give fewer
SAME_SWITCH_M = 10.0
CREEP_M = 0.5  # taken as the run of one frame while the speed is unknown
BOTH_M = 0.7  # both routes are watched until they are this far apart
KNOWN_M = 0.4  # once they are this far apart under the sensor, the rails show which one the train took
FOLLOWED_M = 3.5  # farther apart, the other route may have turned to run alongside
STANDING_M = 0.3  # lower things on the other route cannot be told from its rails and gear


class Forks:
    def __init__(self, settings: TrackSettings, envelope: Envelope) -> None:
        self._rails, self._half_gauge_m, self._envelope = settings.rails, settings.gauge_m / 2, envelope
        self._start_m, self._slope = math.inf, 1.0  # of the other route, as a straight line out of ours
        self._turnout = Turnout()

    def temper(self, axis: Axis, travelled_m: float | None) -> Axis:
        """The axis, or only its near part once the train has taken the other route."""
        return self._turnout.temper(axis, self._start_m, CREEP_M if travelled_m is None else abs(travelled_m))

    def update(self, placed: F32, axis: Axis, travelled_m: float | None) -> float:
        """How far both routes are clear; infinite if there is one. Rings can miss a switch, so it is remembered."""
        if not self._rails:
            return math.inf
        placed = placed.reshape(3, -1)
        returns = _rail_height_returns(placed, self._half_gauge_m, float(min(axis.trusted_m, REACH_M)))
        start_m, slope = _find(returns, self._half_gauge_m, SLOPES)
        self._start_m -= CREEP_M if travelled_m is None else travelled_m
        if start_m < self._start_m + SAME_SWITCH_M and start_m < math.inf:
            self._start_m, self._slope = start_m, slope
        if not -KNOWN_M / abs(self._slope) < self._start_m < REACH_M:
            self._start_m = math.inf
            return math.inf
        return _free_m(placed, self._start_m, self._slope, self._envelope.widest_m, self._envelope.top_m)

    def judge(self, tracks: list[Track], axis: Axis) -> None:
        """Mark what stands on the other route, and acquit what stands on the road that the train has left."""
        for track in tracks:
            if self._turnout.taken and track.distance_m > len(axis.points):
                track.intrudes, track.evidence = False, 0.0
            apart_m = (track.distance_m - self._start_m) * abs(self._slope)
            beside_m = abs(track.seen.offset_m - math.copysign(apart_m, self._slope))
            stands = track.listed and STANDING_M < track.seen.top_m < TALL_M
            track.on_other_route = stands and 0 < apart_m < FOLLOWED_M and beside_m < self._envelope.widest_m


@fast_kernel
def _free_m(placed: F32, start_m: float, slope: float, half_width_m: float, top_m: float) -> float:
    """To the first return in the strip that only the other route sweeps."""
    free_m = start_m + BOTH_M / abs(slope)
    for i in range(placed.shape[1]):
        along, outward, up = placed[0, i], placed[1, i] * np.sign(slope) - half_width_m, placed[2, i]
        if start_m < along < free_m and 0 < outward < (along - start_m) * abs(slope) and STANDING_M < up < top_m:
            free_m = along
    return free_m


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
def _find(returns: F64, half_gauge_m: float, slopes: F64) -> tuple[float, float]:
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
                return start_m, slope
            if elsewhere > 60:  # paved: no need to try the other slopes
                break
    return np.inf, 1.0
