"""A line as a file: a NumPy .npz archive, whose zip checksums show damage. Its arrays are:

    railsight_line, gauge_m, envelope
        the version; the gauge, or 0 without rails; the first ride's `[envelope]`, as JSON
    turns, surroundings, signature, parting, rides, gradient_percent
        a row for each metre of track: see `Metres`
    route_names, route_starts_m, route_0, route_1, ...
        each route's name, first chainage and list of metres
    metre, place_m, number, shown_m2, inset_m, approved
        a row for each voxel of a fixture: see `Fixtures`
    next_fixture
        the next free number

Version 1 had `area_m2` in place of `shown_m2`. It opens whole, with no gradient and nothing approved.
"""

import re
import zlib
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

import numpy as np

from ..core.errors import InputError
from ..core.settings import EnvelopeSettings
from .shapes import insets_m
from .signature import SECTORS
from .surroundings import ROW_BYTES, ROWS
from .tables import Fixtures, Metres, Route, Tables

VERSION = 2
LONGEST_M = 200_000  # of track, which takes 2.5 MB a km in memory
MOST_ROUTES = 200
ROUTES_LONGEST_M = 1_000_000  # together; a shared stretch counts for each of its routes
MOST_BYTES = 2500 * LONGEST_M
LIMITS = f"{LONGEST_M // 1000} km of track, in {MOST_ROUTES} routes of {ROUTES_LONGEST_M // 1000:,} km together"
NPY_HEADER_BYTES = 128
DAMAGE = OSError, EOFError, ValueError, TypeError, LookupError, RuntimeError, MemoryError, BadZipFile, zlib.error
SHAPES = {
    "turns": ((3,), np.float32),
    "surroundings": ((ROWS, ROW_BYTES), np.uint8),
    "signature": ((SECTORS,), np.float32),
    "parting": ((), np.bool_),
    "rides": ((), np.int32),
    "gradient_percent": ((), np.float32),
    "metre": ((), np.int64),
    "place_m": ((3,), np.float32),
    "number": ((), np.int64),
    "shown_m2": ((), np.float32),
    "inset_m": ((), np.float32),
    "approved": ((), np.bool_),
}


def write_tables(line: Tables, file: BinaryIO) -> None:
    if _is_too_large(len(line.metres.turns), [len(route.metres) for route in line.routes]):
        raise InputError(f"a line holds at most {LIMITS}; learn its parts into several files")
    parts: dict[str, Any] = {
        "railsight_line": VERSION,
        "gauge_m": line.gauge_m or 0.0,
        "envelope": line.envelope.model_dump_json() if line.envelope else "",
        "next_fixture": line.next_fixture,
        "route_names": [route.name for route in line.routes],
        "route_starts_m": [route.start_m for route in line.routes],
        **{f"route_{k}": route.metres for k, route in enumerate(line.routes)},
    }
    np.savez_compressed(file, **parts, **line.metres._asdict(), **line.fixtures._asdict())


def read_tables(file: BinaryIO, name: str) -> Tables:
    try:
        with ZipFile(file) as members:
            _check_size({member.filename: member.file_size - NPY_HEADER_BYTES for member in members.infolist()})
        file.seek(0)
        with np.load(file) as archive:
            version = int(archive["railsight_line"])
            line = _unpack(dict(archive), version) if version <= VERSION else None
    except DAMAGE as error:
        raise InputError(f"{name} is damaged, or is no line file ({error}); copy or learn it again") from error
    if line is None:
        raise InputError(f"{name} is a line file of version {version}, newer than this railsight reads; upgrade it")
    return line


def _is_too_large(track_m: int, routes_m: list[int]) -> bool:
    return max(track_m, *routes_m, 0) > LONGEST_M or len(routes_m) > MOST_ROUTES or sum(routes_m) > ROUTES_LONGEST_M


def _check_size(sizes: dict[str, int]) -> None:
    """By the bytes that the archive's directory gives, before anything is unpacked."""
    routes_m = [size // 8 for name, size in sizes.items() if re.fullmatch(r"route_\d+\.npy", name)]
    if sum(sizes.values()) > MOST_BYTES or _is_too_large(sizes.get("parting.npy", 0), routes_m):
        raise ValueError(f"it holds more than {LIMITS}")


def _unpack(arrays: dict[str, Any], version: int) -> Tables:
    """Checks all that the kernels index by, since they do not check bounds."""
    if not (np.abs(arrays["turns"]) < 1).all() or not (np.abs(arrays["place_m"]) < 10).all():
        raise ValueError("it has numbers that no track has")
    if version == 1:
        arrays |= _added_since_version_1(arrays)
    metres = Metres._make(arrays[name] for name in Metres._fields)
    fixtures = Fixtures._make(arrays[name] for name in Fixtures._fields)
    named = enumerate(zip(arrays["route_names"].tolist(), arrays["route_starts_m"].tolist(), strict=True))
    routes = tuple(Route(str(name), int(start_m), arrays[f"route_{k}"]) for k, (name, start_m) in named)
    for table in (metres, fixtures):
        for name, column in table._asdict().items():
            if (column.shape, column.dtype) != ((len(table[0]), *SHAPES[name][0]), SHAPES[name][1]):
                raise ValueError(f"its {name} has the wrong shape")
    for indices in (fixtures.metre, *(route.metres for route in routes)):
        if indices.dtype != np.int64 or indices.ndim != 1 or ((indices < 0) | (indices >= len(metres.turns))).any():
            raise ValueError("a route or fixture lies outside it")
    next_fixture = int(arrays["next_fixture"])
    if not routes or ((fixtures.number < 0) | (fixtures.number >= next_fixture)).any():
        raise ValueError("it has no route, or a fixture with no number")
    envelope = EnvelopeSettings.model_validate_json(text) if (text := str(arrays["envelope"])) else None
    return Tables(float(arrays["gauge_m"]) or None, metres, routes, fixtures, envelope, next_fixture)


def _added_since_version_1(arrays: dict[str, Any]) -> dict[str, Any]:
    """Version 1 knew no approval, and gave each voxel the area of its whole fixture."""
    _, fixture, voxel_counts = np.unique(arrays["number"], return_inverse=True, return_counts=True)
    shown_m2 = (arrays["area_m2"] / voxel_counts[fixture]).astype(np.float32)
    return {
        "envelope": "",
        "gradient_percent": np.full(len(arrays["turns"]), np.nan, np.float32),
        "shown_m2": shown_m2,
        "inset_m": insets_m(arrays["metre"], arrays["place_m"], arrays["number"], shown_m2),
        "approved": np.zeros(len(shown_m2), bool),
    }
