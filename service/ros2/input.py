"""Frames from a ROS 2 PointCloud2 topic, with the speed from an odometry topic."""

import math
import time
from dataclasses import replace

from ...recordings.cdr import MessageReader
from ...recordings.messages import CLOUD_TYPE
from ...recordings.pointcloud2 import cloud_from_cdr
from ...stages.core.errors import InputError
from ..live.health.log import EventLog
from ..live.wire import FASTEST_MPS, Frame
from .dds import Reader, join_domain, receive_buffer_bytes, topic_name

ODOMETRY_TYPE = "nav_msgs/msg/Odometry"
ODOMETRY_FRESH_S = 0.25
USUAL_FRAME_BYTES = 8 * 10**6


class TopicInput:
    def __init__(self, endpoint: str, odometry: str | None, log: EventLog, backlog: int) -> None:
        self._name, self._log, self._backlog = topic_name(endpoint), log, backlog
        self._odometry = Reader(topic_name(odometry), ODOMETRY_TYPE, 1) if odometry else None
        self._clouds: Reader | None = None
        self._twist: tuple[float | None, float | None] = None, None
        self._twist_at, self._buffer_bytes = -math.inf, receive_buffer_bytes()
        join_domain()

    @property
    def counts(self) -> dict[str, int]:
        return {"lost": self._clouds.lost if self._clouds else 0}

    def subscribe(self) -> None:
        self._clouds = Reader(self._name, CLOUD_TYPE, self._backlog)

    def receive(self, timeout_s: float) -> Frame | None:
        message = self._clouds.take() if self._clouds and self._clouds.wait(timeout_s) else None
        arrived_at = time.monotonic()
        self._follow_odometry(arrived_at)
        if message is None:
            if self._clouds and self._clouds.writers and self._buffer_bytes < USUAL_FRAME_BYTES:
                self._warn_of_buffer(USUAL_FRAME_BYTES)  # or no frame may ever arrive whole to say so
            return None
        if len(message) > self._buffer_bytes:
            self._warn_of_buffer(len(message))
        speed_mps, yaw_rate_dps = self._twist if arrived_at - self._twist_at < ODOMETRY_FRESH_S else (None, None)
        cloud = replace(cloud_from_cdr(message), received_at=arrived_at, speed_mps=speed_mps, yaw_rate_dps=yaw_rate_dps)
        return Frame(cloud, arrived_at)

    def has_message(self) -> bool:
        return bool(self._clouds and self._clouds.wait(0.0))

    def close(self) -> None:
        self._clouds = self._odometry = None

    def _follow_odometry(self, now: float) -> None:
        if self._odometry and (message := self._odometry.take()):
            try:
                self._twist, self._twist_at = twist_of(message), now
            except InputError as error:
                self._log.fault("odometer_ignored", str(error))

    def _warn_of_buffer(self, frame_bytes: int) -> None:
        self._log.fault(
            "buffer_small",
            f"the kernel's receive buffer holds {self._buffer_bytes / 1e6:.1f} MB, so frames of "
            f"{frame_bytes / 1e6:.0f} MB may be lost; run `sysctl net.core.rmem_max={2 * frame_bytes}`",
        )


def twist_of(message: bytes) -> tuple[float, float | None]:
    """The forward speed, and the yaw rate in degrees a second. An exact zero is a rate that nobody filled in."""
    reader = MessageReader(message, "cdr", ODOMETRY_TYPE)
    _header_child_and_pose = reader.stamp(), reader.text(), reader.text(), reader.floats(7 + 36)
    speed_mps, *_, yaw_rate_rps = reader.floats(6)
    if not abs(speed_mps) <= FASTEST_MPS:
        raise InputError(f"the odometry's speed is {speed_mps}, which is no train's in metres a second")
    return speed_mps, math.degrees(yaw_rate_rps) if 0 < abs(yaw_rate_rps) < 2 * math.pi else None
