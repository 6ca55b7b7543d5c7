"""How the sensor moves: along the line, on a car that sways on two bogies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..stages.core.arrays import F64
from .alignment import Alignment
from .scenario import Scenario, Sensor
from .shapes import blocks, rectangle

RATE_HZ = 10.0
COUPLER_SLOPE = 0.25  # the line from the sensor to the coupler's tip falls by this much a metre
BOGIES_BEHIND_M = (3.0, 15.6)  # behind the sensor, so in a curve the nose swings out and points off the track
# Sideways, up, roll, pitch and yaw: the size of each, and the length of track over which it repeats.
SWAY = np.array([0.008, 0.005, np.radians(0.2), np.radians(0.05), np.radians(0.04)])
SWAY_WAVELENGTH_M = np.array([23.0, 12.5, 29.0, 11.0, 19.0])


@dataclass(frozen=True, slots=True)
class Pose:
    """The sensor in the world."""

    origin: F64
    rotation: F64  # its forward, left and up, as columns

    def to_sensor(self, world: F64) -> F64:
        return (world - self.origin) @ self.rotation

    def to_world(self, points: ArrayLike) -> F64:
        return np.asarray(points, float) @ self.rotation.T + self.origin


def timetable(scenario: Scenario) -> tuple[F64, F64, F64]:
    """The time, place and speed at each frame."""
    time_s = np.arange(round(scenario.duration_s * RATE_HZ)) / RATE_HZ
    speed_mps = np.interp(time_s, *np.transpose(scenario.speeds))
    steps_m = (speed_mps[1:] + speed_mps[:-1]) / 2 / RATE_HZ
    return time_s, scenario.start_m + np.concatenate([[0.0], np.cumsum(steps_m)]), speed_mps


def sensor_pose(scenario: Scenario, alignment: Alignment, at_m: float) -> Pose:
    mount = scenario.sensor
    phases = np.random.default_rng(scenario.seed).uniform(0, 2 * np.pi, (2, len(SWAY)))
    waves = np.sin(2 * np.pi * at_m / np.outer([1, 2.7], SWAY_WAVELENGTH_M) + phases)
    left_m, up_m, roll, pitch, yaw = mount.sway * SWAY * waves.sum(axis=0)

    front, rear = alignment.place(np.array([(at_m - behind_m, 0, 0) for behind_m in BOGIES_BEHIND_M]))
    ahead = (front - rear) / np.linalg.norm(front - rear)
    cant = np.mean([alignment.cant_rad(at_m - behind_m) for behind_m in BOGIES_BEHIND_M])
    body = _rotation(cant + roll, pitch - np.arcsin(ahead[2]), yaw + np.arctan2(ahead[1], ahead[0]))
    origin = front + body @ (BOGIES_BEHIND_M[0], mount.offset_m + left_m, mount.height_m + up_m)
    return Pose(origin, body @ _rotation(*np.radians([mount.roll_deg, mount.pitch_deg, mount.yaw_deg])))


def coupler(mount: Sensor, pose: Pose) -> F64:
    """The quads, in the world, of a part of the car that reaches `mount.nose_m` ahead and shows low in the view."""
    top_m = max(mount.height_m - COUPLER_SLOPE * mount.nose_m, 0.35)
    in_car = blocks(0.3, mount.nose_m - 0.3, rectangle(-mount.offset_m, top_m - 0.2 - mount.height_m, 0.5, 0.2))
    return pose.to_world(in_car @ _rotation(*np.radians([mount.roll_deg, mount.pitch_deg, mount.yaw_deg])))


def _rotation(roll: float, pitch: float, yaw: float) -> F64:
    cr, cp, cy = np.cos([roll, pitch, yaw])
    sr, sp, sy = np.sin([roll, pitch, yaw])
    about_z = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
    return about_z @ [[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]] @ [[1, 0, 0], [0, cr, -sr], [0, sr, cr]]
