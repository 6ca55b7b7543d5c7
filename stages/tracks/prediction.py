"""Carries each object from one frame to the next, by its own speed and the train's."""

import math

from ..core.motion import STANDING_MPS, Motion
from ..core.physics import LONGEST_GAP_S, WALKING_MPS
from .kalman import KalmanFilter1D
from .objects import COAST_S, LISTED_FOR_S, TrackedObject

RESTORED_FOR_S = 1.0  # long enough for a client that polls to learn of the restart
MISSED_FRAME_S = 0.15  # an object's course across the track is trusted through one frame that misses it
MOST_DRIFT_M = 5.0  # the sigma of a held intruder's place grows no further, or any other object would fit it


def predict(tracked: TrackedObject, motion: Motion, speed_gain_mps: float, dt_s: float) -> None:
    """`speed_gain_mps` is what the train's own speed has gained since the last frame."""
    along = tracked.along
    before_m = along.value
    unbraked_mps = min(along.rate, 0.0)
    along.rate -= speed_gain_mps
    if not tracked.in_view:  # unseen, a sideways speed would soon carry it anywhere
        tracked.aside.rate = 0.0
    tracked.in_view = False
    tracked.unseen_s += dt_s
    tracked.entering &= tracked.unseen_s < LISTED_FOR_S
    tracked.leaves_in_s = tracked.leaves_in_s if tracked.unseen_s < MISSED_FRAME_S else math.inf
    tracked.sideways.travel.predict(min(dt_s, LONGEST_GAP_S))
    if tracked.is_held:
        _dead_reckon(along, motion, dt_s)
    else:
        along.predict(dt_s)
        tracked.aside.predict(dt_s)
    measured = motion.source != "carried" and not motion.sign_in_doubt and dt_s <= LONGEST_GAP_S
    if measured or along.value > before_m:
        tracked.farthest_m += along.value - before_m
    # An odometer can stick, so only the LiDAR shows that the train has slowed before an intruder that is out of view.
    may_be_stuck = tracked.is_held and motion.source != "lidar"
    if may_be_stuck:
        along.rate = min(along.rate, unbraked_mps)
    if tracked.confirmed:  # only measured travel passes an intruder; in a gap, the train may have braked late
        nearest_m = along.value if measured and not may_be_stuck else min(along.value, before_m + unbraked_mps * dt_s)
        along.value = min(max(nearest_m, 0.0), tracked.farthest_m)


def predict_restart(tracked: TrackedObject, longest_run_m: float) -> None:
    """Nothing was seen while the service was down, so an intruder may now be anywhere in the stretch that was run."""
    tracked.along.value = max(tracked.distance_m - longest_run_m, 0.0)
    tracked.in_view = False
    tracked.unseen_s = max(tracked.unseen_s, 2 * COAST_S)
    tracked.leaves_in_s = math.inf
    tracked.absence = tracked.settled_s = 0.0
    tracked.restored_s = RESTORED_FOR_S


def _dead_reckon(along: KalmanFilter1D, motion: Motion, dt_s: float) -> None:
    """For an object that stands still. While the train's speed was never known, the gap closes as it last did."""
    if motion.forward_mps is not None:  # the noise of a standstill must not carry the train past anything
        along.rate = -motion.forward_mps if abs(motion.forward_mps) > STANDING_MPS else 0.0
    if along.rate:
        along.value += along.rate * dt_s
        along.variance = min(math.sqrt(along.variance) + (motion.sigma_mps or WALKING_MPS) * dt_s, MOST_DRIFT_M) ** 2
