"""A perfect detector scores perfectly, and each planted fault is caught in its own frames."""

import json
import math
from dataclasses import replace

import pytest

from railsight.pipeline import Config, InputError, Result
from railsight.pipeline.result import AxisReport, Decision, MotionReport, TrackReport
from railsight.simulation.figures import drive_text, figures, figures_text, most_per_km
from railsight.simulation.known_objects import load_known_objects
from railsight.simulation.scoring import Scorer
from railsight.simulation.truth import TrueObject, Truth
from railsight.stages.core.settings import BrakingSettings
from tests.service.viewer import staged

AXIS = [(5.0 * index, 0.0, -1.5) for index in range(41)]
STOPPING_M = 10 * 1.5 + 10**2 / 2.2 + 10


def frame(index, person):
    """At 10 m/s, towards a person who is 200 m away at first, and gives 3 returns from 180 m."""
    distance_m = 200.0 - index
    count = int(3 * (180 / distance_m) ** 2)
    where = {"distance_m": distance_m, "offset_m": 0.0, "position": (distance_m, 0.0, -0.6), "size": (0.3, 0.5, 1.75)}
    thing = TrueObject(id=0, label="person", scene="tunnel", gap_m=-1, moving=False, returns=count, rays=count, **where)
    stamp, held = 100 + index / 10, person and count >= 3
    truth = Truth(stamp=stamp, objects=[thing] * person, speed_mps=10, axis=AXIS, sight_m=190, in_tunnel=True)
    level = "clear" if not held else "brake" if distance_m < STOPPING_M else "caution"
    return truth, Result(
        frame=index,
        stamp=stamp,
        backend="cpu",
        decision=Decision(level, "", None, distance_m if held else 180.0, STOPPING_M, 10.0),
        axis=AxisReport("walls", AXIS),
        motion=MotionReport(10.0),
        tracks=[TrackReport(7, True, speed_mps=0, ttc_s=1, returns=count, **where)] * held,
    )


def score(person=True, frames=(), spoil=None, truly=None):
    scorer = Scorer("drive", BrakingSettings())
    for index in range(190):
        truth, result = frame(index, person)
        if index in frames:
            truth, result = truth.model_copy(update=truly or {}), spoil(result) if spoil else result
        scorer.add(result, truth)
    return scorer.finish()


def deciding(**changes):
    return lambda result: replace(result, decision=replace(result.decision, **changes))


def tracking(**changes):
    return lambda result: replace(result, tracks=[replace(track, **changes) for track in result.tracks])


def bending(left_m):
    return lambda result: replace(result, axis=AxisReport("walls", [(x, left_m * x / 80, z) for x, _, z in AXIS]))


def faults(scored):
    return {fault: frames for fault, frames in scored.faults.items() if frames}


def test_a_perfect_detector():
    scores = [score(), score(person=False)]
    total = figures(scores)
    assert [faults(scored) for scored in scores] == [{}, {}]
    assert total["watched_km"] == pytest.approx(0.378)
    assert (total["reach"]["mean"], total["reach"]["held_m"], total["reach"]["new_ids"]) == (1, 180, 0)
    assert (total["clear_share"], total["speed_error_p95_mps"], total["axis_error_p90_m"]["160"]) == (1, 0, 0)
    assert total["clear_over_sight"]["median"] == pytest.approx(180 / 190)


@pytest.mark.parametrize(
    ("expected", "person", "at", "spoil", "truly"),
    [
        (["false_alarm"], False, 50, deciding(level="brake"), None),
        (["false_alarm"], True, 50, tracking(distance_m=140.0), None),
        (["false_alarm"], True, 50, tracking(position=(150.0, 1.2, 0.0)), None),
        (["unsafe_clear"], True, 110, deciding(clear_m=95.0), None),
        (["unsafe_clear"], False, 50, None, {"sight_m": 150.0}),
        (["unsafe_clear"], False, 50, bending(0.6), None),
        (["unsafe_clear", "wrong_level"], False, 50, None, {"window": "covered"}),
        (["missed"], True, 150, tracking(intrudes=False), None),
        (["wrong_level"], True, 50, deciding(level="clear"), None),
        (["wrong_level"], True, 150, deciding(level="caution"), None),
        (["wrong_level"], True, 50, deciding(level="brake"), None),
        (["wrong_speed"], False, 50, lambda result: replace(result, motion=MotionReport(12.5)), None),
        ([], False, 50, lambda result: replace(result, motion=MotionReport()), None),
        ([], True, 122, tracking(intrudes=False), None),  # still being confirmed
    ],
)
def test_a_planted_fault_is_caught(expected, person, at, spoil, truly):
    assert faults(score(person, [at], spoil, truly)) == {fault: [at] for fault in expected}


def test_reach_counts_from_where_the_intruder_is_held_and_not_from_a_first_glimpse():
    (late,) = score(frames=range(22, 110), spoil=tracking(intrudes=False)).reaches
    assert (late.limit_m, late.held_m, late.share) == (180, 90, 0.5)
    assert score(frames=range(190), spoil=tracking(intrudes=False)).reaches[0].share == 0
    assert score(frames=range(60, 70), spoil=tracking(id=8)).reaches[0].new_ids == 2


def test_false_alarms_count_by_episode_and_their_frames_are_listed():
    scored = score(False, [20, 21, 22, 25, 90], deciding(level="brake"))
    total = figures([scored])
    assert total["false_alarms"] == 2
    assert total["false_alarms_per_km"] == pytest.approx(2 / 0.189)
    assert total["clear_share"] == pytest.approx(175 / 180)
    assert scored.not_clear == [20, 21, 22, 25, 90]
    assert "false alarm in frames 20-22, 25, 90" in drive_text(scored)


def test_the_poisson_bound():
    assert most_per_km(0, 20) == pytest.approx(-math.log(0.05) / 20)
    mean = most_per_km(2, 1)
    assert math.exp(-mean) * (1 + mean + mean**2 / 2) == pytest.approx(0.05)


def test_a_blind_detector_earns_no_kilometres_and_no_good_figure():
    total = figures([score(False, range(190), lambda r: Result.blind("no_track", backend="cpu", stamp=r.stamp))])
    assert (total["watched_km"], total["false_alarms_per_km_at_most"], total["clear_share"]) == (0, None, 0)
    assert total["speed_error_p95_mps"] == total["axis_error_p90_m"]["40"] == "infinite"
    assert "190 of 190 frames were blind" in figures_text(json.loads(json.dumps(total, allow_nan=False)))


def test_axis_error_is_measured_at_each_range():
    errors = figures([score(False, range(190), bending(0.1))])["axis_error_p90_m"]
    assert list(errors.values()) == pytest.approx([0.05, 0.1, 0.15, 0.2])


def test_without_truth_every_alarm_is_false_and_nothing_else_is_judged():
    scorer = Scorer("ride", BrakingSettings())
    for index in range(101):
        scorer.add(frame(index, person=True)[1], None)
    total = figures([scorer.finish()])
    assert (total["false_alarms"], total["unsafe_clear_frames"], total["reach"]["mean"]) == (1, None, None)
    assert total["watched_km"] == pytest.approx(0.1)


def test_a_stop_for_a_known_object_is_no_false_alarm(tmp_path):
    (tmp_path / "k.toml").write_text('[[object]]\nfrom_s = 0\nto_s = 0.1\nfarthest_m = 70\ndrive = "ride"')
    scorer = Scorer("ride", Config().braking, load_known_objects(tmp_path / "k.toml", ["a/ride", "other"])["a/ride"])
    for frame in range(3):
        scorer.add(staged.result("brake", frame), None)
    assert (scorer.finish().true_alarms, scorer.finish().faults["false_alarm"]) == ([0, 1], [2])
    with pytest.raises(InputError, match="0 of the drives"):
        load_known_objects(tmp_path / "k.toml", ["other"])


def at_speed(speed_mps):
    return {"speed_mps": speed_mps}, lambda result: replace(result, motion=MotionReport(speed_mps))


def test_clear_is_wrong_while_reversing_or_with_short_sight():
    truly, reporting = at_speed(-3.0)
    assert faults(score(False, [50], reporting, truly)) == {"wrong_level": [50]}
    assert faults(score(False, [50], deciding(clear_m=8.0))) == {"wrong_level": [50]}
    cautious = score(False, [50], deciding(level="caution", reason="short_sight", clear_m=8.0))
    assert (faults(cautious), figures([cautious])["episodes"]) == ({}, {"caution short_sight": 1})


def test_a_brake_for_the_end_of_the_track_is_counted_and_is_no_false_alarm():
    total = figures([score(False, range(50, 60), deciding(level="brake", reason="end_of_track"))])
    assert (total["false_alarms"], total["episodes"]) == (0, {"brake end_of_track": 1})


def test_crossing_is_right_only_for_what_then_leaves():
    def scored(leaves_at):
        scorer = Scorer("drive", BrakingSettings())
        for index in range(190):
            truth, result = frame(index, person=index < leaves_at)
            scorer.add(deciding(level="caution", reason="crossing")(result) if index == 150 else result, truth)
        return scorer.finish()

    assert faults(scored(leaves_at=165)) == {}
    assert faults(scored(leaves_at=185)) == {"wrong_level": [150]}


def test_braking_is_right_only_while_the_train_stops_short():
    def scored(deceleration_mps2):
        scorer = Scorer("drive", BrakingSettings())
        for index in range(148, 151):
            truth, result = frame(index, person=True)
            truly, reporting = at_speed(10 + deceleration_mps2 * (150 - index) / 10)
            spoil = deciding(level="caution", reason="braking") if index == 150 else deciding()
            scorer.add(reporting(spoil(result)), truth.model_copy(update=truly))
        return scorer.finish()

    assert faults(scored(1.3)) == {}  # 38 m to stop, of 50
    assert faults(scored(0.8)) == {"wrong_level": [2]}


def test_clear_low_m_is_measured_and_must_not_pass_an_object_that_gave_no_returns():
    assert figures([score(False, range(190), deciding(clear_low_m=70.0))])["clear_low_m"] == {"median": 70, "p10": 70}
    passed = score(True, [5], deciding(clear_low_m=199.0))
    assert (passed.passed_low, figures([passed])["unsafe_clear_low_frames"]) == ([5], 1)
