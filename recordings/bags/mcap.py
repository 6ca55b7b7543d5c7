"""MCAP files, of ROS 2 or ROS 1 messages (https://mcap.dev/spec)."""

import functools
import io
import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Attachment, Channel, ChunkIndex, Schema
from mcap.summary import Summary

from ...stages.core.errors import InputError
from ..messages import MCAP_MAGIC
from ..source import CUT_OFF, Topic, library_reading, losing
from .storage import (
    MAX_CHUNK_BYTES,
    Message,
    Span,
    counted,
    decompress,
    in_log_order,
    open_unpacked,
    read_up_to,
)

_RECORD_HEAD = struct.Struct("<BQ")  # opcode, size
_CHUNK_HEAD = struct.Struct("<16xQII")  # size unpacked, its CRC, size of the compression's name
_MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # channel, log time
_FOOTER = struct.Struct("<9xQ8xI8s")  # where the summary starts, its CRC, the magic

Record = tuple[int, memoryview]


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}

    def topics(self, losses: list[str]) -> list[Topic]:
        if self._summary and self._summary.statistics and self._summary.statistics.channel_message_counts:
            counts = self._summary.statistics.channel_message_counts
        else:
            counts = Counter(channel.id for channel, _ in self._messages(self._scan(losses), losses))
        types = {number: schema.name for number, schema in self._schemas.items()}
        return [Topic(c.topic, types.get(c.schema_id, "?"), counts.get(c.id, 0)) for c in self._channels.values()]

    def messages(self, topics: Sequence[str], losses: list[str]) -> Iterator[Message]:
        def chosen(records: Iterator[Record]) -> Iterator[Message]:
            return (message for _, message in self._messages(records, losses) if message.topic in topics)

        summary = self._summary
        wanted = {channel.id for channel in self._channels.values() if channel.topic in topics}
        if summary and summary.chunk_indexes:
            indexes = sorted(summary.chunk_indexes, key=lambda i: (i.message_start_time, i.chunk_start_offset))
            indexes = [i for i in indexes if not i.message_index_offsets or wanted & i.message_index_offsets.keys()]
            found = in_log_order(((i.message_start_time, chosen(self._chunk(i, losses))) for i in indexes), topics)
        else:
            found = chosen(self._scan(losses))
        counts = summary.statistics.channel_message_counts if summary and summary.statistics else {}
        return counted(found, sum(counts.get(number, 0) for number in wanted), self._path, losses)

    def attachments(self) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        with losing([], "attachments"), open_unpacked(self._path) as file:  # `messages` reports the damage
            if self._summary:
                records = (_record_at(file, index.offset) for index in self._summary.attachment_indexes)
            elif file.seekable():
                file.seek(len(MCAP_MAGIC))
                records = _records(file)
            else:  # only rosbag2 compresses whole files, and it attaches nothing
                return found
            for opcode, body in records:
                if opcode == Opcode.ATTACHMENT:
                    with library_reading("an attachment"):
                        attachment = Attachment.read(ReadDataStream(io.BytesIO(body)))
                    found[attachment.name] = attachment.data
        return found

    @functools.cached_property
    def _summary(self) -> Summary | None:
        """The index at the end of the file, if it is there and sound."""
        with losing([], "index"), library_reading("the index"), open_unpacked(self._path) as file:
            end = file.seek(-_FOOTER.size, io.SEEK_END)
            start, crc, magic = _FOOTER.unpack(file.read())
            if magic != MCAP_MAGIC or not 0 < start <= end:
                return None
            file.seek(start)
            if crc and zlib.crc32(read_up_to(file, end - start + 25)) != crc:  # it covers 25 bytes of the footer
                return None
            file.seek(0)
            summary = SeekingReader(file, record_size_limit=MAX_CHUNK_BYTES).get_summary()
            if summary and summary.channels and summary.schemas:
                self._schemas |= summary.schemas
                self._channels |= summary.channels
                return summary
        return None

    def _chunk(self, index: ChunkIndex, losses: list[str]) -> Iterator[Record]:
        start = index.chunk_start_offset
        with losing(losses, f"{self._path.name}, the chunk at byte {start:,}"), self._path.open("rb") as file:
            yield from _chunk_records(_record_at(file, start)[1])

    def _scan(self, losses: list[str]) -> Iterator[Record]:
        with losing(losses, self._path.name), open_unpacked(self._path) as file:
            read_up_to(file, len(MCAP_MAGIC))
            for opcode, body in _records(file):
                if opcode == Opcode.FOOTER and read_up_to(file, len(MCAP_MAGIC)) == MCAP_MAGIC:
                    return
                if opcode == Opcode.CHUNK:
                    with losing(losses, f"{self._path.name}, the chunk that ends at byte {file.tell():,}"):
                        yield from _chunk_records(body)
                else:
                    yield opcode, body
            raise InputError(CUT_OFF)

    def _messages(self, records: Iterator[Record], losses: list[str]) -> Iterator[tuple[Channel, Message]]:
        for opcode, body in records:
            with losing(losses, self._path.name):
                if opcode == Opcode.MESSAGE:
                    number, log_ns = _MESSAGE_HEAD.unpack_from(body)
                    if not (channel := self._channels.get(number)):
                        raise InputError("a message belongs to no known topic")
                    yield channel, Message(channel.topic, channel.message_encoding, body[_MESSAGE_HEAD.size :], log_ns)
                elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
                    self._declare(opcode, ReadDataStream(io.BytesIO(body)))

    def _declare(self, opcode: int, body: ReadDataStream) -> None:
        with library_reading("a topic's description"):
            if opcode == Opcode.SCHEMA:
                schema = Schema.read(body)
                self._schemas.setdefault(schema.id, schema)
            else:
                channel = Channel.read(body)
                self._channels.setdefault(channel.id, channel)


def _records(stream: BinaryIO | Span) -> Iterator[Record]:
    while head := read_up_to(stream, _RECORD_HEAD.size):
        if len(head) < _RECORD_HEAD.size or not head[0]:  # a power loss can leave zeros
            raise InputError(CUT_OFF)
        opcode, size = _RECORD_HEAD.unpack(head)
        body = read_up_to(stream, size)
        if len(body) == size or opcode == Opcode.CHUNK:  # part of a chunk may hold whole frames
            yield opcode, body
        if len(body) < size:
            raise InputError(CUT_OFF)


def _record_at(file: BinaryIO, offset: int) -> Record:
    file.seek(min(offset, file.seek(0, io.SEEK_END)))
    if not (record := next(_records(file), None)):
        raise InputError(CUT_OFF)
    return record


def _chunk_records(chunk: memoryview) -> Iterator[Record]:
    span = Span(chunk)
    size, crc, name_size = _CHUNK_HEAD.unpack(span.read(_CHUNK_HEAD.size))
    method = bytes(span.read(name_size)).decode(errors="replace")
    (packed_size,) = struct.unpack("<Q", span.read(8))
    packed = span.read(packed_size)
    records = decompress(method, packed, size)
    if len(packed) == packed_size and (len(records) != size or (crc and zlib.crc32(records) != crc)):
        raise InputError("it fails its checksum, and its frames are lost")
    yield from _records(Span(records))
    if len(records) != size:
        raise InputError(CUT_OFF)
