"""The service's log, written from a thread so that a slow or full log never delays a decision."""

import contextlib
import queue
import re
import threading
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import Any, Self

import structlog
from structlog.typing import EventDict

FAULT_WINDOW_S = 60.0  # a fault that lasts for weeks costs two lines a minute
CAUSES_PER_WINDOW = 20  # a limit for each event, since random input gives a new cause each time
BACKLOG_LINES = 1000
FLUSH_LIMIT_S = 0.3  # a share of the two seconds that a stop may take


class EventLog:
    """Changes of state are each written. A fault is written once for each cause and window, then only counted."""

    def __init__(self, window_s: float = FAULT_WINDOW_S, held: bool = False) -> None:
        """If `held`, nothing is written until `begin_with`, so that a failure to start is reported alone."""
        self._window_s = window_s
        self._held = held
        self._lines: queue.Queue[tuple[str, str, dict[str, Any]] | None] = queue.Queue(BACKLOG_LINES)
        self._lock = threading.Lock()
        self._causes: dict[str, set[str]] = {}
        self._repeats: Counter[str] = Counter()
        self._thread = threading.Thread(target=self._write, name="log", daemon=True)

    def change(self, event: str, **details: Any) -> None:
        self._put(("info", event, details))

    def fault(self, event: str, cause: str, **details: Any) -> None:
        kind = re.sub(r"\d[\d,.]*", "", cause)  # causes that differ only in their numbers are one
        with self._lock:
            causes = self._causes.setdefault(event, set())
            if kind in causes or len(causes) >= CAUSES_PER_WINDOW:
                self._repeats[event] += 1
                return
            causes.add(kind)
        self._put(("warning", event, {"cause": cause} | details))

    @contextlib.contextmanager
    def taking_all_logs(self) -> Iterator[None]:
        """Inside this, what the pipeline logs and what NumPy warns of is queued and limited too."""
        processors = structlog.get_config()["processors"]
        structlog.configure(processors=[self._divert, *processors])
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: self.fault("python_warning", str(message))
                yield
        finally:
            structlog.configure(processors=processors)

    def begin_with(self, event: str, **details: Any) -> None:
        """The first line. Those that were queued before it follow."""
        with self._lines.mutex:
            self._lines.queue.appendleft(("info", event, details))
        self._thread.start()

    def __enter__(self) -> Self:
        if not self._held:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._end_window()
        self._put(None)
        if self._thread.ident:
            self._thread.join(FLUSH_LIMIT_S)

    def _divert(self, logger: object, severity: str, line: EventDict) -> EventDict:
        if threading.current_thread() is self._thread:
            return line
        details = dict(structlog.processors.format_exc_info(logger, severity, line))
        event = str(details.pop("event"))
        if severity == "info":
            self.change(event, **details)
        else:
            self.fault(event, str(details.pop("cause", details.get("exception", event))).splitlines()[-1], **details)
        raise structlog.DropEvent

    def _put(self, line: tuple[str, str, dict[str, Any]] | None) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(line)

    def _end_window(self) -> None:
        with self._lock:
            repeats = self._repeats
            self._repeats = Counter()
            self._causes = {}
        for event, times in repeats.items():
            self._put(("warning", "fault_repeated", {"fault": event, "times": times}))

    def _write(self) -> None:
        logger = structlog.get_logger()
        window_ends = time.monotonic() + self._window_s
        while True:
            if time.monotonic() >= window_ends:
                self._end_window()
                window_ends = time.monotonic() + self._window_s
            with contextlib.suppress(queue.Empty, OSError, ValueError):  # the last two: a full disk, a closed pipe
                line = self._lines.get(timeout=max(0.0, window_ends - time.monotonic()))
                if line is None:
                    return
                severity, event, details = line
                getattr(logger, severity)(event, **details)
