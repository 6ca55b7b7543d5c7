"""The objects that are followed over frames."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

from ..core.axis import Axis
from ..core.envelope import Envelope
from ..core.motion import Steer
from ..echoes.dust import LOOSE_RETURNS
from ..routes.corridor import EXPECTED
from .detector import Detection
from .kalman import KalmanFilter1D
from .sideways import Sideways

CONFIRMED = 9.0  # evidence; more than any one frame can give
DOUBTFUL = 5.5  # just under the most that one frame can give
POSSIBLE = 1.0  # one return, three sigmas inside the envelope
COAST_S = 0.5  # unseen for longer, an intruder's own speed is no guide, and it is taken to stand where it was
LISTED_FROM_HITS = 2  # so that a flicker of one frame adds no object to the result
LISTED_FOR_S = 0.25  # and takes none off it
LOCATED_RETURNS = 3  # fewer may be strays
VEHICLE_RETURNS = 12  # anything with fewer is too small, or too far, to be told from frame to frame if it were fast
RATE_SIGMA_MPS = 2.0  # an object's speed that is known less well than this is unknown
FACE_SIGMA_M = 0.15  # of the distance to an object's near face, from one sighting
APART_M = 0.5  # things this far apart sideways, or twice as far along the track, are two objects


@dataclass(slots=True)
class TrackedObject:
    id: int
    seen: Detection  # the latest one
    along: KalmanFilter1D  # the gap to its near face
    aside: KalmanFilter1D  # the middle of the part that the detector keeps
    sideways: Sideways  # the course of the whole object across the track
    farthest_m: float  # the gap if the train has run only what was measured since `seen`
    corridor: str = EXPECTED  # the one along which its place is given
    on_our_way: bool = True  # false on a learned route that the train is not expected to take
    on_learned_route: bool = False  # it was last seen while the place on one was known
    drift_m: float = 0.0  # how far to the left of that corridor's axis lies the axis on which it was confirmed
    steered: Steer | None = None  # on a steered path: its shape when the object was confirmed in it
    settled_s: float = 0.0  # for how long the expected corridor has been confirmed at its place
    hits: int = 0
    tallest_m: float = 0.0  # a far post answers only some of the rays, and its top not in every frame
    evidence: float = 0.0
    absence: float = 0.0  # evidence that its place is empty, from the rays that have passed through it
    confirmed: bool = False  # inside its corridor's envelope
    entering: bool = False
    leaves_in_s: float = math.inf  # until all of it has left the envelope sideways
    past_switch: bool = False  # it stands on the other route of a facing switch that no line knows
    in_view: bool = False  # in the latest frame
    unseen_s: float = 0.0
    outside_s: float = 0.0  # for how long it has been seen outside the envelope
    restored_s: float = 0.0  # it came from before a restart, and counts as restored until it is in view for so long

    @property
    def intrudes(self) -> bool:
        """On a learned route that the train is not expected to take, a confirmed object is only a caution."""
        return self.confirmed and self.on_our_way

    @property
    def on_other_route(self) -> bool:
        return self.past_switch or (self.confirmed and not self.on_our_way)

    @property
    def is_adrift(self) -> bool:
        """Its corridor no longer agrees with the one in which it was confirmed."""
        return abs(self.drift_m) >= APART_M

    @property
    def distance_m(self) -> float:
        return self.seen.distance_m if self.in_view else max(self.along.value, 0.0)

    @property
    def closing_mps(self) -> float | None:
        return -self.along.rate if self.hits > 1 and self.along.rate_variance < RATE_SIGMA_MPS**2 else None

    @property
    def sideways_mps(self) -> float | None:
        is_known = self.hits > 1 and self.unseen_s < LISTED_FOR_S and self.sideways.travel.rate_sigma < RATE_SIGMA_MPS
        return self.sideways.travel.rate if is_known else None

    @property
    def confidence(self) -> float:
        """That it intrudes, from 0 to 1, and 0.9 at confirmation. A scale of the evidence, and no measured chance."""
        return 1 - 0.1 ** (self.evidence / CONFIRMED)

    @property
    def is_held(self) -> bool:
        """An intruder that is only remembered."""
        return self.confirmed and self.unseen_s > COAST_S

    @property
    def listed(self) -> bool:
        steady = self.hits >= LISTED_FROM_HITS and self.seen.returns >= LOCATED_RETURNS and self.unseen_s < LISTED_FOR_S
        return self.confirmed or self.evidence >= DOUBTFUL or steady

    @property
    def is_loose(self) -> bool:
        """A return or two, well inside the envelope, that no later frame has confirmed."""
        return self.seen.returns <= LOOSE_RETURNS and self.seen.evidence > POSSIBLE and self.hits <= 2

    def copy(self) -> Self:
        return replace(self, along=replace(self.along), aside=replace(self.aside), sideways=self.sideways.copy())

    def move(self, left_m: float) -> None:
        """Its corridor has moved by so much to the right."""
        self.seen = self.seen.moved(left_m)
        self.aside.value += left_m
        self.sideways.move(left_m)

    def was_inside(self, envelope: Envelope) -> bool:
        """Whether its corridor has left it, so that it would still intrude in the one in which it was confirmed."""
        gap_m = envelope.gap_m(self.seen.right_m, self.seen.left_m)
        return envelope.gap_m(self.seen.right_m - self.drift_m, self.seen.left_m - self.drift_m) < 0 < gap_m

    def acquit(self) -> None:
        self.confirmed = False
        self.evidence = self.settled_s = 0.0
        self.adopt_corridor()

    def adopt_corridor(self) -> None:
        """Its present corridor takes the place of the one in which it was confirmed."""
        self.drift_m = 0.0
        self.steered = None


def sigma_at(axis: Axis, distance_m: float) -> float:
    """How far the axis may be off there, sideways."""
    return float(axis.sigma_y_m[min(max(int(distance_m), 0), len(axis.sigma_y_m) - 1)])


@dataclass(slots=True)
class Tracks:
    """All objects, in whichever corridor they stand."""

    objects: list[TrackedObject] = field(default_factory=list)
    axes: dict[str, Axis] = field(default_factory=dict)  # of each corridor, in the last frame that showed the track
    last_id: int = 0
    speed_mps: float | None = None  # the train's, at the last frame

    @property
    def relevant(self) -> list[TrackedObject]:
        """Those of the expected corridor, and of the others only what gives an alarm."""
        return [
            tracked
            for tracked in self.objects
            if tracked.corridor == EXPECTED
            or tracked.confirmed
            or (tracked.on_our_way and tracked.evidence >= DOUBTFUL)
        ]

    @property
    def any_restored(self) -> bool:
        return any(tracked.restored_s for tracked in self.objects)

    def in_corridor(self, name: str) -> list[TrackedObject]:
        return [tracked for tracked in self.objects if tracked.corridor == name]

    def new_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def acknowledge(self, also_unseen_s: float = 0.0) -> list[TrackedObject]:
        """Drop the intruders that are only remembered, and return them."""
        held = [t for t in self.objects if t.confirmed and t.unseen_s + also_unseen_s > COAST_S]
        self.objects = [tracked for tracked in self.objects if tracked not in held]
        return held
