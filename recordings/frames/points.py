"""From the columns or records of a file to a cloud."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...stages.core.cloud import MAX_BYTES, Cloud
from ...stages.core.errors import InputError
from ..fields import standard_names
from ..pointcloud2 import check_size
from ..text import decode

MAX_FILE_BYTES = 4 * MAX_BYTES  # a number takes more room as text
MAX_HEADER_BYTES = 2**16
MAX_LINE_BYTES = 2**14  # a point of 256 fields takes less
MAX_RINGS = 256
_MSVC_NAN = re.compile(r"nan\(\w*\)|1\.#(QNAN|SNAN|IND|INF)\d*", re.I)


def read_bytes(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(
            f"the file's {size:,} bytes are over the limit of {MAX_FILE_BYTES >> 20} MiB for one frame; "
            "give one sweep a file, not a merged map"
        )
    return path.read_bytes()


def read_decoded(path: Path) -> str:
    text = decode(check_lines(read_bytes(path)))
    if "\0" in text:
        raise InputError("it is not text, so it is corrupt or of an unknown kind; convert it to PCD, PLY or a bag")
    for odd, plain in (("\ufeff", ""), ("\x1a", ""), ("\u2212", "-"), ("\xa0", " "), ("\\xa0", " ")):
        text = text.replace(odd, plain)
    return _plain_nan(text)


def check_lines(content: bytes) -> bytes:
    """Refuse a file with an overlong line, whose splitting would take many times the file's size in memory."""
    for start in range(0, len(content) - MAX_LINE_BYTES, MAX_LINE_BYTES):
        if max(content.find(end, start, start + MAX_LINE_BYTES) for end in (b"\n", b"\r", b"\0\0")) < 0:
            raise InputError(f"a line is over the limit of {MAX_LINE_BYTES:,} bytes; write one point a line")
    return content


def cloud_from_columns(names: Sequence[str], columns: Sequence[np.ndarray], height: int = 1) -> Cloud:
    """A cloud with the standard field names, in this machine's byte order.

    If a field has several values a point, the first is kept.
    """
    kept = {
        name: column if column.ndim == 1 else column[:, 0]
        for name, column in zip(standard_names(names), columns, strict=True)
        if name and column.dtype.kind in "iuf" and column.ndim <= 2 and 0 not in column.shape[1:]
    }
    types = {name: column.dtype.newbyteorder("=") for name, column in kept.items()}
    types |= {name: np.dtype("f4") for name in (*"xyz", "intensity") if name in kept}
    if "ring" in kept and is_ring(kept["ring"]):
        types["ring"] = np.dtype("u2")
    elif "ring" in kept:
        del kept["ring"], types["ring"]
    points = np.empty(len(columns[0]) if columns else 0, list(types.items()))
    with np.errstate(all="ignore"):  # what float32 cannot hold becomes infinite, which is no return
        for name, column in kept.items():
            points[name] = column
    return Cloud(points, height=height if len(points) else 1)


def cloud_from_records(records: np.ndarray, height: int = 1) -> Cloud:
    names = records.dtype.names or ()
    return cloud_from_columns(names, [records[name] for name in names], height)


def cloud_from_table(table: np.ndarray, height: int = 1) -> Cloud:
    """Columns without names: x, y, z, then intensity and ring, unless three more make a colour or a normal."""
    names = ["x", "y", "z", "intensity", "ring"][: {3: 3, 4: 4, 5: 5, 6: 3, 7: 4}.get(table.shape[1], 3)]
    if "ring" in names and not table[:, 4].any():  # a sweep's age, which tools for nuScenes put there
        names.pop()
    return cloud_from_columns(names, list(table.T[: len(names)]), height)


def is_ring(column: np.ndarray) -> bool:
    with np.errstate(invalid="ignore"):
        return bool(np.all((column >= 0) & (column < MAX_RINGS) & (column == np.floor(column))))


def binary_records(body: memoryview, dtype: np.dtype, count: int) -> np.ndarray:
    check_size(count, count * dtype.itemsize)
    if len(body) < count * dtype.itemsize:
        raise InputError(cut_short(len(body) // dtype.itemsize, count))
    return np.frombuffer(body, dtype, count)


def ascii_table(lines: list[bytes], count: int, width: int) -> np.ndarray:
    """`count` rows of `width` numbers, as the header of a PCD or PLY file promised."""
    if len(lines) < count:
        raise InputError(cut_short(len(lines), count))
    if len(lines) > count:
        raise InputError(f"it holds {len(lines):,} points but its header says {count:,}; export it again")
    rows = _plain_nan(b"\n".join(lines).decode("latin-1")).replace(",", ".").split("\n")
    try:
        table = load_numbers(rows) if count else np.empty((0, width))
    except ValueError as error:
        cause = str(error).split(";")[0].rstrip(".")
        raise InputError(f"its points are corrupt or cut short ({cause}); export it again") from error
    if table.shape != (count, width):
        raise InputError(f"its rows hold {table.shape[1]} values but its header says {width}; export it again")
    return table


def load_numbers(rows: list[str], separator: str | None = None) -> np.ndarray:
    """Raises `ValueError` unless all rows hold the same count of numbers."""
    if not any(row.strip() for row in rows):
        raise ValueError("there are no rows")
    return np.loadtxt(rows, delimiter=separator, comments=None, quotechar='"', ndmin=2)


def _plain_nan(text: str) -> str:
    """Programs built on Windows have their own ways to print NaN."""
    return _MSVC_NAN.sub("nan", text) if "(" in text or ".#" in text else text


def cut_short(found: int, count: int) -> str:
    return f"it is cut short, holding {found:,} of the {count:,} points in its header; copy or export it again"
