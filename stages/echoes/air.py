"""Echoes from the air: snow, rain, dust and spray.

An echo is afloat if its own beam went on behind it, or if the beams on all sides of it did. So is a cable's. But
neighbouring beams meet a solid at one range, and the air at any. An echo that is afloat is therefore kept only if more
neighbours share its range than the scatter around it could explain.

The numbers are fitted to real frames of heavy snow, on which a flake's echo seldom has over four such neighbours.
"""

import math
from functools import lru_cache

import numpy as np

from ..core.arrays import F32, I64, Mask
from ..core.compiled import fast_kernel
from ..core.images import RangeImage
from ..core.scan_layout import ScanLayout

WINDOW_M = 0.5  # nearer echoes come from the sensor's window, or from what lies on it
SPLIT_M = 0.5  # echoes closer together than this are one surface
FAINT_FROM_M = 30.0  # farther off, the air is too faint to take a whole beam
LONE_FROM_M = 80.0  # from here, a single return is all that a small object gives

# The neighbours of an echo, to either side. The patch is tall, since what hangs or stands is upright.
ROWS = 6
COLUMNS = 2
SAME_RANGE_M = 0.06  # a few times the range noise
BODY_M = 0.35  # neighbours this close in range may be a dense gust, which supports an echo by chance
BLUR_COST = 0.5  # so each of them raises the support that is needed by this much
SCATTER_M = 3.0  # echoes within this lie in the same stretch of air
LEAST_SUPPORT = 2  # neighbours at the echo's own range
CLOUD_ECHOES = 100  # so many echoes from the air make a cloud, which is judged again
PEELINGS = 3  # this many times

RING_GAP = 4  # the most cells from one beam to the next, in a coarse ring
GRID_GAP = 24  # and across a rosette's petal
RELIEF = 0.1  # a ray that meets a rail ends nearer than the bed, by this share of its range
DEEPEST_CELL = 0.35  # one surface spans at most this share of its range within a cell
SOLID, SPLIT, PASSED = range(3)  # an echo is not afloat, or is so by its own beam, or by its neighbours'


def air_echoes(image: RangeImage, layout: ScanLayout) -> tuple[I64, I64]:
    """The flat indices of the rays whose first echo came from the air or the window; and those whose second did too.

    In a dense cloud, flakes prop each other up. So it is peeled: what is left of it is judged again.
    """
    pattern = layout.fires, layout.has_rings, _cell_depth(layout)
    afloat_m, rays = _afloat(image.near, image.far, *pattern)
    found = rays[_unsupported(image.near, image.far, afloat_m, rays)]
    if len(found) < CLOUD_ECHOES:
        return found, found[:0]
    near, far = image.near.copy(), image.far.copy()
    echoes = np.bincount(found, minlength=near.size)
    for _ in range(PEELINGS):
        second_m = np.where(far.flat[found] > near.flat[found] + SPLIT_M, far.flat[found], 0)
        near.flat[found] = far.flat[found] = second_m
        _, rays = _afloat(near, far, *pattern)
        found = rays[_unsupported(near, far, afloat_m, rays)]
        echoes[found] += 1
    return np.flatnonzero(echoes), np.flatnonzero(echoes > 1)


@lru_cache(maxsize=8)
def _cell_depth(layout: ScanLayout) -> F32:
    """By row, as a share of the range: how far apart the returns of one cell lie on the bed or the roof.

    A ring's cell holds one ray. A grid's holds several, and its near and far are then no two echoes of one beam.
    """
    grazing = -np.diff(layout.row_edges_rad) / np.abs(layout.elevation_rad).clip(1e-6)
    return np.float32(not layout.has_rings) * np.minimum(grazing + RELIEF, DEEPEST_CELL).astype(np.float32)


@fast_kernel
def _afloat(near: F32, far: F32, fires: Mask, has_rings: bool, depth_by_row: F32) -> tuple[F32, I64]:
    """An image of the ranges of the echoes that are afloat, and their flat indices."""
    rows, columns = near.shape
    afloat_m = np.zeros_like(near)
    kinds = np.empty(columns, np.uint8)
    rays = np.empty(rows * columns, np.int64)
    padded = np.zeros(columns + 8, np.float32)
    count = 0
    for row in range(rows):
        padded[4:-4] = far[row]
        for column in range(columns):  # a sieve with no branches: most returns have a surface beside them
            own = near[row, column]
            behind = own + np.float32(SPLIT_M) + depth_by_row[row] * own
            left = (0 < padded[column] < behind) & (0 < padded[column + 2] < behind)
            right = (0 < padded[column + 6] < behind) & (0 < padded[column + 8] < behind)
            split = (far[row, column] > behind) | ((own > 0) & (own < WINDOW_M))
            passed = (own > 0) & (own < FAINT_FROM_M) & ~(left | right)
            kinds[column] = SPLIT if split else PASSED if passed else SOLID
        for column in range(columns):
            if kinds[column] == SOLID:
                continue
            behind = near[row, column] * (1 + depth_by_row[row]) + SPLIT_M
            if kinds[column] == SPLIT or _is_passed(behind, far, fires, has_rings, row, column):
                rays[count] = row * columns + column
                afloat_m[row, column] = near[row, column]
                count += 1
    return afloat_m, rays[:count]


@fast_kernel
def _is_passed(behind_m: float, far: F32, fires: Mask, has_rings: bool, row: int, column: int) -> bool:
    """Whether, on every side, one of the next two beams went on behind this range."""
    for down, across in ((1, 0), (0, 1), (0, -1), (-1, 0)):
        stopped = 0
        for step in range(1, (RING_GAP if has_rings else GRID_GAP) + 1):
            r, c = row + step * down, column + step * across
            if not (0 <= r < far.shape[0] and 0 <= c < far.shape[1]):
                break
            if far[r, c] > behind_m or (far[r, c] == 0 and has_rings and fires[r, c]):
                stopped = 0
                break
            stopped += far[r, c] > 0
            if stopped == 2:
                break
        if stopped:
            return False
    return True


@fast_kernel
def _unsupported(near: F32, far: F32, afloat_m: F32, rays: I64) -> Mask:
    rows, columns = near.shape
    from_air = np.empty(len(rays), np.bool_)
    for i, ray in enumerate(rays):
        row, column = divmod(ray, columns)
        own = near[row, column]
        support, blur, scatter = -1, 0, 0
        for r in range(max(row - ROWS, 0), min(row + ROWS + 1, rows)):
            for c in range(max(column - COLUMNS, 0), min(column + COLUMNS + 1, columns)):
                support += min(abs(near[r, c] - own), abs(far[r, c] - own)) < SAME_RANGE_M
                gap = abs(afloat_m[r, c] - own) if afloat_m[r, c] else np.inf
                blur += 2 * SAME_RANGE_M < gap <= BODY_M
                scatter += BODY_M < gap < SCATTER_M
        # With no scatter around it, an echo that took its whole beam may be a small solid, and so may a far one.
        in_doubt = scatter > 0 or (far[row, column] > own + SPLIT_M and own < LONE_FROM_M)
        from_air[i] = own < WINDOW_M or (in_doubt and support < LEAST_SUPPORT + math.sqrt(scatter) + BLUR_COST * blur)
    return from_air
