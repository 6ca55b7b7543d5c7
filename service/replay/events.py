"""An alarm or a blind spell, and its explanation in words."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from ...pipeline import Result
from ...pipeline.result import TrackReport
from ..wording import CANNOT_STOP, GRADIENT_SOURCES, in_words

MAX_CHANGES = 50  # the most changes that one event lists
# Smaller values may be noise, and are not put into words.
LEAST_SIDEWAYS_MPS = 0.3
LEAST_ACCELERATION_MPS2 = 0.2
SPEED_SOURCES = {"lidar": "measured", "wheels": "measured by the odometer alone", "carried": "assumed to be as before"}


class Moment(NamedTuple):
    """A frame's place in the drive."""

    frame: int
    time_s: float
    run_m: float


@dataclass(slots=True, kw_only=True)
class Event:
    """One cause at one level other than `clear`.

    The values are those at its beginning, and times count from the drive's start.
    """

    level: str
    reason: str
    first_frame: int
    last_frame: int
    start_s: float
    end_s: float
    stamp: float | None
    run_m: float
    speed_mps: float | None  # None if it was assumed
    track_id: int | None = None
    range_m: float | None = None
    nearest_m: float | None = None  # the least distance at which its object was seen
    offset_m: float | None = None
    width_m: float | None = None
    height_m: float | None = None
    depth_m: float | None = None  # inside the envelope
    remembered: bool = False  # the object gave no return
    stopping_m: float | None = None
    speed_source: str = "assumed"
    route: str | None = None
    chainage_m: float | None = None  # of the train
    object_chainage_m: float | None = None
    changes: list[str] = field(default_factory=list)  # of its reason, or of how its object is seen
    episode: int  # shared by the events that have one cause
    sideways_mps: float | None = None  # of the object, to the left
    acceleration_mps2: float | None = None
    gradient_percent: float | None = None
    gradient_source: str | None = None

    @classmethod
    def begin(cls, level: str, reason: str, episode: int, result: Result, now: Moment) -> Self:
        motion = result.motion
        event = cls(
            level=level,
            reason=reason,
            episode=episode,
            first_frame=now.frame,
            last_frame=now.frame,
            start_s=now.time_s,
            end_s=now.time_s,
            stamp=result.stamp,
            run_m=now.run_m,
            speed_mps=motion.speed_mps,
            speed_source="assumed" if motion.speed_mps is None else motion.source or "lidar",
            acceleration_mps2=motion.acceleration_mps2,
            gradient_percent=motion.gradient_percent,
            gradient_source=motion.gradient_source,
            stopping_m=result.decision.stopping_m,
            chainage_m=result.line and result.line.chainage_m,
        )
        if level != "blind":
            event.track_id = result.decision.track_id
            event._describe(cause_of(result))
        return event

    def _describe(self, track: TrackReport | None) -> None:
        if track:
            self.range_m = track.distance_m
            self.offset_m = track.offset_m
            self.depth_m = track.depth_m
            self.sideways_mps = track.sideways_mps
            _, self.width_m, self.height_m = track.size
            self.remembered = not track.returns

    def follow(self, result: Result, now: Moment) -> None:
        """Extend the event by a result that has the same cause."""
        self.last_frame = now.frame
        self.end_s = now.time_s
        track = None if self.level == "blind" else cause_of(result)
        if track and track.returns:
            self.nearest_m = min(track.distance_m, math.inf if self.nearest_m is None else self.nearest_m)
        if result.line and not self.route:  # the place may be found only after the event has begun
            self.route = result.line.route
            self.object_chainage_m = track and round(result.line.chainage_m + track.distance_m, 2)

    def note_change(self, now: Moment, words: str) -> None:
        if len(self.changes) < MAX_CHANGES:
            self.changes.append(f"{now.time_s:.1f} s: {words}")
        elif len(self.changes) == MAX_CHANGES:
            self.changes.append("and more")

    def details(self) -> list[str]:
        """Lines that describe the object, the train, and what changed."""
        return [*filter(None, [self.object_text()]), self.train_text(), *(f"then at {one}" for one in self.changes)]

    def object_text(self) -> str | None:
        if self.range_m is None or self.offset_m is None:
            return None
        side = f"{abs(self.offset_m):.1f} m {'left' if self.offset_m > 0 else 'right'} of the centre"
        parts = [
            f"object #{self.track_id}{' (only remembered)' * self.remembered}",
            side if abs(self.offset_m) >= 0.05 else "on the centre line",
            f"{self.width_m:.1f} m wide and {self.height_m:.1f} m high",
        ]
        if self.depth_m is not None:
            parts.append(f"{abs(self.depth_m):.2f} m {'inside' if self.depth_m >= 0 else 'outside'} the envelope")
        if self.sideways_mps and abs(self.sideways_mps) >= LEAST_SIDEWAYS_MPS:
            parts.append(f"moving {'left' if self.sideways_mps > 0 else 'right'} at {abs(self.sideways_mps):.1f} m/s")
        if self.object_chainage_m is not None:
            parts.append(f"at chainage {self.object_chainage_m:,.0f} m of {self.route}")
        return ", ".join(parts)

    def train_text(self) -> str:
        parts = ["speed not known, so the highest that it may be is assumed"]
        if self.speed_mps is not None:
            parts = [f"doing {self.speed_mps * 3.6:z.0f} km/h ({SPEED_SOURCES[self.speed_source]})"]
        if self.acceleration_mps2 and abs(self.acceleration_mps2) >= LEAST_ACCELERATION_MPS2:
            change = "accelerating" if self.acceleration_mps2 > 0 else "braking"
            parts.append(f"{change} at {abs(self.acceleration_mps2):.1f} m/s²")
        if self.gradient_percent:
            slope = f"{abs(self.gradient_percent):.1f} % {'uphill' if self.gradient_percent > 0 else 'downhill'}"
            parts.append(f"{slope} ({GRADIENT_SOURCES[self.gradient_source or 'setting']})")
        if self.stopping_m is not None:
            parts.append(f"stopping distance {self.stopping_m:.0f} m")
        elif self.level != "blind":
            parts.append(CANNOT_STOP)
        if self.chainage_m is not None:
            parts.append(f"at chainage {self.chainage_m:,.0f} m of {self.route}")
        return ", ".join(parts)


def cause_of(result: Result) -> TrackReport | None:
    return next((track for track in result.tracks if track.id == result.decision.track_id), None)


def cause_text(result: Result) -> str:
    words = in_words(result.decision.reason)
    track = cause_of(result)
    if track is None:
        return words
    return f"{words}: #{track.id} at {track.distance_m:.1f} m{', only remembered' * (not track.returns)}"
