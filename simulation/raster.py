"""The first quad that each ray meets.

The rays share an origin and lie in rows, so each quad is tried only against those within its angles. The test
itself is exact, and it vectorises.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..stages.core.arrays import F32, F64, I32, I64
from ..stages.core.compiled import fast_kernel
from .car import RATE_HZ, Pose
from .sensors import Rays

SLACK_RAD = 2e-4  # covers the error of `_angle`


@dataclass(frozen=True, slots=True)
class Hits:
    range_m: F32  # of each ray; infinite where it meets nothing
    quad: I32
    normals: F32  # (quads, 3) in the sensor's axes, for those that are met


def cast(quads: F64, rays: Rays, pose: Pose, speed_mps: float = 0.0) -> Hits:
    """At speed the picture is skewed, as the head sweeps the left side before the right."""
    count = int(rays.starts[-1])
    hits = Hits(np.full(count, np.inf, np.float32), np.zeros(count, np.int32), np.zeros((len(quads), 3), np.float32))
    above, below = (np.tan(rays.elevation_rad + way * rays.jitter_rad) for way in (1, -1))
    rows = np.column_stack([above, below, rays.first_rad, 1 / rays.step_rad])
    frame = np.vstack([pose.rotation.T, pose.origin])
    skew_m = speed_mps / RATE_HZ / (2 * np.pi)
    slack = rays.jitter_rad + SLACK_RAD
    x, y, z = rays.directions
    _cast(
        quads, frame, skew_m, rows, rays.starts, slack, rays.azimuth_rad, x, y, z, hits.range_m, hits.quad, hits.normals
    )
    return hits


@fast_kernel
def _angle(y: float, x: float) -> float:
    """The arctangent, to 1e-4."""
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y), 1e-12)
    t = small / large
    angle = t * (0.999214 + t * t * (-0.321175 + t * t * (0.146264 - 0.038986 * t * t)))
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0 else angle, y)


@fast_kernel
def _cross(corners: F64, a: int, b: int, sign: float) -> tuple[np.float32, np.float32, np.float32]:
    return (
        np.float32(sign * (corners[a, 1] * corners[b, 2] - corners[a, 2] * corners[b, 1])),
        np.float32(sign * (corners[a, 2] * corners[b, 0] - corners[a, 0] * corners[b, 2])),
        np.float32(sign * (corners[a, 0] * corners[b, 1] - corners[a, 1] * corners[b, 0])),
    )


@fast_kernel
def _plane(corners: F64, a: int, b: int) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """The normal of two edges that leave the first corner, and its product with that corner."""
    x, y, z = _cross(corners, a, b, 1.0)
    return x, y, z, np.float32(x * corners[0, 0] + y * corners[0, 1] + z * corners[0, 2])


@fast_kernel
def _cast(
    quads: F64,
    frame: F64,
    skew_m: float,
    rows: F64,
    starts: I64,
    slack: float,
    ray_rad: F32,
    ray_x: F32,
    ray_y: F32,
    ray_z: F32,
    range_m: F32,
    met: I32,
    normals: F32,
) -> None:
    corners = np.empty((8, 3))  # and the two diagonals, and the two edges that meet in the first
    for quad in range(len(quads)):
        first, right, left, low, high = 0.0, 0.0, 0.0, np.inf, -np.inf
        for k in range(4):
            wx, wy, wz = (
                quads[quad, k, 0] - frame[3, 0],
                quads[quad, k, 1] - frame[3, 1],
                quads[quad, k, 2] - frame[3, 2],
            )
            x = wx * frame[0, 0] + wy * frame[0, 1] + wz * frame[0, 2]
            y = wx * frame[1, 0] + wy * frame[1, 1] + wz * frame[1, 2]
            z = wx * frame[2, 0] + wy * frame[2, 1] + wz * frame[2, 2]
            x += skew_m * y / math.sqrt(x * x + y * y + 1e-12)
            corners[k, 0], corners[k, 1], corners[k, 2] = x, y, z
            slope, azimuth = z / math.sqrt(x * x + y * y + 1e-12), _angle(y, x)
            first = azimuth if k == 0 else first
            turn = azimuth - first
            turn -= math.copysign(2 * math.pi, turn) if abs(turn) > math.pi else 0.0
            right, left, low, high = min(right, turn), max(left, turn), min(low, slope), max(high, slope)
        # A straight edge bulges away from the horizon, by at most one over the cosine of half its span.
        span = left - right
        bulge = 1 / max(1 - span * span / 8, 1e-6)
        low, high = min(low, low * bulge), max(high, high * bulge)
        right, left = (-math.pi, math.pi) if span > 3.1 else (first + right - slack, first + left + slack)

        row, beyond = 0, len(rows)
        while row < beyond:
            middle = (row + beyond) // 2
            row, beyond = (middle + 1, beyond) if rows[middle, 0] < low else (row, middle)
        if row == len(rows) or rows[row, 1] > high:
            continue

        for k in range(3):
            corners[4, k], corners[5, k] = corners[2, k] - corners[0, k], corners[3, k] - corners[1, k]
            corners[6, k], corners[7, k] = corners[1, k] - corners[0, k], corners[3, k] - corners[0, k]
        nx, ny, nz = _cross(corners, 4, 5, 1.0)
        length = math.sqrt(nx * nx + ny * ny + nz * nz)
        normals[quad, 0], normals[quad, 1], normals[quad, 2] = nx / length, ny / length, nz / length
        # In a transition a quad is twisted, and a grazing ray would meet its mean plane far outside it.
        one, other = _plane(corners, 6, 4), _plane(corners, 4, 7)
        sign = math.copysign(1.0, one[3] + other[3])
        ex, ey, ez = _cross(corners, 2, 0, sign)
        ax, ay, az = _cross(corners, 0, 1, sign)
        bx, by, bz = _cross(corners, 1, 2, sign)
        cx, cy, cz = _cross(corners, 2, 3, sign)
        dx, dy, dz = _cross(corners, 3, 0, sign)

        turns = 1 if max(-right, left) > 2.9 else 0  # only near the seam can a ray count a turn more or less
        while row < len(rows) and rows[row, 1] <= high:
            for turn in range(-turns, turns + 1):
                base = rows[row, 2] + 2 * math.pi * turn
                begin = starts[row] + max(math.ceil((right - base) * rows[row, 3]), 0)
                end = min(starts[row] + math.floor((left - base) * rows[row, 3]) + 1, starts[row + 1])
                if rows[row, 3] == 0:  # the rays are not evenly spaced
                    own_rad = ray_rad[starts[row] : starts[row + 1]]
                    begin = starts[row] + np.searchsorted(own_rad, right)
                    end = starts[row] + np.searchsorted(own_rad, left)
                for ray in range(np.uint64(begin), np.uint64(max(begin, end))):
                    rx, ry, rz = ray_x[ray], ray_y[ray], ray_z[ray]
                    nx, ny, nz, depth = one if ex * rx + ey * ry + ez * rz > 0 else other
                    distance = depth / (nx * rx + ny * ry + nz * rz)
                    nearest, owner = range_m[ray], met[ray]
                    hit = (
                        (ax * rx + ay * ry + az * rz >= 0)
                        & (bx * rx + by * ry + bz * rz >= 0)
                        & (cx * rx + cy * ry + cz * rz >= 0)
                        & (dx * rx + dy * ry + dz * rz >= 0)
                        & (distance > 0)
                        & (distance < nearest)
                    )
                    range_m[ray] = distance if hit else nearest
                    met[ray] = np.int32(quad) if hit else owner
            row += 1
