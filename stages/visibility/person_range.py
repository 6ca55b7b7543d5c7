"""How far a person would answer now, judged by how far ordinary surfaces do.

Fog, smoke and a film on the window dim a person and the track alike, so no cause needs to be known. Only whether a ray
was answered counts. Intensity does not: many clouds have none, and others count photons.
"""

import math

import numpy as np

from ..core.arrays import F32, F64, Mask
from ..core.axis import ACROSS, Axis
from ..core.compiled import fast_kernel
from ..core.ray_area import ray_area_sr
from ..core.scan_layout import ScanLayout
from ..core.sightlines import Sightlines, aim, column_at, sightlines_of

# Range is counted in bands that grow by a fixed share, from 10 m to 1 km.
FIRST_BAND_M = 10.0
BAND_GROWTH = 1.04
BANDS = 118
BAND_EDGES_M = FIRST_BAND_M * BAND_GROWTH ** np.arange(BANDS + 1)
ASKED, ANSWERED, AREA = range(3)  # the tallies of a band
MEMORY_S = 0.5  # few rings meet the far bed in one frame

# The bed is met at a grazing angle, so a person in dark clothes returns two or three times its light. In clean air that
# is 1.6 times its range. A bed that fades soon may lie in fog, where the same light buys little range.
BED_FADES_M = 60.0, 120.0
PERSON_OVER_BED = 1.15, 1.6  # as ranges, at each of those
ANSWERING_SHARE = 0.65  # the bed answers if this share of rays does. One sleeper's face may answer a whole ring
BED_BELOW_RAILS_M = 0.2
BED_HALF_WIDTH_M = 1.4
BED_LANES = 12
LEAST_RAYS = 6.0  # a band with fewer counts for less
LEAST_DEFICIT = 0.25  # the bed has faded only if the bands beyond fall short by this much; a silent band gives 0.65
KNOWN_BED_SIGMA_M = 0.3  # where the axis is less sure of its height, a ray may miss the bed
SHADOWED = 0.6  # a return from under this share of the bed's range stopped the ray before it got there

# A wet or black bed says little of a person, and the structures beside it then give the range.
BESIDE_M = 5.0
FAR_M = 30.0  # nearer returns are not counted, since a view that ends there is as good as none
LARGER_THAN_SIGNS_M2 = 4.0  # signs answer from much farther than a person, so this much area is left out
AREA_STRIDE = 3  # columns: a sample is enough. Odd, since coarse rings fire on every second
PERSON_OVER_STRUCTURE = 0.58  # as ranges: concrete that faces the sensor is three times as bright as dark clothes

# Falling snow lies on the bed too, and makes it about twice as bright as a person.
SNOWING_SHARE = 0.01
PERSON_OVER_SNOW = 0.75  # as ranges


class PersonRange:
    def __init__(self) -> None:
        self._tallies = np.zeros((3, BANDS))
        self._air_share = 0.0
        self._frames = 0.0

    def update(
        self, near: F32, fires: Mask, air_share: float, layout: ScanLayout, axis: Axis, track_points: F32, dt_s: float
    ) -> float:
        """Infinite if a bed that is dimmer than a person answers as far as it is in view.

        `air_share` of the returns came from the air.
        """
        kept = math.exp(-dt_s / MEMORY_S)
        self._tallies *= kept
        self._frames = kept * self._frames + 1
        self._air_share += (air_share - self._air_share) / self._frames

        grid = sightlines_of(layout)
        known_m = np.count_nonzero(np.maximum.accumulate(axis.sigma_z_m) < KNOWN_BED_SIGMA_M)
        _tally_bed(near, fires, grid, axis.frames[:known_m], self._tallies)
        _tally_area(near, track_points[ACROSS], ray_area_sr(layout), self._tallies)

        bed_m, has_faded = _bed_answers_m(self._tallies[ASKED], self._tallies[ANSWERED])
        if self._air_share > SNOWING_SHARE:
            over_bed = PERSON_OVER_SNOW
        elif has_faded:
            over_bed = float(np.interp(bed_m, BED_FADES_M, PERSON_OVER_BED))
        else:
            return math.inf
        structures_m = _structures_end_m(self._tallies[AREA] / self._frames)
        return max(over_bed * bed_m, PERSON_OVER_STRUCTURE * structures_m)


@fast_kernel
def _bed_answers_m(asked: F64, answered: F64) -> tuple[float, bool]:
    """The range that best parts the bands in which the bed answers from the rest; and whether it fails in those."""
    surplus = most = 0.0
    best = 0
    for band in range(BANDS):
        surplus += (answered[band] - ANSWERING_SHARE * asked[band]) / max(asked[band], LEAST_RAYS)
        if surplus > most:
            most = surplus
            best = band + 1
    return BAND_EDGES_M[best], surplus <= most - LEAST_DEFICIT


@fast_kernel
def _structures_end_m(area_m2: F64) -> float:
    """The range beyond which no more answers than signs and lamps could."""
    beyond_m2 = 0.0
    for band in range(BANDS - 1, -1, -1):
        beyond_m2 += area_m2[band]
        if beyond_m2 > LARGER_THAN_SIGNS_M2:
            return BAND_EDGES_M[band + 1]
    return FIRST_BAND_M


@fast_kernel
def _band(range_m: float) -> int:
    return min(int(math.log(range_m / FIRST_BAND_M) / math.log(BAND_GROWTH)), BANDS - 1)


@fast_kernel
def _tally_bed(near: F32, fires: Mask, grid: Sightlines, frames: F64, tallies: F64) -> None:
    """Follow lanes of the bed outward, and count each ray where it first meets one."""
    for lane in range(BED_LANES):
        left_m = BED_HALF_WIDTH_M * (2 * lane / (BED_LANES - 1) - 1)
        row = len(grid.slope_of_row) - 1
        for at in range(int(FIRST_BAND_M), len(frames)):
            slope, azimuth_rad, range_m = aim(frames[at], left_m, -BED_BELOW_RAILS_M)
            while row >= 0 and grid.slope_of_row[row] <= slope:
                column = column_at(grid, row, azimuth_rad, near.shape[1])
                if column >= 0 and fires[row, column] and at > FIRST_BAND_M:
                    own_m = near[row, column]
                    # A column with no return at all is a lost packet, which says nothing of the range.
                    if own_m > SHADOWED * range_m or (own_m == 0 and near[:, column].any()):
                        tallies[ASKED, _band(at)] += 1
                        tallies[ANSWERED, _band(at)] += own_m > 0
                row -= 1


@fast_kernel
def _tally_area(near: F32, left_m: F32, area_sr: F64, tallies: F64) -> None:
    for row in range(near.shape[0]):
        for column in range(row % AREA_STRIDE, near.shape[1], AREA_STRIDE):
            own_m = near[row, column]
            if own_m > FAR_M and abs(left_m[row, column]) < BESIDE_M:
                tallies[AREA, _band(own_m)] += AREA_STRIDE * area_sr[row] * own_m * own_m
