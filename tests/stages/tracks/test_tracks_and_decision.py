import numpy as np
import pytest

from railsight.stages.axis.switches import Routes
from railsight.stages.core.axis import Axis
from railsight.stages.core.envelope import Envelope
from railsight.stages.core.settings import BrakingSettings, EnvelopeSettings
from railsight.stages.decision import clear_distance_m, decide, safe_speed_mps, stopping_distance_m
from railsight.stages.tracks.detector import MOST_PER_FRAME, Detection
from railsight.stages.tracks.tracker import Tracker
from railsight.stages.visibility.sight import Visibility

BRAKING = BrakingSettings()
VISIBILITY = Visibility(200.0, blind=False, lowest_slope=0.45)
SPEED_MPS = 10.0  # a metre a frame; stops in 70 m


def straight(sigma_m=0.02):
    points = np.column_stack([np.arange(220.0), np.zeros(220), np.full(220, -1.5)])
    return Axis(points, np.zeros(220), np.full(220, sigma_m), np.full(220, sigma_m), 200.0, "walls")


def thing(distance_m, offset_m=0.0, evidence=MOST_PER_FRAME, returns=20, top_m=1.7):
    return Detection(
        distance_m, 0.2, offset_m - 0.2, offset_m + 0.2, 0.1, top_m, returns, returns * (evidence > 0), evidence
    )


def follow(frames, speed_mps=SPEED_MPS, sigma_m=0.02, over_frames=True):
    tracker, decisions = Tracker(Envelope(EnvelopeSettings()), BRAKING.top_speed_mps, over_frames), []
    for detections in frames:
        tracks = tracker.update(detections, straight(sigma_m), speed_mps, 0.1, VISIBILITY, Routes())
        decisions.append(decide(tracks, clear_distance_m(VISIBILITY, detections, tracks), speed_mps, BRAKING))
    return tracker, decisions


def levels(*args, **kwargs):
    return [decision.level for decision in follow(*args, **kwargs)[1]]


def test_one_frame_never_brakes_but_ends_the_clear_stretch():
    _, (first, second) = follow([[thing(50)], [thing(49)]])
    assert (first.level, first.reason, first.clear_m) == ("caution", "unconfirmed", 50)
    assert (second.level, second.reason, second.track_id) == ("brake", "intruder", first.track_id)


def test_caution_turns_to_brake_at_the_stopping_distance_under_one_id():
    _, decisions = follow([[thing(at_m)] for at_m in range(80, 60, -1)])
    assert next(d.clear_m for d in decisions if d.level == "brake") == 70
    assert {d.reason for d in decisions[1:10]} == {"intruder_far"}
    assert len({d.track_id for d in decisions}) == 1


def test_intruders_that_were_one_cluster_get_a_track_each_when_they_part():
    merged = [[thing(40 - i)._replace(length_m=3.2)] for i in range(3)]
    tracker, _ = follow(merged + [[thing(37 - i), thing(40 - i)] for i in range(3)])
    assert [(t.distance_m, t.intrudes) for t in tracker.tracks] == [(35, True), (38, True)]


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
    assert set(levels([[thing(3.5, top_m=0.3)]] * 3 + [[]] * 100, speed_mps=0.0)[1:]) == {"brake"}


def test_an_intruder_that_has_gone_is_dropped_after_a_second():
    found = levels([[thing(60 - i)] for i in range(3)] + [[]] * 12)
    assert set(found[1:12]) == {"brake"}
    assert found[-1] == "clear"


def test_brake_outranks_blind_and_blind_outranks_caution():
    for at_m, level in ((50, "brake"), (150, "blind")):
        tracker, _ = follow([[thing(at_m)], [thing(at_m - 1)]])
        decision = decide(tracker.coast(0.1), 200.0, SPEED_MPS, BRAKING, blind_for="no_data")
        assert (decision.level, decision.clear_m, decision.safe_speed_mps) == (level, 0, 0)


@pytest.mark.parametrize(("inward_mps", "reason"), [(1.4, "entering"), (0.0, "free"), (-1.4, "free")])
def test_a_person_beside_the_track_matters_only_when_about_to_enter(inward_mps, reason):
    walk = [[thing(60 - i, 1.9 + inward_mps * 0.1 * (11 - i) + 2 * (inward_mps < 0), evidence=0)] for i in range(12)]
    assert follow(walk)[1][-1].reason == reason


def test_a_track_learns_its_own_speed():
    tracker, _ = follow([[thing(90 - 0.6 * i)] for i in range(20)])
    assert tracker.tracks[0].along.rate + SPEED_MPS == pytest.approx(4.0, abs=0.1)


def test_an_unknown_speed_counts_as_the_top_speed():
    assert decide([], 100.0, None, BRAKING).stopping_m == pytest.approx(25 * 1.5 + 25**2 / 2.2 + 10, abs=0.01)


@pytest.mark.parametrize("clear_m", [10.0, 11.0, 69.6, 300.0])
def test_the_safe_speed_stops_exactly_within_the_clear_stretch(clear_m):
    assert stopping_distance_m(safe_speed_mps(clear_m, BRAKING), BRAKING) == pytest.approx(clear_m)
