"""What a learned line adds to a frame: a longer axis, no alarm for its fixtures, and the routes that part."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..core.arrays import F32
from ..core.axis import ALONG, Axis
from ..core.motion import Motion
from ..core.timing import timed
from ..frame import Frame
from ..line.fixtures import without_fixtures
from ..line.line import Line
from ..line.locator import Fix, Location, Locator, Whereabouts
from ..line.sight import apart_from_m, parts_at_m
from ..line.surroundings import lie_on_surfaces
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
        expected = self._expected(frame, seen, fix) if fix else seen
        expected = replace(expected, shared_m=min(expected.shared_m, self._locator.unproven_parts_m))
        return [expected, *self._others(frame, seen, expected, fix)] if fix else [expected]

    def _expected(self, frame: Frame, seen: Corridor, fix: Fix) -> Corridor:
        """On the line's axis, unless the frame's own agrees with it and reaches farther."""
        location = fix.location
        parts_m = parts_at_m(location.axis, seen.axis)
        parts = parts_m < math.inf
        axis = location.axis if parts or location.axis.trusted_m >= seen.axis.trusted_m else seen.axis
        # A switch that the frame shows and no ride has taken is treated as it is with no line.
        is_known = fix.is_set or parts or fix.others or self._line.metres.parting[location.metres[0]]
        switch = Switch() if is_known else replace(seen.switch, axis_ends_m=math.inf)
        at_a_switch = self._is_at_a_switch(location, parts_m)
        return replace(
            self._along(frame, EXPECTED, axis, location),
            switch=switch,
            # Where the two axes part and there is no switch, one of them is wrong.
            shared_m=switch.shared_m if at_a_switch else min(switch.shared_m, parts_m),
            confirmed_m=axis.trusted_m if fix.is_set and at_a_switch else min(seen.confirmed_m, parts_m),
        )

    def _others(self, frame: Frame, seen: Corridor, expected: Corridor, fix: Fix) -> Iterator[Corridor]:
        """The routes that part, and the frame's own axis where it leaves the line, so that memory delays no alarm.

        Past a switch the frame's axis follows the straight road, and that says nothing against a route that is set.
        """
        for other in fix.others:
            corridor = self._along(frame, route_corridor(other.route), other.axis, other)
            yield replace(corridor, from_m=_leaves_at_m(other.axis, expected.axis) - PARTING_M)
        leaves_m = _leaves_at_m(seen.axis, expected.axis)
        at_a_switch = self._is_at_a_switch(fix.location, leaves_m)
        if leaves_m < math.inf and not (fix.is_set and at_a_switch):
            suspects = np.where(np.isnan(expected.suspects), np.float32(np.nan), seen.points)
            if at_a_switch:
                self._excuse_the_surroundings(suspects, expected.points, fix.location, leaves_m)
            yield Corridor(FRAME_AXIS, seen.axis, seen.points, suspects, from_m=leaves_m - PARTING_M)

    def _excuse_the_surroundings(self, suspects: F32, on_the_line: F32, location: Location, from_m: float) -> None:
        """A straight road that no ride has taken may end at a wall or at buffers. Those end `clear_m`, and no more."""
        rows, columns = np.nonzero(suspects[ALONG] > from_m)
        cells, returns = self._line.metres.surroundings, np.ascontiguousarray(on_the_line[:, rows, columns])
        known = lie_on_surfaces(cells, location.metres, location.phase, returns)
        suspects[:, rows[known], columns[known]] = np.nan

    def _is_at_a_switch(self, location: Location, ahead_m: float) -> bool:
        """Whether the learned route has left the straight road by then."""
        return ahead_m < math.inf and bool(self._line.metres.parting[location.metres[: int(ahead_m) + 1]].any())

    def _along(self, frame: Frame, name: str, axis: Axis, location: Location) -> Corridor:
        points = axis.to_track_frame(frame.image)
        suspects = without_fixtures(points, frame, axis, self._line, location)
        end_m = self._line.end_m(location.route)
        return Corridor(
            name,
            axis,
            points,
            suspects,
            location=location,
            end_of_track_m=math.inf if end_m is None else max(end_m - location.chainage_m, 0.0),
            gradient_percent=self._line.metres.gradient_percent[location.metres],
        )


def _leaves_at_m(axis: Axis, expected: Axis) -> float:
    """Where `axis` parts from the expected one or runs past its end, within the reach in which it shows intruders."""
    reach_m = axis.trusted_m + axis.likely_m
    ends_m = len(expected.points) if len(expected.points) < int(reach_m) else math.inf
    return min(apart_from_m(axis, expected, reach_m), ends_m)
