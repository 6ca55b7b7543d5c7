"""Which frames picture an event: where its object was first seen, where the event began, and where it showed best."""

from typing import NamedTuple

from ...pipeline import Pipeline, Result
from ..replay.events import Event, cause_of
from .snapshot import Picture


class Moment(NamedTuple):
    frame: int
    time_s: float
    result: Result
    picture: Picture | None


class Sighting(NamedTuple):
    names: list[str]
    moment: Moment
    track_id: int | None


class Sightings:
    """It holds the pictures of the objects that are listed now, and those of the event that is open."""

    def __init__(self) -> None:
        self._first: dict[int, Moment | None] = {}  # None once an event has shown it
        self._open: dict[str, tuple[Moment, int | None]] = {}
        self._most_returns = 0

    def add(self, frame: int, time_s: float, result: Result, pipeline: Pipeline, begun: Event | None) -> None:
        track = cause_of(result)
        self._most_returns *= not begun
        is_best = track is not None and track.returns > self._most_returns
        if not (begun or is_best or any(one.id not in self._first for one in result.tracks)):
            self._first = {one.id: self._first[one.id] for one in result.tracks}
            return
        now = Moment(frame, time_s, result, Picture.take(result, pipeline))
        self._first = {one.id: self._first.get(one.id, now) for one in result.tracks}
        if begun:
            if track and (first := self._first[track.id]):
                self._open["First seen"], self._first[track.id] = (first, track.id), None
            self._open[f"The {begun.level} {'spell ' * (begun.level == 'blind')}begins"] = now, track and track.id
        if track and is_best:
            self._open["Best seen"], self._most_returns = (now, track.id), track.returns

    def close_event(self) -> list[Sighting]:
        """Each frame once, under all of its names."""
        by_frame: dict[int, Sighting] = {}
        for name, (moment, track_id) in self._open.items():
            by_frame.setdefault(moment.frame, Sighting([], moment, track_id)).names.append(name)
        self._open = {}
        return list(by_frame.values())
