"""A batch's output folder: each drive's results and outcome, and the two tables."""

import gzip
import hashlib
import io
import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path

from ...stages.core.errors import InputError
from ..drafts import Draft, replacing
from ..replay.events import Event
from ..tables import write_table
from .job import Outcome

_DRIVE_COLUMNS = ("drive", "status", "frames", "duration_s", "distance_m", "blind_frames", "results", "problem")
_EVENT_COLUMNS = ("drive", *(field.name for field in fields(Event)))


class BatchFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.events_table = path, path / "events.csv"
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {path}: {error.strerror}; choose another --out") from error
        Draft(self.events_table).discard()  # better to fail now than after the first drive

    def results_of(self, drive: Path) -> Path:
        """The same name in every batch, whichever other drives it holds: many drives are all called `bag`."""
        digest = hashlib.sha256(bytes(drive)).hexdigest()[:8]
        return self.path / f"{re.sub(r'[^A-Za-z0-9_-]+', '_', drive.stem)[:80]}-{digest}.jsonl"

    def earlier(self, drive: Path) -> Outcome | None:
        """What an earlier run finished, if its results are still here."""
        results = self.results_of(drive)
        try:
            return Outcome(**json.loads(results.with_suffix(".json").read_bytes())) if results.is_file() else None
        except (OSError, ValueError, TypeError):
            return None

    def keep(self, outcome: Outcome, packed_results: bytes | None) -> None:
        """The outcome goes first and comes back last, so that it never vouches for other results than its own."""
        results = self.results_of(Path(outcome.drive))
        results.with_suffix(".json").unlink(missing_ok=True)
        if packed_results is None:
            if results.exists():  # they must not pass for this run's
                results.replace(results.with_suffix(".old"))
            return
        with replacing(results) as file, gzip.open(io.BytesIO(packed_results)) as lines:
            shutil.copyfileobj(lines, file)
        with replacing(results.with_suffix(".json")) as file:
            file.write(json.dumps(asdict(outcome)).encode())

    def write_tables(self, outcomes: Sequence[Outcome]) -> None:
        events = ({"drive": outcome.drive} | event for outcome in outcomes for event in outcome.events)
        write_table(self.events_table, _EVENT_COLUMNS, events)
        drives = (
            asdict(outcome) | {"results": outcome.fingerprint and self.results_of(Path(outcome.drive)).name}
            for outcome in outcomes
        )
        write_table(self.path / "drives.csv", _DRIVE_COLUMNS, drives)
