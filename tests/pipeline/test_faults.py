import numpy as np
import pytest

from railsight.pipeline import Pipeline
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import SLEEPER_TOP_M, Haze, Obstacle, Scenario, Stretch
from tests.pipeline.drives import drive, person, run
from tests.pipeline.faults import broken_rules, silenced, untimed


def test_random_faults_give_no_unsafe_clear_and_release_no_brake():
    found = {seed: broken_rules(seed) for seed in range(20)}
    assert {seed: +rules for seed, rules in found.items() if (+rules).keys() - {"frames", "braked"}} == {}
    assert sum(rules["braked"] for rules in found.values()) >= 15


@pytest.mark.parametrize("with_line", [False, True])
def test_reloads_and_restarts_among_the_faults_release_no_brake(with_line):
    found = {seed: broken_rules(seed, handovers=3, with_line=with_line) for seed in range(8 if with_line else 15)}
    assert {seed: +rules for seed, rules in found.items() if (+rules).keys() - {"frames", "braked"}} == {}
    assert sum(rules["braked"] for rules in found.values()) >= len(found) / 2


def test_a_silent_wedge_ends_the_clear_stretch_and_is_named():
    scenario = drive(duration_s=0.6).with_sensor(model="small")
    pipeline, clouds = Pipeline(settings_for(scenario)), [cloud for cloud, _ in simulate(scenario)]
    before = [pipeline.step(cloud) for cloud in clouds[:4]][-1]
    after = [pipeline.step(silenced(cloud, azimuth_deg=(0.2, 1.8))) for cloud in clouds[4:]][-1]
    assert (before.warnings, after.warnings) == ([], ["rays_missing"])
    assert after.decision.clear_m < 60 < before.decision.clear_m


@pytest.mark.parametrize("shape", ["tube", "open"])
def test_the_low_clear_stretch_never_passes_a_lying_person(shape):
    body = Obstacle(kind="box", at_m=135, base_m=SLEEPER_TOP_M, size_m=(0.5, 1.75, 0.3))
    scenario = Scenario(seed=2, duration_s=6, line=[Stretch(shape=shape)], obstacles=[body]).with_sensor(model="small")
    pipeline = Pipeline(settings_for(scenario))
    found = [(pipeline.step(cloud).decision, truth.objects[0].distance_m) for cloud, truth in simulate(scenario)]
    assert [at_m for decision, at_m in found if not 10 < decision.clear_low_m < at_m + 2] == []
    assert any(decision.clear_low_m < decision.clear_m - 10 for decision, _ in found)


def test_dense_haze_ends_the_clear_stretch_before_the_person_in_it():
    haze = Haze(at_m=64, size_m=(30, 6, 6), density_per_m=0.3)
    results, _ = run(drive(duration_s=0.5, speeds=[(0, 0)], obstacles=[person(64)], hazes=[haze]))
    assert max(result.decision.clear_m for result in results) < 64


@pytest.mark.parametrize("first_step_s", [0.05, 0.063])
def test_a_short_first_step_of_a_jittery_clock_leaves_no_wrong_speed(first_step_s):
    scenario = drive(duration_s=1.4, speeds=[(0, 15)])
    late_s = [0.1 - first_step_s, 0, 0.025, 0.014, 0, 0.037, 0.031, 0, 0.038, 0, 0.03, 0.023, 0.01, 0]
    pipeline, frames = Pipeline(settings_for(scenario)), zip(simulate(scenario), late_s, strict=True)
    speeds = [pipeline.step(untimed(cloud, cloud.stamp + late)).motion.speed_mps for (cloud, _), late in frames]
    assert speeds[-1] and all(abs(speed - 15) < 1 for speed in speeds if speed is not None)


@pytest.mark.parametrize("half_width_deg", [0.3, 0.35, 0.45])
def test_a_silent_patch_of_a_few_coarse_columns_keeps_the_person_in_it(half_width_deg):
    scenario = Scenario(duration_s=2, speeds=[(0, 9)], obstacles=[person(68)]).with_sensor(model="small")
    pipeline, around = Pipeline(settings_for(scenario)), half_width_deg * np.array([-1, 1])
    for frame, (cloud, truth) in enumerate(simulate(scenario)):
        x, y, z = truth.objects[0].position
        patch = np.degrees(np.arctan2(y, x)) + around, np.degrees(np.arctan2(z, x)) + 2.5 * around
        result = pipeline.step(silenced(cloud, *patch) if frame > 6 else cloud)
        assert result.decision.clear_m < truth.objects[0].distance_m + 2


HARD_SEQUENCES = {
    "a gap while the train brakes": 1142,
    "a gap in which it stops": 1529,
    "stamps that spoil the speed": 1235,
    "a clock that feigns a gap": 1317,
    "a frozen picture that loses rings": 1370,
    "a silent patch with rays between the legs": 1411,
}


@pytest.mark.parametrize("seed", HARD_SEQUENCES.values(), ids=HARD_SEQUENCES)
def test_a_hidden_intruder_is_held_through(seed):
    assert (+broken_rules(seed)).keys() == {"frames", "braked"}
