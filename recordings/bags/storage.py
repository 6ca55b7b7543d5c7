"""What the three kinds of bag file share: their interface, and decompression within a limit."""

import bz2
import heapq
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

import lz4.frame
import numpy as np
import zstandard

from ...stages.core.cloud import MAX_BYTES
from ...stages.core.errors import InputError
from ..source import Topic, library_reading

MAX_MESSAGE_BYTES = MAX_BYTES + 2**20  # the points, and room for their description
MAX_CHUNK_BYTES = 256 * 2**20  # recorders close a chunk at 1 to 8 MiB, or after one large frame
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class Message(NamedTuple):
    topic: str
    encoding: str  # "cdr" or "ros1"
    data: memoryview
    log_ns: int  # when the recorder received it

    def unpacked(self, only_bytes: int | None = None) -> memoryview:
        """The data, decompressed if it begins as zstd does.

        rosbag2 can compress each message, and says so only in its metadata, which may be missing.
        """
        if self.encoding != "cdr" or self.data[:4] != ZSTD_MAGIC:
            return self.data
        if only_bytes:
            return decompress("zstd", self.data, only_bytes)
        with library_reading("the zstd data"):
            size = zstandard.frame_content_size(self.data)  # type: ignore[arg-type]
        if size > MAX_MESSAGE_BYTES:
            limit = f"over the limit of {MAX_BYTES >> 20} MiB"
            raise InputError(f"it claims {size:,} bytes, {limit}; give one sweep a frame")
        data = decompress("zstd", self.data, size if size > 0 else MAX_MESSAGE_BYTES)
        if len(data) < size:
            raise InputError("the compressed message ends early")
        return data


class Storage(Protocol):
    """One file of a bag."""

    def topics(self, losses: list[str]) -> list[Topic]: ...

    def messages(self, topics: Sequence[str], losses: list[str]) -> Iterator[Message]:
        """By log time, and at equal times in the order of `topics`. A file with no index plays as it is stored."""
        ...


class Span:
    """Bytes in memory, read like a file but without copying."""

    def __init__(self, data: memoryview) -> None:
        self._rest = data

    def read(self, size: int, /) -> memoryview:
        taken = self._rest[:size]
        self._rest = self._rest[size:]
        return taken


def in_log_order(chunks: Iterable[tuple[int, Iterator[Message]]], topics: Sequence[str]) -> Iterator[Message]:
    """Merge chunks that may overlap in time. Each comes with the time of its first message, earliest first."""
    waiting: list[tuple[int, int, int, Message]] = []
    order = count()
    waiting_bytes = 0
    for start_ns, messages in chunks:
        while waiting and (waiting[0][0] < start_ns or waiting_bytes > MAX_CHUNK_BYTES):
            waiting_bytes -= len((message := heapq.heappop(waiting)[-1]).data)
            yield message
        for message in messages:
            heapq.heappush(waiting, (message.log_ns, topics.index(message.topic), next(order), message))
            waiting_bytes += len(message.data)
    yield from (message for *_, message in sorted(waiting))


def counted(messages: Iterator[Message], listed: int, path: Path, losses: list[str]) -> Iterator[Message]:
    """Pass the messages on, and report it if nothing else explains why there are fewer than the index lists."""
    losses_before = len(losses)
    missing = listed
    for message in messages:
        missing -= 1
        yield message
    if missing > 0 and len(losses) == losses_before:
        losses.append(f"{path.name}: {missing} of the {listed} messages in its index are missing")


def read_up_to(stream: BinaryIO | Span, size: int) -> memoryview:
    _check_limit(size)
    try:
        return memoryview(stream.read(size))
    except zstandard.ZstdError as error:
        raise InputError(f"its compression is corrupt ({error}), and what followed is lost") from error


def open_unpacked(path: Path) -> BinaryIO:
    """The file's content, even if rosbag2 compressed it as a whole. Only a plain file is seekable."""
    file = path.open("rb")
    if not file.peek(4).startswith(ZSTD_MAGIC):
        return file
    return io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))  # type: ignore[arg-type]


def decompress(method: str, data: memoryview, size: int) -> memoryview:
    """At most `size` bytes; fewer if `data` is cut short. Each of the decoders releases the GIL."""
    _check_limit(size)
    with library_reading(f"the {method} data"):
        match method:
            case "" | "none":
                return data[:size]
            case "zstd":
                out = np.empty(size, np.uint8).data
                return out[: zstandard.ZstdDecompressor().stream_reader(data).readinto(out)]  # type: ignore[arg-type]
            # One byte of room to spare makes these two go on to their checksums.
            case "lz4":
                return memoryview(lz4.frame.LZ4FrameDecompressor().decompress(data, size + 1))[:size]
            case "bz2":
                return memoryview(bz2.BZ2Decompressor().decompress(data, size + 1))[:size]
    raise InputError(f"the compression {method[:20]!r} is not known; record with zstd, lz4, bz2 or none")


def _check_limit(size: int) -> None:
    if size > MAX_CHUNK_BYTES:
        raise InputError(
            f"a record claims {size:,} bytes, over the limit of {MAX_CHUNK_BYTES >> 20} MiB; "
            "it is corrupt, or must be recorded with smaller chunks"
        )
