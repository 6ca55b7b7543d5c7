"""Where a recorded vehicle went, seen from each earlier frame.

Only the speed, the rate of turn and the first 30 m of each frame's axis are used: the far axis is what is under test.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..pipeline import Result
from ..recordings.clock import DriveClock
from ..stages.core.arrays import F64
from .truth import AXIS_STEP_M

NEAR_M = 30.0  # as far as rails show
CHORD = np.array([0.35, 0.9])  # the part of the near axis by which two frames are laid over each other
LONGEST_GAP_S = 0.6  # over a longer time without a fix, the path is lost


@dataclass(frozen=True, slots=True)
class Fix:
    """A frame whose motion and near axis are known."""

    frame: int
    time_s: float
    run_m: float
    speed_mps: float
    yaw_rate_rps: float | None  # where the axis is only the vehicle's own path
    length_m: float
    axis: F64  # x, y, z and roll as cubics in the distance along, which is the form of a transition curve

    def track_at(self, along_m: float, chord_m: float = 1.0) -> F64:
        """(4, 4): from along, left and up at this place, to the sensor's axes."""
        start, end = np.vander([along_m, along_m + chord_m], len(self.axis)) @ self.axis
        ahead, roll = end[:3] - start[:3], (start[3] + end[3]) / 2
        angles = np.arctan2(ahead[1], ahead[0]), -np.arctan2(ahead[2], np.hypot(*ahead[:2])), roll
        return _transform(Rotation.from_euler("ZYX", angles).as_matrix(), start[:3])


def fixes(results: Iterable[Result]) -> Iterable[Fix]:
    """`run_m` counts from the first fix, and leaves out the gaps."""
    clock, last = DriveClock(), None
    for frame, result in enumerate(results):
        time_s, motion, count = clock.advance(result.stamp), result.motion, round(NEAR_M / AXIS_STEP_M) + 1
        points, on_road = np.array(result.axis.points[:count]), result.axis.source == "path"
        if motion.speed_mps is None or len(points) < 2 or (on_road and motion.yaw_rate_dps is None):
            continue
        if on_road:  # its bend is a forecast; the turn that was made comes from the yaw rate
            points[:, 0], points[:, 1] = points[0, 0] + AXIS_STEP_M * np.arange(len(points)), points[0, 1]
        samples = np.column_stack([points, np.radians(result.axis.roll_deg[:count] or np.zeros(len(points)))])
        axis = np.polyfit(AXIS_STEP_M * np.arange(len(points)), samples, min(max(len(points) - 2, 1), 3))
        run_m = last.run_m if last else 0.0
        if last and time_s - last.time_s <= LONGEST_GAP_S:
            run_m += (motion.speed_mps + last.speed_mps) / 2 * (time_s - last.time_s)
        yaw_rate = np.radians(motion.yaw_rate_dps or 0.0) if on_road else None
        yield (last := Fix(frame, time_s, run_m, motion.speed_mps, yaw_rate, AXIS_STEP_M * (len(points) - 1), axis))


def retrace(path: list[Fix], at_m: float, within_m: float) -> dict[int, tuple[float, F64]]:
    """By frame, back from the last fix: the distance to the place `at_m`, and the track's transform there."""
    later = path[-1]
    place = later.track_at(at_m - later.run_m)
    places = {later.frame: (at_m - later.run_m, place)}
    for earlier in reversed(path[:-1]):
        if later.time_s - earlier.time_s > LONGEST_GAP_S or at_m - earlier.run_m > within_m:
            break
        step, frames = _step(earlier, later), later.frame - earlier.frame
        for back in range(1, frames + 1):  # a frame without a fix gets its share of the step
            share = back / frames
            turn = Rotation.from_rotvec(share * Rotation.from_matrix(step[:3, :3]).as_rotvec()).as_matrix()
            run_m = later.run_m + share * (earlier.run_m - later.run_m)
            places[later.frame - back] = at_m - run_m, _transform(turn, share * step[:3, 3]) @ place
        later, place = earlier, step @ place
    return places


def _step(earlier: Fix, later: Fix) -> F64:
    """From the later frame's axes to the earlier one's."""
    (from_m, to_m), moved_m = CHORD * min(earlier.length_m, later.length_m), later.run_m - earlier.run_m
    step = earlier.track_at(from_m + moved_m, to_m - from_m) @ np.linalg.inv(later.track_at(from_m, to_m - from_m))
    if later.yaw_rate_rps is None:
        return step
    half_rad = later.yaw_rate_rps * (later.time_s - earlier.time_s) / 2
    half = _transform(Rotation.from_euler("z", half_rad).as_matrix(), np.zeros(3))
    return half @ step @ half


def _transform(rotation: F64, origin: F64) -> F64:
    return np.vstack([np.column_stack([rotation, origin]), (0, 0, 0, 1)])
