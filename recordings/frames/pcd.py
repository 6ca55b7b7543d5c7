"""The Point Cloud Library's format. `pypcd4` refuses old headers and has no limits, so it is read here."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

import lzf
import numpy as np

from ...stages.core.cloud import Cloud
from ...stages.core.errors import InputError
from ..pointcloud2 import MAX_FIELDS, check_size
from ..source import library_reading
from .points import MAX_HEADER_BYTES, ascii_table, binary_records, check_lines, cloud_from_columns, read_bytes

_DATA_LINE = re.compile(rb"(?:^|[\r\n])[ \t]*DATA[ \t]+(\w+)[ \t]*(?:\r?\n|\r|\Z)", re.I)
_TYPES = {"F4", "F8", "I1", "I2", "I4", "I8", "U1", "U2", "U4", "U8"}
_PAGE_BYTES = 4096
_PADDING = "_"


@dataclass(frozen=True)
class Header:
    names: list[str]
    types: list[np.dtype]  # each with the shape of its COUNT
    points: int
    height: int
    viewpoint_m: list[float]
    encoding: str
    size: int


def read_pcd(path: Path) -> Cloud:
    content = read_bytes(path)
    header = parse_header(content)
    readers = {"ascii": _ascii, "binary": _binary, "binary_compressed": _compressed}
    if header.encoding not in readers:
        raise InputError(f"DATA {header.encoding[:20]} is not known; save it as ascii, binary or binary_compressed")
    if header.points:
        columns = readers[header.encoding](header, memoryview(content)[header.size :])
    elif content[header.size :].strip(b"\0 \t\r\n") and header.encoding != "binary_compressed":
        raise InputError("it holds points but its header says 0; export it again")
    else:
        columns = [np.empty(0, kind) for kind in header.types]
    return cloud_from_columns(header.names, columns, header.height)


def parse_header(content: bytes) -> Header:
    """Versions before 0.7 may leave out every line but the names, the count of points and DATA."""
    if not (end := _DATA_LINE.search(content[:MAX_HEADER_BYTES])):
        raise InputError("its PCD header has no DATA line, so it is cut short or not a PCD file; export it again")
    rows = [line.split() for line in content[: end.start()].decode("utf-8-sig", errors="replace").splitlines()]
    lines = {row[0].upper(): row[1:] for row in rows if row}
    names = lines.get("FIELDS") or lines.get("COLUMNS") or []
    kinds = [kind.upper() for kind in lines.get("TYPE", ["F"] * len(names))]
    sizes = _integers(lines, "SIZE", [4] * len(names))
    counts = _integers(lines, "COUNT", [1] * len(names))
    if not 0 < len(names) == len(kinds) == len(sizes) == len(counts) <= MAX_FIELDS:
        raise InputError("FIELDS, SIZE, TYPE and COUNT in its header do not match in length; export it again")
    if unknown := {f"{kind}{size}" for kind, size in zip(kinds, sizes, strict=True)} - _TYPES:
        raise InputError(f"its header has the unknown TYPE and SIZE {min(unknown)[:20]}; export it again")
    if "POINTS" not in lines and "WIDTH" not in lines:
        raise InputError("its header gives neither POINTS nor WIDTH; export it again")
    width = _integers(lines, "WIDTH", [0])[0]
    height = _integers(lines, "HEIGHT", [1])[0]
    points = _integers(lines, "POINTS", [width * height])[0]
    point_bytes = sum(size * count for size, count in zip(sizes, counts, strict=True))
    check_size(max(points, width * height), max(points, 1) * point_bytes)
    if width * height not in (points, 0):
        raise InputError(f"its header says {width} × {height} points, and also {points}; export it again")
    with library_reading("its VIEWPOINT"):
        viewpoint_m = [float(value.replace(",", ".")) for value in lines.get("VIEWPOINT", [])[:3]]
    types = [np.dtype((f"<{k.lower()}{size}", (count,))) for k, size, count in zip(kinds, sizes, counts, strict=True)]
    return Header(
        names, types, points, height if width * height else 1, viewpoint_m, end[1].decode().lower(), end.end()
    )


def _integers(lines: dict[str, list[str]], key: str, default: list[int]) -> list[int]:
    if key not in lines:
        return default
    if not lines[key] or not all(re.fullmatch("[0-9]{1,20}", value) for value in lines[key]):
        raise InputError(f"{key} in its header is {' '.join(lines[key])[:40]!r}, not whole numbers; export it again")
    return [int(value) for value in lines[key]]


def _ascii(header: Header, body: memoryview) -> list[np.ndarray]:
    lines = [
        line for line in check_lines(bytes(body)).splitlines() if line.strip(b"\0 \t\x1a") and not line.startswith(b"#")
    ]
    counts = [kind.shape[0] for kind in header.types]
    if lines and len(lines[0].split()) < sum(counts):  # PCL prints no padding
        counts = [0 if name == _PADDING else count for name, count in zip(header.names, counts, strict=True)]
    return np.split(ascii_table(lines, header.points, sum(counts)), np.cumsum(counts)[:-1], axis=1)


def _binary(header: Header, body: memoryview) -> list[np.ndarray]:
    dtype = np.dtype([(f"f{k}", kind) for k, kind in enumerate(header.types)])
    size = header.points * dtype.itemsize
    gap = _PAGE_BYTES - header.size
    if bytes(body[size:]).strip(b"\0\r\n"):  # PCL pads the end of a file with zeros
        if len(body) != gap + size or any(body[:gap]):
            raise InputError(f"it holds more than the {header.points:,} points in its header; export it again")
        body = body[gap:]  # its first versions began the points on a new page instead
    records = binary_records(body, dtype, header.points)
    return [records[name] for name in dtype.names or ()]


def _compressed(header: Header, body: memoryview) -> list[np.ndarray]:
    """LZF, over the fields one after another."""
    packed_size, size = struct.unpack_from("<II", body) if len(body) >= 8 else (0, 0)
    if len(body) < 8 + packed_size:
        raise InputError("its compressed points are cut short; copy or export it again")
    types = header.types
    if size != header.points * sum(kind.itemsize for kind in types):  # PCL stores no padding
        types = [np.dtype(("u1", (0,))) if n == _PADDING else kind for n, kind in zip(header.names, types, strict=True)]
    sizes = [header.points * kind.itemsize for kind in types]
    with library_reading("its compressed data"):
        fields = lzf.decompress(bytes(body[8 : 8 + packed_size]), size) if size == sum(sizes) else None
    if fields is None or len(fields) != size:
        raise InputError(
            f"its compressed data does not hold the {header.points:,} points in its header; export it again"
        )
    blocks = np.split(np.frombuffer(fields, np.uint8), np.cumsum(sizes)[:-1])
    return [block.view(k.base).reshape(header.points, *k.shape) for block, k in zip(blocks, types, strict=True)]
