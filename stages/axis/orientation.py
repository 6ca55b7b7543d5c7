"""Find the rails in a cloud of which nothing is known: not where up is, nor ahead, nor the gauge."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64
from ..core.axis import Axis, in_track_frame
from ..core.compiled import fast_kernel
from ..core.images import RangeImage
from ..core.scan_layout import HALF_SECTOR_RAD
from ..plane.ground import HIGHEST_M, LOWEST_M
from .curve import axis_of, by_length
from .marks import HEAD_DEPTH_M, HEAD_WIDTH_M, RAIL_HEIGHT_M, RAILS_REACH_M
from .memory import AxisMemory
from .mount import CHORD_M, Pose
from .search import MOST_OFFSET_M, USUAL_YAW_RAD
from .slices import cut_into_slices
from .tracer import Tracer

GAUGES_M = (0.6, 0.762, 0.914, 1.0, 1.067, 1.372, 1.435, 1.52, 1.6, 1.676)  # nearly all of the world's track
NEAR_M, VOXEL_M = 20.0, 0.2  # surfaces count by their area, or the nearest would outvote the bed
PLANES, TRIALS, ON_PLANE_M = 7, 300, 0.07  # a tunnel has about so many walls, floors and ledges
DIRECTIONS, LANE_M = 240, 0.06
LEAST_POINTS = 60
MEASURED_WITHIN_M, LEAST_HEAD_RETURNS = 18.0, 5  # where a head is several rays wide
WIDEST_HEAD_M = 0.09  # with the sensor's noise


class Orientation(NamedTuple):
    strength: float  # of the rails
    to_track: F64  # (3, 3) from the cloud's axes
    gauge_m: float  # as measured


def find_orientations(xyz: F64) -> list[Orientation]:
    """The ways in which returns (n, 3) show rails under the sensor, the clearest first."""
    range_m = np.linalg.norm(xyz, axis=1)
    xyz, near = xyz[range_m < 1.2 * RAILS_REACH_M], xyz[(range_m > 1) & (range_m < NEAR_M)]
    found = []
    for up, height_m in _planes(_thinned(near, VOXEL_M)):
        above_m = near @ up + height_m
        ridges = near[(above_m > ON_PLANE_M) & (above_m < 2 * RAIL_HEIGHT_M)]
        ahead = _along_the_ridges(_thinned(ridges, VOXEL_M / 2), up)
        for to_level in (np.array([a, np.cross(up, a), up]) for a in (ahead, -ahead)):
            found += filter(None, [_on_rails(xyz @ to_level.T, to_level)])
    return sorted(found, key=lambda orientation: -orientation.strength)


def _thinned(xyz: F64, voxel_m: float) -> F64:
    cells = np.floor(xyz / voxel_m).astype(np.int64) @ [1, 2**20, 2**40]
    return xyz[np.unique(cells, return_index=True)[1]]


def _planes(xyz: F64) -> Iterator[tuple[F64, float]]:
    """By RANSAC, the largest first: each one's normal towards the sensor, and its distance."""
    rng = np.random.default_rng(0)
    for _ in range(PLANES):
        if len(xyz) < LEAST_POINTS:
            return
        first, others = xyz[rng.integers(len(xyz), size=TRIALS)], xyz[rng.integers(len(xyz), size=(TRIALS, 12))]
        nearest = np.argsort(np.linalg.norm(others - first[:, None], axis=2), axis=1)[:, :2, None]
        sides = np.take_along_axis(others, nearest, axis=1) - first[:, None]
        normals = np.cross(sides[:, 0], sides[:, 1])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        heights_m = (normals * first).sum(axis=1)
        votes = np.count_nonzero(np.abs(xyz[:: len(xyz) // 3000 + 1] @ normals.T - heights_m) < ON_PLANE_M, axis=0)
        best = int(np.argmax(votes * (np.abs(heights_m) > LOWEST_M) * (np.abs(heights_m) < HIGHEST_M)))
        normal, height_m = normals[best], heights_m[best]
        for _ in range(3):
            if len(on_it := xyz[np.abs(xyz @ normal - height_m) < ON_PLANE_M]) < 3:
                return
            normal = np.linalg.eigh(np.cov(on_it.T))[1][:, 0]
            height_m = float(on_it.mean(axis=0) @ normal)
        xyz = xyz[np.abs(xyz @ normal - height_m) >= ON_PLANE_M]
        yield -np.copysign(1, height_m) * normal, abs(height_m)


def _along_the_ridges(ridges: F64, up: F64) -> F64:
    """The level direction in which rails and the feet of walls line up."""
    one = np.cross(up, np.eye(3)[np.abs(up).argmin()])
    one /= np.linalg.norm(one)
    other = np.cross(up, one)
    angle = _sharpest_angle(np.dot(ridges, one), np.dot(ridges, other))
    return np.cos(angle) * one + np.sin(angle) * other


@fast_kernel
def _sharpest_angle(x: F64, y: F64) -> float:
    lanes, best, best_angle = np.empty(int(2 * NEAR_M / LANE_M) + 2), -1.0, 0.0
    for k in range(DIRECTIONS):
        angle, sharpness = np.pi * k / DIRECTIONS, 0.0
        lanes[:] = 0.0
        for i in range(len(x)):
            lane = int((y[i] * np.cos(angle) - x[i] * np.sin(angle) + NEAR_M) / LANE_M)
            sharpness += lanes[lane]
            lanes[lane] += 1
        if sharpness > best:
            best, best_angle = sharpness, angle
    return best_angle


def _on_rails(xyz: F64, to_level: F64) -> Orientation | None:
    xyz = xyz[(np.abs(xyz[:, 1]) < np.tan(HALF_SECTOR_RAD) * xyz[:, 0]) & (xyz[:, 2] < 0)]
    if len(xyz) < LEAST_POINTS:
        return None
    planes, ones = np.ascontiguousarray(xyz.T[:, None], np.float32), np.ones((1, len(xyz)), np.float32)
    slices = cut_into_slices(RangeImage(ones, ones, ones, ones > 0, planes, False), 0.0)
    level = Pose(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    traces = {
        gauge_m: trace
        for gauge_m in GAUGES_M
        if (trace := Tracer(gauge_m, True, AxisMemory()).search(slices, level, MOST_OFFSET_M, USUAL_YAW_RAD, 1))
    }
    if not traces:
        return None
    gauge_m = max(traces, key=lambda gauge_m: traces[gauge_m].pair)
    axis = axis_of(*by_length(traces[gauge_m].stations))
    if (measured_m := _measure_gauge_m(axis, planes[:, 0], gauge_m)) is None:
        return None
    _, ahead, left, _ = axis.frames[:CHORD_M].mean(axis=0)
    up = np.cross(ahead, left)
    to_track = np.array([ahead, np.cross(up, ahead), up])
    to_track /= np.linalg.norm(to_track, axis=1)[:, None]
    return Orientation(traces[gauge_m].pair, to_track @ to_level, measured_m)


def _measure_gauge_m(axis: Axis, xyz: F32, about_m: float) -> float | None:
    """From the returns (3, n) on both heads. None if those are not a rail's: kerbs, trays and ribs are wider."""
    along_m, left_m, up_m = in_track_frame(axis.frames, xyz)
    on_head = (along_m < MEASURED_WITHIN_M) & (np.abs(up_m + HEAD_DEPTH_M / 3) < 0.8 * HEAD_DEPTH_M)
    on_head &= np.abs(np.abs(left_m) - about_m / 2) < 2 * HEAD_WIDTH_M
    heads = [np.abs(left_m[on_head & (side * left_m > 0)]) for side in (1, -1)]
    if min(map(len, heads)) < LEAST_HEAD_RETURNS:
        return None
    if np.mean([np.ptp(np.quantile(head, [0.1, 0.9])) for head in heads]) >= WIDEST_HEAD_M:
        return None
    # By the very edges, since a low sensor gets most of its returns from the inner faces.
    return float(sum(np.quantile(head, [0.03, 0.97]).mean() for head in heads)) - HEAD_WIDTH_M
