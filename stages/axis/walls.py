"""The direction of the walls in one slice. It needs no memory, so it holds where the section changes."""

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from ..plane.alignment import Alignment, across, observe_sideways

SHORTEST_M = 1.5  # anything shorter may be the side of a bush or a cabinet
MIN_CHORDS = 4  # enough for a robust mean
PARALLEL_RAD = 0.004  # how closely walls follow the track
RELIEF_M = 0.08  # ribs, brackets and columns tilt all chords of one length alike
SPAN_M = 8.0  # a slice's length, over which the heading is taken


@fast_kernel
def match_wall_heading(line: Alignment, ends: F64) -> None:
    """Turn the line to the chords along the walls; `ends` (2 n, 3) holds each one's two returns in turn."""
    section = across(line.table, ends)
    left, right = _robust_mean_turn(ends, section, 1.0), _robust_mean_turn(ends, section, -1.0)
    apart_rad = abs(left[1] - right[1])
    if max(left[2], right[2]) == np.inf:  # a lone wall that turns away may be slanting, or a bush
        x_m, turn_rad, sigma_rad = left if left[2] < right[2] else right
        left, right = (x_m, turn_rad, np.hypot(sigma_rad, apart_rad)), (0.0, 0.0, np.inf)
    elif apart_rad > 2 * np.hypot(left[2], right[2]):  # one of them slants away
        x_m, turn_rad, sigma_rad = left if abs(left[1]) < abs(right[1]) else right
        left = right = x_m, turn_rad, np.hypot(sigma_rad, apart_rad)
    for x_m, turn_rad, sigma_rad in (left, right):
        if sigma_rad < np.inf:
            observe_sideways(line, x_m + SPAN_M / 2, x_m - SPAN_M / 2, SPAN_M * turn_rad, SPAN_M * sigma_rad)


@fast_kernel
def _robust_mean_turn(ends: F64, section: F64, side: float) -> tuple[float, float, float]:
    """Where the chords on one side are, how far they turn from the line, and the sigma of that: a robust mean."""
    turns, x_m, lengths, count = np.empty(len(ends) // 2), 0.0, 0.0, 0
    for i in range(0, len(ends), 2):
        length = ends[i + 1, 0] - ends[i, 0]
        if abs(length) > SHORTEST_M and side * section[i, 0] > 0:
            turns[count] = (section[i + 1, 0] - section[i, 0]) / length
            x_m, lengths, count = x_m + (ends[i, 0] + ends[i + 1, 0]) / 2, lengths + abs(length), count + 1
    if count < MIN_CHORDS:
        return 0.0, 0.0, np.inf
    mean, spread = 0.0, 0.1
    for _ in range(8):
        weights = total = squares = 0.0
        for i in range(count):
            weight = 1 / (1 + ((turns[i] - mean) / (2 * spread)) ** 2)
            weights, total, squares = (
                weights + weight,
                total + weight * turns[i],
                squares + weight * (turns[i] - mean) ** 2,
            )
        mean, spread = total / weights, max(1.25 * np.sqrt(squares / weights), 1e-3)
    return x_m / count, mean, np.sqrt(PARALLEL_RAD**2 + (RELIEF_M * count / lengths) ** 2 + 4 * spread**2 / count)
