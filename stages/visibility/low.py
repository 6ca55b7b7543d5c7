"""Where a low object would show: a box on a rail, or a person who lies on the sleepers."""

import numpy as np

from ..core.arrays import F32, F64, Mask
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD
from ..core.sightlines import Sightlines, aim, column_at, row_at
from .corridor import LANE_M

LOW_M = 0.3  # the height of a lying person, and of the usual test object
FEET_M = (0.0, -0.18)  # above the rail tops: the box's, and the person's
WIDTHS = (2, 4)  # of each, in lanes
MARGIN_SIGMAS = 2.0  # by which a ray must pass under the object's top


@fast_kernel
def low_rays(free_m: F32, grid: Sightlines, frames: F64, sigma_z_m: F64, sides_m: tuple[float, float]) -> Mask:
    """By metre, object and lane: whether a ray went through where that object would be."""
    passed = np.zeros((len(frames), len(FEET_M), int((sides_m[0] + sides_m[1]) / LANE_M)), np.bool_)
    for at in range(1, len(frames)):
        height_m = LOW_M - MARGIN_SIGMAS * np.hypot(sigma_z_m[at], BEAM_SIGMA_RAD * at)
        if height_m <= 0:
            break
        for kind, foot_m in enumerate(FEET_M):
            _through_band(free_m, grid, frames[at], sides_m, foot_m, height_m, passed[at, kind])
    return passed


@fast_kernel
def _through_band(
    free_m: F32,
    grid: Sightlines,
    frame: F64,
    sides_m: tuple[float, float],
    foot_m: float,
    height_m: float,
    passed: Mask,
) -> None:
    right_slope, right_rad, range_m = aim(frame, -sides_m[1], foot_m + height_m)
    left_slope, left_rad, _ = aim(frame, sides_m[0], foot_m + height_m)
    for lane in range(len(passed)):
        t = (lane + 0.5) / len(passed)
        high = right_slope + t * (left_slope - right_slope)
        low = high - height_m / range_m
        row = max(row_at(grid.row_of_slope, high), 0)
        while not passed[lane] and row < len(grid.slope_of_row) and grid.slope_of_row[row] > low:
            column = column_at(grid, row, right_rad + t * (left_rad - right_rad), free_m.shape[1])
            # A grid's ray may lie anywhere in its cell.
            highest = grid.slope_of_row[row] if grid.has_rings else grid.slope_of_row[max(row - 1, 0) : row + 1].mean()
            if highest < high and column > 0:
                column -= np.isnan(free_m[row, column])  # some rings fire on every second column
                passed[lane] = free_m[row, column] > range_m + LOW_M
            row += 1


@fast_kernel
def low_seen_m(passed: Mask, in_view_m: int) -> int:
    """The last metre before either object fits between the rays. Up to `in_view_m`, the bed may lie under the view."""
    seen_m = 0
    for at in range(len(passed)):
        hides = False
        for kind, wide in enumerate(WIDTHS):
            unseen = 0
            for lane in range(passed.shape[2]):
                unseen = 0 if passed[at, kind, lane] else unseen + 1
                hides |= unseen >= wide
        if not hides:
            seen_m = at
        elif at > in_view_m:
            break
    return seen_m
