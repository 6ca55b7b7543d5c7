"""The track's offset from the marched line, on made-up fits of the bed."""

import numpy as np
import pytest

from railsight.stages.axis.departure import departure
from railsight.stages.axis.relief import BIN_M, HALF_SHIFTS, SHIFTS, STEP_M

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
