"""Signals as requests that a loop can look at between frames."""

import os
import signal
import threading
import time

LOOK_S = 0.05  # how soon a sleeper notices the request


class StopRequest:
    """Catches SIGTERM and SIGINT. With `limit_s`, a stop that takes longer (a hung disk, say) is cut short."""

    def __init__(self, limit_s: float | None = None) -> None:
        self.made = False  # not a threading.Event, whose lock the interrupted code may be holding
        self._limit_s = limit_s
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._make)

    def sleep_until(self, moment: float) -> None:
        while not self.made and (left_s := moment - time.monotonic()) > 0:
            time.sleep(min(left_s, LOOK_S))

    def _make(self, *_: object) -> None:
        if not self.made and self._limit_s is not None:
            deadline = threading.Timer(self._limit_s, os._exit, [0])
            deadline.daemon = True
            deadline.start()
        self.made = True


class SignalRequest:
    """A signal that asks for something to be done between two frames."""

    def __init__(self, number: signal.Signals) -> None:
        self._made = self._taken = 0
        signal.signal(number, self._make)

    def take(self) -> bool:
        """Whether it has come since the last call."""
        before = self._taken
        self._taken = self._made
        return self._taken > before

    def _make(self, *_: object) -> None:
        self._made += 1
