"""From the scene and the objects to a level. docs/decision.md states these rules for a railway's engineer.

A brake is due when the train, as it is now being driven, would otherwise not stop short of something that will
still be there. Doubt falls to the safe side.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from .core.physics import DOUBT_SIGMAS
from .core.timing import timed
from .scene import Scene
from .tracks.marks import MOST_PER_RETURN
from .tracks.objects import DOUBTFUL, TrackedObject
from .train.train import Train

Level = Literal["clear", "caution", "brake", "blind"]

SPEED_MARGIN_MPS = 0.2  # at most, for the speed's error: the brake comes a frame early and not a frame late
OPENING_MPS = 0.5  # a gap that grows by less may be the noise of a standstill
SAME_PLACE_M = 5.0  # an intruder this close behind the one that was braked for may be that one, under a new id
LEAVES_WITHIN_S = 2.0  # nobody's course can be foreseen for longer
LEAVES_BEFORE_S = 3.0  # what leaves must be out so long before the train arrives
SHORT_SIGHT_M = 10.0


@dataclass(frozen=True, slots=True)
class Decision:
    level: Level
    reason: str
    track_id: int | None
    clear_m: float
    stopping_m: float | None
    safe_speed_mps: float
    clear_low_m: float | None = None


@dataclass(frozen=True, slots=True)
class HeldBrake:
    """What was braked for. Braking shortens the stopping distance, and that must not release the brake."""

    track_id: int = 0
    distance_m: float = -math.inf  # of that intruder
    end_of_track: bool = False


class Advice(NamedTuple):
    level: Level
    reason: str
    cause: TrackedObject | None = None


@timed("decision")
def decide(scene: Scene, objects: list[TrackedObject], held: HeldBrake) -> tuple[Decision, HeldBrake]:
    """The decision, and the brake to hold in the next frame."""
    train = scene.train
    objects = sorted(objects, key=lambda tracked: tracked.distance_m)
    in_the_way = (t.distance_m for t in objects if t.confirmed or t.evidence > MOST_PER_RETURN)
    clear_m = 0.0 if scene.blind_for or train.is_reversing else max(min([scene.free_m, *in_the_way]), 0.0)
    level, reason, cause = next(_advice(scene, objects, held, clear_m))
    stopping_m = train.stopping_m(train.speed_mps)
    decision = Decision(
        level,
        reason,
        track_id=cause and cause.id,
        clear_m=round(clear_m, 2),
        stopping_m=round(stopping_m, 2) if stopping_m < math.inf else None,
        safe_speed_mps=math.floor(100 * train.safe_speed_mps(clear_m)) / 100,
        clear_low_m=round(min(clear_m, scene.free_low_m), 2),
    )
    end_of_track = _overruns(scene, held) and train.motion.is_measured
    if reason == "intruder" and cause and (_holds(cause, train, held) or _is_certain(cause, train)):
        return decision, HeldBrake(cause.id, cause.distance_m, end_of_track)
    return decision, HeldBrake(end_of_track=end_of_track)


def _advice(scene: Scene, objects: list[TrackedObject], held: HeldBrake, clear_m: float) -> Iterator[Advice]:
    """All that applies, the most urgent first."""
    intruders = [_for_intruder(tracked, scene, held) for tracked in objects if tracked.intrudes]
    yield from (advice for advice in intruders if advice.level == "brake")
    if _overruns(scene, held):
        yield Advice("brake", "end_of_track")
    if scene.blind_for:
        yield Advice("blind", scene.blind_for)
    yield from intruders
    for tracked in objects:
        if tracked.evidence >= DOUBTFUL and not tracked.confirmed:
            yield Advice("caution", "unconfirmed", tracked)
        if tracked.entering:
            yield Advice("caution", "entering", tracked)
        if tracked.on_other_route:
            yield Advice("caution", "other_route", tracked)
    if scene.train.is_reversing:
        yield Advice("blind", "reversing")
    if scene.train.is_running and clear_m < SHORT_SIGHT_M:
        yield Advice("caution", "short_sight")
    yield Advice("clear", "free")


def _for_intruder(intruder: TrackedObject, scene: Scene, held: HeldBrake) -> Advice:
    train = scene.train
    speed_mps = _approach_mps(intruder, scene)
    room_m = intruder.distance_m + _leader_runs_m(intruder, train)
    if _holds(intruder, train, held):
        return Advice("brake", "intruder", intruder)
    if room_m > train.stopping_m(speed_mps):
        return Advice("caution", "intruder_far", intruder)
    if room_m > train.stopping_as_driven_m and not _comes_nearer(intruder, train):
        return Advice("caution", "braking", intruder)
    if _leaves_in_time(intruder, train, speed_mps):
        return Advice("caution", "crossing", intruder)
    return Advice("brake", "intruder", intruder)


def _holds(intruder: TrackedObject, train: Train, held: HeldBrake) -> bool:
    """A brake holds for as long as its intruder does, and the gap does not open."""
    closing_mps = (intruder.closing_mps if intruder.in_view else train.motion.known_mps) or 0.0
    sigma_mps = intruder.along.rate_sigma if intruder.in_view else 0.0
    if _leader_runs_m(intruder, train) and closing_mps < OPENING_MPS:
        return False  # it moves on, and its distance alone decides
    is_same = intruder.id == held.track_id or intruder.distance_m < held.distance_m + SAME_PLACE_M
    return is_same and closing_mps > -OPENING_MPS - sigma_mps


def _is_certain(intruder: TrackedObject, train: Train) -> bool:
    """A brake for the sake of an unknown speed or place is not held, so that it ends when they turn out harmless."""
    is_placed = intruder.in_view or intruder.farthest_m < intruder.distance_m + SAME_PLACE_M
    return is_placed and train.motion.is_measured and train.motion.timed


def _overruns(scene: Scene, held: HeldBrake) -> bool:
    """The end of the track is approached on purpose, so it has no margin. Its brake holds until the train stands."""
    return scene.train.is_running and (held.end_of_track or scene.train.shortest_stop_m > scene.end_m)


def _approach_mps(intruder: TrackedObject, scene: Scene) -> float:
    """The speed from which the train must stop for this intruder."""
    train = scene.train
    motion = train.motion
    if train.is_starting and intruder.in_view:
        return min(max(-intruder.along.rate - intruder.along.rate_sigma, 0.0), train.speed_mps)
    speed_mps = train.speed_mps
    if scene.blind_for and motion.timed and motion.forward_mps is not None:  # mere doubt raises no brake
        speed_mps = max(motion.forward_mps, 0.0)
    if motion.source == "wheels":  # an odometer can stick
        speed_mps = max(speed_mps, intruder.closing_mps or 0.0)
    return speed_mps + min(DOUBT_SIGMAS * (motion.sigma_mps or 0.0), SPEED_MARGIN_MPS)


def _leader_runs_m(intruder: TrackedObject, train: Train) -> float:
    """How far something that moves away goes on at least, if it brakes as hard as it can."""
    own_mps = train.motion.known_mps
    if not (train.braking.count_leader_speed and intruder.in_view) or own_mps is None:
        return 0.0
    leader_mps = own_mps + intruder.along.rate - DOUBT_SIGMAS * intruder.along.rate_sigma
    return max(leader_mps, 0.0) ** 2 / (2 * train.braking.leader_deceleration_mps2)


def _comes_nearer(intruder: TrackedObject, train: Train) -> bool:
    """By its own motion, so that stopping short of where it is now would not do."""
    own_mps = -intruder.along.rate - train.speed_mps
    return intruder.in_view and own_mps > OPENING_MPS + DOUBT_SIGMAS * intruder.along.rate_sigma


def _leaves_in_time(intruder: TrackedObject, train: Train, speed_mps: float) -> bool:
    """The train must be more than LEAVES_BEFORE_S away when the last of the intruder has left the envelope."""
    if intruder.leaves_in_s > LEAVES_WITHIN_S:
        return False
    time_s = intruder.leaves_in_s + LEAVES_BEFORE_S
    closing_mps = max(speed_mps, intruder.closing_mps or 0.0)
    run_m = closing_mps * time_s + max(train.acceleration_mps2, 0.0) * time_s**2 / 2 + train.nose_m
    return run_m <= intruder.distance_m
