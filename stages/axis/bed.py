"""What a slice of the bed says of the line sideways: the offsets at which it fits the relief."""

import numpy as np

from ..core.arrays import F32, I32, I64
from ..core.compiled import fast_kernel
from .bed_height import blur_for, measure_bed_height
from .gaussian import NO_MOMENTS, SLOPE, Gaussian, Row, add_moments, bell, expect, narrow_by_moments
from .height import BED_LEVEL, level_of
from .hypotheses import (
    BED,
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
from .relief import BIN_M, BINS, BOTTOM_M, HALF_BINS, LEVEL_M, LEVELS, TOP_M, Relief
from .slices import PAST, Level, choose, left_and_up

SLEEPER_END_M = 0.5  # beyond the rail. The bed is the track's own up to there, and has a left and a right part beyond
MOST_RETURNS = 120  # of a slice; more only cost time
HALF_SHIFTS = 48  # bins, or 2.4 m: farther, the next track would fit
SHIFTS = 2 * HALF_SHIFTS
HEADINGS, SMEAR_M = 4, 0.2  # that are tried to each side; from one to the next, a slice's ends move apart by so much
TEMPER, INDEPENDENT_RETURNS = 0.8, 50.0  # neighbouring returns share their errors, so more than this many add little
IRREGULAR_M = 0.03  # ballast is not laid more exactly
OUTER_LEVER_M = 1.5  # by which an error of roll lifts the outer parts
FORGIVEN_M = 0.7  # a line whose heading may be off by so much over a slice cannot be expected to fit it
OWN_CHANGES_EVERY_M, OUTER_CHANGES_EVERY_M, RESUMES_EVERY_M = 500.0, 200.0, 300.0
# A part that has changed is taken to be this share as likely as the best fit of the old one. Else the land would push
# the line to wherever it looks most like the old.
OWN_FIT, OUTER_FIT = 0.02, 0.2


@fast_kernel
def weigh_by_bed(
    hypotheses: Hypotheses,
    height: Gaussian,
    relief: Relief,
    returns: F32,
    half_gauge_m: float,
    range_m: float,
    step_m: float,
) -> None:
    """Correct the height, and then each hypothesis, by how well the returns fit the relief."""
    own_m = half_gauge_m + SLEEPER_END_M
    chosen = choose(returns, level_of(height, 0.0), HALF_BINS * BIN_M, BOTTOM_M, 2 * TOP_M, MOST_RETURNS)
    measure_bed_height(height, likeliest(hypotheses), relief, returns, chosen, own_m, range_m, step_m)
    for one in hypotheses:
        for part in range(OWN_BED + 1):
            ends_every_m = OWN_CHANGES_EVERY_M if part == OWN_BED else OUTER_CHANGES_EVERY_M
            persist(one, BED + part, step_m, ends_every_m, RESUMES_EVERY_M)
    if not len(chosen):
        return
    past_m = np.float64(returns[PAST][chosen].mean())
    row = sideways_row(past_m, NO_SIDE)

    # Hypotheses of about one heading share a fit, over all the shifts at which any of them may lie.
    firsts, lasts = np.full(2 * HEADINGS + 1, SHIFTS), np.zeros(2 * HEADINGS + 1, np.int64)
    for one in hypotheses:
        heading, first, last = _window(one, row, step_m)
        firsts[heading] = min(firsts[heading], first)
        lasts[heading] = max(lasts[heading], last)
    fits = np.zeros((len(firsts), OWN_BED + 1, SHIFTS), np.float32)
    level = level_of(height, height.state[BED_LEVEL])
    blurs = blur_for(height, range_m, OUTER_LEVER_M), blur_for(height, range_m, own_m / 2)
    for heading in np.flatnonzero(firsts < lasts):
        turn_rad = (heading - HEADINGS) * SMEAR_M / step_m
        _fit(
            relief,
            blurs,
            returns,
            chosen,
            level,
            own_m,
            turn_rad,
            past_m,
            firsts[heading],
            lasts[heading],
            fits[heading],
        )
    _against_a_change(fits, firsts, lasts)

    # The slice says nothing of offsets that were not tried, so those fare as the rest do on average.
    tried, odds = np.zeros((2, len(hypotheses)))
    weights = total = 1e-30
    for i, one in enumerate(hypotheses):
        heading, first, last = _window(one, row, step_m)
        if first < last:
            tried[i], odds[i] = _correct(one, row, fits[heading], first, last, step_m)
        weights += one.weight * tried[i]
        total += one.weight * tried[i] * odds[i]
    for i, one in enumerate(hypotheses):
        one.weight *= tried[i] * odds[i] + (1 - tried[i]) * total / weights


@fast_kernel
def _against_a_change(fits: F32, firsts: I64, lasts: I64) -> None:
    """Turn the log-odds into odds against a part of the bed that is no longer as it was learned."""
    for part in range(OWN_BED + 1):
        best = -np.inf
        for heading in range(len(fits)):
            for k in range(firsts[heading], lasts[heading]):
                best = max(best, fits[heading, part, k])
        if_changed = np.float32(max(best + np.log(OWN_FIT if part == OWN_BED else OUTER_FIT), 0.0))
        for heading in range(len(fits)):
            for k in range(firsts[heading], lasts[heading]):
                fits[heading, part, k] = np.exp(fits[heading, part, k] - if_changed)


@fast_kernel
def _window(one: Hypothesis, row: Row, step_m: float) -> tuple[int, int, int]:
    """The heading that is nearest to a hypothesis's, and the shifts between which it lies. They count to the right."""
    mean_m, variance = expect(one, row)
    heading = round(one.state[SLOPE] * step_m / SMEAR_M)
    reach_m = 3.5 * np.sqrt(variance + IRREGULAR_M**2)
    first = HALF_SHIFTS - (mean_m + reach_m) / BIN_M
    last = HALF_SHIFTS - (mean_m - reach_m) / BIN_M + 2
    if abs(heading) > HEADINGS or abs(mean_m) > HALF_SHIFTS * BIN_M:
        return 0, SHIFTS, 0
    return heading + HEADINGS, int(max(first, 0)), int(min(last, SHIFTS))


@fast_kernel
def _fit(
    relief: Relief,
    blurs: tuple[int, int],
    returns: F32,
    chosen: I32,
    level: Level,
    own_m: float,
    turn_rad: float,
    past_m: float,
    first: int,
    last: int,
    fit: F32,
) -> None:
    """By part of the bed: the log-odds that the track lies at each shift."""
    log_odds = relief.log_odds
    counts = np.zeros(OWN_BED + 1)
    for i in chosen:
        left, up = left_and_up(returns, i, level)
        left -= turn_rad * (returns[PAST, i] - past_m)
        row = (up - BOTTOM_M) / LEVEL_M
        if 0 <= row < LEVELS:
            part = OWN_BED if abs(left) < own_m else LEFT_SIDE if left > 0 else RIGHT_SIDE
            counts[part] += 1
            column = round(left / BIN_M) + HALF_BINS - HALF_SHIFTS
            start = max(first, -column)
            # Unsigned, or the check for negative indices stops the loop from vectorising.
            blur = np.uint64(blurs[int(part == OWN_BED)])
            for k in range(np.uint64(max(min(last, BINS - column) - start, 0))):
                shift = np.uint64(start) + k
                fit[np.uint64(part), shift] += log_odds[blur, np.uint64(row), np.uint64(column + start) + k]
    for part in range(OWN_BED + 1):
        for k in range(first, last):
            fit[part, k] *= TEMPER * INDEPENDENT_RETURNS / (INDEPENDENT_RETURNS + counts[part])


@fast_kernel
def _correct(one: Hypothesis, row: Row, odds: F32, first: int, last: int, step_m: float) -> tuple[float, float]:
    """Give the hypothesis the mean and variance of the posterior over all offsets: two that fit leave it open.

    Returns the share of the hypothesis that lies within the shifts, and the mean odds there.
    """
    mean_m, variance = expect(one, row)
    variance += IRREGULAR_M**2
    was_left, was_right, was_own = one.follows[BED + LEFT_SIDE], one.follows[BED + RIGHT_SIDE], one.follows[OWN_BED]
    forgiven = 1 - 1 / (1 + one.covariance[SLOPE, SLOPE] * (step_m / FORGIVEN_M) ** 2)
    prior = posterior = NO_MOMENTS
    still_left = still_right = still_own = 0.0
    for k in range(first, last):
        error_m = (HALF_SHIFTS - k) * BIN_M - mean_m
        chance = bell(error_m**2 / variance)
        left = was_left * max(odds[LEFT_SIDE, np.uint64(k)], forgiven)
        right = was_right * max(odds[RIGHT_SIDE, np.uint64(k)], forgiven)
        own = was_own * max(odds[OWN_BED, np.uint64(k)], forgiven)
        any_left, any_right, any_own = left + 1 - was_left, right + 1 - was_right, own + 1 - was_own
        prior = add_moments(prior, error_m, chance)
        posterior = add_moments(posterior, error_m, chance * any_left * any_right * any_own)
        still_left += chance * left * any_right * any_own
        still_right += chance * any_left * right * any_own
        still_own += chance * any_left * any_right * own
    one.follows[BED + LEFT_SIDE] = still_left / posterior[0]
    one.follows[BED + RIGHT_SIDE] = still_right / posterior[0]
    one.follows[OWN_BED] = still_own / posterior[0]
    tried = min(prior[0] * BIN_M / np.sqrt(2 * np.pi * variance) / 0.97, 1.0)  # `bell` holds a little less than `exp`
    narrow_by_moments(one, row, variance, prior, posterior, tried)
    return tried, posterior[0] / prior[0]
