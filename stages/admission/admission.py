"""Whether a cloud is a new frame of our sensor, and the time since the last one."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import F64
from ..core.cloud import Cloud, as_seconds
from ..core.point_times import has_noisy_times, time_field_name
from ..core.timing import timed
from .clock import Clock

SAMPLE_POINTS = 1024  # that make a frame's picture; range noise changes nearly all of them from one sweep to the next
PICTURES_KEPT = 3  # a hung driver may cycle through its buffers
SENDERS_KEPT = 8  # frames: a sensor at 5 Hz shows again within so many of one at 20 Hz
MOST_REPEATS = 2  # the last result is given again at most so often, and is then too old
RESENT_WITHIN_S = 0.02  # a copy that a relay stamps anew follows sooner than any sweep
LONGEST_DT_S = 60.0  # a train that ran for longer has passed all that it saw


@dataclass(frozen=True, slots=True)
class Tick:
    dt_s: float = 0.0
    timed: bool = True  # false if `dt_s` is only assumed, so that no speed follows from it
    refusal: str | None = None  # why the frame is no evidence
    is_repeat: bool = False  # it adds nothing, and the last result stands
    may_be_frozen: bool = False  # too few pictures have come yet to know that this one is new


class Admission:
    def __init__(self, frame_id: str) -> None:
        self._wanted = frame_id
        self._senders: deque[str] = deque(maxlen=SENDERS_KEPT)
        self._sender: str | None = None
        self._pictures: deque[F64] = deque(maxlen=PICTURES_KEPT)
        self._header = Clock()
        self._points = Clock()
        self._arrival = Clock()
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
        sample = cloud.points[:: len(cloud.points) // SAMPLE_POINTS | 1]
        picture = _picture(sample)
        frozen = any(_is_same(picture, earlier) for earlier in self._pictures)
        if frozen and not abs((stamp or 0.0) - (self._last_stamp or 0.0)) > RESENT_WITHIN_S:
            return self._repeat("frozen")
        if self._header.is_overtaken(stamp):
            return self._repeat("bad_time")
        may_be_frozen = len(self._pictures) < PICTURES_KEPT
        if picture.any():
            self._pictures.append(picture)
        self._last_stamp = stamp
        self._repeats = 0

        self._header.read(stamp)
        self._points.read(None if frozen else _sweep_time(sample))
        self._arrival.read(cloud.received_at)
        clocks = [self._header]
        interval = self._header.interval()
        if any(interval.badness):
            clocks += [self._arrival] if has_noisy_times(cloud.points) else [self._points, self._arrival]
            interval = min([interval, *(clock.interval() for clock in clocks[1:])], key=lambda one: one.badness)
        reasons = {
            "two_sensors": len(set(self._senders)) > 1,
            "frozen": frozen,
            "bad_time": not interval.measured and any(clock.is_too_slow for clock in clocks),
        }
        refusal = next((reason for reason, applies in reasons.items() if applies), None)
        return Tick(min(interval.seconds, LONGEST_DT_S), interval.trusted, refusal, may_be_frozen=may_be_frozen)

    def _stamp_of(self, cloud: Cloud) -> float | None:
        """Zero is a time only in the first frame; later it means that the sensor sets none."""
        first = not self._started
        self._started = True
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


def _picture(sample: NDArray[np.void]) -> F64:
    """The sum of each point's coordinates, or 0 for no return. Its time is left out, since a driver may renew that."""
    with np.errstate(all="ignore"):
        sums = sample["x"].astype(float) + sample["y"] + sample["z"]
    return np.where(np.isfinite(sums), sums, 0.0)


def _is_same(picture: F64, other: F64) -> bool:
    """By the returns that both have, since a frozen picture can lose packets too."""
    if picture.shape != other.shape:
        return False
    both = picture * other != 0
    return bool(both.any() and (picture[both] == other[both]).all())


def _sweep_time(sample: NDArray[np.void]) -> float | None:
    """The earliest of the points' own times. Narrower fields count from the sweep's start, and say nothing."""
    name = time_field_name(sample)
    if name is None or sample.dtype[name].itemsize != 8:
        return None
    times = sample[name].copy()
    times = times[times > 0]
    return as_seconds(times.min().item()) if len(times) else None
