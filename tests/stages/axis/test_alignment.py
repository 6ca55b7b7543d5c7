import numpy as np
import pytest

from railsight.stages.axis.inflation import SigmaInflation
from railsight.stages.axis.memory import Estimate, combine
from railsight.stages.axis.uncertainty import axis_of
from railsight.stages.plane.alignment import across, lay_through, new_alignment, sigma_at, solve
from railsight.stages.plane.design_rules import SIDEWAYS


def fitted(sideways, to_m=150.0, sigma_m=0.01, roll_rad=0.0):
    x, line = np.arange(0.0, to_m, 5.0), new_alignment()
    value = np.column_stack([sideways(x), np.full(len(x), -1.5), np.full(len(x), roll_rad)])
    lay_through(line, x, value, np.full(value.shape, sigma_m))
    return line


def curve(x):
    return x**2 / 800


def test_the_fit_averages_noise_out_of_a_curve():
    rng, x = np.random.default_rng(0), np.arange(140.0)
    line = fitted(lambda x: curve(x) + rng.normal(0, 0.1, len(x)), sigma_m=0.1)
    assert np.std(line.table[:140, SIDEWAYS] - curve(x)) < 0.06


def test_beyond_its_evidence_the_line_bends_on_and_grows_doubtful():
    line = fitted(curve, to_m=60)
    solve(line, 120.0)
    assert line.table[80, SIDEWAYS] == pytest.approx(curve(80), abs=0.15)
    at_40, at_80, at_120 = (sigma_at(line, SIDEWAYS, x) for x in (40.0, 80.0, 120.0))
    assert at_40 < 0.01
    assert 10 * at_40 < at_80 < at_120 / 3


def test_the_cross_section_is_square_to_the_line_and_rolls_with_it():
    line = fitted(lambda x: 0.1 * x, roll_rad=0.05, sigma_m=0.001)
    left = np.array([-0.1, 1, 0]) / np.hypot(0.1, 1) * np.cos(0.05) + [0, 0, np.sin(0.05)]
    assert across(line.table, np.array([[50, 5, -1.5] + 2 * left]))[0] == pytest.approx([2, 0], abs=0.003)


def estimate(sideways, sigma_m):
    x = np.arange(200.0)
    line = np.column_stack([sideways(x), np.full(200, -1.5), np.zeros(200)])
    return Estimate(line, np.column_stack([sigma_m(x), np.full(200, 0.01)]))


def test_the_axis_is_measured_along_its_own_length():
    points = axis_of(estimate(curve, lambda x: 0 * x + 0.01), seen_m=200).points
    assert np.linalg.norm(np.diff(points, axis=0), axis=1) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("sigma_m", "seen_m", "trusted_m"),
    [
        (lambda x: 0 * x + 0.01, 120, 120),
        (lambda x: np.where((x > 80) & (x < 90), 0.3, 0.01), 190, 80),  # later matches may be another track's
        (lambda x: np.where(x > 80, 0.12, 0.01), 190, 100),
    ],
)
def test_trust_ends_with_the_returns_or_at_the_first_real_doubt(sigma_m, seen_m, trusted_m):
    assert axis_of(estimate(np.zeros_like, sigma_m), seen_m).trusted_m == pytest.approx(trusted_m, abs=1)


def test_two_frames_that_disagree_are_doubted_and_two_that_agree_are_no_surer():
    straight = estimate(np.zeros_like, lambda x: 0 * x + 0.05)
    jumped = estimate(lambda x: 4.0 * (x > 100), lambda x: 0 * x + 0.05)
    assert combine(straight, straight, 1.5, 0.05).sigma_m[150, 0] == pytest.approx(0.05)
    assert combine(straight, jumped, 1.5, 0.05).sigma_m[150, 0] > 1


@pytest.mark.parametrize(("far_bend", "least", "most"), [(0.0, 1.0, 1.0), (1 / 1000, 2.5, 4.0)])
def test_a_far_line_that_the_rails_later_refute_widens_the_sigma(far_bend, least, most):
    calibration, line = SigmaInflation(), fitted(lambda x: far_bend * np.maximum(x - 60, 0) ** 2)
    for _ in range(200):
        calibration.update(line, 150.0, 2.0)
    assert least <= calibration.factor <= most


@pytest.mark.parametrize(("wobble_m", "is_sure"), [(0.0, True), (0.15, False)])
def test_the_frame_before_lends_its_sigma_only_if_the_near_lines_agree(wobble_m, is_sure):
    before = estimate(np.zeros_like, lambda x: 0 * x + 0.05)
    misread = estimate(lambda x: wobble_m * np.cos(x / 8) * (x < 50), lambda x: 0 * x + 0.3)
    assert (combine(before, misread, 1.0, 0.05).sigma_m[120, 0] < 0.15) == is_sure
