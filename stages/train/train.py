"""The one model of the train: its speed, its measured acceleration, the gradient and the brakes' present power."""

import math
from dataclasses import dataclass
from typing import Literal

from ..core.motion import STANDING_MPS, Motion
from ..core.physics import DOUBT_SIGMAS
from ..core.settings import BrakingSettings

GradientSource = Literal["frame", "imu", "line", "setting"]

GRAVITY_MPS2 = 9.81
ROLLING_MPS = 0.5  # slower than this, either way, the train is as good as standing


@dataclass(frozen=True, slots=True)
class Train:
    motion: Motion
    braking: BrakingSettings  # with the deceleration that the brakes can give now, on level track
    nose_m: float = 0.0  # distances count from the sensor, and the train's front is this far ahead of it
    gradient_percent: float = 0.0
    gradient_source: GradientSource = "setting"
    is_starting: bool = False  # these are the first frames, and its own speed or a leader's is yet to be found
    warnings: tuple[str, ...] = ()
    still_slowing_mps2: float = 0.0  # the least that is left of a deceleration that earlier frames measured

    @property
    def speed_mps(self) -> float:
        """Forward. While it is unknown, the most that it can have become."""
        motion, top_mps = self.motion, self.braking.top_speed_mps
        if motion.forward_mps is None or not motion.timed:
            return top_mps
        if motion.is_measured:
            return max(motion.forward_mps, 0.0)
        return max(min(abs(motion.forward_mps) + (motion.sigma_mps or 0.0), top_mps), motion.forward_mps)

    @property
    def is_running(self) -> bool:
        return self.speed_mps > ROLLING_MPS

    @property
    def is_reversing(self) -> bool:
        return self.motion.is_measured and (self.motion.speed_mps or 0.0) < -ROLLING_MPS

    @property
    def acceleration_mps2(self) -> float:
        """What is certain of the measured one. A brake takes time to release, so one noisy frame does not undo it."""
        measured_mps2 = certain_acceleration_mps2(self.motion)
        return min(measured_mps2, -self.still_slowing_mps2) if self.still_slowing_mps2 else measured_mps2

    @property
    def deceleration_mps2(self) -> float:
        """What the brakes give on this gradient. It is 0 or less where they cannot hold the train."""
        return self.braking.deceleration_mps2 + GRAVITY_MPS2 * self.gradient_percent / 100

    @property
    def margin_m(self) -> float:
        return self.braking.margin_m + self.nose_m

    def stopping_m(self, speed_mps: float) -> float:
        """With the margin. A train that is gaining speed goes on gaining it until the brakes take hold."""
        return self._run_m(speed_mps, max(self.acceleration_mps2, 0.0)) + self.margin_m

    @property
    def stopping_as_driven_m(self) -> float:
        """With the margin, if the measured deceleration is held as it is. Infinite if there is none."""
        slowing_mps2 = -self.acceleration_mps2
        return self.speed_mps**2 / (2 * slowing_mps2) + self.margin_m if slowing_mps2 > 0 else math.inf

    @property
    def shortest_stop_m(self) -> float:
        """With no margin: the train goes on as it is driven through the delay, and then brakes as hard as it can."""
        run_m = min(self._run_m(self.speed_mps, self.acceleration_mps2), self.stopping_as_driven_m - self.margin_m)
        return run_m + self.nose_m

    def safe_speed_mps(self, clear_m: float) -> float:
        """The steady speed whose stopping distance is `clear_m`."""
        deceleration_mps2 = max(self.deceleration_mps2, 0.0)
        lag_mps = deceleration_mps2 * self.braking.delay_s
        return math.sqrt(lag_mps**2 + 2 * deceleration_mps2 * max(clear_m - self.margin_m, 0.0)) - lag_mps

    def _run_m(self, speed_mps: float, acceleration_mps2: float) -> float:
        """Through the delay at this acceleration, and then under the brakes."""
        braked_from_mps = speed_mps + acceleration_mps2 * self.braking.delay_s
        if braked_from_mps < 0:
            return speed_mps**2 / (-2 * acceleration_mps2)
        if self.deceleration_mps2 <= 0:
            return math.inf
        delay_m = (speed_mps + braked_from_mps) / 2 * self.braking.delay_s
        return delay_m + braked_from_mps**2 / (2 * self.deceleration_mps2)


def certain_acceleration_mps2(motion: Motion) -> float:
    """0 within its noise, and a deceleration at the least that it may be."""
    measured_mps2, doubt_mps2 = motion.acceleration_mps2, DOUBT_SIGMAS * motion.acceleration_sigma_mps2
    if measured_mps2 is None or abs(measured_mps2) <= doubt_mps2 or (motion.known_mps or 0.0) < STANDING_MPS:
        return 0.0
    return measured_mps2 if measured_mps2 > 0 else measured_mps2 + doubt_mps2
