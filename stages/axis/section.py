"""The cross-section seen so far in one frame, as patches of surface on a grid."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, Mask
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD

CELL_M = 0.1  # the size of a cable tray or a rail
HALF_WIDTH_M, LOWEST_M, HIGHEST_M = 11.0, -0.3, 7.0  # holds a double-track tunnel, a station or a street
MARGIN = 10  # cells, by which an outline may be shifted. A wider search would find the next track
COLUMNS = round(2 * HALF_WIDTH_M / CELL_M) + 2 * MARGIN + 1
ROWS = round((HIGHEST_M - LOWEST_M) / CELL_M) + 2 * MARGIN + 1
WEIGHT, Y, Z, YY, YZ, ZZ = range(6)  # a cell's moments

ROUGHNESS_M = 0.02  # of a lining or a bed, with the sensor's range noise
THICK_M = 0.08  # a patch that is thicker than this is no surface
SHORT_M = 0.03  # and one that is shorter has no direction


class Section(NamedTuple):
    moments: F64  # (rows, columns, 6) weighted sums of the points in each cell
    closeness: F32  # (rows, columns) 1 on a point, falling to 0 within two cells
    paired: Mask  # (2,) by side, whether they have been matched together with the other side's since they began
    turn_rad: F64  # (1,) of the structures about the track


@fast_kernel
def new_section() -> Section:
    moments, closeness = np.zeros((ROWS, COLUMNS, 6)), np.zeros((ROWS, COLUMNS), np.float32)
    return Section(moments, closeness, np.zeros(2, np.bool_), np.zeros(1))


@fast_kernel
def noise_at(range_m: float) -> float:
    return np.sqrt(ROUGHNESS_M**2 + (BEAM_SIGMA_RAD * range_m) ** 2)


@fast_kernel
def cell_of(y: float, z: float) -> tuple[bool, int, int]:
    """Whether the place is in the section, and its row and column. They are safe to read about, even if it is not."""
    inside = abs(y) < HALF_WIDTH_M and LOWEST_M < z < HIGHEST_M
    if not inside:
        return False, MARGIN, MARGIN
    return True, int((z - LOWEST_M) / CELL_M + 0.5) + MARGIN, int((y + HALF_WIDTH_M) / CELL_M + 0.5) + MARGIN


@fast_kernel
def learn_point(section: Section, at_y: float, at_z: float, along_y: float, along_z: float, weight: float) -> None:
    """Far returns lie wide apart, so each is drawn as a stroke towards its neighbour on the same surface."""
    moments, closeness = section.moments, section.closeness
    length = np.sqrt(along_y * along_y + along_z * along_z)
    half = min(int(length / (1.4 * CELL_M) + 0.5), 3)
    share = weight / (2 * half + 1)
    for step in range(-half, half + 1):
        t = step * CELL_M / max(length, 1e-6)
        y, z = at_y + t * along_y, at_z + t * along_z
        inside, row, column = cell_of(y, z)
        if not inside:
            continue
        for k, term in enumerate((1.0, y, z, y * y, y * z, z * z)):
            moments[np.uint64(row), np.uint64(column), k] += share * term
        for r in range(row - 1, row + 2):
            for c in range(column - 1, column + 2):
                gap = ((r - MARGIN) * CELL_M + LOWEST_M - z) ** 2 + ((c - MARGIN) * CELL_M - HALF_WIDTH_M - y) ** 2
                cell = np.uint64(r), np.uint64(c)
                closeness[cell] = max(closeness[cell], 1 - gap / (1.6 * CELL_M) ** 2)


@fast_kernel
def surface_near(moments: F64, y: float, z: float) -> tuple[float, float, float, float, float]:
    """The surface near (y, z): its normal (2), distance from the origin, variance or -1, and quality."""
    inside, row, column = cell_of(y, z)
    if not inside:
        return 0.0, 0.0, 0.0, -1.0, 0.0
    w = my = mz = yy = yz = zz = 0.0
    for r in range(np.uint64(row - 1), np.uint64(row + 2)):
        for c in range(np.uint64(column - 1), np.uint64(column + 2)):
            w, my, mz = w + moments[r, c, WEIGHT], my + moments[r, c, Y], mz + moments[r, c, Z]
            yy, yz, zz = yy + moments[r, c, YY], yz + moments[r, c, YZ], zz + moments[r, c, ZZ]
    if w == 0:
        return 0.0, 0.0, 0.0, -1.0, 0.0
    my, mz = my / w, mz / w
    yy, yz, zz = yy / w - my * my, yz / w - my * mz, zz / w - mz * mz
    spread = np.sqrt((yy - zz) ** 2 / 4 + yz * yz)
    thin, long = max((yy + zz) / 2 - spread, 0.0), (yy + zz) / 2 + spread
    ny, nz = (yz, thin - yy) if yy > zz else (thin - zz, yz)
    length = np.sqrt(ny * ny + nz * nz) + 1e-12
    # The direction of a short or fat patch is chance.
    quality = max(0.0, 1 - thin / THICK_M**2) * max(0.0, 1 - (thin + SHORT_M**2) / (long + 1e-9))
    return ny / length, nz / length, (ny * my + nz * mz) / length, thin, quality
