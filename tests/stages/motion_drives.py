"""Short simulated drives as range images with their true axis, for the motion, ground and path tests."""

import copy
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from railsight.cpu.backend import CpuBackend
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle, Scenario, Sensor, Stretch
from railsight.simulation.truth import AXIS_STEP_M, Truth
from railsight.stages.core.axis import Axis
from railsight.stages.core.images import RangeImage
from railsight.stages.core.scan_layout import ScanLayout
from railsight.stages.layout.learning import LayoutLearner

SENSOR = Sensor(model="small", roll_deg=1.5, pitch_deg=0.5, yaw_deg=-0.7)
BARE = {"fittings": False, "stained": False, "floor": "slab"}


@dataclass
class Frame:
    image: RangeImage
    layout: ScanLayout
    axis: Axis
    truth: Truth


def drive(speed_mps, duration_s=1.5, **stretch):
    line = (Stretch(**stretch),)
    return Scenario(duration_s=duration_s, speeds=((0, speed_mps),), start_m=50, line=line, sensor=SENSOR)


def train(at_m, offset_m, along_mps):
    car = {"kind": "box", "offset_m": offset_m, "base_m": 0.2, "size_m": (19, 2.7, 3.4), "reflectivity": 0.3}
    return [Obstacle(at_m=at_m + 20 * k, along_mps=along_mps, **car) for k in range(3)]


@cache
def frames_of(scenario):
    sensor = settings_for(scenario).sensor
    learner, backend = LayoutLearner(sensor, sensor.forward), CpuBackend()
    along, frames = np.arange(100.0), []
    roll = np.full(100, np.radians(scenario.sensor.roll_deg) * (1 if scenario.mirrored else -1))
    for cloud, truth in simulate(scenario):
        points = CubicSpline(np.arange(len(truth.axis)) * AXIS_STEP_M, truth.axis)(along)
        axis = Axis(points, roll, np.zeros(100), np.zeros(100), 99.0, "rails")
        layout = learner.update(cloud)
        frames.append(Frame(copy.deepcopy(backend.see(cloud, layout).image), layout, axis, truth))
    return frames


def image_of(points):
    """Any (n, 3) returns, as one row."""
    xyz = np.ascontiguousarray(np.asarray(points, np.float32).reshape(-1, 3).T[:, None])
    ranges = np.linalg.norm(xyz, axis=0)
    return RangeImage(ranges, ranges, np.zeros_like(ranges), ranges > 0, xyz, by_order=False)
