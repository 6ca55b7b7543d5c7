"""Pieces of railway, drawn at random. Each leads from a plain tunnel to the feature that it is named for."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from numpy.random import Generator

from .scenario import Stretch

Choice = TypeVar("Choice")
Scene = Callable[[Generator], list[Stretch]]

LEAD_IN_M = 200.0  # so that the feature first shows at the limit of sight
LINING_PITCHES_M = (0.75, 1.0, 1.2, 1.4, 1.5, 2.0)


def pick(rng: Generator, choices: Sequence[Choice]) -> Choice:
    return choices[int(rng.integers(len(choices)))]


def either_side(rng: Generator, least: float, most: float) -> float:
    return round(pick(rng, (-1, 1)) * rng.uniform(least, most), 2)


def _plain(rng: Generator, **given: Any) -> Stretch:
    drawn = {
        "length_m": LEAD_IN_M,
        "shape": pick(rng, ("tube", "tube", "box", "horseshoe")),
        "width_m": round(rng.uniform(5.0, 6.0), 2),
        "grade_percent": either_side(rng, 0, 1.5),
        "lining_pitch_m": pick(rng, LINING_PITCHES_M),
        "lining_depth_m": round(rng.uniform(0.03, 0.18), 2),
        "floor": pick(rng, ("ballast", "ballast", "slab")),
    }
    return Stretch.model_validate(drawn | given)


def _then(stretch: Stretch, length_m: float, **changes: Any) -> Stretch:
    return Stretch.model_validate(dict(stretch) | {"length_m": round(length_m)} | changes)


def _winding(**given: Any) -> Scene:
    """A reverse curve over a change of gradient."""

    def scene(rng: Generator) -> list[Stretch]:
        first = _plain(rng, **given)
        radius_m = either_side(rng, 300, 900)
        bend = _then(first, rng.uniform(120, 220), radius_m=radius_m, grade_percent=either_side(rng, 0, 3))
        return [first, bend, _then(bend, 50, radius_m=0), _then(first, 150, radius_m=round(-1.5 * radius_m))]

    return scene


def _straight(rng: Generator) -> list[Stretch]:
    first = _plain(rng)
    return [first, _then(first, 200)]


def _double_track(rng: Generator) -> list[Stretch]:
    return _winding(neighbour_m=either_side(rng, 3.7, 4.3))(rng)


def _open_line(rng: Generator) -> list[Stretch]:
    return _winding(shape="open", floor="ballast", neighbour_m=pick(rng, (0, either_side(rng, 4.0, 4.8))))(rng)


def _shape_change(rng: Generator) -> list[Stretch]:
    first = _plain(rng, shape="tube")
    box = _plain(rng, length_m=90, shape="box", radius_m=either_side(rng, 600, 1500))
    return [first, box, _then(box, 120, shape="horseshoe", neighbour_m=either_side(rng, 3.7, 4.3)), _then(first, 80)]


def _portal(rng: Generator) -> list[Stretch]:
    outside = _plain(rng, shape="open", floor="ballast")
    return [outside, _plain(rng, length_m=250, radius_m=either_side(rng, 500, 2000))]


def _mouth(rng: Generator) -> list[Stretch]:
    return [_plain(rng), _plain(rng, shape="open", floor="ballast", radius_m=either_side(rng, 500, 2000))]


def _gate(rng: Generator) -> list[Stretch]:
    first = _plain(rng, radius_m=pick(rng, (0, either_side(rng, 500, 1200))))
    return [first, _then(first, 30, shape="box", gate=True), _then(first, 120)]


def _station(platforms: Sequence[str], curved: bool = False) -> Scene:
    def scene(rng: Generator) -> list[Stretch]:
        first = _plain(rng)
        radius_m = either_side(rng, 400, 800) * curved
        hall = {"shape": pick(rng, ("box", "horseshoe")), "lining_pitch_m": 0, "grade_percent": 0, "floor": "slab"}
        return [first, _then(first, 150, platform=pick(rng, platforms), radius_m=radius_m, **hall), _then(first, 80)]

    return scene


def _switch(kind: str) -> Scene:
    def scene(rng: Generator) -> list[Stretch]:
        neighbour_m = either_side(rng, 3.8, 4.5)
        shape = pick(rng, ("box", "horseshoe", "open"))
        first = _plain(rng, shape=shape, floor="ballast", neighbour_m=pick(rng, (0, neighbour_m)))
        after = _then(first, 100, neighbour_m=first.neighbour_m * (-1 if kind == "diverging" else 1))
        return [first, _then(first, 120, neighbour_m=neighbour_m, switch=kind), after]

    return scene


def _flush_rails(rng: Generator) -> list[Stretch]:
    first = _plain(rng)
    return [first, _then(first, 160, floor="flush", radius_m=either_side(rng, 500, 2000)), _then(first, 80)]


SCENES: dict[str, Scene] = {
    "straight": _straight,
    "tube": _winding(shape="tube"),
    "box": _winding(shape="box"),
    "horseshoe": _winding(shape="horseshoe"),
    "double_track": _double_track,
    "smooth": _winding(lining_pitch_m=0),
    "featureless": _winding(lining_pitch_m=0, fittings=False, stained=False, floor="slab"),
    "wet": _winding(surface="wet"),
    "dark": _winding(surface="dark"),
    "open_line": _open_line,
    "shape_change": _shape_change,
    "portal": _portal,
    "mouth": _mouth,
    "gate": _gate,
    "station_left": _station(["left"]),
    "station_right": _station(["right"]),
    "station_curve": _station(["left", "right", "both"], curved=True),
    "facing_switch": _switch("facing"),
    "trailing_switch": _switch("trailing"),
    "diverging_switch": _switch("diverging"),
    "flush_rails": _flush_rails,
}
