"""The cross-section seen so far in one frame, against which each farther slice is matched."""

import numpy as np

from .alignment import Alignment, Evidence, across
from .arrays import F32, F64
from .compiled import fast_kernel

CELL_M = 0.1
HALF_WIDTH_M, BOTTOM_M, TOP_M = 9.0, -2.0, 7.0
COLUMNS, ROWS = round(2 * HALF_WIDTH_M / CELL_M) + 1, round((TOP_M - BOTTOM_M) / CELL_M) + 1
MAX_SHIFT_CELLS = 10
WEIGHT, Y, Z, YY, YZ, ZZ, SLICE = range(7)

ROUGHNESS_M = 0.02  # of a lining or a bed, with the sensor's range noise
BEAM_RAD = 4e-4  # a beam answers from anywhere in its spot
THICK_M = 0.065  # a patch that is thicker than this is no surface
MEMORY_M = 60.0  # what was seen this much nearer counts for 1/e
LEVEL = 0.3  # a surface that leans less than this may be level, and says nothing sideways; or upright
SAY_STEP_M = 0.3
CHANCE_SIGMAS, SURE_SIGMAS = 1.1, 2.0
SEARCH_POINTS = 100
SEARCH_GAIN = 1.5  # log-likelihood of an independent point that lies on a surface
INDEPENDENT_POINTS = 25  # the points of a slice share errors, so more than this many add little


class Section:
    def __init__(self) -> None:
        self._moments = np.zeros((ROWS, COLUMNS, 8))
        self._closeness = np.zeros((ROWS, COLUMNS), np.float32)
        self._slices = np.zeros((64, 4))  # x, and the line's sideways, up and roll when the slice was learned
        self._count = 0
        self._boost = 1.0

    def forget(self) -> None:
        self._moments[:] = 0
        self._closeness[:] = 0
        self._count, self._boost = 0, 1.0

    def learn(self, points: F64, neighbours: F64, x_m: float, line_there: F64, known_share: float) -> None:
        """Add a slice's points (n, 2). Where few of them were known, the section has changed, and the old one fades."""
        self._boost *= 1 + 30 * max(0.0, 0.7 - known_share) ** 2
        weight = self._boost * np.exp(x_m / MEMORY_M) / noise_m(x_m) ** 2
        _learn(self._moments, self._closeness, points, neighbours, weight, self._count)
        self._slices[self._count, 0], self._slices[self._count, 1:] = x_m, line_there
        self._count += 1

    def match(self, points: F64, line: Alignment, x_m: int, last_m: float, sigma: F64) -> tuple[Evidence, float]:
        """What a slice's points (n, 3) say of the line, expected to within `sigma`; and the share that is known."""
        lever = 1 + (points[:, 0] - x_m) / (x_m - last_m + 2)  # the line's error grows from the last slice on
        information, pull, known_share = _match(
            self._moments, self._closeness, across(line.table, points), lever, sigma, noise_m(x_m), self._count
        )
        seen = self._slices[: self._count]
        value = line.table[x_m, :3] - seen[:, 1:]
        return Evidence(np.full(len(seen), float(x_m)), seen[:, 0].copy(), value, information, pull), known_share


def noise_m(x_m: float) -> float:
    return (ROUGHNESS_M**2 + (BEAM_RAD * x_m) ** 2) ** 0.5


@fast_kernel
def _cell(y: float, z: float) -> tuple[bool, int, int]:
    row, column = (z - BOTTOM_M) / CELL_M + 0.5, (y + HALF_WIDTH_M) / CELL_M + 0.5
    inside = 2 <= row < ROWS - 2 and 2 <= column < COLUMNS - 2  # so that cell (0, 0) stays empty
    return inside, int(row) if inside else 0, int(column) if inside else 0


@fast_kernel
def _learn(moments: F64, closeness: F32, points: F64, neighbours: F64, weight: float, index: int) -> None:
    for i in range(len(points)):
        # Far returns lie wide apart, so each is drawn as a stroke along its surface.
        along_y, along_z = neighbours[i, 0] - points[i, 0], neighbours[i, 1] - points[i, 1]
        length = np.sqrt(along_y * along_y + along_z * along_z)
        half = min(int(length / (1.4 * CELL_M) + 0.5), 3)
        share = weight / (2 * half + 1)
        for step in range(-half, half + 1):
            t = step * CELL_M / max(length, 1e-6)
            y, z = points[i, 0] + t * along_y, points[i, 1] + t * along_z
            inside, row, column = _cell(y, z)
            if not inside:
                continue
            for k, term in enumerate((1.0, y, z, y * y, y * z, z * z, float(index))):
                moments[row, column, k] += share * term
            for r in range(row - 1, row + 2):
                for c in range(column - 1, column + 2):
                    gap = (r * CELL_M + BOTTOM_M - z) ** 2 + (c * CELL_M - HALF_WIDTH_M - y) ** 2
                    closeness[r, c] = max(closeness[r, c], 1 - gap / (1.6 * CELL_M) ** 2)


@fast_kernel
def _closeness_at(closeness: F32, y: float, z: float) -> float:
    _, row, column = _cell(y, z)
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
def _surface(moments: F64, y: float, z: float) -> tuple[float, float, float, float, float, float]:
    """The surface near (y, z): its normal (2), distance from the origin, variance, worth, and mean slice or -1."""
    inside, row, column = _cell(y, z)
    if not inside:
        return 0.0, 0.0, 0.0, 0.0, 0.0, -1.0
    w = my = mz = yy = yz = zz = index = 0.0
    for r in range(row - 1, row + 2):
        for c in range(column - 1, column + 2):
            w, my, mz = w + moments[r, c, WEIGHT], my + moments[r, c, Y], mz + moments[r, c, Z]
            yy, yz, zz = yy + moments[r, c, YY], yz + moments[r, c, YZ], zz + moments[r, c, ZZ]
            index += moments[r, c, SLICE]
    if w == 0:
        return 0.0, 0.0, 0.0, 0.0, 0.0, -1.0
    my, mz = my / w, mz / w
    yy, yz, zz = yy / w - my * my, yz / w - my * mz, zz / w - mz * mz
    spread = np.sqrt((yy - zz) ** 2 / 4 + yz * yz)
    thin, long = max((yy + zz) / 2 - spread, 0.0), (yy + zz) / 2 + spread
    ny, nz = (yz, thin - yy) if yy > zz else (thin - zz, yz)
    length = np.sqrt(ny * ny + nz * nz) + 1e-12
    # The direction of a short or fat patch is chance.
    worth = max(0.0, 1 - thin / THICK_M**2) * max(0.0, 1 - (thin + 0.03**2) / (long + 1e-9))
    return ny / length, nz / length, (ny * my + nz * mz) / length, thin, worth, index / w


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
        mapped += _cell(moved[i, 0], moved[i, 1])[0]
    pairs, count = np.empty((len(points), 7)), 0
    for i in range(len(points)):
        ny, nz, distance, thickness, worth, source = _surface(moments, moved[i, 0], moved[i, 1])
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
