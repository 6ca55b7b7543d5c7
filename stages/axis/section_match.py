"""Match one slice against the section seen so far."""

import numpy as np

from ..core.arrays import F32, F64
from ..core.compiled import fast_kernel
from ..plane.alignment import Alignment, across, observe
from ..plane.design_rules import ROLL, SIDEWAYS, UP
from .section import CELL_M, LEARNED_LINE, LEARNED_X, Section, cell_of, noise_at, surface_near

DISTANCE, THICKNESS, QUALITY, SOURCE, SHARE = range(
    3, 8
)  # of a point and its surface, after the gradient's three columns
MAX_SHIFT_CELLS = 10  # a wider search would find the next track
SEARCH_POINTS, MATCH_POINTS = 100, 160  # many times INDEPENDENT_POINTS; more only cost time
SEARCH_GAIN = 1.5  # log-likelihood of an independent point that lies on a surface
INDEPENDENT_POINTS = 12  # the points of one wall, or of the bed, share errors, so more than this many add little
BED_TOP_M = 0.1
BEND_COST = 4.0  # of an abrupt curve within one slice, against a line that keeps the rules
LEVEL = 0.3  # a surface that leans less than this may be level, and says nothing sideways; or upright
CLARITY_STEP_M = 0.3  # just beyond the reach of `Section.closeness`
CHANCE_SIGMAS, SURE_SIGMAS = 1.1, 2.0  # a slice's weight rises from 0 at the first to 1 this much later


@fast_kernel
def match_section(
    section: Section, line: Alignment, points: F64, x_m: float, last_m: float, sigma: F64, bend_m: float, stray_m: float
) -> tuple[float, float]:
    """Tell the line, known to within `sigma`, where the points (n, 3) put it.

    An abrupt curve would move it by about `bend_m`, and structures stray from the track by about `stray_m` a slice.
    A surface fixes the line only relative to the slice that showed it, so each such slice gets evidence of its own.
    Returns the share of the points that fit, and how far sideways they ask the line to move.
    """
    points = points[:: len(points) // MATCH_POINTS + 1].copy()
    lever = np.empty(len(points))  # the line's error grows from the last slice on
    for i in range(len(points)):
        lever[i] = 1 + (points[i, 0] - x_m) / (x_m - last_m + 2)
    in_section, slices = across(line.table, points), section.learned[0]
    information, target, known_share, shift_m = _match(
        section.moments, section.closeness, in_section, lever, sigma, bend_m, stray_m, noise_at(x_m), slices
    )
    for source in range(slices):
        if information[source, ROLL, ROLL] > 0:
            for a in range(3):
                for b in range(3):
                    apart = line.table[int(x_m), b] - section.slices[source, LEARNED_LINE + b]
                    target[source, a] += information[source, a, b] * apart
            observe(line, x_m, section.slices[source, LEARNED_X], information[source], target[source])
    return known_share, shift_m


@fast_kernel
def _shares(points: F64) -> F64:
    """Each point's weight. The left structure, the right one and the bed count alike, whatever their returns."""
    part, counts = np.empty(len(points), np.int64), np.zeros(3)
    for i in range(len(points)):
        part[i] = 2 if points[i, 1] < BED_TOP_M else points[i, 0] > 0
        counts[part[i]] += 1
    shares = np.empty(len(points))
    for i in range(len(points)):
        shares[i] = INDEPENDENT_POINTS / (INDEPENDENT_POINTS + counts[part[i]])
    return shares


@fast_kernel
def _closeness_at(closeness: F32, y: float, z: float) -> float:
    _, row, column = cell_of(y, z)
    return closeness[row, column]


@fast_kernel
def _search(closeness: F32, points: F64, lever: F64, shares: F64, sigma: F64, bend_m: float) -> F64:
    """The likeliest shift (sideways, up, 0) of the line, in whole cells."""
    wide = min(int(max(4 * sigma[SIDEWAYS], 2.5 * bend_m) / CELL_M), MAX_SHIFT_CELLS)
    tall = min(int(4 * sigma[UP] / CELL_M), MAX_SHIFT_CELLS)
    stride = len(points) // SEARCH_POINTS + 1
    shift, best, most = np.zeros(3), -np.inf, SEARCH_GAIN * shares.sum()
    for k in range(2 * wide + 1):  # outward, so that a good fit rules out the unlikely shifts
        y = (k + 1) // 2 * (CELL_M if k % 2 else -CELL_M)
        aside = min((y / sigma[SIDEWAYS]) ** 2 / 2, BEND_COST + (y / bend_m) ** 2 / 2)
        for up in range(-tall, tall + 1):
            z, score = up * CELL_M, 0.0
            unlikely = aside + (z / sigma[UP]) ** 2 / 2
            if unlikely > min(8.0, most - best):
                continue
            for i in range(0, len(points), stride):
                score += shares[i] * _closeness_at(closeness, points[i, 0] - lever[i] * y, points[i, 1] - lever[i] * z)
            if SEARCH_GAIN * stride * score - unlikely > best:
                best, shift[SIDEWAYS], shift[UP] = SEARCH_GAIN * stride * score - unlikely, y, z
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
def _associate(moments: F64, points: F64, lever: F64, shares: F64, shift: F64) -> tuple[F64, F64, float]:
    """A row for each point with a surface near it: gradient (3), distance, variance, quality, source and share."""
    moved, mapped = np.empty((len(points), 2)), 1e-9
    for i in range(len(points)):
        moved[i, 0] = points[i, 0] - lever[i] * shift[SIDEWAYS] + shift[ROLL] * points[i, 1]
        moved[i, 1] = points[i, 1] - lever[i] * shift[UP] - shift[ROLL] * points[i, 0]
        mapped += cell_of(moved[i, 0], moved[i, 1])[0]
    pairs, count = np.empty((len(points), 8)), 0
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
            pairs[count, SHARE] = shares[i]
            count += 1
    return pairs[:count], moved, mapped


@fast_kernel
def _weigh(pairs: F64, shift: F64, noise_m: float, gate: float, information: F64, pull: F64) -> int:
    """Robust normal equations, kept apart by the slice that showed each surface; and how many points fit."""
    information[:], pull[:] = 0.0, 0.0
    known = 0
    for i in range(len(pairs)):
        variance = noise_m**2 + pairs[i, THICKNESS]
        error = (
            pairs[i, DISTANCE]
            - pairs[i, SIDEWAYS] * shift[SIDEWAYS]
            - pairs[i, UP] * shift[UP]
            - pairs[i, ROLL] * shift[ROLL]
        )
        fit = 1 / (1 + error * error / (gate * gate * variance)) ** 2
        weight, source = (
            pairs[i, SHARE] * fit * pairs[i, QUALITY] / variance,
            min(int(pairs[i, SOURCE] + 0.5), len(pull) - 1),
        )
        known += fit > 0.3
        for a in range(3):
            pull[source, a] += weight * pairs[i, a] * pairs[i, DISTANCE]
            for b in range(3):
                information[source, a, b] += weight * pairs[i, a] * pairs[i, b]
    return known


@fast_kernel
def _match(
    moments: F64,
    closeness: F32,
    points: F64,
    lever: F64,
    sigma: F64,
    bend_m: float,
    stray_m: float,
    noise_m: float,
    slices: int,
) -> tuple[F64, F64, float, float]:
    """Search, then Gauss-Newton on the distances to the surfaces."""
    shares = _shares(points)
    shift = _search(closeness, points, lever, shares, sigma, bend_m)
    sigma[SIDEWAYS] = max(sigma[SIDEWAYS], abs(shift[SIDEWAYS]))
    matrix, vector = np.empty((1, 3, 3)), np.empty((1, 3))
    pairs, moved, mapped = _associate(moments, points, lever, shares, shift)
    for turn in range(3):
        _weigh(pairs, shift, noise_m, 3.0 if turn == 0 else 2.0, matrix, vector)
        for _ in range(12):  # Gauss-Seidel
            for a in range(3):
                b, c = (a + 1) % 3, (a + 2) % 3
                rest = vector[0, a] - matrix[0, a, b] * shift[b] - matrix[0, a, c] * shift[c]
                shift[a] = rest / (matrix[0, a, a] + 1 / sigma[a] ** 2)
        if turn == 1 and max(abs(shift[SIDEWAYS]), abs(shift[UP])) > CELL_M / 4:
            pairs, moved, mapped = _associate(moments, points, lever, shares, shift)
    information, pull = np.empty((slices, 3, 3)), np.empty((slices, 3))
    known = _weigh(pairs, shift, noise_m, 2.0, information, pull)
    weight_y, weight_z = (
        _minimum_clarity(closeness, moved, CLARITY_STEP_M, 0.0),
        _minimum_clarity(closeness, moved, 0.0, CLARITY_STEP_M),
    )
    weight_roll, shift_m = max(weight_y, weight_z), shift[SIDEWAYS] if weight_y == 1 else np.nan
    weight_y /= 1 + weight_y * matrix[0, SIDEWAYS, SIDEWAYS] * stray_m**2
    weight_z /= 1 + weight_z * matrix[0, UP, UP] * stray_m**2
    _discount(information, pull, shift, (weight_y, weight_z, weight_roll))
    return information, pull, known / mapped, shift_m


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
