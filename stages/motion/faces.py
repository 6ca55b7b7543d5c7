"""What one frame knows about space: where its rays passed freely, and the faces that look back along the track.

A wall, rail or cable that runs along the track looks the same from everywhere, and its returns travel with
the sensor. Only faces across the track tell one place from another.
"""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import F32, I32
from ..core.axis import ABOVE, ACROSS, ALONG
from ..core.compiled import fast_kernel
from ..core.images import RangeImage

# A pinhole grid of its own makes the odometer independent of the scan layout, and a projection one division.
PIXEL = 0.004  # in y/x and z/x, 0.23°
ROWS, COLUMNS = 224, 288  # ±24° and ±30°
RING_GAP, COLUMN_GAP = 10, 4  # pixels between neighbouring rays at most: 2.3° and 0.9°
NEAREST_M = 2.0  # anything nearer may be the vehicle itself
FACE_REACH_M = np.float32(80)  # past the next mast
SPLIT_ECHO_M = 0.3  # a ray with two echoes this far apart met dust or an edge
FACE_FLAT_M = np.float32(0.12)  # range noise, and the travel between two rings' firing times
FACE_LEAD_M = np.float32(0.3)  # a face has this much free space before it,
FACE_DEPTH_M = np.float32(0.1)  # less this for its own unevenness

# Faces are grouped by their place in the cross-section, and each group counts once.
ZONE_M = 1.0
ZONES_ACROSS, ZONES_UP, LOWEST_ZONE_M = 24, 8, -0.95
ZONES = ZONES_ACROSS * ZONES_UP
LANE_HALF_WIDTH_M, LANE_HEIGHT_M = 1.4, (0.05, 4.0)  # what stands in our own way may well be moving
TRAFFIC_HEIGHT_M, FAR_BAND_M = 5.0, 6.0  # the far band begins past the next track
BANDS = 6  # none, near and far on either side, and our own lane
DX, DY, DZ = range(3, 6)  # after a face's position: the direction of the track there

NOTHING = np.float32(np.inf)
HALF_ROWS, HALF_COLUMNS, PER_PIXEL = np.float32(ROWS / 2), np.float32(COLUMNS / 2), np.float32(1 / PIXEL)


@dataclass(frozen=True, slots=True)
class Grid:
    xyz: F32  # (3, rays)
    ray: I32  # (ROWS, COLUMNS): a return in each pixel, or -1
    depth: F32  # (ROWS, COLUMNS): the least x in each pixel, or NOTHING


@dataclass(frozen=True, slots=True)
class FaceScan:
    free: F32  # (ROWS, COLUMNS): how far ahead all rays around the pixel passed; 0 where that is unknown
    faces: F32  # (n, 6): position, and the direction of the track there
    zones: I32  # (n,)
    ranks: F32  # (n,) a random place in its zone's queue, for taking samples
    face: I32  # (ROWS, COLUMNS): the face in each pixel, or -1


def on_grid(image: RangeImage) -> Grid:
    xyz = image.xyz.reshape(3, -1).copy()  # the image's buffers are reused
    return Grid(xyz, *_scatter(xyz, image.near.reshape(-1), image.far.reshape(-1), max(image.near.shape[1], 1)))


def scan_faces(grid: Grid, track_points: F32, ahead: F32) -> FaceScan:
    """`track_points` are the returns along the track, and `ahead` (n, 3) its direction at each metre."""
    free, steps = _free_space(grid.depth)
    pixels = _face_pixels(grid.depth, free, steps, ahead)
    return FaceScan(
        free, *_describe(pixels, grid.ray.ravel(), grid.depth.ravel(), grid.xyz, track_points.reshape(3, -1), ahead)
    )


def _traffic_bands(from_m: float) -> I32:
    """For each zone, the band beside the track that one passing vehicle could fill, from 1; 0 where none passes."""
    left = (np.arange(ZONES_ACROSS) - ZONES_ACROSS / 2 + 0.5) * ZONE_M
    up = LOWEST_ZONE_M + (np.arange(ZONES_UP) + 0.5) * ZONE_M
    band = np.where(np.abs(left) > from_m, 1 + (left > 0) + 2 * (np.abs(left) > FAR_BAND_M), 5)
    return (band[:, None] * ((up > LANE_HEIGHT_M[0]) & (up < TRAFFIC_HEIGHT_M))).ravel().astype(np.int32)


RAIL_BANDS, ROAD_BANDS = _traffic_bands(2.0), _traffic_bands(0.0)  # only tracks keep other vehicles at a distance


@fast_kernel
def zone_of(left_m: float, up_m: float) -> int:
    across = int(min(max(left_m / ZONE_M + ZONES_ACROSS / 2, 0), ZONES_ACROSS - 1))
    return across * ZONES_UP + int(min(max((up_m - LOWEST_ZONE_M) / ZONE_M, 0), ZONES_UP - 1))


@fast_kernel
def _scatter(xyz: F32, near: F32, far: F32, width: int) -> tuple[I32, F32]:
    pixels = np.empty(len(near), np.int32)
    for i in range(len(near)):
        scale = PER_PIXEL / xyz[0, i]
        row, column = HALF_ROWS - xyz[2, i] * scale, HALF_COLUMNS - xyz[1, i] * scale
        usable = (xyz[0, i] > NEAREST_M) & (far[i] - near[i] < SPLIT_ECHO_M)
        usable &= (row > 0) & (row < ROWS) & (column > 0) & (column < COLUMNS)
        pixels[i] = np.int32(row) * COLUMNS + np.int32(column) if usable else ROWS * COLUMNS
    # A pixel stands for its last ray and not its nearest, which would read short where the rays are dense.
    depth, ray = np.full(ROWS * COLUMNS, NOTHING), np.full(ROWS * COLUMNS, np.int32(-1))
    for start in range(0, len(near), width):
        for k in range((width + 1) // 2):  # inward from both sides, so that a mirrored scene gives the same
            for i in (np.uint32(start + k), np.uint32(start + width - 1 - k)):
                pixel = np.uint32(pixels[i])
                if pixel < ROWS * COLUMNS:
                    depth[pixel], ray[pixel] = min(depth[pixel], xyz[0, i]), i
    return ray.reshape(ROWS, COLUMNS), depth.reshape(ROWS, COLUMNS)


@fast_kernel
def _free_space(depth: F32) -> tuple[F32, F32]:
    """Space is free only up to the nearest of the rays on all four sides: anything may hide between rays.

    Also gives each pixel's step in depth to a neighbour above or below, or to one beside it if that is greater.
    """
    over, free, steps = np.empty_like(depth), np.empty_like(depth), np.empty_like(depth)
    last, age = np.full(COLUMNS, NOTHING), np.zeros(COLUMNS, np.int32)
    for row in range(ROWS):
        _pass_on(depth[row], last, age, over[row])
    last[:] = NOTHING
    under, left, right = np.empty_like(last), np.empty_like(last), np.empty_like(last)
    padded = np.full(COLUMNS + 2 * COLUMN_GAP, NOTHING)
    inner = padded[COLUMN_GAP:-COLUMN_GAP]
    for row in range(ROWS - 1, -1, -1):
        _pass_on(depth[row], last, age, under)
        for c in range(COLUMNS):
            inner[c] = depth[row, c]
        _beside(padded, left, right)
        _step(depth[row], over[row], under, left, right, steps[row])
        _between(over[row], depth[row], under, NOTHING, inner)
        _beside(padded, left, right)
        _between(left, inner, right, np.float32(0), free[row])
    return free, steps


@fast_kernel
def _step(here: F32, over: F32, under: F32, left: F32, right: F32, steps: F32) -> None:
    for c in range(COLUMNS):
        x = here[c]
        a, b, p, q = abs(x - over[c]), abs(x - under[c]), abs(x - left[c]), abs(x - right[c])
        upright, across = a if a < b else b, p if p < q else q
        steps[c] = upright if upright > across else across


@fast_kernel
def _pass_on(row: F32, last: F32, age: I32, neighbour: F32) -> None:
    """Going row by row: each column's latest return before this row, unless that was too long ago."""
    for c in range(COLUMNS):
        here, before, rows = row[c], last[c], age[c]
        neighbour[c] = before if rows < RING_GAP else NOTHING
        last[c] = here if here < NOTHING else before
        age[c] = 0 if here < NOTHING else rows + 1


@fast_kernel
def _beside(padded: F32, left: F32, right: F32) -> None:
    """Each column's nearest return on either side."""
    for c in range(COLUMNS):
        a = b = NOTHING
        for k in range(COLUMN_GAP):
            p, q = padded[np.uint64(c + k)], padded[np.uint64(c + 2 * COLUMN_GAP - k)]
            a, b = p if p < NOTHING else a, q if q < NOTHING else b
        left[c], right[c] = a, b


@fast_kernel
def _between(one: F32, middle: F32, other: F32, unbounded: np.float32, least: F32) -> None:
    """The least of three depths, where there are rays on both sides."""
    for c in range(COLUMNS):
        a, b, here = one[c], other[c], middle[c]
        nearer = a if a < b else b
        nearest = here if here < nearer else nearer
        least[c] = nearest if a + b < NOTHING else unbounded


@fast_kernel
def _face_pixels(depth: F32, free: F32, steps: F32, ahead: F32) -> I32:
    """The flat pixels whose return, pulled back along the track, hangs in free space."""
    pixels, flat, count = np.empty(depth.size + 1, np.int32), np.empty(COLUMNS, np.uint8), 0
    for row in range(ROWS):
        for c in range(COLUMNS):
            x = depth[row, c]
            flat[c] = (steps[row, c] < FACE_FLAT_M) & (x < FACE_REACH_M) & (free[row, c] > x - FACE_DEPTH_M)
        for c in range(COLUMNS):
            if flat[c]:
                x = depth[row, c]
                at = min(np.uint64(x), np.uint64(len(ahead) - 1))
                outward = FACE_LEAD_M / (x - FACE_LEAD_M)
                up, left = HALF_ROWS - np.float32(row + 0.5), HALF_COLUMNS - np.float32(c + 0.5)
                to_row = HALF_ROWS - up - outward * (up - PER_PIXEL * ahead[at, 2])
                to_column = HALF_COLUMNS - left - outward * (left - PER_PIXEL * ahead[at, 1])
                if 0 < to_row < ROWS and 0 < to_column < COLUMNS:
                    pixels[np.uint64(count)] = row * COLUMNS + c
                    count += free[np.uint32(to_row), np.uint32(to_column)] > x - FACE_DEPTH_M
    return pixels[:count]


@fast_kernel
def _describe(pixels: I32, ray: I32, depth: F32, xyz: F32, track_points: F32, ahead: F32) -> tuple[F32, I32, F32, I32]:
    """The last four fields of a `FaceScan`."""
    faces, zones = np.empty((len(pixels), 6), np.float32), np.empty(len(pixels), np.int32)
    sizes, face, count = np.zeros(ZONES), np.full(ROWS * COLUMNS, np.int32(-1)), 0
    for pixel in pixels:
        i = np.uint32(ray[pixel])
        along, left, up = track_points[ALONG, i], track_points[ACROSS, i], track_points[ABOVE, i]
        in_lane = abs(left) < LANE_HALF_WIDTH_M and LANE_HEIGHT_M[0] < up < LANE_HEIGHT_M[1]
        if in_lane or not along > 0 or xyz[0, i] > depth[pixel] + FACE_LEAD_M:  # the last passed the face's edge
            continue
        for k in range(3):
            faces[count, k], faces[count, DX + k] = xyz[k, i], ahead[min(int(along), len(ahead) - 1), k]
        zone = zone_of(left, up)
        zones[count], face[pixel] = zone, count
        sizes[zone] += xyz[0, i]  # far faces have few pixels, but only they stay in view through a long shift
        count += 1
    ranks = np.empty(count, np.float32)
    for k in range(count):  # the depth's last digits are noise, and the same in a mirrored scene
        ranks[k] = sizes[zones[k]] / faces[k, 0] * (np.int64(faces[k, 0] * 1e6) * 2654435761 & 0xFFFF) / 0x10000
    return faces[:count], zones[:count], ranks, face.reshape(ROWS, COLUMNS)
