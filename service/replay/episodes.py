"""Sorts a drive's results into events, and its events into episodes: one episode for one cause."""

import math
from dataclasses import dataclass, field
from itertools import count

from ...pipeline import Result
from ..wording import in_words
from .events import Event, Moment, cause_of, cause_text

RESUME_S = 2.0  # an alarm that is back at its level sooner than this is still the same event
EPISODE_ENDS_S = 10.0  # after so long without an alarm, the same object begins a new episode
SAME_PLACE_M = 3.0  # an object that appears this near to where the cause vanished is the cause, under a new id
UNSEEN_FRAMES = 5  # after so many without a return, an object counts as only remembered
GAP_REASON = "no_input"  # as `serve` would have said during a gap in the recording


@dataclass(slots=True)
class _Cause:
    """The cause of a recent alarm: an object, or a reason that needs none, such as short sight."""

    episode: int
    reason: str = ""
    track_id: int | None = None
    place_m: float = math.nan  # along the run
    alarmed_s: float = 0.0
    unseen_frames: int = 0
    events: dict[str, Event] = field(default_factory=dict)  # the latest of each level

    @property
    def state(self) -> tuple[str, int | None, bool]:
        return self.reason, self.track_id, self.unseen_frames >= UNSEEN_FRAMES

    def is_named_by(self, result: Result) -> bool:
        decision = result.decision
        return self.track_id == decision.track_id and (self.track_id is not None or self.reason == decision.reason)

    def has_new_id_in(self, result: Result, now: Moment) -> bool:
        track = cause_of(result)
        if track is None or any(other.id == self.track_id for other in result.tracks):
            return False
        return abs(now.run_m + track.distance_m - self.place_m) < SAME_PLACE_M

    def update(self, result: Result, now: Moment) -> None:
        track = cause_of(result)
        self.reason = result.decision.reason
        self.track_id = result.decision.track_id
        self.place_m = now.run_m + track.distance_m if track else math.nan
        self.alarmed_s = now.time_s
        self.unseen_frames = self.unseen_frames + 1 if track and not track.returns else 0


class Episodes:
    """Alarms and blind spells are followed apart, because a brake is held while the sensor is blind."""

    def __init__(self) -> None:
        self.events: list[Event] = []  # in the order in which they began
        self.gaps: list[Event] = []  # those in which the recording has no frames
        self._numbers = count(1)
        self._causes: list[_Cause] = []
        self._spell: Event | None = None
        self._blind_for: str | None = None

    def add(self, result: Result, now: Moment) -> list[Event]:
        """Returns the events that this result is part of."""
        return list(filter(None, [self._follow_alarm(result, now), self._follow_blindness(result, now)]))

    def add_gap(self, start_s: float, result: Result, now: Moment) -> None:
        """The gap ends at this result. Gaps with only one frame between them are one event."""
        if not (self.gaps and self.gaps[-1].last_frame == now.frame - 1):
            self.gaps.append(self._begin("blind", GAP_REASON, next(self._numbers), result, now))
            self.gaps[-1].start_s = start_s
        self.gaps[-1].follow(result, now)

    def grouped(self) -> list[list[Event]]:
        """The events of each episode."""
        episodes: dict[int, list[Event]] = {}
        for event in self.events:
            episodes.setdefault(event.episode, []).append(event)
        return list(episodes.values())

    def count(self, level: str) -> int:
        """The number of episodes that rose to this level, and no higher."""
        return sum(level == gravest_level(events) for events in self.grouped())

    def _follow_alarm(self, result: Result, now: Moment) -> Event | None:
        level = result.decision.level
        if level not in ("caution", "brake"):
            return None
        cause = self._find_cause(result, now)
        before = cause.state
        cause.update(result, now)
        event = cause.events.get(level)
        if event is None or not may_go_on(event, now):
            event = cause.events[level] = self._begin(level, cause.reason, cause.episode, result, now)
        elif cause.state != before:
            event.note_change(now, cause_text(result))
        event.follow(result, now)
        return event

    def _find_cause(self, result: Result, now: Moment) -> _Cause:
        self._causes = [cause for cause in self._causes if now.time_s - cause.alarmed_s < EPISODE_ENDS_S]
        known = [cause for cause in self._causes if cause.is_named_by(result)]
        known += [cause for cause in self._causes if cause.has_new_id_in(result, now)]
        if known:
            return known[0]
        self._causes.append(_Cause(next(self._numbers)))
        return self._causes[-1]

    def _follow_blindness(self, result: Result, now: Moment) -> Event | None:
        before = self._blind_for
        self._blind_for = blind_reason(result)
        if self._blind_for is None:
            self._spell = None
            return None
        if self._spell is None:
            self._spell = self._begin("blind", self._blind_for, next(self._numbers), result, now)
        elif self._blind_for != before:
            self._spell.note_change(now, in_words(self._blind_for))
        self._spell.follow(result, now)
        return self._spell

    def _begin(self, level: str, reason: str, episode: int, result: Result, now: Moment) -> Event:
        self.events.append(Event.begin(level, reason, episode, result, now))
        return self.events[-1]


def may_go_on(event: Event, now: Moment) -> bool:
    return event.last_frame >= now.frame - 1 or now.time_s - event.end_s < RESUME_S


def gravest_level(events: list[Event]) -> str:
    return max((event.level for event in events), key=("blind", "caution", "brake").index)


def blind_reason(result: Result) -> str | None:
    """Why the track was not watched in this frame, whatever the level."""
    return result.decision.reason if result.decision.level == "blind" else result.blind_for
