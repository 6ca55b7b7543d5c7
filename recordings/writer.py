"""Writing a drive that ROS 2 tools and Foxglove read too."""

import mimetypes
import struct
from pathlib import Path
from typing import Self

from ..stages.cloud import Cloud
from ..stages.errors import InputError
from .pointcloud2 import cloud_to_cdr, stamp_ns

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
SPEED_TYPE = "std_msgs/msg/Float64"
SPEED_SUFFIX = "/speed_mps"  # after the cloud's topic: the odometer's speed, for the cloud that comes next
_NOMINAL_PERIOD_NS = 10**8


class DriveWriter:
    """One zstd-compressed MCAP file of ROS 2 PointCloud2 messages."""

    def __init__(self, path: Path | str, topic: str = "/points") -> None:
        from mcap.writer import Writer

        try:
            self._file = Path(path).open("wb")  # noqa: SIM115 - closed by `close`
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from error
        self._topic = topic
        self._mcap = Writer(self._file)
        self._mcap.start(profile="ros2", library="railsight")
        self._clouds = self._add_channel(topic, CLOUD_TYPE)
        self._speeds: int | None = None
        self._frames = self._log_ns = self._stamp_ns = 0

    def write(self, cloud: Cloud) -> None:
        # Players sort by log time, so it must rise even when the sensor's clock stops or jumps back.
        stamp = stamp_ns(cloud.stamp)
        self._log_ns += stamp - self._stamp_ns if stamp > self._stamp_ns else _NOMINAL_PERIOD_NS
        self._stamp_ns = stamp
        if cloud.speed_mps is not None:
            self._speeds = self._speeds or self._add_channel(self._topic + SPEED_SUFFIX, SPEED_TYPE)
            self._add_message(self._speeds, b"\0\1\0\0" + struct.pack("<d", cloud.speed_mps))
        self._add_message(self._clouds, cloud_to_cdr(cloud))
        self._frames += 1

    def attach(self, name: str, data: bytes) -> None:
        """Keep a file inside the drive; `Drive.attachments` gives it back."""
        media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
        self._mcap.add_attachment(0, self._log_ns, name, media_type, data)

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                self._mcap.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add_channel(self, topic: str, message_type: str) -> int:
        from rosbags.typesys import Stores, get_typestore

        definition, _ = get_typestore(Stores.ROS2_HUMBLE).generate_msgdef(message_type, ros_version=2)
        schema = self._mcap.register_schema(message_type, "ros2msg", definition.encode())
        return self._mcap.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""})

    def _add_message(self, channel: int, data: bytes) -> None:
        self._mcap.add_message(channel, self._log_ns, data, self._log_ns, self._frames)
