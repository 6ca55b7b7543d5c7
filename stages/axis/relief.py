"""The relief of the track bed, as it has lately been seen where the rails give the line."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64
from ..core.compiled import fast_kernel
from ..plane.alignment import across
from .slices import MIDDLES_M, Slices

BIN_M, LEVEL_M = 0.05, 0.025  # across, under a rail's width; and up
HALF_BINS = 116  # 5.8 m, which takes in the next track
BINS, BOTTOM_M, LEVELS = 2 * HALF_BINS + 1, -1.2, 56  # up to 0.2 m above the rail tops
HALF_SHIFTS = 40  # 2 m: farther, the next track would fit
PADDING = 2 * HALF_SHIFTS
LEARNED_FROM_M, MEMORY_M = 8.0, 25.0  # nearer rays look down at the bed, and far ones along it
SLEEPER_END_M = 0.5  # beyond the rail
BLURRINGS = (2, 4, 12)  # each adds half a level squared to the variance of a return's height, from near to far
BLURS_FROM_M = (0.0, 0.034, 0.06)  # the errors of height from which each is used
FORGOTTEN = 1e-3  # returns
CHANCE = 0.002  # of a return at any level, where the relief has none


class Relief(NamedTuple):
    log_odds: F32  # (blurs, LEVELS, padded BINS) of a return's level at its offset, against that level at any offset
    log_anywhere: F32  # (blurs, LEVELS) the log-chance of a level at any offset
    half_width_m: float  # of the track's own part


def new_counts() -> F64:
    return np.zeros((LEVELS, BINS))


def relief_of(counts: F64, gauge_m: float) -> Relief:
    odds, anywhere = _odds(_shares(counts))
    return Relief(np.log(odds), np.log(anywhere), gauge_m / 2 + SLEEPER_END_M)


@fast_kernel
def learn_relief(counts: F64, slices: Slices, table: F64, known_m: float, travelled_m: float) -> None:
    """Count the returns by level and bin, as far as the line in `table` is known."""
    kept = np.exp(-max(abs(travelled_m), 0.5) / MEMORY_M)
    for level in range(LEVELS):
        for column in range(BINS):
            counts[level, column] *= kept * (counts[level, column] > FORGOTTEN)
    for k, x_m in enumerate(MIDDLES_M):
        if LEARNED_FROM_M < x_m < known_m:
            section = across(table, slices.points[k, : slices.counts[k]])
            for i in range(len(section)):
                level, column = (section[i, 1] - BOTTOM_M) / LEVEL_M, section[i, 0] / BIN_M + HALF_BINS + 0.5
                if 0 <= level < LEVELS and 1 <= column < BINS - 1:
                    counts[int(level), int(column) - 1] += 0.2
                    counts[int(level), int(column)] += 0.6
                    counts[int(level), int(column) + 1] += 0.2


@fast_kernel
def _shares(counts: F64) -> F32:
    """(blurs, LEVELS + 1, BINS): how each bin's returns spread over the levels; and last, the share that is unknown."""
    shares, blurred = (
        np.ones((len(BLURRINGS), LEVELS + 1, BINS), np.float32),
        np.zeros((2, LEVELS + 2, BINS), np.float32),
    )
    totals = shares[0, LEVELS].copy()
    for level in range(LEVELS):
        for column in range(BINS):
            totals[column] += counts[level, column]
    for level in range(LEVELS):
        for column in range(BINS):
            blurred[0, level + 1, column] = counts[level, column] / totals[column]
    for blur, blurrings in enumerate(BLURRINGS):
        for turn in range(blurrings):
            before, after = blurred[turn % 2], blurred[1 - turn % 2]
            for level in range(LEVELS):
                for column in range(BINS):
                    beside = before[level, column] + before[level + 2, column]
                    after[level + 1, column] = np.float32(0.5) * before[level + 1, column] + np.float32(0.25) * beside
        for level in range(LEVELS + 1):
            for column in range(BINS):
                shares[blur, level, column] = blurred[0, level + 1, column] if level < LEVELS else 1 / totals[column]
    return shares


@fast_kernel
def _odds(shares: F32) -> tuple[F32, F32]:
    levels = np.empty((len(shares), LEVELS), np.float32)
    odds = np.ones((len(shares), LEVELS, BINS + 2 * PADDING), np.float32)
    unknown, seen = shares[0, LEVELS], np.float32(BINS + 1e-3)
    for column in range(BINS):
        seen -= unknown[column]
    for blur in range(len(shares)):
        for level in range(LEVELS):
            anywhere = np.float32(0.0)
            for column in range(BINS):
                anywhere += shares[blur, level, column] / seen
            levels[blur, level] = anywhere + CHANCE
            for column in range(BINS):
                here = shares[blur, level, column] + unknown[column] * anywhere
                odds[blur, level, PADDING + column] = (here + np.float32(CHANCE)) / (anywhere + np.float32(CHANCE))
    return odds, levels
