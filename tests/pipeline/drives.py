"""Short simulated drives through the whole pipeline."""

from railsight.pipeline import Pipeline
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import SLEEPER_TOP_M, Obstacle, Scenario, Sensor, Stretch
from railsight.simulation.scoring import Scorer

MOUNT = Sensor(height_m=1.3, offset_m=0.25, roll_deg=2, pitch_deg=0.7, yaw_deg=-1)


def person(at_m, **more):
    return Obstacle(**{"at_m": at_m, "base_m": SLEEPER_TOP_M} | more)


def drive(*line, **changes):
    return Scenario(seed=7, duration_s=2, sensor=MOUNT, line=line or [Stretch()]).but(**changes)


def run(scenario):
    """The results, and their score against the truth."""
    pipeline = Pipeline(settings_for(scenario))
    scorer, results = Scorer(scenario.name, pipeline.config.braking), []
    for cloud, truth in simulate(scenario):
        results.append(pipeline.step(cloud))
        scorer.add(results[-1], truth)
    return results, scorer.finish()


def faults(score):
    return {kind: frames for kind, frames in score.faults.items() if frames}


def intruder(result):
    (track,) = (track for track in result.tracks if track.intrudes)
    return track
