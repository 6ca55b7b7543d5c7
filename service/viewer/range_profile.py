"""The range profile as a page: how far ahead a person would be held, against what it takes to stop."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from ...simulation.range_profile import RangeRow
from .chart import Band, Plot, Series, Span, chart, legend, round_values
from .document import document, heading, tiles


class _Place(NamedTuple):
    """A row, with the stretch that is nearer to it than to any other."""

    row: RangeRow
    span_m: Span

    @property
    def verdict(self) -> str:
        shortfall_m = self.row.shortfall_m
        return "unmeasured" if shortfall_m is None else "outrun" if shortfall_m > 0 else "enough"


def range_page(title: str, rows: Sequence[RangeRow]) -> str:
    head, foot = document(f"railsight range profile {title}", "style.css")
    places = _places(sorted(rows, key=lambda row: row.chainage_m))
    body = _totals(places) + _chart(places) + _table(places) if places else "<p>No place was measured.</p>"
    return f'{head}<div class="report">{heading("railsight range profile", title)}{body}</div>{foot}'


def _places(rows: list[RangeRow]) -> list[_Place]:
    chainages_m = [row.chainage_m for row in rows]
    edges_m = [*chainages_m[:1], *((a + b) / 2 for a, b in pairwise(chainages_m)), *chainages_m[-1:]]
    return list(map(_Place, rows, pairwise(edges_m)))


def _stretches(places: list[_Place], verdict: str) -> list[list[_Place]]:
    return [list(run) for found, run in groupby(places, lambda place: place.verdict) if found == verdict]


def _span_m(stretch: list[_Place]) -> Span:
    return stretch[0].span_m[0], stretch[-1].span_m[1]


def _totals(places: list[_Place]) -> str:
    verdicts = [place.verdict for place in places]
    ranges_m = [place.row.person_m for place in places if place.row.person_m is not None]
    return tiles(
        {
            "Shortest range for a person": (f"{min(ranges_m):.0f}", "m") if ranges_m else ("Not known", ""),
            "The train outruns its sensor at": (str(verdicts.count("outrun")), f"of {len(places)} places"),
            "Not measured at": (str(verdicts.count("unmeasured")), f"of {len(places)} places"),
        }
    )


def _chart(places: list[_Place]) -> str:
    rows = [place.row for place in places]
    bands = [
        Band("the train outruns its sensor", "outrun", list(map(_span_m, _stretches(places, "outrun")))),
        Band("not measured", "unmeasured", list(map(_span_m, _stretches(places, "unmeasured")))),
    ]
    distances = [
        Series("a person", "clear", [(row.chainage_m, row.person_m) for row in rows]),
        Series("a 300 mm sphere", "low", [(row.chainage_m, row.sphere_m) for row in rows]),
        Series("stopping distance", "stopping", [(row.chainage_m, row.stopping_m) for row in rows]),
    ]
    speeds = [Series("speed", "speed", [(row.chainage_m, row.speed_mps and 3.6 * row.speed_mps) for row in rows])]
    plots = [Plot("m", _scale(distances), distances, bands), Plot("km/h", _scale(speeds), speeds)]
    span_m = _span_m(places)
    ticks = {at_m: f"{at_m:,.0f} m" for at_m in round_values(span_m, 8, steps=[1])}
    drawn = chart("Range and stopping distance by chainage", span_m, ticks, plots)
    return f'<section class="panel"><h2>By chainage {legend(plots)}</h2>{drawn}</section>'


def _scale(series: list[Series]) -> float:
    return 1.1 * max([10.0, *(value or 0.0 for one in series for _, value in one.points)])


def _table(places: list[_Place]) -> str:
    lines = []
    for stretch in _stretches(places, "outrun"):
        start_m, end_m = _span_m(stretch)
        worst = max(stretch, key=lambda place: place.row.shortfall_m or 0.0).row
        stopping = "cannot stop" if worst.stopping_m is None else f"{worst.stopping_m:.0f} m"
        cells = f"{start_m:,.0f} to {end_m:,.0f} m", f"{worst.person_m:.0f} m", stopping
        lines.append(f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>")
    if not lines:
        return ""
    return (
        '<section class="panel"><h2>Where the train outruns its sensor <small>at the worst place of each stretch'
        "</small></h2><table><thead><tr><th>Chainage</th><th>A person from</th><th>Stops in</th></tr></thead>"
        f"<tbody>{''.join(lines)}</tbody></table></section>"
    )
