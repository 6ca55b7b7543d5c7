"""What the last few frames have shown.

A sparse scan pattern leaves gaps in each frame, and so does a surface that barely answers. The next has them elsewhere.
"""

import math

import numpy as np
from scipy.ndimage import maximum_filter1d

from ..core.arrays import F64, Mask
from .corridor import LANE_M

LONGEST_S = 0.5


class RecentlyShown:
    def __init__(self, sideways_mps: float) -> None:
        """Whatever is looked for may move into a gap at `sideways_mps`, so what was shown shrinks at that speed."""
        self._sideways_mps = sideways_mps
        self._ages_s: F64 = np.zeros((0, 0))

    def update(self, shown: Mask, run_m: float | None, dt_s: float) -> Mask:
        """`shown` is this frame's, by metre and lane. Nothing is carried over a run that was not measured."""
        ages_s = np.full(shown.shape, np.inf)
        if run_m is not None and run_m >= 0 and self._ages_s.shape[1:] == shown.shape[1:]:
            # A place lies between two of the last frame's metres, and takes the older.
            first = math.floor(run_m)
            earlier_s = np.maximum(self._ages_s[first:-1], self._ages_s[first + 1 :])[: len(shown)]
            lanes = round(self._sideways_mps * dt_s / LANE_M + 0.25)
            ages_s[: len(earlier_s)] = maximum_filter1d(earlier_s, 2 * lanes + 1, mode="nearest") + dt_s
        ages_s[shown] = 0.0
        self._ages_s = ages_s
        return ages_s <= LONGEST_S
