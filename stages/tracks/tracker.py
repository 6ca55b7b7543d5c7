"""Follow detections from frame to frame, and add up the evidence that each intrudes."""

import math
from dataclasses import dataclass
from itertools import count

from ..axis.switches import STANDING_M, Routes
from ..core.axis import Axis
from ..core.envelope import Envelope
from ..core.timing import timed
from ..echoes.dust import CLOUD_M, LOOSE_RETURNS, persistence
from ..visibility.sight import Visibility
from .detector import Detection
from .kalman import KalmanFilter1D

CONFIRMED = 9.0  # evidence; more than any one frame can give
DOUBTFUL = 5.5
POSSIBLE = 1.0
EVIDENCE_MEMORY_S = 0.7
HOLD_S = 1.0  # a far or small intruder can fall between the rays for this long
BLIND_HOLD_S = 3.0  # and this is how long one is carried along while nothing at all is seen
LEFT_S = 0.25  # seen outside the envelope for this long, it has left
FORGET_S = 0.45  # for anything that is not an intruder
LISTED_FROM_HITS = 2

WALKING_MPS, DRIVING_MPS = 1.5, 12.0  # sigmas of a new object's speed
VEHICLE_RETURNS = 12  # anything with fewer is too small, or too far, to be told from frame to frame if it were fast
APART_M = 0.5  # sideways, and twice that along, between two objects
DOUBTFUL_AXIS_M, TALL_M = 0.2, 2.3  # with such a sigma, what is taller than a person is a mast or a tree
ENTERING_S = 1.0
UNDER_THE_NOSE_M = 2.5
STANDING_MPS = 0.1


@dataclass(slots=True)
class TrackedObject:
    id: int
    seen: Detection  # the latest sighting
    along: KalmanFilter1D  # the gap to its near face
    aside: KalmanFilter1D
    hits: int = 0
    evidence: float = 0.0
    intrudes: bool = False
    entering: bool = False
    on_other_route: bool = False  # of a facing switch ahead
    unseen_s: float = 0.0
    outside_s: float = 0.0

    @property
    def distance_m(self) -> float:
        return self.seen.distance_m if self.unseen_s == 0 else self.along.value

    @property
    def listed(self) -> bool:
        in_view = self.hits >= LISTED_FROM_HITS and self.seen.returns >= 3 and self.unseen_s < LEFT_S
        return self.intrudes or self.evidence >= DOUBTFUL or in_view

    @property
    def is_loose(self) -> bool:
        """A return or two, well inside the envelope, that nothing has borne out."""
        return self.seen.returns <= LOOSE_RETURNS and self.seen.evidence > POSSIBLE and self.hits <= 2

    def gating_distance(self, detection: Detection, sigma_y_m: float) -> float:
        """Below 1 if the detection may be this object, or a part of it."""
        gap = detection.distance_m - self.along.value
        beyond = max(-gap, gap - (self.seen.length_m if self.intrudes else 0.0))
        along = beyond / (0.6 + 3 * math.sqrt(self.along.variance))
        widths = (detection.left_m - detection.right_m + self.seen.left_m - self.seen.right_m) / 2
        aside = abs(detection.offset_m - self.aside.value) / (widths + 0.4 + 2 * sigma_y_m)
        return max(along, aside) + 0.01 * abs(gap)


class Tracker:
    def __init__(self, envelope: Envelope, top_speed_mps: float, over_frames: bool) -> None:
        self._envelope, self._top_speed_mps, self._over_frames = envelope, top_speed_mps, over_frames
        self._ids = count(1)
        self._speed_mps: float | None = None
        self.tracks: list[TrackedObject] = []

    def forget(self) -> None:
        self.tracks, self._speed_mps = [], None

    def coast(self, dt_s: float) -> list[TrackedObject]:
        """Carry the intruders through a frame that shows nothing."""
        self._predict(dt_s)
        self.tracks = [t for t in self.tracks if t.intrudes and t.unseen_s < BLIND_HOLD_S and t.along.value > 0]
        return self.tracks

    @timed("tracks")
    def update(
        self,
        detections: list[Detection],
        axis: Axis,
        speed_mps: float | None,
        dt_s: float,
        visibility: Visibility,
        routes: Routes,
    ) -> list[TrackedObject]:
        if speed_mps is not None and self._speed_mps is not None:
            for tracked in self.tracks:  # so that one which is out of view stops when the train does
                tracked.along.rate -= speed_mps - self._speed_mps
        self._speed_mps = speed_mps
        self._predict(dt_s)
        sightings: dict[int, Detection] = {}
        for detection in detections:
            tracked = self._associate(detection, _at(axis, detection.distance_m), sightings)
            if tracked := tracked or self._start(detection, speed_mps):
                sightings[tracked.id] = (
                    sightings[tracked.id].joined(detection) if tracked.id in sightings else detection
                )
        for tracked in self.tracks:
            if tracked.id in sightings:
                self._see(tracked, sightings[tracked.id], _at(axis, tracked.along.value), dt_s)
        self.tracks = [tracked for tracked in self.tracks if self._keep_alive(tracked, axis, visibility)]
        for tracked in self.tracks:
            self._classify(tracked, routes)
        return self.tracks

    def _predict(self, dt_s: float) -> None:
        kept = math.exp(-dt_s / EVIDENCE_MEMORY_S) if self._over_frames else 0.0
        for tracked in self.tracks:
            if tracked.unseen_s > 0:  # a guess sideways would soon carry it anywhere
                tracked.aside.rate = 0.0
            tracked.along.predict(dt_s)
            tracked.aside.predict(dt_s)
            tracked.evidence *= kept
            tracked.unseen_s += dt_s
            tracked.entering &= tracked.unseen_s < LEFT_S

    def _associate(
        self, detection: Detection, sigma_y_m: float, sightings: dict[int, Detection]
    ) -> TrackedObject | None:
        best, least = None, 1.0
        for tracked in self.tracks:
            if abs(tracked.along.value - detection.distance_m) < 10 + tracked.seen.length_m:
                if tracked.id in sightings and _stands_apart(detection, sightings[tracked.id]):
                    continue  # or one large object would grow, and swallow all that stands around it
                gating_distance = tracked.gating_distance(detection, sigma_y_m)
                if (
                    gating_distance < 1
                    and (rank := gating_distance - tracked.intrudes - tracked.evidence / CONFIRMED) < least
                ):
                    best, least = tracked, rank
        return best

    def _start(self, detection: Detection, speed_mps: float | None) -> TrackedObject | None:
        if detection.touching and not detection.evidence and detection.returns < 4:
            return None
        sigma_mps = DRIVING_MPS if detection.returns >= VEHICLE_RETURNS else WALKING_MPS
        if speed_mps is None:
            speed_mps, sigma_mps = self._top_speed_mps / 2, math.hypot(sigma_mps, self._top_speed_mps / 2)
        along = KalmanFilter1D(detection.distance_m, -speed_mps, 0.15**2, sigma_mps**2)
        tracked = TrackedObject(next(self._ids), detection, along, KalmanFilter1D(detection.offset_m, 0.0, 0.3**2, 1.0))
        self.tracks.append(tracked)
        return tracked

    def _see(self, tracked: TrackedObject, seen: Detection, sigma_y_m: float, dt_s: float) -> None:
        evidence = seen.evidence * self._discount(tracked, seen, sigma_y_m)
        tracked.along.correct(seen.distance_m, 0.1 + 0.001 * seen.distance_m)
        # The centre jumps when another part of the object comes into view.
        regrown_m = abs((seen.left_m - seen.right_m) - (tracked.seen.left_m - tracked.seen.right_m))
        tracked.aside.correct(seen.offset_m, 0.05 + 0.001 * seen.distance_m + 2 * sigma_y_m + regrown_m)
        tracked.seen, tracked.unseen_s = seen, 0.0
        tracked.hits += 1
        tracked.evidence += evidence if self._over_frames else evidence * CONFIRMED / DOUBTFUL
        tracked.outside_s = 0.0 if seen.touching else tracked.outside_s + dt_s
        if tracked.outside_s > LEFT_S:
            tracked.intrudes, tracked.evidence = False, 0.0
        elif tracked.evidence >= CONFIRMED:
            tracked.intrudes = True
        elif tracked.evidence < POSSIBLE and tracked.hits > 1 and not seen.evidence:
            tracked.intrudes = False
        tracked.entering = not tracked.intrudes and self._is_entering(tracked)

    def _discount(self, tracked: TrackedObject, seen: Detection, sigma_y_m: float) -> float:
        """Discount evidence that a mast or dust could explain."""
        if sigma_y_m > DOUBTFUL_AXIS_M and seen.top_m > TALL_M:
            return 0.0
        if seen.returns > LOOSE_RETURNS:
            return 1.0
        loose_neighbours = sum(
            other is not tracked and other.is_loose and abs(other.along.value - seen.distance_m) < CLOUD_M
            for other in self.tracks
        )
        return persistence(seen.distance_m - tracked.along.value, tracked.along.variance, loose_neighbours)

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
        gap_m = min(abs(tracked.seen.left_m), abs(tracked.seen.right_m)) - self._envelope.widest_m
        certain = tracked.hits >= 5 and inward_mps > max(0.5, 1.5 * math.sqrt(tracked.aside.rate_variance))
        seen = tracked.seen
        could_walk = (
            seen.returns >= 6
            and seen.top_m - seen.bottom_m > 0.4
            and seen.length_m < 3 * (seen.left_m - seen.right_m) + 0.5
        )
        return certain and could_walk and gap_m < inward_mps * ENTERING_S

    def _keep_alive(self, tracked: TrackedObject, axis: Axis, visibility: Visibility) -> bool:
        if not tracked.intrudes:
            return tracked.unseen_s < (HOLD_S if tracked.evidence >= POSSIBLE else FORGET_S) and tracked.along.value > 0
        below_sensor_m = -axis.points[0, 2] - tracked.seen.top_m
        out_of_view = tracked.along.value < max(UNDER_THE_NOSE_M, 1.0 + below_sensor_m / visibility.lowest_slope)
        if out_of_view and tracked.unseen_s > 0 and self._speed_mps is not None:
            tracked.along.rate = -self._speed_mps if abs(self._speed_mps) > STANDING_MPS else 0.0
        return tracked.distance_m > 0 and (
            tracked.unseen_s < (BLIND_HOLD_S if visibility.blind else HOLD_S) or out_of_view
        )


def _stands_apart(detection: Detection, other: Detection) -> bool:
    """A few returns in the envelope may be the grazed side of something long, and so a part of it."""
    both = detection.joined(other)
    along_m = both.length_m - detection.length_m - other.length_m
    aside_m = max(detection.right_m - other.left_m, other.right_m - detection.left_m)
    distinct = detection.returns >= VEHICLE_RETURNS or not detection.touching
    return distinct and max(along_m / 2, aside_m) > APART_M


def _at(axis: Axis, distance_m: float) -> float:
    return float(axis.sigma_y_m[min(max(int(distance_m), 0), len(axis.sigma_y_m) - 1)])
