"""Advice that a driver would accept: each rule of docs/decision.md, and random traffic against the truth."""

import math

import numpy as np
import pytest

from railsight.stages.core.motion import UNKNOWN_MOTION, Motion
from railsight.stages.core.settings import BrakingSettings
from railsight.stages.decision import HeldBrake, decide
from railsight.stages.motion.speed_filter import SIGHTING, SpeedFilter
from railsight.stages.scene import Scene
from railsight.stages.tracks.marks import BESIDE_M
from railsight.stages.train.train import Train
from tests.stages.following import BRAKING, Follower, looked, thing, view

HALF_WIDTH_M = 1.35
STEP_RAD = math.radians(0.1)


def running(speed_mps, mps2=0.0):
    return Motion(speed_mps, 0.03, 0.0, acceleration_mps2=mps2, acceleration_sigma_mps2=0.05)


def face(distance_m, right_m, left_m, sway_m=0.0):
    """What one row of rays, and the detector, make of an upright face. The detector keeps only its near part."""
    across_m = distance_m * STEP_RAD * np.arange(299.5, -300, -1) + sway_m
    points = np.array([distance_m + 0 * across_m, across_m, 1 + 0 * across_m], np.float32)[:, None]
    points[:, :, (across_m < right_m + sway_m) | (across_m > left_m + sway_m)] = np.nan
    across_m = points[1, 0].astype(float)
    is_inside = bool((np.abs(across_m) < HALF_WIDTH_M).any())
    kept_m = across_m[np.abs(across_m) < (HALF_WIDTH_M + 0.5 if is_inside else BESIDE_M)].tolist()
    seen = thing(distance_m, evidence=6.0 * is_inside, returns=8 * len(kept_m))
    found = [seen._replace(right_m=min(kept_m), left_m=max(kept_m))] if kept_m else []
    return [looked(view(0.02), found, points=points)]


def crossing(distance_m, length_m, front_m, frames):
    """The reasons while something crosses from the right, ahead of a train at 12 m/s that stops in 94 m."""
    follower = Follower()
    views = (face(distance_m - 1.2 * k, front_m(k / 10) - length_m, front_m(k / 10)) for k in range(frames))
    return [follower.step(view, running(12.0)).reason for view in views]


def episodes(reasons):
    return [reason for before, reason in zip([None, *reasons], reasons, strict=False) if reason != before]


def test_a_car_that_is_gone_in_time_is_one_caution():
    reasons = crossing(90, 4.4, lambda t: 9 * t - 8, 25)
    assert episodes(["free" if reason == "free" else "caution" for reason in reasons]) == ["free", "caution", "free"]
    assert "crossing" in reasons and "intruder" not in reasons


@pytest.mark.parametrize(
    ("distance_m", "length_m"), [(90, 22.0), (52, 4.4)], ids=["a long lorry", "a car under 3 s ahead"]
)
def test_what_does_not_leave_in_time_brakes_as_soon_as_it_is_confirmed(distance_m, length_m):
    assert crossing(distance_m, length_m, lambda t: 9 * t - 8, 10)[-1] == "intruder"


@pytest.mark.parametrize(
    ("length_m", "front_m", "changes_at"),
    [(4.4, lambda t: min(9 * t - 8, 2.8), 12), (0.5, lambda t: 0.9 - 1.5 * abs(t - 1.2), 12)],
    ids=["a car stalls", "a walker turns back"],
)
def test_a_course_that_changes_brakes_at_once(length_m, front_m, changes_at):
    reasons = crossing(112 if length_m < 1 else 90, length_m, front_m, 20)
    assert reasons[changes_at] in ("crossing", "intruder_far")
    assert set(reasons[changes_at + 4 if length_m < 1 else changes_at + 1 :]) == {"intruder"}


def test_single_returns_that_wander_over_a_lying_person_are_no_crossing():
    follower = Follower()
    sightings = [thing(150 - 2 * k, offset_m, 3.0, returns=1) for k, offset_m in enumerate(np.arange(-0.8, 0.9, 0.3))]
    reasons = [follower.step([looked(view(0.02), [seen])], running(20.0)).reason for seen in sightings]
    assert "crossing" not in reasons and reasons[-1] == "intruder"


def test_a_passenger_who_walks_up_to_the_safety_line_is_no_caution():
    assert set(crossing(70, 0.5, lambda t: min(1.3 * t - 4.0, -1.83), 30)) == {"free"}


def approach(distance_m, accelerations, speed_mps=15.0, follower=None, own_mps=0.0, **train):
    follower, reasons = follower or Follower(), []
    for mps2 in accelerations:
        views = [looked(view(0.02), [thing(distance_m)])]
        reasons.append(follower.step(views, running(speed_mps, mps2 * (speed_mps > 0)), **train).reason)
        distance_m -= (speed_mps - own_mps) / 10
        speed_mps = max(speed_mps + mps2 / 10, 0.0)
    return reasons


def test_a_train_that_is_already_stopping_short_gets_a_caution_until_the_driver_lets_go():
    assert episodes(approach(120, [-1.4] * 120)) == ["unconfirmed", "braking", "intruder_far"]
    assert approach(120, [-1.4] * 10 + [0.0])[-2:] == ["braking", "intruder"]
    assert approach(120, [-0.9] * 2)[-1] == "intruder"


def test_braking_short_of_where_something_is_now_does_not_do_if_it_comes_nearer():
    assert approach(120, [-1.4] * 10, own_mps=-8.0)[-1] == "intruder"


def test_a_brake_holds_although_the_driver_then_brakes_hard_enough():
    assert set(approach(120, [0.0] * 2 + [-2.5] * 80)[1:]) == {"intruder"}


def test_downhill_the_brake_comes_sooner():
    assert [approach(185, [0.0] * 2, gradient_percent=percent)[-1] for percent in (0, -4)] == [
        "intruder_far",
        "intruder",
    ]


def test_a_vehicle_that_runs_ahead_brakes_unless_its_speed_counts():
    metro = BrakingSettings(count_leader_speed=True, leader_deceleration_mps2=1.5)
    for braking, reason in ((BRAKING, "intruder"), (metro, "intruder_far")):
        assert set(approach(70, [0.0] * 30, 12.0, Follower(braking), own_mps=12.0)[4:]) == {reason}


@pytest.mark.parametrize(("closing_mps", "reason"), [(3, "intruder_far"), (15, "intruder")])
def test_before_the_speed_is_found_the_intruders_own_closing_decides(closing_mps, reason):
    follower = Follower()
    views = [[looked(view(0.02), [thing(100 - closing_mps * k / 10)])] for k in range(6)]
    assert {follower.step(one, UNKNOWN_MOTION, is_starting=True).reason for one in views[:5]} == {"unconfirmed", reason}
    assert follower.step(views[5], UNKNOWN_MOTION).reason == "intruder"


def alone(motion, held=None, **seen):
    return decide(Scene(Train(motion, BRAKING), **{"free_m": 150.0} | seen), [], held or HeldBrake())


def test_reversing_is_blind_and_detection_goes_on():
    decision, _ = alone(running(-3.0))
    assert (decision.level, decision.reason, decision.clear_m, decision.safe_speed_mps) == ("blind", "reversing", 0, 0)
    follower = Follower()
    views = [[looked(view(0.02), [thing(50 + 0.3 * k)])] for k in range(3)]
    assert [follower.step(one, running(-3.0)).reason for one in views][-1] == "intruder_far"


def test_a_backward_speed_that_only_the_odometer_claims_counts_at_its_size_and_releases_no_brake():
    doubted = Motion(-15.0, 0.4, 0.0, "wheels", sign_in_doubt=True)
    assert alone(doubted)[0].stopping_m == alone(running(15.0))[0].stopping_m
    follower = Follower()
    approach(120, [0.0] * 3, follower=follower)
    assert {follower.step([looked(view(0.02, hidden=True), [])], doubted).level for _ in range(150)} == {"brake"}


@pytest.mark.parametrize(
    ("speed_mps", "free_m", "reason"), [(3.0, 9.0, "short_sight"), (3.0, 10.0, "free"), (0.0, 9.0, "free")]
)
def test_short_sight_is_a_caution_while_running(speed_mps, free_m, reason):
    assert alone(running(speed_mps), free_m=free_m)[0].reason == reason


def test_a_planned_stop_at_the_end_of_the_track_never_brakes():
    for speed_mps in np.arange(14.0, 0, -0.09).tolist():
        assert alone(running(speed_mps, -0.9), end_m=1 + speed_mps**2 / 1.8)[0].level != "brake"


def test_too_fast_for_the_end_of_the_track_brakes_with_no_margin_until_the_train_stands():
    assert alone(running(10.0), end_m=61.0)[0].level == "clear"
    decision, held = alone(running(10.0), end_m=60.0)
    assert (decision.level, decision.reason) == ("brake", "end_of_track")
    assert [alone(running(mps, -2.0), held, end_m=30.0)[0].level for mps in (3.0, 0.0)] == ["brake", "clear"]


def random_course(rng):
    """The front of something that comes from the right, and may slow down, stall or turn back; by time."""
    speed_mps = rng.choice([rng.uniform(1, 3), rng.uniform(5, 14)])
    t = np.arange(0, 30, 0.1)
    changes_s, hardness_mps2 = rng.uniform(1.5, 5), rng.choice([2.0, 6.0, 100.0])
    final_mps = speed_mps * rng.choice([1, 1, 0.3, 0, 0, -1])
    speeds = np.maximum(speed_mps - hardness_mps2 * np.maximum(t - changes_s, 0), final_mps)
    return -HALF_WIDTH_M - speed_mps * rng.uniform(1, 4) + np.cumsum(speeds) / 10, speeds


def late_brakes(seed):
    """The frames that owed a brake by the truth and gave none; and the reasons that were given."""
    rng = np.random.default_rng(seed)
    length_m, percent = rng.choice([0.5, 4.4, 18.0]), rng.uniform(-4, 4)
    front_m, sideways_mps = random_course(rng)
    mps2 = np.repeat(rng.choice([0.0, 0.0, 0.7, -0.6, -1.3], 15), 20)
    speeds = np.maximum(rng.uniform(5, 15) + np.cumsum(mps2) / 10, 0)
    distances_m = rng.uniform(50, 150) - np.cumsum(speeds) / 10
    is_inside = (front_m > -HALF_WIDTH_M) & (front_m - length_m < HALF_WIDTH_M)
    # The truth: an intruder is owed a brake if, at its present course, it is still inside when the train arrives, and
    # the train stops short neither as it is driven nor by a brake that comes one frame later.
    way_m = np.where(sideways_mps > 0, HALF_WIDTH_M - front_m + length_m, HALF_WIDTH_M + front_m)
    stays = way_m * speeds > np.abs(sideways_mps) * distances_m
    braked_mps = speeds + np.maximum(mps2, 0) * 1.5
    needs_m = (speeds + braked_mps) * 0.75 + braked_mps**2 / (2 * (1.1 + 0.0981 * percent)) + speeds / 10
    is_owed = is_inside & stays & (needs_m > distances_m) & (speeds**2 > -2 * mps2 * distances_m)
    # It takes three frames to measure a change of course or of driving, and two to confirm an intruder.
    is_owed = np.convolve(is_owed, np.ones(4))[: len(is_owed)] == 4

    follower, speed, reasons = Follower(), SpeedFilter(), []
    landmark = np.zeros(1, SIGHTING)
    landmark["variance_m2"] = 0.003**2
    speed.start(speeds[0])
    speed.adopt(landmark, 0.0)
    for k in range(min(np.count_nonzero(distances_m > 5), 80)):
        speed.predict(0.1, speeds[k] / 10)
        landmark["beyond_m"] = rng.normal(0, 0.003)
        speed.correct(landmark, 0.0, 0.1)
        measured, sigma = speed.acceleration()
        motion = Motion(*speed.estimate(), 0.0, acceleration_mps2=measured, acceleration_sigma_mps2=sigma)
        views = face(distances_m[k] + rng.normal(0, 0.02), front_m[k] - length_m, front_m[k], rng.normal(0, 0.02))
        reasons.append(follower.step(views, motion, gradient_percent=percent).reason)
    owed = np.flatnonzero(is_owed[: len(reasons)])
    return owed, [k for k in owed if reasons[k] != "intruder"], set(reasons)


def test_whatever_crosses_and_however_the_train_is_driven_a_brake_that_is_owed_comes():
    runs = {seed: late_brakes(seed) for seed in range(250)}
    assert {seed: late for seed, (_, late, _) in runs.items() if late} == {}
    assert sum(len(owed) > 0 for owed, _, _ in runs.values()) > 25
    assert all(sum(reason in given for *_, given in runs.values()) > 3 for reason in ("crossing", "braking"))
