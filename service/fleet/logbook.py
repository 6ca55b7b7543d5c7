"""A replayed drive in the journal's form, so that the review has one kind of input. Times count from its start."""

from ...pipeline import Result
from ...recordings.clock import NOMINAL_PERIOD_S, DriveClock
from ...stages.core.images import View
from ..journal import FIRST_LINE, Run, encode
from ..journal_rows import Jotter, Jotting, Published, Row, Sighting, entries_of, row_of
from ..replay.episodes import GAP_REASON
from ..replay.summary import SHORTEST_GAP_S

_GAP = Result.blind(GAP_REASON, backend="").to_dict()


class DriveTime:
    def __init__(self) -> None:
        self._clock = DriveClock()
        self.now_s = -NOMINAL_PERIOD_S

    def advance(self, stamp: float | None) -> tuple[list[Row], float]:
        """A blind row for any gap in the recording before this frame, and the time that the frame itself covers."""
        before_s = self.now_s
        self.now_s = self._clock.advance(stamp)
        step_s = self.now_s - before_s
        if step_s <= SHORTEST_GAP_S:
            return [], step_s
        return [row_of(_GAP, self.now_s - NOMINAL_PERIOD_S, step_s - NOMINAL_PERIOD_S)], NOMINAL_PERIOD_S


class Logbook:
    def __init__(self, run: Run) -> None:
        self._records = [FIRST_LINE]
        self._jottings: list[Jotting] = [run]
        self._jotter = Jotter()
        self._time = DriveTime()

    def add(self, result: Published, view: View | None) -> None:
        gaps, step_s = self._time.advance(result["stamp"])
        self._jottings += [*gaps, *self._jotter.jot(result | {"sent_at": self._time.now_s}, view, step_s)]
        if isinstance(self._jottings[-1], Sighting):  # it holds a whole image until it is encoded
            self._flush()

    def content(self) -> bytes:
        self._flush()
        return b"".join(self._records)

    def _flush(self) -> None:
        self._records += map(encode, entries_of(self._jottings))
        self._jottings = []
