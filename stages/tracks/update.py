"""What a sighting adds to an object: its place, its speed, and the evidence that it intrudes."""

import math

from ..core.axis import Axis
from ..core.envelope import Envelope
from ..core.physics import PERSON_DEPTH_M
from ..echoes.dust import CLOUD_M, LOOSE_RETURNS, persistence
from .detector import MOST_PER_RETURN, TALL_M, Detection
from .kalman import KalmanFilter1D
from .objects import APART_M, FACE_SIGMA_M, WALKING_MPS, TrackedObject, sigma_at

MAST_SIGMAS = 5.0  # of the axis: its errors have long tails, and reach a mast about so often
ENTERING_S = 1.0  # how far ahead a walker's course is worth extrapolating


def update(tracked: TrackedObject, seen: Detection, axis: Axis, objects: list[TrackedObject]) -> float:
    """Move the object to where it was seen. Returns the evidence that this sighting gives."""
    sigma_y_m = sigma_at(axis, seen.distance_m)
    if tracked.is_held:  # its place was reckoned, so the miss says nothing of its speed
        tracked.along = KalmanFilter1D(seen.distance_m, tracked.along.rate, FACE_SIGMA_M**2, WALKING_MPS**2)
    tracked.tallest_m = max(tracked.tallest_m, seen.top_m)
    evidence = seen.evidence * _discount(tracked, seen, sigma_y_m, objects)
    tracked.along.correct(seen.distance_m, 0.1 + 0.001 * seen.distance_m)
    # The centre jumps when another part of the object comes into view.
    regrown_m = abs((seen.left_m - seen.right_m) - (tracked.seen.left_m - tracked.seen.right_m))
    tracked.aside.correct(seen.offset_m, 0.05 + 0.001 * seen.distance_m + 2 * sigma_y_m + regrown_m)
    if sigma_y_m > APART_M / 2 and axis.source != "path":  # too uncertain to overrule the earlier frames
        seen = seen.moved(tracked.aside.value - seen.offset_m)
    tracked.seen = seen
    tracked.farthest_m = tracked.along.value
    tracked.in_view = True
    tracked.unseen_s = tracked.absence = 0.0
    tracked.hits += 1
    return evidence


def is_entering(tracked: TrackedObject, envelope: Envelope) -> bool:
    inward_mps = -math.copysign(1.0, tracked.aside.value) * tracked.aside.rate
    seen = tracked.seen
    certain = tracked.hits >= 5 and inward_mps > max(0.5, 1.5 * math.sqrt(tracked.aside.rate_variance))
    could_walk = (
        seen.returns >= 6
        and seen.top_m - seen.bottom_m > 0.4
        and seen.length_m < 3 * (seen.left_m - seen.right_m) + 0.5
    )
    return certain and could_walk and envelope.gap_m(seen.right_m, seen.left_m) < inward_mps * ENTERING_S


def _discount(tracked: TrackedObject, seen: Detection, sigma_y_m: float, objects: list[TrackedObject]) -> float:
    """The share of the evidence that no mast, dust or bird could explain."""
    # A wrong axis brings a mast into the envelope, but not what is wider than its error.
    width = (seen.left_m - seen.right_m + PERSON_DEPTH_M) / (MAST_SIGMAS * sigma_y_m)
    no_mast = min(width, 1.0) ** 2 if tracked.tallest_m > TALL_M else 1.0
    if seen.returns > LOOSE_RETURNS and not seen.is_fleeting:
        return no_mast
    loose_neighbours = sum(
        other is not tracked and other.is_loose and abs(other.along.value - seen.distance_m) < CLOUD_M
        for other in objects
    )
    aside_m = max(seen.right_m - tracked.seen.left_m, tracked.seen.right_m - seen.left_m, 0.0)
    miss_m = math.hypot(seen.distance_m - tracked.along.value, max(aside_m - 2 * sigma_y_m, 0.0))
    stays = persistence(miss_m, tracked.along.variance, loose_neighbours)
    return no_mast * stays * (1.0 if tracked.hits else min(MOST_PER_RETURN / max(seen.evidence, 1.0), 1.0))
