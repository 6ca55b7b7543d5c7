"""The vertices of a PLY file."""

import io
import re
from pathlib import Path

from plyfile import PlyData, PlyListProperty

from ...stages.core.cloud import Cloud
from ...stages.core.errors import InputError
from ..pointcloud2 import check_size
from ..source import library_reading
from .points import (
    MAX_HEADER_BYTES,
    ascii_table,
    binary_records,
    check_lines,
    cloud_from_columns,
    cloud_from_records,
    read_bytes,
)

_END = re.compile(rb"end_header[ \t]*(\r\n|\n|\r)")
_ELEMENT = re.compile(rb"^(element\s+\S+\s+)(\d{1,20})$", re.M)


def read_ply(path: Path) -> Cloud:
    content = read_bytes(path)
    if not (end := _END.search(content[:MAX_HEADER_BYTES])):
        raise InputError("its PLY header has no end, so it is cut short or not a PLY file; export it again")
    lines = [line.strip() for line in content[: end.end()].removeprefix(b"\xef\xbb\xbf").splitlines()]
    header = b"".join(line + b"\n" for line in lines if line and not line.startswith((b"comment", b"obj_info")))
    body = memoryview(content)[end.end() :]
    counts = [int(count) for _, count in _ELEMENT.findall(header)]
    if len(counts) != len(re.findall(rb"^element", header, re.M)):
        raise InputError("an element in its header has no count; export it again")

    # plyfile parses text value by value, and reads every face. So first it is given the header alone.
    with library_reading("its PLY header"):
        ply = PlyData.read(io.BytesIO(_ELEMENT.sub(rb"\g<1>0", header)))
    if "vertex" not in ply:
        raise InputError("it has no `vertex` element; export the points as vertices")
    vertex = ply["vertex"]
    dtype = vertex.dtype(ply.byte_order)
    names = [item.name for item in vertex.properties]
    cloud_from_records(vertex.data)  # refuses one without x, y and z
    if ply.elements[0] is not vertex or any(isinstance(item, PlyListProperty) for item in vertex.properties):
        check_size(sum(counts), len(body))
        with library_reading("its data"):
            return cloud_from_records(PlyData.read(io.BytesIO(header + body))["vertex"].data)
    check_size(counts[0], counts[0] * dtype.itemsize)
    only_vertices = not any(counts[1:])
    if ply.text:
        rows = [line for line in check_lines(bytes(body)).splitlines() if line.strip()]
        table = ascii_table(rows if only_vertices else rows[: counts[0]], counts[0], len(names))
        return cloud_from_columns(names, list(table.T))
    if only_vertices and bytes(body[counts[0] * dtype.itemsize :]).strip(b"\0\r\n"):
        raise InputError(f"it holds more than the {counts[0]:,} points in its header; export it again")
    return cloud_from_records(binary_records(body, dtype, counts[0]))
