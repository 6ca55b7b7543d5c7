"""Messages from a `.db3` file that SQLite refuses (https://www.sqlite.org/fileformat2.html).

SQLite finds rows from the root of a tree, and a file that is cut off may have lost the branches that lead to
hundreds of sound frames. The leaves can still be told by their first byte.
"""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from ...stages.core.errors import InputError
from ..source import CUT_OFF
from .storage import MAX_CHUNK_BYTES

_TABLE_LEAF = 13
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by serial type; 8 and 9 are the values 0 and 1
_FIRST_BLOB_TYPE = 12


class Row(NamedTuple):
    id: int
    topic_id: int
    log_ns: int
    payload_at: int  # in the file
    payload_size: int
    data_size: int


class Pages:
    def __init__(self, file: BinaryIO, has_log: bool, has_journal: bool) -> None:
        self._file = file
        page_size, reserved, listed_pages = struct.unpack(">16xH2xB7xI", file.read(32))
        self._page_size = 65536 if page_size == 1 else page_size
        if self._page_size < 512 or self._page_size.bit_count() != 1:
            raise InputError("its header is corrupt; copy the bag again")
        self._usable = self._page_size - reserved
        size = file.seek(0, io.SEEK_END)
        listed_size = listed_pages * self._page_size
        self._count = size // self._page_size
        # A journal beside a file that has outgrown its header: the recorder died within a transaction.
        self.is_whole = has_log or size == listed_size or (size > listed_size and not has_journal)

    def rows(self) -> list[Row]:
        """Each row that has the shape of a message, in the order of recording."""
        return sorted({row.id: row for number in range(2, self._count + 1) for row in self._leaf_rows(number)}.values())

    def data(self, row: Row) -> memoryview:
        """The start of a large row lies in its leaf, and the rest in a chain of pages."""
        least = (self._usable - 12) * 32 // 255 - 23
        room = self._usable - 4
        local = row.payload_size
        if local > self._usable - 35:
            local = least + (row.payload_size - least) % room
            local = local if local <= self._usable - 35 else least
        self._file.seek(row.payload_at)
        payload = bytearray(self._file.read(local))
        link = self._file.read(4)
        while len(payload) < row.payload_size:
            if not 2 <= (number := int.from_bytes(link)) <= self._count:
                raise InputError(CUT_OFF)
            page = self._page(number)
            link = page[:4]
            payload += page[4 : 4 + min(room, row.payload_size - len(payload))]
        return memoryview(payload)[row.payload_size - row.data_size :]

    def _page(self, number: int) -> bytes:
        self._file.seek((number - 1) * self._page_size)
        return self._file.read(self._page_size)

    def _leaf_rows(self, number: int) -> Iterator[Row]:
        page = self._page(number)
        if page[0] != _TABLE_LEAF:
            return
        for cell in range(min(int.from_bytes(page[3:5]), self._page_size // 4)):
            with suppress(IndexError):  # a corrupt cell
                (size, row_id), start = _varints(page, int.from_bytes(page[8 + 2 * cell : 10 + 2 * cell]), 2)
                (head_size, id_type, topic_type, time_type, data_type), end = _varints(page, start, 5)
                if id_type or topic_type not in _INTEGER_BYTES or time_type not in _INTEGER_BYTES:
                    continue
                topic_size = _INTEGER_BYTES[topic_type]
                data_size = (data_type - _FIRST_BLOB_TYPE) // 2
                adds_up = size == head_size + topic_size + _INTEGER_BYTES[time_type] + data_size
                if adds_up and head_size == end - start and 0 <= data_size <= MAX_CHUNK_BYTES:
                    topic_id = int.from_bytes(page[end : end + topic_size]) if topic_size else topic_type - 8
                    log_ns = int.from_bytes(page[end + topic_size : end + topic_size + _INTEGER_BYTES[time_type]])
                    yield Row(row_id, topic_id, log_ns, (number - 1) * self._page_size + start, size, data_size)


def _varints(page: bytes, at: int, count: int) -> tuple[list[int], int]:
    """`count` numbers of seven bits a byte, and where they end."""
    values = []
    value = 0
    while len(values) < count:
        value = (value << 7 | page[at] & 0x7F) & (2**64 - 1)
        if page[at] < 0x80:
            values.append(value)
            value = 0
        at += 1
    return values, at
