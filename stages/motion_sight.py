"""What one frame knows about space: where its rays passed freely, and the faces that look back along the track.

A wall, rail or cable that runs along the track looks the same from everywhere, and its returns travel with
the sensor. Only faces across the track tell one place from another.
"""

from dataclasses import dataclass

import numpy as np

from .arrays import F32, F64, I32, Mask
from .compiled import fast_kernel
from .images import RangeImage

# A pinhole grid of its own makes the odometer independent of the scan layout, and a projection one division.
PIXEL = 0.004  # in y/x and z/x, 0.23°
ROWS, COLUMNS = 224, 288  # ±24° and ±30°
RING_GAP, COLUMN_GAP = 10, 4  # pixels between neighbouring rays at most: 2.3° and 0.9°
NEAREST_M = 2.0  # anything nearer may be the vehicle itself
FACE_REACH_M = 60.0
SPLIT_ECHO_M = 0.3  # a ray with two echoes this far apart met dust or an edge
FACE_FLAT_M = 0.12  # range noise, and the travel between two rings' firing times
FACE_LEAD_M = 0.3  # a face has this much free space before it

# Faces are grouped by their place in the cross-section, and each group is one witness.
ZONE_M = 1.0
ZONES_ACROSS, ZONES_UP, LOWEST_ZONE_M = 24, 8, -0.7
ZONES = ZONES_ACROSS * ZONES_UP
LANE_HALF_WIDTH_M, LANE_HEIGHT_M = 1.4, (0.05, 4.0)  # what stands in our own way may well be moving
TRAFFIC_HEIGHT_M, FAR_BAND_M = 4.5, 6.0  # the far band begins past the next track
BANDS = 6

HALF_ROWS, HALF_COLUMNS, PER_PIXEL = np.float32(ROWS / 2), np.float32(COLUMNS / 2), np.float32(1 / PIXEL)


@dataclass(frozen=True, slots=True)
class Sight:
    xyz: F32  # (3, rays)
    ray: I32  # (ROWS, COLUMNS): a return in each pixel, or -1
    free: F32  # (ROWS, COLUMNS): how far ahead all rays around the pixel passed; 0 where that is unknown
    faces: F32  # (n, 6): position, and the direction of the track there
    zones: I32  # (n,)
    ranks: F32  # (n,) a random place in its zone's queue, for taking samples
    face: I32  # (ROWS, COLUMNS): the face in each pixel, or -1


def look(image: RangeImage, placed: F32, frames: F64) -> Sight:
    """`frames` are the axis's, and `placed` the returns along it."""
    xyz = image.xyz.reshape(3, -1).copy()  # the image's buffers are reused
    depth, ray = _nearest(xyz, image.near.reshape(-1), image.far.reshape(-1), image.near.shape[1])
    free, flat = _free_space(depth)
    return Sight(xyz, ray, free, *_find_faces(xyz, placed.reshape(3, -1), frames, ray, free, flat))


def _traffic_bands(from_m: float) -> I32:
    """For each zone, the band beside the track that one passing vehicle could fill, from 1; 0 where none passes."""
    left = (np.arange(ZONES_ACROSS) - ZONES_ACROSS / 2 + 0.5) * ZONE_M
    up = LOWEST_ZONE_M + (np.arange(ZONES_UP) + 0.5) * ZONE_M
    band = np.where(np.abs(left) > from_m, 1 + (left > 0) + 2 * (np.abs(left) > FAR_BAND_M), 5)
    return (band[:, None] * ((up > 0.3) & (up < TRAFFIC_HEIGHT_M))).ravel().astype(np.int32)


RAIL_BANDS, ROAD_BANDS = _traffic_bands(2.0), _traffic_bands(0.0)  # only tracks keep other vehicles at a distance


@fast_kernel
def _nearest(xyz: F32, near: F32, far: F32, width: int) -> tuple[F32, I32]:
    pixels = np.empty(len(near), np.int32)
    for i in range(len(near)):
        scale = PER_PIXEL / xyz[0, i]
        row, column = HALF_ROWS - xyz[2, i] * scale, HALF_COLUMNS - xyz[1, i] * scale
        usable = (xyz[0, i] > NEAREST_M) & (far[i] - near[i] < SPLIT_ECHO_M)
        usable &= (row > 0) & (row < ROWS) & (column > 0) & (column < COLUMNS)
        pixels[i] = np.int32(row) * COLUMNS + np.int32(column) if usable else ROWS * COLUMNS
    # A pixel stands for its last ray and not its nearest, which would read short where the rays are dense.
    depth, ray = np.full(ROWS * COLUMNS + 1, np.float32(np.inf)), np.full(ROWS * COLUMNS + 1, np.int32(-1))
    for start in range(0, len(near), width):
        for k in range((width + 1) // 2):  # inward from both sides, so that a mirrored scene gives the same
            for i in (np.uint32(start + k), np.uint32(start + width - 1 - k)):
                pixel = np.uint32(pixels[i])
                if pixel < ROWS * COLUMNS:
                    depth[pixel], ray[pixel] = min(depth[pixel], xyz[0, i]), i
    return depth[:-1].reshape(ROWS, COLUMNS), ray[:-1].reshape(ROWS, COLUMNS)


@fast_kernel
def _free_space(depth: F32) -> tuple[F32, Mask]:
    """Space is free only up to the nearest of the rays on all four sides: anything may hide between rays.

    Also marks the pixels that are level with a neighbour above or below, and with one beside them.
    """
    none = np.float32(np.inf)
    above, free = np.empty((ROWS, COLUMNS), np.float32), np.zeros((ROWS, COLUMNS), np.float32)
    flat = np.zeros((ROWS, COLUMNS), np.bool_)
    last, age = np.full(COLUMNS, none), np.zeros(COLUMNS, np.int32)
    for row in range(ROWS):
        for c in range(COLUMNS):
            above[row, c] = last[c] if age[c] < RING_GAP else none
            hit = depth[row, c] < none
            last[c], age[c] = depth[row, c] if hit else last[c], 0 if hit else age[c] + 1
    last[:] = none
    upright = np.full(COLUMNS + 2 * COLUMN_GAP, none)  # each column's own bound, with a border
    own = np.full(COLUMNS + 2 * COLUMN_GAP, none)
    for row in range(ROWS - 1, -1, -1):
        for c in range(COLUMNS):
            here, over, under = depth[row, c], above[row, c], last[c] if age[c] < RING_GAP else none
            upright[c + COLUMN_GAP] = min(here, over, under) if max(over, under) < none else none
            own[c + COLUMN_GAP] = here
            flat[row, c] = (abs(here - over) < FACE_FLAT_M) | (abs(here - under) < FACE_FLAT_M)
            last[c], age[c] = here if here < none else last[c], 0 if here < none else age[c] + 1
        for c in range(COLUMNS):
            left = right = own_left = own_right = none
            for k in range(COLUMN_GAP):  # from the farthest neighbour to the nearest, which wins
                a, b = upright[c + k], upright[c + 2 * COLUMN_GAP - k]
                left, right = a if a < none else left, b if b < none else right
                a, b = own[c + k], own[c + 2 * COLUMN_GAP - k]
                own_left, own_right = a if a < none else own_left, b if b < none else own_right
            free[row, c] = min(upright[c + COLUMN_GAP], left, right) if max(left, right) < none else 0
            here = own[c + COLUMN_GAP]
            flat[row, c] &= (abs(here - own_left) < FACE_FLAT_M) | (abs(here - own_right) < FACE_FLAT_M)
            flat[row, c] &= (free[row, c] > here - 2 * FACE_FLAT_M) & (here < FACE_REACH_M)
    return free, flat


@fast_kernel
def _find_faces(xyz: F32, placed: F32, frames: F64, ray: I32, free: F32, flat: Mask) -> tuple[F32, I32, F32, I32]:
    """The flat pixels whose return, pulled back along the track, hangs in free space."""
    rows, columns = np.nonzero(flat)
    faces, zones = np.empty((len(rows), 6), np.float32), np.empty(len(rows), np.int32)
    sizes, face, count = np.zeros(ZONES), np.full((ROWS, COLUMNS), -1, np.int32), 0
    for k in range(len(rows)):
        i = ray[rows[k], columns[k]]
        along, left, up = placed[0, i], placed[1, i], placed[2, i]
        if not along > 0 or (abs(left) < LANE_HALF_WIDTH_M and LANE_HEIGHT_M[0] < up < LANE_HEIGHT_M[1]):
            continue
        at = min(int(along), len(frames) - 1)
        x = xyz[0, i] - FACE_LEAD_M * frames[at, 1, 0]
        row = HALF_ROWS - (xyz[2, i] - FACE_LEAD_M * frames[at, 1, 2]) * PER_PIXEL / x
        column = HALF_COLUMNS - (xyz[1, i] - FACE_LEAD_M * frames[at, 1, 1]) * PER_PIXEL / x
        if not (0 < row < ROWS and 0 < column < COLUMNS and free[int(row), int(column)] > x + FACE_LEAD_M / 2):
            continue
        for axis in range(3):
            faces[count, axis], faces[count, 3 + axis] = xyz[axis, i], frames[at, 1, axis]
        across = min(max(left / ZONE_M + ZONES_ACROSS / 2, 0), ZONES_ACROSS - 1)
        zones[count] = int(across) * ZONES_UP + int(min(max((up - LOWEST_ZONE_M) / ZONE_M, 0), ZONES_UP - 1))
        face[rows[k], columns[k]] = count
        sizes[zones[count]] += 1
        count += 1
    ranks = np.empty(count, np.float32)
    for k in range(count):  # the depth's last digits are noise, and the same in a mirrored scene
        ranks[k] = sizes[zones[k]] * (np.int64(faces[k, 0] * 1e6) * 2654435761 % 65536) / 65536
    return faces[:count], zones[:count], ranks, face
