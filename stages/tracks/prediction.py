"""Carries each object from one frame to the next, by its own speed and the train's."""

import math

from ..core.axis import Axis
from ..core.envelope import Envelope
from ..core.motion import Motion
from ..core.physics import LONGEST_GAP_S
from .kalman import KalmanFilter1D
from .objects import LISTED_FOR_S, WALKING_MPS, TrackedObject, sigma_at

STANDING_MPS = 0.1  # the speed's noise at a standstill, which must not carry the train past anything
MOST_DRIFT_M = 5.0  # the sigma of a held intruder's place grows no further, or any other object would fit it


def predict(tracked: TrackedObject, motion: Motion, speed_gain_mps: float, dt_s: float) -> None:
    """`speed_gain_mps` is what the train's own speed has gained since the last frame."""
    along = tracked.along
    before_m = along.value
    unbraked_m = before_m + min(along.rate, 0.0) * dt_s
    along.rate -= speed_gain_mps
    if not tracked.in_view:  # a guess sideways would soon carry it anywhere
        tracked.aside.rate = 0.0
    tracked.in_view = False
    tracked.unseen_s += dt_s
    tracked.entering &= tracked.unseen_s < LISTED_FOR_S
    if tracked.is_held:
        _dead_reckon(along, motion, dt_s)
    else:
        along.predict(dt_s)
        tracked.aside.predict(dt_s)
    measured = motion.source != "carried" and dt_s <= LONGEST_GAP_S
    if measured or along.value > before_m:
        tracked.farthest_m += along.value - before_m
    if tracked.confirmed:  # only measured travel passes an intruder; in a gap, the train may have braked late
        nearest_m = along.value if measured else min(along.value, unbraked_m)
        along.value = min(max(nearest_m, 0.0), tracked.farthest_m)


def steer(tracked: TrackedObject, before: Axis, axis: Axis, envelope: Envelope, motion: Motion, dt_s: float) -> None:
    """Objects stay where they are when the vehicle steers, and one that its path has left intrudes no more."""
    if axis.source != "path" or motion.known_mps is None or motion.yaw_rate_dps is None:
        return
    run_m, turn_rad = motion.known_mps * dt_s, math.radians(motion.yaw_rate_dps) * dt_s
    x, y, _ = before.point(tracked.along.value + run_m, tracked.aside.value, 0.0)
    x, y = x - run_m, y - run_m * (motion.steer.heading_rad + turn_rad / 2)
    moved_m = axis.left_of(x + turn_rad * y, y - turn_rad * x) - tracked.aside.value
    tracked.aside.value += moved_m
    tracked.seen = seen = tracked.seen.moved(moved_m)
    if envelope.gap_m(seen.right_m, seen.left_m) > sigma_at(axis, tracked.distance_m) / 2:
        tracked.acquit()


def _dead_reckon(along: KalmanFilter1D, motion: Motion, dt_s: float) -> None:
    """For an object that stands still. While the train's speed was never known, the gap closes as it last did."""
    if motion.speed_mps is not None:
        along.rate = -motion.speed_mps if abs(motion.speed_mps) > STANDING_MPS else 0.0
    if along.rate:
        along.value += along.rate * dt_s
        along.variance = min(math.sqrt(along.variance) + (motion.sigma_mps or WALKING_MPS) * dt_s, MOST_DRIFT_M) ** 2
