"""Keeps every published result in the journal's files, which `service/journal.py` defines."""

import math
import os
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any, Self

from ....stages.core.images import View
from ....stages.core.physics import LONGEST_GAP_S
from ...drafts import sync
from ...journal import FIRST_LINE, SUFFIX, Entry, Note, Run, encode
from ...journal_rows import Jotter, Jotting, Published, Row, entries_of
from ..archive import Archive
from ..health.log import EventLog
from ..health.vitals import Vitals

WRITE_PERIOD_S = 0.5  # with the write itself, a loss of power costs under a second
FLUSH_LIMIT_S = 0.3  # a share of the two seconds that a stop may take
BACKLOG = 600  # a minute of results can wait while the disk hangs
FILE_BYTES = 16 * 10**6
LEAST_FILES = 10  # under a small cap, so that rotating deletes only a tenth of the journal
CLOCK_SET_S = 1.0  # a smaller step is a time server's correction


class JournalWriter:
    """The frame loop only queues. A thread writes, and a fault of the disk costs the journal alone."""

    def __init__(self, folder: Path, quota_bytes: int, vitals: Vitals, log: EventLog) -> None:
        self._files = _Files(Archive(folder, "journal", SUFFIX, quota_bytes))
        self._vitals = vitals
        self._log = log
        self._waiting: deque[Jotting] = deque()
        self._jotter = Jotter()
        self._clocks = _Clocks()
        self._lost_noted = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._write_all, name="journal", daemon=True)

    def begin(self, run: Run) -> None:
        """Before the first result, and after each reload."""
        self._waiting.append(run)

    def note(self, event: str, **details: Any) -> None:
        """From any thread."""
        self._waiting.append(Note(time.time(), event, details))

    def add(self, result: Published, view: View | None) -> None:
        dt_s, clock_step_s = self._clocks.advance(result["stamp"])
        if abs(clock_step_s) > CLOCK_SET_S:
            self.note("clock_set", by_s=round(clock_step_s, 3))
            self._log.fault("clock_set", f"this machine's clock was set by {clock_step_s:+.0f} s")
        if len(self._waiting) >= BACKLOG:
            self._lose(1, "the disk does not keep up")
            return
        self._waiting += self._jotter.jot(result, view, dt_s)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.note("stopped")
        self._closing.set()
        self._thread.join(FLUSH_LIMIT_S)

    def _write_all(self) -> None:
        while not self._closing.wait(WRITE_PERIOD_S):
            self._write_waiting()
        self._write_waiting()

    def _write_waiting(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        if not batch:
            return
        lost = self._vitals.counts["journal_results_lost"]
        try:
            entries = list(entries_of(batch))
            if lost > self._lost_noted:
                entries.insert(0, Note(time.time(), "results_lost", {"results": lost - self._lost_noted}))
            self._files.append(entries)
        except Exception as error:  # a full disk, a folder that is gone: the next write may fare better
            self._lose(sum(isinstance(item, Row) for item in batch), getattr(error, "strerror", None) or repr(error))
        else:
            self._lost_noted = lost
            self._vitals.journal_fault = None

    def _lose(self, results: int, cause: str) -> None:
        self._vitals.journal_fault = f"results are missing from the journal: {cause}"
        self._vitals.count("journal_results_lost", results)
        self._log.fault("journal_unwritten", self._vitals.journal_fault)


class _Clocks:
    """The time between two results, by the frames' stamps where those can be believed."""

    def __init__(self) -> None:
        self._stamp: float | None = None
        self._steady_s = time.monotonic()
        self._calendar_s = time.time()

    def advance(self, stamp: float | None) -> tuple[float, float]:
        """The time since the last result, and the step by which the calendar clock was set meanwhile."""
        steady_s = time.monotonic()
        calendar_s = time.time()
        waited_s = steady_s - self._steady_s
        clock_step_s = calendar_s - self._calendar_s - waited_s
        stamped_s = math.nan if stamp is None or self._stamp is None else stamp - self._stamp
        self._stamp = stamp
        self._steady_s = steady_s
        self._calendar_s = calendar_s
        return stamped_s if 0 < stamped_s <= LONGEST_GAP_S else waited_s, clock_step_s


class _Files:
    """Appends to the newest file, and begins the next when that is full."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._full_bytes = min(FILE_BYTES, archive.quota_bytes // LEAST_FILES)
        self._run: Run | None = None
        self._path: Path | None = None
        self._size_bytes = 0

    def append(self, entries: list[Entry]) -> None:
        """Write the entries, and wait until they are on the disk. Raises `OSError`."""
        run = self._run
        self._run = next((entry for entry in reversed(entries) if isinstance(entry, Run)), run)
        if self._path is None or self._size_bytes >= self._full_bytes or not self._path.exists():
            self._path = self._begin_file()
            self._size_bytes = 0
        content = b"".join(map(encode, entries))
        if not self._size_bytes:
            content = FIRST_LINE + (encode(run) if run else b"") + content
        if not self._archive.make_room(self._size_bytes + len(content)):
            raise OSError(0, "--journal-mb is too small")
        with self._path.open("ab") as file:
            file.truncate(self._size_bytes)  # what a failed write has left
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        self._size_bytes += len(content)

    def _begin_file(self) -> Path:
        path = self._archive.next_path()
        path.touch(exist_ok=False)
        sync(path.parent)
        return path
