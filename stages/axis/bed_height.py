"""What a slice of the bed says of the track's height and roll: the lift at which it fits the relief."""

import numpy as np

from ..core.arrays import F32, F64, I32
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD
from .gaussian import NO_MOMENTS, VALUE, Gaussian, Moments, Row, add_moments, bell, expect, narrow_by_moments
from .height import BED_LEVEL, ROLL, UNEVEN_M, height_row, level_of
from .hypotheses import BED, LEFT_SIDE, RIGHT_SIDE, Hypothesis
from .relief import BIN_M, BINS, BLURS_FROM_M, BOTTOM_M, HALF_BINS, LEVEL_M, LEVELS, Relief
from .slices import PAST, left_and_up

MOST_LIFTS = 12  # levels by which the bed is sought up and down: twice a rail's height
LIFT_TEMPER, LIFT_RETURNS = 0.8, 10.0  # the returns of one ring share their error, so more than this many add little
LEAST_STEP_CHANCE = 0.04  # a smaller one is left out, or every slice would loosen the bed's hold on the height
MISLEADS = 0.02  # the chance that a slice shows a cover or a crossing
RELAID_EVERY_M, RELAID_M = 100.0, 0.15  # the bed steps against the rails, as from a street to ballast: by so much
SHOULDER_M = 1.0  # beyond the sleepers' ends; farther out, the land does not lean with the track


@fast_kernel
def measure_bed_height(
    height: Gaussian,
    best: Hypothesis,
    relief: Relief,
    returns: F32,
    chosen: I32,
    own_m: float,
    range_m: float,
    step_m: float,
) -> None:
    """The bed to each side of the centre line gives a height, and the two give the roll."""
    blur = blur_for(height, range_m, 0.0)
    aside = int(np.sqrt(best.covariance[VALUE, VALUE]) / BIN_M + 0.5)
    for side, sign in ((LEFT_SIDE, 1), (RIGHT_SIDE, -1)):
        width_m = own_m + SHOULDER_M * (best.follows[BED + side] > 0.5)
        level = level_of(height, height.state[BED_LEVEL])
        fit = np.zeros((3 if aside else 1, 2 * MOST_LIFTS + 1), np.float32)
        count = past_m = left_m = 0.0
        for i in chosen:
            left, up = left_and_up(returns, i, level)
            if 0 < sign * left < width_m:
                _add_lifts(relief, blur, left, up, aside, fit)
                count += 1
                past_m += returns[PAST, i]
                left_m += left
        if count:
            row = height_row(past_m / count, left_m / count, True)
            odds = _odds(fit, LIFT_TEMPER * LIFT_RETURNS / (LIFT_RETURNS + count))
            _lift(height, row, odds, step_m / RELAID_EVERY_M)


@fast_kernel
def _add_lifts(relief: Relief, blur: int, left: float, up: float, aside: int, fit: F32) -> None:
    """A return's log-chance if the bed lay so many levels higher; with the line as it is, and `aside` to each side."""
    log_odds, log_anywhere = relief.log_odds, relief.log_anywhere
    column = int(left / BIN_M + HALF_BINS + 0.5)
    highest = int((up - BOTTOM_M) / LEVEL_M + fit.shape[1] // 2)
    for shift in range(len(fit)):
        shifted = np.uint64(min(max(column + (shift - 1) * aside, 0), BINS - 1))
        for k in range(fit.shape[1]):
            row = np.uint64(min(max(highest - k, 0), LEVELS - 1))
            fit[shift, k] += log_odds[np.uint64(blur), row, shifted] + log_anywhere[np.uint64(blur), row]


@fast_kernel
def _odds(fit: F32, temper: float) -> F64:
    """Of each lift at its best shift, against the best of all."""
    odds = np.empty(fit.shape[1])
    best = fit.max()
    for k in range(len(odds)):
        odds[k] = bell(2 * temper * (best - max(fit[0, k], fit[len(fit) // 2, k], fit[-1, k])))
    return odds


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
        error_m = (k - MOST_LIFTS) * LEVEL_M
        chance = bell(error_m**2 / variance)
        prior = add_moments(prior, error_m, chance)
        posterior = add_moments(posterior, error_m, chance * (odds[k] + misleads))
    return prior, posterior


@fast_kernel
def blur_for(height: Gaussian, range_m: float, lever_m: float) -> int:
    """Which of the relief's blurs suits the error of a return's height so far to the side."""
    variance = (BEAM_SIGMA_RAD * range_m) ** 2 + UNEVEN_M**2 + expect(height, height_row(0.0, 0.0, True))[1]
    variance += lever_m**2 * height.covariance[ROLL, ROLL]
    return (variance > BLURS_FROM_M[1] ** 2) + (variance > BLURS_FROM_M[2] ** 2)
