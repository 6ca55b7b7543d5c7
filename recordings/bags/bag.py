"""The clouds of one topic, over all the files of a bag."""

import functools
import heapq
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING, Any

import zstandard

from ...stages.core.cloud import MAX_BYTES, Cloud, SensorPose
from ...stages.core.errors import InputError
from ...stages.core.settings import SensorSettings
from ..cdr import MessageReader
from ..formats import METADATA
from ..messages import NUMBER_TYPE, SIDE_FIELDS
from ..pointcloud2 import peek_stamp
from ..source import Frame, Topic, library_reading, losing, name_pattern, some
from ..transforms import STATIC_TOPIC, Link, pose_of, read_links
from .clouds import cloud_decoder, type_name
from .packet_messages import read_packets
from .sqlite import SqliteFile
from .storage import ZSTD_MAGIC, Message, Storage, decompress, open_unpacked, read_up_to
from .topics import choose_topic, cloud_topics

if TYPE_CHECKING:
    from ..packets.batch import Batch

MAX_MESSAGE_BYTES = MAX_BYTES + 2**20  # the points, and room for their description
_STAMP_BYTES = 24  # a message's stamp has ended here in every encoding
_STATIC_MESSAGES = 100  # each publisher sends one, at the start


class Bag:
    stamps_from = "the messages' headers"

    def __init__(
        self, files: list[Path], topic: str | None, sensor: SensorSettings, metadata: Path | None = None
    ) -> None:
        self._sensor = sensor
        self.notes: list[str] = []
        self._absent: list[str] = []
        self._storages: list[Storage] = []
        listed, self.topics = self._read_metadata(metadata) if metadata else ([], [])
        self.files = [*files, metadata] if metadata else files
        files = self._parts(_one_of_each(files, listed), [_plain_name(name) for name in listed])
        kinds: dict[str, None] = {}
        for file in files:
            with losing(self._absent, file.name):
                kind, storage = _open_storage(file)
                kinds[kind] = None
                self._storages.append(storage)
        self.format = " and ".join(kinds) + (f" in {len(files)} files" if len(files) > 1 else "")

        # The list of topics in the metadata saves opening every file, but only while it describes these files.
        damage = list(self._absent)
        if {_plain_name(file.name) for file in files} != set(map(_plain_name, listed)) or not cloud_topics(self.topics):
            self.topics = self._count_topics(damage)
        chosen = choose_topic(self.topics, topic, damage)
        self.topic: str | None = chosen.name
        self._type, self._decode = chosen.type, cloud_decoder(chosen.type)
        self.frame_count = chosen.messages if self._decode else None
        self._pose_of = functools.cache(self._find_pose)

    def frames(self, losses: list[str]) -> Iterator[Frame]:
        losses += self._absent
        if self._decode is None:
            yield from self._sweeps_of_packets(losses)
            return
        kinds = {f"{self.topic}/{name}": type_name(kind) for name, kind in SIDE_FIELDS.items()}
        beside = list(dict.fromkeys(t.name for t in self.topics if kinds.get(t.name) == type_name(t.type)))
        index, sides = 0, {}
        for message in self._messages(beside, losses):
            if message.topic in beside:
                name = message.topic.rpartition("/")[2]
                with losing(losses, f"the {name.partition('_')[0]} before frame {index}"):
                    sides[name] = _side_value(message, SIDE_FIELDS[name])
                continue
            yield Frame(f"frame {index}", _stamp(message), functools.partial(self._cloud, message, sides))
            index, sides = index + 1, {}

    def batches(self, losses: list[str]) -> "Iterator[Batch]":
        """The raw packets, of a topic that holds them."""
        from ..packets.batch import batch_of

        for index, message in enumerate(self._messages([], losses)):
            with losing(losses, f"message {index}"):
                frame_id, packets = read_packets(_unpacked(message), message.encoding, self._type)
                yield batch_of(packets, message.log_ns / 1e9, frame_id or str(self.topic))

    def _cloud(self, message: Message, sides: dict[str, Any]) -> Cloud:
        assert self._decode
        if message.encoding not in ("cdr", "ros1", "protobuf"):
            raise InputError(f"it is encoded as {message.encoding[:20]!r}; record PointCloud2 as cdr or ros1")
        cloud = self._decode(_unpacked(message), message.encoding)
        return replace(cloud, **sides, received_at=message.log_ns / 1e9, pose=self._pose_of(cloud.frame_id))

    def _sweeps_of_packets(self, losses: list[str]) -> Iterator[Frame]:
        from ..packets.playing import frames_of_packets

        folder = self.files[0].parent
        places = [folder, folder.absolute().parent] if self.files[-1].name == METADATA else [folder]
        texts = (topic.name for topic in self.topics if topic.name.endswith("/metadata"))
        embedded = next((_text(message) for name in texts for message in self._first(name, 1)), None)
        for frame in frames_of_packets(
            self.batches(losses), self._sensor, places, self.files[0].stem, self.notes, embedded, losses
        ):
            cloud = frame.load()
            yield frame._replace(
                load=functools.partial(replace, cloud, pose=self._pose_of(cloud.frame_id) or cloud.pose)
            )

    def _first(self, topic: str, count: int) -> Iterator[Message]:
        if any(listed.name == topic and listed.messages for listed in self.topics):
            with closing(m for storage in self._each_storage() for m in storage.messages([topic], [])) as messages:
                yield from islice(messages, count)

    def _find_pose(self, frame_id: str) -> SensorPose | None:
        links: dict[str, Link] = {}
        faults, before = [], b""
        for message in self._first(STATIC_TOPIC, _STATIC_MESSAGES):
            if message.data == before:
                break
            before = message.data
            with losing(faults, STATIC_TOPIC):
                links |= read_links(_unpacked(message), message.encoding)
        self.notes += [f"{fault}; it is not used" for fault in faults[:1]]
        return pose_of(frame_id, links, self.notes)

    def _messages(self, beside: list[str], losses: list[str]) -> Iterator[Message]:
        """The clouds and the topics `beside` them, which a second recorder may have put into files of their own."""
        topics = [*beside, str(self.topic)]
        apart = [
            storage
            for storage in (self._each_storage() if beside and len(self._storages) > 1 else ())
            if not any(topic.name == self.topic and topic.messages for topic in storage.topics([]))
        ]
        together = (
            m for storage in self._each_storage() if storage not in apart for m in storage.messages(topics, losses)
        )
        return heapq.merge(*(storage.messages(topics, losses) for storage in apart), together, key=lambda m: m.log_ns)

    def attachments(self) -> dict[str, bytes]:
        read = getattr(self._storages[0], "attachments", dict)  # only MCAP has them
        return read()

    def _parts(self, files: list[Path], listed: list[str]) -> list[Path]:
        """Of the files in the folder, those that belong to this bag."""
        present = {_plain_name(file.name): file for file in files}
        if not present.keys() & listed:  # there is no list, or they were renamed
            if len(files) > 1:
                self.notes.append(f"playing {some([file.name for file in files])} as the parts of one drive")
            return files
        self._absent += [f"{name}: {METADATA} lists it, but it is missing" for name in listed if name not in present]
        patterns = set(map(name_pattern, listed))  # after a crash, the list may lack the last parts
        if others := [file.name for name, file in present.items() if name_pattern(name) not in patterns]:
            self.notes.append(f"not read, as {METADATA} does not list them: {some(others)}")
        return [file for file in files if file.name not in others]

    def _each_storage(self) -> Iterator[Storage]:
        for storage in self._storages:
            try:
                yield storage
            finally:
                if isinstance(storage, SqliteFile) and len(self._storages) > 1:
                    storage.release()

    def _count_topics(self, losses: list[str]) -> list[Topic]:
        counts: Counter[tuple[str, str]] = Counter()
        for storage in self._each_storage():
            for name, kind, messages in storage.topics(losses):
                counts[name, kind] += messages
        return [Topic(name, kind, messages) for (name, kind), messages in counts.items()]

    def _read_metadata(self, path: Path) -> tuple[list[str], list[Topic]]:
        """The names of the bag's files, and its topics."""
        from ruamel.yaml import YAML

        with losing([], METADATA), library_reading(METADATA):
            about = YAML(typ="safe").load(path)["rosbag2_bagfile_information"]
            topics = [
                Topic(str(t["topic_metadata"]["name"]), str(t["topic_metadata"]["type"]), int(t["message_count"]))
                for t in about["topics_with_message_count"]
            ]
            return [PureWindowsPath(name).name for name in about["relative_file_paths"]], topics  # either slash
        self.notes.append(f"{METADATA} cannot be read, so the bag's own files were used")
        return [], []


def _open_storage(path: Path) -> tuple[str, Storage]:
    """By content, whatever the name. Each library is imported only for its own kind."""
    with open_unpacked(path) as file:
        start = bytes(read_up_to(file, 16))
        packed = "" if file.seekable() else ", compressed with zstd"
    if start.startswith(b"SQLite format 3"):
        return f"ROS 2 bag (sqlite3{packed})", SqliteFile(path)
    if start.startswith(b"\x89MCAP"):
        from .mcap import McapFile

        return f"MCAP{packed}", McapFile(path)
    if start.startswith(b"#ROSBAG V2.0") and not packed:
        from .ros1 import Ros1File

        return "ROS 1 bag", Ros1File(path)
    if start.startswith(b"#ROSBAG"):
        raise InputError("unpack it first" if packed else "it is a ROS 1 bag of an old version; run `rosbag fix` on it")
    if not start:
        raise InputError("the file is empty; record or copy it again")
    raise InputError("it does not start as a bag does, so it is corrupt or something else; copy it again")


def _plain_name(name: str) -> str:
    return name.removesuffix(".zstd").removesuffix(".zst").replace(".orig.", ".")


def _one_of_each(files: list[Path], listed: list[str]) -> list[Path]:
    """`ros2 bag play` leaves an unpacked twin beside a file, and `rosbag reindex` a backup."""
    best = {_plain_name(f.name): f for f in sorted(files, key=lambda f: (f.name in listed, -len(f.name)))}
    place = {_plain_name(name): k for k, name in enumerate(listed)}
    kept = [file for file in files if best[_plain_name(file.name)] == file]
    return sorted(kept, key=lambda file: place.get(_plain_name(file.name), math.inf))


def _unpacked(message: Message, only_bytes: int | None = None) -> memoryview:
    """rosbag2 can compress each message, and says so only in its metadata, which may be missing."""
    if message.encoding != "cdr" or message.data[:4] != ZSTD_MAGIC:
        return message.data
    if only_bytes:
        return decompress("zstd", message.data, only_bytes)
    with library_reading("the zstd data"):
        size = zstandard.frame_content_size(message.data)  # type: ignore[arg-type]
    if size > MAX_MESSAGE_BYTES:
        raise InputError(f"it claims {size:,} bytes, over the limit of {MAX_BYTES >> 20} MiB; give one sweep a frame")
    data = decompress("zstd", message.data, size if size > 0 else MAX_MESSAGE_BYTES)
    if len(data) < size:
        raise InputError("the compressed message ends early")
    return data


def _stamp(message: Message) -> float | None:
    with losing([], "stamp"):  # loading the frame reports the damage
        if message.encoding == "protobuf":
            return message.log_ns / 1e9
        return peek_stamp(_unpacked(message, _STAMP_BYTES), message.encoding)
    return None


def _side_value(message: Message, kind: str) -> float | str | None:
    reader = MessageReader(_unpacked(message), message.encoding, kind)
    if kind != NUMBER_TYPE:
        return reader.text()
    return value if math.isfinite(value := reader.number("d")) else None


def _text(message: Message) -> str:
    return MessageReader(_unpacked(message), message.encoding, "std_msgs/String").text(MAX_BYTES)
