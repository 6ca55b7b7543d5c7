"""What the rails say of the line in one slice: two marks at the gauge, or one alone, among marks that are clutter."""

import numpy as np

from ..core.arrays import F64, Record, Records
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD
from .gaussian import SLOPE, VALUE, Gaussian, bell, density, expect, measure, narrow
from .height import height_row, level_of
from .hypotheses import NO_SIDE, RAILS, Hypotheses, Hypothesis, likeliest, persist, sideways_row
from .marks import HEAD_DEPTH_M, find_marks
from .slices import Level, Slice

ASIDE_M = 1.3  # how far outside the likeliest pair of rails marks are sought
ABOVE_SIGMAS = 1.5  # and how far above them. What is higher is a weed or a wall
GAUGE_SIGMA_M = 0.035  # of two marks' spacing: wear, widening in curves, and heads of other widths
ALIKE_RISE = 2.0  # two rails stand about equally high over the bed. A rail and the end of a sleeper do not
MARKED = 0.65  # the chance that a rail which is in view leaves a mark in a slice
HIDDEN_EVERY_M, HIDDEN_FOR_M = 30.0, 15.0  # by a crossing, weeds, water or distance
LEAST_CLUTTER = 0.5  # marks in a slice, since even a bare slab has a cable or a stone now and then
# Where two pairs part, the clearer need not be ours. So a rail this far from the expected line counts for less.
SAME_PAIR_M, SAME_PAIR_RAD, OTHER_RAIL = 0.15, 0.008, 0.07
# A reading takes one mark or two for the rails.
READING = np.dtype(
    [
        ("past_m", "f8"),
        ("left_m", "f8"),  # of the centre line
        ("variance", "f8"),
        ("odds", "f8"),  # against clutter, wherever the line may be
        ("fit", "f8"),  # and under one hypothesis
        ("marks", "i8", 2),  # the second is -1 if it takes only one
    ]
)
PAIR, ANY = range(2)  # the rows of the evidence: for two rails against one, and for any against none
SUM, BEST = range(2)  # and its columns


@fast_kernel
def weigh_by_rails(
    hypotheses: Hypotheses, height: Gaussian, cut: Slice, half_gauge_m: float, expected_m: float, evidence: F64
) -> None:
    """Correct the hypotheses and the height, and add to the `evidence`.

    `expected_m` is how far to the left the line is expected, or NaN.
    """
    level = level_of(height, 0.0)
    level_variance = expect(height, height_row(0.0, half_gauge_m, False))[1]
    top_variance = level_variance + (HEAD_DEPTH_M / 2 + BEAM_SIGMA_RAD * cut.range_m) ** 2
    marks = find_marks(cut, level, half_gauge_m + ASIDE_M, ABOVE_SIGMAS * np.sqrt(top_variance))
    readings = _readings(marks, half_gauge_m, level_variance)
    for reading in readings:
        if abs(reading.left_m - expected_m) > SAME_PAIR_M + SAME_PAIR_RAD * cut.range_m:
            reading.odds *= OTHER_RAIL ** (1 + (reading.marks[1] >= 0))
    for one in hypotheses:
        persist(one, RAILS, cut.step_m, HIDDEN_EVERY_M, HIDDEN_FOR_M)

    total = _fit(likeliest(hypotheses), readings)
    _add_evidence(evidence, readings)
    for reading in readings:
        if likeliest(hypotheses).follows[RAILS] * reading.fit > total / 2:
            for i in reading.marks[: 1 + (reading.marks[1] >= 0)]:
                _measure_height(height, level, marks[i], top_variance)
    for one in hypotheses:
        _correct(one, readings)


@fast_kernel
def _measure_height(height: Gaussian, level: Level, mark: Record, top_variance: float) -> None:
    """Far away, the highest return of a rail is often a fastening's. So a mark that lies low counts for less."""
    z_m = level.z_m + level.grade * mark.past_m + level.roll_rad * mark.left_m + mark.up_m
    sigma_m = mark.up_sigma_m * np.exp(min(mark.up_m, 0.0) ** 2 / top_variance / 4)
    measure(height, height_row(mark.past_m, mark.left_m, False), z_m, sigma_m)


@fast_kernel
def _readings(marks: Records, half_gauge_m: float, level_variance: float) -> Records:
    """Each mark as the right rail and as the left, and each two alike that lie at the gauge as both."""
    readings = np.empty(len(marks) * (len(marks) + 1), READING)
    is_level = np.empty(len(marks))
    for i, mark in enumerate(marks):
        is_level[i] = bell(mark.up_m**2 / (level_variance + mark.up_sigma_m**2))
    count = 0
    for i, mark in enumerate(marks):
        # Clutter is the other level marks with as many returns, less the other rail's.
        clutter = -1 - MARKED
        for j, other in enumerate(marks):
            clutter += is_level[j] * min(other.returns / mark.returns, 1.0)
        clutter_per_m = max(clutter, LEAST_CLUTTER) / (2 * (half_gauge_m + ASIDE_M))
        for side in (-1, 1):
            one = readings[count]
            one.past_m = mark.past_m
            one.left_m = mark.left_m - side * (half_gauge_m + mark.outside_m)
            one.variance = mark.sigma_m**2
            one.odds = MARKED / (1 - MARKED) * is_level[i] / clutter_per_m
            one.marks[0], one.marks[1] = i, -1
            count += is_level[i] > 0.01
    singles = count
    for i in range(0, singles, 2):
        for j in range(i + 3, singles, 2):
            rises = marks[readings[i].marks[0]].rise_m / marks[readings[j].marks[0]].rise_m
            count += 1 / ALIKE_RISE < rises < ALIKE_RISE and _pair(readings[i], readings[j], readings[count])
    return readings[:count]


@fast_kernel
def _pair(right: Record, left: Record, both: Record) -> bool:
    """Fill in `both`. Returns whether the two lie near enough to the gauge."""
    apart_m = left.left_m - right.left_m
    variance = right.variance + left.variance + GAUGE_SIGMA_M**2
    if apart_m**2 > 16 * variance:
        return False
    share = right.variance / (right.variance + left.variance)
    both.past_m = right.past_m + share * (left.past_m - right.past_m)
    both.left_m = right.left_m + share * apart_m
    both.variance = share * left.variance
    both.odds = right.odds * left.odds * density(apart_m, variance)
    both.marks[0], both.marks[1] = right.marks[0], left.marks[0]
    return True


@fast_kernel
def _error_m(one: Hypothesis, reading: Record) -> float:
    return reading.left_m - one.state[VALUE] - one.state[SLOPE] * reading.past_m


@fast_kernel
def _fit(one: Hypothesis, readings: Records) -> float:
    """Fill in each reading's fit. Returns the odds of all the marks under the hypothesis, against clutter alone."""
    unmarked = total = (1 - MARKED) ** 2
    for reading in readings:
        error_m = _error_m(one, reading)
        variance = one.covariance[VALUE, VALUE] + reading.variance
        reading.fit = unmarked * reading.odds * density(error_m, variance) if error_m**2 < 25 * variance else 0.0
        total += reading.fit
    return one.follows[RAILS] * total + 1 - one.follows[RAILS]


@fast_kernel
def _correct(one: Hypothesis, readings: Records) -> None:
    """Give the hypothesis the mean and variance over all readings: two that fit leave it open."""
    total = _fit(one, readings)
    variance = square = one.covariance[VALUE, VALUE]
    mean_m = 0.0
    for reading in readings:
        chance = one.follows[RAILS] * reading.fit / total
        gain = variance / (variance + reading.variance)
        moved_m = gain * _error_m(one, reading)
        mean_m += chance * moved_m
        square += chance * (moved_m**2 - gain * variance)
    narrow(one, sideways_row(0.0, NO_SIDE), variance, mean_m, square - mean_m**2)
    one.weight *= total
    one.follows[RAILS] = 1 - (1 - one.follows[RAILS]) / total


@fast_kernel
def _add_evidence(evidence: F64, readings: Records) -> None:
    """Log-odds add up over the best run of slices (Page's CUSUM), since the rails show over only a part of the way."""
    pairs, others = 0.0, (1 - MARKED) ** 2
    for reading in readings:
        pairs += reading.fit * (reading.marks[1] >= 0)
        others += reading.fit * (reading.marks[1] < 0)
    for kind, odds in ((PAIR, (1 - MARKED**2) * (1 + pairs / others)), (ANY, pairs + others)):
        evidence[kind, SUM] = max(evidence[kind, SUM] + np.log(odds), 0.0)
        evidence[kind, BEST] = max(evidence[kind, BEST], evidence[kind, SUM])
