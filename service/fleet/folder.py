"""A batch's output folder: each drive's results and outcome, and the tables."""

import gzip
import hashlib
import io
import json
import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from ...stages.core.errors import InputError
from ..drafts import Draft, replacing
from ..replay.events import Event
from ..tables import write_table
from .alarms import Alarm
from .job import Outcome, Replayed

_DRIVE_COLUMNS = ("drive", "status", "frames", "duration_s", "distance_m", "blind_frames", "results", "problem")
_EVENT_COLUMNS = ("drive", *(field.name for field in fields(Event)))
_ALARM_COLUMNS = tuple(field.name for field in fields(Alarm) if field.name != "picture_at")
VERDICTS = "verdicts.toml"


class BatchFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.events_table = path / "events.csv"
        self.review_page = path / "review.html"
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {path}: {error.strerror}; choose another --out") from error
        Draft(self.events_table).discard()  # better to fail now than after the first drive

    def results_of(self, drive: Path) -> Path:
        """The path of a drive's results.

        It has a digest of the drive's full path, since many drives are all called `bag`.
        """
        digest = hashlib.sha256(bytes(drive)).hexdigest()[:8]
        return self.path / f"{re.sub(r'[^A-Za-z0-9_-]+', '_', drive.stem)[:80]}-{digest}.jsonl"

    def logbook_of(self, drive: Path) -> Path:
        return self.results_of(drive).with_suffix(".logbook")

    def earlier(self, drive: Path) -> Outcome | None:
        """What an earlier run finished, if its results are still here."""
        results = self.results_of(drive)
        if not (results.is_file() and self.logbook_of(drive).is_file()):
            return None
        try:
            return Outcome(**json.loads(results.with_suffix(".json").read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def keep(self, outcome: Outcome, replayed: Replayed | None) -> None:
        """Save one drive's files.

        The record that it is done is deleted first and written last, so that an interrupted run never leaves it beside
        other results.
        """
        results = self.results_of(Path(outcome.drive))
        results.with_suffix(".json").unlink(missing_ok=True)
        logbook = self.logbook_of(Path(outcome.drive))
        if replayed is None:
            logbook.unlink(missing_ok=True)
            if results.exists():  # they must not pass for this run's
                results.replace(results.with_suffix(".old"))
            return
        with replacing(results) as file, gzip.open(io.BytesIO(replayed.results)) as lines:
            shutil.copyfileobj(lines, file)
        with replacing(logbook) as file:
            file.write(replayed.logbook)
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

    def write_review(self, page: Iterable[str], alarms: Iterable[Alarm], figures: dict[str, Any]) -> None:
        write_table(self.path / "alarms.csv", _ALARM_COLUMNS, (asdict(alarm) for alarm in alarms))
        with replacing(self.path / "review.json") as file:
            file.write(json.dumps(figures, indent=2).encode())
        with replacing(self.review_page) as file:
            file.writelines(part.encode() for part in page)


def drive_of(results: Path) -> str | None:
    """The drive that a batch's file of results came from."""
    try:
        return str(json.loads(results.with_suffix(".json").read_bytes())["drive"])
    except (OSError, ValueError, TypeError, KeyError):
        return None
