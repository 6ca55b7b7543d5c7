"""Writing a drive that ROS 2 tools and Foxglove read too.

The records come from the `mcap` library. Its own writer is not used, because it cannot take a chunk that was
compressed beforehand, and an incident's frames are compressed long before it is known that they will be saved.
"""

import struct
import time
import zlib
from collections import Counter
from os import PathLike
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode

from ..stages.core.cloud import Cloud, Vector
from ..stages.core.errors import InputError
from .cdr import Buffer, CdrWriter
from .messages import CLOUD_TYPE, DEFINITIONS, MCAP_MAGIC, SIDE_FIELDS, TRANSFORMS_TYPE
from .pointcloud2 import cdr_parts, stamp_ns
from .transforms import STATIC_TOPIC, pose_to_cdr

# The ids of the channels, and of their schemas.
_CLOUDS = 1
_TRANSFORMS = len(SIDE_FIELDS) + 2
_SIDES = dict(enumerate(SIDE_FIELDS, 2))
_NOMINAL_PERIOD_NS = 10**8
_ZSTD_LEVEL = 1  # on points, the default level takes twice as long and packs no tighter
_MESSAGE_HEAD = struct.Struct("<BQHIQQ")  # opcode, size, channel, sequence, log time, publishing time


class PackedFrame(NamedTuple):
    """One frame as one finished chunk."""

    chunk: records.Chunk
    offsets: dict[int, int]  # of each channel's message in the chunk

    @property
    def nbytes(self) -> int:
        return len(self.chunk.data)


def pack(cloud: Cloud, log_ns: int | None = None) -> PackedFrame:
    """Compress a frame, in any thread and mostly without the GIL. It is logged at `log_ns`, or else now."""
    log_ns = time.time_ns() if log_ns is None else log_ns
    messages: dict[int, list[Buffer]] = {}
    for channel, name in _SIDES.items():
        if (value := getattr(cloud, name)) is not None:
            messages[channel] = [_side_message(value)]
    if cloud.pose:  # with every frame, since an incident may begin at any
        messages[_TRANSFORMS] = [pose_to_cdr(cloud.pose, cloud.frame_id)]
    messages[_CLOUDS] = cdr_parts(cloud)
    parts = []
    offsets = {}
    for channel, pieces in messages.items():
        offsets[channel] = sum(map(len, parts))
        size = _MESSAGE_HEAD.size - struct.calcsize("<BQ") + sum(map(len, pieces))
        parts += [_MESSAGE_HEAD.pack(Opcode.MESSAGE, size, channel, 0, log_ns, log_ns), *pieces]
    size = sum(map(len, parts))
    crc = 0
    for part in parts:
        crc = zlib.crc32(part, crc)
    compressor = zstandard.ZstdCompressor(level=_ZSTD_LEVEL).compressobj(size)
    chunk = records.Chunk(
        compression="zstd",
        data=b"".join([*map(compressor.compress, parts), compressor.flush()]),
        message_start_time=log_ns,
        message_end_time=log_ns,
        uncompressed_crc=crc,
        uncompressed_size=size,
    )
    return PackedFrame(chunk, offsets)


def _side_message(value: str | float | Vector) -> bytes:
    writer = CdrWriter()
    if isinstance(value, str):
        writer.put_text(value)
    else:
        for number in np.ravel(value):
            writer.put("d", number)
    return writer.message()


class DriveWriter:
    """One zstd-compressed MCAP file of ROS 2 PointCloud2 messages. A full disk raises `OSError`."""

    def __init__(self, path: Path | str, topic: str = "/points") -> None:
        if not isinstance(path, str | PathLike) or not isinstance(topic, str):
            raise InputError("a drive is written to a path, under a topic that is text")
        try:
            self._file = Path(path).open("wb")  # noqa: SIM115 - closed by `close`
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from error
        self._topic = topic
        self._schemas: list[records.Schema] = []
        self._channels: list[records.Channel] = []
        self._chunks: list[records.ChunkIndex] = []
        self._attachments: list[records.AttachmentIndex] = []
        self._counts: Counter[int] = Counter()
        self._log_ns = self._moment_ns = 0
        self._size = self._file.write(MCAP_MAGIC)
        self._put(records.Header(profile="ros2", library="railsight"))
        self._declare(_CLOUDS, topic, CLOUD_TYPE)

    def write(self, cloud: Cloud) -> None:
        if not isinstance(cloud, Cloud):
            raise InputError(f"a drive holds clouds, not {type(cloud).__name__}; give Cloud(points, stamp)")
        # Players sort by log time, so it must rise even when the sensor's clock stops or jumps back.
        moment_ns = stamp_ns(cloud.stamp if cloud.received_at is None else cloud.received_at)
        step_ns = moment_ns - self._moment_ns if self._chunks else stamp_ns(cloud.stamp)
        self._log_ns += step_ns if step_ns > 0 else _NOMINAL_PERIOD_NS
        self._moment_ns = moment_ns
        self.write_packed(pack(cloud, self._log_ns))

    def write_packed(self, frame: PackedFrame) -> None:
        """Append what `pack` made."""
        for channel in sorted(frame.offsets.keys() - {declared.id for declared in self._channels}):
            if name := _SIDES.get(channel):
                self._declare(channel, f"{self._topic}/{name}", SIDE_FIELDS[name])
            else:
                self._declare(channel, STATIC_TOPIC, TRANSFORMS_TYPE)
        chunk = frame.chunk
        self._log_ns = chunk.message_start_time
        start = self._put(chunk)
        end = self._size
        indexes = {c: self._put(records.MessageIndex(c, [(self._log_ns, at)])) for c, at in frame.offsets.items()}
        self._counts.update(frame.offsets.keys())
        self._chunks.append(
            records.ChunkIndex(
                chunk_start_offset=start,
                chunk_length=end - start,
                compression=chunk.compression,
                compressed_size=frame.nbytes,
                uncompressed_size=chunk.uncompressed_size,
                message_start_time=self._log_ns,
                message_end_time=self._log_ns,
                message_index_offsets=indexes,
                message_index_length=self._size - end,
            )
        )

    def attach(self, name: str, data: bytes) -> None:
        """Keep a file inside the drive; `Drive.attachments` gives it back."""
        about = {"name": name, "media_type": "application/octet-stream", "log_time": self._log_ns, "create_time": 0}
        start = self._put(records.Attachment(data=data, **about))
        index = records.AttachmentIndex(offset=start, length=self._size - start, data_size=len(data), **about)
        self._attachments.append(index)

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                self._write_summary()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _declare(self, number: int, topic: str, message_type: str) -> None:
        schema = records.Schema(number, DEFINITIONS[message_type].encode(), "ros2msg", message_type)
        channel = records.Channel(number, topic, "cdr", {"offered_qos_profiles": ""}, schema_id=number)
        self._put(schema, channel)
        self._schemas.append(schema)
        self._channels.append(channel)

    def _put(self, *items: records.McapRecord) -> int:
        """Append the records, and return where in the file they begin."""
        builder = RecordBuilder()
        start = self._size
        for item in items:
            item.write(builder)
        self._size += self._file.write(builder.end())
        return start

    def _write_summary(self) -> None:
        times = [chunk.message_start_time for chunk in self._chunks] or [0]
        statistics = records.Statistics(
            attachment_count=len(self._attachments),
            channel_count=len(self._channels),
            channel_message_counts=dict(self._counts),
            chunk_count=len(self._chunks),
            message_count=self._counts.total(),
            message_start_time=min(times),
            message_end_time=max(times),
            metadata_count=0,
            schema_count=len(self._schemas),
        )
        self._put(records.DataEnd(data_section_crc=0))
        start = self._put(*self._schemas, *self._channels, statistics, *self._chunks, *self._attachments)
        self._put(records.Footer(summary_start=start, summary_offset_start=0, summary_crc=0))
        self._file.write(MCAP_MAGIC)
