"""Random mounts, commissioned from an empty ride. `python -m tests.service.commissioning.mounts N` tries N of them."""

import sys

import numpy as np

from railsight.pipeline import Config, Pipeline
from railsight.service.commissioning.mount import find_mount
from railsight.service.commissioning.ride import find_own_parts
from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Obstacle, Scenario, Sensor, Stretch

GAUGES_M = (1.0, 1.067, 1.435, 1.52)
WORKS = "works"


def ride(seed):
    rng = np.random.default_rng(seed)
    roll_deg = rng.choice([rng.uniform(-180, 180), rng.uniform(-4, 4), 180 - rng.uniform(0, 4)], p=[0.6, 0.2, 0.2])
    # The track must stay in view: a sensor on its side sees only 14° to one side, and one on its head 14° downward.
    on_its_side = 25 < abs(roll_deg) < 155
    sensor = Sensor(
        height_m=rng.uniform(0.6, 3.8),
        offset_m=rng.uniform(-0.4, 0.4),
        roll_deg=roll_deg,
        pitch_deg=rng.uniform(-2, 20 if on_its_side or abs(roll_deg) > 90 else 12),
        yaw_deg=rng.uniform(-1, 1) * (5 if on_its_side else 25),
        nose_m=rng.uniform(1.5, 3.5),
    )
    line = Stretch(shape=str(rng.choice(["tube", "box", "horseshoe", "open"])), radius_m=rng.choice([0, 900, -600]))
    return Scenario(seed=seed, duration_s=3, speeds=[(0, 10)], gauge_m=GAUGES_M[seed % 4], sensor=sensor, line=[line])


def levels(scenario, config):
    with Pipeline(config) as pipeline:
        return [pipeline.step(cloud).decision for cloud, _ in simulate(scenario)]


def trial(seed):
    """`WORKS`, or what went wrong."""
    empty = ride(seed)
    clouds = [cloud for cloud, _ in simulate(empty)]
    about = f"{empty.line[0].shape} { ({k: round(v, 1) for k, v in empty.sensor if isinstance(v, float)}) }"
    if (config := find_mount(clouds, Config()).config) is None:
        return f"no mount: {about}"
    config = Config.from_toml(find_own_parts(clouds, config)[0].to_toml())
    other = empty.but(seed=seed + 1, start_m=100, duration_s=2)
    calm, alarm = levels(other, config), levels(other.but(obstacles=[Obstacle(at_m=160, base_m=-0.18)]), config)
    faults = {
        f"gauge {config.track.gauge_m} for {empty.gauge_m}": config.track.gauge_m != empty.gauge_m,
        "brakes on the empty line": any(decision.level == "brake" for decision in calm),
        f"{calm[-1].reason} on the empty line": calm[-1].level != "clear",
        f"{alarm[-1].reason} for a person": alarm[-1].level != "brake",
    }
    found = ", ".join(fault for fault, applies in faults.items() if applies)
    return f"{found}: {about} {config.sensor.rotation_deg} {config.vehicle}" if found else WORKS


if __name__ == "__main__":
    for seed in range(100, 100 + int(sys.argv[1])):
        print(seed, trial(seed), flush=True)
