"""One way on which the train may go on."""

import math
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import F32
from ..core.axis import Axis
from ..line.locator import Location
from .switches import Switch

# The names of corridors. A learned route that is not the expected one has the name that `route_corridor` gives.
EXPECTED = "expected"  # the way that the train most likely takes; every frame has one, and it comes first
FRAME_AXIS = "frame axis"  # the axis that the frame itself shows, where that leaves the learned line
OUR_WAY = EXPECTED, FRAME_AXIS  # an intruder in these brakes; one on another learned route is a caution


def route_corridor(route: str) -> str:
    return f"route {route}"


@dataclass(frozen=True, slots=True)
class Corridor:
    name: str
    axis: Axis
    points: F32  # the frame's returns, along, across and above this axis
    suspects: F32  # the same, without the returns of approved fixtures
    switch: Switch = field(default_factory=Switch)  # a facing switch ahead, whose other route no line knows
    location: Location | None = None
    confirmed_m: float = 0.0  # how far the rails, or the train's own travel, show that the train goes this way
    end_of_track_m: float = math.inf  # to the approved buffers at the end of a learned route
    gradient_percent: F32 = field(default_factory=lambda: np.zeros(0, np.float32))  # by metre, as it was learned
    from_m: float = -math.inf  # nearer than this, it runs within the expected corridor
    shared_m: float = math.inf  # `clear_m` stops here, since the train may leave all corridors that are watched
