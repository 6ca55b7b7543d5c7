"""Lines that are learned from one train's rides, and followed by another's."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from railsight.pipeline import InputError, Line, Pipeline
from railsight.pipeline.learning import learn
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Fault, Flaws, Obstacle, Scenario, Sensor, Stretch
from railsight.simulation.scoring import Scorer
from railsight.stages.line import line_file
from railsight.stages.line.fit import fit_line
from tests.pipeline.drives import faults, person

pytestmark = pytest.mark.slow  # the rides take a full-sized sensor

HALL = Stretch(length_m=130, shape="box", neighbour_m=4.1)
BEFORE = Stretch(length_m=70), Stretch(length_m=70, shape="horseshoe")
STRAIGHT_ON = *BEFORE, HALL.model_copy(update={"switch": "facing"}), HALL
CROSSING_OVER = *BEFORE, HALL.model_copy(update={"switch": "diverging"}), HALL.model_copy(update={"neighbour_m": -4.1})
POST = Obstacle(kind="box", at_m=110, offset_m=1.15, size_m=(0.15, 0.15, 1.9))
WEEDS = [Obstacle(kind="box", at_m=130 + k / 10, offset_m=k % 5 / 8, size_m=(0.03, 0.03, 0.4)) for k in range(8)]
RIDE = Scenario(
    seed=3, duration_s=21, speeds=[(0, 15)], line=STRAIGHT_ON, obstacles=[POST, *WEEDS], flaws=Flaws(wander_m=0.08)
)
CONFIG = settings_for(RIDE)
OTHER_TRAIN = Sensor(height_m=1.9, offset_m=-0.3, roll_deg=2, pitch_deg=0.7, yaw_deg=-1)
LATER_RIDE = RIDE.but(sensor=OTHER_TRAIN, start_m=30, duration_s=5, speeds=[(0, 11)])


def clouds(scenario):
    return (cloud for cloud, _ in simulate(scenario))


@cache
def learned():
    return learn(clouds(RIDE), CONFIG).line.with_approved()


@cache
def with_both_routes():
    return learn(clouds(RIDE.but(line=CROSSING_OVER, speeds=[(0, 12)], duration_s=27)), CONFIG, learned(), "loop").line


def follow(learned_line, **changes):
    """Each result, with the true chainage."""
    pipeline = Pipeline(CONFIG, line=learned_line)
    return [(pipeline.step(cloud), truth.at_m) for cloud, truth in simulate(LATER_RIDE.but(**changes))]


def intruders_m(result, at_m):
    return [at_m + track.distance_m for track in result.tracks if track.intrudes]


def test_the_place_is_found_and_kept_through_a_stop_reversing_and_a_gap():
    speeds, gap = (
        [(0, 12), (4, 12), (8, 0), (9, 0), (11, -4), (12, -4), (15, 8)],
        Fault(kind="gap", during_s=(15, 16.5)),
    )
    results = follow(learned(), speeds=speeds, duration_s=19, faults=[gap])
    errors_m = [result.line.chainage_m - at_m for result, at_m in results if result.line]
    assert all(result.line for result, _ in results[45:150] + results[-10:])
    assert np.ptp(errors_m) < 1 and abs(np.median(errors_m)) < 4  # it counts from where the ride's speed was found


def test_fixtures_are_listed_and_raise_no_alarm():
    post, weeds, *_ = learned().fixture_reports()
    assert (weeds.chainage_m - post.chainage_m, post.voxels_m[:, 2].max()) == pytest.approx((20, 1.9), abs=0.4)
    assert intruders_m(*follow(None)[-1])
    assert {result.decision.level for result, _ in follow(learned(), duration_s=8)[-30:]} == {"clear"}
    assert intruders_m(*follow(learned().without_fixtures([post.number]))[-1]) == pytest.approx([110], abs=1)


def test_a_fixture_that_braked_before_the_place_was_found_lets_go_once_it_is():
    results = follow(learned())
    first = next(k for k, (result, _) in enumerate(results) if result.line)
    assert intruders_m(*results[first - 1])[0] == pytest.approx(110, abs=1)
    assert {result.decision.level for result, _ in results[first + 10 :]} == {"clear"}


@pytest.mark.parametrize(
    "more",
    [
        person(109.7, offset_m=0.9),
        Obstacle(kind="box", at_m=130.1, offset_m=0.25, size_m=(0.5, 0.5, 0.8)),
        Obstacle(kind="box", at_m=130.1, offset_m=0.25, size_m=(0.6, 0.6, 0.35)),
    ],
    ids=["against the post", "crouching in the weeds", "no larger than the weeds, but solid"],
)
def test_more_than_was_learned_is_an_intruder(more):
    result, at_m = follow(learned(), duration_s=6.5, obstacles=[*RIDE.obstacles, more])[-1]
    assert result.line and intruders_m(result, at_m) == pytest.approx([more.at_m], abs=1)


def test_a_second_ride_refines_the_route_and_unlearns_what_it_did_not_see():
    again = RIDE.but(
        sensor=OTHER_TRAIN, obstacles=[POST, person(90, offset_m=1.2)], start_m=-40, speeds=[(0, 20)], duration_s=11
    )
    line, ((name, _),) = learn(clouds(again), CONFIG, learned())
    (route,), (post,) = line.routes, line.fixture_reports()
    assert (name, route.start_m, line.metres.rides.max()) == ("main", pytest.approx(-40, abs=4), 2)
    assert (post.number, post.chainage_m) == learned().fixture_reports()[0][:3:2]


def test_on_another_line_the_results_are_those_without_one():
    other = {
        "seed": 4,
        "line": [Stretch(length_m=110), Stretch(radius_m=500)],
        "obstacles": [person(110, offset_m=1.1)],
    }
    assert [result.decision for result, _ in follow(learned(), **other)] == [
        r.decision for r, _ in follow(None, **other)
    ]


def test_a_person_past_a_switch_counts_by_the_route_that_is_set():
    reasons = {"loop": "intruder_far", None: "other_route", "main": "free", "typo": "other_route"}
    pipelines = {route: Pipeline(CONFIG, line=with_both_routes()) for route in reasons}
    ahead = LATER_RIDE.but(line=CROSSING_OVER, start_m=70, obstacles=[*RIDE.obstacles, person(250)], duration_s=7)
    for cloud, truth in simulate(ahead):
        results = {route: pipeline.step(replace(cloud, route=route)) for route, pipeline in pipelines.items()}
        person_m = 250 - truth.at_m
    assert {route: result.decision.reason for route, result in results.items()} == reasons
    assert [route for route, result in results.items() if "route_unknown" in result.warnings] == ["typo"]
    assert [route for route, result in results.items() if result.decision.clear_m >= person_m + 1] == ["main"]


def test_the_route_that_is_taken_is_followed_and_its_intruder_kept():
    ahead = {"line": CROSSING_OVER, "start_m": 100, "obstacles": [*RIDE.obstacles, person(270)], "duration_s": 12}
    results = [result for result, _ in follow(with_both_routes(), **ahead)]
    assert "clear" not in {result.decision.level for result in results[40:]}
    assert (results[-1].line.route, results[-1].decision.level) == ("loop", "brake")
    assert len(with_both_routes().metres.turns) < sum(len(route.metres) for route in with_both_routes().routes) - 80


def test_a_route_over_a_switch_is_kept_although_the_straight_road_is_seen_farther(monkeypatch):
    def unsure_fit(*arguments):
        fit = fit_line(*arguments)
        return replace(fit, axis=replace(fit.axis, trusted_m=min(fit.axis.trusted_m, 70)))

    monkeypatch.setattr("railsight.stages.line.locator.fit_line", unsure_fit)
    short_ride = RIDE.but(line=CROSSING_OVER, speeds=[(0, 12)], duration_s=22).with_sensor(model="small")
    later = {
        "line": CROSSING_OVER,
        "start_m": 60,
        "duration_s": 8,
        "sensor": OTHER_TRAIN.model_copy(update={"model": "small"}),
    }
    results = follow(learn(clouds(short_ride), CONFIG).line, **later)
    assert all(result.line for result, _ in results[-30:])


def test_a_learned_switch_raises_no_alarm_on_the_wall_that_ends_its_straight_road():
    trap = *BEFORE, Stretch(length_m=90), CROSSING_OVER[2], Stretch(shape="box")
    ride = RIDE.but(line=trap, obstacles=[], speeds=[(0, 14)], duration_s=32)
    pipeline = Pipeline(CONFIG, line=learn(clouds(ride), CONFIG).line)
    scorer = Scorer("trap", CONFIG.braking)
    for cloud, truth in simulate(ride.but(sensor=OTHER_TRAIN, start_m=10, speeds=[(0, 12)], duration_s=28)):
        result = pipeline.step(cloud)
        if truth.at_m > 90:  # the place has been found
            scorer.add(result, truth)
    assert faults(scorer.finish()) == {}


def test_a_ride_that_leaves_its_named_route_is_refused():
    with pytest.raises(InputError, match="does not keep to the route 'main'"):
        learn(clouds(RIDE.but(line=CROSSING_OVER, start_m=40, duration_s=16)), CONFIG, learned(), "main")


def test_a_ride_with_no_speed_is_refused():
    bare = Stretch(lining_pitch_m=0, fittings=False, floor="flush")
    with pytest.raises(InputError, match="no usable speed"):
        learn(clouds(Scenario(duration_s=1, line=[bare]).with_sensor(model="small")), CONFIG)


def test_the_file_is_small_and_comes_back_whole(tmp_path):
    (tmp_path / "a").write_bytes(content := with_both_routes().to_bytes())
    assert Line.load(tmp_path / "a").digest == Line.from_bytes(content).digest == with_both_routes().digest
    assert len(content) < 1000 * len(with_both_routes().metres.turns)


def test_a_damaged_newer_or_unfitting_file_names_its_cause(tmp_path, monkeypatch):
    content, rng = learned().to_bytes(), np.random.default_rng(0)
    with monkeypatch.context() as newer:
        newer.setattr(line_file, "VERSION", 3)
        cases = [
            (learned().to_bytes(), "version 3, newer"),
            (content[:-50], "damaged"),
            (b"", "damaged"),
            (b"a,b", "no line file"),
        ]
    endless = replace(learned(), routes=(learned().routes[0]._replace(metres=np.zeros(200_001, np.int64)),))
    with monkeypatch.context() as larger:
        larger.setattr(line_file, "LONGEST_M", 300_000)
        cases += [(endless.to_bytes(), "more than 200 km")]
    cases += [
        (content[:at] + bytes(20) + content[at + 20 :], "damaged") for at in rng.integers(500, len(content) - 3000, 20)
    ]
    for data, cause in cases:
        (tmp_path / "a").write_bytes(data)
        with pytest.raises(InputError, match=cause):
            Line.load(tmp_path / "a")
    with pytest.raises(InputError, match=r"learned with a gauge of 1\.52 m"):
        Pipeline(CONFIG.but(track={"gauge_m": 1.435}), line=learned())
