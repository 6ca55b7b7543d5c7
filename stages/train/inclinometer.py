"""The gradient from an IMU: what it feels along the track, less the acceleration that the odometry measures."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import F64
from ..core.axis import AHEAD, UPWARD
from ..core.cloud import Vector
from ..core.motion import Motion
from .readings import STEEPEST_PERCENT, Reading
from .train import GRAVITY_MPS2

SMOOTHING_S = 2.0  # averages the car's shaking down to a few tenths of a percent
USUAL_S = 10.0  # the much slower mean, against which a change of traction or braking shows
SETTLED_S = 0.5  # a shorter mean is mostly shaking
STUCK_S = 1.0  # a working accelerometer never repeats its last digit for so long
UPRIGHT_SHARE = 0.3  # a sound IMU feels gravity along the track's upward direction, to within this share
TELLING_MPS2 = 0.3  # a change of the mean acceleration that is large enough to test the IMU by
FELT_SHARE = 0.3  # an IMU whose axes are right feels at least this share of such a change


@dataclass(slots=True)
class Inclinometer:
    """Running means of the force along the track, and of the train's own acceleration. Both in m/s²."""

    felt: float = 0.0
    run: float = 0.0
    usual_felt: float = 0.0
    usual_run: float = 0.0
    watched_s: float = 0.0
    last_mps2: Vector | None = None
    last_speed_mps: float | None = None
    unchanged_s: float = 0.0
    is_turned: bool = False  # it did not feel the last change of acceleration, so its axes are not the cloud's

    def update(self, imu_mps2: Vector, track: F64, motion: Motion, dt_s: float) -> Reading | None:
        """`track` is the track's frame under the sensor, in the cloud's axes. None until there is a figure."""
        self.unchanged_s = self.unchanged_s + dt_s if imu_mps2 == self.last_mps2 else 0.0
        self.last_mps2 = imu_mps2
        before_mps = self.last_speed_mps
        self.last_speed_mps = speed_mps = motion.known_mps if motion.timed and motion.source != "carried" else None
        with np.errstate(all="ignore"):
            ahead, upward = (track[[AHEAD, UPWARD]] @ imu_mps2).tolist()
        is_in_g = abs(upward - 1) < UPRIGHT_SHARE
        if not (is_in_g or abs(upward / GRAVITY_MPS2 - 1) < UPRIGHT_SHARE) or not abs(ahead) < GRAVITY_MPS2:
            return Reading(np.inf, doubted=True)
        if speed_mps is None or before_mps is None or dt_s <= 0:
            return None
        self._add(ahead * GRAVITY_MPS2 if is_in_g else ahead, (speed_mps - before_mps) / dt_s, dt_s)
        if self.watched_s < SETTLED_S:
            return None
        percent = 100 * (self.felt - self.run) / GRAVITY_MPS2
        if abs(percent) > STEEPEST_PERCENT:
            return Reading(np.inf, doubted=True)
        return Reading(percent, doubted=is_in_g or self.is_turned or self.unchanged_s > STUCK_S)

    def _add(self, felt: float, run: float, dt_s: float) -> None:
        self.watched_s += dt_s
        weight = min(dt_s / min(self.watched_s, SMOOTHING_S), 1.0)
        usual_weight = min(dt_s / min(self.watched_s, USUAL_S), 1.0)
        self.felt += weight * (felt - self.felt)
        self.run += weight * (run - self.run)
        self.usual_felt += usual_weight * (felt - self.usual_felt)
        self.usual_run += usual_weight * (run - self.usual_run)
        if abs(change := self.run - self.usual_run) > TELLING_MPS2:
            self.is_turned = (self.felt - self.usual_felt) / change < FELT_SHARE
