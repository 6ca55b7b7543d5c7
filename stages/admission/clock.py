"""The time between frames by one clock, which may jitter, jump, stand still or count in other units.

A LiDAR turns at a steady rate, so true intervals are whole periods. What a clock adds to that is its own error.
"""

import math
from collections import deque
from itertools import accumulate, groupby, takewhile
from statistics import fmean, median_low
from typing import NamedTuple

import numpy as np

from ..core.physics import LONGEST_GAP_S

USUAL_PERIODS_S = (0.1, 0.05, 0.2)  # nearly every LiDAR runs at 10, 20 or 5 Hz
SHORTEST_PERIOD_S = 0.004  # no LiDAR is faster
WINDOW = 48  # intervals: over two seconds at 20 Hz, so that a clock of whole seconds ticks twice
STEADY_SHARE = 0.05  # of a period: motors wander by less, and stamps from a busy host by more
ENOUGH_STEPS = 5  # fewer may agree on an unusual period by chance
MOST_PERIODS = 4.5  # over a longer gap, the motor's wander adds up and says nothing of the clock
ONE_PERIOD = 1.65  # a longer step holds a lost frame; a busy host's jitter stays under it
USUAL_WITHIN_SIGMAS = 4.0  # a fitted period this close to a usual one is that one
TRUSTED_ERROR = 0.02  # of the period, and so of the speed


class Interval(NamedTuple):
    seconds: float
    error: float  # the sigma of the clock's rate, as a share; infinite while that is unknown
    measured: bool = True  # false if this frame's reading was unusable, and one period is assumed

    @property
    def trusted(self) -> bool:
        return self.error <= TRUSTED_ERROR

    @property
    def badness(self) -> tuple[bool, bool, float]:
        """For choosing among clocks. A gap that another clock did not see was only a clock being set."""
        return not self.measured, self.seconds > LONGEST_GAP_S, self.error


ASSUMED = Interval(USUAL_PERIODS_S[0], math.inf, measured=False)


class Clock:
    def __init__(self) -> None:
        self._reading = math.nan
        self._went_back = False
        self._steps: deque[float] = deque(maxlen=WINDOW)  # NaN where a reading was missing or went back
        self._known: list[float] = []  # the other steps
        self._typical_s = math.nan  # their median

    def read(self, reading: float | None) -> None:
        """Take this frame's reading, in seconds."""
        before = self._reading
        self._reading = math.nan if reading is None else reading
        step = self._reading - before
        if self._went_back and step > ONE_PERIOD * self._typical_s:
            step = math.nan  # the reading before was wrong, and this one only returns to the true time
        self._went_back = step < 0
        self._steps.append(step if 0 <= step < math.inf else math.nan)
        self._known = [step for step in self._steps if step >= 0]
        self._typical_s = median_low(self._known or [math.nan])

    def interval(self) -> Interval:
        """The time between the last two frames."""
        step = self._steps[-1]
        if not self._known or self.is_too_slow:
            return ASSUMED
        if self._typical_s < SHORTEST_PERIOD_S:
            return self._by_counting_frames()
        if step > LONGEST_GAP_S:
            return Interval(step, 0.0 if len(self._known) > 1 else math.inf)
        if period := _steady_period(self._known):
            return Interval(step, 0.0) if step > 0 else Interval(period, 0.0, measured=False)
        return self._smoothed()

    @property
    def is_too_slow(self) -> bool:
        """Its readings are not seconds, or the frames come too seldom to be compared."""
        return len(self._known) > 1 and self._typical_s > LONGEST_GAP_S

    def is_overtaken(self, reading: float | None) -> bool:
        """Whether this reading belongs into the gap before the last one, as when two frames are swapped."""
        if reading is None or not self._known:
            return False
        return 0 < self._reading - reading < min(self._steps[-1], LONGEST_GAP_S) - self._typical_s / 2

    def _by_counting_frames(self) -> Interval:
        """For a clock that ticks more seldom than the frames come."""
        ticks = [(k, step) for k, step in enumerate(self._steps) if step > 0]
        period = sum(step for _, step in ticks[1:]) / (ticks[-1][0] - ticks[0][0]) if len(ticks) > 1 else 0.0
        if not SHORTEST_PERIOD_S < period < LONGEST_GAP_S:
            return ASSUMED
        return _fitted(period, period / (ticks[-1][0] - ticks[0][0]) / math.sqrt(6))  # each end is rounded to a frame

    def _smoothed(self) -> Interval:
        """For a clock that jitters. The period is the slope of a line through the readings between lost frames."""
        longest_s = ONE_PERIOD * self._typical_s
        runs = [list(run) for is_single, run in groupby(self._steps, lambda step: step < longest_s) if is_single]
        weighted = [(k * (len(run) + 1 - k), step) for run in runs for k, step in enumerate(run, 1)]
        weights, steps = zip(*weighted, strict=True)
        sigma = float(np.std(steps)) / math.sqrt(sum(weights)) if len(steps) >= ENOUGH_STEPS else math.inf
        period, error, _ = _fitted(fmean(steps, weights), sigma)
        *earlier, step = self._steps
        if math.isnan(step):
            return Interval(period, error, measured=False)
        # The last reading was itself late or early, by this much against those before it.
        recent = takewhile(lambda step: step < ONE_PERIOD * period, reversed(earlier[-ENOUGH_STEPS:]))
        late_s = fmean(accumulate((step - period for step in recent), initial=0.0))
        return Interval(period * max(math.floor((step + late_s) / period + 2 - ONE_PERIOD), 1), error)


def _steady_period(steps: list[float]) -> float | None:
    """The period of which all steps are multiples, if there is one."""
    own = (median_low(steps), min(steps)) if len(steps) >= ENOUGH_STEPS else ()
    for period in (*USUAL_PERIODS_S[: len(steps)], *own):  # a single step fits some usual period too easily
        counts = [step / period for step in steps if step < MOST_PERIODS * period]
        misses = [(count - max(round(count), 1)) ** 2 for count in counts]
        if 2 * len(counts) > len(steps) and fmean(misses) < STEADY_SHARE**2:
            return period
    return None


def _fitted(period: float, sigma: float) -> Interval:
    usual = min(USUAL_PERIODS_S, key=lambda usual: abs(math.log(usual / max(period, SHORTEST_PERIOD_S))))
    if abs(period - usual) < USUAL_WITHIN_SIGMAS * sigma:
        return Interval(usual, sigma / usual / 2)  # halved: a usual period is far likelier than those around it
    return Interval(period, sigma / period)
