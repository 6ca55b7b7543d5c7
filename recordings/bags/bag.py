"""The clouds of one topic, over all the files of a bag."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...stages.core.cloud import MAX_BYTES, Cloud, SensorPose
from ...stages.core.errors import InputError
from ...stages.core.settings import SensorSettings
from ..cdr import MessageReader
from ..formats import METADATA
from ..pointcloud2 import peek_stamp
from ..source import Frame, Topic, losing
from ..transforms import Link, pose_of
from .clouds import cloud_decoder
from .mounts import fixed_links
from .packet_messages import imu_packet_topics, read_packets
from .parts import Parts
from .sides import Sides, choose_imu
from .storage import Message
from .topics import choose_topic

if TYPE_CHECKING:
    from ..packets.batch import Batch

_STAMP_BYTES = 24  # in every encoding, the stamp lies within these first bytes of a message


class Bag:
    stamps_from = "the messages' headers"

    def __init__(
        self, files: list[Path], topic: str | None, sensor: SensorSettings, metadata: Path | None = None
    ) -> None:
        self._sensor = sensor
        self.notes: list[str] = []
        self.files = [*files, metadata] if metadata else files
        self._parts = Parts(files, metadata, self.notes)
        self.format = self._parts.format
        self.topics = self._parts.topics
        self._chosen = choose_topic(self.topics, topic, self._parts.damage, self._frame_id_of)
        self.topic: str | None = self._chosen.name
        self._decode = cloud_decoder(self._chosen.type)
        self.frame_count = self._chosen.messages if self._decode else None
        self._parts.sort_by_time(self._chosen.name)
        self._links: dict[str, Link] = fixed_links(self._parts, self._chosen.name, self.notes)
        self._pose_of = functools.cache(self._find_pose)
        frame_id = functools.partial(self._frame_id_of, self._chosen)
        self._imu = choose_imu(self._parts, sensor.imu_topic, frame_id, self._links, self.notes)

    def frames(self, losses: list[str]) -> Iterator[Frame]:
        losses += self._parts.absent
        sides = Sides(self.topics, self._chosen.name, self._imu)
        if self._decode is None:
            yield from self._sweeps_of_packets(sides, losses)
            return
        for index, message in enumerate(self._messages(sides, [], losses)):
            yield Frame(f"frame {index}", _stamp(message), functools.partial(self._cloud, message, sides.take()))

    def batches(self, losses: list[str], sides: Sides | None = None) -> "Iterator[Batch]":
        """The raw packets, of a topic that holds them."""
        from ..packets.batch import batch_of

        topic = self._chosen
        sides = sides or Sides([], topic.name, None)
        for index, message in enumerate(self._messages(sides, imu_packet_topics(self.topics, topic.name), losses)):
            with losing(losses, f"message {index}"):
                frame_id, packets = read_packets(message.unpacked(), message.encoding, topic.type)
                yield batch_of(packets, message.log_ns / 1e9, frame_id or topic.name)

    def attachments(self) -> dict[str, bytes]:
        return self._parts.attachments()

    def _messages(self, sides: Sides, siblings: list[str], losses: list[str]) -> Iterator[Message]:
        """The messages of the chosen topic and its `siblings`. What comes between them goes to `sides`."""
        for message in self._parts.messages(self._chosen.name, [*sides.topics, *siblings], losses):
            if message.topic in sides.topics:
                sides.add(message, losses)
            else:
                yield message

    def _cloud(self, message: Message, sides: dict[str, Any]) -> Cloud:
        assert self._decode
        if message.encoding not in ("cdr", "ros1", "protobuf"):
            raise InputError(f"it is encoded as {message.encoding[:20]!r}; record PointCloud2 as cdr or ros1")
        cloud = self._decode(message.unpacked(), message.encoding)
        return replace(cloud, **sides, received_at=message.log_ns / 1e9, pose=self._pose_of(cloud.frame_id))

    def _sweeps_of_packets(self, sides: Sides, losses: list[str]) -> Iterator[Frame]:
        from ..packets.playing import frames_of_packets

        folder = self.files[0].parent
        places = [folder, folder.absolute().parent] if self.files[-1].name == METADATA else [folder]
        for frame in frames_of_packets(
            self.batches(losses, sides), self._sensor, places, self.files[0].stem, self.notes, self._metadata(), losses
        ):
            cloud = frame.load()
            pose = self._pose_of(cloud.frame_id) or cloud.pose
            yield frame._replace(load=functools.partial(replace, cloud, **sides.take(), pose=pose))

    def _metadata(self) -> str | None:
        """Ouster's driver publishes the calibration beside the packets."""
        beside = f"{self._chosen.name.rpartition('/')[0]}/metadata"
        names = [topic.name for topic in self.topics if topic.name.endswith("/metadata")]
        for name in [beside] if beside in names else names:
            for message in self._parts.first(name, 1):
                return MessageReader(message.unpacked(), message.encoding, "std_msgs/String").text(MAX_BYTES)
        return None

    def _find_pose(self, frame_id: str) -> SensorPose | None:
        return pose_of(frame_id, self._links, self.notes)

    def _frame_id_of(self, topic: Topic) -> str:
        """The `frame_id` of the topic's first message. It is empty if the message has none, or cannot be read."""
        for message in self._parts.first(topic.name, 1):
            with losing([], topic.name):  # playing it reports the damage
                if decode := cloud_decoder(topic.type):
                    return decode(message.unpacked(), message.encoding).frame_id
                return read_packets(message.unpacked(), message.encoding, topic.type)[0]
        return ""


def _stamp(message: Message) -> float | None:
    with losing([], "stamp"):  # loading the frame reports the damage
        if message.encoding == "protobuf":
            return message.log_ns / 1e9
        return peek_stamp(message.unpacked(_STAMP_BYTES), message.encoding)
    return None
