"""A learned line. Routes are lists of metres, and those that share a stretch of track share its metres."""

import hashlib
import io
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import F64, I64
from ..core.errors import InputError
from ..core.settings import TrackSettings
from .line_file import read_tables, write_tables
from .tables import Tables

SAME_GAUGE_M = 0.02


class FixtureReport(NamedTuple):
    number: int
    route: str
    chainage_m: float
    voxels_m: F64  # (n, 3) from its near face, left and up


@dataclass(frozen=True, eq=False)
class Line(Tables):
    """`Line.load(path)` reads what `railsight learn` wrote."""

    route: str | None = None  # the one that is set, unless a frame names another; it is not stored

    @classmethod
    def load(cls, path: Path | str) -> Self:
        try:
            with Path(path).open("rb") as file:
                return cls(**vars(read_tables(file, str(path))))
        except OSError as error:
            raise InputError(f"cannot read the line {path}: {error.strerror}; `railsight learn` makes one") from error

    @classmethod
    def from_bytes(cls, content: bytes, name: str = "the line") -> Self:
        """`name` is what an `InputError` calls the content if it is damaged or newer."""
        return cls(**vars(read_tables(io.BytesIO(content), name)))

    def to_bytes(self) -> bytes:
        """The content of a line file. Compressing takes a while, so keep it off the frames' path."""
        write_tables(self, file := io.BytesIO())
        return file.getvalue()

    def has_route(self, name: str | None) -> bool:
        return any(route.name == name for route in self.routes)

    def with_route(self, name: str | None) -> Self:
        if name is not None and not self.has_route(name):
            names = ", ".join(repr(route.name) for route in self.routes)
            raise InputError(f"the line has no route {name!r}; choose one of {names}")
        return replace(self, route=name)

    def check_gauge(self, track: TrackSettings) -> None:
        gauge_m = track.gauge_m if track.rails else None
        if (gauge_m is None) != (self.gauge_m is None) or abs((gauge_m or 0) - (self.gauge_m or 0)) > SAME_GAUGE_M:
            learned, given = (f"a gauge of {one:g} m" if one else "no rails" for one in (self.gauge_m, gauge_m))
            raise InputError(f"the line was learned with {learned}, and the settings give {given}; check --config")

    def without_fixtures(self, numbers: list[int]) -> Self:
        if unknown := sorted(set(numbers) - set(self.fixtures.number.tolist())):
            raise InputError(f"the line has no fixture {unknown[0]}; `learn` lists their numbers")
        return replace(self, fixtures=self.fixtures.where(~np.isin(self.fixtures.number, numbers)))

    def fixture_reports(self) -> list[FixtureReport]:
        reports = []
        for number in np.unique(self.fixtures.number).tolist():
            own = self.fixtures.where(self.fixtures.number == number)
            route = int(np.argmax((self.positions[:, own.metre] >= 0).sum(axis=1)))
            at = self.positions[route, own.metre]
            voxels_m = own.place_m[at >= 0] + np.outer(at[at >= 0], (1.0, 0, 0))
            near_m = float(voxels_m[:, 0].min())
            name, start_m, _ = self.routes[route]
            reports.append(FixtureReport(number, name, start_m + near_m, voxels_m - (near_m, 0, 0)))
        return reports

    @cached_property
    def positions(self) -> I64:
        """(routes, metres): how far along each route a metre lies; -1 if it is not on it."""
        positions = np.full((len(self.routes), len(self.metres.turns)), -1)
        for row, route in zip(positions, self.routes, strict=True):
            row[route.metres] = np.arange(len(route.metres))
        return positions

    @cached_property
    def digest(self) -> str:
        parts = self.metres.turns, self.metres.signature, *self.fixtures, *(route.metres for route in self.routes)
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:12]
