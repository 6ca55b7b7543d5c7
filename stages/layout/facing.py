"""How a cloud's axes are turned into the result's: from the sensor, with x along the vehicle and z about upward."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

import numpy as np
from scipy.spatial.transform import Rotation

from ..core.arrays import F32, F64, U8
from ..core.cloud import Cloud, SensorPose, Vector
from ..core.compiled import kernel
from ..core.point_bytes import PointFormat, point_bytes
from ..core.scan_layout import AXES
from ..core.settings import Forward, SensorSettings
from .rays import ring_numbers

# The later stages learn so much of a mount by themselves. Undoing it would bend the rings, which cost less to keep.
LEARNED_ROLL_DEG, LEARNED_PITCH_DEG, LEARNED_YAW_DEG = 5.0, 8.0, 3.0
TURNED = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity", "ring")])


@dataclass(frozen=True, eq=False)
class Facing:
    """One way in which the sensor may look along the track."""

    position_m: Vector  # of the sensor, in the cloud
    to_vehicle: F64  # (3, 3) from the cloud's axes
    rotation: F64  # the part of that which is applied

    @cached_property
    def side(self) -> str:
        """The cloud's axis that looks most nearly ahead."""
        axis = int(np.abs(self.to_vehicle[0]).argmax())
        return f"{'+' if self.to_vehicle[0, axis] > 0 else '-'}{'xyz'[axis]}"

    @cached_property
    def renaming(self) -> Forward | None:
        """The forward axis, if the rotation only renames x and y. The dense stages do that as they read the cloud."""
        return next((side for side in get_args(Forward) if np.array_equal(self.rotation, renamed(side))), None)

    @property
    def slope(self) -> float:
        """Of a level track, in the result's axes."""
        ahead = self.rotation @ self.to_vehicle[0]
        return float(ahead[2] / ahead[0])

    def turn(self, cloud: Cloud) -> Cloud:
        """The cloud in the result's axes, with each point in its slot."""
        points, rings = np.empty(len(cloud.points), TURNED), ring_numbers(cloud.points)
        raw, form = point_bytes(cloud.points, "+x")
        _turn(
            raw,
            form,
            np.array(self.position_m),
            self.rotation,
            points.view(np.float32).reshape(-1, len(TURNED.names or ())),
        )
        names = cloud.points.dtype.names or ()
        points["intensity"] = cloud.points["intensity"] if form.intensity_bytes and "intensity" in names else 0
        points["ring"] = -1 if rings is None else rings
        return replace(cloud, points=points, pose=None)

    def settings(self, sensor: SensorSettings) -> SensorSettings:
        """Those that give this facing without any transforms."""
        forward: Forward = max(get_args(Forward), key=lambda side: float(renamed(side)[0] @ self.to_vehicle[0]))
        rotation_deg = tuple(round(angle, 1) + 0.0 for angle in _euler_deg(self.to_vehicle @ renamed(forward).T))
        return sensor.model_copy(
            update={"forward": forward, "rotation_deg": rotation_deg, "position_m": self.position_m}
        )


def facings(sensor: SensorSettings, pose: SensorPose | None) -> list[Facing]:
    """One, or with `forward = "auto"` four. What the settings give outranks the recording's transforms."""
    sides = [side for side in get_args(Forward) if sensor.forward in ("auto", side)]
    position_m = sensor.position_m if pose is None or any(sensor.position_m) else pose.position_m
    if pose is None or any(sensor.rotation_deg):
        mount = Rotation.from_euler("xyz", sensor.rotation_deg, degrees=True).as_matrix()
        return [facing(mount @ renamed(side), position_m) for side in sides]
    # The vehicle has two ends, so its own forward axis need not be this sensor's.
    turns = [renamed(side) @ np.array(pose.cloud_to_vehicle) for side in get_args(Forward)]
    if sensor.forward != "auto":
        turns = [max(turns, key=lambda turn: round(float(turn[0] @ renamed(sides[0])[0]), 3))]
    return [facing(turn, position_m, np.array(pose.sensor_to_cloud)) for turn in turns]


def facing(to_vehicle: F64, position_m: Vector, sensor_to_cloud: F64 | None = None) -> Facing:
    axes = to_vehicle if sensor_to_cloud is None else to_vehicle @ sensor_to_cloud
    spin = axes[:, np.abs(axes[2]).argmax()]
    ahead, left, up = spin * np.sign(spin[2])
    rotation = to_vehicle
    if math.degrees(math.atan2(abs(left), up)) <= LEARNED_ROLL_DEG and (
        math.degrees(math.atan2(abs(ahead), up)) <= LEARNED_PITCH_DEG
    ):
        rotation = Rotation.align_vectors([[0, 0, 1]], [[ahead, left, up]])[0].as_matrix() @ to_vehicle
        yaw_only = np.abs(rotation[2] - np.rint(rotation[2])).max() < 1e-6
        if yaw_only and np.abs(rotation - np.rint(rotation)).max() <= math.radians(LEARNED_YAW_DEG):
            rotation = np.rint(rotation) + 0.0
    return Facing(position_m, to_vehicle, rotation)


def renamed(forward: Forward) -> F64:
    """The rotation that makes this axis x."""
    ahead, ahead_sign, left, left_sign = AXES[forward]
    return np.eye(3)[["xyz".index(ahead), "xyz".index(left), 2]] * [[ahead_sign], [left_sign], [1]] + 0.0


def _euler_deg(rotation: F64) -> list[float]:
    """Roll, pitch and yaw. Unlike SciPy's, it does not warn at a pitch of 90°."""
    yaw = math.atan2(rotation[1, 0], rotation[0, 0]) if math.hypot(*rotation[:2, 0]) > 1e-6 else 0.0
    level = Rotation.from_euler("z", -yaw).as_matrix() @ rotation
    return np.degrees([math.atan2(-level[1, 2], level[1, 1]), math.atan2(-level[2, 0], level[0, 0]), yaw]).tolist()


@kernel
def _turn(raw: U8, form: PointFormat, origin: F64, rotation: F64, turned: F32) -> None:
    point = np.empty(12, np.uint8)
    xyz = point.view(np.float32)
    for i in range(len(turned)):
        for k in range(4):  # the fields need not be aligned
            at = i * form.step + k
            point[k], point[4 + k], point[8 + k] = raw[at + form.ahead], raw[at + form.left], raw[at + form.up]
        x, y, z = xyz[0] - origin[0], xyz[1] - origin[1], xyz[2] - origin[2]
        returned = xyz[0] != 0 or xyz[1] != 0 or xyz[2] != 0
        for k in range(3):
            turned[i, k] = rotation[k, 0] * x + rotation[k, 1] * y + rotation[k, 2] * z if returned else 0.0
