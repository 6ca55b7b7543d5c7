"""The relief of the track bed, as it has lately been seen where the rails give the line."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F32
from ..core.compiled import fast_kernel
from .slices import Level, choose, left_and_up

BIN_M, LEVEL_M = 0.05, 0.025  # across, under a rail's width; and up
HALF_BINS = 150  # 7.5 m, which takes in the bed of the next track, or a street's kerbs
BINS, BOTTOM_M, LEVELS = 2 * HALF_BINS + 1, -1.1, 52  # up to 0.2 m above the rail tops
TOP_M = BOTTOM_M + LEVELS * LEVEL_M
LEARNED_RETURNS = 300  # of a slice: one for each bin
MEMORY_M = 25.0
# Each blur spreads the one before by so many levels, for returns from ever farther away.
BLURS = ((1, 1), (1, 1), (2, 2))
BLURS_FROM_M = (0.0, 0.034, 0.06)  # the errors of height from which each is used
# The land changes more often than the track. So what lies this far down is expected at any depth with half its chance,
# and a return this far to the side at any level at all.
LAND_M, LAND_SHARE, ANYWHERE_M = -0.35, 0.5, 8.0
FORGOTTEN = 1e-3  # returns
CHANCE = 0.002  # of a return at any level, where the relief has none


class Relief(NamedTuple):
    log_odds: F32  # (blurs, LEVELS, BINS) of a return's level at its offset, against that level at any offset
    log_anywhere: F32  # (blurs, LEVELS) the log-chance of a level at any offset


def new_counts() -> F32:
    return np.zeros((LEVELS, BINS), np.float32)


def relief_of(counts: F32) -> Relief:
    odds, anywhere = _odds(counts)
    return Relief(np.log(odds, out=odds), np.log(anywhere))


@fast_kernel
def count_returns(counts: F32, returns: F32, level: Level, centre_m: float) -> None:
    """By level and bin, about a centre line that lies `centre_m` to the left."""
    for i in choose(returns, level, HALF_BINS * BIN_M, BOTTOM_M, TOP_M, LEARNED_RETURNS):
        left, up = left_and_up(returns, i, level)
        row = int((up - BOTTOM_M) / LEVEL_M)
        column = int((left - centre_m) / BIN_M + HALF_BINS + 0.5)
        if 1 <= column < BINS - 1 and row < LEVELS:
            counts[row, column - 1] += 0.2
            counts[row, column] += 0.6
            counts[row, column + 1] += 0.2


@fast_kernel
def add_counts(counts: F32, fresh: F32, travelled_m: float) -> None:
    kept = np.float32(np.exp(-max(abs(travelled_m), 0.5) / MEMORY_M))
    for row in range(LEVELS):
        for column in range(BINS):
            old = counts[row, column]
            counts[row, column] = fresh[row, column] + old * kept * np.float32(old > np.float32(FORGOTTEN))


@fast_kernel
def _shares(counts: F32) -> tuple[F32, F32]:
    """How each bin's returns spread over the levels; and by bin, the share that is unknown for want of returns."""
    unknown, land = np.ones(BINS, np.float32), np.zeros(BINS, np.float32)
    land_rows = int((LAND_M - BOTTOM_M) / LEVEL_M)
    for row in range(LEVELS):
        is_land = np.float32(LAND_SHARE / land_rows * (row < land_rows))
        for column in range(BINS):
            unknown[column] += counts[row, column]
            land[column] += counts[row, column] * is_land
    unknown = np.float32(1) / unknown
    shares = np.empty((LEVELS, BINS), np.float32)
    for row in range(LEVELS):
        kept, spread = np.float32(1 - LAND_SHARE * (row < land_rows)), np.float32(row < land_rows)
        for column in range(BINS):
            shares[row, column] = (counts[row, column] * kept + land[column] * spread) * unknown[column]
    return shares, unknown


@fast_kernel
def _odds(counts: F32) -> tuple[F32, F32]:
    """What is unknown of a bin is taken to be like any other."""
    shares, unknown = _shares(counts)
    known_bins = np.float32(BINS + FORGOTTEN - unknown.sum())
    strays = np.minimum(((np.arange(BINS) - HALF_BINS) * BIN_M / ANYWHERE_M) ** 2, 1.0).astype(np.float32)
    odds = np.empty((len(BLURS), LEVELS, BINS), np.float32)
    levels = np.empty((len(BLURS), LEVELS), np.float32)
    for blur, spreads in enumerate(BLURS):
        for spread in spreads:
            shares = _blurred(shares, spread)
        for row in range(LEVELS):
            anywhere = np.float32(0)
            for column in range(BINS):
                anywhere += shares[row, column] / known_bins
            levels[blur, row] = anywhere + np.float32(CHANCE)
            for column in range(BINS):
                here = shares[row, column] + unknown[column] * anywhere
                here += strays[column] * (anywhere - here)
                odds[blur, row, column] = (here + np.float32(CHANCE)) / (anywhere + np.float32(CHANCE))
    return odds, levels


@fast_kernel
def _blurred(shares: F32, spread: int) -> F32:
    blurred = np.empty_like(shares)
    for row in range(LEVELS):
        below, here, above = shares[max(row - spread, 0)], shares[row], shares[min(row + spread, LEVELS - 1)]
        for column in range(BINS):
            blurred[row, column] = np.float32(0.5) * here[column] + np.float32(0.25) * (below[column] + above[column])
    return blurred
