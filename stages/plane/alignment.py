"""The line ahead as three splines over x (sideways, up and roll), fitted with the rules of track design as a prior.

The normal equations grow outward: only the knots up to the farthest evidence, or `solve`, are unknowns.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F64, I64
from ..core.compiled import fast_kernel

KNOT_M = 10.0  # shorter than any transition curve
REACH_M = 300  # beyond any LiDAR's returns from a wall
SIDEWAYS, UP, ROLL, HEADING, SLOPE = range(5)
NOWHERE = -1.0  # as the start of evidence: it is absolute, not relative to a nearer place

# How much each quantity may change from one knot to the next, as one sigma. Transitions change the curvature by up
# to 1/300 m in 50 m; vertical curves have radii of 2 km and more, and start abruptly; cant ramps stay under 1:400.
CURVATURE_STEP = 5e-4
TRANSITION_PERSISTS = 0.5  # a change of curvature tends to go on, as a transition spans several knots
VERTICAL_CURVATURE_STEP = 1.5e-4
ROLL_STEP_RAD = 0.008
ROLL_BEND_RAD = 0.006
# And how large they get, loosely: this only keeps an extrapolation from running away.
CURVATURE = 1 / 100
VERTICAL_CURVATURE = 1 / 1000
# Cant balances part of v²/g per unit of curvature; 20 m is that balance at 50 km/h.
# Matches the simulators' lines; not checked on real track.
CANT_PER_CURVATURE_M = 20.0


class Alignment(NamedTuple):
    """A tuple of arrays, so that compiled code can take it."""

    table: F64  # the solution by metre of x: sideways, up, roll, heading and slope
    matrix: F64
    vector: F64
    factor: F64  # Cholesky's, of the latest solve
    knots: I64  # (2,) how many are in the equations, and how many were solved for


def new_alignment() -> Alignment:
    size = 3 * (int(REACH_M / KNOT_M) + 4)
    square = size, size
    return Alignment(np.zeros((REACH_M + 1, 5)), np.zeros(square), np.zeros(size), np.zeros(square), np.zeros(2, int))


def _design_prior(knots: int) -> F64:
    def difference(order: int, channel: int) -> F64:
        return np.kron(np.diff(np.eye(knots), order, axis=0), np.eye(3)[channel])

    curvature_step = difference(3, SIDEWAYS) / KNOT_M**2
    fresh_step = (curvature_step[1:] - TRANSITION_PERSISTS * curvature_step[:-1]) / np.sqrt(1 - TRANSITION_PERSISTS**2)
    rows = np.vstack(
        [
            np.vstack([curvature_step[:1], fresh_step]) / CURVATURE_STEP,
            difference(2, SIDEWAYS) / KNOT_M**2 / CURVATURE,
            difference(3, UP) / KNOT_M**2 / VERTICAL_CURVATURE_STEP,
            difference(2, UP) / KNOT_M**2 / VERTICAL_CURVATURE,
            (difference(1, ROLL)[1:-1] + CANT_PER_CURVATURE_M * curvature_step) / ROLL_STEP_RAD,
            difference(2, ROLL) / ROLL_BEND_RAD,
            np.eye(3 * knots) / 1e3,  # keeps the equations solvable with no evidence at all
        ]
    )
    return rows.T @ rows


# Each rule spans five knots at most, and every further knot adds the same block.
SPAN = 5
FIRST_PRIOR = _design_prior(SPAN)
NEXT_PRIOR = np.ascontiguousarray((_design_prior(SPAN + 1) - np.pad(FIRST_PRIOR, (0, 3)))[3:, 3:])


@fast_kernel
def drop_evidence(line: Alignment) -> None:
    """Drop the evidence but keep the table, to measure against it afresh."""
    size = 3 * line.knots[0]
    line.matrix[:size, :size], line.vector[:size], line.knots[0] = 0.0, 0.0, 0


@fast_kernel
def _grow(line: Alignment, to_m: float) -> None:
    while line.knots[0] < int(min(to_m, REACH_M) / KNOT_M) + 4:
        first = line.knots[0] == 0
        line.knots[0] = SPAN if first else line.knots[0] + 1
        corner = 3 * (line.knots[0] - SPAN)
        for i in range(3 * SPAN):
            for j in range(3 * SPAN):
                line.matrix[corner + i, corner + j] += FIRST_PRIOR[i, j] if first else NEXT_PRIOR[i, j]


@fast_kernel
def _basis(x_m: float) -> tuple[int, tuple[float, float, float, float]]:
    """The first of the four knots that shape a cubic B-spline at x, and their weights."""
    at = min(max(x_m, 0.0), REACH_M) / KNOT_M
    t = at - int(at)
    u = 1 - t
    return int(at), (u * u * u / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - u * u * (1 - u / 2), t * t * t / 6)


@fast_kernel
def observe(line: Alignment, x_m: float, from_x_m: float, information: F64, target: F64) -> None:
    """Evidence on the line at `x_m` less the line at `from_x_m`: its inverse covariance, and that times its value."""
    _grow(line, x_m)
    matrix, vector = line.matrix, line.vector
    (far, far_weights), (near, near_weights) = _basis(x_m), _basis(from_x_m)
    terms = 4 if from_x_m == NOWHERE else 8
    for i in range(terms):
        row, weight = (3 * (far + i), far_weights[i]) if i < 4 else (3 * (near + i - 4), -near_weights[i - 4])
        for j in range(terms):
            column, other = (3 * (far + j), far_weights[j]) if j < 4 else (3 * (near + j - 4), -near_weights[j - 4])
            if column <= row:  # only the lower triangle is read
                for a in range(3):
                    for b in range(3):
                        matrix[row + a, column + b] += weight * other * information[a, b]
        for a in range(3):
            vector[row + a] += weight * target[a]


@fast_kernel
def observe_sideways(line: Alignment, x_m: float, from_x_m: float, error_m: float, sigma_m: float) -> None:
    """Evidence that the line at `x_m`, less the line at `from_x_m`, lies `error_m` left of what the table says."""
    information, target = np.zeros((3, 3)), np.zeros(3)
    value = sideways_at(line.table, x_m) - (0.0 if from_x_m == NOWHERE else sideways_at(line.table, from_x_m))
    information[SIDEWAYS, SIDEWAYS], target[SIDEWAYS] = 1 / sigma_m**2, (value + error_m) / sigma_m**2
    observe(line, x_m, from_x_m, information, target)


@fast_kernel
def lay_through(line: Alignment, x_m: F64, value: F64, sigma: F64) -> None:
    """Start afresh from independent values (n, 3) with their sigmas (n, 3)."""
    drop_evidence(line)
    information, target = np.zeros((3, 3)), np.zeros(3)
    for i in range(len(x_m)):
        for a in range(3):
            information[a, a], target[a] = 1 / sigma[i, a] ** 2, value[i, a] / sigma[i, a] ** 2
        observe(line, x_m[i], NOWHERE, information, target)
    solve(line, 0.0)


@fast_kernel
def sideways_at(table: F64, x_m: float) -> float:
    near = min(int(x_m), len(table) - 2)
    return table[near, SIDEWAYS] + (x_m - near) * (table[near + 1, SIDEWAYS] - table[near, SIDEWAYS])


@fast_kernel
def solve(line: Alignment, to_m: float) -> None:
    """Fit the line up to `to_m`, or as far as it was fitted or has evidence."""
    _grow(line, to_m)
    line.knots[1] = line.knots[0]
    size, factor = 3 * line.knots[0], line.factor
    _factorise(line.matrix, factor, size)
    solution = line.vector[:size].copy()
    _substitute(factor, solution, 0)
    for i in range(size - 1, -1, -1):
        solution[i] *= factor[i, i]
        for j in range(np.uint64(i)):
            solution[j] -= factor[i, j] * solution[i]
    _tabulate(solution, line.table)


@fast_kernel
def _factorise(matrix: F64, factor: F64, size: int) -> None:
    """Cholesky, a knot's three rows at a time, with the diagonal stored inverted.

    By hand: at this size LAPACK costs more in calls and threads than in arithmetic. Loop counters are unsigned,
    or the check for negative indices stops the loops from vectorising.
    """
    for i in range(0, size, 3):
        for j in range(i + 3):
            a = b = c = 0.0
            for k in range(np.uint64(j)):
                shared = factor[j, k]
                a, b, c = a + factor[i, k] * shared, b + factor[i + 1, k] * shared, c + factor[i + 2, k] * shared
            rest = matrix[i, j] - a, matrix[i + 1, j] - b, matrix[i + 2, j] - c
            if j >= i:
                factor[j, j] = 1 / np.sqrt(max(rest[j - i], 1e-9))
            for row in range(max(j - i + 1, 0), 3):
                factor[i + row, j] = rest[row] * factor[j, j]


@fast_kernel
def _substitute(factor: F64, column: F64, start: int) -> None:
    """Forward, in place; the column is zero before `start`."""
    for i in range(start, len(column)):
        total = 0.0
        for k in range(np.uint64(start), np.uint64(i)):
            total += factor[i, k] * column[k]
        column[i] = (column[i] - total) * factor[i, i]


@fast_kernel
def sigma_of(
    line: Alignment, channel: int, x_m: tuple[float, float, float], weights: tuple[float, float, float]
) -> float:
    """Of a weighted sum of one channel at up to three places, as of the latest solve."""
    column = np.zeros(3 * line.knots[1])
    start = len(column)
    for term in range(3):
        if weights[term]:
            first, basis = _basis(x_m[term])
            first = min(first, line.knots[1] - 4)
            start = min(start, 3 * first)
            for k in range(4):
                column[3 * (first + k) + channel] += weights[term] * basis[k]
    _substitute(line.factor, column, start)
    variance = 0.0
    for value in column:
        variance += value * value
    return np.sqrt(variance)


@fast_kernel
def sigma_at(line: Alignment, channel: int, x_m: float) -> float:
    return sigma_of(line, channel, (x_m, 0.0, 0.0), (1.0, 0.0, 0.0))


@fast_kernel
def _tabulate(coefficients: F64, table: F64) -> None:
    end = min(int((len(coefficients) // 3 - 3) * KNOT_M), len(table))
    for x in range(end):
        first, basis = _basis(float(x))
        for channel in range(3):
            total = 0.0
            for k in range(4):
                total += basis[k] * coefficients[np.uint64(3 * (first + k) + channel)]
            table[x, channel] = total
    for x in range(end):
        after, before = min(x + 1, end - 1), max(x - 1, 0)
        table[x, HEADING] = (table[after, SIDEWAYS] - table[before, SIDEWAYS]) / (after - before)
        table[x, SLOPE] = (table[after, UP] - table[before, UP]) / (after - before)
    y, z, roll, heading, slope = table[end - 1]
    for x in range(end, len(table)):  # straight on
        y, z = y + heading, z + slope
        table[x, SIDEWAYS], table[x, UP], table[x, ROLL], table[x, HEADING], table[x, SLOPE] = (
            y,
            z,
            roll,
            heading,
            slope,
        )


@fast_kernel
def across(table: F64, points: F64) -> F64:
    """(n, 2): where points (n, 3) lie in the cross-section, to the left of the line and above it."""
    section = np.empty((len(points), 2))
    for i in range(len(points)):
        near = np.uint64(min(max(points[i, 0] + 0.5, 0.0), len(table) - 1))
        past, heading, slope, roll = points[i, 0] - near, table[near, HEADING], table[near, SLOPE], table[near, ROLL]
        beside = points[i, 1] - table[near, SIDEWAYS] - past * heading
        above = points[i, 2] - table[near, UP] - past * slope
        shrink = 1 / (1 + heading * heading)
        above = (above - slope * beside * heading * shrink) * (1 - slope * slope / 2)
        beside *= np.sqrt(shrink)
        cos, sin = 1 - roll * roll / 2, roll * (1 - roll * roll / 6)
        section[i, 0], section[i, 1] = cos * beside + sin * above, cos * above - sin * beside
    return section
