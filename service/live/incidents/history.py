"""The last seconds of the stream, compressed, in a fixed amount of memory."""

import threading
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

from ....pipeline import Memory
from ....recordings.writer import PackedFrame
from ...incident import Happening
from ..deployment import Deployment
from .triggers import Trigger

TRIGGERS_KEPT = 8  # so many triggers can wait while the disk hangs


@dataclass(frozen=True, slots=True, kw_only=True)
class Moment:
    """All that an incident needs to know of one frame, besides its points."""

    time_s: float  # on the drive's clock, so it always rises
    arrived_ns: int  # the frame's log time in the file, which always rises too
    memory: Memory  # just before the frame
    deployment: Deployment
    happenings: tuple[Happening, ...]  # since the frame before
    result: bytes  # as it was published
    trigger: Trigger | None  # what begins with this frame
    is_ongoing: bool  # the train is being stopped


class Kept(NamedTuple):
    moment: Moment
    frame: PackedFrame


class History:
    """One thread adds, and another follows. A follower that falls behind misses frames; it holds nobody up."""

    def __init__(self, span_s: float) -> None:
        self._span_s = span_s
        self._kept: deque[Kept] = deque()
        self._triggers: deque[Kept] = deque(maxlen=TRIGGERS_KEPT)
        self._bytes = 0
        self._closed = False
        self._news = threading.Condition()

    @property
    def newest(self) -> Kept | None:
        return self._kept[-1] if self._kept else None

    def add(self, kept: Kept, capacity_bytes: int) -> None:
        with self._news:
            self._kept.append(kept)
            self._bytes += kept.frame.nbytes
            while len(self._kept) > 1 and self._is_overfull(capacity_bytes):
                self._bytes -= self._kept.popleft().frame.nbytes
            self._news.notify()

    def add_trigger(self, kept: Kept) -> None:
        with self._news:
            self._triggers.append(kept)
            self._news.notify()

    def next_trigger(self) -> Kept | None:
        """Waits for one. None if none is left after `close`."""
        with self._news:
            self._news.wait_for(lambda: self._closed or self._triggers)
            return self._triggers.popleft() if self._triggers else None

    def after(self, time_s: float, timeout_s: float) -> Kept | None:
        """The oldest frame later than `time_s`. None if none comes in time, or none is left after `close`."""
        with self._news:
            self._news.wait_for(lambda: self._closed or self._kept[-1].moment.time_s > time_s, timeout_s)
            return next((kept for kept in self._kept if kept.moment.time_s > time_s), None)

    def close(self) -> None:
        with self._news:
            self._closed = True
            self._news.notify()

    def _is_overfull(self, capacity_bytes: int) -> bool:
        span_s = self._kept[-1].moment.time_s - self._kept[0].moment.time_s
        return self._bytes > capacity_bytes or span_s > self._span_s
