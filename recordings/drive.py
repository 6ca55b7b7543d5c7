"""A recorded drive, whatever its format."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..stages.cloud import Cloud
from ..stages.errors import InputError
from .pointcloud2 import cloud_from_cdr, cloud_from_ros1
from .writer import CLOUD_TYPE, SPEED_SUFFIX


class Drive:
    """Clouds, read one at a time, as often as it is iterated."""

    def __init__(self, path: Path, topic: str | None, rate_hz: float) -> None:
        self.path, self.topic, self._rate_hz = path, topic, rate_hz
        self.losses: list[str] = []
        self.attachments: dict[str, bytes] = {}
        self._files = sorted(path.glob("*.bin"))
        self.frame_count: int | None = len(self._files)
        if self._files:
            return
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore

        self._reader = lambda: AnyReader([path], default_typestore=get_typestore(Stores.EMPTY))
        with self._reader() as reader:
            topics = [name for name, about in reader.topics.items() if about.msgtype == CLOUD_TYPE]
            if topic not in topics and (topic or len(topics) != 1):
                raise InputError(f"choose a PointCloud2 topic with --topic; {path} has: {', '.join(topics) or 'none'}")
            self.topic = topic or topics[0]
            self.frame_count = reader.topics[self.topic].msgcount
        if path.suffix == ".mcap":
            from mcap.reader import make_reader

            with path.open("rb") as file:
                self.attachments = {item.name: item.data for item in make_reader(file).iter_attachments()}

    def __iter__(self) -> Iterator[Cloud]:
        for index, file in enumerate(self._files):
            yield Cloud(np.fromfile(file, [(name, "<f4") for name in (*"xyz", "intensity")]), index / self._rate_hz)
        if self._files:
            return
        with self._reader() as reader:
            wanted = [c for c in reader.connections if c.topic in (self.topic, f"{self.topic}{SPEED_SUFFIX}")]
            speed_mps = None
            for connection, _, data in reader.messages(wanted):
                if connection.topic != self.topic:
                    (speed_mps,) = struct.unpack_from("<d", data, 4)
                    continue
                yield replace((cloud_from_cdr if reader.is2 else cloud_from_ros1)(data), speed_mps=speed_mps)
                speed_mps = None

    def frames(self, start_s: float | None = None, end_s: float | None = None) -> Iterator[Cloud]:
        """The clouds from `start_s` up to `end_s`, counted from the first."""
        first = None
        for index, cloud in enumerate(self):
            stamp = cloud.stamp or index / self._rate_hz
            first = stamp if first is None else first
            if end_s is not None and stamp - first > end_s:
                return
            if stamp - first >= (start_s or -np.inf):
                yield cloud


def open_drive(path: Path | str, topic: str | None = None, rate_hz: float = 10.0) -> Drive:
    if not Path(path).exists():
        raise InputError(f"{path} does not exist; give a bag, a folder of frames, or one frame")
    return Drive(Path(path), topic, rate_hz)
