"""Some drivers report a ray without a return as a point at the sensor's greatest range."""

import numpy as np

from ..core.arrays import F32
from ..core.compiled import fast_kernel

SAME_RANGE_M = 0.01  # rounded coordinates; no real surface holds so many returns so exactly
MANY = 30  # so many returns at the greatest range are placeholders
FEW = 3  # and so few are enough if that range is a whole number of metres
SHARPER = 10  # they must also be this many times as many as the returns in the metre before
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
