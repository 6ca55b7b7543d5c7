"""The UDP packets in a pcap or pcapng file.

No library is used, because they trust each record's stated size, and take ten times as long to parse the headers.
"""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from ...stages.core.errors import InputError
from ..source import CUT_OFF, losing
from .batch import Batch, batch_of

BATCH_PACKETS = 400
MAX_RECORD_BYTES = 2**20
FRAGMENTS_KEPT = 64  # packets that may wait for a missing IP fragment at one time
FRAGMENTS_FOR_S = 0.5  # they wait no longer than this, because their 16-bit numbers are soon used again
MOST_SHORTENED = 10_000  # give up once truncated packets outnumber whole ones by this many
_PCAP = {
    b"\xd4\xc3\xb2\xa1": ("<", 1e6),
    b"\xa1\xb2\xc3\xd4": (">", 1e6),
    b"\x4d\x3c\xb2\xa1": ("<", 1e9),
    b"\xa1\xb2\x3c\x4d": (">", 1e9),
}
_SECTION = 0x0A0D0D0A
_INTERFACE = 1
_SIMPLE_PACKET = 3
_PACKET = 6
_RESOLUTION_OPTION = 9
# By link type: where it names its payload's protocol, and where that payload starts.
_LINKS = {
    0: (None, 4),
    1: (12, 14),
    12: (None, 0),
    101: (None, 0),
    108: (None, 4),
    113: (14, 16),
    228: (None, 0),
    276: (0, 20),
}
_IPV4 = b"\x08\x00"
_VLANS = (b"\x81\x00", b"\x88\xa8", b"\x91\x00")
_UDP = 17
_IP_HEAD = struct.Struct(">BxHHHxB2xI")  # version, size, id, fragment, protocol, sender
_MORE_FRAGMENTS = 0x2000
_OFFSET_BITS = 0x1FFF

Record = tuple[float, int, bytes, int]  # its time, link type and bytes, and how many bytes it had on the wire
Datagram = tuple[bytes, float, int, int]  # its payload, time, sender's address, and the port that it went to


def read_capture(path: Path, losses: list[str]) -> Iterator[Batch]:
    waiting: list[Datagram] = []
    with losing(losses, path.name), path.open("rb") as file:
        for datagram in _datagrams(_pcap(file) if file.peek(4)[:4] in _PCAP else _pcapng(file)):
            waiting.append(datagram)
            if len(waiting) == BATCH_PACKETS:
                yield _batch(waiting)
                waiting = []
    if waiting:
        yield _batch(waiting)


def _batch(datagrams: list[Datagram]) -> Batch:
    packets, times_s, addresses, ports = zip(*datagrams, strict=True)
    return batch_of(packets, times_s, addresses=addresses, ports=ports)


def _exactly(file: BinaryIO, size: int) -> bytes:
    if not 0 <= size <= MAX_RECORD_BYTES:
        raise InputError(f"a record claims {size:,} bytes, so it is corrupt, and what followed is lost")
    if len(data := file.read(size)) < size:
        raise InputError(CUT_OFF)
    return data


def _pcap(file: BinaryIO) -> Iterator[Record]:
    head = _exactly(file, 24)
    order, ticks_a_second = _PCAP[head[:4]]
    link = struct.unpack_from(f"{order}I", head, 20)[0] & 0xFFFF
    record = struct.Struct(f"{order}IIII")
    while head := file.read(record.size):
        seconds, ticks, size, sent_bytes = record.unpack(head)
        yield seconds + ticks / ticks_a_second, link, _exactly(file, size), sent_bytes


def _pcapng(file: BinaryIO) -> Iterator[Record]:
    order = ""
    interfaces = []
    time_s = 0.0
    while head := file.read(12):
        if int.from_bytes(head[:4]) == _SECTION:
            order = ">" if head[8:] == b"\x1a\x2b\x3c\x4d" else "<"
            interfaces = []
        elif not order:
            raise InputError("it does not start as a pcap or pcapng file does; copy or capture it again")
        kind, size = struct.unpack_from(f"{order}II", head)
        body = head[8:] + _exactly(file, size - 12)
        if kind == _INTERFACE:
            interfaces.append((struct.unpack_from(f"{order}H", body)[0], _ticks_a_second(body[8:-4], order)))
        elif kind in (_PACKET, _SIMPLE_PACKET):
            number, high, low, size, sent_bytes = struct.unpack_from(f"{order}5I", body) if kind == _PACKET else [0] * 5
            if number >= len(interfaces):
                raise InputError("a packet is of no known interface, so it is corrupt")
            time_s = (high << 32 | low) / interfaces[number][1] or time_s
            yield time_s, interfaces[number][0], body[20 : 20 + size] if kind == _PACKET else body[4:-4], sent_bytes


def _ticks_a_second(options: bytes, order: str) -> float:
    while len(options) > 4:
        code, size = struct.unpack_from(f"{order}HH", options)
        if code == _RESOLUTION_OPTION:
            return 2.0 ** (options[4] & 0x7F) if options[4] & 0x80 else 10.0 ** options[4]
        options = options[4 + size + -size % 4 :]
    return 1e6


def _datagrams(records: Iterator[Record]) -> Iterator[Datagram]:
    """Packets of which the capture kept only the start are left out. If most are such, it is of no use."""
    fragments = _Fragments()
    shortened = whole = kept_bytes = 0
    for time_s, link, frame, sent_bytes in records:
        if link not in _LINKS:
            raise InputError(f"its link type {link} is not known; capture on the Ethernet port, or on `any`")
        named_at, at = _LINKS[link]
        protocol = _IPV4 if named_at is None else frame[named_at : named_at + 2]
        while protocol in _VLANS:
            protocol = frame[at + 2 : at + 4]
            at = at + 4
        if protocol != _IPV4 or len(frame) < at + _IP_HEAD.size:
            continue
        version, size, number, fragment, transport, sender = _IP_HEAD.unpack_from(frame, at)
        if version >> 4 != 4 or transport != _UDP:
            continue
        if len(frame) < min(sent_bytes, at + size):
            shortened += 1
            kept_bytes = len(frame)
            if shortened > whole + MOST_SHORTENED:
                break
            continue
        # Velodyne's sensors state a wrong size for a packet that is whole, so its own header is believed instead.
        udp = frame[at + 4 * (version & 0x0F) :]
        start = 8 * (fragment & _OFFSET_BITS)
        if fragment & (_MORE_FRAGMENTS | _OFFSET_BITS):
            piece = udp[: size - 4 * (version & 0x0F)]
            udp = fragments.add((sender, number), start, piece, not fragment & _MORE_FRAGMENTS, time_s)
        if len(udp) >= 8:
            whole += 1
            yield udp[8 : int.from_bytes(udp[4:6])], time_s, sender, int.from_bytes(udp[2:4])
    if shortened > whole:
        raise InputError(
            f"it kept only the first {kept_bytes:,} bytes of each packet; capture whole packets, as `tcpdump -s 0` does"
        )


class _Fragments:
    def __init__(self) -> None:
        self._waiting: dict[tuple[int, int], tuple[float, dict[int, bytes]]] = {}

    def add(self, key: tuple[int, int], start: int, piece: bytes, is_last: bool, time_s: float) -> bytes:
        """The whole packet once it has all its pieces, in whatever order they came; until then nothing."""
        since_s, pieces = self._waiting.pop(key, (time_s, {}))
        since_s, pieces = (since_s, pieces) if abs(time_s - since_s) < FRAGMENTS_FOR_S else (time_s, {})
        pieces |= {start: piece} | ({start + len(piece): b""} if is_last else {})
        parts = []
        at = 0
        while pieces.get(at):
            parts = [*parts, pieces[at]]
            at = at + len(pieces[at])
        if at in pieces:
            return b"".join(parts)
        self._waiting[key] = since_s, pieces
        if len(self._waiting) > FRAGMENTS_KEPT:
            del self._waiting[next(iter(self._waiting))]
        return b""
