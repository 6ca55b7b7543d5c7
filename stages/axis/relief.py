"""The relief of the track's own bed, and how well the far returns fit it at each offset from the line."""

import math

import numpy as np
from scipy.ndimage import gaussian_filter

from ..core.arrays import F32, F64
from ..core.compiled import fast_kernel
from ..plane.alignment import across
from ..plane.rail_profile import RAILS_REACH_M
from .outline import SLICES, Outline

BIN_M, LEVEL_M = 0.05, 0.025  # across, under a rail's width; and up
HALF_BINS = 72  # 3.6 m: farther out, the land does not follow the track
BINS, BOTTOM_M, LEVELS = 2 * HALF_BINS + 1, -1.3, 56  # up to 0.1 m above the rail tops
HALF_SHIFTS = 60  # 3 m: farther, the next track would fit
SHIFTS = 2 * HALF_SHIFTS + 1
STEP_M = 4  # along the line; a wall that slants by 1 in 25 moves by a rail's foot
LEARNED_FROM_M, MEMORY_M = 12.0, 25.0  # nearer rays look down at the bed, and far ones along it
SLEEPER_END_M = 0.5  # beyond the rail; in a tunnel, what lies farther out belongs to the structure
BLUR = 1.4, 0.8  # levels and bins: the beam's width at 100 m
CHANCE = 0.015  # of a return at any level, where the relief has none
TEMPER = 0.6  # neighbouring returns share their errors
PLAIN_FIT = 6.0  # log-likelihood, of two steps together: one may lie between the rings
LIFTS = 2  # the line's height is tried this many steps to either side


class Relief:
    def __init__(self, gauge_m: float) -> None:
        self._track_bins = round((gauge_m / 2 + SLEEPER_END_M) / BIN_M)
        self._counts = np.zeros((LEVELS, BINS), np.float32)

    def fit(self, outline: Outline, table: F64, sigma_z_m: F64, travelled_m: float, in_the_open: bool) -> F32:
        """(steps, SHIFTS): the log-likelihood that the track lies so many bins left of the line, from the right."""
        self._counts *= math.exp(-max(abs(travelled_m), 0.5) / MEMORY_M)
        far = _learn(outline, table, self._counts)
        counts = np.asarray(gaussian_filter(self._counts, BLUR, truncate=2.5), np.float32)
        return _fit(far, _log_odds(counts, HALF_BINS if in_the_open else self._track_bins), sigma_z_m)


@fast_kernel
def plain_to_m(fit: F32, offset_m: F64) -> float:
    """How far beyond the rails the bed shows plainly and without a break, at these offsets; or 0."""
    plain_m, before = 0.0, 0.0
    for step in range(int(RAILS_REACH_M) // STEP_M, len(fit)):
        here = fit[step, min(max(round(offset_m[step] / BIN_M) + HALF_SHIFTS, 0), SHIFTS - 1)]
        if here + before < PLAIN_FIT:
            break
        plain_m, before = float(step * STEP_M), here
    return plain_m


@fast_kernel
def _learn(outline: Outline, table: F64, counts: F32) -> F64:
    """Count the near returns at bed level by level and bin, and give the far ones as (x, left, up)."""
    far, count = np.empty((outline.counts.sum(), 3)), 0
    for k in range(SLICES):
        points = outline.points[k, : outline.counts[k]]
        section = across(table, points)
        for i in range(len(points)):
            x, y, z = points[i, 0], section[i, 0], section[i, 1]
            level, column = (z - BOTTOM_M) / LEVEL_M, y / BIN_M + HALF_BINS + 0.5
            if x > RAILS_REACH_M and -4 < level < LEVELS + 4 and -HALF_SHIFTS < column < BINS + HALF_SHIFTS:
                far[count, 0], far[count, 1], far[count, 2], count = x, y, z, count + 1
            elif LEARNED_FROM_M < x <= RAILS_REACH_M and 0 <= level < LEVELS and 0 <= column < BINS:
                counts[int(level), int(column)] += 1
    return far[:count]


@fast_kernel
def _log_odds(counts: F32, half_bins: int) -> F32:
    """Of a return's level at its offset, against its level at any offset. Padded with zeros for every shift."""
    odds = np.zeros((LEVELS, BINS + 4 * HALF_SHIFTS), np.float32)
    first, end = HALF_BINS - half_bins, HALF_BINS + half_bins + 1
    totals, anywhere = np.zeros(BINS), np.zeros(LEVELS)
    for level in range(LEVELS):
        for column in range(first, end):
            totals[column] += counts[level, column]
    for level in range(LEVELS):
        for column in range(first, end):
            anywhere[level] += counts[level, column] / (totals[column] + 1e-3) / (end - first)
        for column in range(first, end):
            here = (counts[level, column] + anywhere[level]) / (totals[column] + 1)
            odds[level, column + 2 * HALF_SHIFTS] = TEMPER * np.log(
                np.float32((here + CHANCE) / (anywhere[level] + CHANCE))
            )
    return odds


@fast_kernel
def _fit(far: F64, odds: F32, sigma_z_m: F64) -> F32:
    steps = len(sigma_z_m) // STEP_M
    sums = np.zeros((steps, 2 * LIFTS + 1, SHIFTS), np.float32)
    for i in range(len(far)):
        step = int(far[i, 0] / STEP_M)
        if step >= steps:
            continue
        first = max(int(far[i, 1] / BIN_M + HALF_BINS + HALF_SHIFTS + 0.5), 0)
        for lift in range(2 * LIFTS + 1):
            level = int((far[i, 2] + (lift - LIFTS) * sigma_z_m[int(far[i, 0])] - BOTTOM_M) / LEVEL_M)
            if 0 <= level < LEVELS:
                row, total = odds[level, first : first + SHIFTS], sums[step, lift]
                for k in range(len(row)):
                    total[k] += row[k]
    fit = np.full((steps, SHIFTS), -np.inf, np.float32)
    for step in range(steps):
        for lift in range(2 * LIFTS + 1):
            for k in range(SHIFTS):
                fit[step, k] = max(fit[step, k], sums[step, lift, SHIFTS - 1 - k] - (lift - LIFTS) ** 2 / 2)
    return fit
