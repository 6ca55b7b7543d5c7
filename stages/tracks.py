"""Follow candidates from frame to frame, and add up the evidence that each intrudes."""

import math
from dataclasses import dataclass
from itertools import count

from .axis import Axis
from .candidates import Candidate
from .envelope import Envelope
from .haze import CLOUD_M
from .sight import Sight

CONFIRMED = 9.0  # evidence; more than any one frame can give
DOUBTFUL = 5.5
POSSIBLE = 1.0
EVIDENCE_MEMORY_S = 0.7
HOLD_S = 1.0  # a far or small intruder can fall between the rays for this long
BLIND_HOLD_S = 3.0  # and this is how long one is carried along while nothing at all is seen
LEFT_S = 0.25  # seen outside the envelope for this long, it has left
FORGET_S = 0.45  # for anything that is not an intruder
LISTED_FROM_HITS = 2

ACCELERATION_MPS2 = 2.5  # of the gap, and sideways
WALKING_MPS, DRIVING_MPS = 1.5, 12.0  # sigmas of a new track's speed
VEHICLE_RETURNS = 12  # anything with fewer is too small, or too far, to be told from frame to frame if it were fast
LOOSE_RETURNS = 2  # so few may be dust, which shows in many such tracks and never in the same place
BODY_DEPTH_M = 0.25
APART_M = 0.5  # sideways, and twice that along, between two objects
DOUBTFUL_AXIS_M, TALL_M = 0.2, 2.3  # with such a sigma, what is taller than a person is a mast or a tree
ENTERING_S = 1.0
UNDER_THE_NOSE_M = 2.5
STANDING_MPS = 0.1


@dataclass(slots=True)
class Moving:
    """A Kalman filter for one coordinate at a steady rate."""

    value: float
    rate: float
    variance: float
    rate_variance: float
    covariance: float = 0.0

    def predict(self, dt_s: float) -> None:
        self.value += self.rate * dt_s
        self.variance += dt_s * (2 * self.covariance + dt_s * self.rate_variance)
        self.covariance += dt_s * self.rate_variance
        self.rate_variance += (ACCELERATION_MPS2 * dt_s) ** 2

    def correct(self, measured: float, sigma: float) -> None:
        total, error = self.variance + sigma**2, measured - self.value
        self.value += self.variance / total * error
        self.rate += self.covariance / total * error
        self.rate_variance -= self.covariance**2 / total
        self.covariance *= sigma**2 / total
        self.variance *= sigma**2 / total


@dataclass(slots=True)
class Track:
    id: int
    seen: Candidate  # the latest sighting
    along: Moving  # the gap to its near face
    aside: Moving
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

    def mismatch(self, candidate: Candidate, sigma_y_m: float) -> float:
        """Below 1 if the candidate may be this object, or a part of it."""
        gap = candidate.distance_m - self.along.value
        beyond = max(-gap, gap - (self.seen.length_m if self.intrudes else 0.0))
        along = beyond / (0.6 + 3 * math.sqrt(self.along.variance))
        widths = (candidate.left_m - candidate.right_m + self.seen.left_m - self.seen.right_m) / 2
        aside = abs(candidate.offset_m - self.aside.value) / (widths + 0.4 + 2 * sigma_y_m)
        return max(along, aside) + 0.01 * abs(gap)


class Tracker:
    def __init__(self, envelope: Envelope, top_speed_mps: float, over_frames: bool) -> None:
        self._envelope, self._top_speed_mps, self._over_frames = envelope, top_speed_mps, over_frames
        self._ids = count(1)
        self._speed_mps: float | None = None
        self.tracks: list[Track] = []

    def forget(self) -> None:
        self.tracks, self._speed_mps = [], None

    def coast(self, dt_s: float) -> list[Track]:
        """Carry the intruders through a frame that shows nothing."""
        self._predict(dt_s)
        self.tracks = [t for t in self.tracks if t.intrudes and t.unseen_s < BLIND_HOLD_S and t.along.value > 0]
        return self.tracks

    def update(
        self, candidates: list[Candidate], axis: Axis, speed_mps: float | None, dt_s: float, sight: Sight
    ) -> list[Track]:
        if speed_mps is not None and self._speed_mps is not None:
            for track in self.tracks:  # so that one which is out of view stops when the train does
                track.along.rate -= speed_mps - self._speed_mps
        self._speed_mps = speed_mps
        self._predict(dt_s)
        sightings: dict[int, Candidate] = {}
        for candidate in candidates:
            track = self._owner(candidate, _at(axis, candidate.distance_m), sightings)
            if track := track or self._start(candidate, speed_mps):
                sightings[track.id] = sightings[track.id].joined(candidate) if track.id in sightings else candidate
        for track in self.tracks:
            if track.id in sightings:
                self._see(track, sightings[track.id], _at(axis, track.along.value), dt_s)
        self.tracks = [track for track in self.tracks if self._lives(track, axis, sight)]
        return self.tracks

    def _predict(self, dt_s: float) -> None:
        kept = math.exp(-dt_s / EVIDENCE_MEMORY_S) if self._over_frames else 0.0
        for track in self.tracks:
            if track.unseen_s > 0:  # a guess sideways would soon carry it anywhere
                track.aside.rate = 0.0
            track.along.predict(dt_s)
            track.aside.predict(dt_s)
            track.evidence *= kept
            track.unseen_s += dt_s
            track.entering &= track.unseen_s < LEFT_S

    def _owner(self, candidate: Candidate, sigma_y_m: float, sightings: dict[int, Candidate]) -> Track | None:
        best, least = None, 1.0
        for track in self.tracks:
            if abs(track.along.value - candidate.distance_m) < 10 + track.seen.length_m:
                if track.id in sightings and _stands_apart(candidate, sightings[track.id]):
                    continue  # or one large track would grow, and swallow all that stands around it
                mismatch = track.mismatch(candidate, sigma_y_m)
                if mismatch < 1 and (rank := mismatch - track.intrudes - track.evidence / CONFIRMED) < least:
                    best, least = track, rank
        return best

    def _start(self, candidate: Candidate, speed_mps: float | None) -> Track | None:
        if candidate.touching and not candidate.evidence and candidate.returns < 4:
            return None
        sigma_mps = DRIVING_MPS if candidate.returns >= VEHICLE_RETURNS else WALKING_MPS
        if speed_mps is None:
            speed_mps, sigma_mps = self._top_speed_mps / 2, math.hypot(sigma_mps, self._top_speed_mps / 2)
        along = Moving(candidate.distance_m, -speed_mps, 0.15**2, sigma_mps**2)
        track = Track(next(self._ids), candidate, along, Moving(candidate.offset_m, 0.0, 0.3**2, 1.0))
        self.tracks.append(track)
        return track

    def _see(self, track: Track, seen: Candidate, sigma_y_m: float, dt_s: float) -> None:
        evidence = seen.evidence * self._credit(track, seen, sigma_y_m)
        track.along.correct(seen.distance_m, 0.1 + 0.001 * seen.distance_m)
        # The centre jumps when another part of the object comes into view.
        regrown_m = abs((seen.left_m - seen.right_m) - (track.seen.left_m - track.seen.right_m))
        track.aside.correct(seen.offset_m, 0.05 + 0.001 * seen.distance_m + 2 * sigma_y_m + regrown_m)
        track.seen, track.unseen_s = seen, 0.0
        track.hits += 1
        track.evidence += evidence if self._over_frames else evidence * CONFIRMED / DOUBTFUL
        track.outside_s = 0.0 if seen.touching else track.outside_s + dt_s
        if track.outside_s > LEFT_S:
            track.intrudes, track.evidence = False, 0.0
        elif track.evidence >= CONFIRMED:
            track.intrudes = True
        elif track.evidence < POSSIBLE and track.hits > 1 and not seen.evidence:
            track.intrudes = False
        track.entering = not track.intrudes and self._is_entering(track)

    def _credit(self, track: Track, seen: Candidate, sigma_y_m: float) -> float:
        """The share of a sighting's evidence that is left once the likelier explanations have had theirs."""
        if sigma_y_m > DOUBTFUL_AXIS_M and seen.top_m > TALL_M:
            return 0.0
        if seen.returns > LOOSE_RETURNS:
            return 1.0
        haze = sum(
            other is not track and other.is_loose and abs(other.along.value - seen.distance_m) < CLOUD_M
            for other in self.tracks
        )
        miss = (seen.distance_m - track.along.value) ** 2 / (BODY_DEPTH_M**2 + track.along.variance)
        return math.exp(-miss / 2) / max(haze, 1) ** 2

    def _is_entering(self, track: Track) -> bool:
        inward_mps = -math.copysign(1.0, track.aside.value) * track.aside.rate
        gap_m = min(abs(track.seen.left_m), abs(track.seen.right_m)) - self._envelope.widest_m
        certain = track.hits >= 5 and inward_mps > max(0.5, 1.5 * math.sqrt(track.aside.rate_variance))
        seen = track.seen
        could_walk = (
            seen.returns >= 6
            and seen.top_m - seen.bottom_m > 0.4
            and seen.length_m < 3 * (seen.left_m - seen.right_m) + 0.5
        )
        return certain and could_walk and gap_m < inward_mps * ENTERING_S

    def _lives(self, track: Track, axis: Axis, sight: Sight) -> bool:
        if not track.intrudes:
            return track.unseen_s < (HOLD_S if track.evidence >= POSSIBLE else FORGET_S) and track.along.value > 0
        below_sensor_m = -axis.points[0, 2] - track.seen.top_m
        out_of_view = track.along.value < max(UNDER_THE_NOSE_M, 1.0 + below_sensor_m / sight.lowest_slope)
        if out_of_view and track.unseen_s > 0 and self._speed_mps is not None:
            track.along.rate = -self._speed_mps if abs(self._speed_mps) > STANDING_MPS else 0.0
        return track.distance_m > 0 and (track.unseen_s < (BLIND_HOLD_S if sight.blind else HOLD_S) or out_of_view)


def _stands_apart(candidate: Candidate, other: Candidate) -> bool:
    """A few returns in the envelope may be the grazed side of something long, and so a part of it."""
    both = candidate.joined(other)
    along_m = both.length_m - candidate.length_m - other.length_m
    aside_m = max(candidate.right_m - other.left_m, other.right_m - candidate.left_m)
    distinct = candidate.returns >= VEHICLE_RETURNS or not candidate.touching
    return distinct and max(along_m / 2, aside_m) > APART_M


def _at(axis: Axis, distance_m: float) -> float:
    return float(axis.sigma_y_m[min(max(int(distance_m), 0), len(axis.sigma_y_m) - 1)])
