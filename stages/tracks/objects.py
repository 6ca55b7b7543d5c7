"""One object, followed over frames."""

import math
from dataclasses import dataclass

from ..core.axis import Axis
from ..echoes.dust import LOOSE_RETURNS
from .detector import Detection
from .kalman import KalmanFilter1D

CONFIRMED = 9.0  # evidence; more than any one frame can give
DOUBTFUL = 5.5  # just under the most that one frame can give
POSSIBLE = 1.0  # one return, three sigmas inside the envelope
COAST_S = 0.5  # unseen for longer, an intruder's own speed is no guide, and it is taken to stand where it was
LISTED_FROM_HITS, LISTED_FOR_S = 2, 0.25  # a flicker of one frame neither adds an object to the list nor takes one off
LOCATED_RETURNS = 3  # fewer may be strays
RATE_SIGMA_MPS = 2.0  # an object's speed that is known less well than this is unknown


@dataclass(slots=True)
class TrackedObject:
    id: int
    seen: Detection  # the latest one
    along: KalmanFilter1D  # the gap to its near face
    aside: KalmanFilter1D
    farthest_m: float  # the gap if the train has run only what was measured since `seen`
    hits: int = 0
    tallest_m: float = 0.0  # a far post answers only some of the rays, and its top not in every frame
    evidence: float = 0.0
    absence: float = 0.0  # evidence that its place is empty, from the rays that have passed through it
    intrudes: bool = False
    entering: bool = False
    on_other_route: bool = False  # of a facing switch ahead
    in_view: bool = False  # in the latest frame
    unseen_s: float = 0.0
    outside_s: float = 0.0
    axis: Axis | None = None  # that of another route, if its place is given on one

    @property
    def distance_m(self) -> float:
        return self.seen.distance_m if self.in_view else max(self.along.value, 0.0)

    @property
    def closing_mps(self) -> float | None:
        return -self.along.rate if self.hits > 1 and self.along.rate_variance < RATE_SIGMA_MPS**2 else None

    @property
    def confidence(self) -> float:
        """That it intrudes, from 0 to 1, and 0.9 at confirmation. A scale of the evidence, and no measured chance."""
        return 1 - 0.1 ** (self.evidence / CONFIRMED)

    @property
    def is_held(self) -> bool:
        """An intruder that is only remembered."""
        return self.intrudes and self.unseen_s > COAST_S

    @property
    def listed(self) -> bool:
        steady = self.hits >= LISTED_FROM_HITS and self.seen.returns >= LOCATED_RETURNS and self.unseen_s < LISTED_FOR_S
        return self.intrudes or self.evidence >= DOUBTFUL or steady or self.axis is not None

    @property
    def is_loose(self) -> bool:
        """A return or two, well inside the envelope, that no later frame has confirmed."""
        return self.seen.returns <= LOOSE_RETURNS and self.seen.evidence > POSSIBLE and self.hits <= 2

    def gating_distance(self, detection: Detection, sigma_y_m: float) -> float:
        """Below 1 if the detection may be this object, or a part of it."""
        if self.is_held and (
            detection.evidence < POSSIBLE or detection.returns < min(self.seen.returns, LOCATED_RETURNS)
        ):
            return math.inf  # a stray or a bystander must not take a held intruder's place, and leave with it
        near_m = self.along.value
        far_m = max(near_m, self.farthest_m) + self.seen.length_m if self.intrudes else near_m
        beyond_m = max(near_m - detection.distance_m, detection.distance_m - far_m)
        along = beyond_m / (0.6 + 3 * math.sqrt(self.along.variance))
        widths = (detection.left_m - detection.right_m + self.seen.left_m - self.seen.right_m) / 2
        aside = abs(detection.offset_m - self.aside.value) / (widths + 0.4 + 2 * sigma_y_m)
        return max(along, aside) + 0.01 * min(abs(detection.distance_m - near_m), 10)
