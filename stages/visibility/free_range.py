"""How far each ray shows free space.

An answered ray shows it up to its return. A silent ray may have gone into the distance, or it may be dead, lost,
covered or swallowed. It shows free space only as far as the rays around it prove that a person would have answered.
"""

import numpy as np

from ..core.arrays import F32, F64, I64, Mask
from ..core.compiled import fast_kernel
from ..core.images import Lamina
from ..core.physics import PERSON_HEIGHT_M, PERSON_WIDTH_M
from ..core.scan_layout import ScanLayout

# The bed is met at a grazing angle, and returns about a quarter of the light that an upright person does. So it fades
# at about half the range. If it ends much nearer than that, something else has silenced the rays.
PERSON_OVER_BED = 2.0
BED_FADES_FROM = 0.4  # of the sensor's range
OPEN_HOLE = 0.5  # of the lamina's `hole`: less is a gap in a surface that answers, and no view into the distance
NEAR_SURROUND = 0.1  # of the sensor's range: a surround this near (the lamina's `off`) is no view into the distance
LONE_HOLE = 0.8  # a return with so few others around it may be a stray or a sign, and proves nothing of its column
LEAST_FILL = 0.3  # of a row's cells, in the coarsest firing pattern
UPRIGHT = 0.015  # a surface is upright if its range changes by less than this share from ring to ring
BACKDROP_RANGE = 0.9  # of the sensor's range. A nearer wall would answer, so silence under it is no distance
RIM_COLUMNS = 2  # a silent ray may use the rims of so many columns to either side
DROPOUT_ROWS = 2  # a gap of so few rows is a weak surface that lost some returns, and no hole
HIDDEN = -1.0  # as the free range of a ray that the window or the vehicle's own parts stop
OWN_M = np.float32(4.0001)  # marks those rays while gaps are bridged; no real return has this range
SURELY_IN_VIEW = 0.7  # of a grid's width. Here, a column with no return at all is covered; farther out, it may see sky
LIVE_RETURNS = 3  # fewer in a whole ring may be crosstalk


def without_gaps(near: F32, hidden: I64, layout: ScanLayout) -> tuple[F32, I64, Mask]:
    """The ranges and the hidden rays, as a sensor with a ray in every cell would give them; and the cells in view."""
    if layout.has_rings:
        return near, hidden, layout.fires
    near = near.copy()
    near.reshape(-1)[hidden] = OWN_M
    # A gap that is too small for a person gets the range of its ends.
    across_rad = -np.arange(near.shape[1]) * layout.column_step_rad
    _bridge(near, across_rad, PERSON_WIDTH_M)
    _bridge(near.T, layout.elevation_rad, PERSON_HEIGHT_M / 2)
    _bridge(near, across_rad, PERSON_WIDTH_M)
    return near, *_in_view(near, layout.fires)


def free_ranges(
    near: F32,
    hidden: I64,
    fires: Mask,
    lamina: Lamina | None,
    above_m: F32,
    height_m: float,
    sensor_range_m: float,
    strict: bool = False,
) -> F32:
    """(rows, columns) in metres; NaN where no ray is fired. Without `lamina`, any silence may be the distance.

    `above_m` is each return's height above the rail tops, and `height_m` the sensor's.
    If `strict`, a hole shows nothing: the return under it may have passed between a person's legs, or beside them.
    """
    hole, off = (lamina.hole, lamina.off) if lamina else (near, near)
    free_m = _backdrops(near)
    use_lamina = lamina is not None
    _free_ranges(near, above_m, fires, hole, off, use_lamina, strict, height_m, sensor_range_m, free_m)
    free_m.reshape(-1)[hidden] = HIDDEN
    return free_m


@fast_kernel
def _bridge(near: F32, angle_rad: F64, widest_m: float) -> None:
    for row in near:
        last = 0
        for k in range(len(row)):
            if row[k] > 0:
                if k > last + 1 and (angle_rad[last] - angle_rad[k]) * max(row[last], row[k]) < widest_m:
                    row[last + 1 : k] = min(row[last], row[k])
                last = k


@fast_kernel
def _in_view(near: F32, fires: Mask) -> tuple[I64, Mask]:
    """The hidden cells; and those in view, from each column's lowest return up, since a view may be round."""
    rows, columns = near.shape
    hidden = np.empty(near.size, np.int64)
    in_view = np.zeros_like(fires)
    count = 0
    for column in range(columns):
        foot = rows - 1
        while foot >= 0 and near[foot, column] == 0:
            foot -= 1
        is_covered = foot < 0 and abs(2 * column / (columns - 1) - 1) < SURELY_IN_VIEW
        for row in range(rows):
            in_view[row, column] = row <= foot and fires[row, column]
            hidden[count] = row * columns + column
            count += near[row, column] == OWN_M or (is_covered and fires[row, column])
    return hidden[:count], in_view


@fast_kernel
def _backdrops(near: F32) -> F32:
    """For each ray, the range of the last upright surface above it, unless a ray has passed that since; else 0."""
    rows, columns = near.shape
    backdrop_m, higher_m = np.zeros_like(near), np.zeros(columns + 2, np.float32)  # each column's latest return
    for row in range(1, rows):
        for column in range(columns):
            last, known = near[row - 1, column], backdrop_m[row - 1, column]
            # Rings are staggered by up to a column, over which a grazed wall's range changes by metres.
            step = min(abs(higher_m[column] - last), abs(higher_m[column + 1] - last), abs(higher_m[column + 2] - last))
            kept = known if last < known else np.float32(0)
            backdrop_m[row, column] = last if step < np.float32(UPRIGHT) * last else kept
        for column in range(columns):
            higher_m[column + 1] = near[row - 1, column] if near[row - 1, column] > 0 else higher_m[column + 1]
    return backdrop_m


@fast_kernel
def _free_ranges(
    near: F32,
    above_m: F32,
    fires: Mask,
    hole: F32,
    off: F32,
    use_lamina: bool,
    strict: bool,
    height_m: float,
    sensor_range_m: float,
    free_m: F32,
) -> None:
    """Upward, so that each silent ray knows its rim: the last return under it, which shows that its column works.

    `free_m` comes in holding the backdrops.
    """
    rows, columns = near.shape
    rim_m, foot_m = np.zeros(columns, np.float32), np.zeros(columns, np.float32)
    rim_row = np.zeros(columns, np.int64)
    hole_bits = hole.view(np.int32)  # they order as the floats do, and their minimum compiles to vectors
    for row in range(rows - 1, -1, -1):
        returns, least_hole = 0, np.int32(2**31 - 1)
        for column in range(columns):
            returns += near[row, column] > 0
            least_hole = min(least_hole, hole_bits[row, column])
        fill = max(np.float32(LEAST_FILL), np.float32(1) - np.int32(max(least_hole, 0)).view(np.float32))
        # `hole` also counts the cells in which a ring never fires.
        lone, wide = np.float32(1 - fill * (1 - LONE_HOLE)), np.float32(1 - fill * (1 - OPEN_HOLE))
        for column in range(columns):
            own, rim, backdrop = near[row, column], rim_m[column], free_m[row, column]
            if own > 0:
                free_m[row, column] = own
                if not (use_lamina and hole[row, column] > lone):
                    # What stands on the rails may have rays pass under it, into a drain.
                    below_m = -above_m[row, column] if above_m[row, column] < 0 else 0.0
                    rim_m[column], foot_m[column] = own, own * height_m / (height_m + below_m)
                    rim_row[column] = row
            elif not fires[row, column]:
                free_m[row, column] = np.nan
            elif returns < LIVE_RETURNS or rim == 0:
                free_m[row, column] = 0.0
            else:
                # A rail's head ends a column early, and its neighbours show how far the bed goes.
                foot = foot_m[column]
                walled = foot < backdrop < BACKDROP_RANGE * sensor_range_m
                reach = 0 if walled or strict else RIM_COLUMNS
                for beside in range(max(column - reach, 0), min(column + reach + 1, columns)):
                    rim, foot = max(rim, rim_m[beside]), max(foot, foot_m[beside])
                gap = hole[row, column] < wide or off[row, column] * NEAR_SURROUND * sensor_range_m > 1
                faded = min(rim / (BED_FADES_FROM * sensor_range_m), PERSON_OVER_BED)
                if not (walled or faded < 1 or (use_lamina and gap)):
                    free_m[row, column] = min(rim * faded, sensor_range_m)
                elif strict and rim_row[column] - row > DROPOUT_ROWS:
                    free_m[row, column] = 0.0
                else:
                    free_m[row, column] = foot if walled or faded < 1 else rim
