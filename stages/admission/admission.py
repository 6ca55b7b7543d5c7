"""Whether a cloud is a new frame of our sensor, and the time since the last one."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.cloud import Cloud, as_seconds
from ..core.physics import LONGEST_GAP_S
from ..core.point_times import has_noisy_times, time_field_name
from ..core.timing import timed
from .clock import Clock, Interval

SAMPLE = 1024  # points; range noise changes nearly all of them from one sweep to the next
PICTURES_KEPT = 3  # a hung driver may cycle through its buffers
SENDERS_KEPT = 8  # frames: a sensor at 5 Hz shows again within so many of one at 20 Hz
MOST_REPEATS = 2  # of the last result, after which it is too old
RESENT_WITHIN_S = 0.02  # a copy that a relay stamps anew follows sooner than any sweep
LONGEST_DT_S = 60.0  # a train that ran for longer has passed all that it saw


@dataclass(frozen=True, slots=True)
class Tick:
    dt_s: float = 0.0
    timed: bool = True  # false if `dt_s` is only assumed, so that no speed follows from it
    refusal: str | None = None  # why the frame is no evidence
    is_repeat: bool = False  # it adds nothing, and the last result stands


class Admission:
    def __init__(self, frame_id: str) -> None:
        self._wanted = frame_id
        self._senders: deque[str] = deque(maxlen=SENDERS_KEPT)
        self._sender: str | None = None
        self._pictures: deque[NDArray[np.floating]] = deque(maxlen=PICTURES_KEPT)
        self._header, self._points, self._arrival = Clock(), Clock(), Clock()
        self._last_stamp: float | None = None
        self._repeats = MOST_REPEATS  # there is no result to repeat yet
        self._started = False
        self.stamp: float | None = None  # of the latest cloud, if it has one

    @timed("admission")
    def admit(self, cloud: Cloud) -> Tick:
        self.stamp = stamp = self._stamp_of(cloud)
        if not is_from(cloud, self._wanted):
            return self._repeat("wrong_sensor")
        if not self._follow_sender(cloud.frame_id):
            return Tick(refusal="two_sensors")
        sample = cloud.points[:: len(cloud.points) // SAMPLE | 1]
        picture = _picture(sample)
        frozen = any(_is_same(picture, earlier) for earlier in self._pictures)
        if frozen and not abs((stamp or 0.0) - (self._last_stamp or 0.0)) > RESENT_WITHIN_S:
            return self._repeat("frozen")
        if self._header.is_overtaken(stamp):
            return self._repeat("bad_time")
        if picture.any():
            self._pictures.append(picture)
        self._last_stamp, self._repeats = stamp, 0

        clocks = self._header, self._points, self._arrival
        readings = stamp, None if frozen or has_noisy_times(cloud.points) else _sweep_time(sample), cloud.received_at
        interval = _best([clock.tick(reading) for clock, reading in zip(clocks, readings, strict=True)])
        reasons = {
            "two_sensors": len(set(self._senders)) > 1,
            "frozen": frozen,
            "bad_time": not interval.measured and any(clock.is_too_slow for clock in clocks),
        }
        refusal = next((reason for reason, applies in reasons.items() if applies), None)
        return Tick(min(interval.seconds, LONGEST_DT_S), interval.trusted, refusal)

    def _stamp_of(self, cloud: Cloud) -> float | None:
        """Zero is a time only in the first frame; later it means that the sensor sets none."""
        first, self._started = not self._started, True
        usable = cloud.stamp is not None and math.isfinite(cloud.stamp) and (first or cloud.stamp != 0)
        return float(cloud.stamp or 0.0) if usable else None

    def _follow_sender(self, frame_id: str) -> bool:
        """Whether this is the sensor that keeps the time: the first one heard, until it falls silent."""
        self._senders.append(frame_id)
        if self._sender not in self._senders:
            self._sender = frame_id
        return frame_id == self._sender

    def _repeat(self, refusal: str) -> Tick:
        self._repeats += 1
        return Tick(is_repeat=True) if self._repeats <= MOST_REPEATS else Tick(refusal=refusal)


def is_from(cloud: Cloud, frame_id: str) -> bool:
    """An empty `frame_id` takes any sensor. ROS 1 may put a slash in front of the name."""
    return not frame_id or cloud.frame_id.lstrip("/") == frame_id.lstrip("/")


def _best(intervals: list[Interval]) -> Interval:
    """The first of the steadiest. A gap that another clock did not see was a clock being set."""
    return min(intervals, key=lambda i: (not i.measured, i.seconds > LONGEST_GAP_S, i.error))


def _picture(sample: NDArray[np.void]) -> NDArray[np.floating]:
    """The coordinates alone, since a driver may renew the points' times. 0 where there is no return."""
    xyz = np.stack([sample[name] for name in "xyz"])
    return np.where(np.isfinite(xyz), xyz, 0.0)


def _is_same(picture: NDArray[np.floating], other: NDArray[np.floating]) -> bool:
    """By the returns that both have, since a frozen picture can lose packets too."""
    if picture.shape != other.shape:
        return False
    both = picture.any(axis=0) & other.any(axis=0)
    return bool(both.any() and ((picture == other) | ~both).all())


def _sweep_time(sample: NDArray[np.void]) -> float | None:
    """The earliest of the points' own times. Narrower fields count from the sweep's start, and say nothing."""
    name = time_field_name(sample)
    if name is None or sample.dtype[name].itemsize != 8:
        return None
    times = sample[name][sample[name] > 0]
    return as_seconds(times.min().item()) if len(times) else None
