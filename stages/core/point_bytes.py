"""A cloud as bytes that compiled code can read where they lie."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import U8
from .scan_layout import AXES
from .settings import Forward

COORDINATE = np.dtype("<f4")
INTENSITY_BYTES = {np.dtype("u1"): 1, np.dtype("<u2"): 2, np.dtype("<f4"): 4}
PACKED = np.dtype([(name, COORDINATE) for name in ("x", "y", "z", "intensity")])


class PointFormat(NamedTuple):
    """Offsets in bytes. Coordinates are little-endian float32, aligned or not."""

    step: int
    ahead: int
    left: int
    up: int
    intensity: int
    intensity_bytes: int  # 4: float32; 2 or 1: unsigned; 0: there is none


def packed(points: NDArray[np.void]) -> NDArray[np.void]:
    """A copy that holds only the coordinates and the intensity, as float32."""
    copy = np.zeros(points.shape, PACKED)
    has_intensity = "intensity" in (points.dtype.names or ()) and points.dtype["intensity"].kind in "iufb"
    with np.errstate(all="ignore"):  # a float64 beyond float32 becomes infinity, which is no return
        for name in ("x", "y", "z", "intensity") if has_intensity else "xyz":
            copy[name] = points[name]
    return copy


def point_bytes(points: NDArray[np.void], forward: Forward) -> tuple[U8, PointFormat]:
    """A read-only view of the points' own bytes, or of a packed copy if their types are unusual."""
    fields: dict[Any, Any] = dict(points.dtype.fields or {})
    intensity = fields.get("intensity")
    if intensity and intensity[0].kind not in "iufb":
        intensity = None
    usual = all(fields[name][0] == COORDINATE for name in "xyz") and (not intensity or intensity[0] in INTENSITY_BYTES)
    if not usual or not points.flags.c_contiguous or points.dtype.hasobject:
        return point_bytes(packed(points), forward)
    raw = points.view(np.uint8).reshape(-1)
    raw.flags.writeable = False  # Numba would compile once more for writeable arrays
    ahead, _, left, _ = AXES[forward]
    brightness = (intensity[1], INTENSITY_BYTES[intensity[0]]) if intensity else (0, 0)
    return raw, PointFormat(points.itemsize, fields[ahead][1], fields[left][1], fields["z"][1], *brightness)
