"""Follow detections from frame to frame, and add up the evidence that each intrudes.

An intruder ends only by evidence: it is seen to leave, its place is seen free, the train has passed it, or an operator
acknowledges it. No timer, bad frame or clock ends one.
"""

import math
from itertools import count

from ..axis.switches import STANDING_M, Routes
from ..core.axis import Axis
from ..core.envelope import Envelope
from ..core.motion import Motion
from ..core.physics import LONGEST_GAP_S, PERSON_DEPTH_M
from ..core.timing import timed
from ..echoes.dust import CLOUD_M, LOOSE_RETURNS, persistence
from ..visibility.visibility import Visibility
from .detector import MOST_PER_RETURN, TALL_M, Detection
from .kalman import KalmanFilter1D
from .objects import COAST_S, CONFIRMED, DOUBTFUL, LISTED_FOR_S, POSSIBLE, TrackedObject

EVIDENCE_MEMORY_S = 0.7  # the axis's error changes within this time, so older evidence is of another place
ABSENT = 9.0  # three rays by three through its place in one frame, or one ray in nine frames
LEFT_S = 0.25  # seen outside the envelope for this long, it has left
POSSIBLE_FOR_S, FORGET_S = 1.0, 0.45  # how long an unseen object that is no intruder lasts, with evidence and without

WALKING_MPS, DRIVING_MPS = 1.5, 12.0  # sigmas of a new object's speed
VEHICLE_RETURNS = 12  # anything with fewer is too small, or too far, to be told from frame to frame if it were fast
APART_M = 0.5  # sideways, and twice that along, between two objects
MAST_SIGMAS = 5.0  # of the axis: its errors have long tails, and reach a mast about so often
ENTERING_S = 1.0  # how far ahead a walker's course is worth extrapolating
STANDING_MPS = 0.1  # the speed's noise at a standstill, which must not carry the train past anything
MOST_DRIFT_M = 5.0  # the sigma of a held intruder's place grows no further, or any other object would fit it


class Tracker:
    def __init__(self, envelope: Envelope, top_speed_mps: float, over_frames: bool) -> None:
        self._envelope, self._top_speed_mps, self._over_frames = envelope, top_speed_mps, over_frames
        self._ids = count(1)
        self._speed_mps: float | None = None
        self.axis: Axis | None = None
        self.objects: list[TrackedObject] = []

    def beside(self) -> "Tracker":
        """An empty one for another route, whose ids differ from this one's."""
        other = Tracker(self._envelope, self._top_speed_mps, self._over_frames)
        other._ids = self._ids
        return other

    def take_over(self, other: "Tracker") -> None:
        self.objects, self.axis, self._ids, self._speed_mps = other.objects, other.axis, other._ids, other._speed_mps

    def coast(self, motion: Motion, dt_s: float) -> None:
        """Carry the objects through a frame that shows nothing."""
        self._predict(motion, dt_s)
        self.objects = [tracked for tracked in self.objects if self._keep_alive(tracked)]

    @timed("tracks")
    def update(
        self, detections: list[Detection], visibility: Visibility, routes: Routes, motion: Motion, dt_s: float
    ) -> None:
        axis = visibility.axis
        self._predict(motion, dt_s)
        if axis.source == "path":
            self._steer(axis, motion, dt_s)
        self.axis = axis
        sightings: dict[int, Detection] = {}
        for detection in detections:
            tracked = self._associate(detection, _at(axis, detection.distance_m), sightings)
            if tracked := tracked or self._start(detection, motion):
                sightings[tracked.id] = (
                    sightings[tracked.id].joined(detection) if tracked.id in sightings else detection
                )
        for tracked in self.objects:
            if tracked.id in sightings:
                self._correct(tracked, sightings[tracked.id], axis, dt_s)
        # An intruder that moved while it was hidden comes back as a new object, which takes a frame to confirm.
        if not any(t.in_view and t.hits == 1 and t.evidence >= DOUBTFUL and not t.intrudes for t in self.objects):
            for tracked in self.objects:
                if tracked.intrudes and not tracked.in_view:
                    tracked.absence += self._rays_through(tracked, visibility) ** 2
        self.objects = [tracked for tracked in self.objects if self._keep_alive(tracked)]
        for tracked in self.objects:
            self._classify(tracked, routes)

    def acknowledge(self, also_unseen_s: float = 0.0) -> list[TrackedObject]:
        """Drop the intruders that are only remembered, and return them."""
        held = [t for t in self.objects if t.intrudes and t.unseen_s + also_unseen_s > COAST_S]
        self.objects = [tracked for tracked in self.objects if tracked not in held]
        return held

    def _predict(self, motion: Motion, dt_s: float) -> None:
        kept = math.exp(-dt_s / EVIDENCE_MEMORY_S) if self._over_frames else 0.0
        speed_mps, before_mps = motion.known_mps, self._speed_mps
        self._speed_mps = speed_mps
        measured = motion.source != "carried" and dt_s <= LONGEST_GAP_S
        for tracked in self.objects:
            along, before_m = tracked.along, tracked.along.value
            unbraked_m = before_m + min(along.rate, 0.0) * dt_s
            if speed_mps is not None and before_mps is not None:
                along.rate -= speed_mps - before_mps
            if not tracked.in_view:  # a guess sideways would soon carry it anywhere
                tracked.aside.rate = 0.0
            tracked.in_view, tracked.unseen_s = False, tracked.unseen_s + dt_s
            if tracked.is_held:
                _dead_reckon(along, motion, dt_s)
            else:
                along.predict(dt_s)
                tracked.aside.predict(dt_s)
            if measured or along.value > before_m:
                tracked.farthest_m += along.value - before_m
            if tracked.intrudes:  # only measured travel passes one; in a gap, the train may have braked late
                nearest_m = along.value if measured else min(along.value, unbraked_m)
                along.value = min(max(nearest_m, 0.0), tracked.farthest_m)
            tracked.evidence *= kept
            tracked.entering &= tracked.unseen_s < LISTED_FOR_S

    def _steer(self, axis: Axis, motion: Motion, dt_s: float) -> None:
        """Objects stay where they are when the vehicle steers, and one that its path has left intrudes no more."""
        if self.axis is None or motion.known_mps is None or motion.yaw_rate_dps is None:
            return
        run_m, turn_rad = motion.known_mps * dt_s, math.radians(motion.yaw_rate_dps) * dt_s
        for tracked in self.objects:
            x, y, _ = self.axis.point(tracked.along.value + run_m, tracked.aside.value, 0.0)
            x, y = x - run_m, y - run_m * (motion.steer.heading_rad + turn_rad / 2)
            moved_m = axis.left_of(x + turn_rad * y, y - turn_rad * x) - tracked.aside.value
            tracked.aside.value += moved_m
            tracked.seen = seen = tracked.seen.moved(moved_m)
            if self._envelope.gap_m(seen.right_m, seen.left_m) > _at(axis, tracked.distance_m) / 2:
                tracked.intrudes, tracked.evidence = False, 0.0

    def _associate(
        self, detection: Detection, sigma_y_m: float, sightings: dict[int, Detection]
    ) -> TrackedObject | None:
        best, least = None, 1.0
        for tracked in self.objects:
            if tracked.intrudes or abs(tracked.along.value - detection.distance_m) < 10 + tracked.seen.length_m:
                if tracked.id in sightings and _stands_apart(detection, sightings[tracked.id]):
                    continue  # or one large object would grow, and swallow all that stands around it
                distance = tracked.gating_distance(detection, sigma_y_m)
                if distance < 1 and (rank := distance - tracked.intrudes - tracked.evidence / CONFIRMED) < least:
                    best, least = tracked, rank
        return best

    def _start(self, detection: Detection, motion: Motion) -> TrackedObject | None:
        if detection.touching and not detection.evidence and detection.returns < 4:
            return None
        sigma_mps = DRIVING_MPS if detection.returns >= VEHICLE_RETURNS else WALKING_MPS
        if motion.known_mps is None or motion.source == "wheels":  # an odometer can stick
            sigma_mps = math.hypot(sigma_mps, self._top_speed_mps / 2)
        speed_mps = self._top_speed_mps / 2 if motion.known_mps is None else motion.known_mps
        along = KalmanFilter1D(detection.distance_m, -speed_mps, 0.15**2, sigma_mps**2)
        aside = KalmanFilter1D(detection.offset_m, 0.0, 0.3**2, 1.0)
        self.objects.append(TrackedObject(next(self._ids), detection, along, aside, detection.distance_m))
        return self.objects[-1]

    def _correct(self, tracked: TrackedObject, seen: Detection, axis: Axis, dt_s: float) -> None:
        sigma_y_m = _at(axis, seen.distance_m)
        if tracked.is_held:  # its place was reckoned, so the miss says nothing of its speed
            tracked.along = KalmanFilter1D(seen.distance_m, tracked.along.rate, 0.15**2, WALKING_MPS**2)
        tracked.tallest_m = max(tracked.tallest_m, seen.top_m)
        evidence = seen.evidence * self._discount(tracked, seen, sigma_y_m)
        tracked.along.correct(seen.distance_m, 0.1 + 0.001 * seen.distance_m)
        # The centre jumps when another part of the object comes into view.
        regrown_m = abs((seen.left_m - seen.right_m) - (tracked.seen.left_m - tracked.seen.right_m))
        tracked.aside.correct(seen.offset_m, 0.05 + 0.001 * seen.distance_m + 2 * sigma_y_m + regrown_m)
        if sigma_y_m > APART_M / 2 and axis.source != "path":  # too uncertain to overrule the earlier frames
            seen = seen.moved(tracked.aside.value - seen.offset_m)
        tracked.seen, tracked.farthest_m = seen, tracked.along.value
        tracked.in_view, tracked.unseen_s, tracked.absence = True, 0.0, 0.0
        tracked.hits += 1
        tracked.evidence += evidence if self._over_frames else evidence * CONFIRMED / DOUBTFUL
        tracked.outside_s = 0.0 if seen.touching else tracked.outside_s + min(dt_s, LEFT_S)
        only_grazes = tracked.evidence < POSSIBLE and not seen.evidence and seen.distance_m < axis.trusted_m
        if tracked.outside_s > LEFT_S:
            tracked.intrudes, tracked.evidence = False, 0.0
        else:
            tracked.intrudes = tracked.evidence >= CONFIRMED or (tracked.intrudes and not only_grazes)
        tracked.entering = not tracked.intrudes and self._is_entering(tracked)

    def _discount(self, tracked: TrackedObject, seen: Detection, sigma_y_m: float) -> float:
        """Discount evidence that a mast, dust or a bird could explain."""
        # A wrong axis brings a mast into the envelope, but not what is wider than its error.
        width = (seen.left_m - seen.right_m + PERSON_DEPTH_M) / (MAST_SIGMAS * sigma_y_m)
        no_mast = min(width, 1.0) ** 2 if tracked.tallest_m > TALL_M else 1.0
        if seen.returns > LOOSE_RETURNS and not seen.is_fleeting:
            return no_mast
        loose_neighbours = sum(
            other is not tracked and other.is_loose and abs(other.along.value - seen.distance_m) < CLOUD_M
            for other in self.objects
        )
        aside_m = max(seen.right_m - tracked.seen.left_m, tracked.seen.right_m - seen.left_m, 0.0)
        miss_m = math.hypot(seen.distance_m - tracked.along.value, max(aside_m - 2 * sigma_y_m, 0.0))
        stays = persistence(miss_m, tracked.along.variance, loose_neighbours)
        return no_mast * stays * (1.0 if tracked.hits else min(MOST_PER_RETURN / max(seen.evidence, 1.0), 1.0))

    def _classify(self, tracked: TrackedObject, routes: Routes) -> None:
        """Mark what stands on the other route, and acquit what stands on the one that the train has left."""
        if tracked.distance_m > routes.axis_ends_m:
            tracked.intrudes, tracked.evidence = False, 0.0
        stands = tracked.listed and STANDING_M < tracked.seen.top_m < TALL_M
        tracked.on_other_route = stands and routes.is_on_other(
            tracked.distance_m, tracked.seen.offset_m, self._envelope.widest_m
        )

    def _is_entering(self, tracked: TrackedObject) -> bool:
        inward_mps = -math.copysign(1.0, tracked.aside.value) * tracked.aside.rate
        gap_m = self._envelope.gap_m(tracked.seen.right_m, tracked.seen.left_m)
        certain = tracked.hits >= 5 and inward_mps > max(0.5, 1.5 * math.sqrt(tracked.aside.rate_variance))
        seen = tracked.seen
        could_walk = (
            seen.returns >= 6
            and seen.top_m - seen.bottom_m > 0.4
            and seen.length_m < 3 * (seen.left_m - seen.right_m) + 0.5
        )
        return certain and could_walk and gap_m < inward_mps * ENTERING_S

    def _rays_through(self, tracked: TrackedObject, visibility: Visibility) -> int:
        """Through its place; or, if it was last seen just outside the envelope, where it would step back in."""
        seen, (left_m, right_m) = tracked.seen, self._envelope.sides_at(tracked.seen.bottom_m)
        if not seen.touching:
            seen = seen.moved(min(left_m - seen.left_m, 0.0) + max(-right_m - seen.right_m, 0.0))
        far_m = tracked.farthest_m + PERSON_DEPTH_M + 2 * math.sqrt(tracked.along.variance)
        outline = seen.right_m, seen.left_m, seen.bottom_m, seen.top_m
        return visibility.rays_through(tracked.along.value, far_m, outline)

    def _keep_alive(self, tracked: TrackedObject) -> bool:
        if tracked.intrudes:
            return tracked.absence < ABSENT and (tracked.in_view or tracked.farthest_m > 0)
        return (
            tracked.unseen_s < (POSSIBLE_FOR_S if tracked.evidence >= POSSIBLE else FORGET_S)
            and tracked.along.value > 0
        )


def _dead_reckon(along: KalmanFilter1D, motion: Motion, dt_s: float) -> None:
    """For an object that stands still. While the train's speed was never known, the gap closes as it last did."""
    if motion.speed_mps is not None:
        along.rate = -motion.speed_mps if abs(motion.speed_mps) > STANDING_MPS else 0.0
    if along.rate:
        along.value += along.rate * dt_s
        along.variance = min(math.sqrt(along.variance) + (motion.sigma_mps or WALKING_MPS) * dt_s, MOST_DRIFT_M) ** 2


def _stands_apart(detection: Detection, other: Detection) -> bool:
    """A few returns in the envelope may be the grazed side of something long, and so a part of it."""
    both = detection.joined(other)
    along_m = both.length_m - detection.length_m - other.length_m
    aside_m = max(detection.right_m - other.left_m, other.right_m - detection.left_m)
    distinct = detection.returns >= VEHICLE_RETURNS or not detection.touching
    return distinct and max(along_m / 2, aside_m) > APART_M


def _at(axis: Axis, distance_m: float) -> float:
    return float(axis.sigma_y_m[min(max(int(distance_m), 0), len(axis.sigma_y_m) - 1)])
