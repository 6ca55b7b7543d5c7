"""What a slice of the bed says of the line sideways: the offsets at which it fits the relief."""

import numpy as np

from ..core.arrays import F32, F64, U32
from ..core.compiled import fast_kernel
from .bed_height import measure_bed_height
from .gaussian import NO_MOMENTS, SLOPE, Gaussian, Row, add_moments, bell, expect, narrow_by_moments
from .height import BED_LEVEL, level_of
from .hypotheses import (
    LEFT_SIDE,
    NO_SIDE,
    OWN_BED,
    RIGHT_SIDE,
    Hypotheses,
    Hypothesis,
    likeliest,
    persist,
    sideways_row,
)
from .relief import BIN_M, BINS, BOTTOM_M, HALF_BINS, LAND_M, LEVEL_M, LEVELS, TOP_M, Relief
from .slices import PAST, Level, Slice, choose, left_and_up

SLEEPER_END_M = 0.5  # beyond the rail. The bed is the track's own up to there, and has a left and a right part beyond
MOST_RETURNS = 120  # of a slice; more only cost time
HALF_SHIFTS = 48  # bins, or 2.4 m: farther, the next track would fit
INDEPENDENT_RETURNS = 24.0  # neighbouring returns share their errors, so more than this many add little
IRREGULAR_M = 0.03  # the bed's shoulders stray from the rails by so much
FORGIVEN_M = 0.7  # a line that may run so far aside within a slice cannot be expected to fit it
OWN_CHANGES_EVERY_M, OUTER_CHANGES_EVERY_M, RESUMES_EVERY_M = 500.0, 200.0, 300.0
# A part that has changed is taken to be this share as likely as the best fit of the old one. Else the land would push
# the line to wherever it looks most like the old.
OWN_FIT, OUTER_FIT = 0.02, 0.25


@fast_kernel
def weigh_by_bed(hypotheses: Hypotheses, height: Gaussian, cut: Slice, relief: Relief, half_gauge_m: float) -> float:
    """Correct the height and the hypotheses by the relief. Returns the chance of a yard: new, level land all round."""
    for one in hypotheses:
        for part in range(OWN_BED + 1):
            ends_every_m = OWN_CHANGES_EVERY_M if part == OWN_BED else OUTER_CHANGES_EVERY_M
            persist(one, part, cut.step_m, ends_every_m, RESUMES_EVERY_M)
    chosen = choose(cut.returns, level_of(height, 0.0), HALF_BINS * BIN_M, BOTTOM_M, 2 * TOP_M, MOST_RETURNS)
    if not len(chosen):
        return 0.0
    own_m = half_gauge_m + SLEEPER_END_M
    measure_bed_height(height, hypotheses, cut, chosen, relief, own_m)
    odds, level_shares = _odds(relief, cut.returns, chosen, level_of(height, height.state[BED_LEVEL]), own_m)
    row = sideways_row(np.float64(cut.returns[PAST][chosen].mean()), NO_SIDE)
    # The slice says nothing of offsets that were not tried, so those fare as the rest do on average.
    tried, fared = np.zeros((2, len(hypotheses)))
    weights = total = 1e-30
    for i, one in enumerate(hypotheses):
        tried[i], fared[i] = _correct(one, row, odds, cut.step_m)
        weights += one.weight * tried[i]
        total += one.weight * tried[i] * fared[i]
    for i, one in enumerate(hypotheses):
        one.weight *= tried[i] * fared[i] + (1 - tried[i]) * total / weights
    return ((1 - likeliest(hypotheses).follows[:OWN_BED]) * level_shares[:OWN_BED]).prod()


@fast_kernel
def _odds(relief: Relief, returns: F32, chosen: U32, level: Level, own_m: float) -> tuple[F32, F64]:
    """By part of the bed: the odds of the track at each shift, against a change; and the share that is level land."""
    fits = np.zeros((OWN_BED + 1, 2 * HALF_SHIFTS), np.float32)
    counts, on_land = np.zeros(OWN_BED + 1), np.full((2, OWN_BED + 1), 0.5)
    for i in chosen:
        left, up = left_and_up(returns, i, level)
        row = (up - BOTTOM_M) / LEVEL_M
        part = OWN_BED if abs(left) < own_m else LEFT_SIDE if left > 0 else RIGHT_SIDE
        on_land[int(LAND_M < up < 0), part] += 1
        if 0 <= row < LEVELS:
            counts[part] += 1
            first = round(left / BIN_M) + HALF_BINS - HALF_SHIFTS
            fit, log_odds = fits[part, max(-first, 0) :], relief.log_odds[int(row), max(first, 0) : BINS]
            for k in range(min(len(fit), len(log_odds))):
                fit[k] += log_odds[k]
    for part, fit in enumerate(fits):
        fit *= np.float32(INDEPENDENT_RETURNS / (INDEPENDENT_RETURNS + counts[part]))
        fit -= np.float32(max(fit.max() + np.log(OWN_FIT if part == OWN_BED else OUTER_FIT), 0.0))
    return np.exp(fits), on_land[1] / (on_land[0] + on_land[1])


@fast_kernel
def _correct(one: Hypothesis, row: Row, odds: F32, step_m: float) -> tuple[float, float]:
    """Give the hypothesis the mean and variance of the posterior over all offsets: two that fit leave it open.

    Returns the share of the hypothesis that lies within the shifts, and the mean odds there.
    """
    mean_m, variance = expect(one, row)
    variance += IRREGULAR_M**2
    middle, reach = HALF_SHIFTS - mean_m / BIN_M, 3.5 * np.sqrt(variance) / BIN_M
    if not -reach + 1 < middle < 2 * HALF_SHIFTS + reach - 2:
        return 0.0, 0.0
    was_left, was_right, was_own = one.follows[LEFT_SIDE], one.follows[RIGHT_SIDE], one.follows[OWN_BED]
    forgiven = 1 - 1 / (1 + (one.state[SLOPE] ** 2 + one.covariance[SLOPE, SLOPE]) * (step_m / FORGIVEN_M) ** 2)
    prior = posterior = NO_MOMENTS
    still_left = still_right = still_own = 0.0
    for k in range(np.uint64(max(middle - reach, 0)), np.uint64(min(middle + reach + 2, 2 * HALF_SHIFTS))):
        error_m = (middle - k) * BIN_M
        chance = bell(error_m**2 / variance)
        left = was_left * max(odds[LEFT_SIDE, k], forgiven)
        right = was_right * max(odds[RIGHT_SIDE, k], forgiven)
        own = was_own * max(odds[OWN_BED, k], forgiven)
        any_left, any_right, any_own = left + 1 - was_left, right + 1 - was_right, own + 1 - was_own
        prior = add_moments(prior, error_m, chance)
        posterior = add_moments(posterior, error_m, chance * any_left * any_right * any_own)
        still_left += chance * left * any_right * any_own
        still_right += chance * any_left * right * any_own
        still_own += chance * any_left * any_right * own
    for part, still in enumerate((still_left, still_right, still_own)):
        one.follows[part] = still / posterior[0]
    tried = min(prior[0] * BIN_M / np.sqrt(2 * np.pi * variance) / 0.97, 1.0)  # `bell` holds a little less than `exp`
    narrow_by_moments(one, row, variance, prior, posterior, tried)
    return tried, posterior[0] / prior[0]
