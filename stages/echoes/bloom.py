"""Bloom: a retroreflector is so bright that beams which pass beside it also report a faint echo at its range."""

import numpy as np

from ..core.arrays import F32, F64, I64
from ..core.compiled import fast_kernel
from ..core.images import RangeImage
from ..core.scan_layout import ScanLayout

RETROREFLECTIVE = 0.45  # of the intensity's full scale: makers keep 0 to 100 of 255 for paint
FAINTER = 12.0  # a halo is at least this many times fainter than its reflector
SAME_RANGE_M = 0.15  # a few times the noise of a faint echo
HALO_M = 0.8  # a halo is no wider than this,
HALO_RAD = float(np.radians(2.0))  # nor than this
MOST_REFLECTORS = 64
TOP, BOTTOM, FIRST, LAST, NEAREST, FARTHEST, BRIGHTEST = range(7)  # of a reflector


def bloom_of(image: RangeImage, layout: ScanLayout) -> I64:
    """The flat indices of the rays whose first echo is a halo. The reflector's own returns are not among them."""
    brightest = float(image.intensity.max())
    full_scale = 1.0 if brightest <= 1 else max(brightest, 255.0)
    if brightest < RETROREFLECTIVE * full_scale:
        return np.empty(0, np.int64)
    reflectors = _reflectors(image.near, image.intensity, RETROREFLECTIVE * full_scale)
    return _halos(image.near, image.intensity, reflectors, layout.elevation_rad, layout.column_step_rad)


@fast_kernel
def _reflectors(near: F32, intensity: F32, least: float) -> F64:
    """The box in the image, the ranges and the intensity of each patch of bright returns."""
    found, count = np.empty((MOST_REFLECTORS, 7)), 0
    for row in range(near.shape[0]):
        for column in range(near.shape[1]):
            if intensity[row, column] < least:
                continue
            own, k = near[row, column], 0
            while k < count and not (
                abs(own - found[k, NEAREST]) < 2 * SAME_RANGE_M
                and row - found[k, BOTTOM] <= 2
                and found[k, FIRST] - 4 <= column <= found[k, LAST] + 4
            ):
                k += 1
            if k == MOST_REFLECTORS:
                continue
            box = found[k]
            if k == count:
                box[TOP], box[FIRST], box[LAST] = row, column, column
                box[NEAREST], box[FARTHEST], box[BRIGHTEST], count = own, own, 0.0, count + 1
            box[BOTTOM], box[FIRST], box[LAST] = row, min(box[FIRST], column), max(box[LAST], column)
            box[NEAREST], box[FARTHEST] = min(box[NEAREST], own), max(box[FARTHEST], own)
            box[BRIGHTEST] = max(box[BRIGHTEST], intensity[row, column])
    return found[:count]


@fast_kernel
def _halos(near: F32, intensity: F32, reflectors: F64, elevation_rad: F64, step_rad: float) -> I64:
    rows, columns = near.shape
    rays, count = np.empty(near.size, np.int64), 0
    for box in reflectors:
        halo_rad = min(HALO_M / box[NEAREST], HALO_RAD)
        wider = int(halo_rad / step_rad) + 1
        for row in range(rows):
            if (
                elevation_rad[int(box[BOTTOM])] - halo_rad
                < elevation_rad[row]
                < elevation_rad[int(box[TOP])] + halo_rad
            ):
                for column in range(max(int(box[FIRST]) - wider, 0), min(int(box[LAST]) + wider + 1, columns)):
                    level = box[NEAREST] - SAME_RANGE_M < near[row, column] < box[FARTHEST] + SAME_RANGE_M
                    if level and FAINTER * intensity[row, column] < box[BRIGHTEST] and count < len(rays):
                        rays[count], count = row * columns + column, count + 1
    return rays[:count]
