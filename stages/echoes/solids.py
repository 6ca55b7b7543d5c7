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
from .air import SPLIT_M, WINDOW_M, air_echoes
from .bloom import bloom_of

HAZE_WITHIN_M = 20.0  # flakes and drops answer from no farther
NO_RAYS = np.empty(0, np.int64)


class Solids(NamedTuple):
    image: RangeImage
    air_share: float  # of the returns, those that came from the air
    hidden: I64 = NO_RAYS  # the rays that the window or the vehicle's own parts stop
    wiped: I64 = NO_RAYS  # those of them that own parts stop


@timed("echoes")
def solid_returns(image: RangeImage, layout: ScanLayout, min_range_m: float = 0.0, nose_m: float = 0.0) -> Solids:
    """A ray whose first echo came from the vehicle, the air or a halo gets its second echo, or is silent."""
    if not image.valid.any():
        raise NoEvidence("no_data")
    own = _own_parts(image, min_range_m, nose_m)
    false, twice = air_echoes(image, layout)
    if len(bloom := bloom_of(image, layout)) + len(own):
        is_false = np.zeros(image.near.size, bool)
        is_false[false], is_false[bloom], is_false[own] = True, True, False
        false = np.flatnonzero(is_false)
    if not len(false) + len(own):
        return Solids(image, 0.0)
    first_m = image.near.reshape(-1)[false]
    flakes = np.count_nonzero((first_m > WINDOW_M) & (first_m < HAZE_WITHIN_M))
    air_share = float(flakes / np.count_nonzero(image.valid))
    near, xyz, valid = image.near.copy(), image.xyz.copy(), image.valid.copy()
    for rays, beyond_m in ((false, 0.0), (twice, np.inf), (own, max(min_range_m, nose_m) + SPLIT_M)):
        _take_second_echo(
            rays, beyond_m, image.far.reshape(-1), near.reshape(-1), xyz.reshape(3, -1), valid.reshape(-1)
        )
    if not valid.any():
        raise NoEvidence("covered")
    wiped, covered = (rays[~valid.reshape(-1)[rays]] for rays in (own, false[first_m < WINDOW_M]))
    return Solids(replace(image, near=near, xyz=xyz, valid=valid), air_share, np.concatenate([wiped, covered]), wiped)


def _own_parts(image: RangeImage, min_range_m: float, nose_m: float) -> I64:
    if not min_range_m + nose_m:
        return NO_RAYS
    return np.flatnonzero(image.valid & ((image.near < min_range_m) | (image.xyz[0] <= nose_m)))


@fast_kernel
def _take_second_echo(rays: I64, beyond_m: float, far: F32, near: F32, xyz: F32, valid: Mask) -> None:
    for ray in rays:
        if not valid[ray]:
            continue
        valid[ray] = far[ray] > max(near[ray] + SPLIT_M, beyond_m)
        range_m = far[ray] if valid[ray] else 0.0
        for axis in range(3):
            xyz[axis, ray] *= range_m / near[ray]
        near[ray] = range_m
