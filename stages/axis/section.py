"""The cross-section seen so far in one frame, as patches of surface on a grid."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I64
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD
from ..plane.alignment import Alignment

CELL_M = 0.1  # the size of a cable tray or a rail
HALF_WIDTH_M, BOTTOM_M, TOP_M = 9.0, -2.0, 7.0  # holds a double-track tunnel or a station
COLUMNS, ROWS = round(2 * HALF_WIDTH_M / CELL_M) + 1, round((TOP_M - BOTTOM_M) / CELL_M) + 1
MOST_SLICES = 64  # more than the outline has
WEIGHT, Y, Z, YY, YZ, ZZ, SLICE = range(7)  # a cell's moments
LEARNED_X, LEARNED_LINE, BOOST = 0, 1, 4  # the columns of `Section.slices`; the line has three

ROUGHNESS_M = 0.02  # of a lining or a bed, with the sensor's range noise
THICK_M = 0.065  # a patch that is thicker than this is no surface
SHORT_M = 0.03  # and one that is shorter has no direction
MEMORY_M = 60.0  # what was seen this much nearer counts for 1/e
CHANGED_BELOW, CHANGE_BOOST = 0.7, 30.0  # a slice with few known points is a new section, and outweighs the old


class Section(NamedTuple):
    moments: F64  # (rows, columns, 8) weighted sums of the points in each cell
    closeness: F32  # (rows, columns) 1 on a point, falling to 0 within two cells
    slices: F64  # for each: x, the line's sideways, up and roll when it was learned, and its boost
    learned: I64  # (1,) the number of slices


def new_section() -> Section:
    grid = ROWS, COLUMNS
    return Section(np.zeros((*grid, 8)), np.zeros(grid, np.float32), np.zeros((MOST_SLICES, 5)), np.zeros(1, int))


@fast_kernel
def forget_section(section: Section) -> None:
    moments, closeness = section.moments, section.closeness
    for row in range(ROWS):
        for column in range(COLUMNS):
            if closeness[row, column] > 0:  # most of the grid is never touched
                closeness[row, column] = 0.0
                for k in range(8):
                    moments[row, column, k] = 0.0
    section.learned[0] = 0


@fast_kernel
def noise_at(x_m: float) -> float:
    return np.sqrt(ROUGHNESS_M**2 + (BEAM_SIGMA_RAD * x_m) ** 2)


@fast_kernel
def cell_of(y: float, z: float) -> tuple[bool, int, int]:
    """Whether the place is on the grid, and its row and column; else those of a cell that stays empty."""
    row, column = (z - BOTTOM_M) / CELL_M + 0.5, (y + HALF_WIDTH_M) / CELL_M + 0.5
    inside = (row >= 2) & (row < ROWS - 2) & (column >= 2) & (column < COLUMNS - 2)
    return inside, max(int(row), 0) if inside else 0, max(int(column), 0) if inside else 0


@fast_kernel
def learn_section(
    section: Section, line: Alignment, points: F64, neighbours: F64, x_m: float, known_share: float
) -> None:
    """Add a slice's points (n, 2), each with a neighbour on the same surface."""
    moments, closeness, index = section.moments, section.closeness, section.learned[0]
    boost = section.slices[index - 1, BOOST] if index else 1.0
    boost *= 1 + CHANGE_BOOST * max(0.0, CHANGED_BELOW - known_share) ** 2
    section.slices[index, LEARNED_X], section.slices[index, BOOST] = x_m, boost
    for channel in range(3):
        section.slices[index, LEARNED_LINE + channel] = line.table[int(x_m), channel]
    section.learned[0] += 1
    weight = boost * np.exp(x_m / MEMORY_M) / noise_at(x_m) ** 2
    for i in range(len(points)):
        # Far returns lie wide apart, so each is drawn as a stroke along its surface.
        along_y, along_z = neighbours[i, 0] - points[i, 0], neighbours[i, 1] - points[i, 1]
        length = np.sqrt(along_y * along_y + along_z * along_z)
        half = min(int(length / (1.4 * CELL_M) + 0.5), 3)
        share = weight / (2 * half + 1)
        for step in range(-half, half + 1):
            t = step * CELL_M / max(length, 1e-6)
            y, z = points[i, 0] + t * along_y, points[i, 1] + t * along_z
            inside, row, column = cell_of(y, z)
            if not inside:
                continue
            for k, term in enumerate((1.0, y, z, y * y, y * z, z * z, float(index))):
                moments[row, column, k] += share * term
            for r in range(row - 1, row + 2):
                for c in range(column - 1, column + 2):
                    gap = (r * CELL_M + BOTTOM_M - z) ** 2 + (c * CELL_M - HALF_WIDTH_M - y) ** 2
                    closeness[r, c] = max(closeness[r, c], 1 - gap / (1.6 * CELL_M) ** 2)


@fast_kernel
def surface_near(moments: F64, y: float, z: float) -> tuple[float, float, float, float, float, float]:
    """The surface near (y, z): its normal (2), distance from the origin, variance, quality, and mean slice or -1."""
    inside, row, column = cell_of(y, z)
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
    quality = max(0.0, 1 - thin / THICK_M**2) * max(0.0, 1 - (thin + SHORT_M**2) / (long + 1e-9))
    return ny / length, nz / length, (ny * my + nz * mz) / length, thin, quality, index / w
