"""What comes between the sensor and the railway: dust, spray, and dirt or a cover on the window."""

from collections.abc import Sequence

import numpy as np

from ..stages.core.arrays import F32, F64, Mask
from .echoes import Echoes
from .scenario import Fault, Haze
from .sensors import Rays

DIRT_PASSES = (0.005, 0.1)  # of the light, from smear to smear
SMEAR_RAD = 0.05
WINDOW_M = 0.12
DUST_SEEN_M = 60.0  # the faint echo of dust is half lost at this range


def behind(fault: Fault, azimuth_rad: F32 | F64) -> Mask:
    """Which directions a fault of the window or the sweep affects."""
    right, left = np.radians(fault.azimuth_deg)
    return (azimuth_rad <= left) & ((azimuth_rad >= right) | (fault.kind == "cut_short"))


def through_window(faults: Sequence[Fault], rays: Rays, near: Echoes, rng: np.random.Generator) -> F32:
    """The share of each ray's light that passes. What is on the window leaves some echoes of its own in `near`."""
    gain = np.ones_like(rays.azimuth_rad)
    for fault in faults:
        if fault.kind not in ("covered", "dirty"):
            continue
        hidden = behind(fault, rays.azimuth_rad)
        smear = (1 + np.sin(rays.azimuth_rad / SMEAR_RAD) * np.cos(rays.directions[2] / SMEAR_RAD)) / 2
        gain[hidden] *= 0 if fault.kind == "covered" else np.interp(smear[hidden], (0, 1), DIRT_PASSES)
        glare = np.flatnonzero(hidden & (rng.random(len(gain)) < (0.3 if fault.kind == "covered" else 0.02)))
        near.range_m[glare], near.intensity[glare] = WINDOW_M * rng.uniform(1, 2, len(glare)), 3
    return gain


def through_haze(
    haze: Haze, centre: F64, rays: Rays, solid_m: F32, gain: F32, near: Echoes, rng: np.random.Generator
) -> None:
    """Dim the rays that cross a haze at `centre`, and add its echoes to `near`. They differ in every frame."""
    radii = np.array(haze.size_m, np.float32) / 2
    steps, middle = rays.directions / radii[:, None], (centre / radii).astype(np.float32)
    square, towards = np.einsum("ij,ij->j", steps, steps), middle @ steps
    discriminant = towards**2 - square * (middle @ middle - 1)
    ray = np.flatnonzero((discriminant > 0) & (gain > 0))
    root = np.sqrt(discriminant[ray])
    enters_m = np.maximum((towards[ray] - root) / square[ray], 0.5)
    leaves_m = np.minimum((towards[ray] + root) / square[ray], solid_m[ray])
    gain[ray] *= np.exp(-2 * haze.density_per_m * np.maximum(leaves_m - enters_m, 0))
    echo_m = enters_m + rng.exponential(1 / haze.density_per_m, len(ray))
    heard = (echo_m < leaves_m) & (rng.random(len(ray)) * (1 + (echo_m / DUST_SEEN_M) ** 4) < 1)
    heard &= (near.range_m[ray] == 0) | (echo_m < near.range_m[ray])
    near.range_m[ray[heard]], near.intensity[ray[heard]] = echo_m[heard], rng.integers(0, 5, heard.sum())
