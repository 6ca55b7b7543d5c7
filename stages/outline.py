"""Pick the returns that trace the cross-section's outline, and sort them into slices along x."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .alignment import REACH_M, SIDEWAYS, Alignment
from .arrays import F32, F64, I64, U8, Mask
from .compiled import fast_kernel
from .images import RangeImage
from .layout import ScanLayout
from .ray_area import ray_area_sr
from .section import HALF_WIDTH_M

# Slices lengthen with range, as returns thin out, but stay shorter than a curve needs to change.
SLICE_EDGES_M = np.concatenate(
    [np.arange(6.0, 66.0, 6.0), np.arange(66.0, 130.0, 8.0), np.arange(130.0, REACH_M, 10.0)]
)
SLICE_OF_METRE = np.searchsorted(SLICE_EDGES_M, np.arange(SLICE_EDGES_M[-1]) + 0.5) - 1
NO_SLICE = SLICES = len(SLICE_EDGES_M) - 1
SLICE_OF_METRE[(SLICE_OF_METRE < 0) | (np.arange(len(SLICE_OF_METRE)) == len(SLICE_OF_METRE) - 1)] = NO_SLICE
TRIED_PER_SLICE = 420
LONGEST_STEP = 0.35  # of the range, from one ray to the next on one surface
BEND = 0.001  # 1/m: how fast the line may leave the course that the rails set


@dataclass(frozen=True, slots=True)
class Outline:
    points: F64  # (slices, capacity, 3)
    neighbours: F64  # the same shape: the next return on the same surface, or the point itself
    chords: F64  # (slices, capacity, 2, 3): the returns on either side along a wall, or twice the point itself
    counts: I64  # (slices,)
    mean_x_m: F64


def trace_outline(image: RangeImage, layout: ScanLayout, line: Alignment) -> Outline:
    slices = _slice_of_ray(image.xyz[0], image.xyz[1], line.table[:, SIDEWAYS].astype(np.float32), SLICE_OF_METRE)
    return Outline(*_trace(image.xyz, image.near, image.far, image.valid, _row_weight(layout), slices))


@lru_cache(maxsize=8)
def _row_weight(layout: ScanLayout) -> F64:
    """Returns of sparse rings are tried more often, so that roof and floor get their share."""
    return (ray_area_sr(layout) / ray_area_sr(layout).min()) ** (2 / 3)


@fast_kernel
def _slice_of_ray(ahead: F32, left: F32, line_left: F32, slice_of: I64) -> U8:
    """NO_SLICE for rays that end too far from where the line can be."""
    slices = np.empty(ahead.shape, np.uint8)
    for row in range(ahead.shape[0]):
        for column in range(ahead.shape[1]):
            x = ahead[row, column]
            at = np.uint32(min(max(x, 0.0), len(slice_of) - 1))
            beside = abs(left[row, column] - line_left[at]) < HALF_WIDTH_M + x * x * BEND
            slices[row, column] = slice_of[at] if beside else NO_SLICE
    return slices


@fast_kernel
def _trace(xyz: F32, near: F32, far: F32, valid: Mask, row_weight: F64, slice_of: U8) -> tuple[F64, F64, F64, I64, F64]:
    rows, columns = valid.shape
    total = np.zeros(SLICES + 1)
    for row in range(rows):
        for column in range(row % 5, columns, 5):
            total[slice_of[row, column]] += 5 * row_weight[row]
    capacity = 2 * TRIED_PER_SLICE
    points, neighbours = np.empty((SLICES, capacity, 3)), np.empty((SLICES, capacity, 3))
    chords = np.empty((SLICES, capacity, 2, 3))
    counts, due, mean_x = np.zeros(SLICES, np.int64), np.zeros(SLICES), np.zeros(SLICES)
    for row in range(rows):
        for column in range(columns):
            k = slice_of[row, column]
            if k == NO_SLICE:
                continue
            due[k] += row_weight[row] * TRIED_PER_SLICE
            if due[k] < total[k] or counts[k] == capacity:
                continue
            due[k] = min(due[k] - total[k], total[k])
            if far[row, column] > near[row, column]:  # dust, or an edge that the beam only grazed
                continue
            on_outline, other_row, other_column = _neighbour(xyz, near, valid, row, column)
            if on_outline:
                step = _wall_step(near, row, column, other_row)
                for axis in range(3):
                    chords[k, counts[k], 0, axis] = xyz[axis, row, column - step]
                    chords[k, counts[k], 1, axis] = xyz[axis, row, column + step]
                    points[k, counts[k], axis] = xyz[axis, row, column]
                    neighbours[k, counts[k], axis] = xyz[axis, other_row, other_column]
                counts[k] += 1
                mean_x[k] += (xyz[0, row, column] - mean_x[k]) / counts[k]
    return points, neighbours, chords, counts, mean_x


@fast_kernel
def _neighbour(xyz: F32, near: F32, valid: Mask, row: int, column: int) -> tuple[bool, int, int]:
    """Whether the return lies on a surface that runs along the track, and the ray beside it most like it in range.

    Faces across the track, masts and people say nothing of the line's course.
    """
    rows, columns = valid.shape
    own = near[row, column]
    passes = arrives = lost = False
    least, best_row, best_column = 0.1 * own, row, column
    for down, right in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        r, c = row + down, column + right
        if not (0 <= r < rows and 1 <= c < columns - 1):
            continue
        if not valid[r, c]:  # some rings fire on every second column
            c += right if right else 1
        if not valid[r, c]:
            lost = True
            continue
        step, scale = near[r, c] - own, own / near[r, c]
        gap_y, gap_z = xyz[1, r, c] * scale - xyz[1, row, column], xyz[2, r, c] * scale - xyz[2, row, column]
        if 0.04 + 1.5 * np.sqrt(gap_y * gap_y + gap_z * gap_z) < abs(step) < LONGEST_STEP * own:
            passes, arrives = passes or step > 0, arrives or step < 0
        if abs(step) < least:
            least, best_row, best_column = abs(step), r, c
    alone = best_row == row and best_column == column
    return passes or (lost and (arrives or alone)), best_row, best_column


@fast_kernel
def _wall_step(near: F32, row: int, column: int, like_row: int) -> int:
    """1 if the return lies on an upright wall that runs on evenly through the rays on either side, else 0."""
    if like_row == row or not 0 < column < near.shape[1] - 1:
        return 0
    left, own, right = near[row, column - 1], near[row, column], near[row, column + 1]
    if min(left, right) == 0:
        return 0
    change, kink = abs(1 / left - 1 / right), abs(1 / left + 1 / right - 2 / own)  # on a plane, disparity is linear
    return int(kink < 0.4 * change and abs(1 / near[like_row, column] - 1 / own) < 0.25 * change)
