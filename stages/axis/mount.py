"""Where the sensor sits over the track, and so where the next frame's line begins."""

import math
from typing import NamedTuple

from ..core.arrays import F64
from ..core.axis import Axis, Plane

CHORD_M = 10  # about a car's wheelbase, over which its body takes the track's gradient
MOUNT_PLAY_M = 0.3  # on straight track, sway moves the sensor by less
MOUNT_MEMORY_S = 10.0  # longer than a turnout takes to pass
JUMP_RAD = 0.025  # of the sensor's angles against the track: more than sway and the rails' fit give
FASTEST_TURN_RAD_S = 0.3  # a tram at 27 km/h in a corner of 25 m radius


class Pose(NamedTuple):
    """The line under the sensor, in the sensor's axes."""

    left_m: float
    heading_rad: float
    curvature: float
    up_m: float
    grade: float
    roll_rad: float


class Seed(NamedTuple):
    """Where a march begins."""

    pose: Pose
    sigma: Pose
    expected: F64  # (n, 3) by metre, the line that is preferred where two pairs of rails part


SWAY = Pose(0.05, 0.006, 5e-4, 0.025, 0.005, 0.012)  # how the line under the sensor changes from frame to frame
SWING = (3.0, 0.5, 0.15)  # and its offset, heading and curvature besides, for each radian that the train turns


def pose_of(axis: Axis) -> Pose:
    """By the parabola through its first metres."""
    half = min(CHORD_M, len(axis.points) - 1) // 2
    (_, left_m, up_m), middle, end = axis.points[: 2 * half + 1 : half].tolist()
    first_rad = math.atan2(middle[1] - left_m, middle[0])
    turn_rad = math.atan2(end[1] - middle[1], end[0] - middle[0]) - first_rad
    grade = (end[2] - up_m) / (2 * half)
    return Pose(left_m, first_rad - turn_rad / 2, turn_rad / half, up_m, grade, float(axis.roll_rad[0]))


def seed_of(last: Axis, mount: Pose, run_m: float, railless_m: float) -> Seed:
    """Sideways, the line starts as the last one did. Its height is the mount's.

    The farther the train has run since rails showed, the less sure that is, and most of all in a curve.
    """
    pose = pose_of(last)
    stale = math.sqrt(1 + railless_m / CHORD_M)
    sideways = (math.hypot(SWAY[i] * stale, SWING[i] * (run_m + railless_m) * pose.curvature) for i in range(3))
    return Seed(Pose(*pose[:3], *mount[3:]), Pose._make([*sideways, *SWAY[3:]]), last.points[: int(last.trusted_m)])


def mount_after(before: Pose | None, now: Pose, dt_s: float) -> Pose:
    """It follows the rails sideways only slowly, or it would follow the wrong ones out of a switch."""
    if before is None:
        return now
    return now._replace(left_m=before.left_m + (now.left_m - before.left_m) * min(dt_s / MOUNT_MEMORY_S, 1.0))


def has_jumped(before: Pose, now: Pose, dt_s: float) -> bool:
    """Whether the sensor has turned against the track faster than a vehicle can."""
    turns_rad = now.heading_rad - before.heading_rad, now.grade - before.grade, now.roll_rad - before.roll_rad
    return math.hypot(*turns_rad) > JUMP_RAD + FASTEST_TURN_RAD_S * dt_s


def plane_of(pose: Pose) -> Plane:
    cos, sin = math.cos(pose.heading_rad), math.sin(pose.heading_rad)
    slope = pose.grade * cos - pose.roll_rad * sin
    roll_rad = pose.roll_rad * cos + pose.grade * sin
    height_m = (pose.left_m * math.sin(roll_rad) - pose.up_m * math.cos(roll_rad)) / math.hypot(1, slope)
    return Plane(height_m, math.degrees(math.atan(slope)), -math.degrees(roll_rad))
