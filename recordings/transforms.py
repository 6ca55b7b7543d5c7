"""The sensor's pose, from and to a `tf2_msgs/TFMessage`."""

import re
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ..stages.core.arrays import F64
from ..stages.core.cloud import SensorPose
from ..stages.core.errors import InputError
from .cdr import Buffer, CdrWriter, MessageReader
from .source import some

STATIC_TOPIC = "/tf_static"
MOST_TRANSFORMS = 10_000
VEHICLE_FRAMES = ("base_link", "base_footprint", "vehicle", "chassis")
WORLD_FRAMES = ("map", "odom", "world", "earth", "utm", "camera_init")
ONE_HOUSING_M = 0.2  # frames closer together than this belong to one sensor
_LIDAR = re.compile("lidar|laser|velodyne|hesai|pandar|ouster|os_sensor|livox|luminar", re.I)
_OTHER_DEVICE = re.compile("imu|cam|radar|gps|gnss|wheel", re.I)


class Link(NamedTuple):
    parent: str
    to_parent: F64  # (4, 4)


def read_links(message: Buffer, encoding: str) -> dict[str, Link]:
    """The message's transforms, by their child frame."""
    reader = MessageReader(message, encoding, "tf2_msgs/TFMessage")
    links = {}
    for _ in range(reader.structs(MOST_TRANSFORMS)):
        reader.begin_struct()
        _ = reader.stamp()
        parent = reader.text()
        child = reader.text()
        matrix = np.eye(4)
        reader.begin_struct()
        matrix[:3, 3] = reader.floats(3)
        quaternion = reader.floats(4)
        if not (np.abs(matrix).max() < 1e9 and max(map(abs, quaternion)) < 2 and 0.5 < np.linalg.norm(quaternion) < 2):
            raise InputError(f"the transform of {child[:40]!r} is no rotation; mend it, or set sensor.rotation_deg")
        matrix[:3, :3] = Rotation.from_quat(quaternion).as_matrix()
        links[child.lstrip("/")] = Link(parent.lstrip("/"), matrix)
    return links


def pose_of(frame: str, links: dict[str, Link], notes: list[str]) -> SensorPose | None:
    """The sensor's pose for clouds in `frame`, which may be the sensor's or the vehicle's.

    None if the transforms do not name that frame.
    """
    frame = frame.lstrip("/")
    if frame not in links and all(link.parent != frame for link in links.values()):
        return None
    vehicle, cloud_to_vehicle = _climb(frame, links)
    of_vehicle = {name: _climb(name, links) for name in links if name != frame}
    in_cloud = {name: np.linalg.inv(cloud_to_vehicle) @ to for name, (top, to) in of_vehicle.items() if top == vehicle}
    devices = [name for name in in_cloud if not is_vehicle(name) and not _OTHER_DEVICE.search(name)]
    sensors = [name for name in devices if _LIDAR.search(name)]
    if is_vehicle(frame):
        sensors = sensors or devices
    else:  # the frame is the sensor's housing, and the beams may start a little above it
        sensors = [
            n for n in sensors if links[n].parent == frame and np.linalg.norm(in_cloud[n][:3, 3]) < ONE_HOUSING_M
        ]
    if sensors and np.ptp([in_cloud[name][:3, 3] for name in sensors], axis=0).max() > ONE_HOUSING_M:
        notes.append(f"the clouds are in {frame!r}, and the sensor may be {some(sensors)}; set sensor.position_m")
        sensors = []
    sensor = in_cloud[sensors[-1]] if sensors else np.eye(4)
    return SensorPose(_plain(sensor[:3, 3]), _plain(sensor[:3, :3]), _plain(cloud_to_vehicle[:3, :3]))


def rotation_between(source: str, target: str, links: dict[str, Link]) -> F64 | None:
    """What turns a vector from the axes of one frame into another's. None if no transforms join the two."""
    source_root, from_source = _climb(source.lstrip("/"), links, ())
    target_root, from_target = _climb(target.lstrip("/"), links, ())
    return from_target[:3, :3].T @ from_source[:3, :3] if source_root == target_root else None


def base_name(name: str) -> str:
    """The name of a frame or a topic, without its namespace."""
    return name.rpartition("/")[2]


def is_vehicle(frame: str) -> bool:
    return base_name(frame) in VEHICLE_FRAMES


def pose_to_cdr(pose: SensorPose, frame: str) -> bytes:
    """The transforms from which `pose_of` gives it back."""
    links = [(frame, "optical_lidar", pose.position_m, pose.sensor_to_cloud)]
    links += [("vehicle", frame, (0.0, 0.0, 0.0), pose.cloud_to_vehicle)] * (not is_vehicle(frame))
    writer = CdrWriter()
    writer.put("I", len(links))
    for parent, child, position_m, rotation in links:
        writer.put("iI", 0, 0)
        writer.put_text(parent)
        writer.put_text(child)
        writer.put("ddddddd", *position_m, *Rotation.from_matrix(rotation).as_quat())
    return writer.message()


def _climb(frame: str, links: dict[str, Link], tops: tuple[str, ...] = VEHICLE_FRAMES[:1]) -> tuple[str, F64]:
    """Up the tree to one of `tops`, or else to its root: that frame, and the transform into it."""
    matrix = np.eye(4)
    for _ in links:  # a loop in the tree must end too
        if base_name(frame) in tops or frame not in links:
            break
        frame, matrix = links[frame].parent, links[frame].to_parent @ matrix
    return frame, matrix


def _plain(values: F64) -> Any:
    return tuple(map(_plain, values)) if values.ndim else round(float(values), 9) + 0.0
