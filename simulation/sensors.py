"""The sensors: where their rays point, and how their drivers lay out a frame."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from ..stages.core.arrays import F32, F64, I32, I64
from ..stages.core.settings import Forward
from .scanners import Pattern, mirror, polygon, rosette
from .scenario import SensorModel

BAND_RAD = 0.002
SCANNERS: dict[SensorModel, tuple[Pattern, float]] = {  # with the range at which each sees a 10 % target
    "narrow_rosette": (rosette(7.5), 400.0),
    "wide_rosette": (rosette(36.0), 200.0),
    "polygon": (polygon, 280.0),
    "mirror": (mirror, 160.0),
}


@dataclass(frozen=True, slots=True)
class Rays:
    """Rows of rays, from the lowest up; in each row they are evenly spaced from right to left.

    With an infinite step, they are only sorted that way.
    """

    elevation_rad: F64  # of each row
    first_rad: F64  # the azimuth of its first ray
    step_rad: F64
    starts: I64  # the index of its first ray, and then the number of rays
    jitter_rad: float  # how far a ray may stray from its place
    directions: F32  # (3, n) forward, left and up
    azimuth_rad: F32  # (n,)

    @classmethod
    def loose(cls, directions: F64) -> Self:
        """Any (n, 3) rays ahead: one row, from whose middle each may stray by almost a right angle."""
        zero, step = np.zeros(1), np.full(1, 1e-9)
        azimuth = np.arctan2(directions[:, 1], directions[:, 0]).astype(np.float32)
        starts = np.array([0, len(directions)])
        return cls(zero, zero, step, starts, 1.57, np.array(directions.T, np.float32, order="C"), azimuth)

    @classmethod
    def banded(cls, azimuth_rad: F64, elevation_rad: F64) -> tuple[Self, I64]:
        """Any rays ahead, sorted into thin rows and by azimuth within them; and where each stood before."""
        band = np.rint(elevation_rad / BAND_RAD)
        order = np.lexsort((azimuth_rad, band))
        bands, starts = np.unique(band[order], return_index=True)
        azimuth, level = azimuth_rad[order], np.cos(elevation_rad[order])
        directions = np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation_rad[order])], "f4")
        rows = bands * BAND_RAD, azimuth[starts], np.full(len(bands), np.inf), np.append(starts, len(order))
        return cls(*rows, BAND_RAD / 2, directions, azimuth.astype(np.float32)), order

    def aimed(self, rng: np.random.Generator | None = None) -> Self:
        """With `directions` filled in, and scattered afresh if there is a generator."""
        row = np.repeat(np.arange(len(self.first_rad)), np.diff(self.starts))
        azimuth = self.first_rad[row] + self.step_rad[row] * (np.arange(len(row)) - self.starts[row])
        angles = np.stack([azimuth, self.elevation_rad[row]]).astype(np.float32)
        if rng is not None:
            angles += (2 * rng.random(angles.shape, np.float32) - 1) * np.float32(self.jitter_rad)
        cos, sin = np.cos(angles), np.sin(angles)
        directions = np.stack([cos[1] * cos[0], cos[1] * sin[0], sin[1]])
        return replace(self, directions=directions, azimuth_rad=np.arctan2(sin[0], cos[0]))

    def nearest(self, points: F64) -> I64:
        """The ray that points most nearly at each of (…, 3) points ahead."""
        if np.isinf(self.step_rad[0]):
            return np.asarray(KDTree(self.directions.T).query(points / np.linalg.norm(points, axis=-1)[..., None])[1])
        x, y, z = np.moveaxis(points, -1, 0)
        row = np.searchsorted((self.elevation_rad[1:] + self.elevation_rad[:-1]) / 2, np.arctan2(z, np.hypot(x, y)))
        column = np.rint((np.arctan2(y, x) - self.first_rad[row]) / self.step_rad[row]).astype(np.int64)
        return np.clip(self.starts[row] + column, self.starts[row], self.starts[row + 1] - 1)


@dataclass(frozen=True, slots=True)
class Lidar:
    rays: Rays
    slots: I32  # (columns, rings) in firing order: the ray of each, or −1 where that ring rests
    column_rad: F64  # the azimuth of each column
    echoes: int
    forward: Forward
    range_m: float  # it sees a 10 % target this far
    has_rings: bool
    pattern: Pattern | None = None  # of a scanner, whose frame takes the whole period

    def fire(self, time_s: float, rng: np.random.Generator) -> tuple[Rays, I64 | None]:
        """The rays of one frame; and, for a scanner, each one's place in the order of firing."""
        if self.pattern:
            return Rays.banded(*np.radians(self.pattern(time_s)))
        return self.rays if self.has_rings else self.rays.aimed(rng), None


@cache
def lidar(model: SensorModel) -> Lidar:
    if model in SCANNERS:
        pattern, range_m = SCANNERS[model]
        rays, _ = Rays.banded(*np.radians(pattern(0.0)))
        slots = np.arange(rays.starts[-1], dtype=np.int32)[:, None]
        return Lidar(rays, slots, rays.azimuth_rad.astype(float), 1, "+x", range_m, False, pattern)
    if model == "ringless":  # a solid-state sensor, whose pattern never repeats
        return _build(np.arange(-16, 9, 0.2), 0.2, 70, forward="+x", range_m=190, jitter_deg=0.1)
    if model == "ring64":
        elevations = np.r_[-25, -19, np.arange(-14, -6), np.linspace(-6, 2, 49), 3, 5, 8, 11, 15]
        return _build(elevations, 0.2, 360, forward="+x", range_m=150, stagger_deg=5.2)
    if model == "small":  # a fifth of the rays, for tests
        elevations = np.r_[np.linspace(-18, -6.8, 15), np.arange(-6, 2, 0.2), np.linspace(2, 10, 9)]
        return _build(elevations, 0.2, 70, forward="-y", range_m=200, stagger_deg=2.0, echoes=2)
    elevations = np.r_[np.arange(-25, -6, 0.5), np.linspace(-6, 2, 65), np.arange(2.5, 14.1, 0.5), 14.4]
    sweep_deg = 360 if model == "pandar128_full" else 120
    coarse = (elevations < -6.1) | (elevations > 2.1)
    return _build(elevations, 0.1, sweep_deg, forward="-y", range_m=200, stagger_deg=7.5, echoes=2, every=1 + coarse)


def _build(
    elevation_deg: F64,
    column_deg: float,
    sweep_deg: float,
    *,
    forward: Forward,
    range_m: float,
    stagger_deg: float = 0.0,
    jitter_deg: float = 0.0,
    echoes: int = 1,
    every: I64 | int = 1,
) -> Lidar:
    """The rings' azimuths are staggered within ±`stagger_deg`, and each fires in one of `every` columns."""
    rings, columns = len(elevation_deg), round(sweep_deg / column_deg)
    calibration = np.random.default_rng(rings).uniform(-1, 1, (2, rings))
    pattern = np.resize([0.98, -0.42, 0.14, -0.98, 0.7, -0.14, 0.42, -0.7], rings)
    offset_deg = stagger_deg * (pattern + 0.02 * calibration[0])
    strides = np.broadcast_to(every, rings)
    column_deg_each = (np.arange(columns) + 0.5) * column_deg - sweep_deg / 2
    starts = np.concatenate([[0], np.cumsum(columns // strides)])
    slots = np.full((columns, rings), -1, np.int32)
    for ring, stride in enumerate(strides):
        slots[ring % stride :: stride, ring] = np.arange(starts[ring], starts[ring + 1])
    rays = Rays(
        np.radians(elevation_deg + 0.01 * calibration[1]),
        np.radians(column_deg_each[np.arange(rings) % strides] + offset_deg),
        np.radians(column_deg * strides),
        starts,
        float(np.radians(jitter_deg)),
        np.empty((3, 0), np.float32),
        np.empty(0, np.float32),
    ).aimed()
    # The head turns clockwise, and ring 0 is on top.
    firing = np.ascontiguousarray(slots[::-1, ::-1])
    return Lidar(rays, firing, np.radians(column_deg_each[::-1]), echoes, forward, range_m, not jitter_deg)
