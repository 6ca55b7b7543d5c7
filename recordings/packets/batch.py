"""Some packets, as any transport delivers them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...stages.core.arrays import F64, I64, U8
from ...stages.core.compiled import kernel


class Batch(NamedTuple):
    data: U8  # holds the packets
    starts: I64
    sizes: I64
    times_s: F64  # of their arrival
    senders: I64  # IPv4 addresses
    name: str = ""  # of the one sender, where there are no addresses

    def packet(self, index: int) -> U8:
        return self.data[self.starts[index] : self.starts[index] + self.sizes[index]]

    def rows(self, which: I64, size: int) -> U8:
        """A copy of the packets of one size."""
        return _gather(self.data, self.starts[which], size)


def batch_of(
    packets: Sequence[bytes | memoryview],
    times_s: float | Sequence[float],
    name: str = "",
    senders: int | Sequence[int] = 0,
) -> Batch:
    sizes = np.array([len(packet) for packet in packets], np.int64)
    data = np.frombuffer(bytearray().join(packets), np.uint8)
    return Batch(
        data,
        np.cumsum(sizes) - sizes,
        sizes,
        np.zeros(len(sizes)) + times_s,
        0 * sizes + np.asarray(senders, np.int64),
        name,
    )


def numbers(rows: U8, at: int, kind: str) -> I64:
    """One number from each row."""
    return np.ascontiguousarray(rows[:, at : at + np.dtype(kind).itemsize]).view(kind)[:, 0].astype(np.int64)


@kernel
def _gather(data: U8, starts: I64, size: int) -> U8:
    rows = np.empty((len(starts), size), np.uint8)
    for i in range(len(starts)):
        row, packet = rows[i], data[starts[i] : starts[i] + size]
        for k in range(size):
            row[k] = packet[k]
    return rows
