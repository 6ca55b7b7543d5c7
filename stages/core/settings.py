"""What users may set. Each stage takes its own table."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, Strict, StrictBool, model_validator

Forward = Literal["+x", "-x", "+y", "-y"]
Number = Annotated[float, Strict()]  # so that `true` or "1,5" is an error
Angle = Annotated[Number, Field(ge=-360, le=360)]
Widths = tuple[Annotated[Number, Field(gt=0, le=4)], ...]
USUAL_HALF_WIDTH_M = (1.15, 1.15, 1.35, 1.35, 0.95)


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class SensorSettings(Table):
    forward: Literal["auto", Forward] = "auto"
    position_m: tuple[Number, Number, Number] = (0.0, 0.0, 0.0)
    max_range_m: Number = Field(default=500.0, ge=10, le=1000)
    frame_id: Annotated[str, Strict()] = ""
    rotation_deg: tuple[Angle, Angle, Angle] = (0.0, 0.0, 0.0)
    min_range_m: Number = Field(default=0.0, ge=0, le=10)
    calibration: Annotated[str, Strict()] = ""
    firing_times: Annotated[str, Strict()] = ""
    imu_topic: Annotated[str, Strict()] = ""


class VehicleSettings(Table):
    nose_m: Number = Field(default=0.0, ge=0, le=20)


class TrackSettings(Table):
    gauge_m: Number = Field(default=1.52, ge=0.5, le=2.2)
    rails: StrictBool = True


class EnvelopeSettings(Table):
    """How far it reaches to either side, at each height above the rail tops."""

    height_m: tuple[Annotated[Number, Field(ge=0, le=8)], ...] = (0.05, 0.55, 0.75, 3.25, 3.65)
    half_width_m: Widths = USUAL_HALF_WIDTH_M
    left_m: Widths = ()
    right_m: Widths = ()
    throw_m2: Number = Field(default=0.0, ge=0, le=200)

    @property
    def sides_m(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Left and right."""
        return self.left_m or self.half_width_m, self.right_m or self.half_width_m

    @model_validator(mode="after")
    def _is_an_outline(self) -> Self:
        if bool(self.left_m) != bool(self.right_m) or (
            self.left_m and self.half_width_m not in ((), USUAL_HALF_WIDTH_M)
        ):
            raise ValueError("give either half_width_m, or both left_m and right_m")
        if any(len(side) != len(self.height_m) for side in self.sides_m) or len(self.height_m) < 2:
            widths = "left_m, right_m" if self.left_m else "half_width_m"
            raise ValueError(f"{widths} and height_m need the same number of values, and at least two")
        if any(low > high for low, high in pairwise(self.height_m)) or self.height_m[0] == self.height_m[-1]:
            raise ValueError("height_m must rise from each value to the next, or repeat for a step")
        return self


class BrakingSettings(Table):
    deceleration_mps2: Number = Field(default=1.1, gt=0, le=10)
    delay_s: Number = Field(default=1.5, ge=0, le=60)
    margin_m: Number = Field(default=10.0, ge=0, le=1000)
    top_speed_mps: Number = Field(default=25.0, gt=0, le=120)
    count_leader_speed: StrictBool = False
    leader_deceleration_mps2: Number = Field(default=8.0, gt=0, le=20)
    gradient_percent: Number = Field(default=0.0, ge=-15, le=15)


class EvidenceSettings(Table):
    """Sources of evidence. Each can be switched off to measure what it buys."""

    lamina: StrictBool = True
    over_frames: StrictBool = True
    walls: StrictBool = True
