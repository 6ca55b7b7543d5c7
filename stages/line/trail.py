"""The path that a ride took. Each frame's rails are laid on the last one's, or in a turnout, each scan on an earlier.

Scans drift more, but in a turnout they are the only witness of the route.
"""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import scipy  # loads `signal` on first use: it would add a third to the imports of every start
from scipy.ndimage import maximum_filter1d, median_filter, uniform_filter1d
from scipy.spatial.transform import Rotation

from ..core.arrays import F64, Mask
from ..core.axis import AHEAD, LEFT, ORIGIN, UPWARD, Axis, Y, Z
from ..core.images import RangeImage
from ..motion.pose import Grid, find_surfaces, on_grid, pose_on_arc, register
from .signature import TO_M

KEYFRAME_M = 8.0  # each scan is laid on one up to this far back, which drifts less than laying it on the last
KEYFRAME_RAD = 0.05  # and up to this turn back
CHORD_M = 4.0, 30.0  # over which two frames' rails are laid on each other
JUMP_RAD = 0.006  # where the steps by the rails and by the scans differ more, the frame has taken other rails
JUMP_M = 0.1
MOUNT_FRAMES = 151  # more than a crossover takes
MOUNT_PLAY_M = 0.12  # the body's sway
SMOOTHED_M = 15
ROLL_SMOOTHED_M = 25
PARTING_M = 0.15  # rails that lie farther from the driven path belong to another route
PARTING_MARGIN = 10  # metres or frames, which are marked before and after a parting
CHECKED_M = np.arange(0, TO_M + 1, 5)


class Waypoint(NamedTuple):
    frame: int  # its index in the drive
    run_m: float
    by_rails: F64  # (4, 4) from the sensor's axes to those of the waypoint before
    by_scans: F64
    under: F64  # (4, 3) the track's frame under the sensor, by the rails
    rails: F64  # (n, 3) the near axis, at CHECKED_M


class Trail:
    def __init__(self) -> None:
        self.waypoints: list[Waypoint] = []
        self._before: Axis | None = None
        self._key: Grid | None = None
        self._from_key = np.eye(4)
        self._curvature = 0.0

    def add(self, frame: int, run_m: float, image: RangeImage, axis: Axis) -> None:
        step_m = run_m - self.waypoints[-1].run_m if self.waypoints else 0.0
        by_scans = self._lay_scans(on_grid(image), axis.frames[0, AHEAD], step_m)
        before = self._before or axis
        to_m = min(CHORD_M[1], len(before.points) - 1 - step_m, len(axis.points) - 1)
        by_rails = by_scans
        if axis.source != "path" and to_m > CHORD_M[1] / 2:
            by_rails = step_between(before, axis, step_m, to_m)
        rails = axis.points[np.minimum(CHECKED_M, len(axis.points) - 1)]
        self._before = axis
        self.waypoints.append(Waypoint(frame, run_m, by_rails, by_scans, axis.frames[0].copy(), rails))

    def _lay_scans(self, grid: Grid, ahead: F64, step_m: float) -> F64:
        step = pose_on_arc(ahead, step_m, step_m * self._curvature)
        if self._key:
            from_key, _ = register(self._key, find_surfaces(grid.xyz, grid.ray), self._from_key @ step)
            step = np.linalg.inv(self._from_key) @ from_key
            step[:3, 3] += (step_m - step[:3, 3] @ ahead) * ahead  # a tunnel's walls do not show the distance
            self._curvature += (_yaw_rad(step) - self._curvature * step_m) * step_m / (step_m**2 + 1)
            self._from_key = self._from_key @ step
        if not self._key or self._from_key[0, 3] > KEYFRAME_M or abs(self._from_key[1, 0]) > KEYFRAME_RAD:
            self._key, self._from_key = grid, np.eye(4)
        return step


def step_between(before: Axis, after: Axis, moved_m: float, to_m: float) -> F64:
    """(4, 4) from a later frame's axes to an earlier one's, by laying their centre lines on each other up to `to_m`."""
    return _chord(before, CHORD_M[0] + moved_m, to_m + moved_m) @ np.linalg.inv(_chord(after, CHORD_M[0], to_m))


def _chord(axis: Axis, from_m: float, to_m: float) -> F64:
    """(4, 4) from the axes of a chord of the track to the sensor's."""
    along_m, at_m = np.linspace(from_m, to_m, 8), np.arange(len(axis.points))
    points, ups = (np.array([np.interp(along_m, at_m, one) for one in axis.frames[:, k].T]) for k in (ORIGIN, UPWARD))
    ahead = points @ (along_m - along_m.mean())
    left = np.cross(ups.mean(axis=1), ahead)
    axes = np.array([ahead, left, np.cross(ahead, left)])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    return np.vstack([np.column_stack([axes.T, points.mean(axis=1)]), (0, 0, 0, 1)])


def _yaw_rad(step: F64) -> float:
    return math.atan2(step[1, 0], step[0, 0])


def poses_of(waypoints: list[Waypoint]) -> F64:
    """(n, 4, 4) from each one's axes to the first one's."""
    _, run_m, steps, by_scans, under, _ = (np.array(column) for column in zip(*waypoints, strict=True))
    turn_rad = np.array([_yaw_rad(scans) - _yaw_rad(rails) for scans, rails in zip(by_scans, steps, strict=True)])
    aside_m = by_scans[:, Y, 3] - steps[:, Y, 3]
    in_turnout = _widened((np.abs(turn_rad) > JUMP_RAD) | (np.abs(aside_m) > JUMP_M)) | _off_the_rails(under)
    if not in_turnout.all():  # the scans' own drift is what the rails show of it before and after
        for gaps in (turn_rad, aside_m):
            drift = uniform_filter1d(gaps[~in_turnout], 2 * PARTING_MARGIN, mode="reflect")
            gaps -= np.interp(run_m, run_m[~in_turnout], drift)
    turns = Rotation.from_rotvec(np.outer(turn_rad * in_turnout, np.eye(3)[Z])).as_matrix()
    steps[:, :3, :3] = turns @ steps[:, :3, :3]
    steps[:, Y, 3] += aside_m * in_turnout
    return np.array(list(accumulate(steps, np.matmul)))


def _off_the_rails(under: F64) -> Mask:
    """Where the rails under the sensor are not where the mount has them."""
    offset_m = under[:, ORIGIN, Y]
    return _widened(np.abs(offset_m - median_filter(offset_m, MOUNT_FRAMES, mode="reflect")) > MOUNT_PLAY_M)


def centre_line(waypoints: list[Waypoint], poses: F64) -> F64:
    """(n, 4, 3) frames at every metre, in the axes of the first waypoint."""
    run_m, under = np.array([one.run_m for one in waypoints]), np.array([one.under for one in waypoints])
    if (on_rails := ~_off_the_rails(under)).any():
        under[:, ORIGIN, Y] = np.interp(run_m, run_m[on_rails], under[on_rails, ORIGIN, Y])
    origin, up = np.einsum("nij,nkj->kni", poses[:, :3, :3], under[:, (ORIGIN, UPWARD)])
    metres = np.arange(run_m[0], run_m[-1])

    def smoothed(values: F64, over_m: int, derivative: int = 0) -> F64:
        by_metre = np.column_stack([np.interp(metres, run_m, column) for column in values.T])
        return np.asarray(scipy.signal.savgol_filter(by_metre, min(over_m, len(metres)), 2, derivative, axis=0))

    frames = np.empty((len(metres), 4, 3))
    frames[:, ORIGIN], frames[:, AHEAD] = (smoothed(origin + poses[:, :3, 3], SMOOTHED_M, order) for order in (0, 1))
    frames[:, LEFT] = np.cross(smoothed(up, ROLL_SMOOTHED_M), frames[:, AHEAD])
    frames[:, UPWARD] = np.cross(frames[:, AHEAD], frames[:, LEFT])
    frames[:, AHEAD:] /= np.linalg.norm(frames[:, AHEAD:], axis=2, keepdims=True)
    return frames


def partings(waypoints: list[Waypoint], poses: F64, frames: F64) -> Mask:
    """By metre: whether the rails that showed best from there left the path that was then driven."""
    parting = np.zeros(len(frames), bool)
    for (_, run_m, *_, rails), pose in zip(waypoints, poses, strict=True):
        at = int(run_m - waypoints[0].run_m)
        if at + CHECKED_M[-1] < len(frames):
            driven = frames[at + CHECKED_M]
            aside_m = ((rails @ pose[:3, :3].T + pose[:3, 3] - driven[:, ORIGIN]) * driven[:, LEFT]).sum(axis=1)
            parting[at] = np.abs(aside_m).max() > PARTING_M
    return _widened(parting)


def _widened(marks: Mask) -> Mask:
    return np.asarray(maximum_filter1d(marks, 2 * PARTING_MARGIN + 1), bool)
