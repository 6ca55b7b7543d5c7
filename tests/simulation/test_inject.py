"""An injected person must come out as the simulator's own person does, at the same place."""

from dataclasses import replace

import numpy as np
import pytest

from railsight.pipeline import Pipeline
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.inject import Site, inject, site_at, standing, survey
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


def surveyed(scenario, lost=()):
    """With the truth of each frame. The frames in `lost` hold no returns."""
    clouds, truths = zip(*simulate(scenario), strict=True)
    clouds = [replace(cloud, points=cloud.points[:0]) if k in lost else cloud for k, cloud in enumerate(clouds)]
    return survey(clouds, Pipeline(settings_for(scenario))), truths


def errors_m(ride, truths, at_m):
    """By frame: how far the site that lies at this true chainage is from the true centre line."""
    last = len(truths) - 1
    site = site_at(ride, ride.run_m[last] + at_m - truths[last].at_m)
    errors = {}
    for frame, (distance_m, place) in site.places.items():
        x, y, z = np.array(truths[frame].axis[:21]).T
        assert distance_m == pytest.approx(at_m - truths[frame].at_m, abs=0.5)
        errors[frame] = np.hypot(place[1, 3] - np.interp(place[0, 3], x, y), place[2, 3] - np.interp(place[0, 3], x, z))
    return errors


def test_the_place_follows_the_track_as_driven():
    ride, truths = surveyed(CURVE)
    errors = errors_m(ride, truths, 90)
    assert truths[0].axis[18][1] < -3  # round the curve
    assert min(errors) < 5 and max(errors) == 42 and max(errors.values()) < 0.1


def test_a_short_loss_of_the_track_is_bridged_and_a_long_one_ends_the_path():
    errors = errors_m(*surveyed(CURVE, lost={*range(5, 17), 30, 31}), 90)
    assert list(errors) == list(range(min(errors), 43)) and 17 <= min(errors) < 25
    assert max(errors.values()) < 0.15


def test_on_a_road_the_path_follows_the_scans():
    street = CURVE.but(speeds=[(0, 10)], duration_s=5, line=[Stretch(shape="street", radius_m=80)])
    ride, truths = surveyed(street)
    assert truths[0].axis[9][1] > 8
    assert max(errors_m(ride, truths, 45).values()) < 0.5


def test_the_lead_in_covers_a_sensor_that_sees_450_m():
    ride, _ = surveyed(STRAIGHT)
    (course,) = ride.courses
    frames = np.arange(601)  # a metre apart, on straight track
    poses, centre = np.tile(np.eye(4), (601, 1, 1)), np.tile(np.eye(4, 3, -1), (601, 1, 1))
    poses[:, 0, 3] = centre[:, 0, 0] = frames
    long_course = replace(course, frame=frames, run_m=frames * 1.0, poses=poses, centre=centre)
    site = site_at(replace(ride, courses=[long_course], run_m=frames * 1.0, farthest_m=450.0), None)
    distance_m, place = site.places[min(site.places)]
    assert distance_m > 480 and place[:3, 3] == pytest.approx([distance_m, 0, 0])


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
