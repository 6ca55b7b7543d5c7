"""From the objects, the visibility and the speed to a level."""

import math
from dataclasses import dataclass
from typing import Literal

from .core.axis import Axis, Plane
from .core.motion import Motion
from .core.settings import BrakingSettings
from .core.timing import timed
from .line.locator import Location
from .tracks.detector import MOST_PER_RETURN
from .tracks.objects import DOUBTFUL, TrackedObject

Level = Literal["clear", "caution", "brake", "blind"]

SPEED_MARGIN_MPS = 0.2  # at most, for the speed's error: the brake comes a frame early and not a frame late
OPENING_MPS = 0.5  # a gap that grows by less may be the noise of a standstill
LEADER_BRAKING_MPS2 = 8.0
SAME_PLACE_M = 5.0  # an intruder this close behind the one that was braked for may be that one, under a new id


@dataclass(frozen=True, slots=True)
class Scene:
    """What the stages found in one frame, besides the objects."""

    motion: Motion
    free_m: float = 0.0  # how far the envelope was seen to be free
    blind_for: str | None = None  # why the frame gave no usable evidence
    plane: Plane | None = None
    axis: Axis | None = None
    rays_missing: bool = False
    sensor_warning: str | None = None
    hint: str | None = None
    location: Location | None = None
    route_unknown: bool = False


@dataclass(frozen=True, slots=True)
class Decision:
    level: Level
    reason: str
    track_id: int | None
    clear_m: float
    stopping_m: float | None
    safe_speed_mps: float


@dataclass(slots=True)
class HeldBrake:
    """The intruder that was braked for, and where it was."""

    track_id: int = 0
    distance_m: float = -math.inf


class Decider:
    def __init__(self, braking: BrakingSettings, brake: HeldBrake) -> None:
        self._braking, self._brake = braking, brake

    @timed("decision")
    def decide(self, scene: Scene, objects: list[TrackedObject]) -> Decision:
        nearest_first = sorted(objects, key=lambda tracked: tracked.distance_m)
        in_the_way = (t.distance_m for t in objects if t.confirmed or t.evidence > MOST_PER_RETURN)
        clear_m = max(min([scene.free_m, *in_the_way]), 0.0)
        level, reason, cause = self._level(scene, nearest_first)
        stopping_m = stopping_distance_m(self._speed_mps(scene.motion), self._braking)
        safe_mps = math.floor(100 * safe_speed_mps(clear_m, self._braking)) / 100
        return Decision(level, reason, cause and cause.id, round(clear_m, 2), round(stopping_m, 2), safe_mps)

    def _level(self, scene: Scene, objects: list[TrackedObject]) -> tuple[Level, str, TrackedObject | None]:
        intruders = [tracked for tracked in objects if tracked.intrudes]
        held = next((tracked for tracked in intruders if self._holds(tracked, scene.motion)), None)
        cause = next((t for t in intruders if t is held or self._is_too_near(t, scene)), None)
        # A brake for the sake of an unknown speed ends when the speed turns out to be low.
        for_good = cause and (held or (scene.motion.known_mps is not None and scene.motion.timed))
        self._brake.track_id, self._brake.distance_m = (
            (cause.id, cause.distance_m) if cause and for_good else (0, -math.inf)
        )
        if cause:
            return "brake", "intruder", cause
        if scene.blind_for:
            return "blind", scene.blind_for, None
        if intruders:
            return "caution", "intruder_far", intruders[0]
        for tracked in objects:
            if tracked.evidence >= DOUBTFUL and not tracked.confirmed:
                return "caution", "unconfirmed", tracked
            if tracked.entering:
                return "caution", "entering", tracked
            if tracked.on_other_route:
                return "caution", "other_route", tracked
        return "clear", "free", None

    def _holds(self, intruder: TrackedObject, motion: Motion) -> bool:
        """Braking shortens the stopping distance, which must not release the brake."""
        same = intruder.id == self._brake.track_id or intruder.distance_m < self._brake.distance_m + SAME_PLACE_M
        closing_mps = intruder.closing_mps if intruder.in_view else motion.known_mps
        sigma_mps = math.sqrt(intruder.along.rate_variance) if intruder.in_view else 0.0
        if self._leader_runs_m(intruder, motion) and (closing_mps or 0.0) < OPENING_MPS:
            return False  # it moves on, and its distance alone decides
        return same and (closing_mps or 0.0) > -OPENING_MPS - sigma_mps

    def _is_too_near(self, intruder: TrackedObject, scene: Scene) -> bool:
        motion = scene.motion
        speed_mps = self._speed_mps(motion)
        if scene.blind_for and motion.timed and motion.speed_mps is not None:  # mere doubt raises no brake
            speed_mps = max(motion.speed_mps, 0.0)
        if motion.source == "wheels":
            speed_mps = max(speed_mps, intruder.closing_mps or 0.0)
        speed_mps += min(2 * (motion.sigma_mps or 0.0), SPEED_MARGIN_MPS)
        return intruder.distance_m + self._leader_runs_m(intruder, motion) <= stopping_distance_m(
            speed_mps, self._braking
        )

    def _leader_runs_m(self, intruder: TrackedObject, motion: Motion) -> float:
        """How far something that moves away goes on at least, if it brakes as hard as a car can."""
        own_mps, closing_mps = motion.known_mps, intruder.closing_mps
        if not (self._braking.count_leader_speed and intruder.in_view) or own_mps is None or closing_mps is None:
            return 0.0
        leader_mps = own_mps - closing_mps - 2 * math.sqrt(intruder.along.rate_variance)
        return max(leader_mps, 0.0) ** 2 / (2 * LEADER_BRAKING_MPS2)

    def _speed_mps(self, motion: Motion) -> float:
        """While it is unknown: the most that it can have become."""
        if motion.speed_mps is None or not motion.timed:
            return self._braking.top_speed_mps
        if motion.known_mps is None:
            return max(
                min(abs(motion.speed_mps) + (motion.sigma_mps or 0.0), self._braking.top_speed_mps), motion.speed_mps
            )
        return max(motion.known_mps, 0.0)


def stopping_distance_m(speed_mps: float, braking: BrakingSettings) -> float:
    return speed_mps * braking.delay_s + speed_mps**2 / (2 * braking.deceleration_mps2) + braking.margin_m


def safe_speed_mps(clear_m: float, braking: BrakingSettings) -> float:
    """The speed whose stopping distance is `clear_m`."""
    lag_mps = braking.deceleration_mps2 * braking.delay_s
    return math.sqrt(lag_mps**2 + 2 * braking.deceleration_mps2 * max(clear_m - braking.margin_m, 0.0)) - lag_mps
