import math

import numpy as np
import pytest

from railsight.pipeline import Cloud
from railsight.stages.admission.admission import Admission

POINT = [("x", "f4"), ("y", "f4"), ("z", "f4"), ("timestamp", "f8")]
START_S = 1.7e9


def cloud(picture, stamp=None, points_s=0.0, **more):
    points = np.zeros(10, POINT)
    points["x"], points["timestamp"] = 1 + picture, points_s
    return Cloud(points, stamp, **more)


def ticks(clouds, frame_id=""):
    admission = Admission(frame_id)
    return [admission.admit(cloud) for cloud in clouds]


def by_stamps(stamps):
    return ticks(cloud(k, stamp) for k, stamp in enumerate(stamps))


@pytest.mark.parametrize("period_s", [0.05, 0.1, 0.2, 0.08])
def test_steady_stamps_are_the_time_and_a_lost_frame_is_two_periods(period_s):
    *_, one, two = by_stamps(START_S + period_s * np.r_[0:8, 9])
    assert (one.dt_s, two.dt_s) == pytest.approx((period_s, 2 * period_s), abs=1e-6)
    assert one.timed and two.timed


@pytest.mark.parametrize("seed", range(5))
def test_stamps_from_a_busy_host_give_the_sensors_own_period(seed):
    late_s = np.random.default_rng(seed).uniform(0, 0.06, 40)
    found = by_stamps(START_S + 0.1 * np.arange(40) + late_s)
    assert {round(tick.dt_s, 2) for tick in found if tick.timed} == {0.1}
    assert all(tick.timed for tick in found[15:])


def test_whole_second_stamps_give_the_period_by_counting_frames():
    last = by_stamps(np.floor(START_S + 0.05 * np.arange(60)))[-1]
    assert (last.dt_s, last.timed) == (0.05, True)


@pytest.mark.parametrize("clock", ["points_s", "received_at"])
@pytest.mark.parametrize("stamp", [None, 0.0, math.nan, 7.0])
def test_another_clock_stands_in_for_a_header_that_does_not_run(stamp, clock):
    last = ticks(cloud(k, stamp, **{clock: START_S + 0.2 * k}) for k in range(5))[-1]
    assert (last.dt_s, last.timed, last.refusal) == (pytest.approx(0.2, abs=1e-6), True, None)


def test_with_no_clock_the_time_is_only_assumed():
    assert {(tick.timed, tick.refusal) for tick in by_stamps([None] * 9)} == {(False, None)}


def test_stamps_in_milliseconds_are_refused():
    assert by_stamps(5000 + 100 * np.arange(5))[-1].refusal == "bad_time"


@pytest.mark.parametrize("jump_s", [-3600, -0.15, 3600])
def test_a_clock_that_is_set_takes_no_time_if_another_ran_on(jump_s):
    found = ticks(cloud(k, START_S + k / 10 + jump_s * (k > 5), received_at=k / 10) for k in range(10))
    assert [tick.dt_s for tick in found] == pytest.approx([0.1] * 10, abs=1e-6)


@pytest.mark.parametrize("wrong_s", [100.9, 100.5, 3.0])
def test_one_old_stamp_makes_no_gap_after_it(wrong_s):
    stamps = [wrong_s if k == 11 else 100 + k / 10 for k in range(15)]
    assert [tick.dt_s for tick in by_stamps(stamps)[9:]] == pytest.approx([0.1] * 6)


def test_a_copy_repeats_the_last_result_but_a_frozen_picture_is_refused():
    found = ticks([cloud(0, 5.0), cloud(1, 5.1), cloud(1, 5.1), cloud(1, 5.2), cloud(2, 5.3)])
    assert [(tick.is_repeat, tick.refusal) for tick in found[2:]] == [(True, None), (False, "frozen"), (False, None)]
    assert ticks([cloud(0, 5.0)] * 5)[-1].refusal == "frozen"


def test_two_sensors_are_refused_unless_one_is_named():
    clouds = [cloud(k, 5 + k / 20, frame_id="ab"[k % 2]) for k in range(12)]
    assert {tick.refusal for tick in ticks(clouds)[1:]} == {"two_sensors"}
    assert [(t.dt_s, t.refusal) for t in ticks(clouds, "a")[2::2]] == [(pytest.approx(0.1), None)] * 5
    assert {tick.refusal for tick in ticks(clouds, "c")} == {"wrong_sensor"}


def test_a_frozen_picture_is_known_though_it_loses_returns_or_whole_frames():
    patchy, empty = cloud(0, START_S + 0.1), [cloud(-1, START_S + 0.1 * k) for k in range(2, 7)]
    patchy.points["x"][:4] = 0
    _, holed, *_, again = ticks([cloud(0, START_S), patchy, *empty, cloud(0, START_S + 0.7)])
    assert holed.refusal == again.refusal == "frozen"
