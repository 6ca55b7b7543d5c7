"""The filter against the same sums done with whole matrices."""

import numpy as np
import pytest

from railsight.stages.axis.gaussian import MEAN, VALUE, VARIANCE, advance, blend, keep, measure, measure_beside, start
from railsight.stages.axis.hypotheses import BIRTHS, HYPOTHESIS, MOST, go_on, lay_arc, reduce
from railsight.stages.axis.slices import Place

ON_THE_LINE = (1.0, 0.0, 0.0, 0.0, 0.0, 0.0)


def gaussian(value=0.0, sigma=(1.0, 1.0, 1.0, 0.0, 0.0, 0.0)):
    records = np.zeros(1, HYPOTHESIS)
    start(records[0], (value, 0.0, 0.0, 0.0, 0.0, 0.0), sigma)
    return records


def test_later_measurements_correct_the_past_as_a_least_squares_fit_would():
    x, one = np.arange(8.0), gaussian()[0]
    values = x**2 / 10 + np.random.default_rng(0).normal(0, 0.1, len(x))
    for value in values:
        measure(one, ON_THE_LINE, value, 0.1)
        keep(one, VALUE)
        advance(one, 1.0, 2, 1.0)
    terms = np.column_stack([x**0, x, x**2 / 2])
    covariance = np.linalg.inv(np.eye(3) + terms.T @ terms / 0.1**2)
    assert one["past"][MEAN, : len(x)] == pytest.approx(terms @ covariance @ terms.T @ values / 0.1**2)
    assert one["past"][VARIANCE, : len(x)] == pytest.approx(np.diag(terms @ covariance @ terms.T))


def test_a_blend_keeps_the_spread_between_its_parts():
    one, other = gaussian(0.0)[0], gaussian(4.0)[0]
    for part in (one, other):
        keep(part, VALUE)
    blend(one, other, 0.25)
    assert (one["state"][VALUE], one["covariance"][VALUE, VALUE]) == pytest.approx((1, 4))
    assert one["past"][[MEAN, VARIANCE, VALUE], 0] == pytest.approx([1, 4, 4])


def test_merging_loses_neither_weight_nor_spread():
    def moments(hypotheses):
        weight = hypotheses["weight"]
        return weight.sum(), weight @ (hypotheses["covariance"][:, 0, 0] + hypotheses["state"][:, 0] ** 2)

    hypotheses, count = np.zeros(MOST + BIRTHS, HYPOTHESIS), 1
    hypotheses[:1] = gaussian(sigma=(0.01, 1e-3, 1e-5, 0.0, 0.0, 0.0))
    hypotheses["weight"][0] = 1.0
    for _ in range(8):
        born = go_on(hypotheses, count, 0.0, 8.0, 15.0)
        before = moments(hypotheses[:born])
        count = reduce(hypotheses[:born])
        assert moments(hypotheses[:count]) == pytest.approx(before)
    assert count == MOST < born


def test_arcs_that_are_laid_step_by_step_close_a_circle():
    hypotheses, place = gaussian(), Place(0.0, 0.0, 1.0, 0.0, 1 / 25)
    hypotheses["weight"] = 1.0
    for _ in range(75):
        place = lay_arc(hypotheses, place, 2 * np.pi * 25 / 75)
        assert np.hypot(place.x_m, place.y_m - 25) == pytest.approx(25, abs=0.02)
    assert place[:4] == pytest.approx((0, 0, 1, 0), abs=1e-6)


def test_a_wall_that_may_have_stepped_moves_the_line_only_by_the_chance_that_it_has_not():
    def line_after(kept):
        one = gaussian(sigma=(1.0, 0.0, 0.0, 0.0, 0.0, 0.0))[0]
        measure_beside(one, (1.0, 0.0, 0.0, 0.0, 1.0, 0.0), 1.0, 1e-3, 4, kept)
        return one["state"][[VALUE, 4]]

    assert np.array([line_after(kept) for kept in (1.0, 0.25, 0.0)]) == pytest.approx(
        np.array([(1, 0), (0.25, 0.75), (0, 1)]), abs=1e-3
    )
