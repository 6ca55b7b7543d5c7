"""Undo the vehicle's travel during a frame, by each point's own time.

A scanner that takes a tenth of a second for its picture smears it by 2 m at 20 m/s.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import F32
from ..core.cloud import Cloud
from ..core.motion import Motion
from ..core.physics import LONGEST_SWEEP_S
from ..core.point_bytes import PACKED
from ..core.point_times import time_field
from ..core.scan_layout import AXES, HALF_SECTOR_RAD, ScanLayout
from .rays import Rays

SAMPLE_POINTS = 4096
MIDDLE_GAIN = 0.05  # of a frame's own middle. A millisecond's error in it would be 1 % of the speed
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
        self._middle_s = math.inf

    def times_from_middle_s(self, points: NDArray[Any], dt_s: float) -> F32 | None:
        """Of each point, `dt_s` after the last frame. A point with an impossible time is taken to lie in the middle."""
        field = time_field(points)
        if field is None:
            return None
        times_s = field.seconds(points)
        sample_s = times_s[:: len(points) // SAMPLE_POINTS | 1]
        sample_s = sample_s[np.isfinite(sample_s) & (sample_s != 0)]
        if not len(sample_s):
            return None
        self._follow(float(np.quantile(sample_s, [0.01, 0.99]).mean()), dt_s)
        with np.errstate(invalid="ignore"):
            times_s -= self._middle_s
            return np.where(np.abs(times_s) < LONGEST_SWEEP_S, times_s, 0).astype(np.float32)

    def _follow(self, own_s: float, dt_s: float) -> None:
        """The times either run on from frame to frame, or start again in each."""
        off_s = min(own_s - self._middle_s - dt_s, own_s - self._middle_s, key=abs)
        self._middle_s = own_s - (1 - MIDDLE_GAIN) * off_s if abs(off_s) < MOST_OFF_S else own_s


def deskewed(cloud: Cloud, times_s: F32, layout: ScanLayout, motion: Motion) -> Cloud:
    """The cloud as it would have been seen at time 0. Unchanged while the speed is unknown."""
    if motion.known_mps is None:
        return cloud
    ahead, ahead_sign, left, left_sign = AXES[layout.forward]
    place = dict(zip("xyz", layout.position_m, strict=True))
    points = np.zeros(len(cloud.points), PACKED)
    with np.errstate(all="ignore"):
        for name in PACKED.names or ():
            if name in (cloud.points.dtype.names or ()) and cloud.points.dtype[name].kind in "iufb":
                points[name] = cloud.points[name]
        times_s = times_s * ((points["x"] != 0) | (points["y"] != 0) | (points["z"] != 0))  # zeros stay no return
        turn_rad = math.radians(motion.yaw_rate_dps or 0.0) * times_s
        x = (points[ahead] - place[ahead]) * ahead_sign
        y = (points[left] - place[left]) * left_sign
        points[ahead] += (motion.known_mps * times_s - turn_rad * y) * ahead_sign
        points[left] += turn_rad * x * left_sign
    return replace(cloud, points=points)
