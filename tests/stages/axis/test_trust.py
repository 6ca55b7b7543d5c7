import numpy as np
import pytest

from railsight.stages.axis.agreement import agreed
from railsight.stages.axis.march import DOUBT, SIGMA_Y, Y
from railsight.stages.axis.slices import MIDDLES_M
from railsight.stages.axis.trust import axis_of, doubted

X_M = MIDDLES_M[MIDDLES_M < 500]


def stations(**columns):
    table = np.zeros((len(X_M), 6))
    for name, column in (("y_m", Y), ("sigma_m", SIGMA_Y), ("doubt", DOUBT)):
        table[:, column] = columns.get(name, 0.0)
    return table


def test_a_sure_line_is_trusted_past_450_m_and_keeps_its_curve():
    axis = axis_of(stations(y_m=X_M**2 / 4000, sigma_m=0.01))
    assert axis.trusted_m > 450
    assert axis.points[:, 1] == pytest.approx(axis.points[:, 0] ** 2 / 4000, abs=1e-6)


@pytest.mark.parametrize("column", ["sigma_m", "doubt"])
def test_trust_ends_at_the_first_real_doubt_since_later_matches_may_be_another_tracks(column):
    assert 77 <= axis_of(stations(**{column: 0.4 * (abs(X_M - 85) < 5)})).trusted_m <= 83


def test_an_axis_ends_where_it_is_too_unsure_to_be_of_use():
    axis = axis_of(stations(sigma_m=0.01))
    short = doubted(axis, 0.011 * np.arange(len(axis.points)))
    assert (short.trusted_m, short.trusted_m + short.likely_m, len(short.points) - 1) == (27, 54, 63)


def test_two_frames_that_disagree_are_doubted_and_two_that_agree_are_no_surer():
    curve = axis_of(stations(y_m=X_M**2 / 4000, sigma_m=0.05))
    turned = axis_of(stations(y_m=X_M**2 / 4000 + 0.002 * X_M + 0.1, sigma_m=0.05))
    jumped = axis_of(stations(y_m=X_M**2 / 4000 + 4.0 * (X_M > 100), sigma_m=0.05))
    both = agreed(turned, curve, 1.5)
    assert (both.points[150, 1], both.sigma_y_m[150]) == pytest.approx((turned.points[150, 1], 0.05), abs=0.01)
    assert 90 < agreed(jumped, curve, 1.5).trusted_m < 102


def test_weak_evidence_is_followed_only_a_short_way():
    assert 90 < axis_of(stations(sigma_m=np.where(X_M > 80, 0.15, 0.01))).trusted_m < 100
