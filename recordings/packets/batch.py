"""Some packets, as any transport delivers them."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Address
from typing import NamedTuple

import numpy as np

from ...stages.core.arrays import F64, I64, U8, Mask
from ...stages.core.compiled import kernel


class Sender(NamedTuple):
    address: int
    port: int  # to which it sends
    frame_id: str = ""  # a bag has this in place of the two

    @property
    def name(self) -> str:
        return self.frame_id or str(IPv4Address(self.address))

    @property
    def full_name(self) -> str:
        return self.frame_id or f"{self.name}:{self.port}"

    def answers_to(self, frame_id: str) -> bool:
        """Whether `sensor.frame_id` allows this sender. On a network, a name that is not an address allows any."""
        if self.frame_id:
            return frame_id.lstrip("/") in ("", self.frame_id.lstrip("/"))
        return frame_id in (self.name, self.full_name) or not re.match(r"\d+\.\d+", frame_id)


class Batch(NamedTuple):
    data: U8  # holds the packets
    starts: I64
    sizes: I64
    times_s: F64  # of their arrival
    addresses: I64  # IPv4, of their senders
    ports: I64  # to which they were sent
    frame_id: str = ""  # of the one sender, where there are no addresses

    def sender(self, index: int) -> Sender:
        return Sender(int(self.addresses[index]), int(self.ports[index]), self.frame_id)

    def is_from(self, sender: Sender) -> Mask:
        return (self.addresses == sender.address) & (self.ports == sender.port) & (self.frame_id == sender.frame_id)

    def only(self, which: Mask) -> "Batch":
        columns = ("starts", "sizes", "times_s", "addresses", "ports")
        return self._replace(**{name: getattr(self, name)[which] for name in columns})

    def packet(self, index: int) -> U8:
        return self.data[self.starts[index] : self.starts[index] + self.sizes[index]]

    def rows(self, which: I64, size: int) -> U8:
        """A copy of the packets of one size."""
        return _gather(self.data, self.starts[which], size)


def batch_of(
    packets: Sequence[bytes | memoryview],
    times_s: float | Sequence[float],
    frame_id: str = "",
    addresses: int | Sequence[int] = 0,
    ports: int | Sequence[int] = 0,
) -> Batch:
    sizes = np.array([len(packet) for packet in packets], np.int64)
    data = np.frombuffer(bytearray().join(packets), np.uint8)
    return Batch(
        data,
        np.cumsum(sizes) - sizes,
        sizes,
        np.full(len(sizes), times_s, np.float64),
        np.full(len(sizes), addresses, np.int64),
        np.full(len(sizes), ports, np.int64),
        frame_id,
    )


def numbers(rows: U8, at: int, kind: str) -> I64:
    """One number from each row."""
    return np.ascontiguousarray(rows[:, at : at + np.dtype(kind).itemsize]).view(kind)[:, 0].astype(np.int64)


@kernel
def _gather(data: U8, starts: I64, size: int) -> U8:
    rows = np.empty((len(starts), size), np.uint8)
    for i in range(len(starts)):
        row = rows[i]
        packet = data[starts[i] : starts[i] + size]
        for k in range(size):
            row[k] = packet[k]
    return rows
