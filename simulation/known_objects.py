"""Real objects that a recording is known to hold, so that a stop for one is not scored as a false alarm."""

import math
from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from ..pipeline.result import TrackReport
from ..stages.core.errors import InputError
from ..stages.core.settings import Number, Table
from .verdicts import TABLE, Verdict, read_tables, true_in, verdicts_of


class KnownObject(Table):
    label: str = "object"
    drive: str = ""  # as it is given to `evaluate`, or its last part; it may be left out if there is only one
    from_s: Number = Field(ge=0)
    to_s: Number = Field(ge=0)
    nearest_m: Number = Field(default=0.0, ge=0)
    farthest_m: Number | None = None

    @model_validator(mode="after")
    def _is_a_span(self) -> Self:
        if self.to_s < self.from_s or (math.inf if self.farthest_m is None else self.farthest_m) < self.nearest_m:
            raise ValueError("to_s lies before from_s, or farthest_m before nearest_m")
        return self

    def explains(self, track: TrackReport, time_s: float) -> bool:
        in_range = self.nearest_m <= track.distance_m <= (math.inf if self.farthest_m is None else self.farthest_m)
        return in_range and self.from_s <= round(time_s, 3) <= self.to_s


class _File(Table):
    object: tuple[KnownObject, ...] = Field(min_length=1)


def load_known_objects(path: Path, drives: list[str]) -> dict[str, list[KnownObject]]:
    """The known objects of each drive.

    The file lists objects, or is a review's verdicts, of which the true ones count.
    """
    tables = read_tables(path)
    if not tables or TABLE in tables:
        verdicts = verdicts_of(tables, path)
        return {drive: [_known_from(verdict) for verdict in true_in(verdicts, drive)] for drive in drives}
    try:
        objects = _File.model_validate(tables).object
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        raise InputError(f"{path}: {where}: {problem['msg']}; each [[object]] needs from_s and to_s") from error
    known: dict[str, list[KnownObject]] = {}
    for thing in objects:
        named = [
            drive
            for drive in drives
            if not thing.drive or thing.drive == Path(drive).name or Path(thing.drive) == Path(drive)
        ]
        if len(named) != 1:
            raise InputError(
                f"{path}: {len(named)} of the drives are meant by drive = {thing.drive!r}; name one as it is given"
            )
        known.setdefault(named[0], []).append(thing)
    return known


def _known_from(verdict: Verdict) -> KnownObject:
    span = verdict.model_dump(include={"from_s", "to_s", "nearest_m", "farthest_m"})
    return KnownObject(label=verdict.note or "object", **span)
