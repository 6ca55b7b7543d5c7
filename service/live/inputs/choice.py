"""Where frames come from: a ZeroMQ stream, a sensor's UDP packets, or a ROS 2 topic."""

from collections.abc import Mapping
from typing import Protocol

from ....stages.core.errors import InputError
from ....stages.core.settings import SensorSettings
from ..health.log import EventLog
from ..keys import ClientKeys
from ..wire import Frame
from .subscription import Subscription

UDP = "udp://"
ROS2 = "ros2:"


class FrameInput(Protocol):
    """Use it from one thread at a time."""

    @property
    def counts(self) -> Mapping[str, int]:
        """Totals of what it lost or skipped, by their names in `/health`."""
        ...

    def subscribe(self) -> None:
        """Frames are received from here on."""
        ...

    def receive(self, timeout_s: float) -> Frame | None:
        """The next frame, or None if there is none just now. Raises `InputError` for a bad message."""
        ...

    def has_message(self) -> bool: ...

    def close(self) -> None: ...


def open_input(
    endpoint: str,
    sensor: SensorSettings,
    keys: ClientKeys | None,
    log: EventLog,
    *,
    backlog: int,
    sector_only: bool,
    odometry: str | None = None,
    imu: str | None = None,
) -> FrameInput:
    if keys and endpoint.startswith((UDP, ROS2)):
        raise InputError(f"{endpoint} cannot be authenticated; --input-key is for a ZeroMQ stream")
    if odometry and not endpoint.startswith(ROS2):
        raise InputError("--odometry is a ROS 2 topic; use it with --input ros2:/TOPIC")
    if imu and not endpoint.startswith(ROS2):
        raise InputError(
            "--imu is a ROS 2 topic; use it with --input ros2:/TOPIC. "
            "A sensor on udp:// sends its own IMU, and a stream's frames have the key imu_mps2"
        )
    if endpoint.startswith(UDP):
        from .udp import PacketInput

        return PacketInput(endpoint, sensor, log, sector_only)
    if endpoint.startswith(ROS2):
        from ...ros2.input import TopicInput

        return TopicInput(endpoint, odometry, log, backlog, imu or sensor.imu_topic or None)
    return Subscription(endpoint, keys, log, backlog=backlog)
