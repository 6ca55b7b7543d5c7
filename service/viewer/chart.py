"""Charts as HTML and SVG. They need no script, and their text keeps its size on a phone and on paper."""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from .document import as_text

Span = tuple[float, float]


class Series(NamedTuple):
    """A line, broken wherever a value is None. `style` is a class in style.css."""

    name: str
    style: str
    points: Sequence[tuple[float, float | None]]


class Band(NamedTuple):
    """Stretches that are marked over the full height of a plot."""

    name: str
    style: str
    spans: Sequence[Span]


class Lane(NamedTuple):
    """A thin row of bands, named at its left. Later bands cover earlier ones."""

    name: str
    bands: Sequence[Band]


class Plot(NamedTuple):
    """Values from 0 to `most`, with bands over them."""

    unit: str
    most: float
    series: Sequence[Series]
    bands: Sequence[Band] = ()
    note: str = ""


def chart(name: str, span: Span, ticks: Mapping[float, str], rows: Sequence[Lane | Plot]) -> str:
    """Rows that share one horizontal axis, which runs over `span` and is labelled by `ticks`."""
    drawn = "".join(_lane(row, span) if isinstance(row, Lane) else _plot(row, span, ticks) for row in rows)
    labels = "".join(f'<span style="left:{_percent(at, span)}%">{as_text(text)}</span>' for at, text in ticks.items())
    return f'<div class="chart" role="img" aria-label="{as_text(name)}">{drawn}<div class="ticks">{labels}</div></div>'


def legend(rows: Sequence[Lane | Plot]) -> str:
    plots = [row for row in rows if isinstance(row, Plot)]
    keys = {one.name: f"line {one.style}" for plot in plots for one in plot.series if one.name and _runs(one)}
    keys |= {band.name: band.style for plot in plots for band in plot.bands if band.spans}
    return "".join(f'<small class="key"><i class="{style}"></i>{as_text(name)}</small>' for name, style in keys.items())


def round_values(span: Span, count: int, steps: Sequence[float] = ()) -> list[float]:
    """At most `count` + 1 multiples of a round step: the least of `steps` that is wide enough, or a decimal one."""
    low, high = span
    least = (high - low) / count or 1.0
    decimal = (factor * 10.0 ** math.floor(math.log10(least)) for factor in (1, 2, 5, 10))
    step = next(step for step in (*steps, *decimal) if step >= least)
    return [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _lane(lane: Lane, span: Span) -> str:
    return f'<div class="lane"><span>{as_text(lane.name)}</span>{_bands(lane.bands, span)}</div>'


def _plot(plot: Plot, span: Span, ticks: Mapping[float, str]) -> str:
    values = round_values((0, plot.most), 5)
    heights = [round(100 - _percent(value, (0, plot.most)), 2) for value in values]
    grid = "".join([*(f"M0 {y}H100" for y in heights), *(f"M{_percent(at, span)} 0V100" for at in ticks)])
    lines = "".join(_line(series, span, plot.most) for series in plot.series)
    labels = "".join(
        f'<span style="top:{y}%">{value:g} {plot.unit}</span>' for value, y in zip(values, heights, strict=True)
    )
    drawing = f'<svg viewBox="0 0 100 100" preserveAspectRatio="none"><path class="grid" d="{grid}"/>{lines}</svg>'
    note = f"<p>{as_text(plot.note)}</p>" if plot.note else ""
    return f'{note}<div class="plot" data-unit="{plot.unit}">{drawing}{labels}{_bands(plot.bands, span)}</div>'


def _line(series: Series, span: Span, most: float) -> str:
    path = "".join(
        # The closing step of no length lets a run of one point show as a dot.
        "M" + " ".join(f"{_percent(at, span)},{100 - _percent(value, (0, most)):.1f}" for at, value in run) + "h0"
        for run in _runs(series)
    )
    return f'<path class="{series.style}" d="{path}"/>' if path else ""


def _runs(series: Series) -> list[list[tuple[float, float]]]:
    groups = groupby(series.points, lambda point: point[1] is not None)
    return [[(at, value) for at, value in run if value is not None] for is_known, run in groups if is_known]


def _bands(bands: Sequence[Band], span: Span) -> str:
    return "".join(
        f'<i class="{band.style}" style="left:{_percent(start, span)}%;right:{100 - _percent(end, span):.3f}%"></i>'
        for band in bands
        for start, end in band.spans
    )


def _percent(value: float, span: Span) -> float:
    low, high = span
    return round(100 * (value - low) / (high - low or 1.0), 3)
