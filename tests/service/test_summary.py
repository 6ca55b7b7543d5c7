from dataclasses import replace

import pytest

from railsight.pipeline import Result
from railsight.pipeline.result import Decision, MotionReport, TrackReport
from railsight.service.replay.summary import Summary


def result(stamp, level="clear", range_m=None, speed_mps=10.0, total_ms=5.0):
    tracks = [] if range_m is None else [TrackReport(7, True, range_m, 0, (range_m, 0, 0), (1, 1, 1), 0, 1, 9)]
    return Result(
        frame=0,
        stamp=stamp,
        backend="cpu",
        decision=Decision(level, "intruder" if tracks else "no_data", 7 if tracks else None, 80.0, 60.0, 9.0),
        forward="-y",
        motion=MotionReport(speed_mps),
        tracks=tracks,
        timing_ms={"total": total_ms},
    )


def summarise(results, start_s=0.0):
    summary = Summary(start_s)
    for one in results:
        summary.add(one)
    return summary


def test_each_caution_and_brake_is_told_with_its_time_and_range():
    levels = [("clear", None), ("caution", 90), ("caution", 80), ("brake", 60), ("brake", 59), ("clear", None)]
    summary = summarise([result(100 + k, *pair) for k, pair in enumerate([*levels, ("brake", 30)])], start_s=20)
    assert [(e.level, e.start_s, e.end_s, e.range_m, e.nearest_m, e.run_m) for e in summary.events] == [
        ("caution", 21, 22, 90, 80, 10),
        ("brake", 23, 24, 60, 59, 30),
        ("brake", 26, 26, 30, 30, 60),
    ]
    assert "23.0 s to   24.0 s  brake    intruder at 60.0 m, nearest 59.0 m" in summary.text()
    assert "Forward       -y" in summary.text()
    assert "No caution" not in summary.text()


def test_distance_counts_reversing_but_not_gaps_or_unknown_speed():
    speeds = {1.0: 10, 1.5: -4, 2.0: None, 7.0: 10, 7.1: 10}
    summary = summarise(result(stamp, speed_mps=speed_mps) for stamp, speed_mps in speeds.items())
    assert summary.distance_m == pytest.approx(3)
    assert "3.0 m, not counting 5.5 s without a speed" in summary.text()
    assert "Distance run  not known" in summarise([result(1.0, speed_mps=None)]).text()


def test_the_first_frame_is_timed_apart():
    summary = summarise(result(None, total_ms=ms) for ms in [900, *[4] * 95, *[20] * 5])
    assert "4.0 ms median, 20.0 ms p99, 900 ms the first, on cpu" in summary.text()


def test_a_flickering_sensor_does_not_bury_an_alarm():
    text = summarise([*(result(None, level) for level in ["blind", "clear"] * 50), result(None, "brake", 40)]).text()
    assert text.count("blind    no_data") == 10
    assert "And 40 shorter blind spells" in text
    assert "intruder at 40.0 m" in text


def tenths(*results):
    return summarise(replace(one, stamp=100 + k / 10) for k, one in enumerate(results))


def under_id(one, track_id, others=()):
    tracks = [replace(one.tracks[0], id=track_id), *others]
    return replace(one, decision=replace(one.decision, track_id=track_id), tracks=tracks)


def test_an_alarm_that_flickers_is_one_event_and_its_levels_are_one_episode():
    clear = result(None)
    summary = tenths(result(None, "caution", 90), clear, result(None, "caution", 88), result(None, "brake", 87))
    assert [(e.level, e.first_frame, e.last_frame, e.episode) for e in summary.events] == [
        ("caution", 0, 2, 1),
        ("brake", 3, 3, 1),
    ]
    assert "intruder at 87.0 m (the same episode)" in summary.text()


def test_an_object_that_comes_back_much_later_is_another_episode():
    summary = tenths(result(None, "caution", 90), *[result(None)] * 110, result(None, "caution", 90))
    assert [event.episode for event in summary.events] == [1, 2]


def test_a_new_id_in_the_same_place_is_the_same_cause_unless_the_old_one_is_still_there():
    first, second = result(None, "brake", 60), result(None, "brake", 59)
    assert len(tenths(first, under_id(second, 8)).events) == 1
    assert len(tenths(first, under_id(result(None, "brake", 30), 8)).events) == 2
    two_people = tenths(first, under_id(second, 8, second.tracks), first, under_id(second, 8, second.tracks))
    assert [(e.track_id, e.range_m, e.episode) for e in two_people.events] == [(7, 60, 1), (8, 59, 2)]


def test_a_blind_spell_under_a_held_brake_is_counted_and_told():
    brake = result(None, "brake", 60)
    summary = tenths(brake, replace(brake, blind_for="covered"), brake, brake)
    assert [(e.level, e.reason, e.last_frame) for e in summary.events] == [
        ("brake", "intruder", 3),
        ("blind", "covered", 1),
    ]
    assert (summary.blind_frames, summary.unwatched_share) == (1, pytest.approx(0.25))


@pytest.mark.parametrize(
    ("stamps", "unwatched_s"),
    [([0, 0.1, 0.3, 0.4], 0), ([0, 0.1, 0.9, 1], 0.7), ([0, 0.8, 1.6], 0), ([0, 5, 5.1], 4.9), ([0, 3, 6], 5.8)],
    ids=["one lost frame", "a cut", "a slow sensor", "a cut after the first frame", "lone frames"],
)
def test_a_gap_in_the_recording_is_time_that_was_not_watched(stamps, unwatched_s):
    summary = summarise(result(100 + stamp) for stamp in stamps)
    assert summary.unwatched_s == pytest.approx(unwatched_s)
    assert [event.reason for event in summary.events] == ["no_input"] * bool(unwatched_s)


def test_one_blind_frame_in_a_long_drive_does_not_round_to_none():
    assert "0.1 s, or 0.1 % of the time" in tenths(result(None, "blind"), *[result(None)] * 5000).text()
