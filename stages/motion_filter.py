"""Speed and acceleration over time."""

import math

JERK_MPS3 = 1.5  # over a second; brakes bite about this fast
START_SIGMA_MPS2 = 1.5
GATE_SIGMAS = 4.0
REPORTED_SIGMA_MPS = 0.5  # a speed known less well than this is unknown
FOLLOWED_SIGMA_MPS = 1.0  # and less well than this, no longer tells a lining's aliases apart


class SpeedFilter:
    """A Kalman filter."""

    def __init__(self) -> None:
        self._speed = self._acceleration = 0.0
        self._vv, self._va, self._aa = math.inf, 0.0, 0.0  # covariances

    def forget(self) -> None:
        self._vv = math.inf

    def predict(self, dt_s: float) -> None:
        noise = JERK_MPS3**2 * dt_s
        self._speed += self._acceleration * dt_s
        self._vv += 2 * dt_s * self._va + dt_s**2 * (self._aa + noise / 3)
        self._va += dt_s * (self._aa + noise / 2)
        self._aa += noise
        if not self._vv < FOLLOWED_SIGMA_MPS**2:
            self.forget()

    def correct(self, speed_mps: float, sigma_mps: float, age_s: float) -> None:
        """Take in the speed as it was `age_s` ago."""
        if math.isinf(self._vv):
            self._speed, self._acceleration, self._aa = speed_mps, 0.0, START_SIGMA_MPS2**2
            self._vv, self._va = sigma_mps**2 + age_s**2 * self._aa, age_s * self._aa
            return
        surprise = speed_mps - (self._speed - age_s * self._acceleration)
        v, a = self._vv - age_s * self._va, self._va - age_s * self._aa
        total = max(v - age_s * a + sigma_mps**2, (surprise / GATE_SIGMAS) ** 2)  # an outlier counts for less
        self._speed += v / total * surprise
        self._acceleration += a / total * surprise
        self._vv, self._va, self._aa = self._vv - v * v / total, self._va - v * a / total, self._aa - a * a / total

    def expected(self) -> float | None:
        return None if math.isinf(self._vv) else self._speed

    def estimate(self) -> tuple[float, float] | tuple[None, None]:
        return (self._speed, math.sqrt(self._vv)) if self._vv < REPORTED_SIGMA_MPS**2 else (None, None)
