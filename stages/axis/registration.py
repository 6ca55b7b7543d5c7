"""Register each side of a slice's outline to the cross-section that the nearer slices showed."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64
from ..core.compiled import fast_kernel
from .hypotheses import LEFT_SIDE, RIGHT_SIDE
from .outline import PIVOT_M, SIDE
from .section import CELL_M, MARGIN, Section, cell_of, noise_at, surface_near
from .slices import LEFT, PAST, Z

UP, TURN = 2, 3  # the unknowns after the shift of each side: the shift of both upward, and their turn
UNKNOWNS = STEP = 4
TURN_RAD = 0.01  # from one slice to the next, as cant builds up
FOUND_WITHIN_M = 2 * CELL_M  # by the search
SEARCH_GAIN = 2.0  # log-likelihood of an independent point that lies on a surface
INDEPENDENT_POINTS = 12.0  # the points of one wall share errors, so more than this many add little
UPRIGHT, LEVEL = 0.55, 0.3  # the least share of a surface's normal that says something sideways, and up
BUILT_M = 0.012  # what is left of a match's error, however many points there are


class Match(NamedTuple):
    shift: F64  # (4,) from the line
    sigma: F64  # (3,) of the first three; infinite where the slice says nothing
    known: F64  # (2,) the share of each side's points that lie on a known surface
    points: F64  # (2,) their number
    past_m: F64  # (2,) their mean distance past the slice's middle


@fast_kernel
def moved(points: F64, i: int, shift: F64) -> tuple[float, float]:
    """A point of the outline, in the section's own axes."""
    y, z = points[i, LEFT], points[i, Z]
    return y - shift[int(points[i, SIDE])] + shift[TURN] * (z - PIVOT_M), z - shift[UP] - shift[TURN] * y


@fast_kernel
def register(section: Section, points: F64, range_m: float, start: F64, sigma_y_m: float, sigma_z_m: float) -> Match:
    """Search about the shift `start`, and then refine by Gauss-Newton on the distances to the surfaces."""
    count, past_m, known = np.zeros((3, 2))
    for i in range(len(points)):
        count[int(points[i, SIDE])] += 1
        past_m[int(points[i, SIDE])] += points[i, PAST]
    shares = INDEPENDENT_POINTS / (INDEPENDENT_POINTS + count)
    found = _search(section.closeness, points, shares, start, sigma_y_m, sigma_z_m)
    surfaces = np.empty((len(points), 5))
    for i in range(len(points)):
        surfaces[i] = surface_near(section.moments, *moved(points, i, found))

    shift = found.copy()
    prior = FOUND_WITHIN_M**-2, FOUND_WITHIN_M**-2, FOUND_WITHIN_M**-2, TURN_RAD**-2
    system = np.empty((UNKNOWNS, 2 * UNKNOWNS + 1))  # the matrix, the step, and the matrix's inverse
    for gate in (3.0, 2.0):
        _normal_equations(surfaces, points, shares, shift, noise_at(range_m), gate, system, known)
        for a in range(UNKNOWNS):
            system[a, a] += prior[a]
            system[a, STEP] += prior[a] * (found[a] - shift[a])
            system[a, STEP + 1 + a] = 1.0
        _eliminate(system)
        shift += system[:, STEP]
    sigma = np.empty(3)
    for a in (LEFT_SIDE, RIGHT_SIDE, UP):
        information = max(1 / system[a, STEP + 1 + a] - prior[a], 0.0)
        sigma[a] = np.sqrt(1 / information + BUILT_M**2)
    return Match(shift, sigma, known / np.maximum(count, 1), count, past_m / np.maximum(count, 1))


@fast_kernel
def _normal_equations(
    surfaces: F64, points: F64, shares: F64, shift: F64, noise_m: float, gate: float, system: F64, known: F64
) -> None:
    """With robust weights. Also counts each side's points that fit."""
    system[:] = 0.0
    known[:] = 0.0
    for i in range(len(points)):
        ny, nz, distance, thickness, quality = surfaces[i]
        if thickness < 0:
            continue
        y, z = moved(points, i, shift)
        side = int(points[i, SIDE])
        error = ny * y + nz * z - distance
        variance = noise_m**2 + thickness
        fit = 1 / (1 + error * error / (gate * gate * variance)) ** 2
        known[side] += fit > 0.3
        weight = shares[side] * fit * quality / variance
        unknowns = side, UP, TURN
        gradient = ny * (abs(ny) > UPRIGHT), nz * (abs(nz) > LEVEL), nz * y - ny * (z - PIVOT_M)
        for a in range(3):
            system[unknowns[a], STEP] += weight * gradient[a] * error
            for b in range(3):
                system[unknowns[a], unknowns[b]] += weight * gradient[a] * gradient[b]


@fast_kernel
def _eliminate(rows: F64) -> None:
    """Gauss-Jordan: solve a positive definite matrix for the columns beside it. At this size LAPACK is slower."""
    size, columns = rows.shape
    for i in range(size):
        scale = 1 / rows[i, i]
        for j in range(columns):
            rows[i, j] *= scale
        for other in range(size):
            factor = rows[other, i] if other != i else 0.0
            for j in range(columns):
                rows[other, j] -= factor * rows[i, j]


@fast_kernel
def _search(closeness: F32, points: F64, shares: F64, start: F64, sigma_y_m: float, sigma_z_m: float) -> F64:
    """The likeliest shift by whole cells from `start`: each side on its own sideways, and both up."""
    wide = min(int(4 * sigma_y_m / CELL_M), MARGIN)
    tall = min(int(3 * sigma_z_m / CELL_M), MARGIN)
    scores = np.zeros((2 * tall + 1, 2, 2 * wide + 1), np.float32)  # from the highest and the leftmost shift
    for i in range(len(points)):
        inside, row, column = cell_of(*moved(points, i, start))
        side = np.uint64(np.int64(points[i, SIDE]))
        for up in range(np.uint64(len(scores) * inside)):  # unsigned, which spares the check for negative indices
            for k in range(np.uint64(2 * wide + 1)):
                scores[up, side, k] += closeness[np.uint64(row - tall) + up, np.uint64(column - wide) + k]
    by_height = np.empty(len(scores), np.float32)
    for up in range(len(scores)):
        for one in (LEFT_SIDE, RIGHT_SIDE):
            for k in range(2 * wide + 1):
                unlikely = min(((wide - k) * CELL_M / sigma_y_m) ** 2 / 2, 4.0)
                scores[up, one, k] = SEARCH_GAIN * shares[one] * scores[up, one, k] - unlikely
        unlikely = ((tall - up) * CELL_M / sigma_z_m) ** 2 / 2
        by_height[up] = scores[up, LEFT_SIDE].max() + scores[up, RIGHT_SIDE].max() - unlikely
    found = start.copy()
    best = scores[np.argmax(by_height)]
    for a, by_shift in enumerate((best[LEFT_SIDE], best[RIGHT_SIDE], by_height)):
        found[a] += (len(by_shift) // 2 - np.argmax(by_shift)) * CELL_M
    return found
