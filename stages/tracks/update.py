"""What a sighting adds to an object: its place, its speed, and the evidence that it intrudes."""

import math

from ..core.axis import Axis
from ..core.envelope import Envelope
from ..core.physics import PERSON_DEPTH_M, PERSON_HEIGHT_M
from ..echoes.dust import CLOUD_M, LOOSE_RETURNS, persistence
from .detector import TALL_M, Detection
from .lookout import CorridorView
from .marks import BESIDE_M, MOST_PER_RETURN
from .objects import APART_M, TrackedObject, sigma_at
from .span import End, ends_of

MAST_SIGMAS = 5.0  # the axis's errors have long tails, and can put a mast so many sigmas inside the envelope
END_SIGMA_M = 0.05  # of an object's end, besides the spacing of the rays and the axis's error
COURSE_HITS = 4  # a course across the track is mostly chance if it rests on fewer frames
COURSE_RETURNS = 6  # or on fewer returns
LOWEST_BODY_M = 0.4  # what is lower is not taken to walk or drive
PLATFORM_M = 0.5  # above the rail tops. Whoever stands higher is on a platform, and stops at its edge


def update(tracked: TrackedObject, seen: Detection, axis: Axis, objects: list[TrackedObject]) -> float:
    """Move the object to where it was seen. Returns the evidence that this sighting gives."""
    sigma_y_m = sigma_at(axis, seen.distance_m)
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


def update_course(tracked: TrackedObject, seen: Detection, view: CorridorView, envelope: Envelope, dt_s: float) -> None:
    """Follow it across the track, and foresee whether it enters the envelope or leaves it."""
    spacing_m = seen.distance_m * view.visibility.grid.step_rad
    # The detector keeps only the part that is near the envelope, or within BESIDE_M of the axis.
    is_cut_off = seen.touching or max(seen.left_m, -seen.right_m) > BESIDE_M - APART_M
    ends = ends_of(view.corridor.points, seen, spacing_m) if is_cut_off else (End(seen.right_m), End(seen.left_m))
    unsampled_m = PERSON_HEIGHT_M / seen.returns  # a few returns fall anywhere on a lying person, and seem to move
    sigma_m = math.hypot(
        unsampled_m, spacing_m / math.sqrt(12), sigma_at(view.corridor.axis, seen.distance_m), END_SIGMA_M
    )
    tracked.sideways.correct(*ends, sigma_m, dt_s)
    could_move = seen.returns >= COURSE_RETURNS and seen.top_m - seen.bottom_m > LOWEST_BODY_M
    is_wall = seen.length_m > 3 * (seen.left_m - seen.right_m) + 0.5  # the end of a grazed wall wanders
    tracked.leaves_in_s = tracked.sideways.leaves_in_s(envelope) if could_move and not tracked.is_adrift else math.inf
    is_coming = tracked.sideways.cannot_stop_short(envelope.gap_m(seen.right_m, seen.left_m), seen.offset_m)
    is_coming &= tracked.hits >= COURSE_HITS and seen.bottom_m < PLATFORM_M and not is_wall
    tracked.entering = could_move and is_coming and not tracked.confirmed


def _discount(tracked: TrackedObject, seen: Detection, sigma_y_m: float, objects: list[TrackedObject]) -> float:
    """The share of the evidence that no mast, dust or bird could explain."""
    # A wrong axis brings a mast into the envelope, but not what is wider than its error.
    width = (seen.left_m - seen.right_m + PERSON_DEPTH_M) / (MAST_SIGMAS * sigma_y_m)
    no_mast = min(width, 1.0) ** 2 if tracked.tallest_m > TALL_M else 1.0
    if seen.is_coarse or (seen.returns > LOOSE_RETURNS and not seen.is_fleeting):
        return no_mast
    loose_neighbours = sum(
        other is not tracked and other.is_loose and abs(other.along.value - seen.distance_m) < CLOUD_M
        for other in objects
    )
    aside_m = max(seen.right_m - tracked.seen.left_m, tracked.seen.right_m - seen.left_m, 0.0)
    miss_m = math.hypot(seen.distance_m - tracked.along.value, max(aside_m - 2 * sigma_y_m, 0.0))
    stays = persistence(miss_m, tracked.along.variance, loose_neighbours)
    return no_mast * stays * (1.0 if tracked.hits else min(MOST_PER_RETURN / max(seen.evidence, 1.0), 1.0))
