from dataclasses import replace

import numpy as np
import pytest

from railsight.pipeline import Cloud, Config, InputError, Pipeline
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle, Stretch
from tests.pipeline.drives import drive, person
from tests.recordings import files
from tests.service.commissioning import mounts

SHORT = drive(duration_s=0.8, obstacles=[person(45)])


def last(scenario, change=lambda cloud: cloud, **tables):
    pipeline = Pipeline(settings_for(scenario).but(**tables))
    return [pipeline.step(change(cloud)) for cloud, _ in simulate(scenario)][-1]


# 102 lies on its side, so that a cell holds several rays; 126 is low, and sees only the rails' inner faces.
@pytest.mark.parametrize("seed", [102, 126])
def test_a_random_mount_is_commissioned_from_an_empty_ride(seed):
    assert mounts.trial(seed) == mounts.WORKS


def test_an_inverted_sensor_is_blind_names_its_cause_and_works_once_that_is_set():
    inverted = SHORT.with_sensor(roll_deg=180)
    assert "upside down" in last(inverted).hint
    assert last(inverted, sensor={"rotation_deg": (180.0, 0.0, 0.0)}).decision.level == "brake"


def test_a_coupler_is_no_intruder_once_the_nose_is_set():
    coupled = SHORT.but(obstacles=[]).with_sensor(nose_m=3.0)
    assert [last(coupled, vehicle={"nose_m": nose_m}).decision.level for nose_m in (0.0, 3.2)] == ["brake", "clear"]


@pytest.mark.parametrize(("offset_m", "level"), [(1.7, "brake"), (-1.7, "clear")])
def test_the_envelopes_sides_may_differ(offset_m, level):
    sides = {"height_m": (0.3, 2.0), "left_m": (1.8, 1.8), "right_m": (1.2, 1.2)}
    assert (
        last(
            drive(Stretch(shape="open", fittings=False), obstacles=[person(45, offset_m=offset_m)]), envelope=sides
        ).decision.level
        == level
    )


@pytest.mark.parametrize(
    ("throw_m2", "radius_m", "level"), [(0.0, 200, "clear"), (90.0, 200, "brake"), (90.0, 0, "clear")]
)
def test_the_envelope_widens_in_a_curve(throw_m2, radius_m, level):
    post = Obstacle(kind="box", at_m=45, offset_m=-1.65, base_m=0.8, size_m=(0.2, 0.2, 1.0))
    scenario = drive(Stretch(shape="open", radius_m=radius_m), duration_s=1.2, obstacles=[post])
    assert last(scenario, envelope={"throw_m2": throw_m2}).decision.level == level


def test_points_at_the_greatest_range_are_no_wall():
    def filled(cloud):
        points = cloud.points.copy()
        sky = np.flatnonzero((points["z"] > 0) & (points["y"] < -30))
        scale = 120 / np.linalg.norm(files.table(points[sky], "xyz"), axis=1)
        for name in "xyz":
            points[name][sky] *= scale
        return replace(cloud, points=points)

    result = last(SHORT.but(obstacles=[]), filled)
    assert not any(track.intrudes for track in result.tracks) and result.decision.clear_m < 120


@pytest.mark.parametrize("shape", [(-1, 3), (-1, 4), (128, -1, 4)])
def test_the_library_takes_plain_arrays(shape):
    def plain(cloud):
        return Cloud(files.table(cloud.points)[:, : shape[-1]].reshape(shape), cloud.stamp)

    assert last(SHORT, plain).decision.level == "brake"


@pytest.mark.parametrize(
    "wrong",
    [
        lambda: Pipeline().step(np.zeros((9, 5))),
        lambda: Pipeline().step("a.pcd"),
        lambda: Pipeline({}),
        lambda: Config(track=1),
        lambda: Pipeline(line="a"),
    ],
)
def test_wrong_arguments_raise_input_error(wrong):
    with pytest.raises(InputError):
        wrong()
