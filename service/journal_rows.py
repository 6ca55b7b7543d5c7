"""From results to a journal's entries. A result is given as it is published, with the fields of any release."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from ..stages.core.arrays import F32
from .journal import ROW, Picture, Spell

PICTURE_POINTS = 2000
_TIME_FIELDS = 3  # a row begins with sent_at, stamp and dt_s

Published = dict[str, Any]


class Row(NamedTuple):
    spell: tuple[Any, ...]  # the fields of a `Spell`, but for its rows
    numbers: tuple[float, ...]  # in the order of `ROW`

    def timed_as(self, other: Self) -> Self:
        return self._replace(numbers=other.numbers[:_TIME_FIELDS] + self.numbers[_TIME_FIELDS:])


def row_of(result: Published, at: float, dt_s: float) -> Row:
    decision = result["decision"]
    line = result.get("line") or {}
    cause = cause_in(result) or {}
    numbers = decision | {
        "sent_at": at,
        "stamp": result["stamp"],
        "dt_s": dt_s,
        "speed_mps": result["motion"]["speed_mps"],
        "chainage_m": line.get("chainage_m"),
        "object_m": cause.get("distance_m"),
        "offset_m": cause.get("offset_m"),
    }
    level_and_cause = decision["level"], decision["reason"], result.get("blind_for"), decision["track_id"]
    return Row(
        (*level_and_cause, line.get("route"), tuple(result.get("warnings", ()))),
        tuple(math.nan if (number := numbers.get(name)) is None else float(number) for name in ROW.names or ()),
    )


def spell_of(rows: list[Row]) -> Spell:
    """Of neighbouring rows that agree in their `spell`."""
    return Spell._make([*rows[0].spell, np.array([row.numbers for row in rows], ROW)])


def picture_of(result: Published, at: float, points_m: F32) -> Picture:
    """Of the frame's returns, as rows of x, y and z, it keeps those nearest to the alarm's object."""
    cause = cause_in(result)
    centre_m = cause["position"] if cause else (0.0, 0.0, 0.0)
    nearest = np.argsort(np.square(points_m - centre_m).sum(axis=1))[:PICTURE_POINTS]
    return Picture(at, result, points_m[nearest])


def cause_in(result: Published) -> dict[str, Any] | None:
    return next((track for track in result["tracks"] if track["id"] == result["decision"]["track_id"]), None)
