"""The filter against the same sums done with whole matrices."""

import numpy as np
import pytest

from railsight.stages.axis.gaussian import MEAN, VALUE, VARIANCE, advance, blend, keep, measure, start
from railsight.stages.axis.hypotheses import HYPOTHESIS, MOST, MOST_CHILDREN, NEITHER, branch, reduce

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
        advance(one, 1.0, 2, np.inf)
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


def test_branching_and_merging_lose_neither_weight_nor_spread():
    def variance(hypotheses):
        return hypotheses["weight"] @ (hypotheses["covariance"][:, 0, 0] + hypotheses["state"][:, 0] ** 2)

    hypotheses = gaussian(sigma=(0.01, 1e-3, 1e-5, 0.0, 0.0, 0.0))
    hypotheses["weight"], hypotheses["loose"] = 1.0, NEITHER
    for _ in range(8):
        children, few = np.zeros(MOST * MOST_CHILDREN, HYPOTHESIS), np.zeros(MOST, HYPOTHESIS)
        children = children[: branch(hypotheses, 8.0, 15.0, np.full(2, 0.01), children)]
        hypotheses = few[: reduce(children, few)]
        assert (hypotheses["weight"].sum(), variance(hypotheses)) == pytest.approx((1, variance(children)))
    assert len(hypotheses) == MOST < len(children)
