import numpy as np
import pytest

from railsight.stages.axis.curve import axis_of, doubted
from railsight.stages.axis.march import SIGMA_Y, X, Y
from railsight.stages.axis.slices import MIDDLES_M

X_M = MIDDLES_M[MIDDLES_M < 500]


def stations(y_m=0.0, sigma_m=0.01, x_m=X_M):
    table = np.zeros((len(x_m), 6))
    table[:, X], table[:, Y], table[:, SIGMA_Y] = x_m, y_m, sigma_m
    return table


def test_a_sure_line_is_trusted_past_450_m_and_keeps_its_curve():
    axis = axis_of(stations(X_M**2 / 4000))
    assert axis.trusted_m > 450
    assert axis.points[:, 1] == pytest.approx(axis.points[:, 0] ** 2 / 4000, abs=1e-3)


def test_a_corner_of_25_m_radius_stays_round_past_a_right_angle():
    turn_rad = X_M[X_M < 45] / 25
    axis = axis_of(stations(25 - 25 * np.cos(turn_rad), x_m=25 * np.sin(turn_rad)))
    assert np.hypot(axis.points[:, 0], axis.points[:, 1] - 25) == pytest.approx(25, abs=0.003)
    assert np.linalg.norm(np.diff(axis.points, axis=0), axis=1) == pytest.approx(1, abs=0.003)
    assert axis.frames[40, 1, 0] < 0


def test_trust_ends_at_the_first_real_doubt_since_later_matches_may_be_another_tracks():
    assert 77 <= axis_of(stations(sigma_m=0.4 * (abs(X_M - 85) < 5))).trusted_m <= 83


def test_an_axis_ends_where_it_is_too_unsure_to_be_of_use():
    axis = axis_of(stations(sigma_m=0.0))
    short = doubted(axis, 0.011 * np.arange(len(axis.points)))
    assert (short.trusted_m, short.trusted_m + short.likely_m, len(short.points) - 1) == (12, 54, 63)


def test_two_frames_that_disagree_are_doubted_and_two_that_agree_are_no_surer():
    curve = axis_of(stations(X_M**2 / 4000, 0.05))
    turned = stations(X_M**2 / 4000 + 0.002 * X_M + 0.1, 0.05)
    both = axis_of(turned, curve, 1.5)
    assert (both.points[150, 1], both.sigma_y_m[150]) == pytest.approx((axis_of(turned).points[150, 1], 0.05), abs=0.01)
    assert 88 < axis_of(stations(X_M**2 / 4000 + 4.0 * (X_M > 100), 0.05), curve, 1.5).trusted_m < 102


def test_a_stretch_is_trusted_only_once_two_frames_have_followed_it():
    lost = axis_of(stations(sigma_m=0.01 + (X_M > 100)))
    first = axis_of(stations(), lost, 1.5)
    assert 90 < first.trusted_m < 110
    assert axis_of(stations(), first, 1.5).trusted_m > 450
