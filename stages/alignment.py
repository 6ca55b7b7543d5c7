"""The line ahead as three splines over x (sideways, up and roll), fitted to evidence under the laws of track design."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .arrays import F64
from .compiled import fast_kernel

KNOT_M = 10.0
REACH_M = 300
SIDEWAYS, UP, ROLL, HEADING, SLOPE = range(5)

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
CANT_PER_CURVATURE_M = 20.0


class Evidence(NamedTuple):
    """Rows that each say: the line at `x_m`, less the line at `from_x_m`, has this (sideways, up, roll)."""

    x_m: F64  # (n,)
    from_x_m: F64  # (n,) NaN where the evidence is absolute
    value: F64  # (n, 3)
    information: F64  # (n, 3, 3) the inverse covariance, which may be singular
    pull: F64  # (n, 3) information times the correction to `value` that the points ask for

    @classmethod
    def at(cls, x_m: F64, value: F64, sigma: F64) -> "Evidence":
        """Independent absolute values; an infinite sigma says nothing."""
        information = np.eye(3) / np.broadcast_to(sigma, value.shape)[:, :, None] ** 2
        return cls(x_m, np.full(len(x_m), np.nan), value, information, np.zeros(value.shape))


class Alignment:
    """Normal equations that grow outward: only the knots up to the farthest `solve` are unknowns."""

    def __init__(self) -> None:
        size = 3 * _knots_to(REACH_M)
        self._matrix = np.zeros((size, size))
        self._vector = np.zeros(size)
        self._factor = np.zeros((size, size))
        self._coefficients = np.zeros(size)
        self._size, self._reach_m = 0, 0.0
        self.table = np.zeros((REACH_M + 1, 5))  # by metre of x: sideways, up, roll, heading and slope

    def forget(self) -> None:
        """Drop the evidence but keep the solution, to measure against it afresh."""
        self._matrix[:] = 0
        self._vector[:] = 0
        self._reach_m = 0.0

    def add(self, evidence: Evidence) -> None:
        self._reach_m = max(self._reach_m, _add(self._matrix, self._vector, *evidence))

    def solve(self, to_m: float = 0.0) -> None:
        """Fit the line up to `to_m`, or as far as it was fitted or has evidence."""
        self._reach_m = min(max(self._reach_m, to_m), REACH_M)
        knots = _knots_to(self._reach_m)
        self._size = 3 * knots
        _solve(self._matrix, self._vector, _prior(knots), self._factor, self._coefficients)
        _tabulate(self._coefficients[: self._size], self.table)

    def sigma(self, x_m: F64, weights: F64) -> F64:
        """(n, 3) sigmas of sideways, up and roll for each row of sums `weights · line(x_m)`; both are (n, k)."""
        return _sigma(self._factor, self._size, x_m, weights)


def _knots_to(x_m: float) -> int:
    return int(x_m / KNOT_M) + 4


@cache
def _prior(knots: int) -> F64:
    def difference(order: int, channel: int) -> F64:
        return np.kron(np.diff(np.eye(knots), order, axis=0), np.eye(3)[channel])

    curvature_step = difference(3, SIDEWAYS) / KNOT_M**2
    roll_step = (difference(1, ROLL)[1:-1] + CANT_PER_CURVATURE_M * curvature_step) / ROLL_STEP_RAD
    rows = np.vstack(
        [
            (curvature_step[1:] - TRANSITION_PERSISTS * curvature_step[:-1])
            / (CURVATURE_STEP * (1 - TRANSITION_PERSISTS**2) ** 0.5),
            curvature_step[:1] / CURVATURE_STEP,
            difference(2, SIDEWAYS) / KNOT_M**2 / CURVATURE,
            difference(3, UP) / KNOT_M**2 / VERTICAL_CURVATURE_STEP,
            difference(2, UP) / KNOT_M**2 / VERTICAL_CURVATURE,
            roll_step,
            difference(2, ROLL) / ROLL_BEND_RAD,
            np.eye(3 * knots) / 1e3,  # keeps the equations solvable with no evidence at all
        ]
    )
    return rows.T @ rows


@fast_kernel
def _basis(x_m: float) -> tuple[int, tuple[float, float, float, float]]:
    """The first of the four knots that shape a cubic B-spline at x, and their weights."""
    at = min(max(x_m, 0.0), REACH_M) / KNOT_M
    t = at - int(at)
    u = 1 - t
    return int(at), (u * u * u / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - u * u * (1 - u / 2), t * t * t / 6)


@fast_kernel
def _add(matrix: F64, vector: F64, x_m: F64, from_x_m: F64, value: F64, information: F64, pull: F64) -> float:
    """Returns the farthest x."""
    farthest_m = 0.0
    knot, weight = np.empty(8, np.int64), np.empty(8)
    for row in range(len(x_m)):
        if information[row, 0, 0] + information[row, 1, 1] + information[row, 2, 2] == 0:
            continue
        farthest_m = max(farthest_m, x_m[row])
        terms = 4 if np.isnan(from_x_m[row]) else 8
        for end in range(terms // 4):
            first, basis = _basis(from_x_m[row] if end else x_m[row])
            for k in range(4):
                knot[4 * end + k], weight[4 * end + k] = first + k, -basis[k] if end else basis[k]
        for a in range(3):
            target = pull[row, a]
            for b in range(3):
                target += information[row, a, b] * value[row, b]
            for i in range(terms):
                vector[3 * knot[i] + a] += weight[i] * target
                for j in range(terms):
                    for b in range(3):
                        matrix[3 * knot[i] + a, 3 * knot[j] + b] += weight[i] * weight[j] * information[row, a, b]
    return farthest_m


@fast_kernel
def _dot(a: F64, b: F64, length: int) -> float:
    total = 0.0
    for i in range(np.uint64(length)):  # unsigned, or the check for negative indices stops it from vectorising
        total += a[i] * b[i]
    return total


@fast_kernel
def _solve(matrix: F64, vector: F64, prior: F64, factor: F64, solution: F64) -> None:
    """Cholesky, by hand: at this size LAPACK costs more in calls and threads than in arithmetic."""
    size = len(prior)
    for i in range(size):
        row = factor[i]
        for j in range(i):
            row[j] = (matrix[i, j] + prior[i, j] - _dot(row, factor[j], j)) / factor[j, j]
        row[i] = np.sqrt(max(matrix[i, i] + prior[i, i] - _dot(row, row, i), 1e-9))
        solution[i] = (vector[i] - _dot(row, solution, i)) / row[i]
    for i in range(size - 1, -1, -1):
        solution[i] /= factor[i, i]
        for j in range(i):
            solution[j] -= factor[i, j] * solution[i]


@fast_kernel
def _sigma(factor: F64, size: int, x_m: F64, weights: F64) -> F64:
    sigma, column = np.empty((len(x_m), 3)), np.empty(len(factor))
    for row in range(len(x_m)):
        for channel in range(3):
            column[:] = 0.0
            start = size
            for term in range(x_m.shape[1]):
                first, basis = _basis(x_m[row, term])
                start = min(start, 3 * first)
                for k in range(4):
                    column[3 * (first + k) + channel] += weights[row, term] * basis[k]
            for i in range(start, size):
                column[i] = (column[i] - _dot(factor[i], column, i)) / factor[i, i]
            sigma[row, channel] = np.sqrt(_dot(column, column, size))
    return sigma


@fast_kernel
def _tabulate(coefficients: F64, table: F64) -> None:
    end = min(int((len(coefficients) // 3 - 3) * KNOT_M), len(table))
    for x in range(end):
        first, basis = _basis(float(x))
        for channel in range(3):
            table[x, channel] = 0.0
            for k in range(4):
                table[x, channel] += basis[k] * coefficients[3 * (first + k) + channel]
    for x in range(end):
        after, before = min(x + 1, end - 1), max(x - 1, 0)
        table[x, HEADING] = (table[after, SIDEWAYS] - table[before, SIDEWAYS]) / (after - before)
        table[x, SLOPE] = (table[after, UP] - table[before, UP]) / (after - before)
    for x in range(end, len(table)):  # straight on
        for channel in range(5):
            table[x, channel] = table[x - 1, channel]
        table[x, SIDEWAYS] += table[x, HEADING]
        table[x, UP] += table[x, SLOPE]


@fast_kernel
def across(table: F64, points: F64) -> F64:
    """(n, 2): where points (n, 3) lie in the cross-section, to the left of the line and above it."""
    section = np.empty((len(points), 2))
    for i in range(len(points)):
        at = min(max(points[i, 0], 0.0), len(table) - 1.001)
        near, t = int(at), at - int(at)
        beside = points[i, 1] - (1 - t) * table[near, SIDEWAYS] - t * table[near + 1, SIDEWAYS]
        above = points[i, 2] - (1 - t) * table[near, UP] - t * table[near + 1, UP]
        roll = (1 - t) * table[near, ROLL] + t * table[near + 1, ROLL]
        heading, slope = table[near, HEADING], table[near, SLOPE]
        shrink = 1 / (1 + heading * heading)
        above = (above - slope * beside * heading * shrink) * (1 - slope * slope / 2)
        beside *= np.sqrt(shrink)
        cos, sin = 1 - roll * roll / 2, roll * (1 - roll * roll / 6)
        section[i, 0], section[i, 1] = cos * beside + sin * above, cos * above - sin * beside
    return section
