"""Facing switches: a second pair of rails that leaves ours. Which way the blades lie cannot be seen."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import F32, F64
from ..core.axis import ABOVE, ACROSS, ALONG, Axis
from ..core.compiled import fast_kernel
from ..core.envelope import Envelope
from ..core.settings import TrackSettings
from ..core.timing import timed
from .ridges import REACH_M, STEP_M, ridge_returns
from .turnout import Turnout

# Between these ranges, the returns of so many earlier frames are used too. Farther, noise lifts the bed to rail height.
FAR_M, FAR_FRAMES = (45.0, 70.0), 2
OURS_M = 0.16  # returns this close to our own rails are theirs
SLOPES = np.concatenate([np.geomspace(1 / 25, 1 / 5, 9), -np.geomspace(1 / 25, 1 / 5, 9)])  # crossing angles
SPAN_M = 1.3  # the other route is followed until it is this far from ours
MIN_STEPS = 4  # in which each of its rails must show
CLUTTER = 2.0  # returns on its rails for each other one between ours; weeds and paved floors give fewer
PAVED = 60  # so many other returns leave no slope worth trying
SAME_SWITCH_M = 10.0  # the error of a toe that is found from the crossing rail
PLAIN_M, MOST_MISSES = (8.0, 35.0), 5  # a toe that so many frames do not show from this near is none
CREEP_M = 0.5  # taken as the run of one frame while the speed is unknown
BOTH_M = 0.7  # both routes are watched until they are this far apart
WATCHED_M = 10.0  # and at least this far ahead, since a view of under 10 m is a reason for caution
KNOWN_M = 0.4  # once they are this far apart under the sensor, the rails show which one the train took
FOLLOWED_M = 3.5  # farther apart, the other route may have turned to run alongside
STANDING_M = 0.3  # lower things on the other route cannot be told from its rails and gear


@dataclass(frozen=True, slots=True)
class Switch:
    """The next facing switch. Its other route is taken as a straight line out of the axis."""

    toe_m: float = math.inf  # along the axis; infinite with no switch ahead
    slope: float = 1.0  # to the left
    shared_m: float = math.inf  # how far both routes are known to be clear
    axis_ends_m: float = math.inf  # in a turnout: what was seen beyond this stands on the route that was left

    def is_on_other(self, along_m: float, left_m: float, half_width_m: float) -> bool:
        apart_m = (along_m - self.toe_m) * abs(self.slope)
        return 0 < apart_m < FOLLOWED_M and abs(left_m - math.copysign(apart_m, self.slope)) < half_width_m


@dataclass(slots=True)
class SwitchMemory:
    """Rings can miss a switch in one frame, so one that two have shown is remembered until it is disproved."""

    toe_m: float = math.inf
    slope: float = 1.0
    missed: int = 0  # frames that should have shown it, and did not
    candidate_m: float = -math.inf  # a toe that one frame has shown
    turnout: Turnout = field(default_factory=Turnout)


class Switches:
    def __init__(self, settings: TrackSettings, envelope: Envelope) -> None:
        self._rails = settings.rails
        self._half_gauge_m = settings.gauge_m / 2
        self._envelope = envelope
        self._far: deque[F64] = deque(maxlen=FAR_FRAMES)

    @timed("axis")
    def truncate(self, known: SwitchMemory, axis: Axis, travelled_m: float | None) -> Axis:
        """The axis, or only its near part once the train has taken the other route."""
        return known.turnout.truncate(axis, known.toe_m, CREEP_M if travelled_m is None else abs(travelled_m))

    @timed("axis")
    def update(self, known: SwitchMemory, track_points: F32, axis: Axis, travelled_m: float | None) -> Switch:
        if not self._rails:
            return Switch()
        track_points = track_points.reshape(3, -1)
        returns = ridge_returns(track_points, self._half_gauge_m + SPAN_M, axis.trusted_m)
        toe_m, slope = _find_toe(self._with_the_frames_before(returns, travelled_m), self._half_gauge_m, SLOPES)
        known.toe_m -= CREEP_M if travelled_m is None else travelled_m
        known.candidate_m -= CREEP_M if travelled_m is None else travelled_m
        if abs(toe_m - known.candidate_m) < SAME_SWITCH_M and toe_m < known.toe_m + SAME_SWITCH_M:
            known.toe_m, known.slope, known.missed = toe_m, slope, 0
        known.candidate_m = toe_m if toe_m < math.inf else known.candidate_m
        known.missed += toe_m == math.inf and PLAIN_M[0] < known.toe_m < PLAIN_M[1]
        if known.missed > MOST_MISSES:
            known.toe_m, known.missed = math.inf, 0
        axis_ends_m = len(axis.points) if known.turnout.taken else math.inf
        if not -KNOWN_M / abs(known.slope) < known.toe_m < REACH_M:
            known.toe_m = math.inf
            return Switch(axis_ends_m=axis_ends_m)
        side_m = self._envelope.left_m if known.slope > 0 else self._envelope.right_m
        shared_m = _free_m(track_points, known.toe_m, known.slope, side_m, self._envelope.top_m)
        return Switch(known.toe_m, known.slope, shared_m, axis_ends_m)

    def _with_the_frames_before(self, returns: F64, travelled_m: float | None) -> F64:
        """Far rings meet a rail only every few metres, but each frame's do so at other places."""
        if travelled_m is None:
            self._far.clear()
        else:
            for earlier in self._far:
                earlier[:, ALONG] -= travelled_m
        together = np.concatenate([returns, *self._far])
        self._far.append(returns[(returns[:, ALONG] > FAR_M[0]) & (returns[:, ALONG] < FAR_M[1])])
        return together[together[:, ALONG].argsort()]


@fast_kernel
def _free_m(track_points: F32, toe_m: float, slope: float, half_width_m: float, top_m: float) -> float:
    """To the first return in the strip that only the other route sweeps."""
    free_m = max(toe_m + BOTH_M / abs(slope), WATCHED_M)
    for i in range(track_points.shape[1]):
        along, outward, up = (
            track_points[ALONG, i],
            track_points[ACROSS, i] * np.sign(slope) - half_width_m,
            track_points[ABOVE, i],
        )
        if toe_m < along < free_m and 0 < outward < (along - toe_m) * abs(slope) and STANDING_M < up < top_m:
            free_m = along
    return free_m


@fast_kernel
def _find_toe(returns: F64, half_gauge_m: float, slopes: F64) -> tuple[float, float]:
    """Try each return between our rails as a point of the rail that crosses towards the frog."""
    steps = int(SPAN_M / STEP_M) + 1
    shown, metres = np.empty((2, steps), np.bool_), returns[:, ALONG].astype(np.int64)
    for seed in range(len(returns)):
        if abs(returns[seed, ACROSS]) > half_gauge_m + 0.035 - OURS_M:
            continue
        for slope in slopes:
            side = np.sign(slope)
            toe_m = returns[seed, ALONG] - (returns[seed, ACROSS] + side * half_gauge_m) / slope
            if toe_m < 0:
                continue
            shown[:] = False
            on_rails = elsewhere = ours = 0
            for i in range(np.searchsorted(metres, int(toe_m)), len(returns)):
                apart = (returns[i, ALONG] - toe_m) * abs(slope)
                if apart >= SPAN_M or elsewhere > PAVED:
                    break
                if abs(abs(returns[i, ACROSS]) - half_gauge_m - 0.035) <= OURS_M:
                    ours += 2 * OURS_M < apart < 2 * (half_gauge_m - OURS_M)
                elif apart > 0:
                    off = side * returns[i, ACROSS] - apart
                    if abs(abs(off) - half_gauge_m - 0.03) < 0.1:
                        shown[int(off > 0), int(apart / STEP_M)] = True
                        on_rails += 1
                    else:
                        elsewhere += abs(returns[i, ACROSS]) < half_gauge_m
            # Without our own rails beside it, the other pair is the track itself, which the axis has left.
            if min(shown[0].sum(), shown[1].sum(), ours) >= MIN_STEPS and elsewhere * CLUTTER < on_rails:
                return toe_m, slope
            if elsewhere > PAVED:
                break
    return np.inf, 1.0
