"""The relief of the track bed, as it has lately been seen: near the train, and where the sure line ends."""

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
NEAR, FAR = range(2)  # the two reliefs
NEAR_SHARE = 0.02  # of the near returns, which fills the gaps between the far ones
BLURS = 4  # each adds half a level squared to the variance of a return's height, which is less sure far away
# The land changes more often than the track. So what lies this far down is expected at any depth with half its chance,
# and a return this far to the side at any level at all.
LAND_M, LAND_SHARE, ANYWHERE_M = -0.35, 0.5, 8.0
FORGOTTEN = 1e-3  # returns
CHANCE = 0.002  # of a return at any level, where the relief has none


class Relief(NamedTuple):
    log_odds: F32  # (LEVELS, BINS) of a return's level at its offset, against that level at any offset
    log_anywhere: F32  # (LEVELS,) the log-chance of a level at any offset


Reliefs = tuple[Relief, ...]


def new_counts() -> F32:
    return np.zeros((LEVELS, BINS), np.float32)


def reliefs_of(near_counts: F32, far_counts: F32) -> Reliefs:
    both = _odds(near_counts), _odds((far_counts + NEAR_SHARE * near_counts).astype(np.float32))
    return tuple(Relief(np.log(odds, out=odds), np.log(anywhere)) for odds, anywhere in both)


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
    counts[:] = fresh + counts * kept * (counts > np.float32(FORGOTTEN))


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
    for _ in range(BLURS):
        sharper = shares.copy()
        for row in range(LEVELS):
            below, above = sharper[max(row - 1, 0)], sharper[min(row + 1, LEVELS - 1)]
            for column in range(BINS):
                beside = below[column] + above[column]
                shares[row, column] = np.float32(0.5) * sharper[row, column] + np.float32(0.25) * beside
    anywhere = np.array([row.sum() for row in shares]) / np.float32(BINS + FORGOTTEN - unknown.sum())
    strays = np.minimum(((np.arange(BINS) - HALF_BINS) * BIN_M / ANYWHERE_M) ** 2, 1.0).astype(np.float32)
    for row in range(LEVELS):
        for column in range(BINS):
            here = shares[row, column] + unknown[column] * anywhere[row]
            here += strays[column] * (anywhere[row] - here)
            shares[row, column] = (here + np.float32(CHANCE)) / (anywhere[row] + np.float32(CHANCE))
    return shares, (anywhere + CHANCE).astype(np.float32)
