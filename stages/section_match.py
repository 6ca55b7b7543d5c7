"""Match one slice against the section seen so far."""

import numpy as np

from .alignment import Alignment, across, observe
from .arrays import F32, F64
from .compiled import fast_kernel
from .section import CELL_M, Section, cell_of, noise_at, surface_near

MAX_SHIFT_CELLS = 10
SEARCH_POINTS, MATCH_POINTS = 100, 160
SEARCH_GAIN = 1.5  # log-likelihood of an independent point that lies on a surface
INDEPENDENT_POINTS = 25  # the points of a slice share errors, so more than this many add little
LEVEL = 0.3  # a surface that leans less than this may be level, and says nothing sideways; or upright
SAY_STEP_M = 0.3
CHANCE_SIGMAS, SURE_SIGMAS = 1.1, 2.0  # a slice's say begins at the first, and is full this much later


@fast_kernel
def match_section(section: Section, line: Alignment, points: F64, x_m: float, last_m: float, sigma: F64) -> float:
    """Tell the line, which is expected to within `sigma`, what the points (n, 3) say. Returns the share that is known.

    A surface fixes the line only relative to the slice that showed it, so each such slice gets evidence of its own.
    """
    points = points[:: len(points) // MATCH_POINTS + 1].copy()
    lever = np.empty(len(points))  # the line's error grows from the last slice on
    for i in range(len(points)):
        lever[i] = 1 + (points[i, 0] - x_m) / (x_m - last_m + 2)
    placed, slices = across(line.table, points), section.learned[0]
    information, target, known_share = _match(
        section.moments, section.closeness, placed, lever, sigma, noise_at(x_m), slices
    )
    for source in range(slices):
        if information[source, 2, 2] > 0:
            for a in range(3):
                for b in range(3):
                    apart = line.table[int(x_m), b] - section.slices[source, 1 + b]
                    target[source, a] += information[source, a, b] * apart
            observe(line, x_m, section.slices[source, 0], information[source], target[source])
    return known_share


@fast_kernel
def _closeness_at(closeness: F32, y: float, z: float) -> float:
    _, row, column = cell_of(y, z)
    return closeness[row, column]


@fast_kernel
def _search(closeness: F32, points: F64, lever: F64, sigma: F64) -> F64:
    """The likeliest shift (sideways, up, 0) of the line, in whole cells."""
    wide, tall = min(int(4 * sigma[0] / CELL_M), MAX_SHIFT_CELLS), min(int(4 * sigma[1] / CELL_M), MAX_SHIFT_CELLS)
    shift, best = np.zeros(3), -np.inf
    stride = len(points) // SEARCH_POINTS + 1
    gain = SEARCH_GAIN * stride * INDEPENDENT_POINTS / (INDEPENDENT_POINTS + len(points))
    for up in range(-tall, tall + 1):
        for aside in range(-wide, wide + 1):
            y, z, score = aside * CELL_M, up * CELL_M, 0.0
            unlikely = ((y / sigma[0]) ** 2 + (z / sigma[1]) ** 2) / 2
            if unlikely > 8:
                continue
            for i in range(0, len(points), stride):
                score += _closeness_at(closeness, points[i, 0] - lever[i] * y, points[i, 1] - lever[i] * z)
            if gain * score - unlikely > best:
                best, shift[0], shift[1] = gain * score - unlikely, y, z
    return shift


@fast_kernel
def _say(closeness: F32, points: F64, step_y: float, step_z: float) -> float:
    """From 0 to 1: how surely the points fit better where they are than a step to either side (McNemar's test).

    Some points always lie on some surface, and would confirm any guess.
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
    """A row for each point with a surface near it: gradient (3), distance, variance, worth and source slice."""
    moved, mapped = np.empty((len(points), 2)), 1e-9
    for i in range(len(points)):
        moved[i, 0] = points[i, 0] - lever[i] * shift[0] + shift[2] * points[i, 1]
        moved[i, 1] = points[i, 1] - lever[i] * shift[1] - shift[2] * points[i, 0]
        mapped += cell_of(moved[i, 0], moved[i, 1])[0]
    pairs, count = np.empty((len(points), 7)), 0
    for i in range(len(points)):
        ny, nz, distance, thickness, worth, source = surface_near(moments, moved[i, 0], moved[i, 1])
        if source >= 0:
            y, z = points[i, 0], points[i, 1]
            pairs[count, 0] = lever[i] * ny if abs(ny) > LEVEL else 0.0
            pairs[count, 1] = lever[i] * nz if abs(nz) > LEVEL else 0.0
            pairs[count, 2] = nz * y - ny * z
            # The distance from here, restated as if the shift were still to be made.
            pairs[count, 3] = ny * moved[i, 0] + nz * moved[i, 1] - distance
            for k in range(3):
                pairs[count, 3] += pairs[count, k] * shift[k]
            pairs[count, 4], pairs[count, 5], pairs[count, 6] = thickness, worth, source
            count += 1
    return pairs[:count], moved, mapped


@fast_kernel
def _weigh(pairs: F64, shift: F64, noise_m: float, gate: float, information: F64, pull: F64) -> int:
    """Robust normal equations, kept apart by the slice that showed each surface; and how many points fit."""
    information[:], pull[:] = 0.0, 0.0
    temper, known = INDEPENDENT_POINTS / (INDEPENDENT_POINTS + len(pairs)), 0
    for i in range(len(pairs)):
        variance = noise_m**2 + pairs[i, 4]
        error = pairs[i, 3] - pairs[i, 0] * shift[0] - pairs[i, 1] * shift[1] - pairs[i, 2] * shift[2]
        fit = 1 / (1 + error * error / (gate * gate * variance)) ** 2
        weight, source = temper * fit * pairs[i, 5] / variance, min(int(pairs[i, 6] + 0.5), len(pull) - 1)
        known += fit > 0.3
        for a in range(3):
            pull[source, a] += weight * pairs[i, a] * pairs[i, 3]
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
        if turn == 1 and max(abs(shift[0]), abs(shift[1])) > CELL_M / 4:
            pairs, moved, mapped = _associate(moments, closeness, points, lever, shift)
    information, pull = np.empty((slices, 3, 3)), np.empty((slices, 3))
    known = _weigh(pairs, shift, noise_m, 2.0, information, pull)
    say_y, say_z = _say(closeness, moved, SAY_STEP_M, 0.0), _say(closeness, moved, 0.0, SAY_STEP_M)
    _discount(information, pull, shift, (say_y, say_z, max(say_y, say_z)))
    return information, pull, known / mapped


@fast_kernel
def _discount(information: F64, pull: F64, shift: F64, say: tuple[float, float, float]) -> None:
    """Weaken the evidence in each direction, and leave its best fit at `shift`."""
    for source in range(len(pull)):
        for a in range(3):
            pull[source, a] *= say[a]
            for b in range(3):
                scale = np.sqrt(say[a] * say[b])
                pull[source, a] += (scale - say[a]) * information[source, a, b] * shift[b]
                information[source, a, b] *= scale
