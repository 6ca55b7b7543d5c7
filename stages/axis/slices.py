"""The returns, cut into slices by their range, and their place beside a line."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, I64, U32, Mask
from ..core.compiled import fast_kernel
from ..core.images import RangeImage
from .mount import Pose

REACH_M = 1000  # the largest `sensor.max_range_m`
# Slices lengthen with range, as the gaps between the rings do, but stay shorter than a transition curve.
SHORTEST_M, LONGEST_M, LENGTH_SHARE = 2, 20, 0.09
CAPACITY = 8192  # of a slice. Only a wall across the track gives more returns
STRUCTURES_FROM_M = 16.0  # nearer, the view holds only a part of a tunnel's outline, so only the bed is used
LOWEST_MOUNT_M = 0.2
BESIDE_M = 7.0  # how far from the track most structures stand
# Of a return beside a place: how far along the line and to its left it lies, its z, and its index in the image.
PAST, LEFT, Z, RAY = range(4)


def _edges_m() -> I64:
    edges_m = [-SHORTEST_M // 2]  # so that the first slice's middle lies under the sensor
    while edges_m[-1] < REACH_M:
        edges_m.append(edges_m[-1] + min(max(round(LENGTH_SHARE * edges_m[-1]), SHORTEST_M), LONGEST_M))
    return np.array(edges_m)


EDGES_M = _edges_m()
MIDDLES_M = (EDGES_M[1:] + EDGES_M[:-1]) / 2
SLICES = len(MIDDLES_M)
SLICE_OF_METRE = (np.searchsorted(EDGES_M, np.arange(REACH_M), "right") - 1).astype(np.uint8)


class Slices(NamedTuple):
    xyz: F32  # (3, rows, columns), and the ranges, of the range image
    near: F32
    far: F32
    rays: U32  # (SLICES, CAPACITY) flat indices
    counts: U32  # (SLICES,)


class Place(NamedTuple):
    """A point of a line in plan, and the arc that runs through it."""

    x_m: float
    y_m: float
    cos: float  # of its heading
    sin: float
    curvature: float  # positive to the left


class Level(NamedTuple):
    """The plane of the rail tops at a place."""

    z_m: float
    grade: float
    roll_rad: float


class Slice(NamedTuple):
    """What a cue is given of one slice."""

    returns: F32  # (4, n) beside the place
    place: Place
    range_m: float
    step_m: float  # along the line, from the slice before


def cut_into_slices(image: RangeImage, slope: float) -> Slices:
    """`slope` is about that of the track in the sensor's axes."""
    return Slices(image.xyz, image.near, image.far, *_cut(image.xyz.reshape(3, -1), image.valid.reshape(-1), slope))


@fast_kernel
def _cut(xyz: F32, valid: Mask, slope: float) -> tuple[U32, U32]:
    metres = np.empty(len(valid), np.uint16)  # 0 for a ray of no use
    for ray in range(len(valid)):  # apart from the sorting, so that it compiles to vectors
        x, y, z = xyz[0, ray], xyz[1, ray], xyz[2, ray]
        range_m = np.sqrt(x * x + y * y)
        is_low = z - np.float32(slope) * x < np.float32(-LOWEST_MOUNT_M)
        is_useful = valid[ray] & (range_m < np.float32(REACH_M)) & (is_low | (range_m > np.float32(STRUCTURES_FROM_M)))
        metres[ray] = np.int32(range_m) if is_useful else np.int32(0)
    rays = np.empty((SLICES, CAPACITY), np.uint32)
    counts = np.zeros(SLICES, np.uint32)
    for ray in range(len(valid) - 1, -1, -1):  # upward, so that a full slice has kept its bed
        k = SLICE_OF_METRE[metres[np.uint64(ray)]]
        if k and counts[k] < CAPACITY:
            rays[k, counts[k]] = ray
            counts[k] += 1
    return rays, counts


@fast_kernel
def place_of(pose: Pose) -> Place:
    return Place(0.0, pose.left_m, np.cos(pose.heading_rad), np.sin(pose.heading_rad), pose.curvature)


@fast_kernel
def eye_left_m(place: Place) -> float:
    """How far to the left of a place's tangent the sensor is."""
    return place.x_m * place.sin - place.y_m * place.cos


@fast_kernel
def slice_beside(slices: Slices, k: int, place: Place, step_m: float) -> Slice:
    """Slice `k`, beside the arc of a place.

    Where the line runs across the view, what stands beside it lies in nearer and farther slices too. Those are then
    read as well, and cut square to the line.
    """
    more = round(BESIDE_M * abs(eye_left_m(place)) / max(MIDDLES_M[k], STRUCTURES_FROM_M) / step_m)
    first, last = max(k - more, 0), min(k + more + 1, SLICES)
    xyz = slices.xyz.reshape(3, -1)
    returns = np.empty((4, np.int64(slices.counts[first:last].sum())), np.float32)
    count = np.uint64(0)
    for one in range(first, last):
        for ray in slices.rays[one, : slices.counts[one]]:
            for axis in range(3):
                returns[axis, count] = xyz[axis, ray]
            returns[RAY, count] = ray
            count += np.uint64(1)
    past, left = returns[PAST], returns[LEFT]
    for i in range(len(past)):  # apart from the copying, so that it compiles to vectors
        past[i], left[i] = past_and_left(place, past[i], left[i])
    returns = np.ascontiguousarray(returns[:, np.abs(past) < step_m / 2]) if more else returns
    return Slice(returns, place, MIDDLES_M[k], step_m)


@fast_kernel
def past_and_left(place: Place, x: np.float32, y: np.float32) -> tuple[np.float32, np.float32]:
    one, curvature = np.float32(1), np.float32(place.curvature)
    x, y = x - np.float32(place.x_m), y - np.float32(place.y_m)
    ahead = x * np.float32(place.cos) + y * np.float32(place.sin)
    aside = y * np.float32(place.cos) - x * np.float32(place.sin)
    radii = np.sqrt((one - curvature * aside) ** 2 + (curvature * ahead) ** 2)  # from the arc's centre
    return ahead / radii, (aside + aside - curvature * (ahead * ahead + aside * aside)) / (one + radii)


@fast_kernel
def left_and_up(returns: F32, i: int | np.uint64, level: Level) -> tuple[float, float]:
    """A return in the track's own cross-section, which leans with the cant."""
    above = returns[Z, i] - level.z_m - level.grade * returns[PAST, i]
    return returns[LEFT, i] + level.roll_rad * above, above - level.roll_rad * returns[LEFT, i]


@fast_kernel
def choose(returns: F32, level: Level, half_width_m: float, lowest_m: float, highest_m: float, most: int) -> U32:
    """The indices of the returns within a box about the line. If they are too many, an even share of them."""
    chosen = np.empty(returns.shape[1] + 1, np.uint32)
    count = 0
    for i in range(0, returns.shape[1], returns.shape[1] // (4 * most) + 1):
        left, up = left_and_up(returns, np.uint64(i), level)
        chosen[np.uint64(count)] = i
        count += (abs(left) < half_width_m) & (up > lowest_m) & (up < highest_m)
    for i in range(most if count > most else 0):
        chosen[i] = chosen[int(i * (count / most))]
    return chosen[: min(count, most)]
