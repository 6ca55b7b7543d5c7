"""Catenary masts, as a guide where the bed has faded: those on one side keep about one distance from the track."""

import numpy as np

from ..core.arrays import F32, F64, I32
from ..core.compiled import fast_kernel
from .gaussian import VALUE, density, expect, narrow
from .hypotheses import LEFT_SIDE, NO_SIDE, RIGHT_SIDE, Hypotheses, likeliest, sideways_row
from .slices import PAST, Level, left_and_up

LOWEST_M, HIGHEST_M = 3.1, 5.2  # above the signs, and below the arms that hold the wire
FARTHEST_M = 9.0  # beyond the next track
THICKEST_M, SHORTEST_M = 0.6, 0.7  # a steel mast, and more of it than a branch shows
SETTING_OUT_M = 0.18  # masts are moved by about so much to clear drains; more adds to the learned spread
IN_THE_ROW = 0.6  # the share of tall, thin things that are the row's masts
KNOWN_M = 0.1  # where the line is known this well, a mast's distance is measured
LEARNING_RATE = 0.2  # of each sighting, so that a row is known within a second
DISTANCE, SQUARED_SPREAD = range(2)  # of a row


def new_rows() -> F64:
    """(2, 2) by side. They outlast the frame."""
    return np.array([(FARTHEST_M / 2, 2.0**2), (-FARTHEST_M / 2, 2.0**2)])


@fast_kernel
def weigh_by_masts(hypotheses: Hypotheses, rows: F64, returns: F32, tall: I32, upright: Level) -> None:
    """Correct the hypotheses by the mast that the `tall` returns show on either side, or learn from it."""
    for side in (LEFT_SIDE, RIGHT_SIDE):
        past_m, left_m = _mast(returns, tall, upright, 1 if side == LEFT_SIDE else -1)
        if np.isnan(left_m):
            continue
        row = sideways_row(past_m, NO_SIDE)
        centre_m = left_m - rows[side, DISTANCE]
        best = likeliest(hypotheses)
        if best.covariance[VALUE, VALUE] < KNOWN_M**2:
            off_m = centre_m - expect(best, row)[0]
            rows[side, DISTANCE] += LEARNING_RATE * off_m
            rows[side, SQUARED_SPREAD] += LEARNING_RATE * (off_m**2 - rows[side, SQUARED_SPREAD])
            continue
        for one in hypotheses:
            mean_m, variance = expect(one, row)
            variance += SETTING_OUT_M**2 + rows[side, SQUARED_SPREAD]
            error_m = centre_m - mean_m
            ours = IN_THE_ROW * density(error_m, variance)
            other = (1 - IN_THE_ROW) / FARTHEST_M
            share = ours / (ours + other)
            one.weight *= ours + other
            narrow(one, row, variance, share * error_m, (1 - share) * (variance + share * error_m**2))


@fast_kernel
def _mast(returns: F32, tall: I32, upright: Level, sign: int) -> tuple[float, float]:
    """How far past the slice's middle it stands, and how far to the left; NaN unless it is all that is tall there."""
    past_m, count = 0.0, 0
    least_m = foot_m = np.inf
    most_m = head_m = -np.inf
    for i in tall:
        left, up = left_and_up(returns, i, upright)
        if LOWEST_M < up < HIGHEST_M and 0 < sign * left < FARTHEST_M:
            least_m, most_m = min(least_m, left), max(most_m, left)
            foot_m, head_m = min(foot_m, up), max(head_m, up)
            past_m, count = past_m + returns[PAST, i], count + 1
    if count < 3 or most_m - least_m > THICKEST_M or head_m - foot_m < SHORTEST_M:
        return np.nan, np.nan
    return past_m / count, (least_m + most_m) / 2
