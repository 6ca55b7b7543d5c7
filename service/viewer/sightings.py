"""Which frames picture an event: where its object was first seen, where the event began, and where it showed best."""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from ...pipeline import Pipeline, Result
from ..replay.episodes import may_go_on
from ..replay.events import Event, Moment, cause_of
from .snapshot import Picture


class Shot(NamedTuple):
    moment: Moment
    result: Result
    picture: Picture | None


class Sighting(NamedTuple):
    names: list[str]
    shot: Shot
    track_id: int | None


@dataclass(slots=True)
class Album:
    """The shots of one event, each with the id that its object then had."""

    event: Event
    shots: dict[str, tuple[Shot, int | None]] = field(default_factory=dict)
    most_returns: int = 0

    def sightings(self) -> list[Sighting]:
        """Each frame once, under all of its names."""
        by_frame: dict[int, Sighting] = {}
        for name, (shot, track_id) in self.shots.items():
            by_frame.setdefault(shot.moment.frame, Sighting([], shot, track_id)).names.append(name)
        return list(by_frame.values())


class Sightings:
    """It holds the first shot of each object that is listed now, and the albums of the events that may go on."""

    def __init__(self) -> None:
        self.albums: list[Album] = []
        self._first: dict[int, Shot | None] = {}  # None once an event has shown it

    def add(self, now: Moment, result: Result, pipeline: Pipeline, events: list[Event]) -> None:
        """`events` are those that the result is part of, and that are to be pictured."""
        shot = cache(lambda: Shot(now, result, Picture.take(result, pipeline)))
        self._first = {one.id: self._first[one.id] if one.id in self._first else shot() for one in result.tracks}
        for event in events:
            track = None if event.level == "blind" else cause_of(result)
            if event.first_frame == now.frame:
                self.albums.append(album := Album(event))
                if track and (first := self._first[track.id]):
                    album.shots["First seen"] = first, track.id
                    self._first[track.id] = None
                name = "The blind spell begins" if event.level == "blind" else f"The {event.level} begins"
                album.shots[name] = shot(), track and track.id
            for album in self.albums:
                if album.event is event and track and track.returns > album.most_returns:
                    album.shots["Best seen"] = shot(), track.id
                    album.most_returns = track.returns

    def take_ended(self, now: Moment) -> list[Album]:
        ended = [album for album in self.albums if not may_go_on(album.event, now)]
        self.albums = [album for album in self.albums if may_go_on(album.event, now)]
        return ended
