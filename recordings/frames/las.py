"""LAS and LAZ, in the sensor's own frame."""

import io
import struct
from pathlib import Path

import laspy
import numpy as np

from ...stages.cloud import Cloud
from ...stages.errors import InputError
from ..coordinates import coordinates_fault
from ..pointcloud2 import check_size
from ..source import library_reading
from .points import cloud_from_columns, cut_short, read_bytes

_RECORDS_AT = struct.Struct("<96xII")  # where the points start, and how many records of metadata come first
_RECORD_HEAD_BYTES = 54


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
    with library_reading("its data"), np.errstate(all="ignore"):
        content = io.BytesIO(read_bytes(path))
        points = laspy.open(content, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False).read_points(count)
        if len(points) < count:
            raise InputError(cut_short(len(points), count))
        known = {"intensity", "gps_time", *header.point_format.extra_dimension_names}
        names = ["x", "y", "z", *(name for name in header.point_format.dimension_names if name in known)]
        return cloud_from_columns(names, [np.asarray(points[name]) for name in names])
