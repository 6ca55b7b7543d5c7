"""The vehicle's own motion. None is unknown."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Motion:
    speed_mps: float | None  # negative in reverse
    sigma_mps: float | None
    yaw_rate_dps: float | None  # positive to the left

    def travelled_m(self, dt_s: float) -> float | None:
        return None if self.speed_mps is None else self.speed_mps * dt_s


UNKNOWN_MOTION = Motion(None, None, None)
