"""The cross-section seen so far in one frame, against which each farther slice is matched."""

import numpy as np

from .alignment import Evidence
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
INDEPENDENT_POINTS = 25  # the points of a slice share errors, so more than this many add little


class Section:
    def __init__(self) -> None:
        self._moments = np.zeros((ROWS, COLUMNS, 8))
        self._closeness = np.zeros((ROWS + 2 * MAX_SHIFT_CELLS, COLUMNS + 2 * MAX_SHIFT_CELLS), np.float32)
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

    def match(self, points: F64, x_m: float, line_there: F64, sigma_m: F64) -> tuple[Evidence, float]:
        """What a slice's points say of the line, which is expected to within `sigma_m`; and the share that is known."""
        shift = _search(self._closeness, points, sigma_m[0], sigma_m[1])
        information, pull, known_share = _refine(self._moments, points, shift, sigma_m, noise_m(x_m), self._count)
        seen = self._slices[: self._count]
        evidence = Evidence(np.full(len(seen), x_m), seen[:, 0].copy(), line_there - seen[:, 1:], information, pull)
        return evidence, known_share


def noise_m(x_m: float) -> float:
    return (ROUGHNESS_M**2 + (BEAM_RAD * x_m) ** 2) ** 0.5


@fast_kernel
def _cell(y: float, z: float) -> tuple[bool, int, int]:
    row, column = (z - BOTTOM_M) / CELL_M + 0.5, (y + HALF_WIDTH_M) / CELL_M + 0.5
    inside = 1 <= row < ROWS - 1 and 1 <= column < COLUMNS - 1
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
                    at = r + MAX_SHIFT_CELLS, c + MAX_SHIFT_CELLS
                    closeness[at] = max(closeness[at], 1 - gap / (1.6 * CELL_M) ** 2)


@fast_kernel
def _search(closeness: F32, points: F64, sigma_y_m: float, sigma_z_m: float) -> F64:
    """The likeliest shift (sideways, up, 0) of the line, in whole cells."""
    wide, tall = min(int(4 * sigma_y_m / CELL_M), MAX_SHIFT_CELLS), min(int(4 * sigma_z_m / CELL_M), MAX_SHIFT_CELLS)
    shift = np.zeros(3)
    if wide == 0 and tall == 0:
        return shift
    score = np.zeros((2 * tall + 1, 2 * wide + 1), np.float32)
    for i in range(len(points)):
        inside, row, column = _cell(points[i, 0], points[i, 1])
        if inside:
            for r in range(2 * tall + 1):
                for c in range(2 * wide + 1):
                    score[r, c] += closeness[row + MAX_SHIFT_CELLS - tall + r, column + MAX_SHIFT_CELLS - wide + c]
    best, gain = -np.inf, 1.5 * INDEPENDENT_POINTS / (INDEPENDENT_POINTS + len(points))
    for r in range(2 * tall + 1):
        for c in range(2 * wide + 1):
            y, z = (wide - c) * CELL_M, (tall - r) * CELL_M  # the points move against the line
            posterior = gain * score[r, c] - ((y / sigma_y_m) ** 2 + (z / sigma_z_m) ** 2) / 2
            if posterior > best:
                best, shift[0], shift[1] = posterior, y, z
    return shift


@fast_kernel
def _surface(moments: F64, y: float, z: float, found: F64) -> bool:
    """The surface near (y, z), into `found`: its normal, its distance from the origin, variance, and mean slice."""
    inside, row, column = _cell(y, z)
    if not inside:
        return False
    w = my = mz = yy = yz = zz = index = 0.0
    for r in range(row - 1, row + 2):
        for c in range(column - 1, column + 2):
            w, my, mz = w + moments[r, c, WEIGHT], my + moments[r, c, Y], mz + moments[r, c, Z]
            yy, yz, zz = yy + moments[r, c, YY], yz + moments[r, c, YZ], zz + moments[r, c, ZZ]
            index += moments[r, c, SLICE]
    if w == 0:
        return False
    my, mz = my / w, mz / w
    yy, yz, zz = yy / w - my * my, yz / w - my * mz, zz / w - mz * mz
    spread = np.sqrt((yy - zz) ** 2 / 4 + yz * yz)
    thin, long = max((yy + zz) / 2 - spread, 0.0), (yy + zz) / 2 + spread
    ny, nz = (yz, thin - yy) if yy > zz else (thin - zz, yz)
    length = np.sqrt(ny * ny + nz * nz) + 1e-12
    found[0], found[1], found[2] = ny / length, nz / length, (ny * my + nz * mz) / length
    # The direction of a short or fat patch is chance.
    found[3] = thin
    found[4] = max(0.0, 1 - thin / THICK_M**2) * max(0.0, 1 - (thin + 0.03**2) / (long + 1e-9))
    found[5] = index / w
    return True


@fast_kernel
def _refine(moments: F64, points: F64, shift: F64, sigma: F64, noise_m: float, slices: int) -> tuple[F64, F64, float]:
    """Gauss-Newton on the distances to the surfaces. The evidence is kept apart by the slice that showed each."""
    surfaces, gradients = np.empty((len(points), 6)), np.empty((len(points), 3))
    information, pull = np.zeros((slices, 3, 3)), np.zeros((slices, 3))
    matrix, vector = np.empty((3, 3)), np.empty(3)
    count, known = 0, 0.0
    for turn in range(4):
        if turn % 2 == 0:
            count = 0
            for i in range(len(points)):
                y, z = points[i, 0], points[i, 1]
                if _surface(moments, y - shift[0] + shift[2] * z, z - shift[1] - shift[2] * y, surfaces[count]):
                    ny, nz = surfaces[count, 0], surfaces[count, 1]
                    gradients[count, 0], gradients[count, 1], gradients[count, 2] = ny, nz, nz * y - ny * z
                    surfaces[count, 2] = ny * y + nz * z - surfaces[count, 2]
                    count += 1
        matrix[:], vector[:], known = 0.0, 0.0, 0.0
        temper = INDEPENDENT_POINTS / (INDEPENDENT_POINTS + count)
        for i in range(count):
            variance = noise_m**2 + surfaces[i, 3]
            error = (
                surfaces[i, 2] - gradients[i, 0] * shift[0] - gradients[i, 1] * shift[1] - gradients[i, 2] * shift[2]
            )
            fit = 1 / (1 + error * error / ((8 if turn == 0 else 4) * variance)) ** 2
            weight, source = temper * fit * surfaces[i, 4] / variance, int(surfaces[i, 5] + 0.5)
            known += fit > 0.3
            for a in range(3):
                vector[a] += weight * gradients[i, a] * surfaces[i, 2]
                for b in range(3):
                    matrix[a, b] += weight * gradients[i, a] * gradients[i, b]
                if turn == 3:
                    pull[source, a] += weight * gradients[i, a] * surfaces[i, 2]
                    for b in range(3):
                        information[source, a, b] += weight * gradients[i, a] * gradients[i, b]
        for _ in range(12):  # Gauss-Seidel
            for a in range(3):
                rest = (
                    vector[a]
                    - matrix[a, (a + 1) % 3] * shift[(a + 1) % 3]
                    - matrix[a, (a + 2) % 3] * shift[(a + 2) % 3]
                )
                shift[a] = rest / (matrix[a, a] + 1 / sigma[a] ** 2)
    return information, pull, known / max(len(points), 1)
