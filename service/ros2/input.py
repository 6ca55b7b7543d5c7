"""Frames from a ROS 2 PointCloud2 topic, with what the topics beside it say: odometry, an IMU and the mount."""

import math
import time
from dataclasses import replace

import numpy as np

from ...recordings.cdr import MessageReader
from ...recordings.imu import IMU_TYPE, MeanAcceleration, read_imu
from ...recordings.messages import CLOUD_TYPE, TRANSFORMS_TYPE
from ...recordings.pointcloud2 import cloud_from_cdr
from ...recordings.transforms import MOST_TRANSFORMS, STATIC_TOPIC, Link, pose_of, read_links, rotation_between
from ...stages.core.cloud import SensorPose, Vector
from ...stages.core.errors import InputError
from ..live.health.log import EventLog
from ..live.wire import FASTEST_MPS, Frame
from .dds import Reader, join_domain, receive_buffer_bytes, topic_name

ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
ODOMETRY_FRESH_S = 0.25
IMU_READINGS_KEPT = 200  # a frame's worth from the fastest IMU
STATIC_MESSAGES_KEPT = 100  # each publisher of static transforms sends one
STATIC_WAIT_S = 4.0  # Fast DDS hands over what it sent earlier only with its next heartbeat, which comes every 3 s
USUAL_FRAME_BYTES = 8 * 10**6
DISCOVERY_S = 3.0  # a publisher that has not been found after this long is reported as missing


class TopicInput:
    def __init__(
        self, endpoint: str, odometry: str | None, log: EventLog, backlog: int, imu: str | None = None
    ) -> None:
        self._name = topic_name(endpoint)
        self._log = log
        self._backlog = backlog
        self._odometry = _Odometry(topic_name(odometry), log) if odometry else None
        self._imu = _Imu(topic_name(imu), log) if imu else None
        self._mounts = _Mounts(self._name, log)
        self._clouds: Reader | None = None
        self._subscribed_at = math.inf
        self._buffer_bytes = receive_buffer_bytes()

    @property
    def counts(self) -> dict[str, int]:
        return {"lost": self._clouds.lost if self._clouds else 0}

    def subscribe(self) -> None:
        self._clouds = Reader(self._name, CLOUD_TYPE, self._backlog)
        self._subscribed_at = time.monotonic()

    def receive(self, timeout_s: float) -> Frame | None:
        message = self._clouds.take() if self._clouds and self._clouds.wait(timeout_s) else None
        arrived_at = time.monotonic()
        speed_mps, yaw_rate_dps = self._odometry.twist(arrived_at) if self._odometry else (None, None)
        if arrived_at - self._subscribed_at > DISCOVERY_S:
            self._warn_of_missing_publishers()
        if message is None:
            if self._clouds and self._clouds.writers and self._buffer_bytes < USUAL_FRAME_BYTES:
                self._warn_of_buffer(USUAL_FRAME_BYTES)  # or no frame may ever arrive whole to say so
            return None
        if len(message) > self._buffer_bytes:
            self._warn_of_buffer(len(message))
        self._mounts.update()
        if self._mounts.are_on_their_way(arrived_at):
            return None

        cloud = cloud_from_cdr(message)
        cloud = replace(
            cloud,
            received_at=arrived_at,
            speed_mps=speed_mps,
            yaw_rate_dps=yaw_rate_dps,
            pose=self._mounts.pose_of(cloud.frame_id),
            imu_mps2=self._imu.mean_mps2(cloud.frame_id, self._mounts.links) if self._imu else None,
        )
        return Frame(cloud, arrived_at)

    def has_message(self) -> bool:
        return bool(self._clouds and self._clouds.wait(0.0))

    def close(self) -> None:
        self._clouds = self._odometry = self._imu = None
        self._mounts.readers.clear()

    def _warn_of_missing_publishers(self) -> None:
        for reader in (self._clouds, self._odometry and self._odometry.reader, self._imu and self._imu.reader):
            if reader and not reader.writers:
                advice = join_domain().discovery.advice
                self._log.fault("no_publisher", f"nobody publishes {reader.message_type} on {reader.name}; {advice}")

    def _warn_of_buffer(self, frame_bytes: int) -> None:
        self._log.fault(
            "buffer_small",
            f"the kernel's receive buffer holds {self._buffer_bytes / 1e6:.1f} MB, so frames of "
            f"{frame_bytes / 1e6:.0f} MB may be lost; run `sysctl net.core.rmem_max={2 * frame_bytes}`",
        )


class _Odometry:
    def __init__(self, name: str, log: EventLog) -> None:
        self.reader = Reader(name, ODOMETRY_TYPE, 1)
        self._log = log
        self._twist: tuple[float | None, float | None] = None, None
        self._heard_at = -math.inf

    def twist(self, now: float) -> tuple[float | None, float | None]:
        """The latest speed and yaw rate, while they are fresh."""
        if message := self.reader.take():
            try:
                self._twist = twist_of(message)
                self._heard_at = now
            except InputError as error:
                self._log.fault("odometer_ignored", str(error))
        return self._twist if now - self._heard_at < ODOMETRY_FRESH_S else (None, None)


class _Imu:
    def __init__(self, name: str, log: EventLog) -> None:
        self.reader = Reader(name, IMU_TYPE, IMU_READINGS_KEPT)
        self._log = log

    def mean_mps2(self, cloud_frame: str, links: dict[str, Link]) -> Vector | None:
        """The mean acceleration since the last call, in the cloud's axes."""
        mean = MeanAcceleration()
        imu_frame = cloud_frame
        for message in self.reader.take_all():
            try:
                reading = read_imu(message, "cdr")
            except InputError as error:
                self._log.fault("imu_ignored", str(error))
                continue
            mean.add(reading)
            imu_frame = reading.frame_id
        if (to_cloud := rotation_between(imu_frame, cloud_frame, links)) is None:
            frames = f"the IMU's frame {imu_frame[:40]!r} to the cloud's {cloud_frame[:40]!r}"
            self._log.fault(
                "imu_axes_assumed", f"{STATIC_TOPIC} does not join {frames}, so their axes are taken to agree"
            )
        return mean.take(np.eye(3) if to_cloud is None else to_cloud)


class _Mounts:
    """The static transforms: those of the whole system, and those under each namespace of the clouds' topic."""

    def __init__(self, cloud_topic: str, log: EventLog) -> None:
        namespaces = (cloud_topic[:end] for end, letter in enumerate(cloud_topic) if letter == "/")
        self.readers = [
            Reader(namespace + STATIC_TOPIC, TRANSFORMS_TYPE, STATIC_MESSAGES_KEPT, latched=True)
            for namespace in namespaces
        ]
        self.links: dict[str, Link] = {}
        self._log = log
        self._pose: tuple[str, SensorPose | None] | None = None  # with the frame that it is for
        self._awaited_until: float | None = None

    def are_on_their_way(self, now: float) -> bool:
        """Whether the transforms have a publisher that has not yet sent them.

        Clouds wait for that, since without the mount they may be misread.
        """
        if self.links or not any(reader.writers for reader in self.readers):
            return False
        self._awaited_until = self._awaited_until or now + STATIC_WAIT_S
        return now < self._awaited_until

    def update(self) -> None:
        for message in (message for reader in self.readers for message in reader.take_all()):
            try:
                links = self.links | read_links(message, "cdr")
                if len(links) > MOST_TRANSFORMS:
                    raise InputError(f"there are over {MOST_TRANSFORMS:,} static transforms")
            except InputError as error:
                self._log.fault("transform_ignored", str(error))
                continue
            self.links = links
            self._pose = None

    def pose_of(self, frame: str) -> SensorPose | None:
        if self._pose is None or self._pose[0] != frame:
            notes: list[str] = []
            self._pose = frame, pose_of(frame, self.links, notes)
            for note in notes:
                self._log.fault("transform_ignored", note)
        return self._pose[1]


def twist_of(message: bytes) -> tuple[float, float | None]:
    """The forward speed, and the yaw rate in degrees a second. An exact zero is a rate that nobody filled in."""
    reader = MessageReader(message, "cdr", ODOMETRY_TYPE)
    _header_child_and_pose = reader.stamp(), reader.text(), reader.text(), reader.floats(7 + 36)
    speed_mps, *_, yaw_rate_rps = reader.floats(6)
    if not abs(speed_mps) <= FASTEST_MPS:
        raise InputError(f"the odometry's speed is {speed_mps}, which is no train's in metres a second")
    return speed_mps, math.degrees(yaw_rate_rps) if 0 < abs(yaw_rate_rps) < 2 * math.pi else None
