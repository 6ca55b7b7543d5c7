"""Catenary masts, as a guide under the open sky: they stand at even gaps and at one distance from the track."""

import numpy as np

from ..core.arrays import F32, F64
from ..core.compiled import fast_kernel
from ..plane.alignment import HEADING, NOWHERE, Alignment, across, observe_sideways, sideways_at, sigma_at, solve
from ..plane.design_rules import REACH_M, SIDEWAYS, UP
from .outline import BEND, Outline
from .section import HALF_WIDTH_M

LOWEST_M, HIGHEST_M = 2.3, 8.0  # above people, and most bushes
THICKEST_M, SHORTEST_M, MIN_RETURNS = 0.5, 1.5, 4  # a steel mast, and more of it than a branch shows
MOST_POLES = 48  # two rows of masts, and as many trunks and posts
ROOF_SLICES, ROOF_M, ROOF_SHARE = 5, 3.4, 0.03  # in the first slices, a contact wire gives fewer returns overhead
KNOWN_M = 0.1  # where the line is known this well, a pole's offset is measured
# How alike the offsets and the gaps of a row are. Matches the simulators' masts; not checked on a real line.
SETTING_OUT_M = 0.15
GAPS_M, GAP_CHANGE = (25.0, 80.0), 0.25
FARTHEST_OFF_M = 2.0  # from where a mast is expected
X, Y, OFFSET, GAP = range(4)  # of a pole; the last two are NaN until they are known
RETURNS, SUM_X, SUM_Y, FOOT, HEAD = range(5)  # of a pole's returns, while they are gathered


@fast_kernel
def find_poles(xyz: F32, near: F32, step_rad: float, table: F64, outline: Outline) -> F64:
    """A row for each thin, tall, free-standing thing beside the line, nearest first. None under a roof."""
    if under_a_roof(table, outline):
        return np.empty((0, 4))
    sums, count = np.zeros((MOST_POLES, 5)), 0
    for row in range(near.shape[0]):
        for column in range(near.shape[1]):
            x, y, z = xyz[0, row, column], xyz[1, row, column], xyz[2, row, column]
            if not 1 < x < REACH_M or not LOWEST_M < z - table[int(x), UP] < HIGHEST_M:
                continue
            beside = abs(y - table[int(x), SIDEWAYS]) < HALF_WIDTH_M + x * x * BEND
            if not (beside and _is_thin(near, row, column, int(THICKEST_M / x / step_rad) + 1)):
                continue
            k = 0
            while (
                k < count
                and max(abs(sums[k, SUM_X] / sums[k, RETURNS] - x), abs(sums[k, SUM_Y] / sums[k, RETURNS] - y)) > 0.7
            ):
                k += 1
            if k == count and count < MOST_POLES:
                sums[k, FOOT], sums[k, HEAD], count = z, z, count + 1
            if k < count:
                sums[k, RETURNS], sums[k, SUM_X], sums[k, SUM_Y] = (
                    sums[k, RETURNS] + 1,
                    sums[k, SUM_X] + x,
                    sums[k, SUM_Y] + y,
                )
                sums[k, FOOT], sums[k, HEAD] = min(sums[k, FOOT], z), max(sums[k, HEAD], z)
    poles, kept = np.full((count, 4), np.nan), 0
    for k in range(count):
        if sums[k, RETURNS] >= MIN_RETURNS and sums[k, HEAD] - sums[k, FOOT] > SHORTEST_M:
            at, x = kept, sums[k, SUM_X] / sums[k, RETURNS]
            while at and poles[at - 1, X] > x:
                poles[at, X], poles[at, Y], at = poles[at - 1, X], poles[at - 1, Y], at - 1
            poles[at, X], poles[at, Y], kept = x, sums[k, SUM_Y] / sums[k, RETURNS], kept + 1
    return poles[:kept]


@fast_kernel
def match_masts(line: Alignment, poles: F64, to_m: float) -> None:
    """Measure the poles up to `to_m`, which the line has reached, and lay it along those that continue a row."""
    for k in range(len(poles)):
        if not np.isnan(poles[k, OFFSET]):
            continue
        x_m = poles[k, X]
        if x_m <= to_m and sigma_at(line, SIDEWAYS, x_m) < KNOWN_M:
            poles[k, OFFSET] = _offset_m(line, poles[k])
            for before in range(k):
                gap_m = x_m - poles[before, X]
                if abs(poles[k, OFFSET] - poles[before, OFFSET]) < 2 * SETTING_OUT_M and GAPS_M[0] < gap_m < GAPS_M[1]:
                    poles[k, GAP] = gap_m
        elif x_m > to_m - GAPS_M[0]:
            _continue_a_row(line, poles, k)


@fast_kernel
def _continue_a_row(line: Alignment, poles: F64, k: int) -> None:
    x_m = poles[k, X]
    for before in range(k):
        gap_m = x_m - poles[before, X]
        if abs(gap_m - poles[before, GAP]) < GAP_CHANGE * gap_m:
            solve(line, x_m)
            error_m = _offset_m(line, poles[k]) - poles[before, OFFSET]
            if abs(error_m) < min(3 * np.hypot(sigma_at(line, SIDEWAYS, x_m), SETTING_OUT_M), FARTHEST_OFF_M):
                observe_sideways(line, x_m, NOWHERE, error_m, SETTING_OUT_M)
                solve(line, x_m)
                poles[k, OFFSET], poles[k, GAP] = poles[before, OFFSET], gap_m
                return


@fast_kernel
def _offset_m(line: Alignment, pole: F64) -> float:
    """With no regard to cant, since a mast stands upright."""
    return (pole[Y] - sideways_at(line.table, pole[X])) / np.hypot(1.0, line.table[int(pole[X]), HEADING])


@fast_kernel
def _is_thin(near: F32, row: int, column: int, reach: int) -> bool:
    """Whether the rays to both sides pass it. Two of each are asked, as some rings fire on every second column."""
    for c in (column - reach - 1, column - reach, column + reach, column + reach + 1):
        if not 0 <= c < near.shape[1] or 0 < near[row, c] < near[row, column] + 2:
            return False
    return True


@fast_kernel
def under_a_roof(table: F64, outline: Outline) -> bool:
    overhead = 0
    for k in range(ROOF_SLICES):
        for y, z in across(table, outline.points[k, : outline.counts[k]]):
            overhead += abs(y) < 2 and z > ROOF_M
    return overhead > ROOF_SHARE * outline.counts[:ROOF_SLICES].sum()
