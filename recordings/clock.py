"""Time along a drive, from stamps that cannot all be believed."""

import math

NOMINAL_PERIOD_S = 0.1
MAX_PAUSE_S = 3600.0  # a longer step is the clock being set, as when a sensor that woke in 2000 finds GPS time


class DriveClock:
    """Seconds since the first frame. A stamp that is missing, stands still or jumps back counts as one period."""

    def __init__(self, period_s: float = NOMINAL_PERIOD_S) -> None:
        self._period_s = period_s
        self._elapsed_s = -period_s
        self._stamp = math.nan

    def advance(self, stamp: float | None) -> float:
        stamp = math.nan if stamp is None else stamp
        step_s = stamp - self._stamp
        self._stamp = stamp
        self._elapsed_s += step_s if 0 < step_s < MAX_PAUSE_S else self._period_s
        return self._elapsed_s
