import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import structlog

from railsight.pipeline import Cloud, Config, InputError, Pipeline
from railsight.service.wording import REASONS
from railsight.simulation.drive import simulate
from railsight.stages.tracks.tracker import Tracker
from tests.pipeline.drives import drive, intruder, person

AHEAD = Config.from_toml("sensor.forward = '+x'")
QUARTER_TURN = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
XYZ = [(name, "<f4") for name in "xyz"]


@cache
def clouds(person_at_m=None):
    obstacles = [person(person_at_m)] if person_at_m else []
    scenario = drive(duration_s=0.8, obstacles=obstacles).with_sensor(model="small")
    return [cloud_of(xyz_of(cloud) @ QUARTER_TURN, cloud.stamp) for cloud, _ in simulate(scenario)]  # from -y to +x


def xyz_of(cloud):
    return np.column_stack([cloud.points[name] for name in "xyz"])


def cloud_of(xyz, stamp=None):
    return Cloud(np.ascontiguousarray(xyz, np.float32).view(XYZ).reshape(-1), stamp)


def after(frames, config=AHEAD):
    pipeline = Pipeline(config)
    return pipeline, [pipeline.step(cloud) for cloud in frames]


def test_the_same_frames_give_the_same_results():
    first, second = ([replace(result, timing_ms={}) for result in after(clouds(50))[1]] for _ in range(2))
    assert first == second
    assert first[-1].decision.level == "brake"


@pytest.mark.parametrize("turns", range(4))
def test_auto_finds_the_side_with_the_track(turns):
    quarter = np.linalg.matrix_power(QUARTER_TURN, turns)
    _, results = after([cloud_of(xyz_of(cloud) @ quarter) for cloud in clouds(50)], Config())
    assert results[-1].forward == ["+x", "+y", "-x", "-y"][turns]
    assert intruder(results[-1]).position[0] == pytest.approx(39.6, abs=0.3)


def test_auto_is_blind_while_two_sides_fit_equally():
    xyz = xyz_of(clouds()[0])
    _, (result,) = after([cloud_of(np.vstack([xyz, xyz * (-1, -1, 1)]))], Config())
    assert (result.decision.level, result.decision.reason, result.forward) == ("blind", "forward_ambiguous", None)


def test_a_cloud_in_the_vehicles_frame_gives_results_from_the_sensor():
    moved = [cloud_of(xyz[xyz.any(axis=1)] + (2, 0.5, 1.3)) for xyz in map(xyz_of, clouds(50))]
    _, results = after(moved, Config.from_toml("sensor = {forward = '+x', position_m = [2, 0.5, 1.3]}"))
    assert results[-1].plane.height_m == pytest.approx(1.3, abs=0.04)
    assert intruder(results[-1]).distance_m == pytest.approx(39.5, abs=0.3)


NOTHING = {
    "empty": np.zeros((0, 3)),
    "zeros": np.zeros((5000, 3)),
    "NaN": np.full((5000, 3), np.nan),
    "infinite": np.full((5000, 3), np.inf),
    "huge": np.full((5000, 3), 3e38),
    "behind": np.full((5000, 3), -5.0),
    "on the window": np.random.default_rng(0).uniform((0.1, -0.05, -0.05), (0.2, 0.05, 0.05), (5000, 3)),
}


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("name", NOTHING)
def test_a_frame_that_shows_nothing_is_blind_and_the_next_is_used(name, warm):
    pipeline, _ = after(clouds()[: 4 * warm])
    result = pipeline.step(cloud_of(NOTHING[name]))
    assert (result.decision.level, result.decision.clear_m) == ("blind", 0)
    assert result.decision.reason in ("no_data", "covered")
    assert (result.plane.height_m, result.axis.points) == (None, [])
    assert result.motion.speed_mps == (pytest.approx(15, abs=0.3) if warm else None)
    assert pipeline.step(clouds()[5]).decision.level == "clear"


@pytest.mark.parametrize("config", [AHEAD, Config(), Config.from_toml("sensor.forward = '+x'\ntrack.rails = false")])
def test_no_content_breaks_a_stage_or_puts_nan_into_a_result(config):
    rng, pipeline = np.random.default_rng(3), Pipeline(config)
    for cloud in clouds(30) * 6:
        xyz = xyz_of(cloud)
        spoilt = rng.random(len(xyz)) < rng.choice([0, 0.01, 0.5, 1])
        kinds = rng.normal(0, 20, xyz.shape), xyz * rng.uniform(0, 9), xyz * (1, 1, -1), xyz + np.nan, xyz[::-1]
        xyz[spoilt] = kinds[rng.integers(len(kinds))][spoilt]
        speed_mps = rng.choice([None, 15.0, np.nan, 1e9])
        result = pipeline.step(replace(cloud_of(xyz, cloud.stamp), speed_mps=speed_mps))
        assert result.decision.reason != "internal_error"
        json.dumps(result.to_dict(), allow_nan=False)


def test_a_fault_in_a_stage_is_blind_yet_keeps_a_brake(monkeypatch):
    (empty, _), (braking, _) = after(clouds()[:-1]), after(clouds(50)[:-1])
    monkeypatch.setattr(Tracker, "update", lambda *_: 1 / 0)
    assert empty.step(clouds()[-1]).decision.reason == "internal_error"
    assert braking.step(clouds(50)[-1]).decision.level == "brake"


def test_a_jump_back_in_time_keeps_the_brake():
    pipeline, _ = after(clouds(50)[:-1])
    assert pipeline.step(replace(clouds(50)[-1], stamp=5.0)).decision.level == "brake"


def test_the_brake_is_held_while_no_frame_comes_until_it_is_acknowledged():
    pipeline, results = after(clouds(50))
    assert pipeline.acknowledge() == []
    idle = pipeline.idle("no_input")
    assert (idle.decision.level, idle.decision.clear_m, idle.blind_for) == ("brake", 0, "no_input")
    with structlog.testing.capture_logs() as lines:
        assert pipeline.acknowledge(idle_s=2) == [intruder(results[-1]).id]
    assert [line["event"] for line in lines] == ["acknowledged"]
    assert pipeline.idle("no_input").decision.level == "blind"


def test_a_cloud_without_coordinates_names_what_it_has():
    with pytest.raises(InputError, match="range, azimuth"):
        Cloud(np.zeros(3, [("range", "f4"), ("azimuth", "f4")]))


def test_the_manual_names_every_field_and_reason():
    manual = (Path(__file__).parents[2] / "docs" / "result.md").read_text()
    result = after(clouds(50))[1][-1].to_dict()
    parts = [result, result["tracks"][0], *(result[name] for name in ("decision", "plane", "axis", "motion"))]
    assert [word for part in (*parts, REASONS) for word in part if f"`{word}`" not in manual] == []
