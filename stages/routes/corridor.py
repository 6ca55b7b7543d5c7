"""One way on which the train may go on."""

import math
from dataclasses import dataclass, field

from ..core.arrays import F32
from ..core.axis import Axis
from ..line.locator import Location
from .switches import Switch

# The names of corridors. A learned route that is not the expected one has the name that `route_corridor` gives.
EXPECTED = "expected"  # the way that the train most likely takes; every frame has one, and it comes first
FRAME_AXIS = "frame axis"  # the axis that the frame itself shows, where that leaves the learned line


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
    from_m: float = -math.inf  # nearer than this, it runs within the expected corridor
    ends_m: float = math.inf  # `clear_m` stops here, since the train may leave all corridors that are watched
