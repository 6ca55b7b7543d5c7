"""A replayed drive in the journal's form, so that the review has one kind of input. Times count from its start."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from ...pipeline import Pipeline, Result
from ...recordings.clock import NOMINAL_PERIOD_S, DriveClock
from ..journal import FIRST_LINE, Picture, Run, Spell, encode
from ..journal_rows import Published, Row, cause_in, picture_of, row_of, spell_of
from ..replay.episodes import GAP_REASON
from ..replay.summary import SHORTEST_GAP_S
from .alarms import ALARMS

PICTURE_PAUSE_S = 10.0  # after which the same object is pictured again, since it may begin another alarm
_GAP = Result.blind(GAP_REASON, backend="").to_dict()


class DriveRows:
    def __init__(self) -> None:
        self._clock = DriveClock()
        self.time_s = -NOMINAL_PERIOD_S

    def of(self, result: Published) -> list[Row]:
        """The result's row. A gap in the recording before it gives a blind one too."""
        before_s = self.time_s
        self.time_s = self._clock.advance(result["stamp"])
        step_s = self.time_s - before_s
        if step_s <= SHORTEST_GAP_S:
            return [row_of(result, self.time_s, step_s)]
        gap = row_of(_GAP, self.time_s - NOMINAL_PERIOD_S, step_s - NOMINAL_PERIOD_S)
        return [gap, row_of(result, self.time_s, NOMINAL_PERIOD_S)]


def spells_of(rows: Iterable[Row]) -> Iterator[Spell]:
    return (spell_of(list(alike)) for _, alike in groupby(rows, lambda row: row.spell))


class Logbook:
    def __init__(self, run: Run) -> None:
        self._records = [FIRST_LINE, encode(run)]
        self._drive_rows = DriveRows()
        self._rows: list[Row] = []
        self._pictured: Picture | None = None

    def add(self, result: Published, pipeline: Pipeline) -> None:
        self._rows += self._drive_rows.of(result)
        if pipeline.view and self._wants_picture(result):
            image = pipeline.view.image
            self._pictured = picture_of(result, self._drive_rows.time_s, image.xyz[:, image.valid].T)
            self._flush()
            self._records.append(encode(self._pictured))

    def content(self) -> bytes:
        self._flush()
        return b"".join(self._records)

    def _wants_picture(self, result: Published) -> bool:
        """When an alarm begins or changes its level, and each time that its object has come twice as near."""
        cause = cause_in(result)
        if result["decision"]["level"] not in ALARMS or not cause:
            return False
        last = self._pictured and cause_in(self._pictured.result)
        if not self._pictured or not last or self._drive_rows.time_s - self._pictured.at > PICTURE_PAUSE_S:
            return True
        is_nearer = cause["returns"] > 0 and cause["distance_m"] < last["distance_m"] / 2
        is_graver = (self._pictured.result["decision"]["level"], result["decision"]["level"]) == ALARMS
        return cause["id"] != last["id"] or is_nearer or is_graver

    def _flush(self) -> None:
        self._records += map(encode, spells_of(self._rows))
        self._rows = []
