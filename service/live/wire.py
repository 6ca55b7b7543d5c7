"""One frame as one message: a msgpack map, or a serialised ROS 2 PointCloud2. docs/stream.md describes both."""

from dataclasses import dataclass, replace
from typing import Any

import msgpack
import numpy as np

from ...recordings.pointcloud2 import cloud_from_cdr, cloud_from_fields, describe
from ...stages.core.cloud import Cloud
from ...stages.core.errors import InputError

SCHEMA = 1
HEADER_BYTES = 2**16  # for all keys but `data`; a real header is a few hundred bytes
HEADER_LIMITS: dict[str, Any] = {"max_array_len": 1024, "max_map_len": 1024}  # msgpack allocates what is claimed
LAST_STAMP_S = 2**32  # the year 2106; a stamp in milli- or nanoseconds is far beyond it
FASTEST_MPS = 170.0  # no train has gone faster
REQUIRED = ("height", "width", "point_step", "fields", "data")
BIN_LENGTH_BYTES = {0xC4: 1, 0xC5: 2, 0xC6: 4}  # by msgpack's type marker
NIL = b"\xc0"


@dataclass(frozen=True, slots=True)
class Frame:
    cloud: Cloud
    arrived_at: float  # on the monotonic clock
    seq: int | None = None
    odometer_fault: str | None = None  # why the message's speed was left out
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
    seq, stamp, speed = keys.get("seq"), keys.get("stamp"), keys.get("speed_mps")
    if seq is not None and (type(seq) is not int or seq < 0):
        raise InputError("seq is not a whole number from 0 up; check the sender")
    if stamp is not None and not _is_within(stamp, 0, LAST_STAMP_S):
        raise InputError("stamp is not a time in seconds; check the sender's clock and units")
    odometer_fault = None
    if speed is not None and not _is_within(speed, -FASTEST_MPS, FASTEST_MPS):
        speed, odometer_fault = None, f"speed_mps is {speed!r:.20}, which is no train's speed in metres a second"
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
        speed_mps=None if speed is None else float(speed),
    )
    return Frame(replace(cloud, received_at=arrived_at), arrived_at, seq, odometer_fault)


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
        "fields": [dict(zip(("name", "offset", "datatype", "count"), field, strict=True)) for field in fields],
    } | ({} if cloud.speed_mps is None else {"speed_mps": cloud.speed_mps})
    # The points are joined on behind, because msgpack would copy them twice.
    packed = msgpack.Packer().pack(header | {"data": None}).removesuffix(NIL)
    return b"".join((packed, b"\xc6", points.nbytes.to_bytes(4), points.view(np.uint8).data))


def _unpack(message: memoryview) -> dict[str, Any]:
    """Unpack all but the points, which msgpack would copy."""
    try:
        marker_at, start, end = _find_data(message)
        if end > len(message):
            raise InputError("the message ends before its data does; it is cut short")
        if len(message) - end > HEADER_BYTES:
            raise InputError(f"over {HEADER_BYTES:,} bytes follow the message's data; send one frame a message")
        keys = msgpack.unpackb(b"".join((message[:marker_at], NIL, message[end:])), **HEADER_LIMITS)
    except InputError:
        raise
    except (msgpack.UnpackException, ValueError, TypeError, IndexError, OverflowError) as error:
        raise InputError(
            f"the message is neither a CDR PointCloud2 nor a whole msgpack map ({type(error).__name__}); "
            "it is cut short, corrupt, or from another stream"
        ) from error
    return keys | {"data": message[start:end]}


def _find_data(message: memoryview) -> tuple[int, int, int]:
    """Where the value of `data` stands: its type marker, its first byte, and its end."""
    header = msgpack.Unpacker(max_buffer_size=HEADER_BYTES, **HEADER_LIMITS)
    header.feed(message[:HEADER_BYTES])
    for _ in range(header.read_map_header()):
        if header.unpack() != "data":
            header.skip()
            continue
        marker_at = header.tell()
        if message[marker_at] not in BIN_LENGTH_BYTES:
            raise InputError("the message's data is not msgpack's bin type; pack the points as bytes")
        start = marker_at + 1 + BIN_LENGTH_BYTES[message[marker_at]]
        return marker_at, start, start + int.from_bytes(message[marker_at + 1 : start])
    raise InputError(f"the message lacks data; send {', '.join(REQUIRED)}")


def _is_within(value: Any, low: float, high: float) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high
