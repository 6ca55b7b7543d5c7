"""The frame loop: one result for each frame, and ten a second while there is none: `blind`, or the held brake."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Literal, Self

import structlog

from ...pipeline import Config, Line, Pipeline, Result
from ...stages.core.errors import INTERNAL_ERROR
from .health.log import EventLog
from .health.vitals import Vitals
from .inputs.inbox import Inbox
from .wire import Frame

PATIENCE_S = 0.25  # one lost frame at 10 Hz, or a 5 Hz sensor, is not yet silence
BLIND_PERIOD_S = 0.1
LATE_S = 0.2  # more than a busy host adds
FAILURES_BEFORE_RENEWAL = 10  # one may be the frame's fault; a run of them points to the pipeline's state


class Watch:
    """Owns the pipeline, and outlives its failures."""

    def __init__(
        self,
        config: Config,
        backend: Literal["auto", "gpu", "cpu"],
        inbox: Inbox,
        vitals: Vitals,
        log: EventLog,
        line: Line | None = None,
    ) -> None:
        self.pipeline = Pipeline(config, backend, line)
        self._inbox, self._vitals, self._log = inbox, vitals, log
        self._failures, self._stepped_at = 0, time.monotonic()
        self._report_backend()

    def results(self, go_on: Callable[[], bool]) -> Iterator[tuple[Result, Frame | None]]:
        due = time.monotonic()
        while go_on():
            frame = self._inbox.take(max(0.0, due - time.monotonic()))
            if frame:
                yield self._step(frame), frame
                frame, due = None, time.monotonic() + PATIENCE_S
            else:
                yield self.blind(self._inbox.why_empty()), None
                due = max(due + BLIND_PERIOD_S, time.monotonic() + BLIND_PERIOD_S / 2)

    def blind(self, reason: str) -> Result:
        """A result with no frame behind it."""
        try:
            return self.pipeline.idle(reason)
        except Exception:  # as in `_step`
            return Result.blind(reason, backend=self.pipeline.backend_name)

    def acknowledge(self) -> None:
        self.pipeline.acknowledge(time.monotonic() - self._stepped_at)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pipeline.close()

    def _step(self, frame: Frame) -> Result:
        self._stepped_at = time.monotonic()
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
        warnings = [*result.warnings, "late"] if frame.late_s > LATE_S else result.warnings
        return dataclasses.replace(result, frame=self._vitals.counts["frames"], warnings=warnings)

    def _renew_pipeline(self) -> None:
        cause = f"{FAILURES_BEFORE_RENEWAL} frames in a row failed"
        if self.pipeline.backend_name != "cpu":
            self._vitals.fallback_reason = cause
        failed = self.pipeline
        failed.close()
        self.pipeline, self._failures = Pipeline(failed.config, "cpu", failed.line, failed.remember()), 0
        self._log.fault("pipeline_restarted", cause)

    def _report_backend(self) -> None:
        self._vitals.backend = self.pipeline.backend_name
        self._vitals.fallback_reason = self.pipeline.fallback_reason or self._vitals.fallback_reason
