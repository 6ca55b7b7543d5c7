"""Black objects. Something wet and black answers one beam in a hundred, and shows as a hole with a few echoes in it."""

import numpy as np

from ..core.arrays import F32, I64, Mask
from ..core.compiled import fast_kernel

IN_A_HOLE = 0.6  # the lamina's `hole`
ROWS, COLUMNS = 2, 3  # to either side
AT_ITS_FOOT = 0.8, 1.05  # the hole begins where the rings on the bed end, which may be a ring short of the object
RAYS_AN_ECHO = 8.0  # the least number of rays that one such echo stands for
HALF_WIDTH_M = 0.25  # and the least that it adds to the object's outline, which reaches down to the bed


@fast_kernel
def on_black_surface(near: F32, hole: F32, free_m: F32, rays: I64) -> Mask:
    """For each of `rays`: whether the silent rays around it are unaccounted for from about its own range on.

    A stray echo in the sky or in the distance has silent rays around it too, but those are free far beyond it.
    """
    rows, columns = near.shape
    black = np.zeros(len(rays), np.bool_)
    for i, ray in enumerate(rays):
        row, column = divmod(ray, columns)
        if hole[row, column] > IN_A_HOLE:
            own, fired, swallowed = near[row, column], 0, 0
            for r in range(max(row - ROWS, 0), min(row + ROWS + 1, rows)):
                for c in range(max(column - COLUMNS, 0), min(column + COLUMNS + 1, columns)):
                    fired += not np.isnan(free_m[r, c])
                    swallowed += near[r, c] == 0 and AT_ITS_FOOT[0] * own < free_m[r, c] < AT_ITS_FOOT[1] * own
            black[i] = swallowed > IN_A_HOLE * fired
    return black
