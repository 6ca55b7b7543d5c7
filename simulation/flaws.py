"""False echoes and lost ones, as a real sensor gives them."""

import numpy as np
from scipy.spatial import KDTree

from ..stages.core.arrays import F32, I64
from .echoes import Echoes
from .scenario import Flaws
from .sensors import Lidar, Rays

CONTRAST_LIMIT = 3.0  # the visibility is the range at which the air leaves e⁻³ of a contrast
STRAYS_M = (25.0, 95.0)
STRAYS_WITHIN_RAD = 0.06
# As in real frames of heavy snow: most flakes answer from 4.5 to 10 m, with no intensity, and some meet two beams.
FLAKES_FROM_M = 2.5
FLAKES_SHAPE = 4.0  # their range beyond that follows a gamma distribution
FLAKES_SCALE_M = 1.2
TWO_BEAM_FLAKES = 0.2
RETROREFLECTIVE = 150
PACKET_COLUMNS = 6
WET_SHARE = 0.4  # of the bed lies in puddles, which come in bands across the track


def transmission(flaws: Flaws, range_m: F32) -> F32:
    """The share of the light that gets through the window and the air, there and back."""
    per_m = CONTRAST_LIMIT / flaws.visibility_m if flaws.visibility_m else 0.0
    return (flaws.window_passes * np.exp(-2 * per_m * np.minimum(range_m, 1e3))).astype(np.float32)


def spoil(
    flaws: Flaws, sensor: Lidar, rays: Rays, height_m: float, near: Echoes, far: Echoes, rng: np.random.Generator
) -> None:
    """Add false first echoes to `near`, move mirrored ones in `far`, and silence lost packets in both."""
    count = len(far.range_m)

    def answer(ray: I64, range_m: np.ndarray, intensities: tuple[int, int]) -> None:
        first = (range_m < far.range_m[ray] - 1) | (far.range_m[ray] == 0)
        near.range_m[ray[first]] = range_m[first]
        near.intensity[ray[first]] = rng.integers(*intensities, first.sum())

    def some(share: float) -> I64:
        return rng.integers(count, size=rng.poisson(share * count))

    if flaws.strays and len(ahead := np.flatnonzero(rays.directions[0] > np.cos(STRAYS_WITHIN_RAD))):
        ray = rng.choice(ahead, rng.poisson(2 * flaws.strays))  # about half of them meet something nearer
        answer(ray, rng.uniform(*STRAYS_M, len(ray)), (1, 10))
    ray = some(flaws.crosstalk)
    answer(ray, rng.uniform(1, sensor.range_m, len(ray)), (1, 60))
    ray = some(-np.log1p(-flaws.flakes) / (1 + TWO_BEAM_FLAKES))
    flake_m = FLAKES_FROM_M + rng.gamma(FLAKES_SHAPE, FLAKES_SCALE_M, len(ray))
    large = int(TWO_BEAM_FLAKES * len(ray))
    answer(np.r_[ray, (ray[:large] + 1) % count], np.r_[flake_m, flake_m[:large]], (0, 1))
    if flaws.bloom_deg and len(signs := np.flatnonzero(far.intensity > RETROREFLECTIVE)):
        beams = rays.directions.T
        halo_rad = np.radians(flaws.bloom_deg)
        apart, sign = KDTree(beams[signs]).query(beams, distance_upper_bound=halo_rad)
        ray = np.flatnonzero(rng.random(count) < 1 - (apart / halo_rad) ** 2)
        sign_m = far.range_m[signs[np.asarray(sign)[ray]]]
        ray, sign_m = (values[apart[ray] * sign_m < 0.6] for values in (ray, sign_m))
        answer(ray, sign_m + rng.normal(0, 0.04, len(ray)), (1, 10))
    if flaws.mirrored_share:  # a mirrored beam goes on to a wall, and is reported under the bed
        on_bed = (far.range_m * rays.directions[2] < -height_m - 0.12) & (np.sin(far.range_m / 3) > 1 - 2 * WET_SHARE)
        ray = np.flatnonzero(on_bed & (rng.random(count) < flaws.mirrored_share))
        far.range_m[ray] *= rng.uniform(1.3, 3.0, len(ray))
    if flaws.lost_packets:
        lost = np.repeat(rng.random(len(sensor.slots)) < flaws.lost_packets, PACKET_COLUMNS)[: len(sensor.slots)]
        ray = sensor.slots[lost]
        near.range_m[ray[ray >= 0]] = far.range_m[ray[ray >= 0]] = 0
