"""The kinds of message that hold a cloud."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ...stages.core.cloud import MAX_POINTS, Cloud
from ...stages.core.errors import InputError
from ..cdr import Buffer, MessageReader
from ..pointcloud2 import PointField, cloud_from_fields, decode_cloud
from ..source import library_reading

FOXGLOVE_TYPE = "foxglove.PointCloud"
_FOXGLOVE_TO_ROS = {1: 2, 2: 1, 3: 4, 4: 3, 5: 6, 6: 5, 7: 7, 8: 8}  # it lists the unsigned types first
_LIVOX_POINT = [("offset_time", "u4"), *((n, "f4") for n in "xyz"), *((n, "u1") for n in ("intensity", "tag", "line"))]


def cloud_decoder(message_type: str) -> Callable[[Buffer, str], Cloud] | None:
    """The function that decodes this type from a message and its encoding. None if the type holds no cloud."""
    package, name = type_name(message_type)
    if (package, name) == ("sensor_msgs", "PointCloud2"):
        return decode_cloud
    if name == "CompressedPointCloud2":
        return partial(decode_cloud, compressed=True)
    if package.startswith("livox") and name == "CustomMsg":
        return _from_livox
    return _from_foxglove if message_type == FOXGLOVE_TYPE else None


def type_name(message_type: str) -> tuple[str, str]:
    """The package and the name, however ROS 1, ROS 2 and DDS join them."""
    parts = message_type.replace("::", "/").split("/")
    return parts[0], parts[-1]


def _from_livox(message: Buffer, encoding: str) -> Cloud:
    reader = MessageReader(message, encoding, "Livox CustomMsg")
    stamp = reader.stamp()
    frame_id = reader.text()
    reader.number("Q")  # the time base, then the count, the sensor's id and three spare bytes
    reader.take(8)
    count = reader.structs(MAX_POINTS)
    point = np.dtype([("size", "u4")] * reader.is_delimited + _LIVOX_POINT).newbyteorder(reader.byte_order)  # type: ignore[arg-type]
    step = point.itemsize + (not reader.is_ros1)  # CDR pads every point but the last
    data = reader.take(max(count * step - (not reader.is_ros1), 0))
    return Cloud(np.ndarray(count, point, data, 0, (step,)).copy(), stamp, frame_id=frame_id)


def _from_foxglove(message: Buffer, encoding: str) -> Cloud:
    from foxglove_schemas_protobuf.PointCloud_pb2 import PointCloud

    if encoding != "protobuf":
        raise InputError(f"it is encoded as {encoding[:20]!r}; write {FOXGLOVE_TYPE} as protobuf")
    with library_reading("the message"):
        cloud = PointCloud.FromString(bytes(message))
    fields = [PointField(field.name, field.offset, _FOXGLOVE_TO_ROS.get(field.type, 0)) for field in cloud.fields]
    data = cloud.data
    step = cloud.point_stride
    stamp = cloud.timestamp.seconds + cloud.timestamp.nanos / 1e9
    return cloud_from_fields(
        fields, data, 1, len(data) // max(step, 1), step, stamp=stamp or None, frame_id=cloud.frame_id
    )
