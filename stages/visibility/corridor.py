"""Looks up places beside the axis in the image of free ranges."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I32
from ..core.axis import LEFT, ORIGIN, UPWARD, X, Y, Z
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD, PERSON_HEIGHT_M, PERSON_WIDTH_M
from ..core.scan_layout import ScanLayout

SLOPE_STEP, STEEPEST_SLOPE = 2e-4, 1.0  # of the table of rows: a tenth of the finest rings' spacing, to ±45°
FIRST_M = 4  # nearer than this, the envelope is wider than the view
NOSE_VIEW_M = 12  # up to here, a high or narrow sensor may not have the envelope in view
HEIGHTS = 5  # at which a person's outline is sampled
SAMPLES_A_PERSON = 3  # and across it
SHOWN_SHARE = 0.3  # of a person's outline: head and shoulders, which give a detection
LOWEST_M = 0.2  # rays under this meet the rails


class Grid(NamedTuple):
    row_of_slope: I32  # -1 outside the rings
    slope_of_row: F64
    offset_rad: F64  # of each row's columns
    step_rad: float


@lru_cache(maxsize=8)
def grid_of(layout: ScanLayout) -> Grid:
    elevations = np.arctan(np.arange(-STEEPEST_SLOPE, STEEPEST_SLOPE, SLOPE_STEP) + SLOPE_STEP / 2)
    rows = np.searchsorted(-layout.row_edges_rad, -elevations) - 1
    rows[rows == layout.shape[0]] = -1
    return Grid(rows.astype(np.int32), np.tan(layout.elevation_rad), layout.azimuth_offset_rad, layout.column_step_rad)


@fast_kernel
def _aim(frame: F64, left_m: float, up_m: float) -> tuple[float, float, float]:
    """The slope, azimuth and range of a point in the cross-section."""
    x = frame[ORIGIN, X] + left_m * frame[LEFT, X] + up_m * frame[UPWARD, X]
    y = frame[ORIGIN, Y] + left_m * frame[LEFT, Y] + up_m * frame[UPWARD, Y]
    z = frame[ORIGIN, Z] + left_m * frame[LEFT, Z] + up_m * frame[UPWARD, Z]
    level = np.sqrt(x * x + y * y) + 1e-9
    return z / level, np.arctan2(y, x), np.sqrt(level * level + z * z)


@fast_kernel
def _row(row_of_slope: I32, slope: float) -> int:
    return row_of_slope[int((slope + STEEPEST_SLOPE) / SLOPE_STEP)] if abs(slope) < STEEPEST_SLOPE - SLOPE_STEP else -1


@fast_kernel
def first_hiding_place(free_m: F32, near: F32, grid: Grid, frames: F64, half_width_m: float) -> tuple[int, bool]:
    """The last metre up to which a person would show anywhere in the envelope; and whether silence ends it."""
    row_of_slope, slope_of_row, offset_rad, step_rad = grid
    columns = free_m.shape[1]
    lanes = max(int(2 * half_width_m / PERSON_WIDTH_M * SAMPLES_A_PERSON), SAMPLES_A_PERSON)
    rays, shown, silent = np.zeros(lanes), np.zeros(lanes), np.zeros(lanes)
    seen_m = 0
    for at in range(FIRST_M, len(frames)):
        rays[:], shown[:], silent[:] = 0.0, 0.0, 0.0
        foot, head = _aim(frames[at], 0.0, 0.0)[0], _aim(frames[at], 0.0, PERSON_HEIGHT_M)[0]
        for level in range(HEIGHTS):
            up_m = LOWEST_M + (PERSON_HEIGHT_M - LOWEST_M) * (level + 0.5) / HEIGHTS
            right_slope, right_rad, right_m = _aim(frames[at], -half_width_m, up_m)
            left_slope, left_rad, left_m = _aim(frames[at], half_width_m, up_m)
            for lane in range(lanes):
                t = (lane + 0.5) / lanes
                row = _row(row_of_slope, right_slope + t * (left_slope - right_slope))
                if row < 0 or not foot < slope_of_row[row] - (t - 0.5) * (left_slope - right_slope) < head:
                    continue  # no ring passes through a person here
                place = columns / 2 - (right_rad + t * (left_rad - right_rad) - offset_rad[row]) / step_rad
                if not 1 <= place < columns - 1:
                    continue
                column = int(place)
                if np.isnan(free_m[row, column]):  # some rings fire on every second column
                    column += 1 if place - column > 0.5 else -1
                if not np.isnan(free_m[row, column]):
                    passes = free_m[row, column] > min(right_m, left_m) - PERSON_WIDTH_M
                    rays[lane] += 1
                    shown[lane] += passes
                    silent[lane] += not passes and near[row, column] == 0
        for lane in range(lanes - SAMPLES_A_PERSON + 1):
            total = passing = unanswered = 0.0
            for k in range(lane, lane + SAMPLES_A_PERSON):
                total, passing, unanswered = total + rays[k], passing + shown[k], unanswered + silent[k]
            if passing < SHOWN_SHARE * total or (total == 0 and at > NOSE_VIEW_M):
                return seen_m, 2 * unanswered > total - passing
        seen_m = at if rays.any() else seen_m
    return seen_m, False


@fast_kernel
def rays_through(
    free_m: F32, grid: Grid, frame: F64, outline: tuple[float, float, float, float], slack_m: float, behind_m: float
) -> int:
    """The fewer of the rings and the columns that pass an outline (right, left, bottom, top) by `behind_m`.

    0 if it is partly hidden, or would be if it stood up to `slack_m` aside.
    """
    _, slope_of_row, offset_rad, step_rad = grid
    right_m, left_m, bottom_m, top_m = outline
    middle_m = (right_m + left_m) / 2
    (low, _, range_m), (high, _, _) = _aim(frame, middle_m, bottom_m), _aim(frame, middle_m, top_m)
    right_rad = _aim(frame, right_m - slack_m, (bottom_m + top_m) / 2)[1]
    left_rad = _aim(frame, left_m + slack_m, (bottom_m + top_m) / 2)[1]
    if slope_of_row[-1] - low > SHOWN_SHARE * (high - low):  # it lies under the lowest ring
        return 0
    columns = free_m.shape[1]
    rings = rays = passing = 0
    for row in range(len(slope_of_row)):
        if low - 2 * BEAM_SIGMA_RAD <= slope_of_row[row] <= high + 2 * BEAM_SIGMA_RAD:
            first = int(columns / 2 - (left_rad - offset_rad[row]) / step_rad - 0.5)
            last = int(columns / 2 - (right_rad - offset_rad[row]) / step_rad + 0.5)
            if first < 0 or last >= columns:
                return 0
            rings += 1
            for column in range(first, last + 1):
                rays += not np.isnan(free_m[row, column])
                passing += free_m[row, column] > range_m + behind_m
    if passing <= (1 - SHOWN_SHARE) * rays:
        return 0
    return min(rings, int((left_m - right_m) / range_m / step_rad) + 1)
