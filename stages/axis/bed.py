"""What a far slice of the bed says of the line: the offsets at which it fits the relief."""

import numpy as np

from ..core.arrays import F32, F64
from ..core.compiled import fast_kernel
from .bed_height import blur_for
from .gaussian import SLOPE, Gaussian, Row, expect, narrow
from .height import BED_LEVEL, place_of
from .hypotheses import LEFT, NEITHER, OWN, PARTS, RIGHT, Hypotheses, Hypothesis, sideways_row
from .relief import BIN_M, BOTTOM_M, HALF_BINS, HALF_SHIFTS, LEVEL_M, LEVELS, PADDING, Relief
from .slices import Place, left_and_up

WIDEST_M = 6.5  # the relief's half width, and a little for other hypotheses
MOST_RETURNS = 150  # of a slice; more only cost time
TEMPER, INDEPENDENT_RETURNS = 0.8, 50.0  # neighbouring returns share their errors, so more than this many add little
IRREGULAR_M = 0.03  # ballast is not laid more exactly
OUTER_LEVER_M = 1.5  # by which an error of roll lifts the outer parts
SMEAR_M = 0.35  # a line whose heading is off by so much over a slice cannot be expected to fit it
OWN_CHANGES_EVERY_M, OUTER_CHANGES_EVERY_M, RESUMES_EVERY_M = 500.0, 200.0, 300.0
# A part that has changed is taken to be this share as likely as the best fit of the old one. Else the land would push
# the line to wherever it looks most like the old.
OWN_FIT, OUTER_FIT = 0.05, 0.4


@fast_kernel
def bed_returns(points: F64, place: Place) -> F64:
    """Those of a slice's returns (n, 3) that may lie on the bed."""
    chosen, count = np.empty(len(points), np.int64), 0
    for i in range(len(points)):
        left, up = left_and_up(place, points[i, 0], points[i, 1], points[i, 2])
        chosen[count] = i
        count += (abs(left) < WIDEST_M) & (abs(up - BOTTOM_M / 2) < LEVELS * LEVEL_M * 0.7)
    returns = np.empty((min(count, MOST_RETURNS), 3))
    for i in range(len(returns)):
        for axis in range(3):
            returns[i, axis] = points[chosen[i * count // len(returns)], axis]
    return returns


@fast_kernel
def weigh_by_bed(
    hypotheses: Hypotheses, height: Gaussian, relief: Relief, points: F64, x_m: float, step_m: float
) -> None:
    """Correct each hypothesis by how well the bed's returns fit at each offset from it."""
    past_m = 0.0
    for i in range(len(points)):
        past_m += (points[i, 0] - x_m) / len(points)
    row, outer = sideways_row(past_m, NEITHER), blur_for(height, x_m, OUTER_LEVER_M)
    blurs = outer, outer, blur_for(height, x_m, relief.half_width_m / 2)
    fits, if_changed = np.zeros((len(hypotheses), PARTS, 2 * HALF_SHIFTS + 1), np.float32), np.zeros(PARTS)
    for i, one in enumerate(hypotheses):
        shifts = _shifts(one, row)
        _fit(relief, blurs, points, place_of(x_m, one, height), height.state[BED_LEVEL], shifts, fits[i])
        for part in range(PARTS):
            less = np.log(OWN_FIT if part == OWN else OUTER_FIT)
            for k in range(2 * shifts + 1):
                if_changed[part] = max(if_changed[part], fits[i, part, k] + less)
    for i, one in enumerate(hypotheses):
        for part in range(PARTS):
            changes = one.unchanged[part] / (OWN_CHANGES_EVERY_M if part == OWN else OUTER_CHANGES_EVERY_M)
            one.unchanged[part] += step_m * ((1 - one.unchanged[part]) / RESUMES_EVERY_M - changes)
        if len(points):
            _correct(one, row, fits[i], if_changed, step_m)


@fast_kernel
def _shifts(one: Hypothesis, row: Row) -> int:
    """The bins to either side in which the hypothesis may lie."""
    sigma_m = np.sqrt((expect(one, row)[1] + IRREGULAR_M**2) / (1 + one.state[SLOPE] ** 2))
    return int(3.5 * sigma_m / BIN_M) + 1 if 3.5 * sigma_m < HALF_SHIFTS * BIN_M else HALF_SHIFTS


@fast_kernel
def _fit(
    relief: Relief, blurs: tuple[int, int, int], points: F64, place: Place, risen_m: float, shifts: int, fit: F32
) -> None:
    """By part of the bed: the log-odds that the track lies `shifts` bins left of the place, and so on to the right."""
    log_odds = relief.log_odds
    on_left = on_right = on_own = 0
    for i in range(len(points)):
        left, up = left_and_up(place, points[i, 0], points[i, 1], points[i, 2])
        level = (up - risen_m - BOTTOM_M) / LEVEL_M
        if 0 <= level < LEVELS and abs(left) < (HALF_BINS + HALF_SHIFTS) * BIN_M:
            part = OWN if abs(left) < relief.half_width_m else LEFT if left > 0 else RIGHT
            on_left, on_right, on_own = on_left + (part == LEFT), on_right + (part == RIGHT), on_own + (part == OWN)
            # Unsigned, or the check for negative indices stops the loop from vectorising.
            blur, row = np.uint64(blurs[part]), np.uint64(level)
            first = np.uint64(left / BIN_M + HALF_BINS + PADDING + 0.5 - shifts)
            for k in range(np.uint64(2 * shifts + 1)):
                fit[part, k] += log_odds[blur, row, first + k]
    counts = on_left, on_right, on_own
    for part in range(PARTS):
        for k in range(2 * shifts + 1):
            fit[part, k] *= TEMPER * INDEPENDENT_RETURNS / (INDEPENDENT_RETURNS + counts[part])


@fast_kernel
def _correct(one: Hypothesis, row: Row, fit: F32, if_changed: F64, step_m: float) -> None:
    """Give the hypothesis the mean and variance of the posterior over all offsets: two that fit leave it open."""
    shifts, variance = _shifts(one, row), expect(one, row)[1] + IRREGULAR_M**2
    bin_m, was = BIN_M * np.sqrt(1 + one.state[SLOPE] ** 2), one.unchanged
    # A hypothesis whose heading is unsure may smear the slice, so a misfit counts less against it.
    forgiven = 1 - 1 / (1 + one.covariance[SLOPE, SLOPE] * (step_m / SMEAR_M) ** 2)
    priors = prior_squares = total = first = second = still_left = still_right = still_own = 1e-30
    for k in range(2 * shifts + 1):
        error_m = (shifts - k) * bin_m
        prior = np.exp(-(error_m**2) / variance / 2)
        left = was[LEFT] * max(np.exp(np.float32(fit[LEFT, k] - if_changed[LEFT])), forgiven)
        right = was[RIGHT] * max(np.exp(np.float32(fit[RIGHT, k] - if_changed[RIGHT])), forgiven)
        own = was[OWN] * max(np.exp(np.float32(fit[OWN, k] - if_changed[OWN])), forgiven)
        any_left, any_right, any_own = left + 1 - was[LEFT], right + 1 - was[RIGHT], own + 1 - was[OWN]
        weight = prior * any_left * any_right * any_own
        priors, prior_squares = priors + prior, prior_squares + prior * error_m**2
        total, first, second = total + weight, first + weight * error_m, second + weight * error_m**2
        still_left += weight * left / any_left
        still_right += weight * right / any_right
        still_own += weight * own / any_own
    one.weight *= total / priors
    was[LEFT], was[RIGHT], was[OWN] = still_left / total, still_right / total, still_own / total
    # By its share of the prior's variance within the search, so that a flat fit changes nothing.
    share_left = (second / total - (first / total) ** 2) * priors / prior_squares
    narrow(one, row, variance, first / total, variance * share_left)
