"""What the sensor makes of what its rays meet: dropouts, noise and intensity, and then the driver's bytes."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..stages.core.arrays import F32, F64, I32, I64
from ..stages.core.compiled import fast_kernel
from .car import RATE_HZ, Pose
from .raster import Hits
from .sensors import Lidar, Rays

POINT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")] + [("ring", "<u2"), ("timestamp", "<f8")])
PLAIN_POINT = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])
TIMED_POINT = np.dtype([*PLAIN_POINT.descr, ("timestamp", "<f8")])

HALF_SEEN = 0.4  # half the echoes of this strength are lost; 1 is a 10 % target at the sensor's rated range
BEYOND_RATED = 1.05  # the receiver listens no longer than this
STAIN_M = 0.7
STONE_M = 0.06


@dataclass(frozen=True, slots=True)
class Echoes:
    """One for each ray; the range is 0 where nothing came back."""

    range_m: F32
    intensity: F32


def listen(
    hits: Hits, materials: F32, rays: Rays, pose: Pose, gain: F32, rated_m: float, noise_m: float, seed: int
) -> Echoes:
    """`gain` is the share of each ray's light that gets through the window and the air, there and back."""
    echoes = Echoes(np.zeros_like(hits.range_m), np.zeros_like(hits.range_m))
    frame = np.column_stack([pose.rotation, pose.origin])
    surfaces = hits.range_m, hits.quad, hits.normals, materials
    _listen(*surfaces, rays.directions, frame, gain, rated_m, noise_m, seed, echoes.range_m, echoes.intensity)
    return echoes


def pack(sensor: Lidar, rays: Rays, near: Echoes, far: Echoes, stamp: float, mirrored: bool) -> NDArray[np.void]:
    """The slots of one frame, in column, echo, ring order and in the sensor's own axes."""
    points = np.empty(sensor.slots.size * sensor.echoes, POINT)
    axes = np.array([(0, 1), (-1, 0)] if sensor.forward == "-y" else [(1, 0), (0, 1)]) * (1, -1 if mirrored else 1)
    measured = np.stack([near.range_m, far.range_m, near.intensity, far.intensity, *rays.directions], axis=1)
    stamps = stamp - sensor.column_rad / (2 * np.pi * RATE_HZ)
    _pack(sensor.slots, sensor.echoes, measured, axes.astype(np.float32), stamps, points)
    return points


def smeared(
    rays: Rays, echoes: Echoes, firing: I64, poses: tuple[Pose, Pose, Pose], stamp: float, mirrored: bool
) -> NDArray[np.void]:
    """A scanner's returns in the order of firing, each as seen from where the sensor then was.

    `poses` are those at the start, the middle and the end of the frame. The rays were cast from the middle one.
    """
    heard = np.argsort(firing)
    heard = heard[echoes.range_m[heard] > 0]
    share = (firing[heard] + 0.5) / len(firing)
    world = poses[1].to_world((rays.directions[:, heard] * echoes.range_m[heard]).T)
    first, last = poses[0].to_sensor(world), poses[2].to_sensor(world)
    points = np.empty(len(heard), TIMED_POINT)
    points["x"], points["y"], points["z"] = (first + share[:, None] * (last - first)).T
    points["y"] *= -1 if mirrored else 1
    points["intensity"] = echoes.intensity[heard]
    points["timestamp"] = stamp + (share - 0.5) / RATE_HZ
    return points


def plain(points: NDArray[np.void], rng: np.random.Generator) -> NDArray[np.void]:
    """Only the returns, shuffled, with nothing that tells of rings."""
    kept = rng.permutation(np.flatnonzero((points["x"] != 0) | (points["y"] != 0)))
    leading = np.ndarray(len(points), f"V{PLAIN_POINT.itemsize}", points, strides=(POINT.itemsize,))
    return leading[kept].view(PLAIN_POINT)


@fast_kernel
def _hash(key: int) -> int:
    """48 well-mixed bits: a random number that depends on nothing but its key."""
    key = (key ^ (key >> 29)) * 0x2545F4914F6CDD1D
    key = (key ^ (key >> 32)) * 0x5851F42D4C957F2D
    return (key >> 16) & 0xFFFFFFFFFFFF


@fast_kernel
def _pattern(x: float, y: float, z: float, cell_m: float) -> float:
    """From −1 to 1, and fixed to the ground."""
    key = math.floor(x / cell_m) * 73856093 + math.floor(y / cell_m) * 19349663 + math.floor(z / cell_m) * 83492791
    return (_hash(key) & 0xFFFF) / 32768 - 1


@fast_kernel
def _listen(
    true_m: F32,
    met: I32,
    normals: F32,
    materials: F32,
    directions: F32,
    frame: F64,
    gain: F32,
    rated_m: float,
    noise_m: float,
    seed: int,
    range_m: F32,
    intensity: F32,
) -> None:
    for ray in range(len(true_m)):
        distance, quad = true_m[ray], met[ray]
        if not distance < rated_m * BEYOND_RATED:
            continue
        dx, dy, dz = directions[0, ray], directions[1, ray], directions[2, ray]
        x = frame[0, 3] + distance * (frame[0, 0] * dx + frame[0, 1] * dy + frame[0, 2] * dz)
        y = frame[1, 3] + distance * (frame[1, 0] * dx + frame[1, 1] * dy + frame[1, 2] * dz)
        z = frame[2, 3] + distance * (frame[2, 0] * dx + frame[2, 1] * dy + frame[2, 2] * dz)
        facing = abs(dx * normals[quad, 0] + dy * normals[quad, 1] + dz * normals[quad, 2])
        reflectivity = gain[ray] * materials[quad, 0] * (1 + materials[quad, 3] * _pattern(x, y, z, STAIN_M))
        strength = reflectivity / 0.1 * min(facing + materials[quad, 1], 1.0) * (rated_m / distance) ** 2
        odds = (strength / HALF_SEEN) ** 3
        bits = _hash(seed + ray)
        if (bits & 0xFFF) / 4096 * (1 + odds) >= odds:
            continue
        normal = (((bits >> 12) & 0x1FF) + ((bits >> 21) & 0x1FF) + ((bits >> 30) & 0x1FF) - 766.5) / 256
        bump_m = materials[quad, 2] * _pattern(x, y, z, STONE_M) / max(facing, 0.1)
        range_m[ray] = max(distance + bump_m + noise_m * (1 + distance / rated_m) * normal, 0.01)
        speckle = 0.9 + (bits >> 39) / 2560
        intensity[ray] = min(math.floor(100 * reflectivity * (0.6 + 0.4 * facing) * speckle + 0.5), 255)


@fast_kernel
def _pack(slots: I32, echoes: int, measured: F32, axes: F32, stamps: F64, points: NDArray[np.void]) -> None:
    columns, rings = slots.shape
    for column in range(columns):
        for echo in range(echoes):
            for ring in range(rings):
                point, ray = points[(column * echoes + echo) * rings + ring], slots[column, ring]
                point["ring"], point["timestamp"] = ring, stamps[column]
                point["x"] = point["y"] = point["z"] = point["intensity"] = 0
                if ray >= 0 and measured[ray, echo] > 0:
                    forward, left = measured[ray, echo] * measured[ray, 4], measured[ray, echo] * measured[ray, 5]
                    point["x"] = axes[0, 0] * forward + axes[0, 1] * left
                    point["y"] = axes[1, 0] * forward + axes[1, 1] * left
                    point["z"], point["intensity"] = measured[ray, echo] * measured[ray, 6], measured[ray, 2 + echo]
