"""From results to a journal's entries. A result is given as it is published, with the fields of any release."""

import math
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple, Self, cast

import numpy as np

from ..stages.core.arrays import F32, Mask
from ..stages.core.images import View
from .journal import ROW, Entry, Note, Picture, Run, Spell

PICTURE_POINTS = 2000
PICTURE_PAUSE_S = 2.0  # the least time between pictures, so that a flickering alarm cannot fill a journal
_TIME_FIELDS = 3  # a row begins with sent_at, stamp and dt_s

Published = dict[str, Any]


class Row(NamedTuple):
    spell: tuple[Any, ...]  # the fields of a `Spell`, but for its rows
    numbers: tuple[float, ...]  # in the order of `ROW`

    def timed_as(self, other: Self) -> Self:
        return self._replace(numbers=other.numbers[:_TIME_FIELDS] + self.numbers[_TIME_FIELDS:])


class Sighting(NamedTuple):
    """A `Picture` whose points are not yet chosen, since that takes too long for the frame loop."""

    result: Published
    xyz: F32
    valid: Mask


Jotting = Row | Sighting | Run | Note


class Jotter:
    """Give it the results of a service, in order. `entries_of` finishes its work."""

    def __init__(self) -> None:
        self._pictured: dict[str, Any] | None = None  # the object as it was last pictured in this alarm
        self._was_brake = False
        self._since_picture_s = math.inf

    def jot(self, result: Published, view: View | None, dt_s: float) -> list[Jotting]:
        """`view` is the pipeline's, and `dt_s` is the time since the result before."""
        jottings: list[Jotting] = [row_of(result, result["sent_at"], dt_s)]
        cause = cause_in(result)
        is_brake = result["decision"]["level"] == "brake"
        self._since_picture_s += dt_s
        if cause is None:
            self._pictured = None
        elif view and result["frame"] is not None and self._is_worth_a_picture(cause, is_brake):
            jottings.append(Sighting(result, view.image.xyz.copy(), view.image.valid.copy()))
            self._pictured = cause
            self._since_picture_s = 0.0
        self._was_brake = is_brake
        return jottings

    def _is_worth_a_picture(self, cause: dict[str, Any], is_brake: bool) -> bool:
        """True when an alarm or a brake begins, and each time that its object's distance has halved."""
        last = self._pictured
        is_new = last is None or cause["id"] != last["id"]
        is_nearer = last is not None and cause["returns"] > 0 and cause["distance_m"] < last["distance_m"] / 2
        return (is_brake and not self._was_brake) or ((is_new or is_nearer) and self._since_picture_s > PICTURE_PAUSE_S)


def entries_of(jottings: Iterable[Jotting]) -> Iterator[Entry]:
    """Neighbouring rows of one spell become one entry."""
    for _, alike in groupby(jottings, lambda jotting: jotting.spell if isinstance(jotting, Row) else object()):
        first, *others = alike
        if isinstance(first, Row):
            yield spell_of(cast(list[Row], [first, *others]))
        elif isinstance(first, Sighting):
            yield picture_of(first.result, first.result["sent_at"], first.xyz[:, first.valid].T)
        else:
            yield first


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
    """Join neighbouring rows that agree in their `spell`."""
    return Spell._make([*rows[0].spell, np.array([row.numbers for row in rows], ROW)])


def picture_of(result: Published, at: float, points_m: F32) -> Picture:
    """Make a picture from the returns nearest to the alarm's object. `points_m` has rows of x, y and z."""
    cause = cause_in(result)
    centre_m = cause["position"] if cause else (0.0, 0.0, 0.0)
    nearest = np.argsort(np.square(points_m - centre_m).sum(axis=1))[:PICTURE_POINTS]
    return Picture(at, result, points_m[nearest])


def cause_in(result: Published) -> dict[str, Any] | None:
    return next((track for track in result["tracks"] if track["id"] == result["decision"]["track_id"]), None)
