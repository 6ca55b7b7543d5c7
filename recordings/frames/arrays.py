"""Plain arrays: the `.bin` files of KITTI and nuScenes, and NumPy's `.npy`."""

import math
import re
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from ...stages.core.cloud import Cloud
from ...stages.core.errors import InputError
from ..pointcloud2 import check_size
from ..source import library_reading
from .points import cloud_from_records, cloud_from_table, read_bytes

_WIDTHS = (3, 4, 5, 6, 7)  # values a point, in the data sets that use `.bin`
_TRIED_WIDTHS = range(3, 17)  # wider points are a message's own records, whose fields only the message names
_SAMPLE_POINTS = 1500
_LEAST_VALUES = 420  # with fewer, the width of a point cannot be measured
_CLEAR_PATTERN = 120.0  # a chi-squared value with under 50 degrees of freedom, which chance does not reach
_LAYOUT_ADVICE = "save rows of floats with x, y, z and intensity, or use PCD, which names its fields"
_MAX_WILD_SHARE = 0.05  # share of impossible coordinates; random bytes give 0.7, float64 read as float32 0.2
_MAX_COLUMNS = 32
_MAX_SWEEP_COLUMNS = 8192  # 0.044° a column


def read_bin(path: Path) -> Cloud:
    """The file does not say how wide a point is, so that is measured."""
    check_size(0, path.stat().st_size)
    content = read_bytes(path)
    for kind in _likely_kinds(content):
        values = np.frombuffer(content, kind, len(content) // kind.itemsize)
        usual = (5, 4, 3) if path.name.lower().endswith(".pcd.bin") else (4, 5, 3)
        conventional = next((w for w in usual if len(values) % w == 0), usual[0])
        measured = _measured_width(values)
        width = measured or conventional
        table = values[: len(values) // width * width].reshape(-1, width)
        if _wild_share(table[:: len(table) // 1000 + 1, :3]) > _MAX_WILD_SHARE:
            continue
        if width not in _WIDTHS or (len(values) >= 4 * _LEAST_VALUES and values.any() and not measured):
            shape = "it is not rows of points" if width in _WIDTHS else f"its points have {width} values"
            raise InputError(f"its layout is not known: {shape}; {_LAYOUT_ADVICE}")
        check_size(len(table), table.nbytes)
        if table.nbytes != len(content):
            raise InputError(
                f"it is cut short: its {len(content):,} bytes are not a whole number of "
                f"{width * kind.itemsize}-byte points; copy it again"
            )
        return cloud_from_table(table)
    raise InputError("it does not hold rows of floats that begin with x, y and z; it is corrupt, or not a KITTI frame")


def read_npy(path: Path) -> Cloud:
    with library_reading("the NumPy array"), path.open("rb") as file:
        is_version_1 = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0)(file)
        check_size(0, math.prod(shape) * dtype.itemsize)
        array = np.load(path, allow_pickle=False)
    if array.dtype.names:
        check_size(array.size, array.nbytes)
        return cloud_from_records(array.ravel(), array.shape[0] if array.ndim == 2 else 1)
    if array.ndim == 2 and 3 <= array.shape[0] <= max(_WIDTHS) and array.shape[1] > _MAX_COLUMNS:
        array = array.T
    if array.dtype.kind not in "iuf" or array.ndim not in (2, 3) or not 3 <= array.shape[-1] <= _MAX_COLUMNS:
        raise InputError(
            f"it holds {array.dtype} in the shape {array.shape}; save numbers in one row a point, with x, y and z first"
        )
    if array.ndim == 3 and array.shape[0] > 1 and min(array.shape[:2]) < 16 and array.shape[1] > _MAX_SWEEP_COLUMNS:
        raise InputError(f"its shape {array.shape} looks like a stack of frames; save each frame as its own file")
    check_size(math.prod(array.shape[:-1]), array.nbytes)
    return cloud_from_table(array.reshape(-1, array.shape[-1]), array.shape[0] if array.ndim == 3 else 1)


def _likely_kinds(content: bytes) -> list[np.dtype]:
    """The number types to try, in order.

    Text, and float32 that was widened to float64, are recognised first, because both would pass for float32.
    """
    if re.fullmatch(rb"[\s -~]{64,}", content[:1024]):
        return []
    doubles = np.frombuffer(content, "<u8", len(content) // 8)[:: len(content) // 8000 | 1]
    is_widened = len(doubles) > _LEAST_VALUES and doubles.any() and not (doubles % 2**29).any()
    return [np.dtype(kind) for kind in (["<f8"] if is_widened else ["<f4", "<f8"])]


def _measured_width(values: np.ndarray) -> int | None:
    """The number of values in a point.

    At the right width the columns differ most from each other, since at a wrong one each column mixes them all.
    """
    if len(values) < _LEAST_VALUES:
        return None
    scores = {width: _contrast(values[: len(values) // width * width].reshape(-1, width)) for width in _TRIED_WIDTHS}
    best = max(scores.values())
    # Twice the true width fits as well, so take the narrowest of the good ones.
    width = next(width for width in scores if scores[width] >= 0.9 * best)
    return width if best * min(len(values), _SAMPLE_POINTS * width) > _CLEAR_PATTERN else None


def _contrast(table: np.ndarray) -> float:
    """How much the columns differ in sign, size and roundness, as a share of the variance of all values."""
    with np.errstate(all="ignore"):
        sample = np.nan_to_num(table[np.random.default_rng(0).permutation(min(len(table), 10**5))[:_SAMPLE_POINTS]])
        size = np.abs(sample)
        traits = np.array([sample < 0, sample == np.round(sample), size > np.median(size), sample == 0])
    return float((traits.mean(axis=1).var(axis=1) / (traits.var(axis=(1, 2)) + 1e-9)).sum())


def _wild_share(coordinates: np.ndarray) -> float:
    """The share of values that no coordinate takes, in any unit or on any map."""
    with np.errstate(all="ignore"):
        size = np.abs(coordinates)
        return float(np.mean((size > 1e8) & (size < np.inf) | (size > 0) & (size < 1e-20))) if size.size else 0.0
