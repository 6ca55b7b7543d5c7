"""The returns, thinned and cut into slices along x, and their place in the cross-section of a line."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I32, I64
from ..core.compiled import fast_kernel
from ..core.images import RangeImage
from ..core.ray_area import ray_area_sr
from ..core.scan_layout import ScanLayout

REACH_M = 1000  # the largest `sensor.max_range_m`
# Slices lengthen with range, as the gaps between the rings do, but stay shorter than a transition curve.
SHORTEST_M, LONGEST_M, LENGTH_SHARE = 4, 20, 0.075
AREA_M2 = 0.07**2  # of the view, for each return that is kept: the width of a rail's head, squared
CAPACITY = 4096  # only a wall across the track gives more


def _edges_m() -> I64:
    edges_m = [0]
    while edges_m[-1] < REACH_M:
        edges_m.append(edges_m[-1] + min(max(2 * round(LENGTH_SHARE * edges_m[-1] / 2), SHORTEST_M), LONGEST_M))
    return np.array(edges_m)


EDGES_M = _edges_m()
MIDDLES_M = (EDGES_M[1:] + EDGES_M[:-1]) / 2
SLICES = len(MIDDLES_M)
SLICE_OF_METRE = np.repeat(np.arange(SLICES), np.diff(EDGES_M))


class Slices(NamedTuple):
    xyz: F32  # (3, rows, columns), and the ranges, of the range image
    near: F32
    far: F32
    rays: I32  # (SLICES, CAPACITY) flat indices
    points: F64  # (SLICES, CAPACITY, 3)
    counts: I64  # (SLICES,)


class Place(NamedTuple):
    """A line in one slice, as a parabola sideways and up."""

    x_m: float
    y_m: float
    heading: float  # dy/dx
    bend: float  # and its change by x
    z_m: float
    grade: float
    roll_rad: float


def cut_into_slices(image: RangeImage, layout: ScanLayout) -> Slices:
    return Slices(image.xyz, image.near, image.far, *_cut(image.xyz, _share_kept(layout)))


def no_slices(image: RangeImage) -> Slices:
    return Slices(image.xyz, image.near, image.far, *_cut(image.xyz, np.zeros(len(image.near))))


@lru_cache(maxsize=8)
def _share_kept(layout: ScanLayout) -> F64:
    """By row, at a range of one metre."""
    return ray_area_sr(layout) / AREA_M2


@fast_kernel
def _cut(xyz: F32, share_kept: F64) -> tuple[I32, F64, I64]:
    _, rows, columns = xyz.shape
    points = np.empty((SLICES, CAPACITY, 3))
    rays, counts, due = np.empty((SLICES, CAPACITY), np.int32), np.zeros(SLICES, np.int64), 0.0
    for row in range(rows - 1, -1, -1):  # upward, so that a full slice has kept its bed
        for column in range(columns):
            x = xyz[0, row, column]
            due += min(share_kept[row] * x * x, 1.0)
            if due < 1:
                continue
            due -= 1
            k = SLICE_OF_METRE[int(min(max(x, 0.0), REACH_M - 1))]
            if counts[k] < CAPACITY:
                rays[k, counts[k]] = row * columns + column
                for axis in range(3):
                    points[k, counts[k], axis] = xyz[axis, row, column]
                counts[k] += 1
    return rays, points, counts


@fast_kernel
def beside_and_above(place: Place, x: float, y: float, z: float) -> tuple[float, float]:
    """A point's distance to the left of the line and above it, with no regard to the roll."""
    past = x - place.x_m
    heading = place.heading + past * place.bend
    aside = y - place.y_m - past * (place.heading + heading) / 2
    shrink = 1 / (1 + heading * heading)
    beside, curvature = aside * np.sqrt(shrink), place.bend * shrink * np.sqrt(shrink)
    # Square to the line, the point lies farther along it, where the line has bent on.
    bent = curvature * (beside * heading) ** 2 / 2 / max(1 - curvature * beside, 0.5)
    return beside - bent, z - place.z_m - place.grade * (past + aside * heading * shrink)


@fast_kernel
def left_and_up(place: Place, x: float, y: float, z: float) -> tuple[float, float]:
    """A point in the track's own cross-section, which leans with the cant."""
    beside, above = beside_and_above(place, x, y, z)
    return beside + place.roll_rad * above, above - place.roll_rad * beside
