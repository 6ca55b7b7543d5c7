"""Which ray of the range image looks at a place beside the axis."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .arrays import F64, I32
from .axis import LEFT, ORIGIN, UPWARD, X, Y, Z
from .compiled import fast_kernel
from .scan_layout import ScanLayout

SLOPE_STEP = 2e-4  # of the table of rows: a tenth of the finest rings' spacing
STEEPEST_SLOPE = 1.0


class Sightlines(NamedTuple):
    row_of_slope: I32  # -1 outside the rings
    slope_of_row: F64
    offset_rad: F64  # of each row's columns
    step_rad: float
    half_view_rad: float
    has_rings: bool


@lru_cache(maxsize=8)
def sightlines_of(layout: ScanLayout) -> Sightlines:
    elevations = np.arctan(np.arange(-STEEPEST_SLOPE, STEEPEST_SLOPE, SLOPE_STEP) + SLOPE_STEP / 2)
    rows = np.searchsorted(-layout.row_edges_rad, -elevations) - 1
    rows[rows == layout.shape[0]] = -1
    step_rad = layout.column_step_rad
    half_view_rad = layout.shape[1] * step_rad / 2
    slopes = np.tan(layout.elevation_rad)
    return Sightlines(
        rows.astype(np.int32), slopes, layout.azimuth_offset_rad, step_rad, half_view_rad, layout.has_rings
    )


@fast_kernel
def aim(frame: F64, left_m: float, up_m: float) -> tuple[float, float, float]:
    """The slope, azimuth and range of a point in the cross-section."""
    x = frame[ORIGIN, X] + left_m * frame[LEFT, X] + up_m * frame[UPWARD, X]
    y = frame[ORIGIN, Y] + left_m * frame[LEFT, Y] + up_m * frame[UPWARD, Y]
    z = frame[ORIGIN, Z] + left_m * frame[LEFT, Z] + up_m * frame[UPWARD, Z]
    level = np.sqrt(x * x + y * y) + 1e-9
    return z / level, np.arctan2(y, x), np.sqrt(level * level + z * z)


@fast_kernel
def row_at(row_of_slope: I32, slope: float) -> int:
    return row_of_slope[int((slope + STEEPEST_SLOPE) / SLOPE_STEP)] if abs(slope) < STEEPEST_SLOPE - SLOPE_STEP else -1


@fast_kernel
def column_at(grid: Sightlines, row: int, azimuth_rad: float, columns: int) -> int:
    """-1 outside the image."""
    place = columns / 2 - (azimuth_rad - grid.offset_rad[row]) / grid.step_rad
    return int(place) if 0 <= place < columns else -1
