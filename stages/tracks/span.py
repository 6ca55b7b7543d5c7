"""How far an object reaches across the track. The detector keeps only the part of it that is near the envelope."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32
from ..core.axis import ABOVE, ACROSS, ALONG
from ..core.compiled import fast_kernel
from .detector import Detection

Interval = tuple[float, float]

BODY_M = 0.3  # above the rail tops; what is lower may be the ground
BEFORE_FACE_M, BEHIND_FACE_M = 0.5, 2.5  # along the track. The second is the width of a road vehicle that crosses
GAP_COLUMNS = 3  # where so many in a row pass it, the face has ended


class End(NamedTuple):
    offset_m: float  # to the left of the axis
    is_seen: bool = True  # if not, something hides it, and the offset is the farthest that it may reach


def ends_of(track_points: F32, seen: Detection, spacing_m: float) -> tuple[End, End]:
    """The right and the left end of the whole face. `spacing_m` is that of the columns at its distance."""
    face_m = seen.distance_m - BEFORE_FACE_M, seen.distance_m + BEHIND_FACE_M
    top, bottom, first, last = _rays_of(track_points, face_m, (seen.right_m, seen.left_m), (seen.bottom_m, seen.top_m))
    if top > bottom:
        return End(seen.right_m), End(seen.left_m)
    rows = np.ascontiguousarray(track_points[:, top : bottom + 1])
    right_m, hidden_right = _walk(rows, face_m, last, 1, seen.right_m)
    left_m, hidden_left = _walk(rows, face_m, first, -1, seen.left_m)
    return (
        End(right_m - hidden_right * spacing_m, is_seen=not hidden_right),
        End(left_m + hidden_left * spacing_m, is_seen=not hidden_left),
    )


@fast_kernel
def _rays_of(track_points: F32, along_m: Interval, left_m: Interval, up_m: Interval) -> tuple[int, int, int, int]:
    """The first and last row, and the first and last column, of the returns in a box."""
    _, rows, columns = track_points.shape
    top, bottom, first, last = rows, -1, columns, -1
    for row in range(rows):
        along, count = track_points[ALONG, row], 0
        for column in range(columns):  # a first sieve with no branches
            count += (along[column] >= along_m[0]) & (along[column] <= along_m[1])
        for column in range(columns if count else 0):
            if (
                along_m[0] <= along[column] <= along_m[1]
                and left_m[0] <= track_points[ACROSS, row, column] <= left_m[1]
                and up_m[0] <= track_points[ABOVE, row, column] <= up_m[1]
            ):
                top, bottom, first, last = min(top, row), row, min(first, column), max(last, column)
    return top, bottom, first, last


@fast_kernel
def _walk(rows: F32, face_m: Interval, column: int, step: int, end_m: float) -> tuple[float, float]:
    """Along the face, and behind whatever stands in front of it, until the rays pass it. Step 1 goes to the right.

    Returns the offset of its last return, and for how many columns more it may go on unseen.
    """
    passing, last_on_face, last_hidden = 0, column, column
    while passing < GAP_COLUMNS:
        column += step
        if not 0 <= column < rows.shape[2]:
            return end_m, math.inf
        on_face = in_front = 0
        for row in range(rows.shape[1]):
            along, left = rows[ALONG, row, column], rows[ACROSS, row, column]
            if rows[ABOVE, row, column] > BODY_M and along <= face_m[1]:
                in_front += along < face_m[0]
                on_face += along >= face_m[0]
                end_m = left if along >= face_m[0] and (end_m - left) * step > 0 else end_m
        if on_face:
            passing, last_on_face, last_hidden = 0, column, column
        elif 2 * in_front >= rows.shape[1]:
            last_hidden = column
        else:
            passing += 1
    return end_m, float(abs(last_hidden - last_on_face))
