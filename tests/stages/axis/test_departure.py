"""The track's offset from the marched line, on made-up fits of the bed."""

import numpy as np
import pytest

from railsight.stages.axis.departure import departure
from railsight.stages.axis.relief import BIN_M, HALF_SHIFTS, SHIFTS, STEP_M, plain_to_m

STEPS = 30
OFFSETS_M = (np.arange(SHIFTS) - HALF_SHIFTS) * BIN_M


def last_offset_m(fit):
    return departure(fit.astype(np.float32), np.full(STEPS * STEP_M, 0.05), np.zeros(30))[0][-1]


def test_a_bed_that_leaves_the_line_is_followed():
    bed_m = np.clip((np.arange(STEPS) - 15) * 0.15, 0, 1.5)
    assert last_offset_m(np.where(abs(OFFSETS_M - bed_m[:, None]) < 0.1, 4, -4)) == pytest.approx(1.5, abs=0.15)


def test_a_bed_that_changes_does_not_push_the_line_aside():
    fits_nowhere = np.tile(np.where(abs(OFFSETS_M) < 2, -3, 0.3), (STEPS, 1))
    assert last_offset_m(fits_nowhere) == pytest.approx(0, abs=0.05)


def test_a_new_bed_that_fits_a_little_better_beside_the_line_makes_no_jog():
    fit = np.tile(np.where(abs(OFFSETS_M - 1.2) < 0.1, 1.2, -2), (STEPS, 1))
    assert last_offset_m(fit) == pytest.approx(0, abs=0.05)


def test_a_bed_that_swings_out_of_the_search_ends_the_axis():
    bed_m = np.maximum(np.arange(STEPS) - 9, 0) * 0.6
    fit = np.where(abs(OFFSETS_M - bed_m[:, None]) < 0.25, 10, -10).astype(np.float32)
    offset_m, sigma_m = departure(fit, np.full(STEPS * STEP_M, 0.05), np.zeros(30))
    assert offset_m[12] == pytest.approx(1.8, abs=0.3) and sigma_m[-1] > 0.7


def test_the_bed_is_plain_across_one_empty_step_but_not_across_two():
    fit = np.tile(np.where(abs(OFFSETS_M - 0.5) < 0.1, 8, -8), (STEPS, 1)).astype(np.float32)
    fit[[14, 20, 21]] = 0
    assert [plain_to_m(fit, np.full(STEPS, offset_m)) for offset_m in (0.5, 0.0)] == [20 * STEP_M, 0]
