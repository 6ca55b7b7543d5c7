import numpy as np
import pytest

from railsight.stages.plane.alignment import across, lay_through, new_alignment, sample, solve
from railsight.stages.plane.design_rules import SIDEWAYS


def fitted(sideways, to_m=50.0, sigma_m=0.01, roll_rad=0.0):
    x, line = np.arange(0.0, to_m, 1.0), new_alignment()
    value = np.column_stack([sideways(x), np.full(len(x), -1.5), np.full(len(x), roll_rad)])
    lay_through(line, x, value, np.full(value.shape, sigma_m))
    return line


def curve(x):
    return x**2 / 400


def test_the_fit_averages_noise_out_of_a_curve():
    rng, x = np.random.default_rng(0), np.arange(45.0)
    line = fitted(lambda x: curve(x) + rng.normal(0, 0.1, len(x)), sigma_m=0.1)
    assert np.std(line.table[:45, SIDEWAYS] - curve(x)) < 0.06


def test_beyond_its_evidence_the_line_bends_on_and_grows_doubtful():
    line = fitted(curve, to_m=30)
    solve(line, 50.0)
    (_, near_sigma_m), (at_40_m, far_sigma_m) = sample(line, np.array([20.0, 40.0]))[:, :, SIDEWAYS]
    assert at_40_m == pytest.approx(curve(40), abs=0.05)
    assert near_sigma_m < 0.01 < far_sigma_m


def test_the_cross_section_is_square_to_the_line_and_rolls_with_it():
    line = fitted(lambda x: 0.1 * x, roll_rad=0.05, sigma_m=0.001)
    left = np.array([-0.1, 1, 0]) / np.hypot(0.1, 1) * np.cos(0.05) + [0, 0, np.sin(0.05)]
    assert across(line.table, np.array([[30, 3, -1.5] + 2 * left]))[0] == pytest.approx([2, 0], abs=0.003)
