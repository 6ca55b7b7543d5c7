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
    assert text.count("no_data") == 10
    assert "And 40 shorter blind spells" in text
    assert "intruder at 40.0 m" in text
