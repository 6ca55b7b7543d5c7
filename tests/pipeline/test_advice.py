"""Whole simulated drives in which the advice, and not the detection, is what is tried."""

from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from railsight.pipeline import Config, Pipeline
from railsight.pipeline.learning import learn
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle, Scenario, Sensor, Stretch
from tests.pipeline.drives import intruder, person
from tests.stages.line.test_fixtures import BUFFERS, END_WALL, GRADIENT_PERCENT, follow, learned

EXAMPLES = Path(__file__).parents[2] / "examples"
OPEN = Stretch(shape="open")
SMOOTH = Stretch(lining_pitch_m=0, fittings=False, stained=False, floor="slab")
CAR = Obstacle(kind="box", at_m=100, size_m=(1.8, 4.4, 1.3), base_m=0.1, offset_m=-14, left_mps=9, reflectivity=0.25)


def ride(**changes):
    return Scenario(**{"seed": 2, "duration_s": 2, "sensor": Sensor(model="small")} | changes)


def results_of(scenario, config=None, line=None, **keys):
    pipeline = Pipeline(config or settings_for(scenario), line=line)
    return [pipeline.step(replace(cloud, **keys)) for cloud, _ in simulate(scenario)]


def episodes(results, field="level"):
    return [value for value, _ in groupby(getattr(result.decision, field) for result in results)]


@pytest.mark.parametrize(
    ("changes", "levels"),
    [
        ({}, ["clear", "caution", "clear"]),
        ({"moves_s": (0, 1.55)}, ["clear", "caution", "brake"]),
        ({"size_m": (2.5, 22, 3), "offset_m": -23}, ["clear", "brake"]),
    ],
    ids=["a car crosses in time", "it stalls", "a long lorry"],
)
def test_what_crosses_brakes_only_if_it_will_still_be_there(changes, levels):
    crossing = ride(duration_s=2.6, speeds=[(0, 12)], line=[OPEN], obstacles=[CAR.model_copy(update=changes)])
    results = results_of(crossing.with_sensor(height_m=2.2))
    assert episodes(result for result in results if result.decision.reason != "unconfirmed") == levels
    assert intruder(results[15]).sideways_mps == pytest.approx(9, abs=1.5)


def test_passengers_who_walk_up_to_the_safety_line_leave_it_clear():
    walk = {"offset_m": -3.9, "base_m": 1.1, "left_mps": 1.3}
    people = [Obstacle(at_m=60 + 12 * k, moves_s=(0.3 + k, 1.7 + k), **walk) for k in range(3)]
    station = ride(duration_s=4, line=[Stretch(shape="box", platform="right", floor="slab")], obstacles=people)
    assert episodes(results_of(station)) == ["clear"]


@pytest.mark.parametrize(("settings", "level"), [(None, "brake"), ("metro.toml", "caution")])
def test_a_train_that_runs_ahead_is_one_episode(settings, level):
    leader = Obstacle(kind="box", at_m=70, size_m=(30, 2.65, 3.4), base_m=0.2, along_mps=12, reflectivity=0.3)
    following = ride(speeds=[(0, 12)], gauge_m=1.435, obstacles=[leader])
    config = settings and Config.from_toml((EXAMPLES / settings).read_text())
    assert episodes(results_of(following, config)) in (["caution", level], [level])


@pytest.mark.parametrize("name", ["metro", "tram", "main_line"])
def test_the_example_settings_are_valid_and_give_a_reason_for_each_figure(name):
    text = (EXAMPLES / f"{name}.toml").read_text()
    assert Config.from_toml(text) != Config()
    assert [line for line in text.splitlines() if " = " in line and "#" not in line] == []


def test_a_slow_train_gets_no_brake_for_something_far_in_its_first_frames():
    assert episodes(results_of(ride(speeds=[(0, 3)], duration_s=1, obstacles=[person(80)]))) == ["caution"]


def test_the_first_frames_last_half_a_second_where_the_speed_is_never_found():
    results = results_of(ride(speeds=[(0, 3)], duration_s=0.8, line=[SMOOTH], obstacles=[person(80)]))
    assert [result.decision.level for result in results] == ["caution"] * 5 + ["brake"] * 3


def test_reversing_is_blind():
    last = results_of(ride(speeds=[(0, -8)], duration_s=1))[-1]
    assert (last.decision.level, last.blind_for, last.decision.clear_m) == ("blind", "reversing", 0)


def test_an_odometer_with_the_wrong_sign_counts_at_its_size():
    smooth = ride(speeds=[(0, 20)], duration_s=1, line=[SMOOTH])
    right, wrong = (results_of(smooth, speed_mps=mps)[-1] for mps in (20.0, -20.0))
    assert (wrong.decision.stopping_m, wrong.warnings) == (right.decision.stopping_m, ["odometer_wrong"])


def test_an_imu_gives_the_gradient_less_the_mounts_pitch_and_the_trains_braking():
    pitch_rad, rng = np.radians(3.0), np.random.default_rng(0)
    ahead, up = -0.04 * 9.81 - 1.0, 9.8
    x, z = ahead * np.cos(pitch_rad) - up * np.sin(pitch_rad), ahead * np.sin(pitch_rad) + up * np.cos(pitch_rad)
    scenario = ride(duration_s=3, speeds=[(0, 15), (3, 12)]).with_sensor(pitch_deg=3.0, sway=0.0)
    pipeline = Pipeline(settings_for(scenario))
    for cloud, _ in simulate(scenario):  # the sensor looks along -y
        motion = pipeline.step(replace(cloud, imu_mps2=tuple(rng.normal((0, -x, z), 0.05).tolist()))).motion
    assert (motion.gradient_source, motion.gradient_percent) == ("imu", pytest.approx(-4, abs=0.5))
    assert motion.acceleration_mps2 == pytest.approx(-1, abs=0.15)


def test_a_state_of_the_sensor_that_nobody_knows_is_a_fault():
    assert episodes(results_of(ride(duration_s=0.3), sensor_state="FAULT"), "reason") == ["sensor_fault"]


STOPPING = {"start_m": 60, "speeds": [(0, 10), (3.45, 10), (15.95, 0)], "duration_s": 16.4}  # 3 m before the buffers


def level_line():
    line = learned().with_approved()
    return replace(line, metres=line.metres._replace(gradient_percent=np.zeros_like(line.metres.gradient_percent)))


def test_a_learned_line_gives_the_gradient():
    motion = follow(learned(), [], duration_s=3)[-1][0].motion
    assert (motion.gradient_source, motion.gradient_percent) == ("line", GRADIENT_PERCENT)


def test_a_planned_stop_at_approved_buffers_never_brakes():
    results = follow(level_line(), [BUFFERS, END_WALL], **STOPPING)
    placed = [(result, at_m) for result, at_m in results if result.line]
    assert len(placed) > 100 and "brake" not in {result.decision.level for result, _ in results}
    assert all(result.decision.clear_m < BUFFERS.at_m - at_m + 0.5 for result, at_m in results)
    assert results[-1][0].decision.level == "clear"


def test_too_fast_for_the_buffers_brakes_and_anything_else_there_keeps_the_margin():
    line, overrun = level_line(), {"start_m": 60, "speeds": [(0, 8)], "duration_s": 8}
    results = follow(line, [BUFFERS, END_WALL], **overrun)
    braked_m = next(BUFFERS.at_m - at_m for result, at_m in results if result.decision.reason == "end_of_track")
    assert braked_m == pytest.approx(8 * 1.5 + 8**2 / 2.2, abs=1.5)
    results = follow(line, [BUFFERS, END_WALL, person(158)], **STOPPING)
    assert results[-1][0].decision.reason == "intruder"


@pytest.mark.parametrize(("wrong_radius_m", "is_believed"), [(1500, False), (5000, True)])
def test_a_learned_line_that_curves_where_the_track_does_not_delays_no_alarm(wrong_radius_m, is_believed):
    def built(radius_m, **changes):
        line = [Stretch(shape="open", cabinets=0.05, length_m=160), Stretch(shape="open", radius_m=radius_m)]
        return ride(seed=4, duration_s=11, line=line, **changes)

    curving, straight = built(wrong_radius_m, speeds=[(0, 25)]), built(0, obstacles=[Obstacle(at_m=245, offset_m=-1)])
    line = learn((cloud for cloud, _ in simulate(curving)), settings_for(curving)).line
    with_line, without = (results_of(straight, line=one) for one in (line, None))
    first_with, first_without = ([r.decision.level for r in one].index("brake") for one in (with_line, without))
    assert first_with <= first_without + 1
    placed = [(one, other) for one, other in zip(with_line, without, strict=True) if one.line]
    assert any(other.decision.level != "clear" for _, other in placed) == is_believed
    assert all(one.decision.level == other.decision.level for one, other in placed)


def test_a_knock_to_the_mount_releases_no_brake():
    before = ride(seed=3, duration_s=3, line=[OPEN], obstacles=[Obstacle(at_m=105, offset_m=0.6)])
    frames = list(simulate(before))[:15] + list(simulate(before.with_sensor(yaw_deg=8)))[15:]
    pipeline = Pipeline(settings_for(before))
    results = [pipeline.step(cloud) for cloud, _ in frames]
    assert episodes(results[14:]) == ["brake"] and "mount_moved" in results[-1].warnings


def test_a_tram_that_leaves_the_street_for_a_curve_on_ballast_releases_no_brake():
    line = [
        Stretch(shape="street", length_m=30),
        Stretch(shape="open", length_m=20),
        Stretch(shape="open", radius_m=-250),
    ]
    leaving = ride(seed=1, duration_s=9, speeds=[(0, 13)], line=line, obstacles=[person(125)])
    levels = episodes(results_of(leaving, settings_for(leaving).but(track={"rails": False})))
    assert levels.index("brake") == len(levels) - 1
