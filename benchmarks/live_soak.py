"""The live service's memory and safety over a long run, with random faults of the sensor and its clock.

Each frame is sent as soon as the one before is answered.

python -m benchmarks.live_soak [--frames 200000] [--sensor small] [--incidents]
"""

import itertools
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import typer

from railsight.pipeline import Cloud
from railsight.service.live.wire import encode_frame
from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Scenario
from tests.pipeline.faults import SLACK_M, random_fault, untimed

from . import scenes
from .live_rig import FIRST_STAMP, serving

PARTS = 10  # the first is the warm-up
LIMIT_MB = 500
GROWTH_LIMIT_MB = 10
SOUND_FRAMES, FAULTY_FRAMES = (5, 60), (1, 20)  # in turn


def faulty_frames(scenario: Scenario, seed: int) -> Iterator[tuple[Cloud, float]]:
    """For ever, each with the person's true distance."""
    rng, lap = np.random.default_rng(seed), itertools.cycle(list(simulate(scenario)))
    frames = ((untimed(cloud, FIRST_STAMP + k / 10), truth) for k, (cloud, truth) in enumerate(lap))
    while True:
        sound = list(itertools.islice(frames, rng.integers(*SOUND_FRAMES)))
        yield from ((cloud, truth.objects[0].distance_m) for cloud, truth in sound)
        fault = random_fault(rng, sound[-1][0])
        for cloud, truth in itertools.islice(frames, rng.integers(*FAULTY_FRAMES)):
            yield from ((spoiled, truth.objects[0].distance_m) for spoiled in fault(cloud, truth))


def main(
    frames: int = 200_000, sensor: str = "small", backend: str = "cpu", incidents: bool = False, seed: int = 1
) -> None:
    scenario = scenes.there_and_back().with_sensor(model=sensor)
    stream, levels, unsafe = enumerate(faulty_frames(scenario, seed)), Counter[str](), 0
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), scenario, backend, incidents) as rig:
        (service, source), medians_mb, started = rig, [], time.monotonic()
        for _ in range(PARTS):
            resident_mb = []
            for seq, (cloud, person_m) in itertools.islice(stream, frames // PARTS):
                decision = service.answer(source, encode_frame(cloud, seq))["decision"]
                levels[decision["level"]] += 1
                unsafe += decision["clear_m"] > person_m + SLACK_M
                resident_mb.append(service.memory_mb())
            # A single reading is off by the frames in flight, which are larger than the growth allowed.
            medians_mb.append(statistics.median(resident_mb))
            taken_s = time.monotonic() - started
            print(f"{levels.total():6} frames {taken_s:5.0f} s {medians_mb[-1]:6.1f} MB {unsafe} unsafe", flush=True)
        health, peak_mb = service.health(), service.memory_mb("VmHWM")
    growth_mb = max(medians_mb[1:]) - medians_mb[0]
    print(dict(levels), {name: value for name, value in health.items() if type(value) is int})
    print(f"peak {peak_mb:.0f} MB (limit {LIMIT_MB}), growth {growth_mb:.1f} MB (limit {GROWTH_LIMIT_MB})")
    raise typer.Exit(0 if peak_mb < LIMIT_MB and growth_mb < GROWTH_LIMIT_MB and not unsafe else 1)


if __name__ == "__main__":
    typer.run(main)
