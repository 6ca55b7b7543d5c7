"""The returns that may lie on any rail: at about the rail tops' height, and over the bed around them.

Height alone will not do. Where ballast is heaped up to the rails' heads, its noise would draw rails wherever one looks.
"""

import numpy as np

from ..core.arrays import F32, F64
from ..core.axis import ABOVE, ACROSS, ALONG
from ..core.compiled import fast_kernel

REACH_M = 120  # farther, no ring resolves a rail from the bed
STEP_M = 0.1  # sideways
RAIL_LOW_M, RAIL_HIGH_M = -0.1, 0.09  # from above the fastenings. What is higher is the foot of something else
NEAR_RAILS_M = 0.5  # what lies farther above or below them is neither rail nor bed
# A drain counts as no deeper than this. And nothing as higher, or rails in a flooded bed would be taken for the bed.
LOW_BED_M, HIGH_BED_M = -0.25, -0.07
RISE_M = 0.05  # a rail's head, which even heaped ballast leaves bare
AROUND_M, AROUND_STEPS = 3, 3  # a ring that meets a rail goes on to meet the bed some metres later


@fast_kernel
def ridge_returns(track_points: F32, half_width_m: float, reach_m: float) -> F64:
    """(along, left) of the highest in each metre and step, in order along the track."""
    half, reach_m = int(half_width_m / STEP_M) + 1, min(reach_m, REACH_M)
    highest = np.full((REACH_M, 2 * half + 1, 3), RAIL_LOW_M)
    counts, sums_m = np.zeros((2, REACH_M, 2 * half + 1))
    for i in range(track_points.shape[1]):
        along, left, up = track_points[ALONG, i], track_points[ACROSS, i], track_points[ABOVE, i]
        if (abs(up) < NEAR_RAILS_M) & (abs(left) < half_width_m) & (along > 0) & (along < reach_m):
            at, step = np.uint64(along), np.uint64(left / STEP_M + half + 0.5)
            counts[at, step] += 1
            sums_m[at, step] += min(max(up, LOW_BED_M), HIGH_BED_M)
            if up > highest[at, step, ABOVE]:
                highest[at, step, ALONG], highest[at, step, ACROSS], highest[at, step, ABOVE] = along, left, up
    returns, count = np.empty((counts.size, 2)), 0
    for at, step in np.ndindex(counts.shape):
        up = highest[at, step, ABOVE]
        if RAIL_LOW_M < up < RAIL_HIGH_M and up > _around(sums_m, at, step) / _around(counts, at, step) + RISE_M:
            returns[count, ALONG], returns[count, ACROSS] = highest[at, step, ALONG], highest[at, step, ACROSS]
            count += 1
    return returns[:count]


@fast_kernel
def _around(cells: F64, at: int, step: int) -> float:
    return cells[max(at - AROUND_M, 0) : at + AROUND_M + 1, max(step - AROUND_STEPS, 0) : step + AROUND_STEPS + 1].sum()
