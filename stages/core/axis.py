"""The track's centre line ahead, and coordinates along it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from .arrays import F32, F64, Mask
from .compiled import fast_kernel
from .images import RangeImage
from .timing import timed

Source = Literal["rails", "walls", "path", "line"]
X, Y, Z = range(3)  # the sensor's axes: forward, left and up
ALONG, ACROSS, ABOVE = range(3)  # the track frame: along the axis, to its left, and above the rail tops
ORIGIN, AHEAD, LEFT, UPWARD = range(4)  # the rows of `Axis.frames`


@dataclass(frozen=True, slots=True)
class Plane:
    """The running surface under the sensor: rail tops, or the road."""

    height_m: float
    pitch_deg: float  # positive when the sensor looks down
    roll_deg: float  # positive when its left side is raised


@dataclass(frozen=True)
class Axis:
    """The centre line at rail-top height, in the sensor's axes, at every metre of its length from the sensor."""

    points: F64  # (n, 3)
    roll_rad: F64  # (n,) positive where the left rail is the higher one
    sigma_y_m: F64  # (n,) how far off it may be, sideways
    sigma_z_m: F64  # and up
    trusted_m: float  # nothing beyond this is called clear
    source: Source
    likely_m: float = 0.0  # how much farther it is still worth showing

    @property
    def is_whole(self) -> bool:
        """One that was read from a file may not be, and the kernels check no bounds."""
        count = len(self.points)
        by_metre = self.roll_rad, self.sigma_y_m, self.sigma_z_m
        return count > 1 and self.points.shape == (count, 3) and all(values.shape == (count,) for values in by_metre)

    @cached_property
    def frames(self) -> F64:
        """(n, 4, 3): the origin, and the unit vectors ahead, left and up, at each metre."""
        return _frames(self.points, self.roll_rad)

    def point(self, along_m: float, left_m: float, up_m: float) -> tuple[float, float, float]:
        """A point beside the axis, in the sensor's axes."""
        at = min(max(int(along_m), 0), len(self.points) - 2)
        origin, ahead, left, up = self.frames[at].tolist()
        x, y, z = (origin[k] + (along_m - at) * ahead[k] + left_m * left[k] + up_m * up[k] for k in range(3))
        return x, y, z

    def left_of(self, x_m: float, y_m: float) -> float:
        """How far left of the axis a place on the ground lies."""
        away = np.array([x_m, y_m]) - self.points[:, :Z]
        at = int(np.argmin(away[:, X] ** 2 + away[:, Y] ** 2))
        return float(away[at] @ self.frames[at, LEFT, :Z])

    @timed("axis")
    def to_track_frame(self, image: RangeImage) -> F32:
        """(3, rows, columns): the returns as metres along the axis, to its left and above it; NaN where none."""
        track_points = np.empty(image.xyz.shape, np.float32)
        frames = self.frames.astype(np.float32)
        _to_track_frame(frames, image.xyz.reshape(3, -1), image.valid.reshape(-1), track_points.reshape(3, -1))
        return track_points


def in_track_frame(frames: F64, xyz: F32) -> F32:
    """As `Axis.to_track_frame`, for any (3, n) points."""
    track_points = np.empty(xyz.shape, np.float32)
    _to_track_frame(frames.astype(np.float32), xyz, np.ones(xyz.shape[1], bool), track_points)
    return track_points


@fast_kernel
def _frames(points: F64, roll_rad: F64) -> F64:
    n = len(points)
    frames = np.empty((n, 4, 3))
    for i in range(n):
        after, before = min(i + 1, n - 1), max(i - 1, 0)
        ax, ay, az = (
            points[after, 0] - points[before, 0],
            points[after, 1] - points[before, 1],
            points[after, 2] - points[before, 2],
        )
        length, level = np.sqrt(ax * ax + ay * ay + az * az), np.sqrt(ax * ax + ay * ay)
        ahead = ax / length, ay / length, az / length
        left = -ay / level, ax / level, 0.0
        up = -ahead[2] * left[1], ahead[2] * left[0], level / length
        cos, sin = np.cos(roll_rad[i]), np.sin(roll_rad[i])
        for k in range(3):
            frames[i, ORIGIN, k], frames[i, AHEAD, k] = points[i, k], ahead[k]
            frames[i, LEFT, k], frames[i, UPWARD, k] = cos * left[k] + sin * up[k], cos * up[k] - sin * left[k]
    return frames


@fast_kernel
def _to_track_frame(frames: F32, xyz: F32, valid: Mask, track_points: F32) -> None:
    last = np.float32(len(frames) - 1)
    for i in range(len(valid)):
        if not valid[i]:
            track_points[ALONG, i] = track_points[ACROSS, i] = track_points[ABOVE, i] = np.nan
            continue
        x, y, z = xyz[0, i], xyz[1, i], xyz[2, i]
        at = np.uint32(min(max(x, np.float32(0)), last))  # unsigned, which spares the check for negative indices
        ahead = (x - frames[at, ORIGIN, X]) * frames[at, AHEAD, X] + (y - frames[at, ORIGIN, Y]) * frames[at, AHEAD, Y]
        at = np.uint32(min(max(np.float32(at) + ahead + np.float32(0.5), np.float32(0)), last))
        dx, dy, dz = x - frames[at, ORIGIN, X], y - frames[at, ORIGIN, Y], z - frames[at, ORIGIN, Z]
        track_points[ALONG, i] = (
            np.float32(at) + dx * frames[at, AHEAD, X] + dy * frames[at, AHEAD, Y] + dz * frames[at, AHEAD, Z]
        )
        track_points[ACROSS, i] = dx * frames[at, LEFT, X] + dy * frames[at, LEFT, Y] + dz * frames[at, LEFT, Z]
        track_points[ABOVE, i] = dx * frames[at, UPWARD, X] + dy * frames[at, UPWARD, Y] + dz * frames[at, UPWARD, Z]
