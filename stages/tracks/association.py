"""Which object a detection belongs to."""

import math

from .detector import Detection
from .objects import APART_M, CONFIRMED, LOCATED_RETURNS, POSSIBLE, VEHICLE_RETURNS, TrackedObject

NEARBY_M = 10.0  # along the track; only an intruder that has been hidden may be found farther from its place
SAME_HEIGHT_M = 0.6  # from afar, the top of a person may fall between two rings


def associate(
    detection: Detection, objects: list[TrackedObject], sigma_y_m: float, sightings: dict[int, Detection]
) -> TrackedObject | None:
    """`sightings` holds what this frame has already given to each id. Intruders have the first claim."""
    best = None
    least = 1.0
    for tracked in objects:
        if tracked.confirmed or abs(tracked.along.value - detection.distance_m) < NEARBY_M + tracked.seen.length_m:
            if tracked.id in sightings and _stands_apart(detection, sightings[tracked.id]):
                continue  # or one large object would grow, and swallow all that stands around it
            distance = _gating_distance(tracked, detection, sigma_y_m)
            if distance < 1 and (rank := distance - tracked.confirmed - tracked.evidence / CONFIRMED) < least:
                best, least = tracked, rank
    return best


def _gating_distance(tracked: TrackedObject, detection: Detection, sigma_y_m: float) -> float:
    """Below 1 if the detection may be this object, or a part of it."""
    seen = tracked.seen
    if tracked.is_held and (detection.evidence < POSSIBLE or detection.returns < min(seen.returns, LOCATED_RETURNS)):
        return math.inf  # a stray or a bystander must not take a held intruder's place, and leave with it
    if tracked.restored_s and tracked.is_held and abs(detection.top_m - tracked.tallest_m) > SAME_HEIGHT_M:
        return math.inf  # after a restart its place says little, so it must also look the same
    near_m = tracked.along.value
    far_m = max(near_m, tracked.farthest_m) + seen.length_m if tracked.confirmed else near_m
    beyond_m = max(near_m - detection.distance_m, detection.distance_m - far_m)
    along = beyond_m / (0.6 + 3 * math.sqrt(tracked.along.variance))
    widths_m = (detection.left_m - detection.right_m + seen.left_m - seen.right_m) / 2
    aside = abs(detection.offset_m - tracked.aside.value) / (widths_m + 0.4 + 2 * sigma_y_m)
    return max(along, aside) + 0.01 * min(abs(detection.distance_m - near_m), NEARBY_M)


def _stands_apart(detection: Detection, other: Detection) -> bool:
    """A few returns in the envelope may be the grazed side of something long, and so a part of it."""
    both = detection.joined(other)
    along_m = both.length_m - detection.length_m - other.length_m
    aside_m = max(detection.right_m - other.left_m, other.right_m - detection.left_m)
    distinct = detection.returns >= VEHICLE_RETURNS or not detection.touching
    return distinct and max(along_m / 2, aside_m) > APART_M
