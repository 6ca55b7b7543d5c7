"""The vehicle's own odometer, blended with the LiDAR's speed."""

import math
from collections import deque

from ..core.physics import HARDEST_BRAKING_MPS2

FASTEST_MPS = 120.0  # a greater reading is a fault
WHEEL_SIGMA_MPS = 0.1  # from counting pulses
WHEEL_SIGMA_SHARE = 0.02  # of the speed, from the wheels' wear
ACCELERATION_OVER_S = 1.0  # a shorter time would show only the pulses


class WheelOdometry:
    """The vehicle's odometer: believed until it does the impossible, or the LiDAR shows otherwise."""

    def __init__(self) -> None:
        self._last_mps: float | None = None
        self._age_s = 0.0
        self.disproved = False
        self._clock_s = 0.0
        self._lately: deque[tuple[float, float]] = deque()  # the times and speeds of the readings that were believed

    def acceleration(self) -> tuple[float, float] | None:
        """The mean over the last second, and its sigma."""
        if self._age_s or not self._lately:
            return None
        (first_s, first_mps), (last_s, last_mps) = self._lately[0], self._lately[-1]
        span_s = last_s - first_s
        return ((last_mps - first_mps) / span_s, WHEEL_SIGMA_MPS / span_s) if span_s > ACCELERATION_OVER_S / 2 else None

    def hint(self, reading_mps: float | None) -> float | None:
        """The reading, if it is a speed at all."""
        return reading_mps if reading_mps is not None and abs(reading_mps) <= FASTEST_MPS else None

    def blend(
        self, reading_mps: float | None, dt_s: float, seen: tuple[float, float] | None
    ) -> tuple[float, float] | None:
        """The best speed and sigma from a reading and from what the LiDAR has `seen`."""
        self._age_s += dt_s
        self._clock_s += dt_s
        if (reading_mps := self.hint(reading_mps)) is None:
            return seen
        sigma = WHEEL_SIGMA_MPS + WHEEL_SIGMA_SHARE * abs(reading_mps)
        if seen is not None:
            self.disproved = abs(reading_mps - seen[0]) > 3 * math.hypot(sigma, seen[1])
        elif (
            self._last_mps is not None
            and abs(reading_mps - self._last_mps) > HARDEST_BRAKING_MPS2 * self._age_s + 3 * sigma
        ):
            return None
        if self.disproved:
            return seen
        self._last_mps, self._age_s = reading_mps, 0.0
        self._lately.append((self._clock_s, reading_mps))
        while self._lately[0][0] < self._clock_s - ACCELERATION_OVER_S:
            self._lately.popleft()
        if seen is None:
            return reading_mps, sigma
        share = seen[1] ** 2 / (seen[1] ** 2 + sigma**2)
        return seen[0] + share * (reading_mps - seen[0]), sigma * math.sqrt(share)
