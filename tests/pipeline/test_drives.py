"""Regression drives: the main cases, each a few seconds long, against the simulator's truth."""

import numpy as np
import pytest

from railsight.pipeline import Config, Pipeline
from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Fault, Flaws, Haze, Obstacle, Stretch
from tests.pipeline.drives import drive, faults, intruder, person, run

CURVE = Stretch(length_m=40), Stretch(radius_m=350, grade_percent=2)

EMPTY = {
    "curve": drive(*CURVE),
    "station": drive(Stretch(length_m=60), Stretch(length_m=100, shape="box", platform="left"), Stretch()),
    "gate": drive(Stretch(length_m=140, gate=True), Stretch()),
    "flush rails": drive(Stretch(shape="box", floor="flush")),
    "tunnel mouth": drive(Stretch(length_m=70, shape="horseshoe"), Stretch(shape="open")),
    "open curve": drive(Stretch(shape="open", radius_m=-500, neighbour_m=4.1)),
    "dust": drive(hazes=[Haze(at_m=45, density_per_m=0.02)]),
    "metre gauge": drive(*CURVE, gauge_m=1.0),
    "bystander": drive(Stretch(shape="box", platform="right"), obstacles=[person(50, offset_m=-2.1, base_m=1.1)]),
}

OBSTRUCTED = {
    "far person": drive(obstacles=[person(180)]),
    "person in a curve": drive(*CURVE, obstacles=[person(75, offset_m=-0.6)]),
    "person in the open": drive(Stretch(shape="open"), obstacles=[person(80)]),
    "person in dust": drive(hazes=[Haze(at_m=55, density_per_m=0.02)], obstacles=[person(60)]),
    "lying person": drive(obstacles=[Obstacle(kind="box", at_m=70, size_m=(0.45, 1.7, 0.28))]),
    "small box": drive(obstacles=[Obstacle(kind="box", at_m=60, size_m=(0.3, 0.3, 0.3))]),
    "cable": drive(obstacles=[Obstacle(kind="cable", at_m=45, size_m=(0.02, 0.02, 2.8), base_m=1.2)]),
    "wall": drive(obstacles=[Obstacle(kind="box", at_m=60, size_m=(0.5, 9, 7), base_m=-1)]),
    "64 rings": drive(obstacles=[person(70)]).with_sensor(model="ring64"),
    "no rings": drive(obstacles=[person(60)]).with_sensor(model="ringless"),
    "shuffled": drive(obstacles=[person(120)]).with_sensor(shuffled=True),
}


@pytest.mark.parametrize("name", EMPTY)
def test_an_empty_line_is_clear(name):
    results, score = run(EMPTY[name])
    assert not faults(score)
    assert score.empty_frames >= 10
    assert not score.not_clear
    assert results[-1].decision.clear_m > 35
    assert results[-1].plane.height_m == pytest.approx(1.3, abs=0.04)
    assert max(score.speed_errors_mps) < 0.2


def test_an_empty_line_in_reverse_is_blind_from_the_first_frame_that_has_a_speed():
    results, score = run(drive(speeds=[(0, -4)]))
    assert faults(score) == {"wrong_level": [0]}  # one frame cannot show which way the train runs
    assert {result.decision.reason for result in results[1:]} == {"reversing"}
    assert results[-1].plane.height_m == pytest.approx(1.3, abs=0.04)
    assert max(score.speed_errors_mps) < 0.2


@pytest.mark.parametrize("name", OBSTRUCTED)
def test_an_intruder_is_held_from_the_first_half_second_under_one_id(name):
    results, score = run(OBSTRUCTED[name])
    (reach,) = score.reaches
    assert not faults(score)
    assert reach.held_m >= reach.limit_m - 7.5
    assert reach.new_ids == 0
    assert results[-1].decision.reason in ("intruder", "intruder_far")


def test_in_a_curved_tunnel_the_axis_is_true_as_far_as_the_sight():
    _, score = run(drive(Stretch(length_m=120), Stretch(radius_m=600, grade_percent=-2)))
    assert np.median(score.clear_over_sight) > 0.9
    assert np.median(score.axis_errors_m[120]) < 0.1


def test_on_the_open_line_the_bed_carries_the_axis_into_a_curve():
    """At 120 m, the track lies 2 to 4 m off the straight."""
    _, score = run(drive(Stretch(shape="open", length_m=70), Stretch(shape="open", radius_m=-700)))
    assert np.median(score.axis_errors_m[120]) < 0.1
    assert np.median(score.axis_errors_m[160]) < 0.25


def test_a_wide_curve_that_begins_where_the_bed_fades_is_followed_late_but_safely():
    _, score = run(drive(Stretch(shape="open", length_m=130), Stretch(shape="open", radius_m=1500)))
    assert not faults(score)
    assert np.median(score.axis_errors_m[120]) < 0.15


def test_a_track_carries_its_speed_over_the_ground_and_time_to_collision():
    results, _ = run(drive(obstacles=[person(90, along_mps=1.5)]))
    track = intruder(results[-1])
    assert track.speed_mps == pytest.approx(1.5, abs=0.3)
    assert track.ttc_s == pytest.approx(track.distance_m / 13.5, rel=0.03)


def test_a_person_who_walks_towards_the_track_gives_caution_before_entering():
    walker = person(70, offset_m=3.4, left_mps=-1.3)
    results, score = run(drive(Stretch(shape="box", neighbour_m=4.1), obstacles=[walker]))
    reasons = [result.decision.reason for result in results]
    assert not faults(score)
    assert reasons[0] == "free"
    assert reasons.index("entering") < reasons.index("intruder")


def test_at_a_facing_switch_only_what_both_routes_share_is_clear():
    def clear_m(switch):
        straight = Stretch(shape="box", neighbour_m=4.1)
        scenario = drive(straight.model_copy(update={"length_m": 120, "switch": switch}), straight, start_m=-10)
        return run(scenario.but(speeds=[(0, 10)]))[0][-1].decision.clear_m

    assert clear_m("facing") < 60 < 120 < clear_m("trailing")


def through_a_crossover(neighbour_m, **changes):
    """The toe is 30 m from the start."""
    hall = Stretch(length_m=120, shape="box", neighbour_m=neighbour_m, switch="diverging")
    return run(drive(hall, Stretch(shape="box", neighbour_m=-neighbour_m), start_m=0, **changes))


def test_a_crossover_that_is_taken_raises_no_alarm_on_the_wall_ahead():
    results, score = through_a_crossover(-4.3, duration_s=8, speeds=[(0, 13)])
    assert faults(score) in ({}, {"unsafe_clear": [0]})  # a switch is believed once two frames have shown it
    assert results[-1].decision.clear_m > 100


@pytest.mark.parametrize("neighbour_m", [-4.0, 4.0])
def test_a_person_on_the_other_route_gives_caution_and_then_brake_once_the_train_takes_it(neighbour_m):
    results, _ = through_a_crossover(neighbour_m, duration_s=4.8, speeds=[(0, 10)], obstacles=[person(60)])
    before_the_toe, past_it = results[10:30], results[-2:]
    assert {result.decision.reason for result in before_the_toe} == {"other_route"}
    assert {result.decision.level for result in past_it} == {"brake"}
    assert results[-1].decision.clear_m == pytest.approx(13, abs=1)


def test_an_intruder_on_the_road_not_taken_is_dropped_with_that_road():
    results, _ = through_a_crossover(4.0, duration_s=5, speeds=[(0, 10)], obstacles=[person(100, offset_m=-4.0)])
    assert results[25].decision.reason.startswith("intruder")
    assert {result.decision.level for result in results[46:]} == {"clear"}


def test_without_rails_a_person_on_a_tight_turn_is_found_and_the_road_is_clear():
    street = Config.from_toml("sensor.forward = '-y'\ntrack.rails = false")
    turn = Stretch(shape="box", width_m=9, floor="flush", radius_m=100)
    pipeline = Pipeline(street)
    scenario = drive(turn, speeds=[(0, 6)], obstacles=[person(42, base_m=0)])
    scenario = scenario.with_sensor(yaw_deg=5)  # along its travel, which a long car's nose is not
    result = [pipeline.step(cloud) for cloud, _ in simulate(scenario)][-1]
    nearest = next(track for track in result.tracks if track.intrudes)
    assert nearest.distance_m == pytest.approx(30.6, abs=0.5)
    assert 10 < result.decision.clear_m < 20  # the turn may end


@pytest.mark.parametrize("kind", ["covered", "dirty", "cut_short"])
def test_an_impaired_view_never_clears_the_person_behind_it(kind):
    fault = Fault(kind=kind, during_s=(0.5, 9), azimuth_deg=(-4, 6))
    results, score = run(drive(obstacles=[person(100)], faults=[fault]))
    assert not score.faults["unsafe_clear"]
    assert results[-1].decision.clear_m < 75


ROUGH = Flaws(strays=20, crosstalk=3e-4, bloom_deg=0.8, lost_packets=2e-3, wander_m=0.08)
SIGN = Obstacle(kind="box", at_m=70, offset_m=1.7, base_m=1.8, size_m=(0.05, 0.4, 0.4), reflectivity=2.4)
BIRD = Obstacle(kind="box", at_m=50, offset_m=-6, base_m=1.6, size_m=(0.2, 0.35, 0.15), left_mps=8, harmless=True)
SIDING = (
    Stretch(shape="open", length_m=40),
    *(Stretch(shape="open", length_m=45, radius_m=radius_m, transition=False) for radius_m in (200, -200)),
)
DEPOT = (
    Stretch(shape="box", width_m=6, length_m=20),
    *(Stretch(shape="box", width_m=6, length_m=40, radius_m=radius_m, transition=False) for radius_m in (-70, 70)),
    Stretch(shape="box", width_m=6),
)
ROUGH_AND_EMPTY = {
    "a reverse curve of 70 m": drive(*DEPOT, speeds=[(0, 8)], start_m=22, duration_s=6),
    "strays and a sign": drive(flaws=ROUGH, obstacles=[SIGN]),
    "mirror images": drive(Stretch(surface="wet"), flaws=Flaws(mirrored_share=0.6)),
    "snow": drive(Stretch(shape="open"), flaws=Flaws(flakes=0.06, visibility_m=500)),
    "smoke": drive(flaws=Flaws(visibility_m=100, strays=20)),
    "a bird": drive(Stretch(shape="open"), obstacles=[BIRD]),
    "a slanting wall": drive(Stretch(shape="box", length_m=50), Stretch(shape="box", length_m=100, slant_m=4)),
    "a reverse curve": drive(*SIDING, Stretch(shape="open"), flaws=ROUGH, speeds=[(0, 8)]),
    "a curve of 60 m": drive(Stretch(shape="open", radius_m=60, transition=False), speeds=[(0, 6)]),
    "a curve of 35 m": drive(Stretch(shape="open", radius_m=-35, transition=False), speeds=[(0, 4)]),
}
ROUGH_AND_OBSTRUCTED = {
    "a person among strays": drive(flaws=ROUGH, obstacles=[person(120, answers=0.6)]),
    "a worker's vest": drive(flaws=ROUGH, obstacles=[person(90, reflectivity=2.4)]),
    "a person in smoke": drive(flaws=Flaws(visibility_m=100), obstacles=[person(55)]),
    "a black heap": drive(obstacles=[Obstacle(kind="box", at_m=50, size_m=(1.5, 1.0, 1.2), answers=0.02)]),
    # With no posts: the true sight ends at one that it grazes, although nobody could hide there.
    "a person past a reverse curve": drive(
        *(s.model_copy(update={"fittings": False}) for s in SIDING),
        speeds=[(0, 8)],
        start_m=35,
        obstacles=[person(105)],
    ),
}


@pytest.mark.parametrize("name", ROUGH_AND_EMPTY)
def test_a_rough_empty_line_gives_no_alarm_and_no_unsafe_clear(name):
    results, score = run(ROUGH_AND_EMPTY[name])
    assert not faults(score)
    assert results[-1].decision.clear_m > 30 or "curve of" in name


@pytest.mark.parametrize("name", ROUGH_AND_OBSTRUCTED)
def test_an_intruder_is_found_on_a_rough_line(name):
    results, score = run(ROUGH_AND_OBSTRUCTED[name])
    assert not faults(score)
    assert results[-1].decision.reason in ("intruder", "intruder_far")


def test_rough_ground_with_nothing_on_it_does_not_pass_for_a_standstill():
    results, _ = run(ROUGH_AND_OBSTRUCTED["a person past a reverse curve"].but(obstacles=[]))
    assert all(result.motion.speed_mps in (None, pytest.approx(8, abs=1)) for result in results)


def test_on_a_ramp_between_guard_rails_the_turn_is_right_and_nothing_intrudes():
    results, score = run(drive(Stretch(shape="street", radius_m=35), speeds=[(0, 14)], duration_s=3))
    assert faults(score) in ({}, {"unsafe_clear": [0]}) and results[0].decision.clear_m < 10  # one frame shows no turn
    assert results[-1].motion.yaw_rate_dps == pytest.approx(np.degrees(14 / 35), abs=2)


def test_a_covered_window_is_blind_and_recovers_at_once():
    results, _ = run(drive(faults=[Fault(kind="covered", during_s=(0.45, 1.45))]))
    assert [result.decision.level for result in results] == ["clear"] * 5 + ["blind"] * 10 + ["clear"] * 5


def test_a_mirrored_drive_gives_mirrored_results():
    scenario = drive(*CURVE, obstacles=[person(80, offset_m=0.5)])
    (plain, _), (mirrored, _) = run(scenario), run(scenario.but(mirrored=True))
    assert [r.decision.level for r in plain[5:]] == [r.decision.level for r in mirrored[5:]]
    one, other = plain[-1], mirrored[-1]
    assert np.array(one.axis.points[:10]) == pytest.approx(np.array(other.axis.points[:10]) * (1, -1, 1), abs=0.02)
    assert intruder(one).offset_m == pytest.approx(-intruder(other).offset_m, abs=0.05)
    assert one.plane.roll_deg == pytest.approx(-other.plane.roll_deg, abs=0.1)
    assert one.motion.yaw_rate_dps == pytest.approx(-other.motion.yaw_rate_dps, abs=0.2)
