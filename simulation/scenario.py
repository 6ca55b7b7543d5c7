"""A synthetic drive as plain data. `railsight simulate NAME --print` shows each key with its docstring.

Places are metres along the line (`at_m`), to the left of its centre (`offset_m`) and above the rail tops.
"""

from itertools import pairwise
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import Field, ValidationError, model_validator

from ..stages.core.errors import InputError
from ..stages.core.toml_text import parse_toml
from .commented import CommentedTable

Positive = Annotated[float, Field(gt=0, le=100)]
ScannerModel = Literal["narrow_rosette", "wide_rosette", "polygon", "mirror"]
SensorModel = Literal["pandar128", "pandar128_full", "ring64", "ringless", "small", ScannerModel]
Shape = Literal["tube", "box", "horseshoe", "open", "street"]

PERSON_M = (0.3, 0.5, 1.75)
SLEEPER_TOP_M = -0.18
LONGEST_RUN_M = 30_000.0  # the whole line is built in memory, at about 30 MB a kilometre
SWITCH_STRETCH_M = 120.0  # a crossover, and room at both ends for the cant of a curve to run out


class Stretch(CommentedTable):
    """A length of line that is built the same way throughout."""

    length_m: float = Field(default=400.0, ge=10, le=100_000)
    """The first and the last stretch go on for ever."""
    shape: Shape = "tube"
    """tube, box, horseshoe, open or street."""
    width_m: float = Field(default=5.2, ge=5, le=12)
    """The width of a single-track tunnel. It widens for a platform or a second track."""
    radius_m: float = 0.0
    """Positive curves to the left, and 0 is straight. Transition curves and cant follow from it."""
    transition: bool = True
    """With false, the curve begins at once and has no cant."""
    grade_percent: float = Field(default=0.0, ge=-6, le=6)
    """Positive is uphill."""
    lining_pitch_m: float = Field(default=1.0, ge=0, le=50)
    """The distance between the lining's ribs; 0 is smooth."""
    lining_depth_m: float = Field(default=0.1, gt=0, le=0.18)
    """How far the ribs stand out."""
    fittings: bool = True
    """Cables, brackets, lamps, signals, a third rail, masts and trees."""
    cabinets: float = Field(default=0.0, ge=0, le=0.5)
    """Cabinets a metre on each wall, at random places."""
    stained: bool = True
    """Whether the surfaces are patchy."""
    floor: Literal["ballast", "slab", "flush"] = "ballast"
    """ballast, slab, or flush with the rail tops."""
    surface: Literal["dry", "wet", "dark"] = "dry"
    """dry, wet or dark."""
    platform: Literal["none", "left", "right", "both"] = "none"
    """none, left, right or both."""
    neighbour_m: float = 0.0
    """The distance to a second track, positive on the left; 0 is none."""
    switch: Literal["none", "facing", "trailing", "diverging"] = "none"
    """A crossover to the second track: none, facing or trailing, which are passed, or diverging, which is taken."""
    gate: bool = False
    """An open flood gate, halfway along."""
    slant_m: float = Field(default=0.0, ge=-6, le=6)
    """One wall leaves the track by this much; positive is the left wall."""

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


class Sensor(CommentedTable):
    """The sensor and its mount on the car, of which the pipeline is told nothing."""

    model: SensorModel = "pandar128"
    """Spinning: pandar128 (128 rings, 120° at 0.1°, two echoes), pandar128_full (the same over 360°), ring64 (64 rings,
    360° at 0.2°), small (64 rings, 70° at 0.2°; quick). Without rings: ringless (70° × 25°, to 190 m), narrow_rosette
    (15°, to 400 m), wide_rosette (72°, to 200 m), polygon (90° × 25°, to 280 m), mirror (76° × 24°, to 160 m). The last
    four are smeared by the 0.1 s that a frame takes."""
    shuffled: bool = False
    """Give only x, y, z and intensity of the returns, in random order."""
    height_m: float = Field(default=1.5, ge=0.5, le=4)
    """Above the rail tops."""
    offset_m: float = Field(default=0.0, ge=-1.2, le=1.2)
    """To the left of the centre line."""
    roll_deg: float = Field(default=0.0, ge=-180, le=180)
    """Positive is left side up."""
    pitch_deg: float = Field(default=0.0, ge=-30, le=30)
    """Positive is looking down."""
    yaw_deg: float = Field(default=0.0, ge=-180, le=180)
    """Positive is looking left."""
    nose_m: float = Field(default=0.0, ge=0, le=8)
    """How far a coupler reaches ahead of the sensor."""
    range_noise_m: float = Field(default=0.015, ge=0, le=0.5)
    """The noise close by. It doubles at the sensor's rated range."""
    sway: float = Field(default=1.0, ge=0, le=5)
    """A factor on the car's sway; 1 is a metro car on fair track."""


class Obstacle(CommentedTable):
    kind: Literal["person", "box", "cable", "sphere"] = "person"
    """person, box, cable or sphere."""
    at_m: float
    """Required: the place of its near face along the line."""
    offset_m: float = 0.0
    """How far its centre is to the left of the centre line."""
    base_m: float = 0.0
    """The height of its lowest point above the rail tops."""
    size_m: tuple[Positive, Positive, Positive] = PERSON_M
    """Along, across and up."""
    reflectivity: float = Field(default=0.15, gt=0, le=2.5)
    """0.1 is dark clothing, and over 1 is a retroreflector."""
    answers: float = Field(default=1.0, gt=0, le=1)
    """The share of the beams that it returns."""
    harmless: bool = False
    """With true, as for a bird, the truth leaves it out."""
    along_mps: float = 0.0
    """Its speed along the line."""
    left_mps: float = 0.0
    """Its speed to the left."""
    moves_s: tuple[float, float] = (0.0, 1e6)
    """It moves between these two times, and stands still before and after."""
    label: str = ""
    """Its name in the figures; by default its kind."""


class Haze(CommentedTable):
    at_m: float
    """Required: the place of its centre along the line."""
    size_m: tuple[Positive, Positive, Positive] = (20.0, 4.0, 4.0)
    """Along, across and up."""
    centre_height_m: float = 1.0
    """Above the rail tops."""
    density_per_m: float = Field(default=0.02, gt=0, le=10)
    """The chance of an echo from each metre of a ray."""
    follows: bool = False
    """With true, it moves with the train, and at_m counts from the sensor."""


class Fault(CommentedTable):
    kind: Literal["covered", "dirty", "cut_short", "gap"]
    """Required: covered or dirty (a sector of the window), cut_short (the sweep ends at the sector), or gap (no
    frames)."""
    during_s: tuple[float, float]
    """Required: its start and end."""
    azimuth_deg: tuple[float, float] = (-180.0, 180.0)
    """The sector, from right to left."""


class Flaws(CommentedTable):
    strays: float = Field(default=0.0, ge=0, le=1000)
    """False echoes a frame, from empty air over the track."""
    crosstalk: float = Field(default=0.0, ge=0, le=0.1)
    """The share of the beams that another sensor's pulse answers."""
    bloom_deg: float = Field(default=0.0, ge=0, le=3)
    """The halo around a retroreflector."""
    mirrored_share: float = Field(default=0.0, ge=0, le=1)
    """The share of the beams that a wet bed mirrors."""
    visibility_m: float = Field(default=0.0, ge=0)
    """The visibility in fog or smoke; 0 is clear air."""
    window_passes: float = Field(default=1.0, gt=0, le=1)
    """The share of the light that a film on the window lets through."""
    flakes: float = Field(default=0.0, ge=0, le=0.5)
    """The share of the beams that snow answers; 0.38 is heavy snow."""
    lost_packets: float = Field(default=0.0, ge=0, le=0.5)
    """The share of the packets that are lost."""
    wander_m: float = Field(default=0.0, ge=0, le=0.15)
    """How far tunnels stray from the track."""


class Scenario(CommentedTable):
    name: str = "custom"
    """Its name in the figures."""
    seed: int = Field(default=0, ge=0)
    """Draws the fittings, the sway and the noise."""
    duration_s: float = Field(default=10.0, ge=0.1, le=7200)
    """A drive may cover at most 30 km."""
    speeds: tuple[tuple[float, Annotated[float, Field(ge=-60, le=60)]], ...] = Field(((0.0, 15.0),), min_length=1)
    """Pairs of seconds and m/s, with steady acceleration between them. A negative speed reverses."""
    start_m: float = 0.0
    """Where along the line the train starts."""
    gauge_m: float = Field(default=1.52, ge=0.6, le=1.7)
    """Between the rails' inner faces."""
    mirrored: bool = False
    """Swaps left and right."""
    sensor: Sensor = Sensor()
    """The sensor and its mount."""
    line: tuple[Stretch, ...] = Field(default=(Stretch(),), min_length=1)
    """The stretches of the line, in order."""
    obstacles: tuple[Obstacle, ...] = ()
    """Things on or beside the track."""
    hazes: tuple[Haze, ...] = ()
    """Ellipsoids of dust or spray over the track."""
    faults: tuple[Fault, ...] = ()
    """Faults of the sensor."""
    flaws: Flaws = Flaws()
    """False echoes, weather and uneven building. By default there are none."""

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
                if problem["type"] != "too_short" or not problem["input"]  # not a follow-on error
            )
            raise InputError(f"{'; '.join(problems)}; `railsight simulate NAME --print` shows a valid one") from error
