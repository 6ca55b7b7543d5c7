"""Some drivers report a ray without a return as a point at the sensor's greatest range."""

import numpy as np

from ..core.arrays import F32
from ..core.compiled import fast_kernel

SAME_RANGE_M = 0.01  # rounded coordinates; no real surface holds so many returns so exactly
MANY, FEW = 30, 3  # returns at one range: at any, and at a whole number of metres
SHARPER = 10  # times as many as in the metre before it
LEAST_RANGE_M = 20.0


@fast_kernel
def placeholder_range_m(far: F32) -> float:
    """The range that stands for no return in this image; infinite if none does."""
    ranges, farthest = far.reshape(-1), np.float32(0)
    for i in range(len(ranges)):
        farthest = max(farthest, ranges[i])
    same = before = 0
    for i in range(len(ranges)):
        same += ranges[i] > farthest - np.float32(SAME_RANGE_M)
        before += ranges[i] > farthest - np.float32(1)
    needed = FEW if abs(farthest - round(farthest)) < SAME_RANGE_M / 5 else MANY
    return float(farthest) if farthest > LEAST_RANGE_M and same >= max(needed, SHARPER * (before - same)) else np.inf
