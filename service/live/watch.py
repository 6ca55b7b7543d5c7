"""The frame loop: one result for each frame, and ten a second while there is none: `blind`, or the held brake."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Literal, Self

import structlog

from ...pipeline import Memory, Pipeline, Result
from ...stages.core.errors import INTERNAL_ERROR
from .deployment import Deployment
from .health.log import EventLog
from .health.vitals import FRESH_S, Vitals
from .inputs.inbox import Inbox
from .inputs.lateness import as_late
from .wire import Frame

PATIENCE_S = 0.25  # one lost frame at 10 Hz, or a 5 Hz sensor, is not yet silence
BLIND_PERIOD_S = 0.1
LATE_S = 0.2  # frames later than this give a warning; a busy host delays them by less
SENDING_S = 0.01  # a result must still be valid when it has been sent
FAILURES_BEFORE_RENEWAL = 10  # one may be the frame's fault; a run of them points to the pipeline's state


class Watch:
    """Owns the pipeline, and outlives its failures."""

    def __init__(
        self,
        deployment: Deployment,
        backend: Literal["auto", "gpu", "cpu"],
        restored: Memory | None,
        inbox: Inbox,
        vitals: Vitals,
        log: EventLog,
    ) -> None:
        self.stepped_at = time.monotonic()  # when the memory was last brought up to date
        self.pipeline = Pipeline(deployment.config, backend, deployment.line, restored)
        self.memory = self.pipeline.remember()  # as it was before the latest result, until `remember` is called
        self._awaits_first_frame = restored is not None
        self._inbox = inbox
        self._vitals = vitals
        self._log = log
        self._failures = 0
        self._report_backend()

    def results(self, go_on: Callable[[], bool]) -> Iterator[tuple[Result, Frame | None]]:
        due = time.monotonic()
        while go_on():
            frame = self._inbox.take(max(0.0, due - time.monotonic()))
            if frame:
                yield self._step(frame), frame
                frame = None
                due = time.monotonic() + PATIENCE_S
            else:
                yield self.blind(*self._inbox.why_empty()), None
                due = max(due + BLIND_PERIOD_S, time.monotonic() + BLIND_PERIOD_S / 2)

    def blind(self, reason: str, hint: str | None = None) -> Result:
        """A result with no frame behind it."""
        try:
            return self.pipeline.idle(reason, hint)
        except Exception:  # as in `_step`
            return Result.blind(reason, backend=self.pipeline.backend_name)

    def remember(self) -> Memory:
        self.memory = self.pipeline.remember()
        return self.memory

    def acknowledge(self) -> tuple[list[int], float]:
        """The intruders that were dropped, and the time since the last frame."""
        idle_s = time.monotonic() - self.stepped_at
        return self.pipeline.acknowledge(idle_s), idle_s

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pipeline.close()

    def _step(self, frame: Frame) -> Result:
        if self._awaits_first_frame:
            self._catch_up()
        self.stepped_at = time.monotonic()
        try:
            result = self.pipeline.step(frame.cloud)
        except Exception:  # the pipeline catches its own failures, unless its state is too broken even for that
            structlog.get_logger().exception("frame_failed")
            result = self.blind(INTERNAL_ERROR)
        failed = result.blind_for == INTERNAL_ERROR
        self._vitals.count("errors", failed)
        if result.blind_for == "frozen":
            self._vitals.count("frozen")
            self._log.fault("input_frozen", "the picture repeats; check the sensor and its driver")
        self._failures = self._failures + 1 if failed else 0
        self._report_backend()
        if self._failures == FAILURES_BEFORE_RENEWAL:
            self._renew_pipeline()
        if time.monotonic() - frame.arrived_at + frame.late_s >= FRESH_S - SENDING_S:
            result = as_late(result)
        warnings = [*result.warnings, "late"] if frame.late_s > LATE_S else result.warnings
        return dataclasses.replace(result, frame=self._vitals.counts["frames"], warnings=warnings)

    def _catch_up(self) -> None:
        """The train may also have run on while the service warmed up, and waited for its sensor."""
        self._awaits_first_frame = False
        if self.remember().holds:
            self.memory = self.memory.restarted(time.monotonic() - self.stepped_at)
            self.pipeline.recall(self.memory)

    def _renew_pipeline(self) -> None:
        cause = f"{FAILURES_BEFORE_RENEWAL} frames in a row failed"
        if self.pipeline.backend_name != "cpu":
            self._vitals.fallback_reason = cause
        failed = self.pipeline
        failed.close()
        self.pipeline = Pipeline(failed.config, "cpu", failed.line, failed.remember())
        self._failures = 0
        self._log.fault("pipeline_restarted", cause)

    def _report_backend(self) -> None:
        self._vitals.backend = self.pipeline.backend_name
        self._vitals.fallback_reason = self.pipeline.fallback_reason or self._vitals.fallback_reason
        self._vitals.unfused_reason = self.pipeline.unfused_reason
