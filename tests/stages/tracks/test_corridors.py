"""Only a view that can be trusted ends an intruder, in whichever corridor it stands."""

from dataclasses import replace

import numpy as np
import pytest

from railsight.stages.core.motion import Motion
from railsight.stages.routes.corridor import EXPECTED, FRAME_AXIS, route_corridor
from railsight.stages.routes.switches import Switch
from tests.stages.following import Follower, bent, looked, thing, view

STANDING = Motion(0.0, 0.03, 0.0)
AT_M, SLANT = 9.0, 0.2  # within the margin; and the slanting corridor passes 1.8 m to the left of it


def straight_on(detections, name=EXPECTED, **more):
    return looked(view(0.02), detections, name, **more)


def slanting(detections, name=EXPECTED, **more):
    return looked(bent(view(0.02), SLANT), detections, name, **more)


def reasons(follower, frames):
    return [follower.step(views, STANDING).reason for views in frames]


def braking_beside_the_line():
    follower = Follower()
    both = [slanting([], confirmed_m=3), straight_on([thing(AT_M)], FRAME_AXIS)]
    assert reasons(follower, [both] * 3)[-1] == "intruder"
    return follower, both


@pytest.mark.parametrize("shown", [[], [thing(AT_M, -1.8, evidence=0)]], ids=["unseen", "seen outside"])
def test_an_axis_that_jumps_ends_no_intruder_until_the_rails_confirm_it(shown):
    follower = Follower()
    reasons(follower, [[straight_on([thing(AT_M)])]] * 3)
    assert set(reasons(follower, [[slanting(shown, confirmed_m=5)]] * 50)) == {"intruder"}
    confirmed = reasons(follower, [[slanting(shown)]] * 12)
    assert (set(confirmed[:4]), confirmed[-1]) == ({"intruder"}, "free")


def test_an_axis_that_jumps_and_comes_back_keeps_the_intruder_and_its_id():
    follower = Follower()
    seen, glitch = [straight_on([thing(AT_M)])], [slanting([])]
    decisions = [follower.step(views, STANDING) for views in [seen] * 3 + [glitch] * 3 + [seen] * 2]
    assert {(decision.level, decision.track_id) for decision in decisions[1:]} == {("brake", 1)}


def test_an_intruder_on_the_frames_own_axis_outlasts_the_loss_of_that_view():
    follower, both = braking_beside_the_line()
    assert set(reasons(follower, [both[:1]] * 30 + [both])) == {"intruder"}
    assert [(t.id, t.corridor) for t in follower.tracks.relevant if t.confirmed] == [(1, FRAME_AXIS)]


def test_an_intruder_on_the_frames_own_axis_can_be_acknowledged():
    follower, both = braking_beside_the_line()
    reasons(follower, [both[:1]] * 8)
    assert len(follower.tracks.acknowledge()) == 1
    assert reasons(follower, [both[:1]]) == ["free"]


def test_an_intruder_on_another_learned_route_brakes_only_once_the_train_is_to_take_it():
    both = [slanting([], confirmed_m=3), straight_on([thing(AT_M)], route_corridor("loop"))]
    for then, reason in (
        ([straight_on([thing(AT_M)])], "intruder"),
        (both[:1], "other_route"),
        ([slanting([])], "free"),
    ):
        found = reasons(Follower(), [both] * 3 + [then] * 10)
        assert (found[2], found[-1]) == ("other_route", reason)
        assert ("intruder" in found) == (reason == "intruder")


def test_a_brake_is_not_lowered_to_a_caution_because_another_route_seems_likelier():
    follower = Follower()
    reasons(follower, [[straight_on([thing(AT_M)])]] * 3)
    swapped = [slanting([], confirmed_m=3), straight_on([thing(AT_M)], route_corridor("main"))]
    assert set(reasons(follower, [swapped] * 20)) == {"intruder"}


def test_an_intruder_that_is_seen_on_the_expected_way_brakes_however_far_its_corridor_has_drifted():
    follower = Follower()
    reasons(follower, [[slanting([], confirmed_m=3), straight_on([thing(AT_M)], route_corridor("loop"))]] * 3)
    follower.tracks.objects[0].drift_m = 5.0
    assert reasons(follower, [[straight_on([thing(AT_M)], confirmed_m=3)]]) == ["intruder"]


@pytest.mark.parametrize(("location", "reason"), [(object(), "intruder"), (None, "free")])
def test_a_turnout_acquits_what_stood_on_the_straight_road_but_not_what_stands_on_the_learned_route(location, reason):
    follower = Follower()
    reasons(follower, [[straight_on([thing(AT_M)], location=location)]] * 3)
    assert reasons(follower, [[slanting([], confirmed_m=3, switch=Switch(axis_ends_m=5))]]) == [reason]


@pytest.mark.parametrize("location", [None, object()], ids=["before the place was found", "on the line"])
@pytest.mark.parametrize(
    ("returns", "fixture_m", "reason"),
    [(20, AT_M, "free"), (5, AT_M, "intruder"), (20, AT_M - 3, "intruder")],
    ids=["all of it", "a post beside it", "a fixture that hides it"],
)
def test_an_intruder_ends_if_an_approved_fixture_fills_its_outline(returns, fixture_m, reason, location):
    follower, points = Follower(), np.tile(np.float32([[[fixture_m]], [[0.0]], [[1.0]]]), returns)
    reasons(follower, [[straight_on([thing(AT_M)], location=location)]] * 3)
    placed = looked(view(0.02, hidden=True), [], points=points, location=object())
    excused = replace(placed, corridor=replace(placed.corridor, suspects=points * np.nan))
    follower.step([excused], STANDING)
    assert any(tracked.confirmed for tracked in follower.tracks.objects) == (reason == "intruder")
