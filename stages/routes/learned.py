"""What a learned line adds to a frame: a longer axis, no alarm for its fixtures, and the routes that part."""

import math
from dataclasses import replace

from ..core.axis import Axis
from ..core.motion import Motion
from ..core.timing import timed
from ..frame import Frame
from ..line.fixtures import without_fixtures
from ..line.line import Line
from ..line.locator import Fix, Location, Locator, Whereabouts
from ..line.sight import parts_at_m
from .corridor import EXPECTED, FRAME_AXIS, Corridor, route_corridor
from .switches import Switch

PARTING_M = 15.0  # two routes are half a metre apart about this far past the toe of their switch


class LearnedRoutes:
    def __init__(self, line: Line, whereabouts: Whereabouts) -> None:
        self._line = line
        self._locator = Locator(line, whereabouts)

    @timed("line")
    def corridors(self, frame: Frame, seen: Corridor, motion: Motion, dt_s: float, route: str | None) -> list[Corridor]:
        """`seen` is the corridor that the frame shows by itself. It stands alone while the place is not known."""
        fix = self._locator.update(frame.image, seen.axis, seen.points, motion, dt_s, route)
        corridors = [seen]
        if fix:
            corridors = [self._expected(frame, seen, fix)]
            corridors += [self._along(frame, route_corridor(other.route), other.axis, other) for other in fix.others]
            corridors += [Corridor(FRAME_AXIS, seen.axis, seen.points, seen.points)] * fix.sight_parts
        expected, *others = corridors
        return [
            replace(expected, ends_m=min(expected.ends_m, self._locator.unproven_parts_m)),
            *(replace(other, from_m=parts_at_m(other.axis, expected.axis) - PARTING_M) for other in others),
        ]

    def _expected(self, frame: Frame, seen: Corridor, fix: Fix) -> Corridor:
        """On the line's axis, unless the frame's own agrees with it and reaches farther."""
        location = fix.location
        parts = parts_at_m(location.axis, seen.axis) < math.inf
        axis = location.axis if parts or location.axis.trusted_m >= seen.axis.trusted_m else seen.axis
        # A switch that the frame shows and no ride has taken is treated as it is with no line.
        is_known = fix.is_set or parts or fix.others or self._line.metres.parting[location.metres[0]]
        switch = Switch() if is_known else replace(seen.switch, axis_ends_m=math.inf)
        return replace(self._along(frame, EXPECTED, axis, location), switch=switch, ends_m=switch.shared_m)

    def _along(self, frame: Frame, name: str, axis: Axis, location: Location) -> Corridor:
        points = axis.to_track_frame(frame.image)
        suspects = without_fixtures(points, frame, axis, self._line, location)
        return Corridor(name, axis, points, suspects, location=location)
