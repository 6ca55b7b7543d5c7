import numpy as np
import pytest

from railsight.stages.axis.curve import axis_of, by_length, doubted
from railsight.stages.axis.march import SIGMA_Y, SIGMA_Z, X, Y
from railsight.stages.axis.slices import MIDDLES_M

X_M = MIDDLES_M[MIDDLES_M < 500]


def stations(y_m=0.0, sigma_m=0.01, x_m=X_M):
    table = np.zeros((len(x_m), 6))
    table[:, X], table[:, Y], table[:, SIGMA_Y], table[:, SIGMA_Z] = x_m, y_m, sigma_m, 0.01
    return table


def alone(table):
    return axis_of(*by_length(table))


def test_a_sure_line_is_trusted_past_450_m_and_keeps_its_curve():
    axis = alone(stations(X_M**2 / 4000))
    assert axis.trusted_m > 450
    assert axis.points[:, 1] == pytest.approx(axis.points[:, 0] ** 2 / 4000, abs=1e-3)


def test_a_corner_of_25_m_radius_stays_round_past_a_right_angle():
    turn_rad = X_M[X_M < 45] / 25
    axis = alone(stations(25 - 25 * np.cos(turn_rad), x_m=25 * np.sin(turn_rad)))
    assert np.hypot(axis.points[:, 0], axis.points[:, 1] - 25) == pytest.approx(25, abs=0.003)
    assert np.linalg.norm(np.diff(axis.points, axis=0), axis=1) == pytest.approx(1, abs=0.003)
    assert axis.frames[40, 1, 0] < 0


def test_trust_ends_at_the_first_real_doubt_since_later_matches_may_be_another_tracks():
    assert 77 <= alone(stations(sigma_m=0.4 * (abs(X_M - 85) < 5))).trusted_m <= 83


def test_an_axis_ends_where_it_is_too_unsure_to_be_of_use():
    axis = alone(stations(sigma_m=0.0))
    short = doubted(axis, 0.011 * np.arange(len(axis.points)))
    assert (short.trusted_m, short.trusted_m + short.likely_m, len(short.points) - 1) == (21, 54, 63)
