"""An injected person must come out as the simulator's own person does, at the same place."""

from dataclasses import replace

import numpy as np
import pytest

from railsight.pipeline import Result
from railsight.pipeline.result import AxisReport, MotionReport
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.inject import Site, inject, standing
from railsight.simulation.retrace import fixes, retrace
from railsight.simulation.scenario import Obstacle, Scenario, Sensor, Stretch
from railsight.stages.layout.facing import facings
from railsight.stages.layout.learning import LayoutLearner

AT_M = 100.0
PERSON = standing("person", None, 0.3, 0.15, rails=True).model_copy(update={"at_m": AT_M})
CURVE = Scenario(
    duration_s=4.8,
    speeds=((0, 20),),
    sensor=Sensor(model="small", offset_m=0.3, roll_deg=2, pitch_deg=-0.7, yaw_deg=1),
    line=(Stretch(length_m=40), Stretch(radius_m=-400, grade_percent=3)),
)
STRAIGHT = CURVE.but(line=[Stretch()], duration_s=1.5)


def reported(truth):
    """What a pipeline would say whose near axis is right, and whose far axis is metres off."""
    points = [(x, y + 3 * (x > 32), z) for x, y, z in truth.axis]
    axis = AxisReport("walls", points, roll_deg=list(truth.roll_deg))
    return replace(Result.blind("", backend="cpu", stamp=truth.stamp), axis=axis, motion=MotionReport(truth.speed_mps))


@pytest.fixture(scope="module")
def curve():
    return [truth for _, truth in simulate(CURVE.but(obstacles=[PERSON]))]


def errors_m(places, truths):
    centre = np.array([0.15, 0.3, PERSON.base_m + 1.75 / 2, 1])
    return [np.linalg.norm((place @ centre)[:3] - truths[k].objects[0].position) for k, (_, place) in places.items()]


def test_the_place_follows_the_track_as_driven_and_not_the_far_axis(curve):
    places = retrace(list(fixes(map(reported, curve))), AT_M, 300)
    assert curve[0].objects[0].position[1] < -5
    assert sorted(places) == list(range(48))
    assert places[0][0] == pytest.approx(AT_M)
    assert max(errors_m(places, curve)) < 0.1


def test_a_short_loss_of_speed_is_bridged_and_a_long_one_ends_the_path(curve):
    lost = {*range(5, 15), 30, 31}
    results = [replace(reported(t), motion=MotionReport()) if k in lost else reported(t) for k, t in enumerate(curve)]
    path = list(fixes(results))
    places = retrace(path, path[-1].run_m + AT_M - curve[-1].at_m, 300)
    assert sorted(places) == list(range(15, 48))
    assert max(errors_m(places, curve)) < 0.1


def test_on_a_road_the_path_follows_the_yaw_rate():
    road = AxisReport("path", [(5.0 * index, 0.0, -1.7) for index in range(5)])
    results = [
        replace(
            Result.blind("", backend="cpu", stamp=1 + k / 10), axis=road, motion=MotionReport(10, 0, np.degrees(0.2))
        )
        for k in range(31)
    ]
    _, place = retrace(list(fixes(results)), 30.0, 300)[0]
    assert place[:3, 3] == pytest.approx([50 * np.sin(0.6), 50 * (1 - np.cos(0.6)), -1.7], abs=0.01)


def injected(scenario, clouds, truths):
    config = settings_for(scenario)
    learner = LayoutLearner(config.sensor, "-y")
    layout = [learner.update(cloud) for cloud in clouds][-1]
    places = {
        frame: (AT_M - truth.at_m, np.vstack([np.column_stack([basis(truth), truth.axis[20 - frame]]), (0, 0, 0, 1)]))
        for frame, truth in enumerate(truths)
    }
    return list(inject(clouds, Site(AT_M, places, layout, facings(config.sensor, None)[0], 200.0), PERSON, config))


def basis(truth):
    ahead = np.subtract(truth.axis[1], truth.axis[0]) / 5
    left = np.array([-ahead[1], ahead[0], np.sin(np.radians(truth.roll_deg[0]))])
    left -= (left @ ahead) * ahead
    axes = np.column_stack([ahead, left, np.cross(ahead, left)])
    return axes / np.linalg.norm(axes, axis=0)


def ranges_m(cloud):
    return np.linalg.norm([cloud.points[name] for name in "xyz"], axis=0)


@pytest.mark.parametrize("returns_only", [False, True])
def test_it_gives_the_returns_of_a_real_person_even_where_the_rays_had_met_nothing(returns_only):
    scenario = STRAIGHT.but(speeds=[(0, 50)]).with_sensor(model="pandar128")  # 5 m a frame, as the true axis is
    clouds, truths = zip(*simulate(scenario), strict=True)
    if returns_only:
        clouds = [replace(cloud, points=cloud.points[ranges_m(cloud) > 0]) for cloud in clouds]
    real = [truth.objects[0] for _, truth in simulate(scenario.but(obstacles=[PERSON]))]
    made = injected(scenario, clouds, truths)

    for frames in (slice(0, 5), slice(5, 15)):
        expected = sum(thing.returns for thing in real[frames])
        assert sum(truth.objects[0].returns for _, truth in made[frames]) == pytest.approx(expected, rel=0.15)
    for before, (after, truth), thing in zip(clouds, made, real, strict=True):
        assert truth.objects[0].position == pytest.approx(thing.position, abs=0.02)
        assert after.points.dtype == before.points.dtype
        assert len(after.points) == len(before.points) or returns_only
        changed = after.points[: len(before.points)] != before.points
        new_m = ranges_m(after)[: len(changed)][changed]
        assert new_m[new_m > 0] == pytest.approx(thing.distance_m, abs=0.5)
        assert not ((ranges_m(before)[changed] > 0) & (ranges_m(before)[changed] < thing.distance_m)).any()


def test_what_stands_in_front_hides_it():
    wall = Obstacle(kind="box", at_m=60, size_m=(0.5, 9, 7), base_m=-1, reflectivity=0.8)
    scenario = STRAIGHT.but(speeds=[(0, 50)], duration_s=0.6, obstacles=[wall])
    clouds, truths = zip(*simulate(scenario), strict=True)
    for before, (after, truth) in zip(clouds, injected(scenario, clouds, truths), strict=True):
        assert truth.objects[0].returns == 0
        assert after.points.tobytes() == before.points.tobytes()
