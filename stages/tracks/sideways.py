"""Follows an object across the track by its two ends, to tell when it will enter the envelope, and when leave it.

The middle of what is seen would not do: it stands still while a long lorry passes through the envelope.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..core.arrays import F32
from ..core.axis import ABOVE, ACROSS, ALONG
from ..core.compiled import fast_kernel
from ..core.envelope import Envelope
from .detector import Detection
from .kalman import ACCELERATION_MPS2, KalmanFilter1D

Span = tuple[float, float]

UNKNOWN_END_M = 30.0  # the sigma of an end that has not been seen: the length of the longest lorry
BODY_M = 0.3  # above the rail tops; what is lower may be the ground
FACE_M = 2.5  # along the track: the width of a road vehicle that crosses it
GAP_COLUMNS = 3  # where so many pass in a row, the face has ended
SURPRISE_SIGMAS = 2.5  # an end that is found so far from its place has changed its speed
DOUBT_SIGMAS = 2.0


@dataclass(slots=True)
class Ends:
    """The offsets of an object's right and left end, positive to the left."""

    right: KalmanFilter1D
    left: KalmanFilter1D

    @classmethod
    def unknown(cls, seen: Detection, sigma_mps: float) -> Self:
        return cls(
            *(KalmanFilter1D(end_m, 0.0, UNKNOWN_END_M**2, sigma_mps**2) for end_m in (seen.right_m, seen.left_m))
        )

    def copy(self) -> Self:
        return replace(self, right=replace(self.right), left=replace(self.left))

    def predict(self, dt_s: float) -> None:
        self.right.predict(dt_s)
        self.left.predict(dt_s)

    def move(self, left_m: float) -> None:
        self.right.value += left_m
        self.left.value += left_m

    def correct(self, span_m: Span, sigma_m: float, dt_s: float) -> None:
        """A car that stalls or a walker who turns back loses their known speed in the frame that first shows it."""
        for end, measured_m in zip((self.right, self.left), span_m, strict=True):
            miss_m = measured_m - end.value
            if math.isnan(miss_m):
                continue
            if miss_m**2 > SURPRISE_SIGMAS**2 * (end.variance + sigma_m**2):
                end.variance += miss_m**2
                end.rate_variance += (miss_m / dt_s) ** 2 if miss_m * end.rate < 0 else 0.0
            end.correct(measured_m, sigma_m)

    @property
    def sideways_mps(self) -> float:
        """To the left. An end that moves alone only shows more or less of the object, so the slower end counts."""
        return sorted((self.right.rate, self.left.rate, 0.0))[1]

    @property
    def sigma_mps(self) -> float:
        return max(self.right.rate_sigma, self.left.rate_sigma)

    def leaves_in_s(self, envelope: Envelope) -> float:
        """Until its rear end is out, at the least speed that it may have. Infinite unless it is seen to move."""
        to_the_left = envelope.left_m - self.right.value, _at_least(self.right, 1), self.left.rate
        to_the_right = envelope.right_m + self.left.value, _at_least(self.left, -1), -self.right.rate
        ways = to_the_left, to_the_right
        return min((max(m, 0.0) / mps for m, mps, front_mps in ways if mps > 0 and front_mps > 0), default=math.inf)

    def cannot_stop_short(self, envelope: Envelope) -> bool:
        """Whether it comes on too fast to stop outside. People walk up to a platform's edge, and cars to a barrier."""
        inward = -1 if self.right.value + self.left.value > 0 else 1
        speed_mps = inward * self.sideways_mps - self.sigma_mps
        gap_m = envelope.gap_m(self.right.value, self.left.value)
        return speed_mps > self.sigma_mps and gap_m < speed_mps**2 / (2 * ACCELERATION_MPS2)


def _at_least(end: KalmanFilter1D, direction: int) -> float:
    return direction * end.rate - DOUBT_SIGMAS * end.rate_sigma


def span_m(track_points: F32, seen: Detection) -> Span:
    """The right and left end of the whole face of which a detection is a part. NaN for an end that is hidden."""
    face_m = seen.distance_m - FACE_M / 5, seen.distance_m + FACE_M
    top, bottom, first, last = _rays_of(track_points, face_m, (seen.right_m, seen.left_m), (seen.bottom_m, seen.top_m))
    if top > bottom:
        return seen.right_m, seen.left_m
    rows = np.ascontiguousarray(track_points[:, top : bottom + 1])
    return _end_m(rows, face_m, last, 1, seen.right_m), _end_m(rows, face_m, first, -1, seen.left_m)


@fast_kernel
def _rays_of(track_points: F32, along_m: Span, left_m: Span, up_m: Span) -> tuple[int, int, int, int]:
    """The first and last row, and the first and last column, of the returns in a box."""
    _, rows, columns = track_points.shape
    top, bottom, first, last = rows, -1, columns, -1
    for row in range(rows):
        for column in range(columns):
            if (
                along_m[0] <= track_points[ALONG, row, column] <= along_m[1]
                and left_m[0] <= track_points[ACROSS, row, column] <= left_m[1]
                and up_m[0] <= track_points[ABOVE, row, column] <= up_m[1]
            ):
                top, bottom, first, last = min(top, row), row, min(first, column), max(last, column)
    return top, bottom, first, last


@fast_kernel
def _end_m(rows: F32, face_m: Span, column: int, step: int, end_m: float) -> float:
    """Walk along the face, and behind whatever stands in front of it, until the rays pass it. Step 1 goes right."""
    open_columns, is_hidden = 0, False
    while open_columns < GAP_COLUMNS:
        column += step
        if not 0 <= column < rows.shape[2]:
            return np.nan
        on_face = in_front = 0
        for row in range(rows.shape[1]):
            along, left = rows[ALONG, row, column], rows[ACROSS, row, column]
            if rows[ABOVE, row, column] > BODY_M and along <= face_m[1]:
                in_front += along < face_m[0]
                on_face += along >= face_m[0]
                end_m = left if along >= face_m[0] and (end_m - left) * step > 0 else end_m
        if on_face:
            open_columns, is_hidden = 0, False
        elif 2 * in_front >= rows.shape[1]:
            is_hidden = True
        else:
            open_columns += 1
    return np.nan if is_hidden else end_m
