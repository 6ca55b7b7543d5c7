"""Hesai's models, each with its own packet layout, states and distance codes.

Model                             Fault                              Degraded        Blocked ray
Pandar128, OT128                  safety state 0, 6, 7; shut down    states 2 to 5   distance code 1
QT128                             safety state 6 or 7                states 2 to 5   distance code 1
XT16, XT32, Pandar64, Pandar40P                                      too hot

The distance codes are those that Nebula gives for the OT128. For the Pandar128 and the QT128 they are unverified, and
so are the axes of the Pandar128's and OT128's IMU.
"""

from collections.abc import Mapping
from typing import NamedTuple

from ...stages.core.arrays import U8
from ...stages.core.cloud import SENSOR_DEGRADED, SENSOR_FAULT
from .sensor import ON_THE_WINDOW_M

SAFETY_BYTES = 17
CRC_BYTES = 4
SEQUENCE_BYTES = 4
IMU_BYTES = 22
# Flags in the header's last byte.
HAS_SEQUENCE = 0x01
HAS_IMU = 0x02
HAS_SAFETY = 0x04
EXTRA_BYTE_FLAGS = 0x70
# The fifth byte tells the models of protocol 1.4 apart. These are its lowest values for each.
FIRST_OT128 = 128
FIRST_JT128 = 137


class Tail(NamedTuple):
    """Where a packet's tail has its fields, in bytes from the tail's start."""

    rpm: int
    utc: int
    microseconds: int
    size: int  # without the sequence number that may follow


class Flag(NamedTuple):
    """A byte of the tail that is 1 while the sensor is in that state."""

    at: int
    state: str


class Model(NamedTuple):
    name: str
    channels: int
    height_deg: float  # the approximate vertical field of view
    header_bytes: int
    channel_bytes: int
    tail: Tail
    flag: Flag | None = None
    safety_states: Mapping[int, str | None] | None = None  # any other is a fault; None if it has no such block
    codes_m: tuple[float, ...] = (0.0,)  # the lowest distances are codes, and stand for these ranges; 0 is no return
    blocked_code: int = -1  # the one that says that the window is blocked
    has_firing_modes: bool = False  # its tail says in which of several patterns each block was fired


_LONG_TAIL = Tail(rpm=13, utc=15, microseconds=21, size=26)
_XT_TAIL = Tail(rpm=11, utc=13, microseconds=19, size=24)
_PANDAR_TAIL = Tail(rpm=8, utc=16, microseconds=10, size=22)
_DEGRADED = dict.fromkeys((2, 3, 4, 5), SENSOR_DEGRADED)  # warning, about to degrade, degraded, about to shut down

PANDAR128 = Model(
    "Pandar128",
    channels=128,
    height_deg=40,
    header_bytes=12,
    channel_bytes=3,
    tail=_LONG_TAIL,
    flag=Flag(11, SENSOR_FAULT),  # shut down
    safety_states={1: None, **_DEGRADED},  # 0 is starting, and 6 shut down
    codes_m=(0.0, ON_THE_WINDOW_M, ON_THE_WINDOW_M, 0.0),  # not fired; within 0.3 m; too near for this channel; no echo
    blocked_code=1,
    has_firing_modes=True,
)
OT128 = PANDAR128._replace(name="OT128")  # its manual adds state 7, standby, which is a fault too
QT128 = Model(
    "QT128",
    channels=128,
    height_deg=105,
    header_bytes=12,
    channel_bytes=4,
    tail=_LONG_TAIL,
    safety_states={0: None, 1: None, **_DEGRADED},  # its manual calls 0 starting, but a healthy unit sends it always
    codes_m=(0.0, ON_THE_WINDOW_M, 0.0, 0.0),
    blocked_code=1,
)
QT64 = Model("QT64", 64, 104, 12, 4, Tail(rpm=10, utc=18, microseconds=12, size=24))
# The flag of these says that the sensor is too hot, and shuts down within a minute.
XT16 = Model("XT16", 16, 35, 12, 4, _XT_TAIL, Flag(9, SENSOR_DEGRADED))
XT32 = Model("XT32", 32, 35, 12, 4, _XT_TAIL, Flag(9, SENSOR_DEGRADED))
PANDAR64 = Model("Pandar64", 64, 40, 8, 3, _PANDAR_TAIL, Flag(5, SENSOR_DEGRADED))
PANDAR40 = Model("Pandar40P", 40, 40, 0, 3, _PANDAR_TAIL, Flag(5, SENSOR_DEGRADED))  # each block starts with FF EE

MODELS = {  # by the four bytes with which a packet starts
    b"\xee\xff\x01\x04": [PANDAR128],
    b"\xee\xff\x03\x01": [QT64],
    b"\xee\xff\x03\x02": [QT128],
    b"\xee\xff\x06\x01": [XT16, XT32],
    b"\xee\xff\x40\x06": [PANDAR64],
}
OTHERS = {
    b"\x04\x01": "AT128",
    b"\x04\x03": "AT128",
    b"\x04\x07": "ATX",
    b"\x07\x01": "FT120",
    b"\x07\x02": "FT120",
    b"\x01\x03": "Pandar128 with old firmware",
}


class Layout(NamedTuple):
    """How one sensor's packets are laid out in one mode.

    Places are offsets in bytes, and None for a part that is not sent.
    """

    model: Model
    blocks: int
    first_azimuth: int
    block_bytes: int
    channel_bytes: int
    unit_m: float
    tail: int
    sequence: int | None
    safety: int | None = None
    imu: int | None = None
    tail_crc: int | None = None


def layout_of(packet: U8) -> Layout | None:
    """None if it is no whole packet of a known model."""
    head = packet[:12].tobytes()
    if len(packet) in (1262, 1266) and head[:2] == b"\xff\xee" == packet[124:126].tobytes():
        return Layout(PANDAR40, 10, 2, 124, 3, 0.004, tail=1240, sequence=1262 if len(packet) == 1266 else None)
    if len(head) < 12 or head[:4] not in MODELS or _is_jt128(head):
        return None
    if MODELS[head[:4]] == [PANDAR64]:
        channels = head[2]
        blocks = head[3]
        unit_mm = 4
        flags = HAS_SEQUENCE
    else:
        channels = head[6]
        blocks = head[7]
        unit_mm = head[9]
        flags = head[11]
    model = next((model for model in MODELS[head[:4]] if model.channels == channels), None)
    if not (model and blocks and unit_mm):
        return None
    model = OT128 if model is PANDAR128 and head[4] >= FIRST_OT128 else model
    layout = _lay_out(model, blocks, unit_mm / 1000, flags, len(packet))
    return layout if len(packet) >= layout.tail + model.tail.size else None


def _lay_out(model: Model, blocks: int, unit_m: float, flags: int, size: int) -> Layout:
    """The models that can send a safety block also send CRCs, and have flags for the parts after the tail."""
    has_crcs = model.safety_states is not None
    extra_bytes = (flags & EXTRA_BYTE_FLAGS).bit_count() if model.channel_bytes == 3 else 0
    channel_bytes = model.channel_bytes + extra_bytes
    block_bytes = 2 + model.channels * channel_bytes
    end = model.header_bytes + blocks * block_bytes + CRC_BYTES * has_crcs

    def place(part_bytes: int, is_sent: object) -> int | None:
        nonlocal end
        start = end
        end += part_bytes if is_sent else 0
        return start if is_sent and end <= size else None

    safety = place(SAFETY_BYTES, has_crcs and flags & HAS_SAFETY)
    tail = end
    end += model.tail.size
    sequence = place(SEQUENCE_BYTES, flags & HAS_SEQUENCE)
    imu = place(IMU_BYTES, has_crcs and flags & HAS_IMU)
    tail_crc = place(CRC_BYTES, has_crcs)
    return Layout(
        model, blocks, model.header_bytes, block_bytes, channel_bytes, unit_m, tail, sequence, safety, imu, tail_crc
    )


def describe_unknown(packet: U8) -> str | None:
    head = packet[:5].tobytes()
    if len(head) < 5 or head[:2] != b"\xee\xff" or len(packet) < 100:
        return None
    model = "JT128" if _is_jt128(head) else OTHERS.get(head[2:4], "sensor")
    return f"a Hesai {model} (protocol {head[2]}.{head[3]}, {len(packet)} bytes a packet)"


def _is_jt128(head: bytes) -> bool:
    """It shares the Pandar128's protocol, but its geometry differs."""
    return head[2:4] == b"\x01\x04" and head[4] >= FIRST_JT128
