"""Which returns are those of a known fixture, and no more than it."""

import math

import numpy as np

from ..core.arrays import F32, F64, I64
from ..core.axis import ABOVE, ACROSS, ALONG, Axis
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD
from ..core.ray_area import ray_area_sr
from ..core.scan_layout import ScanLayout
from .tables import Fixtures

VOXEL_M = (0.25, 0.05, 0.05)
ALONG_M, ALONG_SHARE = 0.45, 0.004  # how far from its voxel a return may lie: the chainage's error, and the odometer's
ASIDE_M, SIGMAS = 0.05, 2.0
MORE_AREA, SPARE_M2, SPARE_RETURNS = 1.6, 0.05, 3  # beyond which a fixture shows more than it did


def without_fixtures(
    track_points: F32, axis: Axis, layout: ScanLayout, fixtures: Fixtures, metres: I64, phase: float
) -> F32:
    """`track_points`, with no return where a fixture gave one. The axis begins `phase` into the first of `metres`."""
    first, end = np.searchsorted(fixtures.metre, (metres, metres + 1))
    if not (end > first).any():
        return track_points
    kept = track_points.copy()
    sigma_m = np.array([axis.sigma_y_m, axis.sigma_z_m])
    _blank(kept, sigma_m, ray_area_sr(layout), first, end, phase, fixtures.place_m, fixtures.number, fixtures.area_m2)
    return kept


@fast_kernel
def _voxel_near(
    along: float, left: float, up: float, slack: tuple[float, float, float], first: I64, end: I64, place_m: F32
) -> int:
    for metre in range(max(int(along - slack[0]), 0), min(int(along + slack[0]) + 1, len(first))):
        for k in range(first[metre], end[metre]):
            if (
                abs(place_m[k, 1] - left) < slack[1]
                and abs(place_m[k, 2] - up) < slack[2]
                and abs(place_m[k, 0] + metre - along) < slack[0]
            ):
                return k
    return -1


@fast_kernel
def _blank(
    points: F32, sigma_m: F64, area_sr: F64, first: I64, end: I64, phase: float, place_m: F32, number: I64, area_m2: F32
) -> None:
    _, rows, columns = points.shape
    matched, count = np.empty((rows * columns, 3), np.int64), 0
    excess_m2, ray_m2 = np.zeros(number.max() + 1), np.zeros(number.max() + 1)
    for row in range(rows):
        for column in range(columns):
            along, left, up = points[ALONG, row, column], points[ACROSS, row, column], points[ABOVE, row, column]
            if not (0 < along < sigma_m.shape[1] and abs(left) < 4.5 and up > 0):
                continue
            beam_m = ASIDE_M + 2 * BEAM_SIGMA_RAD * along
            slack = (
                ALONG_M + ALONG_SHARE * along,
                beam_m + SIGMAS * sigma_m[0, int(along)],
                beam_m + SIGMAS * sigma_m[1, int(along)],
            )
            voxel = _voxel_near(along + phase, left, up, slack, first, end, place_m)
            if voxel >= 0:
                matched[count, 0], matched[count, 1], matched[count, 2], count = row, column, voxel, count + 1
                ray_m2[number[voxel]] = area_sr[row] * along * along
                excess_m2[number[voxel]] += ray_m2[number[voxel]]
    for row, column, voxel in matched[:count]:
        if excess_m2[number[voxel]] < MORE_AREA * area_m2[voxel] + SPARE_M2 + SPARE_RETURNS * ray_m2[number[voxel]]:
            points[ALONG, row, column] = points[ACROSS, row, column] = points[ABOVE, row, column] = math.nan
