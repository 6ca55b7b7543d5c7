"""What the vehicle says of its gradient and its brakes, and whether that can be believed."""

import math
from typing import NamedTuple

from ..core.physics import HARDEST_BRAKING_MPS2

STEEPEST_PERCENT = 15.0  # no wheel grips a steeper rail
MOST_OVER_SETTING = 3.0  # a deceleration in km/h per second reads 3.6 times too high


class Reading(NamedTuple):
    value: float
    doubted: bool = False  # it is then used only where it is the safer value
    age_s: float = 0.0


def gradient_reading(percent: float) -> Reading:
    """One that no railway has is most likely in per mille."""
    if abs(percent) <= STEEPEST_PERCENT:
        return Reading(percent)
    return Reading(percent / 10 if abs(percent) <= 10 * STEEPEST_PERCENT else math.inf, doubted=True)


def deceleration_reading(mps2: float, setting_mps2: float) -> Reading:
    """A negative one most likely has the sign of an acceleration."""
    if 0 < mps2 <= min(MOST_OVER_SETTING * setting_mps2, max(HARDEST_BRAKING_MPS2, setting_mps2)):
        return Reading(mps2)
    return Reading(-mps2 if mps2 < 0 else math.inf, doubted=True)
