"""Nothing is excused until it is approved, and then only while it looks as it was learned."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from railsight.pipeline import Line, Pipeline
from railsight.pipeline.learning import learn
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle, Scenario, Sensor, Stretch

POST = Obstacle(kind="box", at_m=90, offset_m=1.15, size_m=(0.15, 0.15, 1.9))
BESIDE_THE_POST = Obstacle(at_m=90, offset_m=0.65)
ADULT = Obstacle(at_m=120, offset_m=-0.3)
CHILD = ADULT.model_copy(update={"size_m": (0.25, 0.35, 1.2)})
CRATE = Obstacle(kind="box", at_m=135, size_m=(0.4, 0.6, 1.3))
BUFFERS = Obstacle(kind="box", at_m=160, size_m=(0.5, 2.4, 1.1))
END_WALL = Obstacle(kind="box", at_m=164, size_m=(0.3, 4.8, 4.0))
RIDE = Scenario(
    seed=4,
    duration_s=11,
    speeds=[(0, 20), (4.6, 20), (11, 0)],  # it stops 4 m before the buffers
    sensor=Sensor(model="small"),
    line=[Stretch(cabinets=0.1)],
    obstacles=[POST, BESIDE_THE_POST, ADULT, CRATE, BUFFERS, END_WALL],
)
CONFIG = settings_for(RIDE)
GRADIENT_PERCENT, GRADIENT_FROM_M = -2.5, 100


@cache
def learned():
    """Each frame names its gradient, from some place on."""
    clouds = (
        replace(cloud, gradient_percent=GRADIENT_PERCENT if truth.at_m > GRADIENT_FROM_M else None)
        for cloud, truth in simulate(RIDE)
    )
    return Line.from_bytes(learn(clouds, CONFIG).line.to_bytes())


def fixture_of(obstacle):
    """Chainages count from where the ride's speed was found, which is a few metres after its start."""
    (fixture,) = (
        one
        for one in learned().fixture_reports()
        if 0 < obstacle.at_m - one.chainage_m < 6 and abs(one.voxels_m[:, 1].mean() - obstacle.offset_m) < 0.15
    )
    return fixture


def follow(line, obstacles, **changes):
    """Each result, with the true chainage. It is another train, whose sensor is higher."""
    ride = RIDE.but(**{"obstacles": obstacles, "speeds": [(0, 20)], "duration_s": 4.5} | changes)
    pipeline = Pipeline(CONFIG, line=line)
    return [(pipeline.step(cloud), truth.at_m) for cloud, truth in simulate(ride.with_sensor(height_m=1.7))]


def intruders_m(result, at_m):
    assert result.line
    return [round(at_m + track.distance_m) for track in result.tracks if track.intrudes]


def test_a_person_beside_a_post_is_a_fixture_of_their_own_and_is_flagged():
    assert len(learned().fixture_reports()) == 5  # the wall behind the buffers is no part of the line
    assert [fixture_of(one).could_hold_person for one in (POST, BESIDE_THE_POST, ADULT)] == [False, True, True]
    post_only = learned().with_approved([fixture_of(POST).number])
    assert intruders_m(*follow(post_only, [POST], duration_s=4.1)[-1]) == []
    assert intruders_m(*follow(post_only, [POST, BESIDE_THE_POST], duration_s=4.1)[-1]) == [90]


def test_a_fixture_alarms_until_it_is_approved():
    assert learned().has_unapproved_fixtures and not learned().with_approved().has_unapproved_fixtures
    assert intruders_m(*follow(learned(), [ADULT])[-1]) == [120]
    assert intruders_m(*follow(learned().with_approved(), [ADULT])[-1]) == []


def test_a_child_where_an_approved_adult_shape_stood_brakes():
    results = follow(learned().with_approved(), [CHILD])
    assert {(result.decision.level, *intruders_m(result, at_m)) for result, at_m in results if at_m > 70} == {
        ("brake", 120)
    }


def test_the_slit_between_two_legs_is_not_learned_as_solid():
    adult = learned().fixtures.where(learned().fixtures.number == fixture_of(ADULT).number)
    up_m = adult.place_m[:, 2]
    assert adult.inset_m[up_m < 0.6].max() < 0.1 < adult.inset_m[up_m > 1].max()


def test_a_person_who_juts_out_of_a_fixture_is_reported_whole():
    result, at_m = follow(learned().with_approved(), [CRATE, Obstacle(at_m=134.8)], duration_s=5.5)[-1]
    (person,) = (track for track in result.tracks if track.intrudes)
    assert at_m + person.distance_m == pytest.approx(135, abs=0.5) and person.size[2] > 1.5


def test_a_fixture_is_shown_among_its_surroundings():
    around_m = fixture_of(POST).surroundings_m
    assert np.abs(around_m[:, 0]).max() < 4 and around_m[:, 2].max() > 3.5  # the tunnel's roof
    assert around_m[:, 1].min() < -2 and around_m[:, 1].max() > 2  # and its walls


def test_only_approved_buffers_end_the_track():
    buffers = fixture_of(BUFFERS)
    assert [one.number for one in learned().fixture_reports() if one.ends_track] == [buffers.number]
    assert learned().end_m("main") is None
    assert learned().with_approved().without_fixtures([buffers.number]).end_m("main") is None
    end_m = learned().with_approved([buffers.number]).end_m("main")
    assert end_m - fixture_of(POST).chainage_m == pytest.approx(BUFFERS.at_m - POST.at_m, abs=0.5)


def test_a_ride_that_ends_before_a_person_merely_stops():
    ride = RIDE.but(obstacles=[Obstacle(at_m=85)], speeds=[(0, 20)], duration_s=4)
    line = learn((cloud for cloud, _ in simulate(ride)), CONFIG).line.with_approved()
    assert line.end_m("main") is None and len(line.metres.turns) < 80 and not line.fixture_reports()


def test_the_place_is_kept_right_up_to_the_buffers():
    line = learned().with_approved()
    results = follow(line, [BUFFERS, END_WALL], speeds=[(0, 20), (4.8, 20), (11, 0)], duration_s=12)
    run_in = [(result, at_m) for result, at_m in results if at_m > 100]
    assert run_in[-1][1] == pytest.approx(BUFFERS.at_m - 2, abs=0.2)
    for result, at_m in run_in:
        assert line.end_m("main") - result.line.chainage_m == pytest.approx(BUFFERS.at_m - at_m, abs=0.5)
        assert intruders_m(result, at_m) == []


def test_the_gradient_is_learned_where_the_ride_had_one():
    gradient_percent = learned().metres.gradient_percent
    assert gradient_percent[GRADIENT_FROM_M:] == pytest.approx(GRADIENT_PERCENT)
    assert np.isnan(gradient_percent[: GRADIENT_FROM_M - 10]).all()
