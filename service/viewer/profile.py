"""Level, distances and speed along a drive, in a number of bins that does not grow with it."""

import math
from bisect import bisect_right
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, Self

from ...pipeline import Result
from ..replay.episodes import blind_reason
from ..replay.summary import SHORTEST_GAP_S, Summary
from ..wording import CANNOT_STOP, clock_text
from .chart import Band, Lane, Plot, Series, Span, chart, round_values

MAX_BINS = 1200  # about one for each pixel of a chart
_LEVELS_BY_SEVERITY = ("clear", "blind", "caution", "brake")
_TIME_STEPS_S = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600)
_LEAST_SCALE_M = 20.0
_LEAST_SCALE_KMH = 10.0


class Bin(NamedTuple):
    first_frame: int
    start_s: float
    end_s: float
    level: str
    is_blind: bool  # also under a held brake
    clear_m: float
    clear_low_m: float | None
    stopping_m: float | None  # infinite where the brakes cannot hold the gradient
    speed_kmh: float | None
    chainage_m: float | None

    def join(self, later: Self) -> Self:
        """The worse of each value, so that thinning never hides an alarm."""
        return self._replace(
            end_s=later.end_s,
            level=max(self.level, later.level, key=_LEVELS_BY_SEVERITY.index),
            is_blind=self.is_blind or later.is_blind,
            clear_m=min(self.clear_m, later.clear_m),
            clear_low_m=min(_known(self.clear_low_m, later.clear_low_m), default=None),
            stopping_m=max(_known(self.stopping_m, later.stopping_m), default=None),
            speed_kmh=max(_known(self.speed_kmh, later.speed_kmh), default=None),
        )


class Profile:
    """`add` each result just after `summary` has had it."""

    def __init__(self, summary: Summary) -> None:
        self.bins: list[Bin] = []
        self._summary = summary
        self._frames_a_bin = 1

    def add(self, result: Result) -> None:
        frame, time_s, _ = self._summary.now
        speed_mps = result.motion.speed_mps
        is_blind = blind_reason(result) is not None
        stopping_m = result.decision.stopping_m
        new = Bin(
            first_frame=frame,
            start_s=time_s,
            end_s=time_s + self._summary.period_s,
            level=result.decision.level,
            is_blind=is_blind,
            clear_m=result.decision.clear_m,
            clear_low_m=result.decision.clear_low_m,
            stopping_m=math.inf if stopping_m is None and not is_blind else stopping_m,
            speed_kmh=None if speed_mps is None else 3.6 * abs(speed_mps),
            chainage_m=result.line and result.line.chainage_m,
        )
        if frame == MAX_BINS * self._frames_a_bin:
            self.bins = list(map(Bin.join, self.bins[::2], self.bins[1::2]))
            self._frames_a_bin *= 2
        self.bins.append(self.bins.pop().join(new) if frame % self._frames_a_bin else new)

    @property
    def span_s(self) -> Span:
        return self.bins[0].start_s, self.bins[-1].end_s

    def chart(self) -> str:
        ticks = {time_s: self._label(time_s) for time_s in round_values(self.span_s, 8, _TIME_STEPS_S)}
        return chart("Level, distances and speed along the drive", self.span_s, ticks, self.rows())

    def rows(self) -> list[Lane | Plot]:
        gaps = Band("no frames", "gap", [(gap.start_s, gap.end_s) for gap in self._summary.episodes.gaps])
        unwatched = Band("not watched", "blind", [*self._spans(lambda one: one.is_blind), *gaps.spans])
        return [
            Lane("brake", [self._band("brake")]),
            Lane("caution", [self._band("caution")]),
            Lane("clear", [self._band("clear"), gaps]),
            Lane("not watched", [unwatched]),
            self._distances(gaps),
            self._speeds(gaps),
        ]

    def _distances(self, gaps: Band) -> Plot:
        # While the speed is unknown, the stopping distance is that from top speed, and would flatten all the rest.
        measured_m = (one.stopping_m or 0.0 for one in self.bins if one.speed_kmh is not None)
        most_m = 1.05 * max(_LEAST_SCALE_M, *filter(math.isfinite, measured_m), *(one.clear_m for one in self.bins))
        farthest_m = max(one.stopping_m or 0.0 for one in self.bins)
        series = [
            self._series("seen clear", "clear", lambda one: one.clear_m),
            self._series("clear low down", "low", lambda one: one.clear_low_m),
            self._series(
                "stopping distance", "stopping", lambda one: one.stopping_m and min(one.stopping_m, 2 * most_m)
            ),
        ]
        beyond = f"up to {farthest_m:.0f} m" if math.isfinite(farthest_m) else f"because {CANNOT_STOP}"
        note = f"The stopping distance goes off the scale, {beyond}" if farthest_m > most_m else ""
        return Plot("m", most_m, series, [gaps], note)

    def _speeds(self, gaps: Band) -> Plot:
        speeds_kmh = _known(*(one.speed_kmh for one in self.bins))
        series = self._series("speed", "speed", lambda one: one.speed_kmh)
        note = "" if speeds_kmh else "The speed was never found"
        return Plot("km/h", 1.1 * max([_LEAST_SCALE_KMH, *speeds_kmh]), [series], [gaps], note)

    def _series(self, name: str, style: str, value: Callable[[Bin], float | None]) -> Series:
        return Series(name, style, [(at_s, value(one)) for one in self.bins for at_s in (one.start_s, one.end_s)])

    def _band(self, level: str) -> Band:
        return Band(level, level, self._spans(lambda one: one.level == level))

    def _spans(self, holds: Callable[[Bin], bool]) -> list[Span]:
        """Neighbouring bins are one span, unless there is a gap between them."""
        spans: list[Span] = []
        for before, one in pairwise([None, *self.bins]):
            if one and holds(one):
                goes_on = before and holds(before) and one.start_s - before.end_s < SHORTEST_GAP_S / 2
                spans.append((spans.pop()[0] if goes_on else one.start_s, one.end_s))
        return spans

    def _label(self, time_s: float) -> str:
        one = self.bins[bisect_right(self.bins, time_s + 1e-3, key=lambda one: one.start_s) - 1]
        is_placed = one.chainage_m is not None and time_s <= one.end_s
        return clock_text(time_s).removesuffix(".0") + (f"\nat {one.chainage_m:,.0f} m" if is_placed else "")


def _known(*values: float | None) -> list[float]:
    return [value for value in values if value is not None]
