"""The last seconds of the stream, compressed, in a fixed amount of memory."""

import threading
from collections import deque
from dataclasses import dataclass

from ....recordings.writer import PackedFrame


@dataclass(frozen=True, slots=True)
class Moment:
    time_s: float  # on the drive's clock, so it always rises
    brakes: int  # how many have begun, up to and with this frame
    frame: PackedFrame
    result: bytes  # as it was published


class History:
    """One thread adds, and another follows. A follower that falls behind misses moments; it holds nobody up."""

    def __init__(self, span_s: float) -> None:
        self._span_s = span_s
        self._moments: deque[Moment] = deque()
        self._bytes = 0
        self._closed = False
        self._news = threading.Condition()

    def add(self, moment: Moment, capacity_bytes: int) -> None:
        with self._news:
            self._moments.append(moment)
            self._bytes += moment.frame.nbytes
            while len(self._moments) > 1 and self._is_overfull(capacity_bytes):
                self._bytes -= self._moments.popleft().frame.nbytes
            self._news.notify()

    def after(self, time_s: float, timeout_s: float | None = None) -> Moment | None:
        """The oldest moment later than `time_s`. None if none comes in time, or none is left after `close`."""
        with self._news:
            self._news.wait_for(
                lambda: self._closed or (self._moments and self._moments[-1].time_s > time_s), timeout_s
            )
            return next((moment for moment in self._moments if moment.time_s > time_s), None)

    def close(self) -> None:
        with self._news:
            self._closed = True
            self._news.notify()

    def _is_overfull(self, capacity_bytes: int) -> bool:
        return self._bytes > capacity_bytes or self._moments[-1].time_s - self._moments[0].time_s > self._span_s
