"""What a slice of the bed says of the track's height and roll: the lift at which it fits the relief."""

import numpy as np

from ..core.arrays import F64, U32
from ..core.compiled import fast_kernel
from .gaussian import NO_MOMENTS, VALUE, Gaussian, Moments, Row, add_moments, bell, expect, narrow_by_moments
from .height import BED_LEVEL, UNEVEN_M, height_row, level_of
from .hypotheses import LEFT_SIDE, RIGHT_SIDE, Hypotheses, likeliest
from .relief import BIN_M, BINS, BOTTOM_M, HALF_BINS, LEVEL_M, LEVELS, Relief
from .slices import PAST, Slice, left_and_up

LIFTS = 12  # levels by which the bed is sought up and down: twice a rail's height
LIFT_TEMPER, LIFT_RETURNS = 0.8, 10.0  # the returns of one ring share their error, so more than this many add little
MISLEADS = 0.02  # the chance that a slice shows a cover or a crossing
RELAID_EVERY_M, RELAID_M = 100.0, 0.15  # the bed steps against the rails, as from a street to ballast: by so much
LEAST_STEP_CHANCE = 0.04  # a smaller one is left out, or every slice would loosen the bed's hold on the height
SHOULDER_M = 1.5  # beyond the sleepers' ends; farther out, the land does not lean with the track


@fast_kernel
def measure_bed_height(
    height: Gaussian, hypotheses: Hypotheses, cut: Slice, chosen: U32, relief: Relief, own_m: float
) -> None:
    """The bed to each side of the centre line gives a height, and the two give the roll."""
    best = likeliest(hypotheses)
    for side, sign in ((LEFT_SIDE, 1), (RIGHT_SIDE, -1)):
        width_m = own_m + SHOULDER_M * (best.follows[side] > 0.5)
        level = level_of(height, height.state[BED_LEVEL])
        fit = np.zeros(2 * LIFTS + 1)  # the returns' log-chance if the bed lay so many levels higher
        count = past_m = left_m = 0.0
        for i in chosen:
            left, up = left_and_up(cut.returns, i, level)
            column = int((left - best.state[VALUE]) / BIN_M + HALF_BINS + 0.5)
            if 0 < sign * left < width_m and 0 <= column < BINS:
                for k in range(len(fit)):
                    row = np.uint64(min(max(int((up - BOTTOM_M) / LEVEL_M + LIFTS) - k, 0), LEVELS - 1))
                    fit[k] += relief.log_odds[row, np.uint64(column)] + relief.log_anywhere[row]
                count += 1
                past_m += cut.returns[PAST, i]
                left_m += left
        if count:
            odds = np.exp(LIFT_TEMPER * LIFT_RETURNS / (LIFT_RETURNS + count) * (fit - fit.max()))
            _lift(height, height_row(past_m / count, left_m / count, True), odds, cut.step_m / RELAID_EVERY_M)


@fast_kernel
def _lift(height: Gaussian, row: Row, odds: F64, step_chance: float) -> None:
    """Take the posterior's mean and variance over all lifts. As far as the bed may have stepped, that takes them up."""
    variance = expect(height, row)[1] + UNEVEN_M**2
    prior, posterior = _moments(odds, variance, MISLEADS)
    wider, stepped = _moments(odds, variance + RELAID_M**2, 0.0)
    for_a_step = step_chance * stepped[0] / wider[0]
    has_stepped = for_a_step / (for_a_step + posterior[0] / prior[0])
    if has_stepped > LEAST_STEP_CHANCE:
        height.covariance[BED_LEVEL, BED_LEVEL] += has_stepped * RELAID_M**2
        variance += has_stepped * RELAID_M**2
        prior, posterior = _moments(odds, variance, MISLEADS)
    narrow_by_moments(height, row, variance, prior, posterior, 1.0)


@fast_kernel
def _moments(odds: F64, variance: float, misleads: float) -> tuple[Moments, Moments]:
    prior = posterior = NO_MOMENTS
    for k in range(len(odds)):
        error_m = (k - LIFTS) * LEVEL_M
        chance = bell(error_m**2 / variance)
        prior = add_moments(prior, error_m, chance)
        posterior = add_moments(posterior, error_m, chance * (odds[k] + misleads))
    return prior, posterior
