"""Compares each forecast of the far line with the rails, once the train gets there, and scales sigma by the error."""

import math
from collections import deque
from typing import NamedTuple

from ..plane.alignment import Alignment, sigma_of
from ..plane.design_rules import SIDEWAYS
from ..plane.rail_profile import RAILS_REACH_M

HALF_CHORD_M = int(RAILS_REACH_M / 2)
VERSINE = (0.5, -1.0, 0.5)
FARTHEST_M = 100  # a forecast from farther is checked too late to be of use
EVERY_M = 10.0  # one for each knot; closer ones would repeat each other
RAILS_SIGMA_M = 0.012  # of a versine measured on the rails
MEMORY = 20  # checks
WORST = 4.0  # sigmas: one wrong turn must not outweigh all other checks


class _Forecast(NamedTuple):
    due_m: float  # on the odometer, when the chord begins under the sensor
    versine_m: float
    sigma_m: float


class SigmaInflation:
    """Compares versines, the line's offset from a chord, as those are the same from wherever they are seen."""

    def __init__(self) -> None:
        self._forecasts: deque[_Forecast] = deque()
        self._odometer_m = 0.0
        self._mean_square = 1.0

    @property
    def factor(self) -> float:
        """By how much the fit's sigma has lately been too small; never under 1."""
        return math.sqrt(max(self._mean_square, 1.0))

    def update(self, line: Alignment, seen_m: float, travelled_m: float | None) -> None:
        if travelled_m is None or travelled_m < -1:
            self._forecasts.clear()
            return
        self._odometer_m += travelled_m
        while self._forecasts and self._forecasts[0].due_m <= self._odometer_m:
            forecast = self._forecasts.popleft()
            miss = (_versine_m(line, HALF_CHORD_M) - forecast.versine_m) / math.hypot(forecast.sigma_m, RAILS_SIGMA_M)
            self._mean_square += (min(abs(miss), WORST) ** 2 - self._mean_square) / MEMORY
        middle_m = min(int(seen_m) - HALF_CHORD_M, FARTHEST_M)
        due_m = self._odometer_m + middle_m - HALF_CHORD_M
        if middle_m > RAILS_REACH_M and (not self._forecasts or due_m >= self._forecasts[-1].due_m + EVERY_M):
            chord_m = float(middle_m - HALF_CHORD_M), float(middle_m), float(middle_m + HALF_CHORD_M)
            self._forecasts.append(
                _Forecast(due_m, _versine_m(line, middle_m), sigma_of(line, SIDEWAYS, chord_m, VERSINE))
            )


def _versine_m(line: Alignment, middle_m: int) -> float:
    before, middle, after = line.table[middle_m - HALF_CHORD_M :: HALF_CHORD_M, SIDEWAYS][:3].tolist()
    heading = (after - before) / (2 * HALF_CHORD_M)
    return ((before + after) / 2 - middle) / (1 + heading**2) ** 1.5
