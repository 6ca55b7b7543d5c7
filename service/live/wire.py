"""One frame as one message: a msgpack map, or a serialised ROS 2 PointCloud2. docs/stream.md describes both."""

import math
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any

import msgpack
import numpy as np

from ...recordings.bags.storage import Span
from ...recordings.messages import SIDE_FIELDS
from ...recordings.pointcloud2 import cloud_from_cdr, cloud_from_fields, describe
from ...stages.core.cloud import SENSOR_FAULT, SENSOR_STATES, Cloud
from ...stages.core.errors import InputError

SCHEMA = 1
HEADER_BYTES = 2**22  # for all keys but `data`; a real header is a few hundred bytes
HEADER_LIMITS: dict[str, Any] = {"max_array_len": 1024, "max_map_len": 1024}  # msgpack allocates what is claimed
READ_BYTES = 4096
LAST_STAMP_S = 2**32  # the year 2106; a stamp in milli- or nanoseconds is far beyond it
FASTEST_MPS = 170.0  # no train has gone faster
REQUIRED = ("height", "width", "point_step", "fields", "data")
OPTIONAL = ("schema", "seq", "stamp", "row_step", "is_bigendian", "frame_id", *SIDE_FIELDS)
BIN_LENGTH_BYTES = {0xC4: 1, 0xC5: 2, 0xC6: 4}  # the size of a `bin`'s length field, by msgpack's type marker
NIL = b"\xc0"


@dataclass(frozen=True, slots=True)
class Frame:
    cloud: Cloud
    arrived_at: float  # on the monotonic clock
    seq: int | None = None
    faults: dict[str, str] = field(default_factory=dict)  # of keys that were not understood: the log's event, and why
    late_s: float = 0.0  # how long it was held up on its way, beyond the usual


def decode_frame(message: memoryview, arrived_at: float) -> Frame:
    """The cloud is a view of the message. Raises `InputError`."""
    if message[:1] == b"\0":  # CDR starts so, and no msgpack map does
        return Frame(replace(cloud_from_cdr(message), received_at=arrived_at), arrived_at)
    keys = _unpack(message)
    if keys.get("schema", SCHEMA) != SCHEMA:
        raise InputError(f"the message's schema is {keys['schema']!r:.20}; send schema {SCHEMA}")
    if missing := [name for name in REQUIRED if name not in keys]:
        raise InputError(f"the message lacks {', '.join(missing)}; send {', '.join(REQUIRED)}")
    seq = keys.get("seq")
    stamp = keys.get("stamp")
    if seq is not None and (type(seq) is not int or seq < 0):
        raise InputError("seq is not a whole number from 0 up; check the sender")
    if stamp is not None and not _is_within(stamp, 0, LAST_STAMP_S):
        raise InputError("stamp is not a time in seconds; check the sender's clock and units")
    cloud = cloud_from_fields(
        keys["fields"],
        keys["data"],
        keys["height"],
        keys["width"],
        keys["point_step"],
        keys.get("row_step"),
        bool(keys.get("is_bigendian")),
        stamp=None if stamp is None else float(stamp),
        frame_id=keys["frame_id"] if isinstance(keys.get("frame_id"), str) else "",
    )
    values, faults = _vehicle_values(keys)
    return Frame(replace(cloud, received_at=arrived_at, **values), arrived_at, seq, faults)


def _vehicle_values(keys: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The `Cloud`'s fields for the keys that were sent, and the faults among them. A bad one never costs the frame.

    A gradient, deceleration or IMU reading that is no number becomes NaN. The pipeline warns of that as of any other
    absurd value, and uses the safer one.
    """
    values: dict[str, Any] = {}
    faults: dict[str, str] = {}
    for name in SIDE_FIELDS:
        match name, keys.get(name):
            case (_, None) | ("sensor_state", ""):
                pass
            case "speed_mps", speed if _is_within(speed, -FASTEST_MPS, FASTEST_MPS):
                values[name] = float(speed)
            case "speed_mps", speed:
                faults["odometer_ignored"] = f"speed_mps is {speed!r:.20}, which is no train's speed in metres a second"
            case "yaw_rate_dps", rate:
                values[name] = rate if _is_within(rate, -360, 360) else None
            case "route", route:
                values[name] = str(route)[:200]
            case "sensor_state", state if state in SENSOR_STATES:
                values[name] = state
            case "sensor_state", state:
                values[name] = SENSOR_FAULT
                faults["sensor_state_unknown"] = (
                    f"sensor_state is {state!r:.40}, which counts as a fault; "
                    f"send one of {', '.join(SENSOR_STATES)}, or leave the key out while the sensor is healthy"
                )
            case "imu_mps2", reading:
                is_vector = isinstance(reading, list) and len(reading) == 3
                values[name] = tuple(map(_number, reading if is_vector else [None] * 3))
            case _, number:
                values[name] = _number(number)
    return values, faults


def _number(value: Any) -> float:
    return float(value) if _is_within(value, -math.inf, math.inf) else math.nan


def encode_frame(cloud: Cloud, seq: int) -> bytes:
    fields, points = describe(cloud)
    height = cloud.height if cloud.height > 0 and len(points) % cloud.height == 0 else 1
    header = {
        "schema": SCHEMA,
        "seq": seq,
        "stamp": cloud.stamp if _is_within(cloud.stamp, 0, LAST_STAMP_S) else None,
        "frame_id": cloud.frame_id,
        "height": height,
        "width": len(points) // height,
        "point_step": points.itemsize,
        "fields": [dict(zip(("name", "offset", "datatype", "count"), one, strict=True)) for one in fields],
    } | {name: value for name in SIDE_FIELDS if (value := getattr(cloud, name)) is not None}
    # The points are joined on behind, because msgpack would copy them twice.
    packed = msgpack.Packer(default=np.generic.item).pack(header | {"data": None}).removesuffix(NIL)
    return b"".join((packed, b"\xc6", points.nbytes.to_bytes(4), points.view(np.uint8).data))


def _unpack(message: memoryview) -> dict[str, Any]:
    """The keys that mean something. Others are stepped over unread, and the points are not copied."""
    keys: dict[str, Any] = {}
    try:
        unpacker = _unpacker(message[:HEADER_BYTES])
        start = 0
        for _ in range(unpacker.read_map_header()):
            key = unpacker.unpack()
            if key == "data" and key not in keys:
                keys[key], start = _data_at(message, unpacker.tell())
                unpacker = _unpacker(message[start : start + HEADER_BYTES])
            elif key in REQUIRED + OPTIONAL and key != "data":
                keys[key] = unpacker.unpack()
            else:
                unpacker.skip()
        if start + unpacker.tell() < len(message):
            raise InputError("more bytes follow the message's map; send one frame a message")
    except InputError:
        raise
    except (msgpack.UnpackException, ValueError, TypeError, IndexError, OverflowError) as error:
        raise InputError(
            f"the message is neither a CDR PointCloud2 nor a whole msgpack map ({type(error).__name__}); "
            f"it is cut short, corrupt, from another stream, or has over {HEADER_BYTES >> 20} MiB of other keys"
        ) from error
    return keys


def _unpacker(part: memoryview) -> msgpack.Unpacker:
    span = Span(part)
    stream = SimpleNamespace(read=lambda size: bytes(span.read(size)))
    return msgpack.Unpacker(stream, read_size=READ_BYTES, max_buffer_size=HEADER_BYTES, **HEADER_LIMITS)


def _data_at(message: memoryview, marker_at: int) -> tuple[memoryview, int]:
    """The points, and where they end."""
    if message[marker_at] not in BIN_LENGTH_BYTES:
        raise InputError("the message's data is not msgpack's bin type; pack the points as bytes")
    start = marker_at + 1 + BIN_LENGTH_BYTES[message[marker_at]]
    end = start + int.from_bytes(message[marker_at + 1 : start])
    if end > len(message):
        raise InputError("the message ends before its data does; it is cut short")
    return message[start:end], end


def _is_within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high
