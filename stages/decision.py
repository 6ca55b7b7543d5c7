"""From tracks and visibility to a level."""

import math
from dataclasses import dataclass
from typing import Literal

from .core.settings import BrakingSettings
from .core.timing import timed
from .tracks.detector import Detection
from .tracks.tracker import DOUBTFUL, POSSIBLE, TrackedObject
from .visibility.sight import Visibility

Level = Literal["clear", "caution", "brake", "blind"]

TOUCHING_RETURNS = 5  # this many at the envelope's edge end the clear stretch, even with no evidence of an intruder


@dataclass(frozen=True, slots=True)
class Decision:
    level: Level
    reason: str
    track_id: int | None
    clear_m: float
    stopping_m: float | None
    safe_speed_mps: float


def clear_distance_m(visibility: Visibility, detections: list[Detection], tracks: list[TrackedObject]) -> float:
    """To the end of sight, or to the first thing that may be in the way."""
    now = (c.distance_m for c in detections if c.evidence >= POSSIBLE or c.touching >= TOUCHING_RETURNS)
    remembered = (t.distance_m for t in tracks if t.intrudes or t.evidence >= 3 * POSSIBLE)
    return max(min([visibility.distance_m, *now, *remembered]), 0.0)


@timed("decision")
def decide(
    tracks: list[TrackedObject],
    clear_m: float,
    speed_mps: float | None,
    braking: BrakingSettings,
    blind_for: str | None = None,
) -> Decision:
    """`blind_for` is the reason why the frame gave no usable evidence, if it did not."""
    stopping_m = stopping_distance_m(braking.top_speed_mps if speed_mps is None else max(speed_mps, 0.0), braking)
    clear_m = 0.0 if blind_for else clear_m

    def decision(level: Level, reason: str, tracked: TrackedObject | None = None) -> Decision:
        safe_mps = math.floor(100 * safe_speed_mps(clear_m, braking)) / 100
        return Decision(level, reason, tracked and tracked.id, round(clear_m, 2), round(stopping_m, 2), safe_mps)

    nearest_first = sorted(tracks, key=lambda tracked: tracked.distance_m)
    intruder = next((tracked for tracked in nearest_first if tracked.intrudes), None)
    if intruder and intruder.distance_m <= stopping_m:
        return decision("brake", "intruder", intruder)
    if blind_for:
        return decision("blind", blind_for)
    if intruder:
        return decision("caution", "intruder_far", intruder)
    for tracked in nearest_first:
        if tracked.evidence >= DOUBTFUL:
            return decision("caution", "unconfirmed", tracked)
        if tracked.entering:
            return decision("caution", "entering", tracked)
        if tracked.on_other_route:
            return decision("caution", "other_route", tracked)
    return decision("clear", "free")


def stopping_distance_m(speed_mps: float, braking: BrakingSettings) -> float:
    return speed_mps * braking.delay_s + speed_mps**2 / (2 * braking.deceleration_mps2) + braking.margin_m


def safe_speed_mps(clear_m: float, braking: BrakingSettings) -> float:
    """The speed whose stopping distance is `clear_m`."""
    lag_mps = braking.deceleration_mps2 * braking.delay_s
    return math.sqrt(lag_mps**2 + 2 * braking.deceleration_mps2 * max(clear_m - braking.margin_m, 0.0)) - lag_mps
