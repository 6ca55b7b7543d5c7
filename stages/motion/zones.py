"""Zones of the cross-section. Faces count by zone, so that no one thing beside the track can outvote the rest."""

import numpy as np

from ..core.arrays import I32
from ..core.compiled import fast_kernel

ZONES_ACROSS = 24  # each is a metre square
ZONES_UP = 8
ZONES = ZONES_ACROSS * ZONES_UP
LOWEST_M = -0.95
LANE_HALF_WIDTH_M = 1.4
LANE_HEIGHT_M = 4.0
TRAFFIC_HEIGHTS_M = 0.05, 5.0
FAR_BAND_M = 6.0  # past the next track
BANDS = 6  # no traffic; near and far on either side; and our own track


def _traffic_bands(from_m: float) -> I32:
    """For each zone, the band beside the track that one passing vehicle could fill, from 1; 0 where none passes."""
    left_m = np.arange(ZONES_ACROSS) - ZONES_ACROSS / 2 + 0.5
    up_m = LOWEST_M + np.arange(ZONES_UP) + 0.5
    band = np.where(np.abs(left_m) > from_m, 1 + (left_m > 0) + 2 * (np.abs(left_m) > FAR_BAND_M), 5)
    return (band[:, None] * ((up_m > TRAFFIC_HEIGHTS_M[0]) & (up_m < TRAFFIC_HEIGHTS_M[1]))).ravel().astype(np.int32)


RAIL_BANDS = _traffic_bands(2.0)
ROAD_BANDS = _traffic_bands(0.0)  # only tracks keep other vehicles at a distance


@fast_kernel
def zone_of(left_m: float, up_m: float) -> int:
    across = int(min(max(left_m + ZONES_ACROSS / 2, 0), ZONES_ACROSS - 1))
    return across * ZONES_UP + int(min(max(up_m - LOWEST_M, 0), ZONES_UP - 1))


@fast_kernel
def is_in_lane(left_m: float, up_m: float) -> bool:
    """What stands in our own way may well be moving."""
    return abs(left_m) < LANE_HALF_WIDTH_M and TRAFFIC_HEIGHTS_M[0] < up_m < LANE_HEIGHT_M
