"""Keeps each object in its place when the corridors move. If the axis, the path or the mount jumps, nobody has moved.

An intruder keeps count of how far its corridor has drifted from the one in which it was confirmed. Until the rails, or
the train's own travel, confirm the new corridor at that place, being outside it or unseen in it ends nothing.
"""

import math

from ..core.axis import AHEAD, LEFT, Axis, X, Y
from ..core.envelope import Envelope
from ..core.motion import Motion, Steer
from ..routes.corridor import EXPECTED, OUR_WAY, Corridor
from .objects import APART_M, POSSIBLE, TrackedObject, Tracks, sigma_at

SETTLED_S = 0.5  # a corridor that has held so long is no glitch of a frame or two
CHORD_M = 4  # over which the curvature under the sensor is taken


def follow_corridors(
    tracks: Tracks, corridors: list[Corridor], envelope: Envelope, motion: Motion, dt_s: float
) -> None:
    """Give each object, as it was predicted, its place along this frame's corridors. The last ones are `dt_s` old."""
    axes = {corridor.name: corridor.axis for corridor in corridors}
    tracks.objects = [t for t in tracks.objects if t.corridor in axes or t.confirmed or t.evidence >= POSSIBLE]
    on_rails = axes[EXPECTED].source != "path"
    for tracked in tracks.objects:
        if on_rails and not (tracked.confirmed or tracked.evidence >= POSSIBLE):
            continue  # it merely stands beside the track
        before = tracks.axes[tracked.corridor]
        x_m, y_m = _carried_place(tracked, before, motion, dt_s)
        moved_m = {name: axis.left_of(x_m, y_m) - tracked.aside.value for name, axis in axes.items()}
        name = _best_corridor(tracked, axes, moved_m)
        # On rails, nobody can tell whether the axis has moved or the sensor. A vehicle that steers knows its turn.
        is_moved = name != tracked.corridor or (axes[name].source == "path" and motion.knows_its_turn)
        tracked.move(moved_m[name] * is_moved)
        tracked.corridor = name
        was_adrift = tracked.is_adrift
        if tracked.confirmed:
            _note_drift(tracked, before, axes[name], moved_m[name])
            _settle(tracked, corridors[0], moved_m[name], dt_s)
        else:
            tracked.on_our_way = name in OUR_WAY
        if (is_moved or was_adrift) and tracked.seen.touching and _is_outside_both(tracked, axes[name], envelope):
            tracked.acquit()
    tracks.axes = axes


def _carried_place(tracked: TrackedObject, before: Axis, motion: Motion, dt_s: float) -> tuple[float, float]:
    """Where it is now, in the sensor's axes, by the axis of `dt_s` ago and the train's motion since."""
    run_m = motion.travelled_m(dt_s) or 0.0
    ahead = before.frames[0, AHEAD]
    if before.source == "path":
        turn_rad = math.radians(motion.yaw_rate_dps or 0.0) * dt_s if motion.knows_its_turn else 0.0
    else:  # the car turns as its rails do
        chord_m = min(CHORD_M, len(before.points) - 1)
        turn_rad = run_m * float(before.frames[chord_m, AHEAD] @ before.frames[0, LEFT]) / chord_m
    x_m, y_m, _ = before.point(tracked.along.value + run_m, tracked.aside.value, 0.0)
    x_m -= run_m
    y_m -= run_m * (ahead[Y] / ahead[X] + turn_rad / 2)
    return x_m + turn_rad * y_m, y_m - turn_rad * x_m


def _best_corridor(tracked: TrackedObject, axes: dict[str, Axis], moved_m: dict[str, float]) -> str:
    """One that reaches it and agrees with where it was, its present one first; else the expected one."""
    reaching = (name for name, axis in axes.items() if tracked.distance_m < len(axis.points))
    agreeing = [name for name in reaching if abs(tracked.drift_m + moved_m[name]) < APART_M]
    return tracked.corridor if tracked.corridor in agreeing else next(iter(agreeing), EXPECTED)


def _note_drift(tracked: TrackedObject, before: Axis, axis: Axis, moved_m: float) -> None:
    """Rails stay where they are on the ground. A steered path goes with the vehicle, so only its shape can drift."""
    if not before.source == axis.source == "path":
        tracked.steered = None
        tracked.drift_m += moved_m
        return
    at_m = max(tracked.distance_m, 1.0)
    then = tracked.steered = tracked.steered or _shape(before, at_m)
    now = _shape(axis, at_m)
    tracked.drift_m = (then.heading_rad - now.heading_rad) * at_m + (then.curvature - now.curvature) * at_m**2 / 2


def _shape(path: Axis, at_m: float) -> Steer:
    """The arc that starts as the path does, and meets it again so far ahead."""
    ahead = path.frames[0, AHEAD]
    heading_rad = float(ahead[Y] / ahead[X])
    x_m, y_m, _ = path.point(at_m, 0.0, 0.0)
    return Steer(heading_rad, curvature=2 * (y_m - float(path.points[0, Y]) - heading_rad * x_m) / at_m**2)


def _settle(tracked: TrackedObject, expected: Corridor, moved_m: float, dt_s: float) -> None:
    """Once the expected corridor has been confirmed at its place for long enough, no other counts for it."""
    is_confirmed = tracked.distance_m <= expected.confirmed_m and abs(moved_m) < APART_M
    tracked.settled_s = tracked.settled_s + min(dt_s, SETTLED_S / 2) if is_confirmed else 0.0
    is_settled = tracked.settled_s > SETTLED_S
    if is_settled and tracked.corridor == EXPECTED:
        tracked.adopt_corridor()
    if tracked.corridor in OUR_WAY:
        tracked.on_our_way |= not tracked.is_adrift
    elif is_settled:
        tracked.on_our_way = False


def _is_outside_both(tracked: TrackedObject, axis: Axis, envelope: Envelope) -> bool:
    """Well outside its corridor, and outside the one in which it was confirmed."""
    seen = tracked.seen
    at = min(int(tracked.distance_m), len(axis.points) - 1)
    gap_m = min(envelope.gap_m(seen.right_m - by_m, seen.left_m - by_m) for by_m in (0.0, tracked.drift_m))
    return gap_m > 0 and gap_m > sigma_at(axis, at) / 2 + envelope.throw_m(axis)[at]
