"""Sorting what `batch` is given into journals and drives."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import structlog

from ...recordings.source import natural_order
from ..journal import SUFFIX

KEPT_BY_SERVE = (f"[!.]*{SUFFIX}", "incident-*.mcap")
DEPTHS = ("", "*/", "*/*/")  # as in week/vehicle/journal
START_BYTES = 16_384  # files that agree in this many bytes are copies; all files of a run share their first record


def sort_inputs(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The journals' files in their order, and the drives. An incident is a drive."""
    found = list(dict.fromkeys(file.resolve() for path in paths for file in _kept_in(path) or [path]))
    journals = [path for path in found if path.suffix == SUFFIX]
    return _without_copies(journals), [path for path in found if path.suffix != SUFFIX]


def _kept_in(folder: Path) -> list[Path]:
    """The journals and incidents in a folder. Opened as a drive, the folder's incidents would be joined into one."""
    files: list[Path] = []
    with suppress(OSError):  # opening it as a drive says why
        files = sorted(file for depth in DEPTHS for name in KEPT_BY_SERVE for file in folder.glob(depth + name))
    if files:
        structlog.get_logger().info(
            "reading only the journal files and incidents in it", folder=str(folder), files=len(files)
        )
    return files


def _without_copies(journals: list[Path]) -> list[Path]:
    """A journal is fetched from the train again and again. Of the copies of a file, the longest counts."""
    copies: dict[object, tuple[int, Path]] = {}
    for path in journals:
        try:
            with path.open("rb") as file:
                start = hashlib.sha256(file.read(START_BYTES)).digest()
            copy = path.stat().st_size, path
            copies[start] = max(copies.get(start, copy), copy)
        except OSError:  # reading it says why
            copies[path] = 0, path
    return sorted((path for _, path in copies.values()), key=lambda path: natural_order(path.name))
