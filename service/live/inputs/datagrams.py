"""A UDP socket that gives hundreds of packets in one call. Python's own would take the GIL back after each."""

import ctypes
import socket
import time
from urllib.parse import urlsplit

import numpy as np

from ....recordings.packets.batch import Batch
from ....stages.core.errors import InputError

SLOTS = 256  # packets that one call can receive
SLOT_BYTES = 2**16 + 64  # any datagram fits; slots a power of two apart would compete for the same cache lines
WANTED_BUFFER_BYTES = 2**25
# Linux's struct mmsghdr, iovec and sockaddr_in.
_MESSAGE = np.dtype(
    [("name", "P"), ("name_bytes", "u4"), ("parts", "P"), ("part_count", "P"), ("rest", "P", 3), ("size", "u4")],
    align=True,
)
_PART = np.dtype([("start", "P"), ("size", "P")])
_SENDER = np.dtype([("family", "u2"), ("port", ">u2"), ("address", ">u4"), ("padding", "u8")])


def udp_address(endpoint: str) -> tuple[str, int]:
    try:
        parts = urlsplit(endpoint)
        if parts.port is None:
            raise ValueError("it has no port")
        return socket.gethostbyname(parts.hostname or "0.0.0.0"), parts.port
    except (ValueError, OSError) as error:
        raise InputError(f"{endpoint} is no IPv4 address ({error}); write it as in udp://127.0.0.1:2368") from error


class Datagrams:
    def __init__(self, endpoint: str) -> None:
        address = udp_address(endpoint)
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, WANTED_BUFFER_BYTES)
            self.socket.bind(address)
        except OSError as error:
            self.socket.close()
            raise InputError(
                f"cannot listen on {endpoint}: {str(error.strerror).lower()}; "
                "give an address of this machine and the port that the sensor sends to, as in udp://0.0.0.0:2368"
            ) from error
        self.address: tuple[str, int] = self.socket.getsockname()
        self.buffer_bytes = self.socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
        self._data = np.empty(SLOTS * SLOT_BYTES, np.uint8)
        self._starts = np.arange(SLOTS) * SLOT_BYTES
        self._messages, self._parts, self._senders = (np.zeros(SLOTS, kind) for kind in (_MESSAGE, _PART, _SENDER))
        self._parts["start"] = self._data.ctypes.data + self._starts
        self._parts["size"] = SLOT_BYTES
        self._messages["name"] = _addresses(self._senders)
        self._messages["name_bytes"] = _SENDER.itemsize
        self._messages["parts"] = _addresses(self._parts)
        self._messages["part_count"] = 1
        self._recvmmsg = ctypes.CDLL(None).recvmmsg

    def take(self) -> Batch:
        """What has arrived, without waiting. It is overwritten by the next call."""
        messages = ctypes.c_void_p(self._messages.ctypes.data)
        count = max(self._recvmmsg(self.socket.fileno(), messages, SLOTS, int(socket.MSG_DONTWAIT), None), 0)
        return Batch(
            self._data,
            self._starts[:count],
            sizes=self._messages["size"][:count].astype(np.int64),
            times_s=np.full(count, time.monotonic()),
            addresses=self._senders["address"][:count].astype(np.int64),
            ports=np.full(count, self.address[1], np.int64),
        )


def _addresses(records: np.ndarray) -> np.ndarray:
    return records.ctypes.data + np.arange(len(records)) * records.itemsize
