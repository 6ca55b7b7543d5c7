"""Short recordings with the results that they gave. To renew the results on purpose:

    python -m tests.regression.stored_drives

A drive is recorded only if its file is missing, so that a change to the simulator changes nothing here.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from railsight.pipeline import Config, Pipeline
from railsight.recordings import DriveWriter, open_drive
from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Haze, Obstacle, Scenario, Sensor, Stretch

FOLDER = Path(__file__).parent / "drives"
HALF_VIEW_DEG = 11  # enough for the rails and the walls ahead, in a third of the bytes
STEP_M = 1 / 256  # zeroes the low bits of a float32, which then compress

SENSOR = Sensor(model="small", height_m=1.3, offset_m=0.2, roll_deg=1.5, pitch_deg=0.5, yaw_deg=-0.7)
BASE = Scenario(seed=3, duration_s=0.8, sensor=SENSOR)
RAILS, STREET = "sensor.forward = '-y'", "sensor.forward = '-y'\ntrack.rails = false"
HALL = Stretch(length_m=120, shape="box", neighbour_m=4.1, switch="facing")
RECIPES = {
    "person_in_a_dusty_curve": (
        RAILS,
        BASE.but(
            line=[Stretch(length_m=40), Stretch(radius_m=600)],
            obstacles=[Obstacle(at_m=70, base_m=-0.18)],
            hazes=[Haze(at_m=30, density_per_m=0.005)],
        ),
    ),
    "person_on_the_other_route": (RAILS, BASE.but(line=[HALL], obstacles=[Obstacle(at_m=58, offset_m=2.6)])),
    "empty_open_line": (RAILS, BASE.but(line=[Stretch(shape="open", radius_m=-900)])),
    "box_on_a_street": (
        STREET,
        BASE.but(
            speeds=[(0, 8)],
            line=[Stretch(shape="box", width_m=9, floor="flush")],
            obstacles=[Obstacle(kind="box", at_m=30, size_m=(0.6, 0.6, 0.9))],
        ),
    ),
}


def replayed(name):
    drive = open_drive(FOLDER / f"{name}.mcap")
    with Pipeline(Config.from_toml(drive.attachments["config.toml"].decode())) as pipeline:
        return [json.loads(json.dumps(replace(pipeline.step(cloud), timing_ms={}).to_dict())) for cloud in drive]


def stored(name):
    return [json.loads(line) for line in (FOLDER / f"{name}.jsonl").read_text().splitlines()]


def thinned(cloud):
    xyz = np.column_stack([cloud.points[name] for name in "xyz"])
    xyz = xyz[(np.abs(xyz[:, 0]) < -xyz[:, 1] * np.tan(np.radians(HALF_VIEW_DEG)))]
    xyz = np.unique(np.round(xyz / STEP_M) * STEP_M, axis=0).astype("<f4")
    return replace(cloud, points=xyz.view([(name, "<f4") for name in "xyz"]).reshape(-1))


def record(name):
    settings, scenario = RECIPES[name]
    with DriveWriter(FOLDER / f"{name}.mcap") as writer:
        writer.attach("config.toml", settings.encode())
        for cloud, _ in simulate(scenario):
            writer.write(thinned(cloud))


def renew():
    for name in RECIPES:
        if not (FOLDER / f"{name}.mcap").exists():
            record(name)
        results = replayed(name)
        (FOLDER / f"{name}.jsonl").write_text("".join(json.dumps(result) + "\n" for result in results))
        print(name, *(f"{r['decision']['reason']}:{r['decision']['clear_m']:.0f}" for r in results))


if __name__ == "__main__":
    renew()
