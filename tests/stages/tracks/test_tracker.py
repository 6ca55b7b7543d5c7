import numpy as np
import pytest

from railsight.stages.core.motion import Motion
from railsight.stages.visibility.visibility import VisibilityMeter
from tests.stages.following import NO_EVIDENCE, SPEED_MPS, Follower, follow, levels, looked, thing, view
from tests.stages.scenes import ENVELOPE, TUNNEL, box, image_of, measure, straight


def test_one_frame_never_brakes_but_ends_the_clear_stretch():
    _, (first, second) = follow([[thing(50)], [thing(49)]])
    assert (first.level, first.reason, first.clear_m) == ("caution", "unconfirmed", 50)
    assert (second.level, second.reason, second.track_id) == ("brake", "intruder", first.track_id)


def test_caution_turns_to_brake_at_the_stopping_distance_under_one_id():
    _, decisions = follow([[thing(at_m)] for at_m in range(80, 60, -1)])
    assert next(d.clear_m for d in decisions if d.level == "brake") == 71  # 70 m, and the speed's error
    assert {d.reason for d in decisions[1:9]} == {"intruder_far"}
    assert len({d.track_id for d in decisions}) == 1


def test_intruders_that_were_one_cluster_get_a_track_each_when_they_part():
    merged = [[thing(40 - i)._replace(length_m=3.2)] for i in range(3)]
    tracker, _ = follow(merged + [[thing(37 - i), thing(40 - i)] for i in range(3)])
    assert [(t.distance_m, t.intrudes) for t in tracker.objects] == [(35, True), (38, True)]


def test_a_far_post_stays_one_in_the_frames_that_miss_its_top():
    def last_level(first_top_m):
        frames = [[thing(150 - i, top_m=1.7 if i else first_top_m)] for i in range(5)]
        return follow(frames, sigma_m=0.4)[1][-1].level

    assert (last_level(2.6), last_level(1.7)) == ("clear", "caution")


def test_faint_returns_add_up_over_frames():
    faint = [[thing(200 - i, evidence=2.5, returns=1)] for i in range(8)]
    assert follow(faint)[1][-1].reason == "intruder_far"
    assert follow(faint, over_frames=False)[1][-1].level == "clear"


def test_loose_returns_at_ever_other_ranges_are_dust():
    rng = np.random.default_rng(1)
    specks = [
        [thing(100 - i + rng.uniform(-8, 8), rng.uniform(-1, 1), evidence=3.0, returns=1) for _ in range(4)]
        for i in range(40)
    ]
    assert not {decision.reason for decision in follow(specks)[1]} & {"intruder", "intruder_far"}


def test_a_mast_on_a_doubtful_axis_is_no_intruder_but_a_person_is():
    assert levels([[thing(60 - i, top_m=3.5)] for i in range(5)], sigma_m=0.3)[-1] == "clear"
    assert levels([[thing(60 - i)] for i in range(5)], sigma_m=0.3)[-1] == "brake"


def test_brake_holds_when_a_low_intruder_slips_under_the_view_of_a_standing_train():
    assert set(levels([[thing(2.0, top_m=0.3)]] * 3 + [[]] * 100, speed_mps=0.0)[1:]) == {"brake"}


def test_a_lorry_on_a_doubtful_axis_is_an_intruder():
    lorry = [[thing(60 - i, top_m=3.5)._replace(right_m=-1.2, left_m=1.2)] for i in range(3)]
    assert levels(lorry, sigma_m=0.3)[-1] == "brake"


def test_an_intruder_ends_at_once_when_its_place_is_seen_free():
    assert levels([[thing(60 - i)] for i in range(3)] + [[]])[-2:] == ["brake", "clear"]


def test_rays_end_no_intruder_on_an_axis_that_may_be_off_by_more_than_its_width():
    assert levels([[thing(60 - i)] for i in range(3)] + [[]] * 10, sigma_m=1.0)[-1] == "brake"


def test_an_intruder_that_was_last_seen_grazing_a_wall_ends_by_the_rays_beside_it():
    wall = box((0, 400), (1.37, 3), (-1, 5))
    beside = measure(VisibilityMeter(ENVELOPE, True), image_of([*TUNNEL, wall]), straight())
    grazing = thing(27, evidence=0, returns=1)._replace(
        right_m=1.36, left_m=1.36, bottom_m=1.0, touching=1, depth_m=-0.01
    )
    follower, frames = Follower(), [[thing(30 - i, 1.1)] for i in range(3)] + [[grazing]] + [[]] * 12
    found = [follower.step([looked(beside, seen)], Motion(SPEED_MPS, 0.03, 0.0)).level for seen in frames]
    assert (found[3], found[-1]) == ("brake", "clear")


@pytest.mark.parametrize("unseen", [[], NO_EVIDENCE])
def test_a_hidden_intruder_holds_the_brake_through_the_stop_and_after(unseen):
    speeds = np.r_[[SPEED_MPS] * 3, np.linspace(SPEED_MPS, 0, 50), np.zeros(300)]
    frames = [[thing(60 - i)] for i in range(3)] + [unseen] * 350
    assert set(levels(frames, speeds, hidden=True)[1:]) == {"brake"}


def test_a_hidden_intruder_ends_when_the_train_has_passed_it():
    found = levels([[thing(30 - i)] for i in range(3)] + [[]] * 40, hidden=True)
    assert (set(found[1:29]), found[-1]) == ({"brake"}, "blind")


def test_an_operator_acknowledges_only_what_cannot_be_seen():
    seen = [[thing(2.0, top_m=0.3)]] * 3
    assert follow(seen, 0.0)[0].acknowledge() == []
    tracker, _ = follow(seen + [[]] * 10, 0.0)
    assert (len(tracker.acknowledge()), tracker.objects) == (1, [])


@pytest.mark.parametrize(("at_m", "level"), [(50, "brake"), (150, "blind")])
def test_a_frame_without_evidence_neither_ends_a_brake_nor_raises_one(at_m, level):
    decision = follow([[thing(at_m)], [thing(at_m - 1)], NO_EVIDENCE])[1][-1]
    assert (decision.level, decision.clear_m, decision.safe_speed_mps) == (level, 0, 0)


def test_an_odometer_stuck_at_zero_does_not_hide_that_an_intruder_closes():
    assert levels([[thing(110 - 1.5 * i)] for i in range(8)], 0.0, source="wheels")[-1] == "brake"


def test_with_no_trusted_axis_it_is_blind_and_not_clear_for_no_distance():
    seen = looked(view(0.02, trusted_m=2.0), [])
    assert (seen.free_m, seen.blind_for) == (0.0, "no_track")


@pytest.mark.parametrize(("inward_mps", "reason"), [(1.4, "entering"), (0.0, "free"), (-1.4, "free")])
def test_a_person_beside_the_track_matters_only_when_about_to_enter(inward_mps, reason):
    walk = [[thing(60 - i, 1.75 + inward_mps * 0.1 * (11 - i) + 2 * (inward_mps < 0), evidence=0)] for i in range(12)]
    assert follow(walk)[1][-1].reason == reason


def test_a_track_learns_its_own_speed():
    tracker, _ = follow([[thing(90 - 0.6 * i)] for i in range(20)])
    assert tracker.objects[0].along.rate + SPEED_MPS == pytest.approx(4.0, abs=0.1)


def test_a_hidden_intruder_keeps_coming_nearer_while_only_a_stuck_odometer_says_that_the_train_stands():
    frames = [[thing(30.0 - k)] for k in range(10)] + [[]] * 15
    tracks, decisions = follow(frames, speed_mps=0.0, source="wheels", hidden=True)
    (held,) = tracks.objects
    assert (decisions[-1].level, held.distance_m) == ("brake", pytest.approx(6, abs=0.5))


@pytest.mark.parametrize(("returns", "ray_m2", "level"), [(2, 0.17, "caution"), (2, 0.02, "clear"), (1, 0.17, "clear")])
def test_two_returns_are_no_stray_where_a_person_would_give_hardly_more(returns, ray_m2, level):
    assert levels([[thing(70, returns=returns)._replace(ray_m2=ray_m2)]]) == [level]
