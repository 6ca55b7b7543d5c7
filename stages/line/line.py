"""A learned line. Routes are lists of metres, and those that share a stretch of track share its metres."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import F32, F64, I32, I64, U8, Mask
from ..core.errors import InputError
from ..core.settings import TrackSettings

SAME_GAUGE_M = 0.02


class Metres(NamedTuple):
    """What is known of each metre of track, in the track's own frame, so that nothing depends on the train."""

    turns: F32  # (n, 3) the frame's rotation up to the next metre: about ahead, left and up
    surroundings: U8  # (n, rows, bytes) a bit for each cell of the cross-section that holds a surface
    signature: F32  # (n, sectors) how near the surroundings come, in each direction; NaN where nothing showed
    parting: Mask  # from here the rails that show best are not the ones that were driven
    rides: I32


class Route(NamedTuple):
    name: str
    start_m: int  # the chainage of its first metre
    metres: I64  # indices into `Metres`


class Fixtures(NamedTuple):
    """Voxels of what stood inside the envelope, in the order of their metres."""

    metre: I64
    place_m: F32  # (n, 3) along from that metre's start, left and up
    number: I64  # of the fixture that it belongs to
    area_m2: F32  # that this whole fixture showed to the sensor

    def where(self, kept: Mask | I64) -> "Fixtures":
        return Fixtures._make(column[kept] for column in self)


class FixtureReport(NamedTuple):
    number: int
    route: str
    chainage_m: float
    voxels_m: F64  # (n, 3) from its near face, left and up


@dataclass(frozen=True, eq=False)
class Line:
    """`Line.load(path)` reads what `railsight learn` wrote."""

    gauge_m: float | None  # None in a street
    metres: Metres
    routes: tuple[Route, ...]
    fixtures: Fixtures
    next_fixture: int = 1  # numbers are never used twice
    route: str | None = None  # the one that is set, unless a frame names another

    @classmethod
    def load(cls, path: Path | str) -> "Line":
        from .line_file import read_line

        return read_line(Path(path))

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
