"""How far the air lets a person answer. Fog and smoke dim every surface with its range, by the same factor a metre."""

import math

import numpy as np

from ..core.arrays import F32, F64
from ..core.axis import ABOVE, ACROSS
from ..core.compiled import fast_kernel
from ..echoes.solids import Solids

FROM_M, BAND_M, BANDS = 10.0, 10.0, 5  # nearer, a wall's intensity falls with its angle; farther, returns are few
LEAST_RETURNS = 5  # in a band
MEMORY_S = 1.0
PUFFS_PER_M = 3e-4  # so few echoes come from puffs of dust, which do not fill the view
CLEAN_AIR_PER_M = 0.003  # surfaces dim by this much for their angle alone
READS_LOW = 1.7  # the faintest returns drop out first, which hides part of the dimming


class Air:
    def __init__(self) -> None:
        self._dimming_per_m, self._haze_per_m, self._weight = np.zeros(3), 0.0, 0.0

    def person_range_m(self, solids: Solids, track_points: F32, clear_air_m: float, dt_s: float) -> float:
        """`clear_air_m` is the sensor's range. Smoke shows by the dimming, and snow by the echoes of its flakes."""
        image, self._weight = solids.image, 1 + self._weight * math.exp(-dt_s / MEMORY_S)
        seen = _dimming_per_m(image.near.reshape(-1), image.intensity.reshape(-1), track_points.reshape(3, -1))
        seen[np.isnan(seen)] = np.nanmin(seen) if not np.isnan(seen).all() else 0.0
        self._dimming_per_m += (seen - self._dimming_per_m) / self._weight
        self._haze_per_m += (solids.haze_per_m - self._haze_per_m) / self._weight
        # A change of material seldom darkens the bed and both sides together.
        dimming_per_m = float(self._dimming_per_m.min()) - CLEAN_AIR_PER_M
        extinction_per_m = max(READS_LOW * dimming_per_m / 2, self._haze_per_m - PUFFS_PER_M)
        if extinction_per_m <= 0:
            return math.inf
        # The echo falls as exp(-2 σ r) / r², and Newton's method finds where it is as faint as at the sensor's range.
        range_m = clear_air_m / 4
        for _ in range(5):
            range_m -= (math.log(range_m / clear_air_m) + extinction_per_m * range_m) / (1 / range_m + extinction_per_m)
        return range_m


@fast_kernel
def _dimming_per_m(near: F32, intensity: F32, track_points: F32) -> F64:
    """Of the right side, the left side and the bed; NaN for one that gives too few returns."""
    sums, counts = np.zeros((3, BANDS)), np.zeros((3, BANDS))
    for i in range(0, len(near), 3):
        if FROM_M <= near[i] < FROM_M + BANDS * BAND_M and intensity[i] > 0:
            part = 2 if track_points[ABOVE, i] < 0 else int(track_points[ACROSS, i] > 0)
            band = int((near[i] - FROM_M) / BAND_M)
            sums[part, band] += np.log(intensity[i])
            counts[part, band] += 1
    slopes = np.empty(3)
    for part in range(3):
        slopes[part] = _falling_slope(sums[part], counts[part])
    return slopes


@fast_kernel
def _falling_slope(sums: F64, counts: F64) -> float:
    n = x = y = xx = xy = 0.0
    for band in range(BANDS):
        if counts[band] >= LEAST_RETURNS:
            at_m, mean = band * BAND_M, sums[band] / counts[band]
            n, x, y, xx, xy = n + 1, x + at_m, y + mean, xx + at_m * at_m, xy + at_m * mean
    return (x * y - n * xy) / (n * xx - x * x) if n >= 3 else np.nan
