"""The direction of the walls in one slice. It needs no memory, so it holds where the section changes."""

import numpy as np

from .alignment import SIDEWAYS, Alignment, Evidence, across
from .arrays import F64
from .compiled import fast_kernel

SHORTEST_M = 1.5  # anything shorter may be the side of a bush or a cabinet
MIN_CHORDS = 6
PARALLEL_RAD = 0.003  # how closely walls follow the track
RELIEF_M = 0.08  # ribs, brackets and columns tilt all chords of one length alike
HALF_SPAN_M = 4


def wall_heading(chords: F64, line: Alignment) -> Evidence | None:
    """From pairs of returns (n, 2, 3) along the walls."""
    ends = chords.reshape(-1, 3)
    x_m, turn_rad, sigma_rad = _agree(ends, across(line.table, ends))
    if not sigma_rad < np.inf:
        return None
    near, far = round(x_m) - HALF_SPAN_M, min(round(x_m) + HALF_SPAN_M, len(line.table) - 1)
    information, pull = np.zeros((1, 3, 3)), np.zeros((1, 3))
    information[0, SIDEWAYS, SIDEWAYS] = ((far - near) * sigma_rad) ** -2
    pull[0, SIDEWAYS] = information[0, SIDEWAYS, SIDEWAYS] * (far - near) * turn_rad
    value = line.table[far : far + 1, :3] - line.table[near, :3]
    return Evidence(np.array([float(far)]), np.array([float(near)]), value, information, pull)


@fast_kernel
def _agree(ends: F64, section: F64) -> tuple[float, float, float]:
    """Where the chords are, how far they turn from the line, and the sigma of that: a robust mean."""
    turns, x_m, lengths, count = np.empty(len(ends) // 2), 0.0, 0.0, 0
    for i in range(0, len(ends), 2):
        length = ends[i + 1, 0] - ends[i, 0]
        if abs(length) > SHORTEST_M:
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
