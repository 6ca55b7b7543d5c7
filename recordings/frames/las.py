"""LAS and LAZ, in the sensor's own frame."""

import io
import struct
from pathlib import Path

import laspy
import lazrs
import numpy as np

from ...stages.core.cloud import Cloud
from ...stages.core.errors import InputError
from ..coordinates import coordinates_fault
from ..pointcloud2 import check_size
from ..source import library_reading
from .points import cloud_from_columns, cut_short, read_bytes

_RECORDS_AT = struct.Struct("<96xII")  # where the points start, and how many records of metadata come first
_RECORD_HEAD_BYTES = 54
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}  # of a compressed chunk, by point format


def read_las(path: Path) -> Cloud:
    with path.open("rb") as file, library_reading("its LAS header"):
        points_at, records = _RECORDS_AT.unpack(file.read(_RECORDS_AT.size))
        if not records * _RECORD_HEAD_BYTES <= points_at <= path.stat().st_size:  # laspy would believe them
            raise InputError("its LAS header is corrupt or cut short; copy or export it again")
        file.seek(0)
        header = laspy.LasHeader.read_from(file)
    count = header.point_count
    try:
        check_size(count, count * header.point_format.size)
    except InputError as error:  # most often a survey, which is the more useful thing to say
        raise InputError(coordinates_fault(np.array([header.mins, header.maxs])) or str(error)) from error
    content = read_bytes(path)
    with library_reading("its data"), np.errstate(all="ignore"):
        if header.are_points_compressed and count:
            _check_chunks(header, content)
        try:
            reader = laspy.LasReader(io.BytesIO(content), laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False)
            points = reader.read_points(count)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in lazrs is not an Exception
            raise ValueError(error) from error
        if len(points) < count:
            raise InputError(cut_short(len(points), count))
        known = {"intensity", "gps_time", *header.point_format.extra_dimension_names}
        names = ["x", "y", "z", *(name for name in header.point_format.dimension_names if name in known)]
        kept = ~np.asarray(points["withheld"], bool)  # LAS marks deleted points so
        return cloud_from_columns(names, [np.asarray(points[name])[kept] for name in names])


def _check_chunks(header: laspy.LasHeader, content: bytes) -> None:
    """lazrs allocates whatever these sizes claim, and aborts the process if it cannot."""
    point = header.point_format
    (table_at,) = struct.unpack_from("<q", content, header.offset_to_point_data)
    if table_at == -1:  # written as a stream, with the place at the very end
        (table_at,) = struct.unpack("<q", content[-8:])
    if (
        not 0 < table_at <= len(content) - 8
        or struct.unpack_from("<4xI", content, table_at)[0] > header.point_count + 1
    ):
        raise ValueError("no table of chunks")
    packing = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data_bytes())  # type: ignore[attr-defined]
    if packing.item_size() != point.size:
        raise ValueError("two sizes for a point")
    if point.id in _LAYERS:  # each chunk is one plain point, a count, the sizes of its layers, and the layers
        sizes = struct.Struct(f"<{point.size + 4}x{_LAYERS[point.id] + point.num_extra_bytes}I")
        at = header.offset_to_point_data + 8
        while at + sizes.size <= table_at:
            at += sizes.size + sum(sizes.unpack_from(content, at))
        if at > table_at:
            raise ValueError("a chunk larger than the file")
