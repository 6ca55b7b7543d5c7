"""ROS 1 bag files (http://wiki.ros.org/Bags/Format/2.0)."""

import functools
import io
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rosbags.rosbag1.reader import ChunkInfo, Header, Reader, RecordType

from ...stages.core.errors import InputError
from ..source import CUT_OFF, Topic, library_reading, losing
from .storage import MAX_CHUNK_BYTES, Message, Span, counted, decompress, in_log_order, read_up_to

MAGIC = b"#ROSBAG V2.0\n"


class Record(NamedTuple):
    kind: int
    header: Header
    data: memoryview


class Ros1File:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connections: dict[int, Topic] = {}

    def topics(self, losses: list[str]) -> list[Topic]:
        if self._chunks is not None:
            return list(self._connections.values())
        counts = Counter(number for number, _ in self._messages(self._scan(losses), losses))
        return [topic._replace(messages=counts[number]) for number, topic in self._connections.items()]

    def messages(self, topics: Sequence[str], losses: list[str]) -> Iterator[Message]:
        def chosen(records: Iterator[Record]) -> Iterator[Message]:
            return (message for _, message in self._messages(records, losses) if message.topic in topics)

        chunks = self._chunks
        wanted = {number: topic.messages for number, topic in self._connections.items() if topic.name in topics}
        if chunks is None:
            found = chosen(self._scan(losses))
        else:
            chunks = [chunk for chunk in chunks if wanted.keys() & chunk.connection_counts.keys()]
            found = in_log_order(((chunk.start_time, chosen(self._chunk(chunk, losses))) for chunk in chunks), topics)
        return counted(found, sum(wanted.values()), self._path, losses)

    @functools.cached_property
    def _chunks(self) -> list[ChunkInfo] | None:
        """The index at the end of the file, if it is there and sound."""
        with losing([], "index"), library_reading("the index"), Reader(self._path) as reader:
            self._connections = {c.id: Topic(c.topic, c.msgtype, c.msgcount) for c in reader.connections}
            return sorted(reader.chunk_infos, key=lambda chunk: (chunk.start_time, chunk.pos))
        return None

    def _chunk(self, chunk: ChunkInfo, losses: list[str]) -> Iterator[Record]:
        with losing(losses, f"{self._path.name}, the chunk at byte {chunk.pos:,}"), self._path.open("rb") as file:
            file.seek(chunk.pos)
            yield from _chunk_records(next(_records(file)))

    def _scan(self, losses: list[str]) -> Iterator[Record]:
        with losing(losses, self._path.name), self._path.open("rb") as file:
            file.seek(len(MAGIC))
            for record in _records(file):
                if record.kind == RecordType.BAGHEADER and record.header.get("encryptor"):
                    raise InputError("it is encrypted; run `rosbag decrypt` on it first")
                if record.kind == RecordType.CHUNK:
                    with losing(losses, f"{self._path.name}, the chunk that ends at byte {file.tell():,}"):
                        yield from _chunk_records(record)
                else:
                    yield record
            raise InputError("it has no sound index, so it was cut off, and its last moments may be lost")

    def _messages(self, records: Iterator[Record], losses: list[str]) -> Iterator[tuple[int, Message]]:
        for kind, header, data in records:
            with losing(losses, self._path.name):
                if kind == RecordType.MSGDATA:
                    if (number := _number(header, "conn")) not in self._connections:
                        raise InputError("a message belongs to no known topic")
                    seconds, nanoseconds = struct.unpack("<II", header.get("time", b""))
                    yield number, Message(self._connections[number].name, "ros1", data, seconds * 10**9 + nanoseconds)
                elif kind == RecordType.CONNECTION:
                    topic = Topic(_text(header, "topic"), _text(_header(data), "type"), 0)
                    self._connections.setdefault(_number(header, "conn"), topic)


def _records(stream: BinaryIO | Span) -> Iterator[Record]:
    while prefix := read_up_to(stream, 4):
        header = _header(_exactly(stream, _size(prefix)))
        kind = _number(header, "op", "B")
        size = _size(read_up_to(stream, 4))
        if kind != RecordType.CHUNK:
            yield Record(kind, header, _exactly(stream, size))
        else:  # part of a chunk may hold whole frames; and a recorder fills in the sizes only as it closes one
            yield Record(kind, header, read_up_to(stream, size or MAX_CHUNK_BYTES))


def _chunk_records(chunk: Record) -> Iterator[Record]:
    size = _number(chunk.header, "size")
    records = decompress(_text(chunk.header, "compression"), chunk.data, size or MAX_CHUNK_BYTES)
    yield from _records(Span(records))
    if len(records) != size:
        raise InputError(CUT_OFF)


def _exactly(stream: BinaryIO | Span, size: int) -> memoryview:
    if len(data := read_up_to(stream, size)) < size:
        raise InputError(CUT_OFF)
    return data


def _size(prefix: memoryview) -> int:
    if len(prefix) < 4:
        raise InputError(CUT_OFF)
    return int.from_bytes(prefix, "little")


def _header(fields: memoryview) -> Header:
    with library_reading("a record's header"):
        return Header.read(io.BytesIO(struct.pack("<I", len(fields)) + fields))


def _number(header: Header, name: str, code: str = "I") -> int:
    return struct.unpack(f"<{code}", header.get(name, b""))[0]


def _text(header: Header, name: str) -> str:
    return header.get(name, b"?").decode(errors="replace")
