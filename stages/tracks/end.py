"""When an object, or its intrusion, ends.

An intruder ends only by evidence: it is seen to leave, its place is seen free, the train has passed it, or an operator
acknowledges it. No timer, bad frame or clock ends one.
"""

import math

import numpy as np

from ..core.axis import ALONG, Axis
from ..core.envelope import Envelope
from ..core.physics import PERSON_DEPTH_M, PERSON_WIDTH_M
from ..routes.corridor import Corridor
from ..visibility.visibility import Visibility
from .lookout import CorridorView
from .objects import APART_M, DOUBTFUL, POSSIBLE, TrackedObject, sigma_at

ABSENT = 9.0  # an intruder ends when 3 × 3 rays pass through its place in one frame, or one ray in nine frames
LEFT_S = 0.25  # seen outside the envelope for this long, it has left
POSSIBLE_FOR_S = 1.0  # how long an unseen object that is no intruder lasts, if it has some evidence
FORGET_S = 0.45  # and if it has none
PLACED_WITHIN_M = 5.0  # an intruder that may be anywhere in a longer stretch is never taken for a fixture
SAME_OUTLINE_M = 0.1  # the axis's error, between the frame's own and the line's


def note_leaving(tracked: TrackedObject, axis: Axis, envelope: Envelope, dt_s: float) -> None:
    """For an object that is in view. It must be outside the corridor in which it was confirmed, too."""
    seen = tracked.seen
    was_inside = tracked.was_inside(envelope)
    tracked.outside_s = 0.0 if seen.touching or was_inside else tracked.outside_s + min(dt_s, LEFT_S)
    if tracked.outside_s > LEFT_S:
        tracked.acquit()
    elif tracked.evidence < POSSIBLE and not (seen.evidence or was_inside) and seen.distance_m < axis.trusted_m:
        tracked.confirmed = False  # it only grazes the envelope
        tracked.adopt_corridor()


def note_absence(objects: list[TrackedObject], view: CorridorView, envelope: Envelope) -> None:
    """Count the rays that have passed through the place of each intruder that is not in view."""
    # An intruder that moved while it was hidden comes back as a new object, which takes a frame to confirm.
    if any(t.in_view and t.hits == 1 and t.evidence >= DOUBTFUL and not t.confirmed for t in objects):
        return
    for tracked in objects:
        is_misplaced = tracked.is_adrift and not tracked.steered  # a vehicle that steers moves it by its measured turn
        if tracked.confirmed and not (tracked.in_view or is_misplaced):
            tracked.absence += _rays_through(tracked, view.visibility, envelope) ** 2
            tracked.absence += ABSENT * _is_a_fixture(tracked, view.corridor)


def has_ended(tracked: TrackedObject) -> bool:
    if tracked.confirmed:
        return tracked.absence >= ABSENT or (not tracked.in_view and tracked.farthest_m <= 0)
    lasts_s = POSSIBLE_FOR_S if tracked.evidence >= POSSIBLE else FORGET_S
    return tracked.unseen_s >= lasts_s or tracked.along.value <= 0


def _is_a_fixture(tracked: TrackedObject, corridor: Corridor) -> bool:
    """Whether the returns of an approved fixture fill its outline, as when the place on the line was found late."""
    if not corridor.location or tracked.farthest_m > tracked.distance_m + PLACED_WITHIN_M:
        return False
    seen = tracked.seen
    along_m, left_m, up_m = corridor.points[:, np.isnan(corridor.suspects[ALONG])]
    is_there = (along_m > tracked.distance_m - 2 * APART_M) & (along_m < tracked.farthest_m + 2 * APART_M)
    is_there &= np.abs(left_m - seen.offset_m) < (seen.left_m - seen.right_m) / 2 + SAME_OUTLINE_M
    is_there &= (up_m > seen.bottom_m - SAME_OUTLINE_M) & (up_m < seen.top_m + SAME_OUTLINE_M)
    nearer = seen.distance_m / max(tracked.distance_m, 1.0)
    return int(np.count_nonzero(is_there)) > seen.returns * nearer**2 / 2


def _rays_through(tracked: TrackedObject, visibility: Visibility, envelope: Envelope) -> int:
    """Through its place; or, if it was last seen just outside the envelope, where it would step back in."""
    seen = tracked.seen
    if sigma_at(visibility.axis, tracked.distance_m) > max(seen.left_m - seen.right_m, APART_M):
        return 0  # its place is known so poorly that most rays would pass it even if it stood there
    left_m, right_m = envelope.sides_at(seen.bottom_m)
    if not seen.touching or seen.depth_m < 0:
        # Its last sighting may be a single return, and rays at the very edge would meet whatever stands there.
        half_m = PERSON_WIDTH_M / 2
        seen = seen._replace(right_m=seen.right_m - half_m, left_m=seen.left_m + half_m, top_m=seen.top_m + 2 * half_m)
        seen = seen.moved(min(left_m - half_m - seen.left_m, 0.0) + max(half_m - right_m - seen.right_m, 0.0))
    far_m = tracked.farthest_m + PERSON_DEPTH_M + 2 * math.sqrt(tracked.along.variance)
    outline = seen.right_m, seen.left_m, seen.bottom_m, seen.top_m
    return visibility.rays_through(tracked.along.value, far_m, outline)
