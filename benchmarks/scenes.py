"""The frames that are timed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from railsight.pipeline import Cloud, Config
from railsight.recordings import open_drive
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Haze, Obstacle, Scenario, Stretch

SPEED_MPS = 15.0
WALL_FROM_M, WALL_TO_M = 40.0, 6.0  # nearer, it hides the track, and the frame is cheap


@dataclass(frozen=True)
class Scene:
    clouds: Iterator[Cloud]
    config: Config


def tunnel(frames: int) -> Scenario:
    """A curve to the left and one to the right, seen by the home sensor in 307,200 slots."""
    length_m = max(frames / 10 * SPEED_MPS / 2, 100)
    line = (Stretch(length_m=length_m, radius_m=600), Stretch(length_m=length_m, radius_m=-450, grade_percent=1.0))
    return Scenario(duration_s=(frames + 1) / 10, speeds=((0, SPEED_MPS),), line=line)


def there_and_back() -> Scenario:
    """Up to a person and back to the start, so that it can be played in a loop."""
    speeds = ((0, 0), (3, 12), (6, 0), (9, -12), (12, 0))
    return Scenario(duration_s=12, speeds=speeds, obstacles=(Obstacle(at_m=70),))


def hard_scenes(frames: int) -> dict[str, Scenario]:
    dust = Haze(at_m=25, size_m=(48, 5, 5), density_per_m=0.05, follows=True)
    wall = Obstacle(kind="box", at_m=WALL_FROM_M, size_m=(0.5, 9, 7), base_m=-1)
    creeping = ((0, min((WALL_FROM_M - WALL_TO_M) / (frames / 10), SPEED_MPS)),)
    return {
        "dense dust": tunnel(frames).but(hazes=[dust]),
        "a wall across the track": tunnel(frames).but(obstacles=[wall], speeds=creeping),
    }


def simulated(scenario: Scenario, frames: int) -> Scene:
    return Scene((cloud for cloud, _ in islice(simulate(scenario), frames)), settings_for(scenario))


def main_scene(drive: Path | None, config: Config, frames: int) -> Scene:
    return Scene(islice(open_drive(drive), frames), config) if drive else simulated(tunnel(frames), frames)


def shuffled(cloud: Cloud, rng: np.random.Generator) -> Cloud:
    """Every slot, the empty ones too, in a random order."""
    return replace(cloud, points=np.take(cloud.points, rng.permutation(len(cloud.points))))
