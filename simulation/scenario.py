"""A synthetic drive as plain data. docs/simulation.md describes each key.

Places are metres along the line (`at_m`), to the left of its centre (`offset_m`) and above the rail tops.
"""

from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

import numpy as np
import tomli_w
from pydantic import Field, ValidationError, model_validator

from ..stages.core.errors import InputError
from ..stages.core.settings import Table
from ..stages.core.toml_text import parse_toml

Positive = Annotated[float, Field(gt=0, le=100)]
ScannerModel = Literal["narrow_rosette", "wide_rosette", "polygon", "mirror"]
SensorModel = Literal["pandar128", "pandar128_full", "ring64", "ringless", "small", ScannerModel]
Shape = Literal["tube", "box", "horseshoe", "open", "street"]

PERSON_M = (0.3, 0.5, 1.75)
SLEEPER_TOP_M = -0.18
LONGEST_RUN_M = 30_000.0  # the whole line is built in memory, at about 30 MB a kilometre
SWITCH_STRETCH_M = 120.0  # a crossover, and room at both ends for the cant of a curve to run out


class Stretch(Table):
    """A length of line that is built the same way throughout."""

    length_m: float = Field(default=400.0, ge=10, le=100_000)
    shape: Shape = "tube"
    width_m: float = Field(default=5.2, ge=5, le=12)  # of a tunnel for one track
    radius_m: float = 0.0  # positive to the left; 0 is straight
    transition: bool = True  # false: the curve begins at once, and has no cant
    grade_percent: float = Field(default=0.0, ge=-6, le=6)
    lining_pitch_m: float = Field(default=1.0, ge=0, le=50)  # 0 is smooth
    lining_depth_m: float = Field(default=0.1, gt=0, le=0.18)
    fittings: bool = True  # cables, brackets, lamps, signals, third rail, masts, trees
    cabinets: float = Field(default=0.0, ge=0, le=0.5)  # on each wall in a metre, at random places
    stained: bool = True
    floor: Literal["ballast", "slab", "flush"] = "ballast"
    surface: Literal["dry", "wet", "dark"] = "dry"
    platform: Literal["none", "left", "right", "both"] = "none"
    neighbour_m: float = 0.0  # to a second track, positive on the left
    switch: Literal["none", "facing", "trailing", "diverging"] = "none"  # a crossover to the second track
    gate: bool = False  # an open flood gate, halfway along
    slant_m: float = Field(default=0.0, ge=-6, le=6)  # one wall leaves the track by this much, positive on the left

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if 0 < abs(self.radius_m) < 25:
            raise ValueError("radius_m must be 0 for straight track, or at least 25 either way")
        if 0 < self.lining_pitch_m < 0.5:
            raise ValueError("lining_pitch_m must be 0 for a smooth lining, or at least 0.5")
        if self.neighbour_m and not 3.4 <= abs(self.neighbour_m) <= 6:
            raise ValueError("neighbour_m must be 0 for a single track, or 3.4 to 6 either way")
        if any(side * self.neighbour_m > 0 for side in self.platform_sides):
            raise ValueError("the platform stands on the second track; put one of them on the other side")
        if self.switch != "none" and (not self.neighbour_m or self.radius_m or self.length_m < SWITCH_STRETCH_M):
            raise ValueError(f"a switch needs neighbour_m, on a straight stretch of at least {SWITCH_STRETCH_M:.0f} m")
        if self.gate and (self.neighbour_m or self.platform_sides):
            raise ValueError("a gate needs a single track with no platform")
        if (self.gate or self.slant_m) and not self.is_tunnel:
            raise ValueError("gate and slant_m need a tunnel")
        return self

    @property
    def is_tunnel(self) -> bool:
        return self.shape not in ("open", "street")

    @property
    def platform_sides(self) -> tuple[int, ...]:
        return {"none": (), "left": (1,), "right": (-1,), "both": (1, -1)}[self.platform]

    @property
    def scene(self) -> str:
        """The heading under which figures are reported."""
        if self.switch != "none":
            return "switch"
        if self.platform_sides:
            return "station"
        return f"{'tunnel' if self.is_tunnel else self.shape} {'curve' if self.radius_m else 'straight'}"


class Sensor(Table):
    """The sensor and its mount on the car, of which the pipeline is told nothing."""

    model: SensorModel = "pandar128"
    shuffled: bool = False  # only x, y, z and intensity of the returns, in any order
    height_m: float = Field(default=1.5, ge=0.5, le=4)
    offset_m: float = Field(default=0.0, ge=-1.2, le=1.2)
    roll_deg: float = Field(default=0.0, ge=-180, le=180)  # left side up
    pitch_deg: float = Field(default=0.0, ge=-30, le=30)  # looking down
    yaw_deg: float = Field(default=0.0, ge=-180, le=180)  # looking left
    nose_m: float = Field(default=0.0, ge=0, le=8)  # a coupler reaches so far ahead of the sensor
    range_noise_m: float = Field(default=0.015, ge=0, le=0.5)
    sway: float = Field(default=1.0, ge=0, le=5)  # 1 is a metro car on fair track


class Obstacle(Table):
    kind: Literal["person", "box", "cable", "sphere"] = "person"
    at_m: float  # its near face
    offset_m: float = 0.0
    base_m: float = 0.0  # its lowest point
    size_m: tuple[Positive, Positive, Positive] = PERSON_M  # along, across, up
    reflectivity: float = Field(default=0.15, gt=0, le=2.5)
    answers: float = Field(default=1.0, gt=0, le=1)  # the share of beams that it does not mirror away or swallow
    harmless: bool = False  # such as a bird: the truth leaves it out
    along_mps: float = 0.0
    left_mps: float = 0.0
    moves_s: tuple[float, float] = (0.0, 1e6)  # it stands still before and after
    label: str = ""  # the heading under which figures are reported; by default its kind


class Haze(Table):
    """An ellipsoid of dust or spray, centred on the track."""

    at_m: float
    size_m: tuple[Positive, Positive, Positive] = (20.0, 4.0, 4.0)
    centre_height_m: float = 1.0
    density_per_m: float = Field(default=0.02, gt=0, le=10)  # the chance of an echo from each metre of a ray
    follows: bool = False  # `at_m` then counts from the sensor


class Fault(Table):
    """`covered` and `dirty` act on a sector of the window, `cut_short` ends the sweep at its left edge."""

    kind: Literal["covered", "dirty", "cut_short", "gap"]
    during_s: tuple[float, float]
    azimuth_deg: tuple[float, float] = (-180.0, 180.0)  # from right to left


class Flaws(Table):
    """What a real sensor, real air and a real builder add. By default there is none of it."""

    strays: float = Field(default=0.0, ge=0, le=1000)  # first echoes from empty air over the track, a frame
    crosstalk: float = Field(default=0.0, ge=0, le=0.1)  # the share of beams that another sensor's pulse answers
    bloom_deg: float = Field(default=0.0, ge=0, le=3)  # the halo around a retroreflector
    mirrored_share: float = Field(default=0.0, ge=0, le=1)  # of the beams that meet a wet bed
    visibility_m: float = Field(default=0.0, ge=0)  # in fog or smoke; 0 is clear air
    window_passes: float = Field(default=1.0, gt=0, le=1)  # the share of the light that a film lets through
    flakes: float = Field(default=0.0, ge=0, le=0.5)  # the share of beams that snow answers
    lost_packets: float = Field(default=0.0, ge=0, le=0.5)  # their share
    wander_m: float = Field(default=0.0, ge=0, le=0.15)  # how far tunnels stray from the track


class Scenario(Table):
    name: str = "custom"
    seed: int = Field(default=0, ge=0)
    duration_s: float = Field(default=10.0, ge=0.1, le=7200)
    speeds: tuple[tuple[float, Annotated[float, Field(ge=-60, le=60)]], ...] = Field(((0.0, 15.0),), min_length=1)
    start_m: float = 0.0
    gauge_m: float = Field(default=1.52, ge=0.6, le=1.7)
    mirrored: bool = False
    sensor: Sensor = Sensor()
    line: tuple[Stretch, ...] = Field(default=(Stretch(),), min_length=1)  # its first and last stretch go on
    obstacles: tuple[Obstacle, ...] = ()
    hazes: tuple[Haze, ...] = ()
    faults: tuple[Fault, ...] = ()
    flaws: Flaws = Flaws()

    @model_validator(mode="after")
    def _speeds_are_in_order(self) -> Self:
        if any(early[0] >= late[0] for early, late in pairwise(self.speeds)):
            raise ValueError("speeds is a list of [seconds, m/s] whose times must rise")
        return self

    @model_validator(mode="after")
    def _faults_suit_the_sensor(self) -> Self:
        if self.sensor.model in get_args(ScannerModel) and any(fault.kind == "cut_short" for fault in self.faults):
            raise ValueError(f"the fault cut_short ends a sweep, and a {self.sensor.model} scanner has none")
        return self

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        speeds_mps = np.interp(np.linspace(0, self.duration_s, 1000), *np.transpose(self.speeds))
        run_m = np.ptp(np.cumsum(speeds_mps)) * self.duration_s / len(speeds_mps)
        if run_m > LONGEST_RUN_M:
            raise ValueError(
                f"the train would run {run_m / 1000:.0f} km, over the limit of {LONGEST_RUN_M / 1000:.0f} km; "
                "shorten duration_s"
            )
        return self

    def but(self, **changes: object) -> Self:
        """A checked copy: `scenario.but(duration_s=2, mirrored=True)`."""
        return self.model_validate(dict(self) | changes)

    def with_sensor(self, **changes: object) -> Self:
        """A checked copy: `scenario.with_sensor(model="small")`."""
        return self.but(sensor=dict(self.sensor) | changes)

    @classmethod
    def from_toml(cls, text: str) -> Self:
        try:
            return cls.model_validate(parse_toml(text))
        except InputError as error:
            raise InputError(f"the scenario is not valid TOML: {error}") from error
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc'])) or 'scenario'}: {problem['msg'].removeprefix('Value error, ')}"
                for problem in error.errors()
                if problem["type"] != "too_short" or not problem["input"]  # else it only follows from another
            )
            raise InputError(f"{'; '.join(problems)}; `railsight simulate NAME --print` shows a valid one") from error

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json"))
