"""The files of `serve --journal`, and their reader.

A file, `journal-NUMBER-DATE.journal`, begins with the line `railsight journal 1`. Each record after it has the bytes
C1 52 53 4A, its body's length and CRC-32 (32 bits each, little-endian), and the body. The body is a msgpack array:
the kind (`run`, `spell`, `picture` or `note`), and then the fields of the class of that name below.

Each record stands alone and has a checksum, so damage costs only the records that it touches.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from ..stages.core.errors import InputError

VERSION = 1
SUFFIX = ".journal"
FIRST_LINE = b"railsight journal %d\n" % VERSION
LARGEST_FILE_BYTES = 256 * 10**6  # a file is read whole, and `serve` writes far smaller ones

# One row for each published result. NaN is unknown.
ROW = np.dtype(
    [
        ("sent_at", "<f8"),  # Unix time on the service's machine, whose clock may be wrong, or be set
        ("stamp", "<f8"),  # of the frame
        ("dt_s", "<f4"),  # since the result before; setting a clock does not change it
        ("speed_mps", "<f4"),
        ("chainage_m", "<f4"),  # of the train
        ("clear_m", "<f4"),
        ("clear_low_m", "<f4"),
        ("stopping_m", "<f4"),
        ("safe_speed_mps", "<f4"),
        ("object_m", "<f4"),  # the distance to the object that causes the decision
        ("offset_m", "<f4"),  # of that object from the centre line, positive to the left
    ]
)

_MARKER = b"\xc1RSJ"  # by which the next record is found after damage
_HEAD = struct.Struct("<4sII")  # the marker, and the body's length and CRC-32
_ANY_FIRST_LINE = re.compile(rb"railsight journal (\d{1,9})\n")
POINT_STEP_M = 0.02  # so that 16 bits reach 655 m


class Run(NamedTuple):
    """What is running. It begins each file, and comes again after a reload."""

    at: float  # Unix time, like every `at`
    run_id: str
    version: str
    input: str
    settings: str  # as TOML
    settings_digest: str
    line_digest: str | None


class Spell(NamedTuple):
    """Results in a row that agree in all but their numbers."""

    level: str
    reason: str
    blind_for: str | None  # also while a brake outranks `blind`
    track_id: int | None
    route: str | None
    warnings: tuple[str, ...]
    rows: NDArray[np.void]  # of ROW


class Picture(NamedTuple):
    """An alarm as it was seen. `at` is the `sent_at` of its row."""

    at: float
    result: dict[str, Any]  # as published
    points_m: NDArray[np.float32]  # (n, 3): the returns nearest to the alarm's object, in the result's axes


class Note(NamedTuple):
    """An event: `incident`, `incident_saved`, `acknowledged`, `clock_set`, `results_lost` or `stopped`."""

    at: float
    event: str
    details: dict[str, Any]


Entry = Run | Spell | Picture | Note


def encode(entry: Entry) -> bytes:
    """One record. A file is `FIRST_LINE`, a `Run`, and then any entries."""
    fields: list[Any] = list(entry)
    if isinstance(entry, Spell):
        fields[-1] = entry.rows.tobytes()
    elif isinstance(entry, Picture):
        fields[-1] = np.rint(entry.points_m / POINT_STEP_M).clip(-(2**15), 2**15 - 1).astype("<i2").tobytes()
    body = msgpack.Packer(default=np.generic.item).pack([type(entry).__name__.lower(), *fields])
    return _HEAD.pack(_MARKER, len(body), zlib.crc32(body)) + body


def read_journal(path: Path, losses: list[str]) -> Iterator[Entry]:
    """The entries of one file, in order. What is damaged is skipped, and described in `losses`.

    Neighbouring records of one spell are joined. Raises `InputError` for what is no journal, or a newer one.
    """
    records = _records(_content(path), path.name, losses)
    try:
        # A spell's last field is its rows. All before it say which spell it is.
        for (kind, *fields), alike in groupby(records, lambda record: record[:-1] if record[0] == "spell" else record):
            if kind == "spell":
                rows = b"".join([record[-1] for record in alike])
                yield Spell._make([*fields, np.frombuffer(rows, ROW)])
            elif kind == "picture":
                at, result, points = fields
                yield Picture(at, result, np.frombuffer(points, "<i2").reshape(-1, 3) * np.float32(POINT_STEP_M))
            else:
                yield {"run": Run, "note": Note}[kind]._make(fields)
    except (ValueError, TypeError, KeyError, IndexError, msgpack.UnpackException) as error:
        raise InputError(f"{path} holds a record that railsight did not write; copy it again") from error


def _content(path: Path) -> bytes:
    """All that follows the first line."""
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise InputError(f"{path} is over {LARGEST_FILE_BYTES // 10**6} MB, so it is no journal of railsight")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path and its permissions") from error
    if first_line := _ANY_FIRST_LINE.match(content):
        if int(first_line[1]) > VERSION:
            raise InputError(f"{path} is a journal of version {int(first_line[1])}; upgrade railsight to read it")
        return content[first_line.end() :]
    was_cut_at_its_start = FIRST_LINE.startswith(content.rstrip(b"\0"))
    if not was_cut_at_its_start and _MARKER not in content:
        raise InputError(f"{path} is not a journal; give the files that `serve --journal` wrote")
    return content


def _records(content: bytes, name: str, losses: list[str]) -> Iterator[tuple[Any, ...]]:
    start = 0
    damaged_bytes = 0
    while start + _HEAD.size <= len(content):
        marker, size, checksum = _HEAD.unpack_from(content, start)
        end = start + _HEAD.size + size
        is_whole = marker == _MARKER and size > 0 and end <= len(content)
        if is_whole and zlib.crc32(body := content[start + _HEAD.size : end]) == checksum:
            yield msgpack.unpackb(body, use_list=False)
        elif (end := content.find(_MARKER, start + 1)) >= 0:
            damaged_bytes += end - start
        else:
            break
        start = end
    if damaged_bytes:
        losses.append(f"{name}: {damaged_bytes:,} bytes are damaged, and the results in them are lost")
    if start < len(content) or not content:
        losses.append(
            f"{name}: its end is torn, as by a loss of power; the last {len(content) - start:,} bytes are lost"
        )
