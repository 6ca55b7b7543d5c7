"""How the sensor turned and swayed between two frames: everything about its move but the distance.

A pose is a (4, 4) matrix that takes points of the later frame into the earlier one.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I32
from ..core.axis import AHEAD, LEFT, UPWARD, X, Y, Z
from ..core.compiled import fast_kernel
from ..core.images import RangeImage
from .face_returns import NEAREST_M
from .faces import SPLIT_ECHO_M

# Registration looks returns up in a pinhole grid, where a projection is one division.
PIXEL = 0.004  # in y/x and z/x, 0.23°
ROWS = 224  # ±24°
COLUMNS = 288  # ±30°

NX, NY, NZ = range(3, 6)  # after a surface's position: its normal
ANCHOR_M = 12  # amid the stretch where the rails fix the axis best

STRIDE = 5  # pixels between sampled surfaces
PATCH_M = 0.2  # half the size of the patch that gives a normal: ten times the range noise
PATCH_BEND = 0.25  # the most that its middle may stand out, over that size
SCALES_M = (0.5, 0.25, 0.12, 0.06, 0.04)  # of the robust loss, from one step to the next
SURFACE_SIGMA_M = 0.08  # far above the range noise, since neighbouring surfaces err together
# How far the guess is believed: roll, pitch and yaw in radians, then ahead, left and up in metres.
GUESS_SIGMA = np.array([0.02, 0.02, 0.05, 0.2, 0.05, 0.05])
LEAST_SURFACES = 30  # five for each unknown
YAW_SEEN_RAD = 0.01  # a fifth of the guess's sigma: the surfaces fixed it, and not the prior


class Grid(NamedTuple):
    xyz: F32  # (3, rays)
    ray: I32  # (ROWS, COLUMNS): a return in each pixel, or -1


def on_grid(image: RangeImage) -> Grid:
    xyz = image.xyz.reshape(3, -1).copy()  # the image's buffers are reused
    return Grid(xyz, _scatter(xyz, image.near.reshape(-1), image.far.reshape(-1)))


@fast_kernel
def inverse(pose: F64) -> F64:
    back = np.eye(4)
    for i in range(3):
        for k in range(3):
            back[i, k] = pose[k, i]
            back[i, 3] -= pose[k, i] * pose[k, 3]
    return back


@fast_kernel
def pose_on_axis(before: F64, now: F64, run_m: float) -> F64:
    """From two axes' frames. The turn is that between them at one place on the track; the move is along the track."""
    here = min(ANCHOR_M + max(math.ceil(-run_m), 0), len(now) - 1)
    there_m = min(max(here + run_m, 0), len(before) - 1)
    there = min(int(there_m), len(before) - 2)
    share = there_m - there
    pose = np.eye(4)
    for i in range(3):
        pose[i, i] = 0.0
        pose[i, 3] = run_m / 2 * before[0, AHEAD, i]
        for k in range(3):
            for unit in (AHEAD, LEFT, UPWARD):
                earlier = (1 - share) * before[there, unit, i] + share * before[there + 1, unit, i]
                pose[i, k] += earlier * now[here, unit, k]
            pose[i, 3] += run_m / 2 * pose[i, k] * now[0, AHEAD, k]
    return pose


def pose_on_arc(ahead: F64, run_m: float, yaw_rad: float) -> F64:
    """The guess for a vehicle that keeps turning as it did."""
    pose = np.eye(4)
    pose[:2, :2] = (math.cos(yaw_rad), -math.sin(yaw_rad)), (math.sin(yaw_rad), math.cos(yaw_rad))
    pose[:3, 3] = run_m * ahead
    pose[1, 3] += run_m * yaw_rad / 2
    return pose


def register(before: Grid, surfaces: F64, guess: F64) -> tuple[F64, bool]:
    """Robust point-to-plane registration; also whether the surfaces in view fixed the yaw."""
    if len(surfaces) < LEAST_SURFACES:
        return guess, False
    pose, moved, prior = guess.copy(), np.zeros(6), np.diag(GUESS_SIGMA**-2)
    hessian = prior
    for scale in SCALES_M:
        system = _equations(surfaces, pose, before.xyz, before.ray, scale)
        hessian = system[:, :6] + prior
        step = np.linalg.solve(hessian, system[:, 6] - prior @ moved)
        pose[:3, :3] = _rotation(*step[:3].tolist()) @ pose[:3, :3]
        pose[:3, 3] += step[3:]
        moved += step
    return pose, bool(np.linalg.inv(hessian)[2, 2] < YAW_SEEN_RAD**2)


def _rotation(x: float, y: float, z: float) -> F64:
    """Cayley's form: exactly a rotation, and right to second order in the angles."""
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + (cross + cross @ cross / 2) / (1 + (x * x + y * y + z * z) / 4)


@fast_kernel
def _pixel(x: float, y: float, z: float) -> tuple[int, int]:
    return math.floor(ROWS / 2 - z / x / PIXEL), math.floor(COLUMNS / 2 - y / x / PIXEL)


@fast_kernel
def _scatter(xyz: F32, near: F32, far: F32) -> I32:
    ray = np.full((ROWS, COLUMNS), np.int32(-1))
    for i in range(len(near)):
        if xyz[X, i] > NEAREST_M and far[i] - near[i] < SPLIT_ECHO_M:
            row, column = _pixel(xyz[X, i], xyz[Y, i], xyz[Z, i])
            if 0 <= row < ROWS and 0 <= column < COLUMNS:
                ray[row, column] = i
    return ray


@fast_kernel
def _ray_near(ray: I32, row: int, column: int) -> int:
    """The return nearest to a pixel, or -1: rings and columns may be farther apart than pixels."""
    outward = 1 if 2 * column >= COLUMNS else -1
    if 3 <= row < ROWS - 3 and 1 <= column < COLUMNS - 1:
        for side in (0, outward):
            for step in (0, 1, -1, 2, -2, 3, -3):
                if ray[row + step, column + side] >= 0:
                    return ray[row + step, column + side]
    return -1


@fast_kernel
def find_surfaces(xyz: F32, ray: I32) -> F64:
    """(n, 6): evenly spread returns that lie on something flat, with its normal."""
    surfaces, count = np.empty((ROWS * COLUMNS // STRIDE**2 + ROWS, 6)), 0
    for row in range(STRIDE, ROWS, STRIDE):
        for k in range(2 * (COLUMNS // 2 // STRIDE)):
            out = k // 2 * STRIDE + STRIDE // 2
            column = COLUMNS // 2 + out if k % 2 else COLUMNS // 2 - 1 - out
            i = _ray_near(ray, row, column)
            if i < 0:
                continue
            reach = min(max(int(PATCH_M / PIXEL / xyz[0, i]), 4), 12)
            a, b = _ray_near(ray, row, column - reach), _ray_near(ray, row, column + reach)
            c, d = _ray_near(ray, row - reach, column), _ray_near(ray, row + reach, column)
            if min(a, b, c, d) < 0:
                continue
            ux, uy, uz = xyz[0, a] - xyz[0, b], xyz[1, a] - xyz[1, b], xyz[2, a] - xyz[2, b]
            vx, vy, vz = xyz[0, c] - xyz[0, d], xyz[1, c] - xyz[1, d], xyz[2, c] - xyz[2, d]
            nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
            length = math.sqrt(nx * nx + ny * ny + nz * nz)
            bend = 0.0
            for j in (a, b, c, d):
                off = (xyz[0, j] - xyz[0, i]) * nx + (xyz[1, j] - xyz[1, i]) * ny + (xyz[2, j] - xyz[2, i]) * nz
                bend = max(bend, abs(off))
            if bend < PATCH_BEND * PATCH_M * length:
                surfaces[count, X], surfaces[count, Y], surfaces[count, Z] = xyz[0, i], xyz[1, i], xyz[2, i]
                surfaces[count, NX], surfaces[count, NY], surfaces[count, NZ] = nx / length, ny / length, nz / length
                count += 1
    return surfaces[:count]


@fast_kernel
def _equations(surfaces: F64, pose: F64, xyz: F32, ray: I32, scale: float) -> F64:
    """(6, 7): the normal equations for a small turn and move that lays the surfaces on the earlier returns."""
    system, terms, turned = np.zeros((6, 7)), np.empty(7), np.empty(6)
    for s in range(len(surfaces)):
        for k in range(3):
            turned[k] = pose[k, 0] * surfaces[s, X] + pose[k, 1] * surfaces[s, Y] + pose[k, 2] * surfaces[s, Z]
            turned[3 + k] = pose[k, 0] * surfaces[s, NX] + pose[k, 1] * surfaces[s, NY] + pose[k, 2] * surfaces[s, NZ]
        px, py, pz, nx, ny, nz = turned[0], turned[1], turned[2], turned[3], turned[4], turned[5]
        x, y, z = px + pose[0, 3], py + pose[1, 3], pz + pose[2, 3]
        if x < 1:
            continue
        i = _ray_near(ray, *_pixel(x, y, z))
        if i < 0:
            continue
        gap = (xyz[0, i] - x) * nx + (xyz[1, i] - y) * ny + (xyz[2, i] - z) * nz
        terms[0], terms[1], terms[2] = py * nz - pz * ny, pz * nx - px * nz, px * ny - py * nx
        terms[3], terms[4], terms[5], terms[6] = nx, ny, nz, gap
        weight = 1 / (SURFACE_SIGMA_M * (1 + (gap / scale) ** 2)) ** 2
        for a in range(6):
            for b in range(7):
                system[a, b] += weight * terms[a] * terms[b]
    return system
