"""The path that a ride took, from scan to scan. In a turnout it is the only witness of the route."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter
from scipy.signal import savgol_filter

from ..core.arrays import F64, Mask
from ..core.axis import AHEAD, LEFT, ORIGIN, UPWARD, Axis, Y
from ..core.images import RangeImage
from ..motion.faces import Grid, on_grid
from ..motion.pose import find_surfaces, pose_on_arc, register
from .signature import TO_M

KEYFRAME_M, KEYFRAME_RAD = 8.0, 0.05  # each scan is laid on one this far back, which drifts less than on the last
MOUNT_FRAMES = 151  # more than a crossover takes
MOUNT_PLAY_M = 0.12  # the body's sway
SMOOTHED_M, ROLL_SMOOTHED_M = 15, 25
PARTING_M, PARTING_MARGIN_M = 0.15, 10
CHECKED_M = np.arange(0, TO_M + 1, 5)


class Waypoint(NamedTuple):
    run_m: float
    pose: F64  # (4, 4) from the sensor's axes to the ride's
    under: F64  # (4, 3) the track's frame under the sensor, by the rails
    rails: F64  # (n, 3) the near axis, at CHECKED_M


class Trail:
    def __init__(self) -> None:
        self.run_m = 0.0
        self._pose, self._curvature = np.eye(4), 0.0
        self._key: tuple[Grid, F64] | None = None

    def follow(self, image: RangeImage, axis: Axis, run_m: float) -> Waypoint:
        grid, ahead = on_grid(image), axis.frames[0, AHEAD]
        if self._key:
            key_grid, key_pose = self._key
            before = np.linalg.solve(key_pose, self._pose)
            guess = before @ pose_on_arc(ahead, run_m, run_m * self._curvature)
            from_key, _ = register(key_grid, find_surfaces(grid.xyz, grid.ray), guess)
            step = np.linalg.solve(before, from_key)
            step[:3, 3] += (run_m - step[:3, 3] @ ahead) * ahead  # a tunnel's walls do not show the distance
            self._pose, self.run_m = self._pose @ step, self.run_m + run_m
            self._curvature += (math.atan2(step[1, 0], step[0, 0]) - self._curvature * run_m) * run_m / (run_m**2 + 1)
            if np.linalg.norm(from_key[:3, 3]) > KEYFRAME_M or abs(from_key[1, 0]) > KEYFRAME_RAD:
                self._key = None
        self._key = self._key or (grid, self._pose)
        return Waypoint(
            self.run_m, self._pose, axis.frames[0].copy(), axis.points[np.minimum(CHECKED_M, len(axis.points) - 1)]
        )


def centre_line(waypoints: list[Waypoint]) -> F64:
    """(n, 4, 3) frames at every metre, in the ride's axes."""
    run_m, poses, under, _ = (np.array(column) for column in zip(*waypoints, strict=True))
    offset_m = under[:, ORIGIN, Y]
    usual_m = median_filter(offset_m, MOUNT_FRAMES, mode="reflect")
    on_rails = ~_widened(np.abs(offset_m - usual_m) > MOUNT_PLAY_M)
    under[:, ORIGIN, Y] = np.interp(run_m, run_m[on_rails], offset_m[on_rails]) if on_rails.any() else usual_m
    origin, up = np.einsum("nij,nkj->kni", poses[:, :3, :3], under[:, (ORIGIN, UPWARD)])
    metres = np.arange(run_m[0], run_m[-1])

    def smoothed(values: F64, over_m: int, derivative: int = 0) -> F64:
        by_metre = np.column_stack([np.interp(metres, run_m, column) for column in values.T])
        return np.asarray(savgol_filter(by_metre, over_m, 2, derivative, axis=0))

    frames = np.empty((len(metres), 4, 3))
    frames[:, ORIGIN], frames[:, AHEAD] = (smoothed(origin + poses[:, :3, 3], SMOOTHED_M, order) for order in (0, 1))
    frames[:, LEFT] = np.cross(smoothed(up, ROLL_SMOOTHED_M), frames[:, AHEAD])
    frames[:, UPWARD] = np.cross(frames[:, AHEAD], frames[:, LEFT])
    frames[:, AHEAD:] /= np.linalg.norm(frames[:, AHEAD:], axis=2, keepdims=True)
    return frames


def partings(waypoints: list[Waypoint], frames: F64) -> Mask:
    """By metre: whether the rails that showed best from there left the path that was then driven."""
    parting = np.zeros(len(frames), bool)
    for run_m, pose, _, rails in waypoints:
        at = int(run_m - waypoints[0].run_m)
        if at + CHECKED_M[-1] < len(frames):
            driven = frames[at + CHECKED_M]
            aside_m = ((rails @ pose[:3, :3].T + pose[:3, 3] - driven[:, ORIGIN]) * driven[:, LEFT]).sum(axis=1)
            parting[at] = np.abs(aside_m).max() > PARTING_M
    return _widened(parting)


def _widened(marks: Mask) -> Mask:
    return np.asarray(maximum_filter1d(marks, 2 * PARTING_MARGIN_M + 1), bool)
