"""What is worth saving: our brake, and two signs that we missed something."""

from typing import Literal

from ....pipeline import Result

Trigger = Literal["brake", "button", "hard_braking"]

STANDING_MPS = 0.2  # less may be the noise of a standstill
HARD_SHARE = 1.2  # of `braking.deceleration_mps2`, which is the least that the brakes give; a planned stop uses less
ALWAYS_HARD_MPS2 = 2.0  # standing passengers fall, so no planned stop is harder
HARD_FOR_S = 0.5  # a jump in the measured speed does not last so long
ANSWER_S = 5.0  # hard braking within this time after our brake is the driver's response, and not a miss


def stands(result: Result) -> bool:
    speed_mps = result.motion.speed_mps
    return speed_mps is not None and abs(speed_mps) < STANDING_MPS


class Triggers:
    """Watches the result of each frame for a reason to save an incident."""

    def __init__(self) -> None:
        self.is_ongoing = False  # the train is still being stopped
        self._was_brake = False
        self._was_hard = False
        self._brake_at_s = -ANSWER_S
        self._gentle_at_s = 0.0

    def update(self, result: Result, time_s: float, deceleration_mps2: float) -> Trigger | None:
        """What begins with this frame. `deceleration_mps2` is the setting."""
        is_brake = result.decision.level == "brake"
        if is_brake:
            self._brake_at_s = time_s
        if _slowing_mps2(result) < min(HARD_SHARE * deceleration_mps2, ALWAYS_HARD_MPS2):
            self._gentle_at_s = time_s
        is_hard = time_s - self._gentle_at_s >= HARD_FOR_S

        trigger: Trigger | None = None
        if is_brake and not self._was_brake:
            trigger = "brake"
        elif is_hard and not self._was_hard and time_s - self._brake_at_s >= ANSWER_S:
            trigger = "hard_braking"
        self._was_brake = is_brake
        self._was_hard = is_hard
        self.is_ongoing = (is_brake or is_hard) and not stands(result)
        return trigger


def _slowing_mps2(result: Result) -> float:
    speed_mps = result.motion.speed_mps
    acceleration_mps2 = result.motion.acceleration_mps2
    if speed_mps is None or acceleration_mps2 is None:
        return 0.0
    return -acceleration_mps2 if speed_mps > 0 else acceleration_mps2
