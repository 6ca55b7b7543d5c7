"""The vehicle's own motion. None is unknown."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from .physics import USUAL_ACCELERATION_MPS2

KNOWN_SIGMA_MPS = 1.2  # about a second without a measurement
STANDING_MPS = 0.1  # the speed's noise at a standstill
UNSEEN_JERK_MPS3 = 1.5  # how fast a driver changes the acceleration, for the time in which nothing is measured


class Steer(NamedTuple):
    """The course of a vehicle without rails."""

    heading_rad: float = 0.0  # of its travel, left of the sensor's axis
    heading_sigma_rad: float = 0.04
    curvature: float = 0.0  # 1/m
    swerve: float = 0.0  # by how much the curvature has lately changed


STRAIGHT_ON = Steer()


@dataclass(frozen=True, slots=True)
class Motion:
    speed_mps: float | None  # negative in reverse
    sigma_mps: float | None
    yaw_rate_dps: float | None  # positive to the left
    source: Literal["lidar", "wheels", "carried"] = "lidar"  # `wheels`: an odometer that nothing confirms
    timed: bool = True  # false if the seconds are only assumed: the distances are right, and the speed is not
    wheels_rejected: bool = False
    steer: Steer = STRAIGHT_ON
    acceleration_mps2: float | None = None
    acceleration_sigma_mps2: float = 0.0
    sign_in_doubt: bool = False  # the odometer alone says that it runs backward, and may be wired the wrong way round

    @property
    def is_measured(self) -> bool:
        """There is a speed, and it has not been carried for too long."""
        return self.speed_mps is not None and (self.sigma_mps or 0.0) <= KNOWN_SIGMA_MPS

    @property
    def known_mps(self) -> float | None:
        """The speed, if its size and its sign can be relied on."""
        return self.speed_mps if self.is_measured and not self.sign_in_doubt else None

    @property
    def forward_mps(self) -> float | None:
        """The last speed, however old, with any doubt of its sign taken as forward."""
        return abs(self.speed_mps) if self.speed_mps and self.sign_in_doubt else self.speed_mps

    @property
    def knows_its_turn(self) -> bool:
        return self.known_mps is not None and self.yaw_rate_dps is not None

    def travelled_m(self, dt_s: float) -> float | None:
        return None if self.known_mps is None else self.known_mps * dt_s

    def carried(self, dt_s: float) -> Self:
        """The same motion `dt_s` later, with nothing measured meanwhile."""
        sigma_mps = None if self.sigma_mps is None else self.sigma_mps + USUAL_ACCELERATION_MPS2 * dt_s
        sigma_mps2 = self.acceleration_sigma_mps2 + UNSEEN_JERK_MPS3 * dt_s
        return replace(self, sigma_mps=sigma_mps, acceleration_sigma_mps2=sigma_mps2, source="carried")


UNKNOWN_MOTION = Motion(None, None, None, "carried")
