"""Tell dust and spray from thin solids, and look through the former."""

from dataclasses import replace

import numpy as np

from .arrays import F32, I64, Mask
from .compiled import kernel
from .images import RangeImage

SPLIT_M = 0.5  # echoes closer than this are one surface
SAME_SURFACE_M = 0.06  # a few times the range noise
SAME_CLOUD_M = 2.0
HAZE_REACH_M = 35.0  # backscatter from a thin cloud fades as 1/r²; a lone echo from farther is something solid


def without_dust(image: RangeImage) -> RangeImage:
    """The image with the second echo wherever the first came from the air.

    Both dust and a cable let part of a beam pass. But neighbouring beams meet a cable at one range, and dust at any.
    """
    dusty = _dusty(image.near, image.far)
    if not len(dusty):
        return image
    near, xyz = image.near.copy(), image.xyz.copy()
    far = image.far.reshape(-1)[dusty]
    xyz.reshape(3, -1)[:, dusty] *= far / near.reshape(-1)[dusty]
    near.reshape(-1)[dusty] = far
    return replace(image, near=near, xyz=xyz)


@kernel
def _dusty(near: F32, far: F32) -> I64:
    rows, columns = near.shape
    split: Mask = np.empty((rows, columns), np.bool_)
    for row in range(rows):
        for column in range(columns):
            split[row, column] = far[row, column] - near[row, column] > SPLIT_M
    dusty, count = np.empty(rows * columns, np.int64), 0
    for row in range(rows):
        for column in range(columns):
            if not split[row, column]:
                continue
            same = scattered = 0
            for r in range(max(row - 3, 0), min(row + 4, rows)):
                for c in range(max(column - 2, 0), min(column + 3, columns)):
                    gap = abs(near[r, c] - near[row, column])
                    same += gap < SAME_SURFACE_M
                    scattered += split[r, c] & (gap >= SAME_SURFACE_M) & (gap < SAME_CLOUD_M)
            others = same - 1
            if others < scattered or (others < 2 and near[row, column] < HAZE_REACH_M):
                dusty[count] = row * columns + column
                count += 1
    return dusty[:count]
