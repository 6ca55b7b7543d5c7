"""Drains the input on a thread and keeps only the newest good frame, so that a slow step never builds a queue."""

import threading
import time
from dataclasses import replace
from typing import Self

from ....recordings.packets.senders import TwoSensorsError
from ....recordings.source import CalibrationError
from ....stages.admission.admission import is_from
from ..health.log import EventLog
from ..health.vitals import Vitals
from ..wire import Frame
from .choice import FrameInput
from .lateness import Lateness
from .turns import WholeTurns

POLL_S = 0.1  # how soon the thread notices a stop
FAULT_MEMORY_S = 1.0  # for this long after a bad message, it is given as the reason for having no frame


class Inbox:
    def __init__(self, source: FrameInput, vitals: Vitals, log: EventLog, frame_id: str = "") -> None:
        self._source = source
        self._vitals = vitals
        self._log = log
        self.frame_id = frame_id
        self._arrival = threading.Condition()
        self._newest: Frame | None = None
        self._lateness = Lateness()
        self._turns = WholeTurns(log)
        self._fault = ("no_input", "", 0.0)
        self._closing = False
        self._fatal: Exception | None = None
        self._thread = threading.Thread(target=self._drain, name="inbox", daemon=True)

    def open(self) -> None:
        self._source.subscribe()
        self._thread.start()

    def take(self, timeout_s: float) -> Frame | None:
        if self._thread.ident and not self._thread.is_alive():
            raise self._fatal or RuntimeError("the thread that reads the input has died")
        with self._arrival:
            self._arrival.wait_for(lambda: self._newest is not None, timeout_s)
            frame = self._newest
            self._newest = None
        return frame

    def why_empty(self) -> tuple[str, str | None]:
        """The reason code for having no frame, and its cause in words."""
        reason, cause, until = self._fault
        return (reason, cause) if time.monotonic() < until else ("no_input", None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        if self._thread.ident:
            self._thread.join()

    def _drain(self) -> None:
        while not self._closing:
            try:
                self._admit(self._source.receive(POLL_S))
            except CalibrationError as error:
                self._fatal = error
                return
            except TwoSensorsError as error:
                self._skip("foreign", "two_sensors", "two_sensors", str(error))
            except Exception as error:  # normally an InputError, but no message may end this thread
                self._skip("rejected", "bad_input", "frame_rejected", str(error))

    def _admit(self, frame: Frame | None) -> None:
        for name, total in self._source.counts.items():
            self._vitals.count(name, total - self._vitals.counts[name])
        if frame is None:
            return
        cloud = frame.cloud
        if not is_from(cloud, self.frame_id):
            cause = f"frames from {cloud.frame_id[:60]!r} are skipped, as sensor.frame_id says"
            self._skip("foreign", "wrong_sensor", "wrong_sensor", cause)
            return
        late_s = self._lateness.update(cloud.stamp, frame.arrived_at)
        for turn in self._turns.of(cloud):
            self._offer(replace(frame, cloud=turn, late_s=late_s))

    def _offer(self, frame: Frame) -> None:
        with self._arrival:
            overtaken = self._newest is not None
            self._newest = frame
            self._arrival.notify()
        if overtaken:
            self._vitals.count("dropped")
            self._log.fault("frames_dropped", "frames arrive faster than they are processed")

    def _skip(self, counter: str, reason: str, event: str, cause: str) -> None:
        self._vitals.count(counter)
        self._log.fault(event, cause)
        self._fault = (reason, cause, time.monotonic() + FAULT_MEMORY_S)
