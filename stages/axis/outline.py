"""Pick the returns that trace the cross-section's outline, and sort them into slices along x."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I64, Mask
from ..core.compiled import fast_kernel
from ..core.images import RangeImage
from ..core.ray_area import ray_area_sr
from ..core.scan_layout import ScanLayout
from ..plane.alignment import Alignment
from ..plane.design_rules import REACH_M, SIDEWAYS
from .section import HALF_WIDTH_M

# Slices lengthen with range, as returns thin out, but stay shorter than a curve needs to change.
SLICE_EDGES_M = np.concatenate([np.arange(6.0, 66, 6), np.arange(66.0, 130, 8), np.arange(130.0, REACH_M - 10, 10)])
NO_SLICE = SLICES = len(SLICE_EDGES_M) - 1
SLICE_OF_METRE = (np.searchsorted(SLICE_EDGES_M, np.arange(REACH_M) + 0.5) - 1) % (SLICES + 1)
TRIED_PER_SLICE = 400  # about one for each cell along a tunnel's outline, twice over
CAPACITY = 2 * TRIED_PER_SLICE
LONGEST_STRIDE = 5  # columns; a longer one could step over the far end of a tunnel
LONGEST_STEP = 0.35  # of the range, from one ray to the next on one surface
BEND = 0.001  # 1/m: how fast the line may leave the course that the rails set


class Outline(NamedTuple):
    points: F64  # (slices, capacity, 3)
    neighbours: F64  # the same shape: the next return on the same surface, or the point itself
    counts: I64  # (slices,)
    mean_x_m: F64
    chords: F64  # (slices, 2 capacity, 3): pairs of returns along a wall
    chord_counts: I64


def new_outline() -> Outline:
    points, neighbours = np.zeros((2, SLICES, CAPACITY, 3))
    counts, chord_counts = np.zeros((2, SLICES), int)
    return Outline(points, neighbours, counts, np.zeros(SLICES), np.zeros((SLICES, 2 * CAPACITY, 3)), chord_counts)


def trace_outline(image: RangeImage, layout: ScanLayout, line: Alignment, outline: Outline) -> None:
    _trace(image.xyz, image.near, image.far, image.valid, _row_weight(layout), line.table, outline)


@lru_cache(maxsize=8)
def _row_weight(layout: ScanLayout) -> F64:
    """Returns of sparse rings are tried more often, so that roof and floor get their share."""
    return (ray_area_sr(layout) / ray_area_sr(layout).min()) ** (2 / 3)


@fast_kernel
def _slice_of(x: float, y: float, table: F64) -> int:
    at = np.uint64(min(max(x, 0.0), REACH_M - 1))
    return SLICE_OF_METRE[at] if abs(y - table[at, SIDEWAYS]) < HALF_WIDTH_M + x * x * BEND else NO_SLICE


@fast_kernel
def _trace(xyz: F32, near: F32, far: F32, valid: Mask, row_weight: F64, table: F64, outline: Outline) -> None:
    rows, columns = valid.shape
    points, neighbours, counts, mean_x_m, chords, chord_counts = outline
    counts[:], chord_counts[:] = 0, 0
    spacing, due = np.zeros(SLICES + 1), np.zeros(SLICES + 1)  # in weighted rays, from one try to the next
    for row in range(rows):
        for column in range(row % 7, columns, 7):
            spacing[_slice_of(xyz[0, row, column], xyz[1, row, column], table)] += 7 * row_weight[row] / TRIED_PER_SLICE
    for row in range(rows):
        column, stride, weight = 0, row % LONGEST_STRIDE, row_weight[row]
        while (column := column + stride) < columns:
            k = _slice_of(xyz[0, row, column], xyz[1, row, column], table)
            if k == NO_SLICE:
                stride = LONGEST_STRIDE if valid[row, column] else 1
                continue
            stride = LONGEST_STRIDE if spacing[k] > LONGEST_STRIDE * weight else 1
            due[k] += weight * stride
            if due[k] < spacing[k] or counts[k] == CAPACITY:
                continue
            due[k] = min(due[k] - spacing[k], spacing[k])
            if far[row, column] > near[row, column]:  # a cable, or an edge that the beam only grazed
                continue
            on_outline, like_row, like_column = _neighbour(xyz, near, valid, row, column)
            if not on_outline:
                continue
            on_wall = _on_wall(near, row, column, like_row)
            for axis in range(3):
                points[k, counts[k], axis] = xyz[axis, row, column]
                neighbours[k, counts[k], axis] = xyz[axis, like_row, like_column]
                if on_wall:
                    chords[k, 2 * chord_counts[k], axis] = xyz[axis, row, column - 1]
                    chords[k, 2 * chord_counts[k] + 1, axis] = xyz[axis, row, column + 1]
            counts[k], chord_counts[k] = counts[k] + 1, chord_counts[k] + on_wall
            mean_x_m[k] += (xyz[0, row, column] - mean_x_m[k]) / counts[k]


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
def _on_wall(near: F32, row: int, column: int, like_row: int) -> bool:
    """Whether the return lies on an upright wall that runs on evenly through the rays on either side."""
    if like_row == row or not 0 < column < near.shape[1] - 1:
        return False
    left, own, right = near[row, column - 1], near[row, column], near[row, column + 1]
    if min(left, right) == 0:
        return False
    change, kink = abs(1 / left - 1 / right), abs(1 / left + 1 / right - 2 / own)  # on a plane, disparity is linear
    return kink < 0.4 * change and abs(1 / near[like_row, column] - 1 / own) < 0.25 * change
