"""Speed over time: from the shifts between frames, and from the vehicle's own odometer."""

import math

import numpy as np

# A train holds its acceleration for many seconds and then changes it at once. So the filter is calm, until its
# surprises keep one sign.
CALM_JERK, BRISK_JERK = 0.2, 2.5  # m/s² of change in a second
DRIFT_MEMORY = 0.5
DRIFT_BY_CHANCE = 1.5  # in sigmas
START_SIGMA_MPS2 = 1.0
SCATTER_MEMORY = 0.9
OUTLIER_SIGMAS = 4.0
REPORTED_SIGMA_MPS = 0.5  # a speed known less well than this is unknown
FOLLOWED_SIGMA_MPS = 1.0  # and less well than this, no longer tells a lining's aliases apart
UNSEEN_JERK = 1.5  # assumed while nothing is measured

HARDEST_MPS2 = 5.0  # above any tram's emergency brake
FASTEST_MPS = 120.0
WHEEL_SIGMA_MPS, WHEEL_SIGMA_SHARE = 0.1, 0.02  # pulses, and wear


class SpeedFilter:
    """A Kalman filter over (distance past the last frame's measured place, speed, acceleration).

    Much of a shift's error belongs to one frame (its range noise, axis and stamp), and the next shift takes it
    back. Filtering distance, not speed, makes use of that.
    """

    def __init__(self) -> None:
        self._state, self._covariance = np.zeros(3), np.zeros((3, 3))
        self._following = False
        self._drift = self._last_surprise = self._scatter = 0.0

    def forget(self) -> None:
        self._following = False

    def expected(self, dt_s: float) -> float | None:
        """The mean speed over the next `dt_s`."""
        return float(self._state[1] + self._state[2] * dt_s / 2) if self._following else None

    def estimate(self) -> tuple[float, float] | None:
        """The speed now, and its sigma."""
        sigma = math.sqrt(self._covariance[1, 1])
        return (float(self._state[1]), sigma) if self._following and sigma < REPORTED_SIGMA_MPS else None

    def coast(self, dt_s: float) -> None:
        if self._following:
            self._predict(dt_s, UNSEEN_JERK)
            self._state[0] = self._covariance[0, 1:] = self._covariance[1:, 0] = 0.0
            self._covariance[0, 0] = self._scatter
            self._following = bool(self._covariance[1, 1] < FOLLOWED_SIGMA_MPS**2)

    def travel(self, metres: float, sigma_m: float, dt_s: float) -> None:
        if not self._following:
            self._start(metres / dt_s, sigma_m, dt_s)
            return
        # The scatter between successive shifts shows noise that no single pair of frames can know of.
        off = metres - (self._state[1] + self._state[2] * dt_s / 2) * dt_s
        self._scatter += (1 - SCATTER_MEMORY) * ((off - self._last_surprise) ** 2 / 6 - self._scatter)
        self._last_surprise = off
        passing, lasting = max(sigma_m**2 / 4, self._scatter), sigma_m**2 / 2

        total = self._covariance[0, 0] + 2 * dt_s * self._covariance[0, 1] + dt_s**2 * self._covariance[1, 1]
        surprise = off - self._state[0]
        sigmas = surprise / math.sqrt(total + passing + lasting)
        self._drift = DRIFT_MEMORY * self._drift + math.sqrt(1 - DRIFT_MEMORY**2) * min(max(sigmas, -3), 3)
        briskness = min(max(abs(self._drift) / DRIFT_BY_CHANCE - 1, 0), 1)
        self._predict(dt_s, CALM_JERK + BRISK_JERK * briskness)

        self._covariance[0, 0] += lasting * max((sigmas / OUTLIER_SIGMAS) ** 2, 1)
        gain = self._covariance[0] / (self._covariance[0, 0] + passing)
        self._state += gain * surprise
        self._covariance -= gain[:, None] * self._covariance[0]
        self._state[0] -= metres

    def _start(self, speed_mps: float, sigma_m: float, dt_s: float) -> None:
        late = np.array([0.0, dt_s / 2, 1.0]) * START_SIGMA_MPS2  # the mean speed is half a frame old
        self._state = np.array([0.0, speed_mps, 0.0])
        self._covariance = np.diag([sigma_m**2 / 4, (2 * sigma_m / dt_s) ** 2, 0.0]) + np.outer(late, late)
        self._following, self._drift, self._last_surprise = True, 0.0, 0.0

    def _predict(self, dt_s: float, jerk: float) -> None:
        step = np.array([[1, dt_s, dt_s**2 / 2], [0, 1, dt_s], [0, 0, 1]])
        push = step[:, 2]
        self._state = step @ self._state
        self._covariance = step @ self._covariance @ step.T + jerk**2 * dt_s * push[:, None] * push


class Wheels:
    """The vehicle's odometer: believed until it does the impossible, or the LiDAR shows otherwise."""

    def __init__(self) -> None:
        self._last_mps: float | None = None
        self._age_s = 0.0
        self._disproved = False

    def blend(
        self, reading_mps: float | None, dt_s: float, seen: tuple[float, float] | None
    ) -> tuple[float, float] | None:
        """The best speed and sigma from a reading and from what the LiDAR has `seen`."""
        self._age_s += dt_s
        if reading_mps is None or not abs(reading_mps) <= FASTEST_MPS:
            return seen
        sigma = WHEEL_SIGMA_MPS + WHEEL_SIGMA_SHARE * abs(reading_mps)
        if seen is not None:
            self._disproved = abs(reading_mps - seen[0]) > 3 * math.hypot(sigma, seen[1])
        elif self._last_mps is not None and abs(reading_mps - self._last_mps) > HARDEST_MPS2 * self._age_s + 3 * sigma:
            return None
        if self._disproved:
            return seen
        self._last_mps, self._age_s = reading_mps, 0.0
        if seen is None:
            return reading_mps, sigma
        share = seen[1] ** 2 / (seen[1] ** 2 + sigma**2)
        return seen[0] + share * (reading_mps - seen[0]), sigma * math.sqrt(share)
