"""Pick the returns of a slice that trace the outline of what stands along the track."""

import numpy as np

from ..core.arrays import F32, F64, U32
from ..core.compiled import fast_kernel
from .hypotheses import LEFT_SIDE, RIGHT_SIDE
from .slices import LEFT, PAST, RAY, Level, Place, Slices, Z, past_and_left

PIVOT_M = 1.5  # a tunnel is built round the leaning car, so it follows the car's middle and not the rails
LONGEST_STEP = 0.35  # of the range, from one ray to the next on one surface
ALONG_LEFT, ALONG_Z, SIDE = 3, 4, 5  # of an outline's point, after PAST, LEFT and Z: the way to its neighbour; its side


@fast_kernel
def outline_of(slices: Slices, returns: F32, tall: U32, place: Place, level: Level) -> F64:
    """A row for each of the `tall` returns that traces the outline of the structures."""
    xyz, columns = slices.xyz.reshape(3, -1), slices.near.shape[1]
    points, count = np.empty((len(tall), 6)), 0
    for i in tall:
        on_outline, other = _neighbour(slices, int(returns[RAY, i]) // columns, int(returns[RAY, i]) % columns)
        if on_outline:
            past_m, left_m, z_m = returns[PAST, i], returns[LEFT, i], returns[Z, i]
            other_past_m, other_left_m = past_and_left(place, xyz[0, other], xyz[1, other])
            points[count, PAST] = past_m
            points[count, LEFT] = left_m + PIVOT_M * level.roll_rad
            points[count, Z] = z_m - level.z_m - level.grade * past_m
            points[count, ALONG_LEFT] = other_left_m - left_m
            points[count, ALONG_Z] = xyz[2, other] - z_m - level.grade * (other_past_m - past_m)
            points[count, SIDE] = LEFT_SIDE if left_m > 0 else RIGHT_SIDE
            count += 1
    return points[:count]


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
