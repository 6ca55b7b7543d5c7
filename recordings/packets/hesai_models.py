"""Hesai's packet layouts, and their files of angles."""

import math
import re
from typing import NamedTuple

import numpy as np

from ...stages.core.arrays import F64, U8
from ...stages.core.errors import InputError

SAFETY_BYTES, CRC_BYTES, SEQUENCE_BYTES = 17, 4, 4
HAS_SEQUENCE, HAS_SAFETY, EXTRA_BYTE_FLAGS = 0x01, 0x04, 0x70


class Tail(NamedTuple):
    """Offsets from its start."""

    utc: int
    microseconds: int
    size: int  # without the sequence number that may follow
    power_state: int | None = None


class Protocol(NamedTuple):
    names: dict[int, str]  # by the number of channels
    height_deg: float  # of the view, about
    header_bytes: int
    channel_bytes: int
    tail: Tail
    has_crc: bool = False


PROTOCOLS = {  # by the four bytes with which a packet starts
    b"\xee\xff\x01\x04": Protocol({128: "Pandar128 or OT128"}, 40, 12, 3, Tail(15, 21, 26, 11), True),
    b"\xee\xff\x03\x01": Protocol({64: "QT64"}, 104, 12, 4, Tail(18, 12, 24)),
    b"\xee\xff\x03\x02": Protocol({128: "QT128"}, 105, 12, 4, Tail(15, 21, 26), True),
    b"\xee\xff\x06\x01": Protocol({16: "XT16", 32: "XT32"}, 35, 12, 4, Tail(13, 19, 24)),
    b"\xee\xff\x40\x06": Protocol({64: "Pandar64"}, 40, 8, 3, Tail(16, 10, 22)),
}
PANDAR40 = Protocol({40: "Pandar40P"}, 40, 0, 3, Tail(16, 10, 22))  # no header: each block starts with FF EE
OTHERS = {
    b"\x04\x01": "AT128",
    b"\x04\x03": "AT128",
    b"\x04\x07": "ATX",
    b"\x07\x01": "FT120",
    b"\x07\x02": "FT120",
    b"\x01\x03": "Pandar128 with old firmware",
}


class Layout(NamedTuple):
    """Of the packets of one sensor in one mode."""

    name: str
    protocol: Protocol
    channels: int
    blocks: int
    first_azimuth: int  # offsets in bytes
    block_bytes: int
    channel_bytes: int
    safety: int | None
    tail: int
    unit_m: float


def layout_of(packet: U8) -> Layout | None:
    """None if it is no whole packet of a known model."""
    head = packet[:12].tolist()
    if len(packet) in (1262, 1266) and head[:2] == [0xFF, 0xEE] == packet[124:126].tolist():
        return Layout("Hesai Pandar40P", PANDAR40, 40, 10, 2, 124, 3, None, 1240, 0.004)
    if len(head) < 12 or not (protocol := PROTOCOLS.get(bytes(head[:4]))):
        return None
    is_long = protocol.header_bytes == 12
    channels, blocks, unit_mm, flags = (head[6], head[7], head[9], head[11]) if is_long else (head[2], head[3], 4, 0)
    extra_bytes = (flags & EXTRA_BYTE_FLAGS).bit_count() if protocol.channel_bytes == 3 else 0
    channel_bytes = protocol.channel_bytes + extra_bytes
    block_bytes = 2 + channels * channel_bytes
    body_end = protocol.header_bytes + blocks * block_bytes + CRC_BYTES * protocol.has_crc
    safety = body_end if protocol.has_crc and flags & HAS_SAFETY else None
    tail = body_end + SAFETY_BYTES * (safety is not None)
    if channels not in protocol.names or not blocks or not unit_mm or len(packet) < tail + protocol.tail.size:
        return None
    if _is_jt128(bytes(head)):
        return None
    name = f"Hesai {protocol.names[channels]}"
    return Layout(
        name,
        protocol,
        channels,
        blocks,
        protocol.header_bytes,
        block_bytes,
        channel_bytes,
        safety,
        tail,
        unit_mm / 1000,
    )


def describe_unknown(packet: U8) -> str | None:
    head = packet[:5].tobytes()
    if len(head) < 5 or head[:2] != b"\xee\xff" or len(packet) < 100:
        return None
    model = "JT128" if _is_jt128(head) else OTHERS.get(head[2:4], "sensor")
    return f"a Hesai {model} (protocol {head[2]}.{head[3]}, {len(packet)} bytes a packet)"


def _is_jt128(head: bytes) -> bool:
    """It shares the Pandar128's protocol, but its geometry differs."""
    return head[2:4] == b"\x01\x04" and head[4] > 136


def parse_angles(text: str, layout: Layout) -> F64:
    """(2, channels): elevation and azimuth offset in radians. Headings and a checksum's line are passed over."""
    rows = {}
    for line in text.splitlines():
        cells = (
            re.split(r"[;\t]", line.replace(",", "."))
            if re.search(r"[;\t]", line)
            else re.split(r"\s*,\s*|\s+", line.strip())
        )
        cells = [cell for cell in (cell.strip(" \xa0\"'").replace("\u2212", "-") for cell in cells) if cell]
        if len(cells) > 1 and re.fullmatch(r"[0-9]{1,4}(\.0+)?", cells[0]):
            try:
                channel, elevation, azimuth = map(float, cells)
            except ValueError:
                raise InputError(f"the row {line[:40]!r} is not a channel, an elevation and an azimuth") from None
            if channel in rows or not (abs(elevation) < 90 and abs(azimuth) < 30):
                raise InputError(f"the row {line[:40]!r} repeats a channel, or is not in degrees")
            rows[channel] = elevation, azimuth
    if sorted(rows) != list(range(1, layout.channels + 1)):
        raise InputError(
            f"it has {len(rows)} rows of channel, elevation and azimuth, in that order, "
            f"and the sensor has the channels 1 to {layout.channels}"
        )
    angles_deg = np.array([rows[channel] for channel in sorted(rows)]).T
    if abs(math.log(max(np.ptp(angles_deg[0]), 1) / layout.protocol.height_deg)) > math.log(1.6):
        raise InputError(
            f"its view is {np.ptp(angles_deg[0]):.0f}° high, and the sensor's {layout.protocol.height_deg}°"
        )
    return np.radians(angles_deg)
