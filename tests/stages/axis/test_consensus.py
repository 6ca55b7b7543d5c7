import numpy as np
import pytest

from railsight.stages.axis.consensus import agree
from railsight.stages.axis.march import ROLL_RAD, Z
from tests.stages.axis.test_curve import X_M, alone, stations

CURVE_M = X_M**2 / 4000
FADING_M = 0.01 + X_M / 3000  # a sigma


def agreed(*frames, run_m=1.5):
    """The axis after each frame."""
    axes, scatter_m2 = [None], np.zeros(0)
    for frame in frames:
        axis, scatter_m2 = agree(frame, axes[-1], scatter_m2, run_m, 0.1)
        axes.append(axis)
    return axes[1:]


def test_frames_that_agree_are_no_surer_than_one_however_the_sensor_has_swayed():
    swayed = stations(CURVE_M + 0.002 * X_M + 0.1, 0.05)
    both = agreed(stations(CURVE_M, 0.05), swayed)[-1]
    assert (both.points[150, 1], both.sigma_y_m[150]) == pytest.approx((alone(swayed).points[150, 1], 0.05), abs=0.01)


def test_a_jolt_of_roll_lifts_the_far_end_of_a_curve_at_once():
    rolled = stations(CURVE_M, 0.05)
    rolled[:, Z], rolled[:, ROLL_RAD] = 0.02 * CURVE_M, 0.02
    both = agreed(stations(CURVE_M, 0.05), rolled)[-1]
    assert both.points[[100, 200, 300], 2] == pytest.approx(alone(rolled).points[[100, 200, 300], 2], abs=0.01)


def test_trust_ends_where_two_sure_frames_part_and_returns_once_the_later_ones_agree():
    other = stations(CURVE_M + 1.0 * (X_M > 100), FADING_M)
    axes = agreed(stations(CURVE_M, FADING_M), *[other] * 30, run_m=0.0)
    assert [88 < axis.trusted_m < 105 for axis in axes[1:6]] == [True] * 5
    assert axes[-1].trusted_m > 400


def test_chance_errors_of_single_frames_average_out():
    errors_m = np.random.default_rng(0).normal(0, 0.1, 60)
    axes = agreed(*(stations(error_m * (X_M > 190), 0.02 + 0.13 * (X_M > 190)) for error_m in errors_m), run_m=0.0)
    assert np.std([axis.points[300, 1] for axis in axes[10:]]) < 0.6 * errors_m.std()


def test_a_line_that_one_frame_loses_is_kept_and_one_that_all_lose_fades():
    axes = agreed(*[stations(sigma_m=0.15)] * 3, *[stations(sigma_m=0.15, x_m=X_M[X_M < 100])] * 10)
    assert axes[3].trusted_m > 400
    assert axes[-1].trusted_m < 100
