"""The line near the train as three splines over x (sideways, up and roll), with the rules of design as a prior.

The normal equations grow outward: only the knots up to the farthest evidence, or `solve`, are unknowns. A rule that the
evidence contradicts loses its weight at that knot (a Cauchy prior, by reweighting), so a curve may begin abruptly.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F64, I64
from ..core.compiled import fast_kernel
from .design_rules import (
    BREAKABLE,
    CANT,
    FIRST_FIRM,
    KNOT_M,
    KNOTS,
    NEXT_FIRM,
    REACH_M,
    ROLL,
    SIDEWAYS,
    SPAN,
    TRANSITION,
    UP,
)

HEADING, SLOPE = 3, 4  # the table's columns after sideways, up and roll
ADDED, SOLVED, FACTORISED = range(3)
BREAKS_AT = 2.0  # sigmas, at which a rule keeps half its weight
LEAST_WEIGHT = 1e-3  # lets a straight turn into a curve of 60 m radius at one knot
WORTH_REWEIGHTING = 1.5  # a factor on a weight
REWEIGHTINGS = 4


class Alignment(NamedTuple):
    """A tuple of arrays, so that compiled code can take it."""

    table: F64  # the solution by metre of x: sideways, up, roll, heading and slope
    matrix: F64
    vector: F64
    factor: F64  # Cholesky's, of the latest solve
    weights: F64  # (knots, 3) of the breakable rules that end at each knot
    knots: I64  # (3,) how many are in the equations, were solved for, and still have their rows of the factor


def new_alignment() -> Alignment:
    square = 3 * KNOTS, 3 * KNOTS
    table, weights = np.zeros((REACH_M + 1, 5)), np.ones((KNOTS, 3))
    return Alignment(table, np.zeros(square), np.zeros(3 * KNOTS), np.zeros(square), weights, np.zeros(3, int))


@fast_kernel
def drop_evidence(line: Alignment) -> None:
    """Drop the evidence but keep the table and the rules' weights, to measure against it afresh."""
    for i in range(3 * line.knots[ADDED]):
        line.vector[i] = 0.0
        for j in range(3 * line.knots[ADDED]):
            line.matrix[i, j] = 0.0
    line.knots[ADDED] = line.knots[FACTORISED] = 0


@fast_kernel
def _grow(line: Alignment, to_m: float) -> None:
    while line.knots[ADDED] < int(min(to_m, REACH_M) / KNOT_M) + 4:
        first = line.knots[ADDED] == 0
        line.knots[ADDED] = SPAN if first else line.knots[ADDED] + 1
        corner = 3 * (line.knots[ADDED] - SPAN)
        for i in range(3 * SPAN):
            for j in range(3 * SPAN):
                line.matrix[corner + i, corner + j] += FIRST_FIRM[i, j] if first else NEXT_FIRM[i, j]
        for knot in range(line.knots[ADDED] - 1 - first, line.knots[ADDED]):
            for rule in range(3):
                _add_rule(line, knot, rule, line.weights[knot, rule])


@fast_kernel
def _rule_at(knot: int, rule: int) -> tuple[int, F64]:
    """The first knot that a rule spans, and its row."""
    return max(knot + 1 - SPAN, 0), BREAKABLE[min(knot + 2 - SPAN, 1), rule]


@fast_kernel
def _add_rule(line: Alignment, knot: int, rule: int, weight: float) -> None:
    first, row = _rule_at(knot, rule)
    line.knots[FACTORISED] = min(line.knots[FACTORISED], first)
    for i in range(3 * SPAN):
        for j in range(i + 1 if row[i] else 0):
            line.matrix[3 * first + i, 3 * first + j] += weight * row[i] * row[j]


@fast_kernel
def _reweight(line: Alignment, solution: F64) -> bool:
    """Whether any rule's weight has changed."""
    changed = False
    for knot in range(SPAN - 2, line.knots[ADDED]):
        for rule in range(3):
            first, row = _rule_at(knot, rule)
            sigmas = 0.0
            for i in range(3 * SPAN):
                sigmas += row[i] * solution[3 * first + i]
            old, new = line.weights[knot, rule], max(1 / (1 + (sigmas / BREAKS_AT) ** 2), LEAST_WEIGHT)
            if rule == CANT:  # cant needs a transition to ramp up in
                new = min(new, line.weights[knot, TRANSITION] ** 2)
            if max(old, new) > WORTH_REWEIGHTING * min(old, new):
                _add_rule(line, knot, rule, new - old)
                line.weights[knot, rule], changed = new, True
    return changed


@fast_kernel
def _basis(x_m: float) -> tuple[int, tuple[float, float, float, float]]:
    """The first of the four knots that shape a cubic B-spline at x, and their weights."""
    at = min(max(x_m, 0.0), REACH_M) / KNOT_M
    t = at - int(at)
    u = 1 - t
    return int(at), (u * u * u / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - u * u * (1 - u / 2), t * t * t / 6)


@fast_kernel
def observe(line: Alignment, x_m: float, information: F64, target: F64) -> None:
    """Evidence on the line at `x_m`: its inverse covariance, and that times its value."""
    _grow(line, x_m)
    first, weights = _basis(x_m)
    line.knots[FACTORISED] = min(line.knots[FACTORISED], first)
    for i in range(4):
        row = 3 * (first + i)
        for a in range(3):
            line.vector[row + a] += weights[i] * target[a]
            for j in range(i + 1):  # only the lower triangle is read
                for b in range(3):
                    line.matrix[row + a, 3 * (first + j) + b] += weights[i] * weights[j] * information[a, b]


@fast_kernel
def lay_through(line: Alignment, x_m: F64, value: F64, sigma: F64) -> None:
    """Start afresh from independent values (n, 3) with their sigmas (n, 3)."""
    drop_evidence(line)
    line.weights[:] = 1.0
    information, target = np.zeros((3, 3)), np.zeros(3)
    for i in range(len(x_m)):
        for a in range(3):
            information[a, a], target[a] = 1 / sigma[i, a] ** 2, value[i, a] / sigma[i, a] ** 2
        observe(line, x_m[i], information, target)
    solve(line, 0.0)


@fast_kernel
def solve(line: Alignment, to_m: float) -> None:
    """Fit the line up to `to_m`, or as far as it was fitted or has evidence."""
    _grow(line, to_m)
    size, factor = 3 * line.knots[ADDED], line.factor
    solution = np.empty(size)
    for turn in range(REWEIGHTINGS + 1):
        _factorise(line.matrix, factor, 3 * line.knots[FACTORISED], size)
        line.knots[SOLVED] = line.knots[FACTORISED] = line.knots[ADDED]
        for i in range(size):
            solution[i] = line.vector[i]
        _substitute(factor, solution, 0)
        for i in range(size - 1, -1, -1):
            solution[i] *= factor[i, i]
            for j in range(np.uint64(i)):
                solution[j] -= factor[i, j] * solution[i]
        if turn == REWEIGHTINGS or not _reweight(line, solution):
            break
    _tabulate(solution, line.table)


@fast_kernel
def _factorise(matrix: F64, factor: F64, start: int, size: int) -> None:
    """Cholesky, a knot's three rows at a time, with the diagonal stored inverted.

    By hand: at this size LAPACK costs more in calls and threads than in arithmetic. Loop counters are unsigned,
    or the check for negative indices stops the loops from vectorising.
    """
    for i in range(start, size, 3):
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
def sample(line: Alignment, x_m: F64) -> F64:
    """(n, 2, 3): sideways, up and roll at whole metres, and their sigmas."""
    samples, column = np.zeros((len(x_m), 2, 3)), np.empty(3 * line.knots[SOLVED])
    for i in range(len(x_m)):
        first, basis = _basis(x_m[i])
        first = min(first, line.knots[SOLVED] - 4)
        for channel in range(3):
            column[:] = 0.0
            for k in range(4):
                column[3 * (first + k) + channel] = basis[k]
            _substitute(line.factor, column, 3 * first)
            variance = 0.0
            for value in column:
                variance += value * value
            samples[i, 0, channel], samples[i, 1, channel] = line.table[int(x_m[i]), channel], np.sqrt(variance)
    return samples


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
