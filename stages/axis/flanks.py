"""Rails beyond the range at which they stand out as ridges: single returns from their flanks."""

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD
from ..plane.alignment import NOWHERE, Alignment, observe_sideways
from ..plane.rail_profile import HEAD_HALF_WIDTH_M

FLANK_M = 0.1  # below the rail top, and still clear of the bed and the fastenings
FLANK_SEARCH_M = 0.35  # a quarter of the gauge, so that one rail is not taken for the other
MIN_FLANK_RETURNS = 3  # two may agree by chance


@fast_kernel
def match_flanks(line: Alignment, points: F64, section: F64, gauge_m: float) -> None:
    """Lay the line on the few returns at rail height in one far slice. Curves show the rails' flanks far out."""
    x_m, off_m, count = _agreeing_flanks(points, section, gauge_m / 2 + HEAD_HALF_WIDTH_M)
    if count >= MIN_FLANK_RETURNS:
        # Either flank may be the one in view.
        sigma_m = np.sqrt(HEAD_HALF_WIDTH_M**2 + (HEAD_HALF_WIDTH_M + BEAM_SIGMA_RAD * x_m) ** 2 / count)
        observe_sideways(line, x_m, NOWHERE, off_m, sigma_m)


@fast_kernel
def _agreeing_flanks(points: F64, section: F64, half_spacing_m: float) -> tuple[float, float, int]:
    """The mean x, the line's error and the number of returns on rails; none if most at that height are elsewhere."""
    off, x, count = np.empty(len(points)), np.empty(len(points)), 0
    for i in range(len(points)):
        y, z = section[i, 0], section[i, 1]
        if -FLANK_M < z < FLANK_M / 2 and abs(abs(y) - half_spacing_m) < FLANK_SEARCH_M:
            off[count], x[count] = y - np.sign(y) * half_spacing_m, points[i, 0]
            count += 1
    best = 0.0, 0.0, 0
    for i in range(count):
        total_x, total_off, agree = 0.0, 0.0, 0
        for j in range(count):
            if abs(off[j] - off[i]) < 2 * HEAD_HALF_WIDTH_M + BEAM_SIGMA_RAD * x[j]:
                total_x, total_off, agree = total_x + x[j], total_off + off[j], agree + 1
        if agree > max(best[2], 0.7 * count):
            best = total_x / agree, total_off / agree, agree
    return best
