"""An alarm or a blind spell, and its explanation in words."""

import math
from dataclasses import dataclass, field
from typing import Self

from ...pipeline import Result
from ...pipeline.result import TrackReport
from ..wording import REASONS


@dataclass(slots=True)
class Event:
    """A run of frames at one level other than `clear`. All is as it began, and times count from the drive's start."""

    level: str
    reason: str
    first_frame: int
    last_frame: int
    start_s: float
    end_s: float
    stamp: float | None
    run_m: float
    speed_mps: float | None  # None if it was assumed
    track_id: int | None
    range_m: float | None = None
    nearest_m: float | None = None  # at which an object that caused it was seen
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
    changes: list[str] = field(default_factory=list)  # of its cause

    @classmethod
    def begun_by(cls, result: Result, frame: int, time_s: float, run_m: float) -> Self:
        decision, motion = result.decision, result.motion
        began = frame, frame, time_s, time_s, result.stamp, run_m
        event = cls(decision.level, decision.reason, *began, motion.speed_mps, decision.track_id)
        event.stopping_m = decision.stopping_m
        if motion.speed_mps is not None:
            event.speed_source = motion.source or "lidar"
        if track := cause_of(result):
            event.range_m, event.offset_m, event.depth_m = track.distance_m, track.offset_m, track.depth_m
            event.width_m, event.height_m, event.remembered = *track.size[1:], not track.returns
        event.chainage_m = result.line and result.line.chainage_m
        return event

    def follow(self, result: Result, frame: int, time_s: float) -> None:
        self.last_frame, self.end_s, track = frame, time_s, cause_of(result)
        if track and track.returns:
            self.nearest_m = min(track.distance_m, self.nearest_m or math.inf)
        if result.line and not self.route:  # the place may be found only after the event has begun
            self.route = result.line.route
            self.object_chainage_m = track and round(result.line.chainage_m + track.distance_m, 2)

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
        if self.object_chainage_m is not None:
            parts.append(f"at chainage {self.object_chainage_m:,.0f} m")
        return ", ".join(parts)

    def train_text(self) -> str:
        speed = "speed not known, so the highest that it may be is assumed"
        if self.speed_mps is not None:
            speed = f"doing {self.speed_mps * 3.6:z.0f} km/h ({SPEED_SOURCES[self.speed_source]})"
        stopping = "" if self.stopping_m is None else f", stopping distance {self.stopping_m:.0f} m"
        place = "" if self.chainage_m is None else f", at chainage {self.chainage_m:,.0f} m of {self.route}"
        return speed + stopping + place


SPEED_SOURCES = {"lidar": "measured", "wheels": "measured by the odometer alone", "carried": "assumed to be as before"}


def cause_of(result: Result) -> TrackReport | None:
    return next((track for track in result.tracks if track.id == result.decision.track_id), None)


def cause_text(result: Result) -> str:
    words, track = REASONS.get(result.decision.reason, result.decision.reason), cause_of(result)
    if track is None:
        return words
    return f"{words}: #{track.id} at {track.distance_m:.1f} m{', only remembered' * (not track.returns)}"
