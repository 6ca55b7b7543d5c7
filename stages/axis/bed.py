"""The relief of the track bed, as a guide where there are no walls: rails, drain and ballast shoulders."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F64, I64
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD
from ..plane.alignment import NOWHERE, Alignment, observe_sideways

HALF_WIDTH_M, TOP_M, BOTTOM_M = 3.6, 0.15, -1.5  # farther out, the land does not follow the track
BIN_M = 0.05  # under a rail's width
BINS = round(2 * HALF_WIDTH_M / BIN_M) + 1
LOW, HIGH = range(2)  # of the heights at one offset
ROUGHNESS_M = 0.025  # of ballast
NEEDED_FROM_M = 0.04  # a line that is known better than this gains nothing
MIN_RETURNS = 12  # fewer fit some shift by chance
MISFIT = 3.0  # the most that one return can count against a shift
MOST_MISFITS = 0.12  # share of returns; with more, it is another kind of bed
CHANGED_AFTER = 2  # such slices in a row, as one may be weeds. Whatever fits after that does so by chance
CORRELATION_DISCOUNT = 0.6  # neighbouring returns share their errors
BEND_ODDS = 0.05  # of an abrupt curve within one slice
IRREGULAR_M = 0.06  # ballast is not laid more exactly


class Bed(NamedTuple):
    heights: F64  # the lowest and highest return at each offset from the line
    misfits: I64  # (1,) slices in a row that fitted at no shift


@fast_kernel
def new_bed() -> Bed:
    heights = np.full((BINS, 2), np.inf)
    heights[:, HIGH] = -np.inf
    return Bed(heights, np.zeros(1, np.int64))


@fast_kernel
def match_bed(bed: Bed, line: Alignment, section: F64, x_m: float, sigma_m: float, bend_m: float) -> bool:
    """Tell the line, so far known to within `sigma_m`, where a far slice's returns (n, 2) put it; if they can.

    An abrupt curve would move it by about `bend_m`.
    """
    if sigma_m < NEEDED_FROM_M or bed.misfits[0] >= CHANGED_AFTER:
        return False
    cost = _costs(bed, section, max(4 * sigma_m, 2.5 * bend_m), np.sqrt(ROUGHNESS_M**2 + (BEAM_SIGMA_RAD * x_m) ** 2))
    likelihood, mean_m, variance = _posterior(cost, sigma_m)
    if_bent = _posterior(cost, np.hypot(sigma_m, bend_m))
    if BEND_ODDS * if_bent[0] > likelihood:
        sigma_m, (_, mean_m, variance) = np.hypot(sigma_m, bend_m), if_bent
    if not variance < 0.7 * sigma_m**2:
        return False
    alone = 1 / (1 / variance - 1 / sigma_m**2)  # the variance of this slice's own measurement
    observe_sideways(line, x_m, NOWHERE, mean_m * alone / variance, np.sqrt(alone + IRREGULAR_M**2))
    return True


@fast_kernel
def learn_bed(bed: Bed, section: F64) -> None:
    heights = bed.heights
    for i in range(len(section)):
        y, z = section[i, 0], section[i, 1]
        if abs(y) < HALF_WIDTH_M and BOTTOM_M < z < TOP_M:
            k = int((y + HALF_WIDTH_M) / BIN_M + 0.5)
            heights[k, LOW], heights[k, HIGH] = min(heights[k, LOW], z), max(heights[k, HIGH], z)


@fast_kernel
def _costs(bed: Bed, section: F64, widest_m: float, noise_m: float) -> F64:
    """Of each shift of the line, in bins to either side; all are equal if the slice shows too little of this bed."""
    heights, wide = bed.heights, min(int(widest_m / BIN_M) + 1, 24)
    blurred = np.empty((BINS, 2))
    for k in range(BINS):  # a far return may lie a bin off
        before, after = max(k - 1, 0), min(k + 1, BINS - 1)
        blurred[k, LOW] = min(heights[before, LOW], heights[k, LOW], heights[after, LOW])
        blurred[k, HIGH] = max(heights[before, HIGH], heights[k, HIGH], heights[after, HIGH])
    cost, count = np.zeros((2 * wide + 1, 5)), 0
    for i in range(len(section)):
        y, z = section[i, 0], section[i, 1]
        if abs(y) >= HALF_WIDTH_M - wide * BIN_M / 2 or not BOTTOM_M < z < TOP_M:
            continue
        count += 1
        for shift in range(2 * wide + 1):
            k = min(max(int((y + HALF_WIDTH_M) / BIN_M + 0.5) - shift + wide, 0), BINS - 1)
            for lift in range(5):
                up = z + (lift - 2) * noise_m / 2
                miss = max(blurred[k, LOW] - up, up - blurred[k, HIGH], 0.0) / noise_m
                cost[shift, lift] += min(miss * miss / 2, MISFIT) if miss < np.inf else 0.3
    least, costs = cost.min(), np.zeros(2 * wide + 1)
    if count >= MIN_RETURNS and least > MOST_MISFITS * MISFIT * count:
        bed.misfits[0] += 1
    elif count >= MIN_RETURNS:
        bed.misfits[0] = 0
        for shift in range(2 * wide + 1):
            costs[shift] = CORRELATION_DISCOUNT * (cost[shift].min() - least)
    return costs


@fast_kernel
def _posterior(costs: F64, sigma_m: float) -> tuple[float, float, float]:
    """The likelihood, and the mean and variance of the line's error over all shifts: two that fit leave it open."""
    prior = total = first = second = 1e-30
    for shift in range(len(costs)):
        y = (shift - len(costs) // 2) * BIN_M
        chance = np.exp(-((y / sigma_m) ** 2) / 2)
        weight = chance * np.exp(-costs[shift])
        prior, total, first, second = prior + chance, total + weight, first + weight * y, second + weight * y * y
    variance = second / total - (first / total) ** 2 + BIN_M**2 / 12 if costs.max() > 0 else np.inf
    return total / prior, first / total, variance
