"""What a learned line adds to a frame: a longer axis, no alarm for its fixtures, and the routes that part."""

import math
from dataclasses import replace
from typing import NamedTuple

from ..stages.axis.switches import Routes
from ..stages.core.arrays import F32
from ..stages.core.axis import Axis
from ..stages.core.images import Lamina, RangeImage
from ..stages.core.motion import Motion
from ..stages.core.scan_layout import ScanLayout
from ..stages.core.timing import timed
from ..stages.decision import occupied_m, seen_free
from ..stages.line.fixtures import without_fixtures
from ..stages.line.line import Line
from ..stages.line.locator import Fix, Location, Locator
from ..stages.line.sight import parts_at_m
from ..stages.tracks.detector import Detector
from ..stages.tracks.other_routes import OtherRoutes, RouteView
from ..stages.tracks.tracker import Tracker
from ..stages.visibility.visibility import Visibility, VisibilityMeter

PARTING_M = 15.0  # routes are apart by APART_M about this far past the toe


class Corridor(NamedTuple):
    """The route that is watched."""

    axis: Axis
    points: F32  # the returns in its frame
    suspects: F32  # the same, less those of known fixtures
    routes: Routes
    location: Location | None = None


class Guidance:
    def __init__(self, line: Line, tracker: Tracker, meter: VisibilityMeter, detector: Detector) -> None:
        self._line, self._tracker, self._meter, self._detector = line, tracker, meter, detector
        self._locator, self.others = Locator(line), OtherRoutes(tracker.beside)
        self._fix: Fix | None = None

    @timed("line")
    def corridor(
        self, image: RangeImage, layout: ScanLayout, sight: Corridor, motion: Motion, dt_s: float, route: str | None
    ) -> Corridor:
        """The line's, if it agrees with the frame and reaches farther; else `sight`."""
        self._fix = fix = self._locator.update(image, sight.axis, sight.points, motion, dt_s, route)
        self._tracker.objects += self.others.release(fix and fix.location.route)
        if not fix:
            return sight
        location, parts = fix.location, parts_at_m(fix.location.axis, sight.axis) < math.inf
        axis, points = sight.axis, sight.points
        if parts or location.axis.trusted_m >= axis.trusted_m:
            axis, points = location.axis, location.axis.to_track_frame(image)
        # A switch that the frame shows and no ride has taken is treated as it is with no line.
        is_known = fix.is_set or parts or fix.others or self._line.metres.parting[location.metres[0]]
        routes = Routes() if is_known else replace(sight.routes, axis_ends_m=math.inf)
        return Corridor(axis, points, self._suspects(points, axis, layout, location), routes, location)

    def watch_others(
        self,
        image: RangeImage,
        lamina: Lamina,
        layout: ScanLayout,
        own: Visibility,
        sight: Axis,
        motion: Motion,
        dt_s: float,
    ) -> float:
        """How far they are all free."""
        fix, views, free_m = self._fix, [], self._locator.unproven_parts_m
        for other in [*fix.others, *[None] * fix.sight_parts] if fix else []:
            axis = other.axis if other else sight
            points = axis.to_track_frame(image)
            suspects = self._suspects(points, axis, layout, other)
            visibility = self._meter.along(axis, own, image).past_fixtures(points, suspects)
            found = self._detector.detect(image, lamina, layout, visibility, suspects)
            toe_m = parts_at_m(axis, own.axis) - PARTING_M
            found = [detection for detection in found if detection.distance_m > toe_m]
            views.append(RouteView(other and other.route, visibility, found))
            # A route that was never ridden is only a guess, so its end is no reason to slow down.
            free_m = min(free_m, seen_free(visibility, found, math.inf)[0] if other else occupied_m(found))
        self.others.update(views, motion, dt_s)
        return free_m

    def _suspects(self, points: F32, axis: Axis, layout: ScanLayout, location: Location | None) -> F32:
        if location is None:
            return points
        return without_fixtures(points, axis, layout, self._line.fixtures, location.metres, location.phase)
