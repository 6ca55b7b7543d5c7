"""Scores one drive's results against its truth.

False alarm     An intruder that matches nothing there, or a `brake` with nothing there, except for `end_of_track`.
                A moving object within 0.8 m of the envelope counts as there. Alarms up to ten frames apart are one.
Unsafe clear    `clear_m` passes an intruder with 10 returns (10 rays, if the window is impaired) by over 1 m or 1 %;
                or passes the line of sight by over 5 m plus 5 %; or passes a place where the axis is over 1 m off.
                With the window covered, `clear`, or a `clear_m` over 10 m, is unsafe too.
Unsafe low      `clear_low_m` passes an intruder of 0.3 m or more, whether or not it gives returns.
Missed          An intruder within 80 m is still unreported after 6 frames in a row with 10 returns.
Wrong level     `clear` with an intruder reported, while reversing, or while running with under 10 m clear. No `brake`
                inside 0.9 of the stopping distance, or a `brake` beyond 1.3 of it plus 20 m. Neither `blind` nor
                `brake` with the window covered. `caution` is accepted in a cold start, for `crossing` if the object is
                gone in 2.5 s, and for `braking` if the train is stopping at least half the margin short.
Wrong speed     A speed over 2 m/s off. An unknown speed is not wrong.
Reach           The distance from which an intruder is held, over its limit, and at most 1. The limit is where it first
                gives 3 returns inside the envelope in 3 frames in a row. It is held from the first match after which
                90 % of such frames match too. A match is within 2 m or 3 % along, and 1 m or half its width across.
New ids         The times that an intruder's `id` changes.
Speed error     An unknown speed counts as an infinite error.
Axis error      The distance from the true centre line, sideways and up together, at ranges where the sight is 20 m
                longer. A shorter axis counts as an infinite error.

The errors, and the figures for empty track, leave out the second after a start, a gap or a covered window.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..pipeline import Cloud, Pipeline, Result
from ..pipeline.result import TrackReport
from ..recordings.clock import DriveClock
from ..stages.core.settings import BrakingSettings
from .hindsight import Findings, Hindsight
from .known_objects import KnownObject
from .truth import AXIS_LOST_M, AXIS_RANGES_M, AXIS_STEP_M, TrueObject, Truth

FAULTS = ("false_alarm", "unsafe_clear", "missed", "wrong_level", "wrong_speed")

VISIBLE_RETURNS = 3  # fewer cannot be told from noise
PLAIN_RETURNS = 10  # an intruder with this many returns must end `clear_m`
PLAIN_WITHIN_M = 80.0
CONFIRMING_FRAMES = 6
HELD_SHARE = 0.9
ABOUT_TO_ENTER_M = 0.8
WRONG_SPEED_MPS = 2.0
SETTLING_S = 1.0  # after the start, a gap or a covered window
GAP_S = 0.5
SLOWING_FRAMES = 3  # the train's deceleration is measured over this many frames
COLD_START_S = 0.55  # for this long after a start, an unknown speed need not count as the top speed
CROSSES_WITHIN_S = 2.5  # an object that was called crossing must have left by then
RUNNING_MPS = 1.0
SHORT_SIGHT_M = 10.0  # a running train with less sight than this must not be told `clear`
LOW_OBJECT_M = 0.3  # the width and height of the smallest object that `clear_low_m` covers
GRAVITY_MPS2 = 9.81
ONE_ALARM_FRAMES = 10  # alarms less than a second apart are one to a driver


@dataclass(frozen=True, slots=True)
class Reach:
    """How far away one intruder was held. None where it never was, or never could be."""

    label: str
    scene: str
    limit_m: float | None
    held_m: float | None
    new_ids: int

    @property
    def share(self) -> float | None:
        return None if not self.limit_m else min((self.held_m or 0.0) / self.limit_m, 1.0)


@dataclass(slots=True)
class Score:
    name: str
    has_truth: bool = False
    frames: int = 0
    blind_frames: int = 0
    watched_m: float = 0.0  # run while not blind
    faults: dict[str, list[int]] = field(default_factory=lambda: {fault: [] for fault in FAULTS})  # their frames
    reaches: list[Reach] = field(default_factory=list)
    true_alarms: list[int] = field(default_factory=list)  # the frames of alarms for known objects
    passed_low: list[int] = field(default_factory=list)  # the frames whose `clear_low_m` passed an intruder
    reasons: dict[str, list[int]] = field(default_factory=dict)  # the frames of each "level reason" but `clear`
    clear_m: list[float] = field(default_factory=list)  # in the frames of empty track, like `clear_low_m`
    clear_low_m: list[float] = field(default_factory=list)
    hindsight: Findings | None = None  # of a drive whose true axis is not known
    empty_frames: int = 0
    not_clear: list[int] = field(default_factory=list)  # the frames of empty track that did not say so
    clear_over_sight: list[float] = field(default_factory=list)
    speed_errors_mps: list[float] = field(default_factory=list)
    axis_errors_m: dict[int, list[float]] = field(default_factory=lambda: {at: [] for at in AXIS_RANGES_M})
    within_2_sigma: dict[int, list[bool]] = field(default_factory=lambda: {at: [] for at in AXIS_RANGES_M})

    @property
    def false_alarms(self) -> int:
        return len(spells(self.faults["false_alarm"], ONE_ALARM_FRAMES))


def spells(frames: list[int], apart: int = 1) -> list[tuple[int, int]]:
    """The first and last of each run of frames that are at most `apart` from one another."""
    runs = np.split(np.array(frames), np.flatnonzero(np.diff(frames) > apart) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]


def score_drive(
    name: str, frames: Iterable[tuple[Cloud, Truth | None]], pipeline: Pipeline, known: Sequence[KnownObject] = ()
) -> Score:
    """A drive without truth is taken to be empty, but for its `known` objects."""
    scorer = Scorer(name, pipeline.config.braking, known)
    hindsight = Hindsight(pipeline)
    has_true_axis = False
    for cloud, truth in frames:
        result = pipeline.step(cloud)
        scorer.add(result, truth)
        has_true_axis |= bool(truth and truth.axis)
        if not has_true_axis:
            hindsight.add(result)
    findings = hindsight.finish()
    return scorer.finish(None if has_true_axis else findings)


class _Sighting(NamedTuple):
    thing: TrueObject
    track_id: int | None


class Scorer:
    def __init__(self, name: str, braking: BrakingSettings, known: Sequence[KnownObject] = ()) -> None:
        self._score = Score(name)
        self._braking = braking
        self._known = known
        self._crossings: list[tuple[int, int, float]] = []  # a frame, its object's id, and when that must have left
        self._intruded_until_s: dict[int, float] = {}  # by the object's id
        self._speeds: deque[tuple[float, float]] = deque(maxlen=SLOWING_FRAMES)  # the latest times and speeds
        self._sightings: dict[int, list[_Sighting]] = {}
        self._plain_frames: dict[int, int] = {}
        self._clock = DriveClock()
        self._time_s = -math.inf
        self._settled_s = 0.0

    def add(self, result: Result, truth: Truth | None) -> None:
        score = self._score
        score.has_truth |= truth is not None
        truth = truth or Truth(stamp=result.stamp)
        settled = self._advance(result, truth)
        known = [track for track in result.tracks if any(thing.explains(track, self._time_s) for thing in self._known)]
        alarms = [track for track in result.tracks if track.intrudes and track not in known]
        explained = any(track.id == result.decision.track_id for track in known)
        is_at_the_end = result.decision.reason == "end_of_track"  # that brake needs no object
        score.true_alarms += [score.frames] * any(track.intrudes for track in known)
        there = [thing for thing in truth.objects if thing.gap_m < ABOUT_TO_ENTER_M * thing.moving]
        sightings = [self._sight(thing, alarms) for thing in there if thing.intrudes]
        axis_errors_m = _axis_errors_m(result, truth)
        speed_mps = result.motion.speed_mps
        true_mps = truth.speed_mps

        found = {
            "false_alarm": any(not any(matches(track, thing) for thing in there) for track in alarms)
            or (result.decision.level == "brake" and not there and not explained and not is_at_the_end),
            "unsafe_clear": _is_unsafe(result, truth, axis_errors_m),
            "missed": any(self._is_missed(sighting) for sighting in sightings),
            "wrong_level": self._is_wrong_level(result, truth, sightings, there),
            "wrong_speed": None not in (speed_mps, true_mps) and _speed_error(result, truth) > WRONG_SPEED_MPS,
        }
        for fault in FAULTS:
            if found[fault]:
                score.faults[fault].append(score.frames)
        if _passes_low(result, truth):
            score.passed_low.append(score.frames)
        if result.decision.level != "clear":
            score.reasons.setdefault(f"{result.decision.level} {result.decision.reason}", []).append(score.frames)
        score.blind_frames += result.decision.level == "blind"
        if settled:
            self._measure(result, truth, axis_errors_m, empty=not there and not explained and truth.window == "clean")
        score.frames += 1

    def finish(self, hindsight: Findings | None = None) -> Score:
        score = self._score
        score.reaches = [_reach(sightings) for sightings in self._sightings.values()]
        score.faults["wrong_level"] = sorted({*score.faults["wrong_level"], *self._outstayed_frames()})
        score.hindsight = hindsight
        for range_m, samples in hindsight.axis.items() if hindsight else ():
            score.axis_errors_m[range_m] = [sample.error_m for sample in samples]
            score.within_2_sigma[range_m] = [error_m <= 2 * math.hypot(*sigmas_m) for error_m, *sigmas_m in samples]
        return score

    def _outstayed_frames(self) -> Iterator[int]:
        """The frames that gave `caution` for a crossing object which then did not leave in time."""
        for frame, thing_id, leave_by_s in self._crossings:
            if self._intruded_until_s[thing_id] > leave_by_s:
                yield frame

    def _sight(self, thing: TrueObject, alarms: list[TrackReport]) -> _Sighting:
        history = self._sightings.setdefault(thing.id, [])
        ids = [track.id for track in alarms if matches(track, thing)]
        self._intruded_until_s[thing.id] = self._time_s
        before = history[-1].track_id if history else None
        history.append(_Sighting(thing, before if before in ids else next(iter(ids), None)))
        plain = thing.returns >= PLAIN_RETURNS and thing.distance_m <= PLAIN_WITHIN_M
        self._plain_frames[thing.id] = self._plain_frames.get(thing.id, 0) + 1 if plain else 0
        return history[-1]

    def _is_missed(self, sighting: _Sighting) -> bool:
        return sighting.track_id is None and self._plain_frames[sighting.thing.id] > CONFIRMING_FRAMES

    def _is_wrong_level(
        self, result: Result, truth: Truth, sightings: list[_Sighting], there: list[TrueObject]
    ) -> bool:
        level = result.decision.level
        reason = result.decision.reason
        speed_mps = _speed_mps(result, truth) or 0.0
        if truth.window == "covered" and level not in ("blind", "brake"):
            return True
        if level == "clear" and speed_mps < -RUNNING_MPS:
            return True
        if level == "clear" and speed_mps > RUNNING_MPS and result.decision.clear_m < SHORT_SIGHT_M:
            return True
        if level == "brake":
            nearest_m = min((thing.distance_m for thing in there), default=0.0)
            return reason != "end_of_track" and nearest_m > 1.3 * self._stopping_m(result, truth) + 20
        reported = [thing for thing, track_id in sightings if track_id is not None]
        if level == "clear":
            return bool(reported)
        due = [thing for thing in reported if thing.distance_m < 0.9 * self._stopping_m(result, truth)]
        if level == "caution" and result.motion.speed_mps is None and self._time_s < COLD_START_S:
            return False
        if reason == "crossing":  # whether that was right shows later
            self._crossings += [(self._score.frames, thing.id, self._time_s + CROSSES_WITHIN_S) for thing in due]
            return False
        return any(reason != "braking" or not self._is_stopping_short(thing.distance_m) for thing in due)

    def _stopping_m(self, result: Result, truth: Truth) -> float:
        braking = self._braking
        gradient_percent = result.motion.gradient_percent
        speed_mps = braking.top_speed_mps if result.motion.speed_mps is None else abs(_speed_mps(result, truth) or 0.0)
        gradient_percent = braking.gradient_percent if gradient_percent is None else gradient_percent
        deceleration_mps2 = braking.deceleration_mps2 + GRAVITY_MPS2 * gradient_percent / 100
        if deceleration_mps2 <= 0:
            return math.inf
        return speed_mps * braking.delay_s + speed_mps**2 / (2 * deceleration_mps2) + braking.margin_m

    def _is_stopping_short(self, distance_m: float) -> bool:
        """Whether the train's present deceleration stops it at least half the margin short."""
        if len(self._speeds) < 2:
            return False
        before_s, before_mps = self._speeds[0]
        now_s, now_mps = self._speeds[-1]
        slowing_mps2 = (before_mps - now_mps) / (now_s - before_s)
        return now_mps**2 <= 2 * slowing_mps2 * (distance_m - self._braking.margin_m / 2)

    def _advance(self, result: Result, truth: Truth) -> bool:
        """Count the distance run, and say whether the pipeline has had time to settle."""
        before_s = self._time_s
        self._time_s = self._clock.advance(result.stamp)
        period_s = self._time_s - before_s
        if (speed_mps := _speed_mps(result, truth)) is not None:
            self._speeds.append((self._time_s, abs(speed_mps)))
        if period_s > GAP_S or truth.window == "covered":
            self._settled_s = self._time_s + SETTLING_S
        elif result.decision.level != "blind":
            self._score.watched_m += abs(speed_mps or 0.0) * period_s
        return self._time_s > self._settled_s - 1e-3  # stamps are rounded

    def _measure(self, result: Result, truth: Truth, axis_errors_m: list[float], empty: bool) -> None:
        score = self._score
        if empty:
            score.empty_frames += 1
            if result.decision.level != "clear":
                score.not_clear.append(score.frames)
            if result.decision.level != "blind":
                score.clear_m.append(result.decision.clear_m)
                score.clear_low_m += [] if result.decision.clear_low_m is None else [result.decision.clear_low_m]
            if truth.in_tunnel and truth.sight_m:
                score.clear_over_sight.append(result.decision.clear_m / truth.sight_m)
        if truth.speed_mps is not None:
            score.speed_errors_mps.append(_speed_error(result, truth))
        seen_m = min([truth.sight_m or 0.0, *(thing.distance_m for thing in truth.objects if thing.intrudes)])
        for range_m, errors_m in score.axis_errors_m.items():
            if truth.window == "clean" and seen_m >= range_m + 20:
                index = round(range_m / AXIS_STEP_M)
                errors_m.append(axis_errors_m[index] if index < len(axis_errors_m) else math.inf)
                if index < min(len(axis_errors_m), len(result.axis.sigma_m)):
                    score.within_2_sigma[range_m].append(errors_m[-1] <= 2 * result.axis.sigma_m[index])


def matches(track: TrackReport, thing: TrueObject) -> bool:
    along_m = abs(track.distance_m - thing.distance_m)
    across_m = abs(track.position[1] - thing.position[1])
    return along_m <= max(2.0, 0.03 * thing.distance_m) and across_m <= max(1.0, thing.size[1] / 2)


def _speed_mps(result: Result, truth: Truth) -> float | None:
    """The true speed where it is known, and else the measured one."""
    return result.motion.speed_mps if truth.speed_mps is None else truth.speed_mps


def _speed_error(result: Result, truth: Truth) -> float:
    speed_mps = result.motion.speed_mps
    true_mps = truth.speed_mps
    return math.inf if speed_mps is None or true_mps is None else abs(speed_mps - true_mps)


def _axis_errors_m(result: Result, truth: Truth) -> list[float]:
    """The distance between the reported and the true centre line, every 5 m for as far as both reach."""
    count = min(len(result.axis.points), len(truth.axis))
    if not count:
        return []
    true = np.array(truth.axis)
    ahead = np.gradient(true, axis=0)[:count]
    error = np.array(result.axis.points[:count]) - true[:count]
    return (np.linalg.norm(np.cross(error, ahead), axis=1) / np.linalg.norm(ahead, axis=1)).tolist()


def _is_unsafe(result: Result, truth: Truth, axis_errors_m: list[float]) -> bool:
    clear_m = result.decision.clear_m
    if truth.window == "covered":
        return result.decision.level == "clear" or clear_m > 10
    # Behind a dirty window, rays count instead of returns: the pipeline can tell that it is dirty, and must allow for
    # it.
    plain_m = [
        thing.distance_m
        for thing in truth.objects
        if thing.intrudes and (thing.returns if truth.window == "clean" else thing.rays) >= PLAIN_RETURNS
    ]
    return (
        any(clear_m > _just_past(distance_m) for distance_m in plain_m)
        # Sight is along the centre line, and in a curve the envelope's outer side shows for a little longer.
        or (truth.sight_m is not None and clear_m > 1.05 * truth.sight_m + 5)
        or any(error_m > AXIS_LOST_M and index * AXIS_STEP_M < clear_m for index, error_m in enumerate(axis_errors_m))
    )


def _passes_low(result: Result, truth: Truth) -> bool:
    """`clear_low_m` promises that such an object would have shown, so too few returns are no excuse."""
    low_m = result.decision.clear_low_m or 0.0
    promised = (thing for thing in truth.objects if thing.intrudes)
    return any(min(thing.size[1:]) >= LOW_OBJECT_M and low_m > _just_past(thing.distance_m) for thing in promised)


def _just_past(distance_m: float) -> float:
    return distance_m + max(1.0, 0.01 * distance_m)


def _reach(sightings: list[_Sighting]) -> Reach:
    distances_m = [thing.distance_m for thing, _ in sightings]
    visible = np.array([thing.returns >= VISIBLE_RETURNS for thing, _ in sightings])
    matched = np.array([track_id is not None for _, track_id in sightings])
    visible_after, matched_after = (np.cumsum(flags[::-1])[::-1] for flags in (visible, visible & matched))
    limits = np.flatnonzero(visible[:-2] & visible[1:-1] & visible[2:])
    holds = np.flatnonzero(matched & (matched_after >= HELD_SHARE * visible_after))
    ids = [track_id for _, track_id in sightings if track_id is not None]
    return Reach(
        label=sightings[0].thing.label,
        scene=sightings[0].thing.scene,
        limit_m=distances_m[limits[0]] if len(limits) else None,
        held_m=distances_m[holds[0]] if len(holds) else None,
        new_ids=int(np.count_nonzero(np.diff(ids))),
    )
