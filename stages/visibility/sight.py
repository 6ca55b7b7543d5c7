"""How far the corridor was seen to be empty, as against merely giving no return."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64
from ..core.axis import Axis
from ..core.compiled import fast_kernel
from ..core.envelope import Envelope
from ..core.images import RangeImage
from ..core.physics import PERSON_HEIGHT_M, PERSON_WIDTH_M
from ..core.scan_layout import ScanLayout
from ..core.timing import timed

FIRST_M = 4  # nearer than this, the corridor is wider than the view
LEAST_SIGHT_M = 10.0
CHEST_M = 1.0  # of a standing person
HIDDEN_FOR_M = 4  # a mast or a column hides less of the line than this
WITNESS_RAD = float(np.radians(1.2))
WITNESS_SHARE = 0.7
GROUND_RAD = float(np.radians(6.0))  # rings that look down more steeply always meet something
SILENT_RINGS = 0.15


class Visibility(NamedTuple):
    distance_m: float
    blind: bool  # rays bring nothing back, even from close by
    lowest_slope: float  # the fall of the lowest ray, under which objects slip out of view


@timed("sight")
def measure_visibility(image: RangeImage, layout: ScanLayout, axis: Axis, envelope: Envelope) -> Visibility:
    """To where a person on the centre line would be hidden, or where one on either side could go unanswered."""
    rays = -layout.row_edges_rad, layout.azimuth_offset_rad, layout.column_step_rad
    distance_m, covered = _follow(image.near, *rays, axis.frames[: int(axis.trusted_m) + 1], 0.7 * envelope.narrowest_m)
    return Visibility(
        float(distance_m), covered and distance_m < LEAST_SIGHT_M, max(-math.tan(layout.elevation_rad[-1]), 0.05)
    )


@fast_kernel
def _aim(frame: F64, left_m: float, up_m: float, depressions: F64) -> tuple[int, float, float]:
    """The row, azimuth and range of a point in the cross-section."""
    x = frame[0, 0] + left_m * frame[2, 0] + up_m * frame[3, 0]
    y = frame[0, 1] + left_m * frame[2, 1] + up_m * frame[3, 1]
    z = frame[0, 2] + left_m * frame[2, 2] + up_m * frame[3, 2]
    level = np.sqrt(x * x + y * y)
    depression, low, high = -np.arctan(z / level), 0, len(depressions) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if depressions[middle] <= depression else (low, middle)
    return low, np.arctan2(y, x), np.sqrt(level * level + z * z)


@fast_kernel
def _reaches(near: F32, top: int, bottom: int, first: int, last: int, range_m: float) -> bool:
    for row in range(bottom, top - 1, -1):
        for column in range(max(first, 0), min(last + 1, near.shape[1])):
            if near[row, column] >= range_m:
                return True
    return False


@fast_kernel
def _blocked(near: F32, row: int, column: int, range_m: float) -> bool:
    """By something that stops the rays above and below as well, which a speck of dust does not."""
    own = near[row, column]
    above, below = near[max(row - 1, 0), column], near[min(row + 1, len(near) - 1), column]
    return 0 < own < range_m - 0.5 and min(abs(above - own), abs(below - own)) < 0.35 * own


@fast_kernel
def _answering_columns(near: F32, depressions: F64) -> tuple[int, int]:
    """Between which nearly every ring that points at the ground gives returns. A cut sweep ends raggedly."""
    rows, columns = near.shape
    starts, ends, count = np.zeros(columns, np.int64), np.zeros(columns, np.int64), 0
    for row in range(rows):
        if depressions[row] < GROUND_RAD:
            continue
        first, last = 0, columns - 1
        while first < last and near[row, first] == 0:
            first += 1
        while last > first and near[row, last] == 0:
            last -= 1
        if last > first:
            starts[first], ends[last], count = starts[first] + 1, ends[last] + 1, count + 1
    first, last, late, early = columns - 1, 0, starts[-1], ends[0]
    while first > 0 and late <= SILENT_RINGS * count:
        first -= 1
        late += starts[first]
    while last < columns - 1 and early <= SILENT_RINGS * count:
        last += 1
        early += ends[last]
    return (first, last) if count else (0, columns - 1)


@fast_kernel
def _follow(near: F32, depressions: F64, turns: F64, step_rad: float, frames: F64, lane_m: float) -> tuple[int, bool]:
    columns = near.shape[1]
    middle, witness = (columns - 1) / 2 + 0.5, max(int(WITNESS_RAD / step_rad), 2)
    seen = 0
    first, last = _answering_columns(near, depressions)
    for at in range(FIRST_M, len(frames)):
        row, azimuth, range_m = _aim(frames[at], 0.0, CHEST_M, depressions)
        column = int(middle - 0.5 - (azimuth - turns[row]) / step_rad)  # the line passes between this and the next
        if not 0 <= column < columns - 1:
            break
        if _blocked(near, row, column, range_m) or _blocked(near, row, column + 1, range_m):
            if at - max(seen, FIRST_M) >= HIDDEN_FOR_M:
                break
            continue
        for lane in range(-1, 2):
            top, _, _ = _aim(frames[at], lane * lane_m, PERSON_HEIGHT_M, depressions)
            bottom, azimuth, _ = _aim(frames[at], lane * lane_m, 0.0, depressions)
            column, body = int(middle - azimuth / step_rad), int(PERSON_WIDTH_M / 2 / range_m / step_rad) + 1
            if not 0 <= column < columns:
                continue
            if not first - body <= column <= last + body:
                return seen, True
            if _reaches(near, top, bottom, column - body, column + body, 0.1):
                continue
            # Rays into the distance return nothing, as do those through a dirty window. Only the former have
            # neighbours on both sides that reach nearly as far.
            top, _, _ = _aim(frames[at], lane * lane_m, CHEST_M + WITNESS_RAD * range_m, depressions)
            bottom, _, _ = _aim(frames[at], lane * lane_m, -0.6, depressions)
            far_enough = WITNESS_SHARE * range_m
            if not (
                _reaches(near, top, bottom, column - witness, column, far_enough)
                and _reaches(near, top, bottom, column, column + witness, far_enough)
            ):
                return seen, True
        seen = at
    return seen, False
