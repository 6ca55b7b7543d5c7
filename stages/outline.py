"""Pick the returns that trace the cross-section's outline, and sort them into slices along x."""

from dataclasses import dataclass

import numpy as np

from .alignment import REACH_M
from .arrays import F32, F64, I64, Mask
from .compiled import fast_kernel
from .images import RangeImage

# Slices lengthen with range, as returns thin out, but stay shorter than a curve needs to change.
SLICE_EDGES_M = np.concatenate(
    [np.arange(6.0, 66.0, 6.0), np.arange(66.0, 130.0, 8.0), np.arange(130.0, REACH_M, 10.0)]
)
SLICE_OF_METRE = np.searchsorted(SLICE_EDGES_M, np.arange(SLICE_EDGES_M[-1]) + 0.5) - 1
TRIED_PER_SLICE = 420


@dataclass(frozen=True, slots=True)
class Outline:
    points: F64  # (slices, capacity, 3)
    neighbours: F64  # the same shape: the next return on the same surface, or the point itself
    counts: I64  # (slices,)


def trace_outline(image: RangeImage, row_weight: F64) -> Outline:
    """`row_weight` is how much of the view a return of each row stands for."""
    return Outline(*_trace(image.xyz, image.near, image.far, image.valid, row_weight, SLICE_OF_METRE))


@fast_kernel
def _trace(xyz: F32, near: F32, far: F32, valid: Mask, row_weight: F64, slice_of: I64) -> tuple[F64, F64, I64]:
    rows, columns = valid.shape
    slices = slice_of[-1] + 1
    total = np.zeros(slices)
    for row in range(rows):
        for column in range(row % 5, columns, 5):
            x = xyz[0, row, column]
            if 0 < x < len(slice_of) and slice_of[int(x)] >= 0:
                total[slice_of[int(x)]] += 5 * row_weight[row]
    capacity = 2 * TRIED_PER_SLICE
    points, neighbours = np.empty((slices, capacity, 3)), np.empty((slices, capacity, 3))
    counts, due = np.zeros(slices, np.int64), np.zeros(slices)
    for row in range(rows):
        for column in range(columns):
            x = xyz[0, row, column]
            if not 0 < x < len(slice_of) or slice_of[int(x)] < 0:
                continue
            k = slice_of[int(x)]
            due[k] += row_weight[row] * TRIED_PER_SLICE
            if due[k] < total[k] or counts[k] == capacity:
                continue
            due[k] = min(due[k] - total[k], total[k])
            if far[row, column] > near[row, column]:  # dust, or an edge that the beam only grazed
                continue
            on_outline, other_row, other_column = _neighbour(xyz, near, valid, row, column)
            if on_outline:
                for axis in range(3):
                    points[k, counts[k], axis] = xyz[axis, row, column]
                    neighbours[k, counts[k], axis] = xyz[axis, other_row, other_column]
                counts[k] += 1
    return points, neighbours, counts


@fast_kernel
def _neighbour(xyz: F32, near: F32, valid: Mask, row: int, column: int) -> tuple[bool, int, int]:
    """Whether a ray beside this one passes on, and the ray beside it that is most like it in range.

    Where none passes, the return lies inside a face across the track, which says nothing of the line's course.
    """
    rows, columns = valid.shape
    own = near[row, column]
    passes, least, best_row, best_column = False, 0.1 * own, row, column
    for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        r, c = row + down, column + right
        if not (0 <= r < rows and 1 <= c < columns - 1):
            continue
        if not valid[r, c]:  # some rings fire on every second column
            c += right if right else 1
        if not valid[r, c]:
            passes = True
            continue
        step, scale = near[r, c] - own, own / near[r, c]
        gap_y, gap_z = xyz[1, r, c] * scale - xyz[1, row, column], xyz[2, r, c] * scale - xyz[2, row, column]
        passes |= step > 0.04 + 1.5 * np.sqrt(gap_y * gap_y + gap_z * gap_z)
        if abs(step) < least:
            least, best_row, best_column = abs(step), r, c
    return passes, best_row, best_column
