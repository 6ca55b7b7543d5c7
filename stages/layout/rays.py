"""A frame's returns as angles: what a layout is learned from."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import F64, I64, Mask
from ..core.cloud import Cloud
from ..core.scan_layout import AXES, HALF_SECTOR_RAD, MAX_ROWS, ScanLayout
from ..core.settings import Forward, SensorSettings

RING_FIELDS = ("ring", "channel", "laser_id", "ring_id", "line", "laser", "beam", "scan_id", "row")
LEAST_CUT_RANGES = 3  # different whole metres
MIN_RANGE_M = 1.0  # nearer returns come from the window or the vehicle, and parallax bends their angles
STEEPEST_RAD = float(np.radians(60.0))  # steeper rays meet only the vehicle


class Rays(NamedTuple):
    elevation: F64
    azimuth: F64  # positive to the left
    slot: I64  # the point's place in its frame; -1 if that frame was laid out otherwise
    ring: I64  # as the driver numbers them; -1 if it does not

    @property
    def size(self) -> int:
        return len(self.slot)

    def pick(self, which: Mask | I64) -> Self:
        return self._make(part[which] for part in self)

    def joined(self, others: "Rays") -> Self:
        return self._make(np.concatenate(parts) for parts in zip(self, others, strict=True))


def ring_numbers(points: NDArray[np.void]) -> I64 | None:
    """Each point's ring, if a field of a usual name holds small whole numbers."""
    names = {name.lower(): name for name in points.dtype.names or ()}
    field = next((points[names[name]] for name in RING_FIELDS if name in names), None)
    if field is None or field.ndim != 1 or field.dtype.kind not in "iuf" or len(field) == 0:
        return None
    with np.errstate(invalid="ignore"):
        rings = field.astype(np.int64)
    return rings if rings.min() >= 0 and rings.max() < MAX_ROWS else None


def rays_of(points: NDArray[np.void], sensor: SensorSettings, forward: Forward) -> Rays:
    """The returns within 45° of forward: wider than the sector, so that rings which see sky ahead are found too."""
    ahead, ahead_sign, left, left_sign = AXES[forward]
    place = dict(zip("xyz", sensor.position_m, strict=True))
    with np.errstate(all="ignore"):
        raw_x, raw_y = points[ahead].astype(np.float32), points[left].astype(np.float32)
        x, y = (raw_x - place[ahead]) * ahead_sign, (raw_y - place[left]) * left_sign
        slot = np.flatnonzero((np.abs(y) < x) & ((raw_x != 0) | (raw_y != 0)))
        x, y, z = x[slot], y[slot], points["z"][slot].astype(np.float32) - place["z"]
        ranges = np.sqrt(x * x + y * y + z * z)
        elevation, azimuth = np.arcsin(z / ranges), np.arctan(y / x)
        usable = (ranges > MIN_RANGE_M) & (ranges <= sensor.max_range_m) & (np.abs(elevation) < STEEPEST_RAD)
    rings = ring_numbers(points)
    slot = slot[usable]
    ring = np.full(len(slot), -1) if rings is None else rings[slot]
    return Rays(elevation[usable].astype(np.float64), azimuth[usable].astype(np.float64), slot, ring)


def cuts_returns(cloud: Cloud, layout: ScanLayout, limit_m: float) -> bool:
    """Whether returns in the sector lie beyond a range. A driver's placeholders, all at one range, are none."""
    ahead, ahead_sign, left, _ = AXES[layout.forward]
    place = dict(zip("xyz", layout.position_m, strict=True))
    with np.errstate(all="ignore"):
        far = cloud.points[(cloud.points[ahead] - place[ahead]) * ahead_sign > limit_m * np.cos(HALF_SECTOR_RAD)]
        x, y, z = (far[name].astype(float) - place[name] for name in (ahead, left, "z"))
        ranges_m = np.sqrt(x * x + y * y + z * z)
        cut = (ranges_m > limit_m) & (ranges_m < 2 * limit_m) & (np.abs(y / x) < np.tan(HALF_SECTOR_RAD))
    return len(np.unique(ranges_m[cut].round())) >= LEAST_CUT_RANGES


def medians(group: I64, values: F64, groups: int) -> F64:
    """The median of each group's values, which lie within ±4; NaN for a group without any."""
    ordered = np.sort(group * 8.0 + values)
    counts = np.bincount(group, minlength=groups)
    middle = np.minimum(np.cumsum(counts) - (counts + 1) // 2, len(ordered) - 1)
    return np.where(counts > 0, ordered[middle] - np.arange(groups) * 8.0, np.nan)
