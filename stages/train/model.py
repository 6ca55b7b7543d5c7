"""Gathers what is known of the train from frame to frame, and chooses among the sources of its gradient."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import F32, F64
from ..core.cloud import Cloud
from ..core.motion import UNSEEN_JERK_MPS3, Motion
from ..core.physics import DOUBT_SIGMAS
from ..core.settings import BrakingSettings, VehicleSettings
from .inclinometer import Inclinometer
from .readings import Reading, deceleration_reading, gradient_reading
from .train import GradientSource, Train, certain_acceleration_mps2

DECELERATION = "deceleration"
GRADIENT_SOURCES: tuple[GradientSource, ...] = ("frame", "imu", "line")  # the best first
WARNINGS = {"frame": "gradient_wrong", "imu": "imu_wrong", DECELERATION: "deceleration_wrong"}

READING_LASTS_S = 5.0  # a vehicle's bus may be much slower than the frames
SAME_GRADIENT_PERCENT = 2.0  # an IMU's bias, with the lag of its mean over a change of gradient
COLD_START_S = 0.5


@dataclass(slots=True)
class TrainMemory:
    readings: dict[str, Reading] = field(default_factory=dict)  # by gradient source, and DECELERATION
    inclinometer: Inclinometer = field(default_factory=Inclinometer)
    slowing_mps2: float = 0.0  # the measured deceleration, falling no faster than a brake can release
    watched_s: float | None = None  # since the first frame that showed the track


class TrainModel:
    def __init__(self, braking: BrakingSettings, vehicle: VehicleSettings) -> None:
        self._braking = braking
        self._nose_m = vehicle.nose_m

    def hear(self, known: TrainMemory, cloud: Cloud, dt_s: float) -> None:
        """Take the readings that come with any frame, whether or not it shows the track."""
        aged = {name: old._replace(age_s=old.age_s + dt_s) for name, old in known.readings.items()}
        known.readings = {name: reading for name, reading in aged.items() if reading.age_s < READING_LASTS_S}
        known.slowing_mps2 = max(known.slowing_mps2 - UNSEEN_JERK_MPS3 * dt_s, 0.0)
        if known.watched_s is not None:
            known.watched_s += dt_s
        if cloud.gradient_percent is not None:
            known.readings["frame"] = gradient_reading(float(cloud.gradient_percent))
        if cloud.deceleration_mps2 is not None:
            setting_mps2 = self._braking.deceleration_mps2
            known.readings[DECELERATION] = deceleration_reading(float(cloud.deceleration_mps2), setting_mps2)

    def update(
        self, known: TrainMemory, cloud: Cloud, track: F64, ahead_percent: F32, motion: Motion, dt_s: float
    ) -> Train:
        """For a frame that shows the track.

        `track` is the track's frame under the sensor, in the cloud's axes. `ahead_percent` is the learned gradient
        of each metre ahead: empty with no line, and NaN where no ride had one.
        """
        known.watched_s = known.watched_s or 0.0
        at_most_mps2 = DOUBT_SIGMAS * motion.acceleration_sigma_mps2 - (motion.acceleration_mps2 or 0.0)
        known.slowing_mps2 = max(min(known.slowing_mps2, at_most_mps2), -certain_acceleration_mps2(motion), 0.0)
        if cloud.imu_mps2 is not None and (felt := known.inclinometer.update(cloud.imu_mps2, track, motion, dt_s)):
            known.readings["imu"] = felt
        if len(learned := ahead_percent[np.isfinite(ahead_percent)]):
            # Wherever the train is to stop, the mean gradient up to there is no worse than this.
            known.readings["line"] = Reading(float((learned.cumsum() / np.arange(1, len(learned) + 1)).min()))
        return self.describe(known, motion)

    def describe(self, known: TrainMemory, motion: Motion) -> Train:
        readings = _cross_checked(known.readings)
        percent, source = self._gradient(readings)
        braking = self._braking
        if power := readings.get(DECELERATION):
            mps2 = min(power.value, braking.deceleration_mps2) if power.doubted else power.value
            braking = braking.model_copy(update={"deceleration_mps2": mps2})
        is_cold = known.watched_s is not None and round(known.watched_s, 2) < COLD_START_S
        is_starting = is_cold and (braking.count_leader_speed or not (motion.is_measured and motion.timed))
        warnings = tuple(WARNINGS[name] for name, reading in readings.items() if reading.doubted)
        return Train(motion, braking, self._nose_m, percent, source, is_starting, warnings, known.slowing_mps2)

    def _gradient(self, readings: dict[str, Reading]) -> tuple[float, GradientSource]:
        """The best source that is not in doubt, unless a doubted one falls more steeply."""
        candidates: list[tuple[float, GradientSource]] = []
        for source in GRADIENT_SOURCES:
            if reading := readings.get(source):
                candidates.append((reading.value, source))
                if not reading.doubted:
                    return min(candidates)
        return min([*candidates, (self._braking.gradient_percent, "setting")])


def _cross_checked(readings: dict[str, Reading]) -> dict[str, Reading]:
    """A frame's gradient that is stuck, or has another unit or sign, shows only against a sound IMU."""
    said, felt = readings.get("frame"), readings.get("imu")
    if said and felt and not felt.doubted and SAME_GRADIENT_PERCENT < abs(said.value - felt.value) < math.inf:
        return readings | {"frame": said._replace(doubted=True)}
    return readings
