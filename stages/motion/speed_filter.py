"""Speed over time, from the shifts between frames."""

import math

import numpy as np

from ..core.arrays import F64
from ..core.motion import UNSEEN_JERK_MPS3
from ..core.physics import USUAL_ACCELERATION_MPS2
from .shift import Shift

DISTANCE, SPEED, ACCELERATION, SWEEP = range(4)
SWEEP_SIGMA_S = 0.016  # a radian takes a scanner this long at 10 Hz, either way round; 0 in a corrected cloud

# A train holds its acceleration for many seconds and then changes it at once. So the process noise is low, until
# the innovations keep one sign.
CALM_JERK, BRISK_JERK = 0.2, 2.5  # m/s² of change in a second
DRIFT_MEMORY = 0.5  # from frame to frame, of the innovations' running sum
DRIFT_BY_CHANCE = 1.5  # in sigmas
SCATTER_MEMORY = 0.9  # about a second
OUTLIER_SIGMAS = 4.0  # a greater innovation counts for less
MOST_OUTLIERS = 2  # running: a wrong stamp spoils two shifts. After more, it is the filter that is wrong
REPORTED_SIGMA_MPS = 0.5  # a speed known less well than this is unknown
FOLLOWED_SIGMA_MPS = 1.0  # and less well than this, no longer tells a lining's aliases apart


class SpeedFilter:
    """A Kalman filter over the distance past the last measured place, speed, acceleration and sweep time.

    Much of a shift's error belongs to one frame (its range noise, axis and stamp), and the next shift takes it
    back. Filtering distance, not speed, makes use of that.
    """

    def __init__(self) -> None:
        self._state, self._covariance = np.zeros(4), np.diag([0, 0, 0, SWEEP_SIGMA_S**2])
        self._following, self._outliers = False, 0
        self._drift = self._last_off = self._scatter = 0.0

    def forget(self) -> None:
        self._following = False

    def expected(self, dt_s: float) -> float | None:
        """The mean speed over the next `dt_s`."""
        return float(self._state[SPEED] + self._state[ACCELERATION] * dt_s / 2) if self._following else None

    def estimate(self) -> tuple[float, float] | None:
        """The speed now, and its sigma."""
        sigma = math.sqrt(self._covariance[SPEED, SPEED])
        return (float(self._state[SPEED]), sigma) if self._following and sigma < REPORTED_SIGMA_MPS else None

    def acceleration(self) -> tuple[float, float] | None:
        """The acceleration now, and its sigma, while there is a speed."""
        sigma = math.sqrt(self._covariance[ACCELERATION, ACCELERATION])
        return self.estimate() and (float(self._state[ACCELERATION]), sigma)

    def coast(self, dt_s: float) -> None:
        if self._following:
            self._predict(dt_s, UNSEEN_JERK_MPS3)
            self._reset(DISTANCE, 0.0, self._scatter)
            self._following = bool(self._covariance[SPEED, SPEED] < FOLLOWED_SIGMA_MPS**2)

    def travel(self, shift: Shift, dt_s: float) -> None:
        speed = shift.metres / dt_s
        if not self._following:
            self._reset(DISTANCE, 0.0, shift.sigma_m**2)
            self._reset(SPEED, speed, FOLLOWED_SIGMA_MPS**2)
            self._reset(ACCELERATION, 0.0, USUAL_ACCELERATION_MPS2**2)
            self._following, self._outliers, self._drift, self._last_off = True, 0, 0.0, 0.0
        self._correct(np.array([0, 0, 0, speed]), shift.skew, 1 / max(shift.skew_weight, 1e-9))

        # The scatter between successive shifts shows noise that no single pair of frames can know of.
        run = np.array([0, dt_s, dt_s**2 / 2, speed * shift.bearing_rad])
        off = shift.metres - float(run @ self._state)
        self._scatter += (1 - SCATTER_MEMORY) * ((off - self._last_off) ** 2 / 6 - self._scatter)
        self._last_off = off
        passing, lasting = max(shift.sigma_m**2 / 4, self._scatter), shift.sigma_m**2 / 2

        run[DISTANCE] = 1
        sigmas = (off - self._state[DISTANCE]) / math.sqrt(run @ self._covariance @ run + passing + lasting)
        self._outliers = self._outliers + 1 if abs(sigmas) > OUTLIER_SIGMAS else 0
        if self._outliers > MOST_OUTLIERS:
            self.forget()
            self.travel(shift, dt_s)
            return
        self._drift = DRIFT_MEMORY * self._drift + math.sqrt(1 - DRIFT_MEMORY**2) * min(max(sigmas, -3), 3)
        briskness = min(max(abs(self._drift) / DRIFT_BY_CHANCE - 1, 0), 1)
        self._predict(dt_s, CALM_JERK + BRISK_JERK * briskness, run[SWEEP])
        self._covariance[DISTANCE, DISTANCE] += lasting * max((sigmas / OUTLIER_SIGMAS) ** 2, 1)
        self._correct(np.array([1.0, 0, 0, 0]), shift.metres, passing)
        self._state[DISTANCE] -= shift.metres

    def _reset(self, index: int, value: float, variance: float) -> None:
        self._covariance[index] = self._covariance[:, index] = 0.0
        self._state[index], self._covariance[index, index] = value, variance

    def _predict(self, dt_s: float, jerk: float, skewed: float = 0.0) -> None:
        step = np.array([[1, dt_s, dt_s**2 / 2, skewed], [0, 1, dt_s, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        push = step[:, ACCELERATION]
        self._state = step @ self._state
        self._covariance = step @ self._covariance @ step.T + jerk**2 * dt_s * push[:, None] * push

    def _correct(self, terms: F64, measured: float, variance: float) -> None:
        shared = self._covariance @ terms
        total = shared @ terms + variance
        self._state += shared * ((measured - terms @ self._state) / total)
        self._covariance -= shared[:, None] * shared / total
