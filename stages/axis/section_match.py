"""Match one slice against the section seen so far."""

import numpy as np

from ..core.arrays import F32, F64
from ..core.compiled import fast_kernel
from ..plane.alignment import ROLL, SIDEWAYS, UP, Alignment, across, observe
from .section import CELL_M, LEARNED_LINE, LEARNED_X, Section, cell_of, noise_at, surface_near

DISTANCE, THICKNESS, QUALITY, SOURCE = range(3, 7)  # of a point and its surface, after the gradient's three columns
MAX_SHIFT_CELLS = 10  # a wider search would find the next track
SEARCH_POINTS, MATCH_POINTS = 100, 160  # several times INDEPENDENT_POINTS; more only cost time
SEARCH_GAIN = 1.5  # log-likelihood of an independent point that lies on a surface
INDEPENDENT_POINTS = 25  # the points of a slice share errors, so more than this many add little
LEVEL = 0.3  # a surface that leans less than this may be level, and says nothing sideways; or upright
CLARITY_STEP_M = 0.3  # just beyond the reach of `Section.closeness`
CHANCE_SIGMAS, SURE_SIGMAS = 1.1, 2.0  # a slice's weight rises from 0 at the first to 1 this much later


@fast_kernel
def match_section(section: Section, line: Alignment, points: F64, x_m: float, last_m: float, sigma: F64) -> float:
    """Tell the line, known to within `sigma`, where the points (n, 3) put it. Returns the share of them that fit.

    A surface fixes the line only relative to the slice that showed it, so each such slice gets evidence of its own.
    """
    points = points[:: len(points) // MATCH_POINTS + 1].copy()
    lever = np.empty(len(points))  # the line's error grows from the last slice on
    for i in range(len(points)):
        lever[i] = 1 + (points[i, 0] - x_m) / (x_m - last_m + 2)
    in_section, slices = across(line.table, points), section.learned[0]
    information, target, known_share = _match(
        section.moments, section.closeness, in_section, lever, sigma, noise_at(x_m), slices
    )
    for source in range(slices):
        if information[source, ROLL, ROLL] > 0:
            for a in range(3):
                for b in range(3):
                    apart = line.table[int(x_m), b] - section.slices[source, LEARNED_LINE + b]
                    target[source, a] += information[source, a, b] * apart
            observe(line, x_m, section.slices[source, LEARNED_X], information[source], target[source])
    return known_share


@fast_kernel
def _closeness_at(closeness: F32, y: float, z: float) -> float:
    _, row, column = cell_of(y, z)
    return closeness[row, column]


@fast_kernel
def _search(closeness: F32, points: F64, lever: F64, sigma: F64) -> F64:
    """The likeliest shift (sideways, up, 0) of the line, in whole cells."""
    wide, tall = (
        min(int(4 * sigma[SIDEWAYS] / CELL_M), MAX_SHIFT_CELLS),
        min(int(4 * sigma[UP] / CELL_M), MAX_SHIFT_CELLS),
    )
    shift, best = np.zeros(3), -np.inf
    stride = len(points) // SEARCH_POINTS + 1
    gain = SEARCH_GAIN * stride * INDEPENDENT_POINTS / (INDEPENDENT_POINTS + len(points))
    for up in range(-tall, tall + 1):
        for aside in range(-wide, wide + 1):
            y, z, score = aside * CELL_M, up * CELL_M, 0.0
            unlikely = ((y / sigma[SIDEWAYS]) ** 2 + (z / sigma[UP]) ** 2) / 2
            if unlikely > 8:
                continue
            for i in range(0, len(points), stride):
                score += _closeness_at(closeness, points[i, 0] - lever[i] * y, points[i, 1] - lever[i] * z)
            if gain * score - unlikely > best:
                best, shift[SIDEWAYS], shift[UP] = gain * score - unlikely, y, z
    return shift


@fast_kernel
def _minimum_clarity(closeness: F32, points: F64, step_y: float, step_z: float) -> float:
    """From 0 to 1: how clear the minimum of the match cost is, against a step to either side (McNemar's test).

    A slice is used only if it has one, since some points always lie on some surface and would confirm any guess.
    """
    lost = gained = 0.0
    for i in range(len(points)):
        y, z = points[i, 0], points[i, 1]
        here = _closeness_at(closeness, y, z)
        for side in (-1, 1):
            change = here - _closeness_at(closeness, y + side * step_y, z + side * step_z)
            lost, gained = lost + max(change, 0.0) / 2, gained + max(-change, 0.0) / 2
    return min(max(((lost - gained) / np.sqrt(lost + gained + 1) - CHANCE_SIGMAS) / SURE_SIGMAS, 0.0), 1.0)


@fast_kernel
def _associate(moments: F64, closeness: F32, points: F64, lever: F64, shift: F64) -> tuple[F64, F64, float]:
    """A row for each point with a surface near it: gradient (3), distance, variance, quality and source slice."""
    moved, mapped = np.empty((len(points), 2)), 1e-9
    for i in range(len(points)):
        moved[i, 0] = points[i, 0] - lever[i] * shift[SIDEWAYS] + shift[ROLL] * points[i, 1]
        moved[i, 1] = points[i, 1] - lever[i] * shift[UP] - shift[ROLL] * points[i, 0]
        mapped += cell_of(moved[i, 0], moved[i, 1])[0]
    pairs, count = np.empty((len(points), 7)), 0
    for i in range(len(points)):
        ny, nz, distance, thickness, quality, source = surface_near(moments, moved[i, 0], moved[i, 1])
        if source >= 0:
            y, z = points[i, 0], points[i, 1]
            pairs[count, SIDEWAYS] = lever[i] * ny if abs(ny) > LEVEL else 0.0
            pairs[count, UP] = lever[i] * nz if abs(nz) > LEVEL else 0.0
            pairs[count, ROLL] = nz * y - ny * z
            # The distance from here, restated as if the shift were still to be made.
            pairs[count, DISTANCE] = ny * moved[i, 0] + nz * moved[i, 1] - distance
            for k in range(3):
                pairs[count, DISTANCE] += pairs[count, k] * shift[k]
            pairs[count, THICKNESS], pairs[count, QUALITY], pairs[count, SOURCE] = thickness, quality, source
            count += 1
    return pairs[:count], moved, mapped


@fast_kernel
def _weigh(pairs: F64, shift: F64, noise_m: float, gate: float, information: F64, pull: F64) -> int:
    """Robust normal equations, kept apart by the slice that showed each surface; and how many points fit."""
    information[:], pull[:] = 0.0, 0.0
    discount, known = INDEPENDENT_POINTS / (INDEPENDENT_POINTS + len(pairs)), 0
    for i in range(len(pairs)):
        variance = noise_m**2 + pairs[i, THICKNESS]
        error = (
            pairs[i, DISTANCE]
            - pairs[i, SIDEWAYS] * shift[SIDEWAYS]
            - pairs[i, UP] * shift[UP]
            - pairs[i, ROLL] * shift[ROLL]
        )
        fit = 1 / (1 + error * error / (gate * gate * variance)) ** 2
        weight, source = discount * fit * pairs[i, QUALITY] / variance, min(int(pairs[i, SOURCE] + 0.5), len(pull) - 1)
        known += fit > 0.3
        for a in range(3):
            pull[source, a] += weight * pairs[i, a] * pairs[i, DISTANCE]
            for b in range(3):
                information[source, a, b] += weight * pairs[i, a] * pairs[i, b]
    return known


@fast_kernel
def _match(
    moments: F64, closeness: F32, points: F64, lever: F64, sigma: F64, noise_m: float, slices: int
) -> tuple[F64, F64, float]:
    """Search, then Gauss-Newton on the distances to the surfaces."""
    shift = _search(closeness, points, lever, sigma)
    matrix, vector = np.empty((1, 3, 3)), np.empty((1, 3))
    pairs, moved, mapped = _associate(moments, closeness, points, lever, shift)
    for turn in range(3):
        _weigh(pairs, shift, noise_m, 3.0 if turn == 0 else 2.0, matrix, vector)
        for _ in range(12):  # Gauss-Seidel
            for a in range(3):
                b, c = (a + 1) % 3, (a + 2) % 3
                rest = vector[0, a] - matrix[0, a, b] * shift[b] - matrix[0, a, c] * shift[c]
                shift[a] = rest / (matrix[0, a, a] + 1 / sigma[a] ** 2)
        if turn == 1 and max(abs(shift[SIDEWAYS]), abs(shift[UP])) > CELL_M / 4:
            pairs, moved, mapped = _associate(moments, closeness, points, lever, shift)
    information, pull = np.empty((slices, 3, 3)), np.empty((slices, 3))
    known = _weigh(pairs, shift, noise_m, 2.0, information, pull)
    weight_y, weight_z = (
        _minimum_clarity(closeness, moved, CLARITY_STEP_M, 0.0),
        _minimum_clarity(closeness, moved, 0.0, CLARITY_STEP_M),
    )
    _discount(information, pull, shift, (weight_y, weight_z, max(weight_y, weight_z)))
    return information, pull, known / mapped


@fast_kernel
def _discount(information: F64, pull: F64, shift: F64, weight: tuple[float, float, float]) -> None:
    """Weaken the evidence in each direction, and leave its best fit at `shift`."""
    for source in range(len(pull)):
        for a in range(3):
            pull[source, a] *= weight[a]
            for b in range(3):
                scale = np.sqrt(weight[a] * weight[b])
                pull[source, a] += (scale - weight[a]) * information[source, a, b] * shift[b]
                information[source, a, b] *= scale
