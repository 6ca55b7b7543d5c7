"""What the service knows of its own condition. The frame loop writes it, and HTTP reads it."""

import threading
import time
import uuid
from collections import deque
from dataclasses import asdict
from importlib.metadata import version
from typing import Any, Literal

from prometheus_client import Histogram

from ....pipeline import Result

Status = Literal["ok", "degraded", "unavailable"]

FRESH_S = 0.5  # how long a result counts, for readiness and for consumers
STALLED_S = 3.0  # a loop that is silent this long is stuck; its longest normal pause is to learn a layout
RECENT_S = 2.0  # the rate and the latency are taken over so long

COUNTERS = {
    "frames": "Frames processed",
    "dropped": "Good frames overtaken by a newer one",
    "lost": "Frames missing from the input's sequence numbers",
    "rejected": "Messages skipped as malformed",
    "frozen": "Frames that repeat an earlier picture",
    "foreign": "Frames skipped because they are another sensor's",
    "packets_lost": "Packets missing from the sensor's sequence numbers",
    "packets_skipped": "Packets that were short, repeated, out of order or another sender's",
    "reloads": "Times that new settings were taken",
    "reloads_refused": "Times that new settings were refused",
    "errors": "Frames on which the pipeline failed",
    "results": "Results published",
    "incidents_saved": "Incidents saved",
    "incidents_lost": "Incidents that could not be saved",
    "incident_frames_skipped": "Frames that came too fast to be kept for incidents",
    "journal_results_lost": "Results that are missing from the journal",
}
LATENCY_BUCKETS_S = (0.002, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5, 1.0)


class Vitals:
    def __init__(self) -> None:
        self.run_id = uuid.uuid4().hex
        self.version = version("railsight")
        self.settings_digest = ""
        self.line_digest: str | None = None
        self.reload_fault: str | None = None
        self.counts = dict.fromkeys(COUNTERS, 0)
        self.backend = "cpu"
        self.fallback_reason: str | None = None
        self.unfused_reason: str | None = None
        self.incident_fault: str | None = None
        self.state_fault: str | None = None
        self.journal_fault: str | None = None
        self.latency = Histogram(
            "railsight_latency_seconds",
            "From a frame's arrival to its result being sent",
            buckets=LATENCY_BUCKETS_S,
            registry=None,
        )
        self._counting = threading.Lock()
        self._started_at = time.monotonic()
        self._latest = (Result.blind("starting", backend=self.backend), self._started_at)
        self._sighted_at = -FRESH_S
        self._faults_at: dict[str, float] = {}
        self._frames: deque[tuple[float, float]] = deque(maxlen=1000)  # arrival and latency, in seconds

    def count(self, name: str, amount: int = 1) -> None:
        with self._counting:
            self.counts[name] += amount

    def note(self, result: Result, arrived_at: float | None, late_s: float = 0.0) -> None:
        """Record a result that was just sent. It has no arrival if it stands in for a frame."""
        now = time.monotonic()
        self._latest = (result, now)
        self.count("results")
        if not result.blind_for:
            self._sighted_at = now - late_s
        faults = [*result.warnings, *([result.blind_for] if result.blind_for and arrived_at is not None else [])]
        self._faults_at = self._faults_at | dict.fromkeys(faults, now)  # a new one, since HTTP reads it meanwhile
        if arrived_at is not None:
            self.count("frames")
            self._frames.append((arrived_at, now - arrived_at))
            self.latency.observe(now - arrived_at)

    def is_live(self) -> bool:
        return time.monotonic() - self._latest[1] < STALLED_S

    def status(self) -> Status:
        if time.monotonic() - self._sighted_at >= FRESH_S:
            return "unavailable"
        faults = self.fallback_reason, self.incident_fault, self.journal_fault, self.state_fault, self.reload_fault
        return "degraded" if any(faults) or self.warnings() else "ok"

    def warnings(self) -> list[str]:
        """What has lately been wrong with the frames, so that a poll does not miss a fault that flickers."""
        return sorted(fault for fault, at in self._faults_at.items() if time.monotonic() - at < RECENT_S)

    def result(self) -> Result:
        """The latest result, or a blind one if that is stale."""
        result, sent_at = self._latest
        return result if time.monotonic() - sent_at < FRESH_S else Result.blind("stalled", backend=self.backend)

    def report(self) -> dict[str, Any]:
        frames = list(self._frames)
        now = time.monotonic()
        result = self.result()
        latencies = sorted(latency for arrived_at, latency in frames if now - arrived_at - latency < RECENT_S)
        return {
            "status": self.status(),
            "backend": self.backend,
            "fallback_reason": self.fallback_reason,
            "unfused_reason": self.unfused_reason,
            "frame_age_s": round(now - frames[-1][0], 3) if frames else None,
            "rate_hz": len(latencies) / RECENT_S,
            "latency_ms": {"p50": _share_ms(latencies, 0.5), "p99": _share_ms(latencies, 0.99)} if latencies else None,
            "decision": asdict(result.decision),
            "blind_for": result.blind_for,
            "hint": result.hint,
            "sensor": result.sensor,
            "line": result.line and asdict(result.line),
            "warnings": self.warnings(),
            **self.counts,
            "incident_fault": self.incident_fault,
            "journal_fault": self.journal_fault,
            "state_fault": self.state_fault,
            "reload_fault": self.reload_fault,
            "run_id": self.run_id,
            "version": self.version,
            "settings_digest": self.settings_digest,
            "line_digest": self.line_digest,
            "uptime_s": round(now - self._started_at, 1),
        }


def _share_ms(rising_s: list[float], share: float) -> float:
    return round(1000 * rising_s[int(share * len(rising_s))], 2)
