"""A line as a file: a NumPy .npz archive, whose zip checksums show damage. docs/line.md describes it."""

import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np

from ..core.errors import InputError
from .signature import SECTORS
from .surroundings import ROW_BYTES, ROWS
from .tables import Fixtures, Metres, Route, Tables

VERSION = 1
LONGEST_M = 200_000  # of all routes together, which take 2.5 MB a km in memory
MOST_BYTES = 2500 * LONGEST_M
SHAPES = {
    "turns": ((3,), np.float32),
    "surroundings": ((ROWS, ROW_BYTES), np.uint8),
    "signature": ((SECTORS,), np.float32),
    "parting": ((), np.bool_),
    "rides": ((), np.int32),
    "metre": ((), np.int64),
    "place_m": ((3,), np.float32),
    "number": ((), np.int64),
    "area_m2": ((), np.float32),
}


def write_tables(line: Tables, file: BinaryIO) -> None:
    if len(line.metres.turns) > LONGEST_M:
        raise InputError(f"a line holds at most {LONGEST_M // 1000} km; learn its parts into several files")
    parts: dict[str, Any] = {
        "railsight_line": VERSION,
        "gauge_m": line.gauge_m or 0.0,
        "next_fixture": line.next_fixture,
        "route_names": [route.name for route in line.routes],
        "route_starts_m": [route.start_m for route in line.routes],
        **{f"route_{k}": route.metres for k, route in enumerate(line.routes)},
    }
    np.savez_compressed(file, **parts, **line.metres._asdict(), **line.fixtures._asdict())


def read_tables(file: BinaryIO, name: str) -> Tables:
    try:
        with zipfile.ZipFile(file) as members:
            if sum(member.file_size for member in members.infolist()) > MOST_BYTES:
                raise ValueError(f"it holds more than {LONGEST_M // 1000} km")
        file.seek(0)
        with np.load(file) as archive:
            version = int(archive["railsight_line"])
            line = _unpack(archive) if version == VERSION else None
    except (
        OSError,
        EOFError,
        ValueError,
        TypeError,
        LookupError,
        RuntimeError,
        MemoryError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{name} is damaged, or is no line file ({error}); copy or learn it again") from error
    if line is None:
        raise InputError(f"{name} is a line file of version {version}, newer than this railsight reads; upgrade it")
    return line


def _unpack(archive: Any) -> Tables:
    """The kernels index by these arrays without checking bounds."""
    metres = Metres._make(archive[name] for name in Metres._fields)
    fixtures = Fixtures._make(archive[name] for name in Fixtures._fields)
    named = enumerate(zip(archive["route_names"].tolist(), archive["route_starts_m"].tolist(), strict=True))
    routes = tuple(Route(str(name), int(start_m), archive[f"route_{k}"]) for k, (name, start_m) in named)
    for table in (metres, fixtures):
        for name, column in table._asdict().items():
            if (column.shape, column.dtype) != ((len(table[0]), *SHAPES[name][0]), SHAPES[name][1]):
                raise ValueError(f"its {name} has the wrong shape")
    for indices in (fixtures.metre, *(route.metres for route in routes)):
        if indices.dtype != np.int64 or indices.ndim != 1 or ((indices < 0) | (indices >= len(metres.turns))).any():
            raise ValueError("a route or fixture lies outside it")
    if not routes or not (np.abs(metres.turns) < 1).all() or not (np.abs(fixtures.place_m) < 10).all():
        raise ValueError("it has no route, or numbers that no track has")
    return Tables(float(archive["gauge_m"]) or None, metres, routes, fixtures, int(archive["next_fixture"]))
