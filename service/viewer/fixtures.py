"""A line's fixtures in words and pictures, for someone to approve."""

import shlex

import numpy as np

from ...pipeline import Config
from ...stages.core.arrays import F64
from ...stages.line.line import FixtureReport
from ...stages.line.surroundings import CELL_M
from ...stages.line.tables import VOXEL_M
from .document import as_text, document, heading, tiles, warnings

SMALL_M = 0.3  # fixtures no wider or higher than this, such as weeds, share their pictures
SHARED_STRETCH_M = 2.0  # if they stand this near to the first of them
NEAR_ALONG_M = 1.0  # from the cab, surroundings this near to the fixture are drawn brighter
NEAR_ASIDE_M = 0.5  # from the side only these are drawn, or the walls would hide all else
SIDE_MARGIN_M = 3.0
# The outline of a person of 1.75 m, for scale. One unit is a metre, from between the feet, and y points down.
_PERSON = "m-.17 0v-.8h-.08v-.65h.2v-.08a.115 .115 0 1 1 .1 0v.08h.2v.65h-.08v.8h-.14v-.75h-.06v.75z"
_LEGEND = {
    "waits for approval": "caution",
    "could hold a person": "brake",
    "approved": "clear",
    "surroundings": "near",
    "envelope": "line stopping",
}


def fixture_text(fixture: FixtureReport) -> str:
    return f"{_place_text(fixture)}; {_size_text(fixture)}; {', '.join(_states(fixture))}"


def fixtures_page(name: str, fixtures: list[FixtureReport], config: Config) -> str:
    """`config` has the line's own envelope and gauge. The fixtures that most need a look come first."""
    head, foot = document(f"railsight fixtures {name}", "style.css")
    groups = sorted(_grouped(fixtures), key=lambda group: ("brake", "caution", "clear").index(_style(group[0])))
    cards = "".join(_card(group, config) for group in groups)
    body = _overview(name, fixtures) + cards if fixtures else "<p>Nothing stood inside the envelope.</p>"
    return f'{head}<div class="report">{heading("railsight fixtures", name)}{body}</div>{foot}'


def _place_text(fixture: FixtureReport) -> str:
    low_m = fixture.voxels_m.min(axis=0)
    offset_m = (low_m[1] + fixture.voxels_m[:, 1].max()) / 2
    return (
        f"Fixture {fixture.number}: {fixture.route} at {fixture.chainage_m:,.1f} m, "
        f"{abs(offset_m):.2f} m {'left' if offset_m > 0 else 'right'}, from {low_m[2] - VOXEL_M[2] / 2:z.2f} m up"
    )


def _size_m(fixture: FixtureReport) -> F64:
    return np.ptp(fixture.voxels_m, axis=0) + VOXEL_M


def _size_text(fixture: FixtureReport) -> str:
    return "{:.2f} m long, {:.2f} m wide, {:.2f} m high".format(*_size_m(fixture))


def _states(fixture: FixtureReport) -> list[str]:
    return [
        "approved" if fixture.approved else "waits for approval",
        *["could hold a person"] * fixture.could_hold_person,
        *["ends the track"] * fixture.ends_track,
    ]


def _style(fixture: FixtureReport) -> str:
    return "clear" if fixture.approved else "brake" if fixture.could_hold_person else "caution"


def _grouped(fixtures: list[FixtureReport]) -> list[list[FixtureReport]]:
    groups: list[list[FixtureReport]] = []
    shared: dict[tuple[str, bool], list[FixtureReport]] = {}
    for fixture in sorted(fixtures, key=lambda one: (one.route, one.chainage_m)):
        kind = fixture.route, fixture.approved
        if fixture.could_hold_person or _size_m(fixture)[1:].max() > SMALL_M:
            groups.append([fixture])
        elif kind in shared and fixture.chainage_m - shared[kind][0].chainage_m < SHARED_STRETCH_M:
            shared[kind].append(fixture)
        else:
            shared[kind] = [fixture]
            groups.append(shared[kind])
    return groups


def _overview(name: str, fixtures: list[FixtureReport]) -> str:
    waiting = [one for one in fixtures if not one.approved]
    like_people = ", ".join(str(one.number) for one in waiting if one.could_hold_person)
    caveat = f"Could hold a person: fixture {like_people}. Approve one only if you know that it is part of the line."
    counts = {
        "Wait for approval": len(waiting),
        "Could hold a person": sum(one.could_hold_person for one in fixtures),
        "Approved": len(fixtures) - len(waiting),
    }
    command = as_text(f"railsight learn --out {shlex.quote(name)}")
    keys = "".join(f'<small class="key"><i class="{style}"></i>{key}</small> ' for key, style in _LEGEND.items())
    return (
        warnings([caveat] if like_people else [])
        + tiles({key: (str(count), "") for key, count in counts.items()})
        + "<p>These stood inside the envelope on every ride that passed them. Each raises an alarm until it is "
        f"approved. Approve those that are part of the line with <code>{command} --approve N</code>, and forget the "
        f"others with <code>--drop N</code>. The dashed figure is a person of 1.75 m, for scale.</p><p>{keys}</p>"
    )


def _card(group: list[FixtureReport], config: Config) -> str:
    first = group[0]
    style = _style(first)
    badges = "".join(f'<span class="badge">{state}</span>' for state in _states(first))
    if len(group) == 1:
        title = f"{as_text(_place_text(first))}<small>{_size_text(first)}</small>"
    else:
        numbers = ",".join(str(one.number) for one in group)
        title = f"{len(group)} small fixtures: {as_text(first.route)} at {first.chainage_m:,.1f} m"
        title += f"<small>Numbers {numbers}</small>"
    voxels_m = np.concatenate([np.add(one.voxels_m, (one.chainage_m - first.chainage_m, 0, 0)) for one in group])
    pictures = "".join(view(voxels_m, first.surroundings_m, config) for view in (_from_the_cab, _from_the_side))
    return f'<section class="panel fixture {style}"><h2>{badges}{title}</h2><div>{pictures}</div></section>'


def _from_the_cab(voxels_m: F64, surroundings_m: F64, config: Config) -> str:
    lefts_m, rights_m = config.envelope.sides_m
    heights_m = config.envelope.height_m
    corners = [*zip(np.negative(lefts_m), heights_m, strict=True), *zip(rights_m[::-1], heights_m[::-1], strict=True)]
    outline = f'<polygon points="{" ".join(f"{x:g},{-y:g}" for x, y in corners)}"/>'
    half_m = max(*lefts_m, *rights_m) + 1.5
    near_m = _near(surroundings_m, voxels_m, 0, NEAR_ALONG_M)
    person_at_m = np.copysign(0.7, voxels_m[:, 1].mean())  # on the side away from the fixture
    shapes = [
        _cells("far", -surroundings_m[:, 1], surroundings_m[:, 2], (CELL_M, CELL_M)),
        _cells("near", -near_m[:, 1], near_m[:, 2], (CELL_M, CELL_M)),
        outline,
        f'<path class="person" d="M{person_at_m:g} 0{_PERSON}"/>',
        _cells("own", -voxels_m[:, 1], voxels_m[:, 2], VOXEL_M[1:]),
    ]
    return _view("From the cab", -half_m, half_m, heights_m[-1], shapes)


def _from_the_side(voxels_m: F64, surroundings_m: F64, config: Config) -> str:
    near_m = _near(surroundings_m, voxels_m, 1, NEAR_ASIDE_M)
    shapes = [
        _cells("far", near_m[:, 0], near_m[:, 2], (1.0, CELL_M)),  # the line keeps its surroundings by the metre
        _cells("own", voxels_m[:, 0], voxels_m[:, 2], VOXEL_M[::2]),
    ]
    end_m = float(voxels_m[:, 0].max()) + SIDE_MARGIN_M
    return _view("From the side", -SIDE_MARGIN_M, end_m, config.envelope.height_m[-1], shapes)


def _near(surroundings_m: F64, voxels_m: F64, axis: int, reach_m: float) -> F64:
    at_m = surroundings_m[:, axis]
    return surroundings_m[(at_m >= voxels_m[:, axis].min() - reach_m) & (at_m <= voxels_m[:, axis].max() + reach_m)]


def _view(name: str, start_m: float, end_m: float, roof_m: float, shapes: list[str]) -> str:
    """One unit is a metre, and y points down."""
    top_m = roof_m + 1.0
    rules = "".join(f"M{start_m:g} {-up}H{end_m:g}" for up in range(int(roof_m) + 1))
    labels = {-up - 0.05: f"{up} m" for up in range(int(roof_m) + 1)} | {0.35 - top_m: name}
    texts = "".join(f'<text x="{start_m + 0.08:g}" y="{y:g}">{text}</text>' for y, text in labels.items())
    box = f"{start_m:g} {-top_m:g} {end_m - start_m:g} {top_m + 0.6:g}"
    drawing = f'<path class="rules" d="{rules}"/>{"".join(shapes)}{texts}'
    return f'<svg role="img" aria-label="{name}" viewBox="{box}">{drawing}</svg>'


def _cells(style: str, across_m: F64, up_m: F64, size_m: tuple[float, ...]) -> str:
    """Each cell is a stroke as thick as it is high."""
    width_m, height_m = size_m
    starts = np.unique(np.column_stack([across_m - width_m / 2, -up_m]).round(3), axis=0)
    strokes = "".join(f"M{x:g} {y:g}h{width_m:g}" for x, y in starts)
    return f'<path class="{style}" stroke-width="{height_m:g}" d="{strokes}"/>'
