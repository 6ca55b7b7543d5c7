"""Named families of drives. The seed draws each one's curves, lining, obstacles, speed and mount.

Each scene has an empty drive under its own name, and one up to a person as `NAME_person`.
"""

import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from .scenario import SLEEPER_TOP_M, Fault, Flaws, Haze, Obstacle, Scenario, Sensor, Stretch
from .scenes import LEAD_IN_M, SCENES, either_side, pick

Family = Callable[[Generator], Scenario]

DECELERATION_MPS2 = 1.1
STOPS_SHORT_M = 10.0
APPROACH_M = 240.0  # farther than any sensor sees
LONG_LINE_M = 2500.0


def _demo(seed: int) -> Scenario:
    return Scenario(
        name="demo",
        seed=seed,
        duration_s=25.0,
        speeds=((0.0, 12.0), (13.6, 12.0), (24.6, 0.0)),
        sensor=Sensor(height_m=1.4, offset_m=0.2, roll_deg=1.5, pitch_deg=0.5, yaw_deg=-0.8),
        line=(Stretch(length_m=30), Stretch(length_m=100, radius_m=400, grade_percent=1.5), Stretch()),
        obstacles=(Obstacle(at_m=238, offset_m=0.3, base_m=SLEEPER_TOP_M),),
    )


def _through(line: list[Stretch], rng: Generator) -> Scenario:
    """An empty run at a steady speed, with a mount of its own."""
    speed_mps = round(rng.uniform(11, 14) if any(s.switch == "diverging" for s in line) else rng.uniform(10, 22), 1)
    mount = Sensor(
        height_m=round(rng.uniform(1.1, 1.8), 2),
        offset_m=either_side(rng, 0, 0.4),
        roll_deg=either_side(rng, 0, 3),
        pitch_deg=either_side(rng, 0, 1),
        yaw_deg=either_side(rng, 0, 1.5),
    )
    duration_s = round(sum(stretch.length_m for stretch in line) / speed_mps, 1)
    return Scenario(duration_s=duration_s, speeds=((0, speed_mps),), sensor=mount, line=tuple(line))


def _empty(scene: str, rng: Generator) -> Scenario:
    return _through(SCENES[scene](rng), rng)


def _up_to(obstacle: Obstacle, scenario: Scenario) -> Scenario:
    """The train comes from beyond sight, brakes, and ends just short of the obstacle."""
    speed_mps, last_mps = scenario.speeds[0][1], 5.0
    braking_s = (speed_mps - last_mps) / DECELERATION_MPS2
    cruising_s = round((APPROACH_M - STOPS_SHORT_M - braking_s * (speed_mps + last_mps) / 2) / speed_mps, 1)
    duration_s = round(cruising_s + braking_s, 1)
    speeds = ((0, speed_mps), (cruising_s, speed_mps), (duration_s, last_mps))
    return scenario.but(obstacles=[obstacle], start_m=obstacle.at_m - APPROACH_M, speeds=speeds, duration_s=duration_s)


def _somewhere(rng: Generator, most_offset_m: float = 0.8, **given: Any) -> Obstacle:
    drawn = {
        "at_m": round(LEAD_IN_M + rng.uniform(20, 110)),
        "offset_m": either_side(rng, 0, most_offset_m),
        "reflectivity": round(rng.uniform(0.08, 0.4), 2),
    }
    return Obstacle(**drawn | given)


def _person(rng: Generator, **given: Any) -> Obstacle:
    return _somewhere(rng, **{"base_m": SLEEPER_TOP_M, "size_m": (0.3, 0.5, round(rng.uniform(1.55, 1.9), 2))} | given)


def _with_person(family: Family, rng: Generator) -> Scenario:
    scenario = family(rng)
    return _up_to(_person(rng), scenario)


def _tunnel(rng: Generator) -> Scenario:
    return _empty(pick(rng, ("straight", "tube", "box", "horseshoe")), rng)


def _with_obstacle(rng: Generator, **given: Any) -> Scenario:
    return _up_to(_somewhere(rng, **given), _tunnel(rng))


def _with_sensor(rng: Generator, **given: Any) -> Scenario:
    return _tunnel(rng).with_sensor(**given)


def _other_gauge(rng: Generator) -> Scenario:
    return _tunnel(rng).but(gauge_m=pick(rng, (1.0, 1.067, 1.435, 1.668)))


def _odd_mount(rng: Generator) -> Scenario:
    height_m = round(pick(rng, (rng.uniform(0.8, 1.0), rng.uniform(2.4, 3.2))), 2)
    angles = {"roll_deg": either_side(rng, 2, 5), "pitch_deg": either_side(rng, 1, 2)}
    return _with_sensor(rng, height_m=height_m, offset_m=either_side(rng, 0.5, 0.9), yaw_deg=2.0, **angles)


def _dust(rng: Generator) -> Scenario:
    clouds = [
        Haze(at_m=at_m, size_m=(round(rng.uniform(8, 30)), 4, 4), density_per_m=round(rng.uniform(0.002, 0.02), 4))
        for at_m in (120, 190, 330)
    ]
    return _tunnel(rng).but(hazes=clouds)


def _spray(rng: Generator) -> Scenario:
    density = round(rng.uniform(0.01, 0.05), 3)
    spray = Haze(at_m=6, size_m=(10, 3, 2), centre_height_m=0.3, density_per_m=density, follows=True)
    return _empty("wet", rng).but(hazes=[spray])


def _with_fault(kind: str, rng: Generator, whole: bool = False) -> Scenario:
    right_deg = round(rng.uniform(-12, -2))
    sector = (-180, 180) if whole else (right_deg, right_deg + round(rng.uniform(6, 20)))
    from_s = round(rng.uniform(4, 8), 1)
    fault = {"kind": kind, "during_s": (from_s, from_s + (2 if whole else 6)), "azimuth_deg": sector}
    return _tunnel(rng).but(faults=[Fault.model_validate(fault)])


def _stop_and_go(rng: Generator) -> Scenario:
    speeds = ((0, 0), (2, 0), (14, 14), (16, 14), (28, 0), (31, 0), (36, 5))
    return _tunnel(rng).but(speeds=speeds, duration_s=36, start_m=100)


def _reversing(rng: Generator) -> Scenario:
    return _tunnel(rng).but(speeds=((0, 5), (5, 0), (7, 0), (13, -6), (16, -6)), duration_s=16, start_m=LEAD_IN_M)


def _walking_along(rng: Generator) -> Scenario:
    """Away from the train, which therefore never reaches them."""
    return _up_to(_person(rng, along_mps=1.4, label="walking person"), _tunnel(rng))


def _walking_across(rng: Generator) -> Scenario:
    """From the second track onto ours, a few seconds before the train is there."""
    scenario = _empty("double_track", rng)
    side = float(np.sign(scenario.line[0].neighbour_m))
    person = _person(rng, offset_m=3.6 * side, left_mps=-1.2 * side, label="walking person")
    from_s = round(_up_to(person, scenario).duration_s - 9, 1)
    return _up_to(person.model_copy(update={"moves_s": (from_s, from_s + 3)}), scenario)


def _bystanders(rng: Generator) -> Scenario:
    """Nothing intrudes: people wait on a platform."""
    scenario = _empty(pick(rng, ("station_left", "station_right")), rng)
    side = scenario.line[1].platform_sides[0]
    places = [(LEAD_IN_M + at_m, round(side * rng.uniform(2.0, 3.0), 2)) for at_m in range(10, 140, 25)]
    return scenario.but(obstacles=[_person(rng, at_m=at, offset_m=offset, base_m=1.1) for at, offset in places])


def _long_line(rng: Generator) -> Scenario:
    """Scenes in any order, at changing speed, through some dust."""
    line: list[Stretch] = []
    for name in rng.permutation(list(SCENES)):
        if sum(stretch.length_m for stretch in line) < LONG_LINE_M:
            first, *rest = SCENES[name](rng)
            line += [first.model_copy(update={"length_m": 60.0}), *rest]
    times_s = np.arange(0, LONG_LINE_M / 10, 15)
    speeds_mps = rng.uniform(10, 21, len(times_s)).round(1)
    run_m = np.concatenate([[0], np.cumsum((speeds_mps[1:] + speeds_mps[:-1]) / 2 * np.diff(times_s))])
    return _through(line, rng).but(
        speeds=np.column_stack([times_s, speeds_mps]).tolist(),
        duration_s=round(np.interp(LONG_LINE_M, run_m, times_s), 1),
        hazes=[Haze(at_m=round(at_m), density_per_m=0.005) for at_m in rng.uniform(0, LONG_LINE_M, 2)],
    )


def _rough(family: Family, rng: Generator, **more: float) -> Scenario:
    """With the flaws that every real drive has."""
    flaws = {"strays": 12, "crosstalk": 3e-4, "bloom_deg": 0.6, "lost_packets": 2e-3, "wander_m": 0.08} | more
    scenario = family(rng)
    people = [o.model_copy(update={"answers": 0.7}) if o.kind == "person" else o for o in scenario.obstacles]
    return scenario.but(flaws=Flaws(**flaws), obstacles=people)


def _abrupt(rng: Generator, radius_m: tuple[float, float], shapes: tuple[str, ...]) -> Scenario:
    """A siding's reverse curve: slow, with no transitions and no cant."""
    straight = (
        _tunnel(rng).line[0].model_copy(update={"shape": pick(rng, shapes), "grade_percent": 0.0, "width_m": 6.0})
    )
    radius = either_side(rng, *radius_m)
    bends = [{"radius_m": r, "transition": False, "length_m": round(rng.uniform(30, 45))} for r in (radius, -radius)]
    line = [
        straight,
        *(straight.model_copy(update=bend) for bend in bends),
        straight.model_copy(update={"length_m": 60.0}),
    ]
    return _through(line, rng).but(speeds=((0, 8.0),), start_m=100, duration_s=28)


def _chamber(rng: Generator) -> Scenario:
    line = _empty("box", rng).line
    return _through([line[0], line[1].model_copy(update={"slant_m": either_side(rng, 2, 5)}), *line[2:]], rng)


def _birds(rng: Generator) -> Scenario:
    scenario = _empty("open_line", rng)
    bird = {"kind": "box", "size_m": (0.2, 0.35, 0.15), "harmless": True, "offset_m": -8.0, "left_mps": 8.0}
    at_m = scenario.speeds[0][1] * np.arange(2, 20, 3) + 45
    return scenario.but(
        obstacles=[bird | {"at_m": at, "base_m": 1.6, "moves_s": (2 + 3 * k, 1e6)} for k, at in enumerate(at_m)]
    )


def _street(rng: Generator) -> Scenario:
    """A straight, and then a motorway's ramp."""
    line = [
        Stretch(shape="street", length_m=LEAD_IN_M + 120),
        Stretch(shape="street", length_m=120, radius_m=either_side(rng, 30, 60)),
    ]
    return _through(line, rng).but(speeds=((0, 12.0),), duration_s=36)


_ROUGH: dict[str, Family] = {
    "rough_tunnel": partial(_rough, _tunnel),
    "rough_wet": partial(_rough, partial(_empty, "wet"), mirrored_share=0.6),
    "rough_smoke": partial(_rough, _tunnel, visibility_m=120, flakes=0.01),
    "rough_snow": partial(_rough, partial(_empty, "open_line"), visibility_m=500, flakes=0.06),
    "rough_chamber": partial(_rough, _chamber),
    "rough_siding": partial(_rough, partial(_abrupt, radius_m=(150, 260), shapes=("open",))),
    "rough_depot": partial(_rough, partial(_abrupt, radius_m=(60, 90), shapes=("open", "box"))),
}
_EMPTY: dict[str, Family] = {name: partial(_empty, name) for name in SCENES} | {
    "other_gauge": _other_gauge,
    "odd_mount": _odd_mount,
    "full_sweep": partial(_with_sensor, model="pandar128_full"),
    "shuffled": partial(_with_sensor, shuffled=True),
    "ring64": partial(_with_sensor, model="ring64"),
    "ringless": partial(_with_sensor, model="ringless"),
    "dust": _dust,
    "spray": _spray,
    "covered": partial(_with_fault, "covered", whole=True),
    "partly_covered": partial(_with_fault, "covered"),
    "dirty": partial(_with_fault, "dirty"),
    "cut_short": partial(_with_fault, "cut_short"),
    "gap": partial(_with_fault, "gap", whole=True),
    "street": _street,
    **_ROUGH,
}
_FAMILIES: dict[str, Family] = {
    **_EMPTY,
    **{f"{name}_person": partial(_with_person, family) for name, family in _EMPTY.items()},
    "stop_and_go": _stop_and_go,
    "reversing": _reversing,
    "bystanders": _bystanders,
    "long_line": _long_line,
    "rough_long_line": partial(_rough, _long_line),
    "rough_birds": partial(_rough, _birds),
    "rough_black_heap": partial(
        _rough, partial(_with_obstacle, kind="box", size_m=(1.5, 1.0, 1.2), answers=0.02, label="black heap")
    ),
    "walking_along": _walking_along,
    "walking_across": _walking_across,
    "small_box": partial(_with_obstacle, kind="box", size_m=(0.3, 0.3, 0.3), label="0.3 m box"),
    "large_box": partial(_with_obstacle, kind="box", size_m=(0.6, 0.6, 0.6), label="0.6 m box"),
    "lying_person": partial(
        _with_obstacle, kind="box", size_m=(0.45, 1.7, 0.28), most_offset_m=0.3, label="lying person"
    ),
    "cable": partial(_with_obstacle, kind="cable", size_m=(0.02, 0.02, 2.8), base_m=1.2),
    "wall": partial(_with_obstacle, kind="box", size_m=(0.5, 9, 7), base_m=-1, offset_m=0, label="wall"),
}


def _draw(name: str, seed: int) -> Scenario:
    return _FAMILIES[name](np.random.default_rng([seed, zlib.crc32(name.encode())])).but(name=name, seed=seed)


SCENARIOS: dict[str, Callable[[int], Scenario]] = {"demo": _demo} | {name: partial(_draw, name) for name in _FAMILIES}
