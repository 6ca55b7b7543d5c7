"""The frame loop: one result for each frame, and `blind` ten times a second while there is none."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from typing import Literal, Self

import structlog

from ...pipeline import Cloud, Config, Pipeline, Result
from .inbox import Inbox
from .journal import Journal
from .vitals import Vitals
from .wire import Frame

PATIENCE_S = 0.25  # one lost frame at 10 Hz, or a 5 Hz sensor, is not yet silence
BLIND_PERIOD_S = 0.1
FAILED = "internal_error"
FAILURES_BEFORE_RENEWAL = 10  # one may be the frame's fault; a run of them points to the pipeline's state


class Watch:
    """Owns the pipeline, and outlives its failures."""

    def __init__(
        self, config: Config, backend: Literal["auto", "gpu", "cpu"], inbox: Inbox, vitals: Vitals, journal: Journal
    ) -> None:
        self.pipeline = Pipeline(config, backend)
        self._inbox, self._vitals, self._journal = inbox, vitals, journal
        self._failures = 0
        self._report_backend()

    def results(self, go_on: Callable[[], bool]) -> Iterator[tuple[Result, Frame | None]]:
        due = time.monotonic()
        while go_on():
            frame = self._inbox.take(max(0.0, due - time.monotonic()))
            if frame:
                yield self._step(frame.cloud), frame
                frame, due = None, time.monotonic() + PATIENCE_S
            else:
                yield self.blind(self._inbox.why_empty()), None
                due = max(due + BLIND_PERIOD_S, time.monotonic() + BLIND_PERIOD_S / 2)

    def blind(self, reason: str) -> Result:
        return Result.blind(reason, backend=self.pipeline.backend_name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pipeline.close()

    def _step(self, cloud: Cloud) -> Result:
        try:
            result = self.pipeline.step(cloud)
        except Exception:  # the pipeline catches its own failures, unless its state is too broken even for that
            structlog.get_logger().exception("frame_failed")
            result = self.blind(FAILED)
        failed = result.decision.reason == FAILED
        self._vitals.count("errors", failed)
        self._failures = self._failures + 1 if failed else 0
        self._report_backend()
        if self._failures == FAILURES_BEFORE_RENEWAL:
            self._renew_pipeline()
        return dataclasses.replace(result, frame=self._vitals.counts["frames"])

    def _renew_pipeline(self) -> None:
        cause = f"{FAILURES_BEFORE_RENEWAL} frames in a row failed"
        if self.pipeline.backend_name != "cpu":
            self._vitals.fallback_reason = cause
        self.pipeline.close()
        self.pipeline, self._failures = Pipeline(self.pipeline.config, "cpu"), 0
        self._journal.fault("pipeline_restarted", cause)

    def _report_backend(self) -> None:
        self._vitals.backend = self.pipeline.backend_name
        self._vitals.fallback_reason = self.pipeline.fallback_reason or self._vitals.fallback_reason
