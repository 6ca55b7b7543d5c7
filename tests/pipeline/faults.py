"""Random sequences of faults, thrown at short drives. `python -m tests.pipeline.faults N` runs N of them."""

import json
import sys
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np

from railsight.pipeline import Memory, Pipeline
from railsight.pipeline.learning import learn
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle, Stretch
from tests.pipeline.drives import drive, person

SOUND_FRAMES = 3  # at the start: what was never seen cannot be held
PLACED_FRAMES = 42  # likewise on a learned line
SLACK_M = 2  # a repeated result is a frame old
DRIVES = {
    "person": drive(duration_s=3, speeds=[(0, 10)], obstacles=[person(66, offset_m=0.3)]),
    "curve": drive(Stretch(radius_m=500), duration_s=3, speeds=[(0, 9)], obstacles=[person(55, offset_m=-0.5)]),
    # The train stops with a body under the sensor's view.
    "body": drive(
        duration_s=4,
        speeds=[(0, 6), (0.5, 6), (3, 0)],
        obstacles=[Obstacle(kind="box", at_m=14, size_m=(0.5, 1.5, 0.3))],
    ).with_sensor(height_m=2.4),
}
# On a learned line, whose place is found before the brake is due.
LINE = Stretch(length_m=60, cabinets=0.1), Stretch(length_m=40, shape="box"), Stretch(shape="horseshoe", cabinets=0.1)
ON_A_LINE = "person on a learned line"
DRIVES[ON_A_LINE] = drive(*LINE, start_m=20, duration_s=8, speeds=[(0, 10)], obstacles=[person(135)])


@cache
def recorded(name):
    scenario = DRIVES[name].with_sensor(model="small")
    return settings_for(scenario), list(simulate(scenario))


@cache
def learned_line():
    ride = drive(*LINE, duration_s=11, speeds=[(0, 20)]).with_sensor(model="small")
    return learn((cloud for cloud, _ in simulate(ride)), settings_for(ride)).line


def restarted(pipeline, elapsed_s):
    """A new pipeline, with the memory as it comes back from a file."""
    memory = Memory.from_dict(json.loads(json.dumps(pipeline.remember().to_dict())))
    return Pipeline(pipeline.config, line=pipeline.line, memory=memory.restarted(elapsed_s))


def silenced(cloud, azimuth_deg=(-180, 180), elevation_deg=(-90, 90)):
    points = cloud.points.copy()
    azimuth = np.degrees(np.arctan2(points["x"], -points["y"]))
    elevation = np.degrees(np.arctan2(points["z"], np.hypot(points["x"], points["y"])))
    gone = (azimuth_deg[0] <= azimuth) & (azimuth <= azimuth_deg[1])
    gone &= (elevation_deg[0] <= elevation) & (elevation <= elevation_deg[1])
    for name in "xyz":
        points[name][gone] = 0
    return replace(cloud, points=points)


def untimed(cloud, stamp):
    return replace(cloud, stamp=stamp, points=cloud.points[["x", "y", "z", "intensity"]])


def random_fault(rng, first):
    """A function from a cloud and its truth to the clouds that arrive. `first` is the cloud at which it sets in."""
    around = rng.uniform(0.3, 4) * np.array([-1, 1])
    jump_s = rng.choice([-1, 1]) * 10 ** rng.uniform(-1, 5)

    def bearing(truth):
        x, y, z = truth.objects[0].position
        return np.degrees(np.arctan2(y, x)) + around, np.degrees(np.arctan2(z, x)) + around

    faults = [
        lambda cloud, truth: [silenced(cloud, azimuth_deg=bearing(truth)[0])],
        lambda cloud, truth: [silenced(cloud, elevation_deg=bearing(truth)[1])],
        lambda cloud, truth: [silenced(cloud, *bearing(truth))],
        lambda cloud, truth: [silenced(cloud)],
        lambda cloud, truth: [],
        lambda cloud, truth: [cloud, cloud],
        lambda cloud, truth: [replace(cloud, points=first.points)],
        lambda cloud, truth: [cloud, replace(first, frame_id="other")],
        lambda cloud, truth: [untimed(cloud, (cloud.stamp or 0) + jump_s)],
        lambda cloud, truth: [untimed(cloud, (cloud.stamp or 0) + rng.uniform(0, 0.06))],
        lambda cloud, truth: [untimed(cloud, (cloud.stamp or 0) % 1000 * 1000)],
        lambda cloud, truth: [untimed(cloud, (cloud.stamp or 0) // 1)],
        lambda cloud, truth: [untimed(cloud, None)],
        lambda cloud, truth: [replace(cloud, speed_mps=0.0)],
    ]
    return faults[rng.integers(len(faults))]


def handed_over(pipeline, rng, gap_s):
    """After a reload, or a restart whose length the clock may not know."""
    if rng.random() < 0.5:
        return restarted(pipeline, rng.choice([gap_s, gap_s, None]))
    pipeline.reconfigure(pipeline.config.but(sensor={"min_range_m": rng.choice([0.0, 0.5]).item()}), pipeline.line)
    return pipeline


def broken_rules(seed, handovers=0, with_line=False):
    """The frames, and among them each unsafe clear, released brake and failed stage."""
    rng = np.random.default_rng(seed)
    config, frames = recorded(ON_A_LINE if with_line else list(DRIVES)[seed % 3])
    first = PLACED_FRAMES if with_line else SOUND_FRAMES
    starts = rng.integers(first, len(frames), rng.integers(1, 5))
    faults = [(range(start, start + rng.integers(1, 20)), random_fault(rng, frames[start - 1][0])) for start in starts]
    frames_lost = {start: rng.integers(0, 8) for start in rng.integers(first, len(frames), handovers)}
    pipeline, braked, found = Pipeline(config, line=learned_line() if with_line else None), False, Counter()
    resumes = stepped = 0
    for index, (cloud, truth) in enumerate(frames):
        results = []
        if index in frames_lost:
            resumes = max(resumes, index + frames_lost[index])
            pipeline = handed_over(pipeline, rng, (resumes - stepped) / 10)
            results.append(pipeline.idle("starting"))
        clouds = [cloud] if index >= resumes else []
        for during, fault in faults:
            clouds = [new for old in clouds for new in fault(old, truth)] if index in during else clouds
        stepped = index if clouds else stepped
        for result in results + [pipeline.step(cloud) for cloud in clouds]:
            decision = result.decision
            found["frames"] += 1
            found["unsafe clear"] += decision.clear_m > truth.objects[0].distance_m + SLACK_M
            found["released brake"] += braked and decision.level != "brake"
            found["failed"] += result.blind_for == "internal_error"
            is_certain = result.motion.speed_mps is not None and "restored" not in result.warnings
            braked |= decision.level == "brake" and is_certain
        assert not with_line or index != first - 1 or result.line, "the drive must find its place"
    found["braked"] += braked
    return found


if __name__ == "__main__":
    runs = (broken_rules(1000 + k, handovers=k % 4, with_line=k % 5 == 0) for k in range(int(sys.argv[1])))
    print(dict(sum(runs, Counter())))
