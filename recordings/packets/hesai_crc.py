"""The CRCs of a Hesai's packets: one each for the body, the safety block and the tail."""

from typing import NamedTuple

import numpy as np

from ...stages.core.arrays import I64, U8, Mask
from ...stages.core.compiled import kernel
from .batch import numbers
from .hesai_models import CRC_BYTES, SAFETY_BYTES, Layout

POLYNOMIAL = 0x04C11DB7  # CRC-32/MPEG-2, which is not zlib's
FAULT_CODE_END = 5  # in the safety block


class Part(NamedTuple):
    name: str
    start: int
    crc_at: int
    other_end: int | None = None  # it ends at its CRC, but one edition of the Pandar128's manual ends it here


def parts_of(layout: Layout) -> list[Part]:
    if layout.tail_crc is None:
        return []
    body = Part("body", layout.first_azimuth, layout.first_azimuth + layout.blocks * layout.block_bytes)
    tail = Part("tail", layout.tail, layout.tail_crc)
    if (at := layout.safety) is None:
        return [body, tail]
    return [body, Part("safety block", at + 1, at + SAFETY_BYTES - CRC_BYTES, at + FAULT_CODE_END), tail]


class CrcCheck:
    """Which bytes a CRC covers is proven only for the QT128. So a CRC refuses packets only once it has matched."""

    def __init__(self, layout: Layout) -> None:
        self._parts = parts_of(layout)
        self._proven: set[Part] = set()

    @property
    def unproven(self) -> list[str]:
        return [part.name for part in self._parts if part not in self._proven]

    def passes(self, rows: U8) -> Mask:
        passes = np.ones(len(rows), bool)
        for part in self._parts:
            sent = numbers(rows, part.crc_at, "<u4")
            matches = sent == _crcs(rows, part.start, part.crc_at, _TABLES)
            if part.other_end:
                matches |= sent == _crcs(rows, part.start, part.other_end, _TABLES)
            if matches.any():
                self._proven.add(part)
            if part in self._proven:
                passes &= matches
        return passes


def write_crcs(rows: U8, parts: list[Part]) -> None:
    for part in parts:
        crcs = _crcs(rows, part.start, part.crc_at, _TABLES).astype("<u4")
        rows[:, part.crc_at : part.crc_at + CRC_BYTES] = crcs[:, None].view(np.uint8)


def _tables() -> I64:
    """Row k holds what each byte adds to the CRC when k more bytes follow it."""
    remainders = np.arange(256) << 24
    tables = []
    for _ in range(4):
        for _ in range(8):
            remainders = (remainders << 1 & 0xFFFFFFFF) ^ (remainders >> 31) * POLYNOMIAL
        tables.append(remainders)
    return np.array(tables)


_TABLES = _tables()


@kernel
def _crcs(rows: U8, start: int, end: int, tables: I64) -> I64:
    """Four bytes at a time, since a Pandar128 sends up to 31 MB a second."""
    crcs = np.empty(len(rows), np.int64)
    rest = end - (end - start) % 4
    for i in range(len(rows)):
        row = rows[i]
        crc = 0xFFFFFFFF
        for at in range(start, rest, 4):
            crc = (
                tables[3, (crc >> 24 ^ row[at]) & 0xFF]
                ^ tables[2, (crc >> 16 ^ row[at + 1]) & 0xFF]
                ^ tables[1, (crc >> 8 ^ row[at + 2]) & 0xFF]
                ^ tables[0, (crc ^ row[at + 3]) & 0xFF]
            )
        for at in range(rest, end):
            crc = (crc << 8 & 0xFFFFFFFF) ^ tables[0, (crc >> 24 ^ row[at]) & 0xFF]
        crcs[i] = crc
    return crcs
