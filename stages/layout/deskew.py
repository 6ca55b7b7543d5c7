"""Undo the vehicle's travel during a frame, by each point's own time.

A scanner that takes a tenth of a second for its picture smears it by 2 m at 20 m/s.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import F32, F64
from ..core.axis import X, Y, Z
from ..core.cloud import Cloud
from ..core.compiled import fast_kernel
from ..core.motion import Motion
from ..core.physics import LONGEST_SWEEP_S
from ..core.point_bytes import packed
from ..core.point_times import TimeField, time_field
from ..core.scan_layout import AXES, HALF_SECTOR_RAD, ScanLayout
from .rays import Rays

SAMPLE_POINTS = 1024
MIDDLE_GAIN = 0.05  # the middle follows each frame's own slowly: a millisecond's error would be 1 % of the speed
MOST_OFF_S = 0.03  # beyond this, the clock was set
# Where lines are drawn one after another, a ray's angles give its time. In a rosette they leave this share unexplained.
REVISITS_SHARE = 0.6


def with_timing(layout: ScanLayout, rays: Rays, points: NDArray[Any]) -> ScanLayout:
    """The layout with how its sector is scanned, if the points have times. `rays` are those of `points`."""
    field = time_field(points)
    rays = rays.pick(np.abs(rays.azimuth) < HALF_SECTOR_RAD)
    if field is None or not rays.size:
        return layout
    times_s = field.seconds(points[rays.slot])
    scan_s = float(np.ptp(np.quantile(times_s, [0.01, 0.99])))
    if not scan_s < LONGEST_SWEEP_S:  # also NaN. Such a cloud was merged from several scans
        return layout
    angles = np.column_stack([rays.elevation, rays.azimuth, np.ones(rays.size)])
    times_s = np.clip(times_s - np.median(times_s), -scan_s, scan_s)
    unexplained = (times_s - angles @ np.linalg.lstsq(angles, times_s)[0]).var()
    revisits = not layout.has_rings and unexplained > REVISITS_SHARE * times_s.var()
    return replace(layout, scan_s=scan_s, revisits=bool(revisits))


class ScanClock:
    """Finds the middle of each scan. Only returns have times, so the sky moves a frame's own middle about."""

    def __init__(self) -> None:
        self._middle_s = math.nan
        self._field: TimeField | None = None

    def times_from_middle_s(self, points: NDArray[Any], dt_s: float) -> F32 | None:
        """Of each point, `dt_s` after the last frame. A point with an impossible time is taken to lie in the middle."""
        own_s = self._own_middle_s(points)
        off_s = min(own_s - self._middle_s - dt_s, own_s - self._middle_s, key=abs)  # times run on, or start again
        if abs(off_s) < MOST_OFF_S:
            self._middle_s = own_s - (1 - MIDDLE_GAIN) * off_s
        else:  # the first frame, a clock that was set, or times of another kind
            self._field = time_field(points)
            self._middle_s = self._own_middle_s(points)
        if self._field is None or math.isnan(self._middle_s):
            return None
        return _from_middle_s(self._field.seconds(points), self._middle_s)

    def _own_middle_s(self, points: NDArray[Any]) -> float:
        """NaN if the points have no times, or not those of one scan."""
        if self._field is None or self._field.name not in (points.dtype.names or ()):
            return math.nan
        sample_s = self._field.seconds(points[:: len(points) // SAMPLE_POINTS | 1])
        sample_s = np.sort(sample_s[np.isfinite(sample_s) & (sample_s != 0)])
        if not len(sample_s):
            return math.nan
        first_s, last_s = sample_s[[len(sample_s) // 100, -1 - len(sample_s) // 100]].tolist()
        return (first_s + last_s) / 2 if last_s - first_s < LONGEST_SWEEP_S else math.nan


@fast_kernel
def _from_middle_s(times_s: F64, middle_s: float) -> F32:
    from_middle_s = np.empty(len(times_s), np.float32)
    for i, time_s in enumerate(times_s):
        from_middle_s[i] = time_s - middle_s if abs(time_s - middle_s) < LONGEST_SWEEP_S else 0.0
    return from_middle_s


def deskewed(cloud: Cloud, times_s: F32, layout: ScanLayout, motion: Motion) -> Cloud:
    """A packed copy of the cloud, as it would have been seen at time 0. Its points stay while the speed is unknown."""
    points = packed(cloud.points)
    if motion.known_mps is not None:
        ahead, _, left, _ = AXES[layout.forward]
        columns = "xyz".index(ahead), "xyz".index(left)
        yaw_rate_rad_s = math.radians(motion.yaw_rate_dps or 0.0)
        values = points.view(np.float32).reshape(-1, 4)
        _move(values, times_s, columns, layout.tables.origin, layout.tables.signs, motion.known_mps, yaw_rate_rad_s)
    return replace(cloud, points=points)


@fast_kernel
def _move(
    points: F32, times_s: F32, columns: tuple[int, int], origin: F32, signs: F32, speed_mps: float, yaw_rad_s: float
) -> None:
    """`columns` are those of `points` that hold ahead and left."""
    ahead, left = columns
    for i, time_s in enumerate(times_s):
        if points[i, X] != 0 or points[i, Y] != 0 or points[i, Z] != 0:  # zeros stay no return
            x = (points[i, ahead] - origin[X]) * signs[X]
            y = (points[i, left] - origin[Y]) * signs[Y]
            points[i, ahead] += (speed_mps - yaw_rad_s * y) * time_s * signs[X]
            points[i, left] += yaw_rad_s * x * time_s * signs[Y]
