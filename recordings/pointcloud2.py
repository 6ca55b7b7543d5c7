"""`sensor_msgs/PointCloud2` to and from a `Cloud`, which is a view of the message."""

import functools
import math
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import zstandard

from ..stages.core.cloud import MAX_BYTES, MAX_POINTS, Cloud
from ..stages.core.errors import InputError
from .cdr import MAX_NAME_BYTES, Buffer, CdrWriter, MessageReader
from .fields import standard_names
from .source import library_reading

MAX_FIELDS = 256  # drivers publish about ten
_KIND = "sensor_msgs/PointCloud2"
_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8", 11: "b1"}
_DATATYPES: dict[str, int] = {code: datatype for datatype, code in _TYPES.items()}


class PointField(NamedTuple):
    name: str
    offset: int
    datatype: int
    elements: int = 1  # ROS calls it `count`


def check_size(points: int, size_bytes: int) -> None:
    """Refuse a frame by its header, before anything is allocated for it."""
    if points > MAX_POINTS or size_bytes > MAX_BYTES:
        size = f"{points:,} points" if points > MAX_POINTS else f"{size_bytes:,} bytes"
        raise InputError(
            f"a frame of {size} is over the limit of {MAX_POINTS:,} points and "
            f"{MAX_BYTES >> 20} MiB; give one sweep a frame, not a merged map"
        )


def cloud_from_fields(
    fields: Iterable[Mapping[str, Any] | PointField],
    data: Buffer,
    height: int,
    width: int,
    point_step: int,
    row_step: int | None = None,
    is_bigendian: bool = False,
    stamp: float | None = None,
    frame_id: str = "",
) -> Cloud:
    """A view of `data` as points. Only padded rows are copied. A field may be a map with PointField's ROS keys."""
    if not all(_is_size(size) for size in (height, width, point_step, 0 if row_step is None else row_step)):
        raise InputError("height, width, point_step and row_step must be whole numbers, not negative; check the sender")
    if not isinstance(data, Buffer):
        raise InputError(f"the cloud's data must be bytes, not {type(data).__name__}; check the sender")
    raw = np.frombuffer(data, np.uint8)
    check_size(height * width, max(raw.size, point_step))
    described = _point_fields(fields)
    if not described and height * width == 0 == raw.size:  # how drivers say that nothing came back
        return Cloud(np.empty(0, [(name, "f4") for name in "xyz"]), stamp, frame_id=frame_id)
    dtype = _point_dtype(described, point_step, bool(is_bigendian))
    row_bytes = width * point_step
    if raw.size != height * row_bytes:  # else row_step does not matter, and many drivers get it wrong
        if not row_step or row_step < row_bytes or raw.size != height * row_step or not raw.size:
            raise InputError(
                f"the cloud claims {height} × {width} points of {point_step} bytes but holds {raw.size:,} bytes; "
                "it is cut short, or the driver's header is wrong"
            )
        raw = np.ascontiguousarray(raw.reshape(height, row_step)[:, :row_bytes]).ravel()
    return Cloud(raw.view(dtype), stamp, frame_id=frame_id, height=height if raw.size else 1)


def cloud_from_cdr(message: Buffer) -> Cloud:
    """Decode a serialised ROS 2 message."""
    return decode_cloud(message, "cdr")


def peek_stamp(start: Buffer, encoding: str) -> float | None:
    """The stamp, from the first 24 bytes of a message."""
    return MessageReader(start, encoding, _KIND).stamp()


def cloud_to_cdr(cloud: Cloud) -> bytes:
    """Serialise as a ROS 2 message. It has no place for `speed_mps`."""
    return b"".join(cdr_parts(cloud))


def cdr_parts(cloud: Cloud) -> list[Buffer]:
    """The message in pieces, of which the large one is a view of the points."""
    fields, points = describe(cloud)
    height = cloud.height if cloud.height > 0 and len(points) % cloud.height == 0 else 1
    width = len(points) // height
    head = CdrWriter()
    head.put("iI", *divmod(stamp_ns(cloud.stamp), 10**9))
    head.put_text(cloud.frame_id)
    head.put("III", height, width, len(fields))
    for field in fields:
        head.put_text(field.name)
        head.put("IB", field.offset, field.datatype)
        head.put("I", field.elements)
    head.put("B", 0)  # little-endian
    head.put("III", points.itemsize, width * points.itemsize, points.nbytes)
    return [head.message(), points.view(np.uint8).data, b"\0"]  # not dense: NaN may occur


def describe(cloud: Cloud) -> tuple[list[PointField], np.ndarray]:
    """The cloud's fields, and its points, contiguous and little-endian, as those fields describe them."""
    points = cloud.points
    members = {name: points.dtype[name] for name in points.dtype.names or ()}
    portable = {
        name: np.dtype((f"<{kind.base.str[1:]}" if kind.base.str[1:] in _DATATYPES else "<f4", kind.shape))
        for name, kind in members.items()
        if kind.base.kind in "biuf"
    }
    if portable != members:
        points = points[list(portable)].astype(list(portable.items()))
    offsets: Any = points.dtype.fields
    fields = [
        PointField(name, offsets[name][1], _DATATYPES[kind.base.str[1:]], math.prod(kind.shape))
        for name, kind in portable.items()
    ]
    if not points.flags.c_contiguous:  # copied as whole records, which keeps the padding defined
        points = points.view(f"V{points.itemsize}").copy().view(points.dtype)
    return fields, points


def stamp_ns(stamp: float | None) -> int:
    """A stamp as ROS holds it: 0 if there is none, or if it does not fit."""
    if stamp is None or not 0 < stamp < 2**31 - 1:
        return 0
    return int(stamp) * 10**9 + round(stamp % 1 * 1e9)


def decode_cloud(message: Buffer, encoding: str, compressed: bool = False) -> Cloud:
    """With `compressed`, the message is point_cloud_transport's, which packs the data and names its format."""
    reader = MessageReader(message, encoding, _KIND)
    stamp = reader.stamp()
    frame_id = reader.text()
    height = reader.number("I")
    width = reader.number("I")
    fields = [_read_field(reader) for _ in range(reader.structs(MAX_FIELDS))]
    is_bigendian = bool(reader.number("B"))
    point_step = reader.number("I")
    row_step = reader.number("I")
    data: Buffer = reader.take(reader.number("I", MAX_BYTES))
    if compressed:
        reader.number("B")
        check_size(height * width, size := height * max(row_step, width * point_step))
        data = _decompressed(data, reader.text(), size)
    return cloud_from_fields(fields, data, height, width, point_step, row_step, is_bigendian, stamp, frame_id)


def _read_field(reader: MessageReader) -> PointField:
    reader.begin_struct()
    return PointField(reader.text(), reader.number("I"), reader.number("B"), reader.number("I"))


def _decompressed(data: Buffer, method: str, size: int) -> bytes:
    with library_reading(f"its {method[:20]} data"):
        if method == "zstd":
            return zstandard.ZstdDecompressor().stream_reader(bytes(data)).read(size + 1)
        if method == "zlib":
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(data, size + 1)  # with either header
    raise InputError(f"its points are packed as {method[:20]!r}; record them plain, or with zstd or zlib")


def _is_size(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**32


def _point_fields(fields: Iterable[Mapping[str, Any] | PointField]) -> tuple[PointField, ...]:
    if not isinstance(fields, list | tuple) or len(fields) > MAX_FIELDS:
        raise InputError(f"the cloud's fields must be a list of at most {MAX_FIELDS}; check the sender")
    found: list[Any] = [
        PointField(item.get("name"), item.get("offset"), item.get("datatype"), item.get("count", 1))  # type: ignore[arg-type]
        if isinstance(item, Mapping)
        else item
        for item in fields
    ]
    for field in found:
        named = isinstance(field, PointField) and isinstance(field.name, str) and len(field.name) <= MAX_NAME_BYTES
        if not named or not all(map(_is_size, field[1:])):
            raise InputError("each field needs a name, and whole numbers for offset and datatype; check the sender")
    return tuple(found)


@functools.lru_cache(maxsize=16)
def _point_dtype(fields: tuple[PointField, ...], point_step: int, is_bigendian: bool) -> np.dtype:
    names = []
    formats = []
    offsets = []
    for name, field in zip(standard_names([field.name for field in fields]), fields, strict=True):
        if name is None:
            continue
        if field.datatype not in _TYPES:
            raise InputError(f"field {field.name[:40]!r} has the unknown datatype {field.datatype}; check the driver")
        kind = np.dtype((">" if is_bigendian else "<") + _TYPES[field.datatype])
        elements = max(field.elements, 1)  # some drivers leave it 0
        if field.offset + elements * kind.itemsize > point_step:
            raise InputError(f"field {field.name[:40]!r} lies outside the {point_step}-byte point; check the driver")
        if elements > 1 and name in ("x", "y", "z"):
            raise InputError(f"field {name!r} holds {elements} values a point, not one; check the driver")
        names.append(name)
        formats.append(kind if elements == 1 or name in ("intensity", "ring") else (kind, (elements,)))
        offsets.append(field.offset)
    dtype = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": point_step})
    Cloud(np.empty(0, dtype))  # refuses one without x, y and z
    spans = sorted((offsets[names.index(name)], dtype[name].itemsize) for name in "xyz")
    if any(spans[k][0] + spans[k][1] > spans[k + 1][0] for k in range(2)):
        raise InputError("the fields x, y and z overlap; check the offsets that the driver gives")
    return dtype
