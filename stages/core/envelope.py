"""The space that the vehicle sweeps, in the cross-section."""

import numpy as np

from .settings import EnvelopeSettings

STEP_M = 0.02  # about the range noise


class Envelope:
    def __init__(self, settings: EnvelopeSettings) -> None:
        self.bottom_m, self.top_m = settings.height_m[0], settings.height_m[-1]
        heights = np.arange(0.0, self.top_m + 2 * STEP_M, STEP_M)
        self.half_width_m = np.interp(heights, settings.height_m, settings.half_width_m)  # every STEP_M from 0
        self.widest_m = max(settings.half_width_m)

    def half_width_at(self, height_m: float) -> float:
        return float(self.half_width_m[min(round(height_m / STEP_M), len(self.half_width_m) - 1)])
