"""A ride with no truth, judged by where the train then went."""

from dataclasses import replace

import numpy as np
import pytest

from railsight.pipeline import Pipeline
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.figures import drive_text, figures, figures_text
from railsight.simulation.hindsight import Hindsight
from railsight.simulation.scenario import Obstacle, Scenario, Sensor, Stretch
from railsight.simulation.scoring import Scorer, score_drive

WALKER = Obstacle(at_m=110, left_mps=2, moves_s=(2.5, 3.7))
RIDE = Scenario(
    seed=2,
    duration_s=8,
    speeds=[(0, 20)],
    sensor=Sensor(model="small", offset_m=0.3, yaw_deg=1),
    line=[Stretch(length_m=60, cabinets=0.05), Stretch(radius_m=900, grade_percent=2, cabinets=0.05)],
    obstacles=[WALKER, Obstacle(at_m=175)],
)


def bent(left_m):
    """The axis is right for 30 m, and then so far off at 80 m."""

    def spoil(result):
        points = [(x, y + left_m * (max(x - 30, 0) / 50) ** 2, z) for x, y, z in result.axis.points]
        return replace(result, axis=replace(result.axis, points=points))

    return spoil


def aside(result):
    moved = [replace(track, position=tuple(np.add(track.position, (0, 3, 0)))) for track in result.tracks]
    return replace(result, tracks=moved)


@pytest.fixture(scope="module")
def scores():
    """One run of the pipeline, whose results are judged against the truth and, spoilt in each way, in hindsight."""
    pipeline = Pipeline(settings_for(RIDE))
    spoils = {"plain": bent(0), "bent": bent(0.4), "lost": bent(2), "aside": aside}
    judges = {name: (Scorer(name, pipeline.config.braking), Hindsight(pipeline)) for name in spoils}
    true = Scorer("true", pipeline.config.braking)
    for cloud, truth in simulate(RIDE):
        result = pipeline.step(cloud)
        true.add(result, truth.model_copy(update={"objects": ()}))
        for name, (scorer, hindsight) in judges.items():
            scorer.add(result, None)
            hindsight.add(spoils[name](result))
    return {"true": true.finish()} | {name: one.finish(other.finish()) for name, (one, other) in judges.items()}


def test_the_axis_error_is_about_the_true_one(scores):
    true, found = (figures([scores[name]]) for name in ("true", "plain"))
    true_m, found_m = true["axis_error_p90_m"]["80"], found["axis_error_p90_m"]["80"]
    assert true_m / 2 <= found_m <= true_m + 0.05
    assert found["axis_within_2_sigma"]["80"] > 0.9
    assert 0.02 < found["hindsight"]["own_sigma_m"]["80"] < 0.1
    assert (found["axis_error_p90_m"]["160"], found["hindsight"]["strayed_frames"]) == (None, 0)


def test_an_error_that_is_planted_in_the_far_axis_is_found(scores):
    found = figures([scores["bent"]])
    assert found["axis_error_p90_m"]["80"] == pytest.approx(0.4, abs=0.1)
    assert found["axis_within_2_sigma"]["80"] < 0.1


def test_the_frames_whose_clear_m_ran_off_the_track_are_listed(scores):
    assert set(range(5, 12)) <= set(scores["lost"].hindsight.strayed_frames)
    assert "clear where the train did not go in frames" in drive_text(scores["lost"])


def test_each_alarm_says_whether_the_train_then_passed_through(scores):
    assert [alarm.passed_through for alarm in scores["plain"].hindsight.alarms] == [True, None]
    beside, _ = scores["aside"].hindsight.alarms
    assert beside.passed_through is False and beside.gap_m == pytest.approx(1.5, abs=0.4)


def test_a_ride_with_no_speed_gives_no_figure():
    bare = RIDE.but(duration_s=1, line=[Stretch(lining_pitch_m=0, fittings=False, floor="flush")], obstacles=[])
    total = figures([score_drive("bare", ((cloud, None) for cloud, _ in simulate(bare)), Pipeline(settings_for(bare)))])
    assert set(total["axis_error_p90_m"].values()) == {None} and total["hindsight"]["strayed_frames"] is None
    assert "Not measured      at 40, 80, 120, 160 m" in figures_text(total)
