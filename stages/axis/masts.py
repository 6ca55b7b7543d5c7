"""Catenary masts, as a guide where the bed has faded: those on one side keep about one distance from the track."""

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from .gaussian import VALUE, density, expect, narrow
from .hypotheses import LEFT, NEITHER, RIGHT, Hypotheses, likeliest, sideways_row
from .slices import Place, beside_and_above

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
def weigh_by_masts(hypotheses: Hypotheses, rows: F64, points: F64, place: Place, tilt_rad: float) -> None:
    """Correct the hypotheses by the mast that a slice's returns (n, 3) show on either side, or learn from it."""
    for side in (LEFT, RIGHT):
        past_m, left_m = _mast(points, place, tilt_rad, 1 if side == LEFT else -1)
        if np.isnan(left_m):
            continue
        off_m = left_m - rows[side, DISTANCE]
        if likeliest(hypotheses).covariance[VALUE, VALUE] < KNOWN_M**2:
            rows[side, DISTANCE] += LEARNING_RATE * off_m
            rows[side, SQUARED_SPREAD] += LEARNING_RATE * (off_m**2 - rows[side, SQUARED_SPREAD])
            continue
        row = sideways_row(past_m, NEITHER)
        y_m = place.y_m + past_m * (place.heading + past_m * place.bend / 2) + off_m * np.sqrt(1 + place.heading**2)
        for one in hypotheses:
            mean, variance = expect(one, row)
            variance += SETTING_OUT_M**2 + rows[side, SQUARED_SPREAD]
            ours, other = IN_THE_ROW * density(y_m - mean, variance), (1 - IN_THE_ROW) / FARTHEST_M
            share = ours / (ours + other)
            one.weight *= ours + other
            narrow(one, row, variance, share * (y_m - mean), (1 - share) * (variance + share * (y_m - mean) ** 2))


@fast_kernel
def _mast(points: F64, place: Place, tilt_rad: float, sign: int) -> tuple[float, float]:
    """How far past the slice's middle it stands, and how far to the left; NaN unless it is all that is tall there."""
    past_m, count = 0.0, 0
    least_m = foot_m = np.inf
    most_m = head_m = -np.inf
    for i in range(len(points)):
        beside, above = beside_and_above(place, points[i, 0], points[i, 1], points[i, 2])
        beside, above = beside + tilt_rad * above, above - tilt_rad * beside
        if LOWEST_M < above < HIGHEST_M and 0 < sign * beside < FARTHEST_M:
            least_m, most_m = min(least_m, beside), max(most_m, beside)
            foot_m, head_m = min(foot_m, above), max(head_m, above)
            past_m, count = past_m + points[i, 0] - place.x_m, count + 1
    if count < 3 or most_m - least_m > THICKEST_M or head_m - foot_m < SHORTEST_M:
        return np.nan, np.nan
    return past_m / count, (least_m + most_m) / 2
