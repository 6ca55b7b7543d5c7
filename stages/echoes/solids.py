"""The range image without the echoes that no solid gave."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, I64, Mask
from ..core.compiled import fast_kernel
from ..core.errors import NoEvidence
from ..core.images import RangeImage
from ..core.scan_layout import ScanLayout
from ..core.timing import timed
from .bloom import bloom_of
from .dust import SPLIT_M, WINDOW_M, dust_in

HAZE_WITHIN_M, HAZE_DEPTH_M = 20.0, 7.0  # flakes and drops answer from within the first, most of them within the second


class Solids(NamedTuple):
    image: RangeImage
    haze_per_m: float  # the share of beams that the air stops in a metre


@timed("echoes")
def solid_returns(image: RangeImage, layout: ScanLayout) -> Solids:
    """A ray whose first echo came from the window, the air or a halo gets its second echo, or is silent."""
    if not image.valid.any():
        raise NoEvidence("no_data")
    false = np.union1d(dust_in(image.near, image.far), bloom_of(image, layout))
    if not len(false):
        return Solids(image, 0.0)
    first_m = image.near.reshape(-1)[false]
    flakes = np.count_nonzero((first_m > WINDOW_M) & (first_m < HAZE_WITHIN_M))
    haze_per_m = float(flakes / np.count_nonzero(image.valid) / HAZE_DEPTH_M)
    near, xyz, valid = image.near.copy(), image.xyz.copy(), image.valid.copy()
    _take_second_echo(false, image.far.reshape(-1), near.reshape(-1), xyz.reshape(3, -1), valid.reshape(-1))
    if not valid.any():
        raise NoEvidence("covered")
    return Solids(replace(image, near=near, xyz=xyz, valid=valid), haze_per_m)


@fast_kernel
def _take_second_echo(rays: I64, far: F32, near: F32, xyz: F32, valid: Mask) -> None:
    for ray in rays:
        valid[ray] = far[ray] - near[ray] > SPLIT_M
        range_m = far[ray] if valid[ray] else 0.0
        for axis in range(3):
            xyz[axis, ray] *= range_m / near[ray]
        near[ray] = range_m
