"""Where a vehicle without rails is heading: against the sensor's own axis, and how steadily."""

import math
from dataclasses import replace

import numpy as np

from ..core.motion import Motion, Steer
from .edges import Edges

MOUNT_SIGMA = 0.04, 5.0  # of the sensor's yaw, and of its distance ahead of the axle about which the vehicle turns
SIDEWAYS_SIGMA_M = 0.012  # of one frame's registration
DRIFT_RAD = 3e-4  # in a metre, as a random walk: cross-fall and load
CREEPING_MPS = 1.0  # around and below this, yaw rate over speed says little about the steering
TIGHTEST_RADIUS_M = 6.0  # a car's turning circle
LEAST_RUN_M = 0.1
SWERVE_MEMORY_M, SWERVE_OVER_M = 15.0, 8.0


class Steering:
    """A Kalman filter over the sensor's yaw and lever arm: it moves at that yaw plus the arm times the curvature."""

    def __init__(self) -> None:
        self._state, self._covariance = np.zeros(2), np.diag(np.square(MOUNT_SIGMA))
        self._terms, self._mean_curvature = np.array([1.0, 0.0]), None
        self._swerve = 0.0  # 1/m: by how much the curvature has lately changed

    @property
    def heading_rad(self) -> float:
        return float(self._terms @ self._state)

    @property
    def heading_sigma_rad(self) -> float:
        return math.sqrt(self._terms @ self._covariance @ self._terms)

    def steer(self, motion: Motion, edges: Edges) -> Motion:
        """With the vehicle's present course; or with the road's, while its own speed or turn is unknown."""
        speed = motion.known_mps
        if speed is None or motion.yaw_rate_dps is None:
            return replace(motion, steer=Steer(edges.heading, curvature=edges.curvature) if edges.agree else Steer())
        curvature = math.radians(motion.yaw_rate_dps) * speed**3 / (speed**4 + CREEPING_MPS**4)
        curvature = min(max(curvature, -1 / TIGHTEST_RADIUS_M), 1 / TIGHTEST_RADIUS_M)
        return replace(motion, steer=Steer(self.heading_rad, self.heading_sigma_rad, curvature, self._swerve))

    def update(self, run_m: float, heading_rad: float, turn_rad: float) -> None:
        """The sensor ran `run_m` in the direction `heading_rad`, and turned by `turn_rad` meanwhile."""
        if run_m < LEAST_RUN_M:
            return
        curvature = turn_rad / run_m
        self._terms[1] += (curvature - self._terms[1]) * min(run_m, 1.0)
        mean = curvature if self._mean_curvature is None else self._mean_curvature
        self._mean_curvature = mean + (curvature - mean) * min(run_m / SWERVE_OVER_M, 1.0)
        self._swerve = max(
            self._swerve * math.exp(-run_m / SWERVE_MEMORY_M), abs(self._terms[1] - self._mean_curvature)
        )

        self._covariance[0, 0] += DRIFT_RAD**2 * run_m
        shared = self._covariance @ self._terms
        off_rad = heading_rad - turn_rad / 2 - self.heading_rad
        total = shared @ self._terms + (SIDEWAYS_SIGMA_M / run_m) ** 2
        total *= max(off_rad**2 / total / 9, 1.0)
        self._state += shared * (off_rad / total)
        self._covariance -= np.outer(shared, shared) / total
