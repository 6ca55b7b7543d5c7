"""Keeps the train's place on a learned line, and checks it in every frame against the rails and the surroundings."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I64
from ..core.axis import AHEAD, LEFT, ORIGIN, UPWARD, Axis, Y, in_track_frame
from ..core.images import RangeImage
from ..core.motion import Motion
from ..core.physics import USUAL_ACCELERATION_MPS2
from ..core.timing import timed
from .fit import REACH_M, Drift, fit_line, pick_returns
from .geometry import frames_along, inverse, moved
from .line import Line
from .search import Search
from .shapes import buffers_seen_m
from .sight import contradicted_at_m, parts_at_m, sharpened
from .signature import FROM_M, STEPS, TO_M, costs_by_shift, nearest_by_sector
from .trail import PARTING_MARGIN

# How far the line, as it is laid into a frame, may be off: sideways, and up.
ON_RAILS = Drift(0.03, 0.002, 1e-3, 8e-6), Drift(0.02, 0.0012, 7e-4, 6e-6)
BEFORE_A_TURNOUT = ON_RAILS[0]._replace(heading_rad=4e-3), ON_RAILS[1]
IN_A_TURNOUT = Drift(0.06, 0.015, 3e-3, 2e-5), Drift(0.03, 0.002, 1e-3, 8e-6)
IN_A_STREET = Drift(0.15, 0.015, 6e-3, 5e-5), Drift(0.05, 0.006, 4e-3, 4e-5)
RUNNING_IN = Drift(0.04, 0.004, 1e-3, 8e-6), Drift(0.03, 0.003, 7e-4, 6e-6)  # on the last metres before buffers
RUN_IN_M = TO_M + 10  # from the buffers
ANCHOR_M = 15  # the line is laid on the frame's axis here, where the rails fix that best
LEAST_REACH_M = 250  # the line is laid at least so far ahead, since in a curve no return shows the sensor's range
FITTING_SHARE = 0.6  # of the near returns must lie on learned surfaces
FOUND_SIGMA_M = 0.7  # of a place that the search has just found
LEAST_SIGMA_M = 0.15  # no place is known better, since successive frames share their errors
LOST_SIGMA_M = 1.5  # a place that is known worse than this is searched for again
ODOMETER_M2_PER_M = 4e-4  # the variance that each metre of the run adds to the place
SHIFT_STEPS = 8  # of a quarter metre, by which the place is tried forward and back
SHIFT_WEIGHT = 15.0  # the number of independent sectors in one frame's signature
DOUBTED_FOR_M = 15.0  # a place that has not fitted for so long is searched for again
LOST_WITHIN_M = 3.0  # the search then looks first so near to it
PROVEN_M = 10.0  # a place that was found is used once it has fitted over so long a run
MOUNT_MEMORY = 20  # frames, over which the sensor's usual offset from the track is averaged
MOUNT_PLAY_M = 0.3  # how far the sensor swings out in a turnout


@dataclass(slots=True)
class Place:
    route: int
    at_m: float  # along it
    variance_m2: float
    doubted_m: float = 0.0  # the run since it last agreed with a frame
    fitted_m: float = 0.0  # the run over which it has agreed with the frames
    under: F64 | None = None  # the track's offset and heading under the sensor, in the last frame that agreed

    @property
    def is_proven(self) -> bool:
        return self.fitted_m >= PROVEN_M


@dataclass(slots=True)
class Whereabouts:
    """All that is remembered of the train's place. It holds only for the line that has this digest."""

    line_digest: str | None = None
    places: list[Place] = field(default_factory=list)
    lost_at: tuple[int, float, float] | None = None  # where to look first: a route, metres along it, within how many
    usual_offset_m: float | None = None  # of the track under the sensor
    speed_mps: float | None = None


class Location(NamedTuple):
    route: str
    chainage_m: float
    sigma_m: float
    axis: Axis
    metres: I64  # of the line, from under the sensor on
    phase: float  # how far into the first of them the sensor stands


class Fix(NamedTuple):
    """What the line adds to one frame."""

    location: Location
    others: list[Location]  # the routes that part from it, while none is set
    is_set: bool = False  # the route was named, and not inferred


class Locator:
    def __init__(self, line: Line, known: Whereabouts) -> None:
        self._line = line
        self._known = known
        self._search = Search(line)
        self._reach_m = LEAST_REACH_M  # of the line that is laid ahead: as far as the sensor has had a return
        # While no proven place fits, the line is used for one thing: `clear_m` stops where it takes a switch.
        self.unproven_parts_m = math.inf

    @timed("line")
    def update(
        self, image: RangeImage, sight: Axis, track_points: F32, motion: Motion, dt_s: float, route: str | None
    ) -> Fix | None:
        """`sight` is the frame's own axis. None unless the place is known, and agrees with this frame."""
        run_m = self._advance(motion, dt_s)
        self.unproven_parts_m = math.inf
        # The search goes on until a place is proven, so that one frame which does not fit costs none of its evidence.
        best = None if self._is_proven else self._search.update(track_points.reshape(3, -1), run_m)
        if best and not self._known.places:
            place = Place(*best, FOUND_SIGMA_M**2, fitted_m=self._credit_m(*best))
            self._known.places = [place] if self._is_on_route(place) else []
        if not self._known.places:
            return None
        self._reach_m = min(max(self._reach_m, int(image.near.max())), REACH_M)
        route = route or self._line.route
        self._branch(route)
        far, near = pick_returns(image.xyz.reshape(3, -1), image.near.reshape(-1))
        proven = []
        for place in self._known.places:
            location = self._locate(place, sight, track_points, far, near)
            if location is None:
                place.doubted_m += max(abs(run_m), 0.2)
                continue
            place.doubted_m = 0.0
            place.fitted_m += abs(run_m)
            if place.is_proven:
                proven.append(location)
        self._keep([place for place in self._known.places if place.doubted_m <= min(place.fitted_m, DOUBTED_FOR_M)])
        if proven:
            return _choose(proven, sight, route)
        self.unproven_parts_m = min(map(self._switch_m, self._known.places), default=math.inf)
        return None

    @property
    def _is_proven(self) -> bool:
        return any(place.is_proven for place in self._known.places)

    def _advance(self, motion: Motion, dt_s: float) -> float:
        """Move each place on, and return by how much."""
        before_mps = self._known.speed_mps
        self._known.speed_mps = motion.speed_mps
        run_m = ((motion.speed_mps or 0.0) + (before_mps or motion.speed_mps or 0.0)) / 2 * dt_s
        sigma_m = (motion.sigma_mps or 0.0) * dt_s + USUAL_ACCELERATION_MPS2 * dt_s**2 / 2
        for place in self._known.places:
            place.at_m += run_m
            place.variance_m2 += ODOMETER_M2_PER_M * abs(run_m) + sigma_m**2
        if not self._is_proven and motion.known_mps is None:  # what was seen before cannot be lined up
            self._search.restart(self._known.lost_at)
        if self._known.lost_at:
            route, at_m, within_m = self._known.lost_at
            self._known.lost_at = route, at_m + run_m, within_m + 2 * sigma_m + 0.01 * abs(run_m)
        self._keep(
            [place for place in self._known.places if place.variance_m2 < LOST_SIGMA_M**2 and self._is_on_route(place)]
        )
        return run_m

    def _credit_m(self, route: int, at_m: float) -> float:
        """A place that is found again where it was lost needs no second proof."""
        lost = self._known.lost_at
        return PROVEN_M if lost and lost[0] == route and abs(lost[1] - at_m) < lost[2] < DOUBTED_FOR_M else 0.0

    def _keep(self, places: list[Place]) -> None:
        if self._is_proven and not places:
            last = self._known.places[0]
            self._known.lost_at = last.route, last.at_m, LOST_WITHIN_M + 2 * math.sqrt(last.variance_m2)
            self._search.restart(self._known.lost_at)
        self._known.places = places

    def _is_on_route(self, place: Place) -> bool:
        """A route is of use while enough of it lies ahead to check the place, or right up to its buffers."""
        if self._is_running_in(place):
            return self._to_buffers_m(place) > 0
        return 0 <= place.at_m < len(self._line.routes[place.route].metres) - TO_M - 2

    def _to_buffers_m(self, place: Place) -> float:
        name, start_m, _ = self._line.routes[place.route]
        end_m = self._line.end_m(name)
        return math.inf if end_m is None else end_m - start_m - place.at_m

    def _is_running_in(self, place: Place) -> bool:
        """So near the buffers, too little of the line is in view to check a proven place in the usual way."""
        return place.is_proven and self._to_buffers_m(place) < RUN_IN_M

    def _ahead(self, place: Place) -> I64:
        return self._line.routes[place.route].metres[int(place.at_m) :][: self._reach_m + 2]

    def _branch(self, route: str | None) -> None:
        """Add the routes that share the track under the train. Of those that share all that is in view, keep one."""
        line = self._line
        places = {place.route: place for place in self._known.places}
        for place in self._known.places:
            for other, at in enumerate(line.positions[:, self._ahead(place)[0]].tolist()):
                if at >= 0 and self._is_on_route(shared := replace(place, route=other, at_m=at + place.at_m % 1)):
                    places[other] = shared
        set_first = sorted(places.values(), key=lambda place: (line.routes[place.route].name != route, place.route))
        self._known.places = list({self._ahead(place).tobytes(): place for place in reversed(set_first)}.values())[::-1]

    def _locate(self, place: Place, sight: Axis, track_points: F32, far: F32, near: F32) -> Location | None:
        """Lay the line into the frame from this place, and correct the place. None if the frame does not agree."""
        metres = self._ahead(place)
        phase = place.at_m % 1
        frames = frames_along(self._line.metres.turns[metres], phase)
        if self._is_running_in(place):
            axis = self._fit_by_the_buffers(place, frames, sight, far, track_points)
        else:
            axis = self._fit_by_the_surroundings(place, frames, sight, far, near)
        name, start_m, _ = self._line.routes[place.route]
        sigma_m = math.sqrt(place.variance_m2)
        return axis and Location(name, start_m + place.at_m, sigma_m, sharpened(axis, sight), metres, phase)

    def _fit_by_the_surroundings(self, place: Place, frames: F64, sight: Axis, far: F32, near: F32) -> Axis | None:
        known = self._line.metres
        metres = self._ahead(place)
        parting = bool(known.parting[metres[0]])
        anchor = _anchor_as_before(sight, place.under) if parting else _anchor_on_rails(frames, sight, ANCHOR_M)
        fit = fit_line(moved(frames, anchor), known.surroundings, metres, place.at_m % 1, far, self._drifts(metres))
        if fit.near_share < FITTING_SHARE or fit.axis.trusted_m < TO_M:
            return None
        place.under = fit.axis.frames[0, (ORIGIN, AHEAD), Y]
        offset_m = float(place.under[0])
        usual_m = offset_m if self._known.usual_offset_m is None else self._known.usual_offset_m
        if self._line.gauge_m and self._is_ruled_out(fit.axis, sight, metres, offset_m - usual_m):
            return None
        if not parting:
            self._known.usual_offset_m = usual_m + (offset_m - usual_m) / MOUNT_MEMORY
        self._refine(place, in_track_frame(fit.axis.frames[: 2 * TO_M], near), metres)
        return fit.axis

    def _drifts(self, metres: I64) -> tuple[Drift, Drift]:
        parting = self._line.metres.parting[metres]
        if not self._line.gauge_m:
            return IN_A_STREET
        return IN_A_TURNOUT if parting[0] else BEFORE_A_TURNOUT if parting.any() else ON_RAILS

    def _is_ruled_out(self, axis: Axis, sight: Axis, metres: I64, swing_m: float) -> bool:
        """By the frame's own axis; or in a turnout, where that may be the wrong one, by the sensor's swing aside."""
        parting = self._line.metres.parting[metres]
        contradicted_m = contradicted_at_m(axis, sight)
        # The frame's own far axis may follow a wall that slants. It gives way only to surroundings that confirm more.
        # Past a switch it follows the straight road, which says nothing against the other route.
        disputed = contradicted_m < math.inf and not parting[: int(contradicted_m) + 1].any()
        if disputed and axis.trusted_m < min(sight.trusted_m, len(axis.points)) - TO_M:
            return True
        return abs(swing_m) > MOUNT_PLAY_M if parting[0] else contradicted_m < TO_M

    def _fit_by_the_buffers(self, place: Place, frames: F64, sight: Axis, far: F32, track_points: F32) -> Axis | None:
        """On the last metres, the range of the buffers gives the place."""
        expected_m = self._to_buffers_m(place)
        # The frame's own axis runs on through the buffers, on no evidence. So anchor the line where rails still show.
        laid = moved(frames, _anchor_on_rails(frames, sight, int(min(ANCHOR_M, expected_m / 2))))
        fit = fit_line(laid, self._line.metres.surroundings, self._ahead(place), place.at_m % 1, far, RUNNING_IN)
        if fit.near_share < FITTING_SHARE and expected_m > FROM_M and len(self._known.places) > 1:
            return None  # the train may have taken another route at a switch just before the buffers
        within_m = FOUND_SIGMA_M + 2 * math.sqrt(place.variance_m2)
        seen_m = buffers_seen_m(track_points.reshape(3, -1), expected_m, within_m)
        if seen_m is not None:
            gain = place.variance_m2 / (place.variance_m2 + FOUND_SIGMA_M**2)
            place.at_m += gain * (expected_m - seen_m)
            place.variance_m2 = max((1 - gain) * place.variance_m2, LEAST_SIGMA_M**2)
        return replace(fit.axis, trusted_m=len(frames) - 1.0, likely_m=0.0)

    def _refine(self, place: Place, points: F32, metres: I64) -> None:
        """The mean and variance of the place, over all shifts along the line."""
        steps = (TO_M - FROM_M) * STEPS + 2 * SHIFT_STEPS
        from_m = FROM_M - place.at_m % 1 - SHIFT_STEPS / STEPS
        fine = nearest_by_sector(points, from_m, steps, 1 / STEPS)
        costs = costs_by_shift(fine, self._line.metres.signature, metres[FROM_M:TO_M], SHIFT_STEPS)
        shifts_m = np.arange(-SHIFT_STEPS, SHIFT_STEPS + 1) / STEPS
        weights = np.exp(-SHIFT_WEIGHT * (costs - costs.min()) - shifts_m**2 / (2 * place.variance_m2))
        mean_m = float(weights @ shifts_m / weights.sum())
        place.at_m = max(place.at_m + mean_m, 0.0)
        place.variance_m2 = max(float(weights @ (shifts_m - mean_m) ** 2 / weights.sum()), LEAST_SIGMA_M**2)

    def _switch_m(self, place: Place) -> float:
        """Where the route next leaves the straight road. The metres are marked from where that came into view."""
        parting = self._line.metres.parting[self._ahead(place)]
        starts = np.flatnonzero(parting[1:] & ~parting[:-1])
        return float(starts[0] + PARTING_MARGIN + TO_M) if len(starts) else math.inf


def _choose(locations: list[Location], sight: Axis, route: str | None) -> Fix:
    """The route that is set; else the one that the frame's own axis follows farthest, so no brake comes later."""
    if chosen := next((location for location in locations if location.route == route), None):
        return Fix(chosen, [], is_set=True)
    first, *others = sorted(locations, key=lambda one: (-parts_at_m(one.axis, sight), -one.axis.trusted_m))
    shared = min(len(one.metres) for one in locations)  # a route that only ends sooner does not part
    return Fix(first, [one for one in others if (one.metres[:shared] != first.metres[:shared]).any()])


def _anchor_on_rails(frames: F64, sight: Axis, at_m: int) -> F64:
    """The track's frame under the sensor, such that the line meets the frame's own axis `at_m` ahead."""
    at_m = min(at_m, len(sight.points) - 1)
    return moved(inverse(frames[at_m])[None], sight.frames[at_m])[0]


def _anchor_as_before(sight: Axis, before: F64 | None) -> F64:
    """The track's frame under the sensor in a turnout, where the rails that show may be the wrong ones."""
    under = sight.frames[0].copy()
    if before is not None:
        under[ORIGIN, Y], under[AHEAD, Y] = before
        under[LEFT] = np.cross(under[UPWARD], under[AHEAD])
        under[LEFT] /= np.linalg.norm(under[LEFT])
        under[AHEAD] = np.cross(under[LEFT], under[UPWARD])
    return under
