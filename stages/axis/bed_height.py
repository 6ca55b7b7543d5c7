"""What a far slice of the bed says of the track's height and roll: the lift at which it fits the relief."""

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD
from .gaussian import VALUE, Gaussian, Row, expect, narrow
from .height import BED_LEVEL, ROLL
from .hypotheses import LEFT, OWN, RIGHT, Hypothesis
from .relief import BIN_M, BLURS_FROM_M, BOTTOM_M, HALF_BINS, LEVEL_M, LEVELS, PADDING, Relief
from .slices import Place, left_and_up

UNEVEN_M = 0.015  # ballast is not laid more exactly
HALF_LIFTS = 14  # levels by which the bed is sought up and down: twice a rail's height
LIFT_TEMPER, LIFT_RETURNS = 0.8, 10.0  # the returns of one ring share their error, so more than this many add little
MISLEADS = 0.02  # the chance that a slice shows a cover or a crossing
RELAID_M = 0.02  # how far the level of a bed that has changed moves in a slice
SHOULDER_M = 1.0  # beyond the sleepers' ends; farther out, the land does not lean with the track


@fast_kernel
def measure_bed_height(height: Gaussian, best: Hypothesis, relief: Relief, points: F64, place: Place) -> None:
    """The bed to each side of the centre line gives a height, and the two give the roll."""
    height.covariance[BED_LEVEL, BED_LEVEL] += (1 - best.unchanged[OWN]) * RELAID_M**2
    blur = blur_for(height, place.x_m, 0.0)
    aside = min(max(int(np.sqrt(best.covariance[VALUE, VALUE]) / BIN_M + 1), 0), PADDING)
    fit = np.empty((3, 2 * HALF_LIFTS + 1))
    for side, sign in ((LEFT, 1), (RIGHT, -1)):
        width_m = relief.half_width_m + SHOULDER_M * (best.unchanged[side] > 0.5)
        count, past_m, left_m = 0, 0.0, 0.0
        fit[:] = 0.0
        for i in range(len(points)):
            left, up = left_and_up(place, points[i, 0], points[i, 1], points[i, 2])
            if 0 < sign * left < width_m:
                _add_lifts(relief, blur, left, up - height.state[BED_LEVEL], aside, fit)
                count, past_m, left_m = count + 1, past_m + points[i, 0] - place.x_m, left_m + left
        if count:
            row = 1.0, past_m / count, 0.0, left_m / count, 1.0, 0.0
            moved_m = height.state[VALUE] - place.z_m + (height.state[ROLL] - place.roll_rad) * row[ROLL]
            _lift(height, row, fit, LIFT_TEMPER * LIFT_RETURNS / (LIFT_RETURNS + count), moved_m)


@fast_kernel
def _add_lifts(relief: Relief, blur: int, left: float, up: float, aside: int, fit: F64) -> None:
    """A return's log-chance if the bed lay so many levels higher; with the line as it is, and `aside` to each side."""
    log_odds, log_anywhere = relief.log_odds, relief.log_anywhere
    column, highest = int(left / BIN_M + HALF_BINS + PADDING + 0.5), int((up - BOTTOM_M) / LEVEL_M + HALF_LIFTS)
    for k in range(2 * HALF_LIFTS + 1):
        level = min(max(highest - k, 0), LEVELS - 1)
        for shift in range(3):
            fit[shift, k] += log_odds[blur, level, column + (shift - 1) * aside] + log_anywhere[blur, level]


@fast_kernel
def _lift(height: Gaussian, row: Row, fit: F64, temper: float, moved_m: float) -> None:
    """Take the posterior's mean and variance over all lifts. The filter has moved since the returns were placed."""
    variance, best = expect(height, row)[1] + UNEVEN_M**2, fit.max()
    priors = prior_squares = total = first = second = 1e-30
    for k in range(2 * HALF_LIFTS + 1):
        error_m = (k - HALF_LIFTS) * LEVEL_M - moved_m
        prior = np.exp(-(error_m**2) / variance / 2)
        weight = prior * (MISLEADS + np.exp(temper * (max(fit[0, k], fit[1, k], fit[2, k]) - best)))
        priors, prior_squares = priors + prior, prior_squares + prior * error_m**2
        total, first, second = total + weight, first + weight * error_m, second + weight * error_m**2
    share_left = (second / total - (first / total) ** 2) * priors / prior_squares
    narrow(height, row, variance, first / total, variance * share_left)


@fast_kernel
def blur_for(height: Gaussian, x_m: float, lever_m: float) -> int:
    """Which of the relief's blurs suits the error of a return's height so far to the side."""
    variance = (BEAM_SIGMA_RAD * x_m) ** 2 + UNEVEN_M**2 + expect(height, (1.0, 0.0, 0.0, 0.0, 1.0, 0.0))[1]
    variance += lever_m**2 * height.covariance[ROLL, ROLL]
    return (variance > BLURS_FROM_M[1] ** 2) + (variance > BLURS_FROM_M[2] ** 2)
