"""A learned line. Routes are lists of metres, and those that share a stretch of track share its metres."""

import hashlib
import io
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import F64, I64, Mask
from ..core.axis import ACROSS, ALONG
from ..core.errors import InputError
from ..core.settings import TrackSettings
from .line_file import read_tables, write_tables
from .shapes import BUFFER_DEPTH_M, blocking_face_m, by_number, could_hold_person
from .surroundings import marked_cells_m
from .tables import Fixtures, Tables

SAME_GAUGE_M = 0.02
END_WITHIN_M = 10  # what blocks the track this near to the last metre of a route is the end of the track
AROUND_M = 3  # a fixture is shown with its surroundings, so far before and behind it
BESIDE_M = 4.0  # and so far to either side


class FixtureReport(NamedTuple):
    number: int
    route: str
    chainage_m: float
    voxels_m: F64  # (n, 3) from its near face, left and up
    approved: bool
    could_hold_person: bool
    ends_track: bool  # it is a part of the buffers at the end of its route
    surroundings_m: F64  # (n, 3) the middles of the cells around it that hold a surface, in the axes of `voxels_m`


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
        self.check_same_gauge(track.gauge_m if track.rails else None)

    def check_same_gauge(self, gauge_m: float | None) -> None:
        if (gauge_m is None) != (self.gauge_m is None) or abs((gauge_m or 0) - (self.gauge_m or 0)) > SAME_GAUGE_M:
            learned, given = (f"a gauge of {one:g} m" if one else "no rails" for one in (self.gauge_m, gauge_m))
            raise InputError(f"the line was learned with {learned}, and the settings give {given}; check --config")

    def without_fixtures(self, numbers: Iterable[int]) -> Self:
        return replace(self, fixtures=self.fixtures.where(~self._voxels_of(numbers)))

    def with_approved(self, numbers: Iterable[int] | None = None) -> Self:
        """With these fixtures excused from now on, or all of them."""
        chosen = self._voxels_of(self.fixtures.number.tolist() if numbers is None else numbers)
        return replace(self, fixtures=self.fixtures._replace(approved=self.fixtures.approved | chosen))

    def _voxels_of(self, numbers: Iterable[int]) -> Mask:
        numbers = set(numbers)
        if unknown := numbers - set(self.fixtures.number.tolist()):
            raise InputError(f"the line has no fixture {min(unknown)}; `learn` lists their numbers")
        return np.isin(self.fixtures.number, list(numbers))

    @cached_property
    def has_unapproved_fixtures(self) -> bool:
        return not self.fixtures.approved.all()

    @cached_property
    def approved_fixtures(self) -> Fixtures:
        return self.fixtures.where(self.fixtures.approved)

    def end_m(self, route_name: str) -> float | None:
        """The chainage of the approved buffers at the end of this route; None if the route merely stops."""
        return self._ends_m.get(route_name)

    @cached_property
    def _ends_m(self) -> dict[str, float | None]:
        return {route.name: self._buffers_m(k, self.approved_fixtures) for k, route in enumerate(self.routes)}

    def _buffers_m(self, route: int, fixtures: Fixtures) -> float | None:
        _, start_m, metres = self.routes[route]
        at = self.positions[route, fixtures.metre]
        at_the_end = at >= max(len(metres) - END_WITHIN_M, 0)
        return blocking_face_m(fixtures.placed(start_m + at)[at_the_end], fixtures.shown_m2[at_the_end])

    def fixture_reports(self) -> list[FixtureReport]:
        buffers_m = [self._buffers_m(route, self.fixtures) for route in range(len(self.routes))]
        return [self._report(self.fixtures.where(own), buffers_m) for own in by_number(self.fixtures.number)]

    def _report(self, fixture: Fixtures, buffers_m: list[float | None]) -> FixtureReport:
        """By the route that holds most of it."""
        route = int(np.argmax((self.positions[:, fixture.metre] >= 0).sum(axis=1)))
        name, start_m, metres = self.routes[route]
        fixture = fixture.where(self.positions[route, fixture.metre] >= 0)
        voxels_m = fixture.placed(self.positions[route, fixture.metre])
        near_m = float(voxels_m[:, ALONG].min())
        end_m = buffers_m[route]
        first = max(int(near_m) - AROUND_M, 0)
        around_m = marked_cells_m(self.metres.surroundings[metres[first : int(near_m) + AROUND_M + 1]])
        return FixtureReport(
            number=int(fixture.number[0]),
            route=name,
            chainage_m=start_m + near_m,
            voxels_m=voxels_m - (near_m, 0, 0),
            approved=bool(fixture.approved.all()),
            could_hold_person=could_hold_person(voxels_m, fixture.shown_m2),
            ends_track=end_m is not None and abs(start_m + near_m - end_m) < BUFFER_DEPTH_M,
            surroundings_m=around_m[np.abs(around_m[:, ACROSS]) < BESIDE_M] + (first - near_m, 0, 0),
        )

    @cached_property
    def positions(self) -> I64:
        """(routes, metres): how far along each route a metre lies; -1 if it is not on it."""
        positions = np.full((len(self.routes), len(self.metres.turns)), -1)
        for row, route in zip(positions, self.routes, strict=True):
            row[route.metres] = np.arange(len(route.metres))
        return positions

    @cached_property
    def digest(self) -> str:
        metres = self.metres.turns, self.metres.signature, self.metres.gradient_percent
        parts = *metres, *self.fixtures, *(route.metres for route in self.routes)
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:12]
