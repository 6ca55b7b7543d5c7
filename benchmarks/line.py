"""A long simulated line whose tunnels repeat: cold starts on it, lines that were never ridden, and what it costs.

python -m benchmarks.line [--km 20] [--starts 100] [--strangers 20] [--seed 1] [--sensor small] [--cabinets 0.02]
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import typer

from railsight.pipeline import Cloud, Line, Pipeline
from railsight.pipeline.learning import learn
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Scenario, Stretch
from railsight.simulation.scenarios import SCENARIOS
from railsight.simulation.scenes import SCENES
from railsight.simulation.scoring import Scorer
from railsight.stages.core.arrays import F64

from . import report

KINDS = ("tube", "box", "horseshoe", "double_track", "shape_change", "station_left", "station_right", "portal")
LEARNING_MPS, RUN_M, FOUND_WITHIN_M = 20.0, 300.0, 150.0
WRONG_M = 5.0
SHORT_KM = 2.0


class Start(NamedTuple):
    found_m: float  # run before the first place was given
    errors_m: list[float]
    searching_ms: list[float]
    located_ms: list[float]


def repeating_line(km: float, seed: int, sensor: str, cabinets: float) -> Scenario:
    """The same eight sections over and over, curves and all, in a random order. Only the cabinets tell them apart."""
    rng, stretches = np.random.default_rng(seed), list[Stretch]()
    sections = [[s.model_copy(update={"cabinets": cabinets}) for s in SCENES[kind](rng)] for kind in KINDS]
    while sum(stretch.length_m for stretch in stretches) < 1000 * km:
        stretches += sections[rng.integers(len(sections))]
    ride = Scenario(seed=seed, line=tuple(stretches), speeds=((0, LEARNING_MPS),), duration_s=1000 * km / LEARNING_MPS)
    return ride.with_sensor(model=sensor)


def learned(ride: Scenario) -> tuple[Line, F64]:
    """And the chainage that the ride counted at each true place: rows of both."""
    config, places = settings_for(ride), []

    def clouds() -> Iterator[Cloud]:
        counter, chainage_m = Pipeline(config), 0.0
        for cloud, truth in simulate(ride):
            cloud = replace(cloud, speed_mps=truth.speed_mps)
            counter.step(cloud)
            chainage_m += (counter.sight and counter.sight.run_m) or 0.0 if places else 0.0
            places.append((truth.at_m, chainage_m))
            yield cloud

    return learn(clouds(), config).line, np.array(places)


def cold_start(ride: Scenario, line: Line, places: F64, rng: np.random.Generator) -> Start:
    """Another train, with another mount and speed, and no odometer."""
    start_m, speed_mps = rng.uniform(10, places[-1, 0] - RUN_M - 10), rng.uniform(10, 21)
    scenario = ride.but(start_m=start_m, speeds=((0, speed_mps),), duration_s=RUN_M / speed_mps).with_sensor(
        height_m=rng.uniform(1.1, 1.9), offset_m=rng.uniform(-0.4, 0.4), roll_deg=rng.uniform(-3, 3)
    )
    pipeline, start = Pipeline(settings_for(scenario), line=line), Start(np.inf, [], [], [])
    for cloud, truth in simulate(scenario):
        result = pipeline.step(cloud)
        (start.located_ms if result.line else start.searching_ms).append(result.timing_ms.get("line", 0.0))
        if result.line:
            start = start._replace(found_m=min(start.found_m, truth.at_m - start_m))
            start.errors_m.append(abs(result.line.chainage_m - np.interp(truth.at_m, *places.T)))
    return start


def on_a_stranger(line: Line, seed: int, sensor: str) -> Counter[str]:
    scenario, found = SCENARIOS[f"{KINDS[seed % len(KINDS)]}_person"](seed).with_sensor(model=sensor), Counter[str]()
    config = settings_for(scenario)
    runs = [(Pipeline(config, line=known), Scorer(scenario.name, config.braking)) for known in (line, None)]
    for cloud, truth in simulate(scenario):
        guided, alone = results = [pipeline.step(cloud) for pipeline, _ in runs]
        for (_, scorer), result in zip(runs, results, strict=True):
            scorer.add(result, truth)
        found["frames"] += 1
        found["given a place"] += guided.line is not None
        found["with another decision"] += guided.decision != alone.decision
    guided_faults, own_faults = (scorer.finish().faults for _, scorer in runs)
    found["faults that the line adds"] = sum(len({*guided_faults[kind]} - {*own_faults[kind]}) for kind in own_faults)
    return found


def main(
    km: float = 20, starts: int = 100, strangers: int = 20, seed: int = 1, sensor: str = "small", cabinets: float = 0.02
) -> None:
    print(f"{report.machine()}; simulated, sensor {sensor}, {cabinets} cabinets a metre on each wall")
    rng, line = np.random.default_rng(seed), None
    for length_km, count in {SHORT_KM: max(starts // 10, 1), km: starts}.items():
        ride = repeating_line(length_km, seed, sensor, cabinets)
        line, places = learned(ride)
        size_kb = len(line.to_bytes()) / 1e3
        report.heading(f"{length_km:g} km in {len(line.routes)} route(s), {size_kb / length_km:.0f} kB a km")
        _report([cold_start(ride, line, places, rng) for _ in range(count)])
    assert line
    found = sum((on_a_stranger(line, 1000 * seed + k, sensor) for k in range(strangers)), Counter[str]())
    report.heading(f"{strangers} lines that were never ridden, {found['frames']} frames")
    for name in ("given a place", "with another decision"):
        report.figure(name, found[name], "")
    report.figure("faults that the line adds", found["faults that the line adds"], "", most=0)


def _report(starts: list[Start]) -> None:
    found_m, errors_m = np.array([s.found_m for s in starts]), np.array([e for s in starts for e in s.errors_m])
    report.figure(
        f"of {len(starts)} cold starts, found within 150 m", 100 * np.mean(found_m <= FOUND_WITHIN_M), "%", 95
    )
    report.figure("run until found, median", float(np.median(found_m)), "m")
    report.figure("error of the place, median", float(np.median(errors_m)), "m")
    report.figure("error of the place, worst", errors_m.max(initial=0), "m", most=1)
    report.figure(
        "starts that gave a wrong place", sum(max(s.errors_m, default=0) > WRONG_M for s in starts), "", most=0
    )
    report.times("a frame while searching", [ms for s in starts for ms in s.searching_ms])
    report.times("a frame while located", [ms for s in starts for ms in s.located_ms] or [np.nan])


if __name__ == "__main__":
    typer.run(main)
