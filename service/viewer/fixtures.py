"""A line's fixtures in words and pictures, for someone to approve."""

import numpy as np

from ...pipeline import Config
from ...stages.core.arrays import F64
from ...stages.line.line import FixtureReport
from ...stages.line.tables import VOXEL_M
from .document import as_text, frame_document

ADVICE = (
    "These stood inside the envelope on every ride that passed them, and raise no alarm. Only their parts inside it "
    "are drawn. Forget any that is not a part of the line: railsight learn --out LINE --drop N"
)


def fixture_text(fixture: FixtureReport) -> str:
    low, high = fixture.voxels_m.min(axis=0), fixture.voxels_m.max(axis=0)
    (length_m, width_m, height_m), offset_m = high - low + VOXEL_M, (low[1] + high[1]) / 2
    return (
        f"Fixture {fixture.number}: {fixture.route} at {fixture.chainage_m:,.1f} m, "
        f"{abs(offset_m):.2f} m {'left' if offset_m > 0 else 'right'}, from {low[2] - VOXEL_M[2] / 2:z.2f} m up; "
        f"{length_m:.2f} m long, {width_m:.2f} m wide, {height_m:.2f} m high"
    )


def fixtures_page(name: str, fixtures: list[FixtureReport], config: Config) -> str:
    head, foot = frame_document(f"railsight fixtures {name}", config)
    title = f'<header><h1>railsight fixtures</h1><p id="source">{as_text(name)}</p></header>'
    panels = (
        f'<section class="panel fixture"><h2>{as_text(fixture_text(one))}</h2>{_pictures(one, config)}</section>'
        for one in fixtures
    )
    advice = ADVICE if fixtures else "Nothing stood inside the envelope."
    return f'{head}<div class="report">{title}<p>{advice}</p>{"".join(panels)}</div>{foot}'


def _pictures(fixture: FixtureReport, config: Config) -> str:
    """As the driver sees it, and from the side. One unit is a metre, and y points down."""
    along, left, up = fixture.voxels_m.T
    (lefts, rights), heights = config.envelope.sides_m, config.envelope.height_m
    corners = [*zip(np.negative(lefts), heights, strict=True), *zip(rights[::-1], heights[::-1], strict=True)]
    outline = f'<polygon points="{" ".join(f"{x:g},{-y:g}" for x, y in corners)}"/>'
    top_m, half_m, length_m = heights[-1] + 0.5, max(*lefts, *rights) + 0.5, max(float(along.max()) + 2, 4)
    front = _view("From the cab", (-half_m, 2 * half_m, top_m), outline + _voxels(-left, up, VOXEL_M[1]))
    side = _view("From the side", (-1, length_m, top_m), _voxels(along, up, VOXEL_M[0]))
    return f"<div>{front}{side}</div>"


def _view(name: str, extent_m: tuple[float, float, float], shapes: str) -> str:
    start_m, width_m, top_m = extent_m
    rules = "".join(
        f'<path d="M{start_m:g} {-up}h{width_m:g}"/><text x="{start_m + 0.05:g}" y="{-up - 0.05:g}">{up} m</text>'
        for up in range(int(top_m - 0.3) + 1)  # its label stands above the line
    )
    box = f"{start_m:g} {-top_m:g} {width_m:g} {top_m + 0.4:g}"
    caption = f'<text x="{start_m + 0.05:g}" y="0.3">{name}</text>'
    return f'<svg role="img" aria-label="{name}" viewBox="{box}">{rules}{shapes}{caption}</svg>'


def _voxels(across_m: F64, up_m: F64, width_m: float) -> str:
    cells = np.unique(np.column_stack([across_m - width_m / 2, -up_m - VOXEL_M[2] / 2]).round(3), axis=0)
    return "".join(f'<rect x="{x:g}" y="{y:g}" width="{width_m}" height="{VOXEL_M[2]}"/>' for x, y in cells)
