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
BEFORE_FACE_M = 0.5  # what is nearer than the face by more than this hides it
BEHIND_FACE_M = 2.5  # the width of a road vehicle that crosses
GAP_COLUMNS = 3  # the face has ended where the rays of so many columns in a row pass it


class End(NamedTuple):
    offset_m: float  # to the left of the axis
    is_seen: bool = True  # if not, something hides it, and the offset is the farthest that it may reach


def ends_of(track_points: F32, seen: Detection, spacing_m: float) -> tuple[End, End]:
    """The right and the left end of the whole face. `spacing_m` is that of the columns at its distance."""
    face_m = seen.distance_m - BEFORE_FACE_M, seen.distance_m + BEHIND_FACE_M
    box_m = np.array([face_m, (seen.right_m, seen.left_m), (seen.bottom_m, seen.top_m)], np.float32)
    top, bottom, first, last = _rays_of(track_points, box_m)
    if top > bottom:
        return End(seen.right_m), End(seen.left_m)
    right_m, hidden_right = _walk(track_points, (top, bottom), face_m, last, 1, seen.right_m)
    left_m, hidden_left = _walk(track_points, (top, bottom), face_m, first, -1, seen.left_m)
    return (
        End(right_m - hidden_right * spacing_m, is_seen=not hidden_right),
        End(left_m + hidden_left * spacing_m, is_seen=not hidden_left),
    )


@fast_kernel
def _rays_of(track_points: F32, box_m: F32) -> tuple[int, int, int, int]:
    """The first and last row, and the first and last column, of the returns in a box (along, left, up).

    The loops over a row have no branch, so that they compile to vector instructions.
    """
    _, rows, columns = track_points.shape
    (near_m, far_m), (right_m, left_m), (low_m, high_m) = box_m[ALONG], box_m[ACROSS], box_m[ABOVE]
    top, bottom, first, last = rows, -1, columns, -1
    inside = np.empty(columns, np.bool_)
    for row in range(rows):
        any_inside = False
        for column in range(columns):
            along = track_points[ALONG, row, column]
            left = track_points[ACROSS, row, column]
            up = track_points[ABOVE, row, column]
            is_level = (along >= near_m) & (along <= far_m) & (up >= low_m) & (up <= high_m)
            inside[column] = is_level & (left >= right_m) & (left <= left_m)
            any_inside |= inside[column]
        if any_inside:
            top = min(top, row)
            bottom = row
            first = min(first, inside.argmax())
            last = max(last, columns - 1 - inside[::-1].argmax())
    return top, bottom, first, last


@fast_kernel
def _walk(
    points: F32, rows: tuple[int, int], face_m: Interval, column: int, step: int, end_m: float
) -> tuple[float, float]:
    """Along the face, and behind whatever stands in front of it, until the rays pass it. Step 1 goes to the right.

    Returns the offset of its last return, and for how many columns more it may go on unseen.
    """
    passing = 0
    last_on_face = last_hidden = column
    while passing < GAP_COLUMNS:
        column += step
        if not 0 <= column < points.shape[2]:
            return end_m, math.inf
        on_face = in_front = 0
        for row in range(rows[0], rows[1] + 1):
            along = points[ALONG, row, column]
            left = points[ACROSS, row, column]
            if points[ABOVE, row, column] > BODY_M and along <= face_m[1]:
                in_front += along < face_m[0]
                on_face += along >= face_m[0]
                end_m = left if along >= face_m[0] and (end_m - left) * step > 0 else end_m
        if on_face:
            passing = 0
            last_on_face = last_hidden = column
        elif 2 * in_front > rows[1] - rows[0]:
            last_hidden = column
        else:
            passing += 1
    return end_m, float(abs(last_hidden - last_on_face))
