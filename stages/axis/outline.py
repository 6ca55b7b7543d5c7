"""Pick the returns of a slice that trace the outline of what stands along the track."""

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from .hypotheses import LEFT, RIGHT
from .section import HALF_WIDTH_M, TOP_M
from .slices import Place, Slices, beside_and_above

PIVOT_M = 1.5  # a tunnel is built round the leaning car, so it follows the car's middle and not the rails
LOWEST_M = 0.15  # what is lower belongs to the bed
MOST_TRIED = 200  # about one for each cell along a tunnel's outline
LONGEST_STEP = 0.35  # of the range, from one ray to the next on one surface
# The columns of an outline: a point's place, the way to its neighbour, its x past the slice's middle, and its side.
Y, Z, ALONG_Y, ALONG_Z, PAST, SIDE = range(6)


@fast_kernel
def outline_of(slices: Slices, k: int, place: Place) -> F64:
    """A row for each of a slice's returns that traces the outline of the structures."""
    xyz, columns = slices.xyz.reshape(3, -1), slices.near.shape[1]
    rays, count = np.empty(slices.counts[k], np.int32), 0
    for i in range(len(rays)):
        beside, above = beside_and_above(place, slices.points[k, i, 0], slices.points[k, i, 1], slices.points[k, i, 2])
        rays[count] = slices.rays[k, i]
        count += (abs(beside) < HALF_WIDTH_M) & (above - place.roll_rad * beside > LOWEST_M) & (above < TOP_M)
    points, kept = np.empty((min(count, MOST_TRIED), 6)), 0
    for i in range(len(points)):
        ray = rays[i * count // len(points)]
        on_outline, other = _neighbour(slices, ray // columns, ray % columns)
        if on_outline:
            y, z = beside_and_above(place, xyz[0, ray], xyz[1, ray], xyz[2, ray])
            other_y, other_z = beside_and_above(place, xyz[0, other], xyz[1, other], xyz[2, other])
            points[kept, Y], points[kept, Z] = y + PIVOT_M * place.roll_rad, z
            points[kept, ALONG_Y], points[kept, ALONG_Z] = other_y - y, other_z - z
            points[kept, PAST], points[kept, SIDE] = xyz[0, ray] - place.x_m, LEFT if y > 0 else RIGHT
            kept += 1
    return points[:kept]


@fast_kernel
def _neighbour(slices: Slices, row: int, column: int) -> tuple[bool, int]:
    """Whether the return lies on a surface that runs along the track, and the ray beside it most like it in range.

    Faces across the track, masts and people say nothing of the line's course.
    """
    xyz, near = slices.xyz, slices.near
    rows, columns = near.shape
    own = near[row, column]
    passes = arrives = lost = False
    least, ray = 0.1 * own, row * columns + column
    if slices.far[row, column] > own:  # a cable, or an edge that the beam only grazed
        return False, ray
    for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        r, c = row + down, column + right
        if not (0 <= r < rows and 1 <= c < columns - 1):
            continue
        if near[r, c] == 0:  # some rings fire on every second column
            c += right if right else 1
        if near[r, c] == 0:
            lost = True
            continue
        step, scale = near[r, c] - own, own / near[r, c]
        gap_y, gap_z = xyz[1, r, c] * scale - xyz[1, row, column], xyz[2, r, c] * scale - xyz[2, row, column]
        if 0.04 + 1.5 * np.sqrt(gap_y * gap_y + gap_z * gap_z) < abs(step) < LONGEST_STEP * own:
            passes, arrives = passes or step > 0, arrives or step < 0
        if abs(step) < least:
            least, ray = abs(step), r * columns + c
    return passes or (lost and (arrives or ray == row * columns + column)), ray
