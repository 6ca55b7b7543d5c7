"""The space that the vehicle sweeps, in the cross-section."""

import numpy as np

from .arrays import F64
from .axis import AHEAD, LEFT, Axis
from .settings import EnvelopeSettings

STEP_M = 0.02  # about the range noise
HALF_CHORD_M = 8  # over which a curve's radius is taken: about half a car
MOST_THROW_M = 1.0  # more comes from a wrong axis


class Envelope:
    def __init__(self, settings: EnvelopeSettings) -> None:
        self.bottom_m, self.top_m = settings.height_m[0], settings.height_m[-1]
        heights = np.arange(0.0, self.top_m + 2 * STEP_M, STEP_M)
        self.sides_m = np.array([np.interp(heights, settings.height_m, side) for side in settings.sides_m])
        self.left_m, self.right_m = map(max, settings.sides_m)  # where it is widest
        self.widest_m = max(self.left_m, self.right_m)
        self._throw_m2 = settings.throw_m2

    def sides_at(self, height_m: float) -> tuple[float, float]:
        """How far it reaches to the left and to the right."""
        left_m, right_m = self.sides_m[:, min(max(round(height_m / STEP_M), 0), self.sides_m.shape[1] - 1)].tolist()
        return left_m, right_m

    def gap_m(self, right_m: float, left_m: float) -> float:
        """Sideways, to something that spans these offsets; negative if they overlap."""
        return max(right_m - self.left_m, -self.right_m - left_m)

    def outside_m(self, left_m: F64, up_m: F64) -> F64:
        """How far points lie beside, below or above it; negative inside."""
        step = np.clip(np.rint(up_m / STEP_M), 0, self.sides_m.shape[1] - 1).astype(int)
        beside_m = np.maximum(left_m - self.sides_m[0, step], -left_m - self.sides_m[1, step])
        return np.maximum(beside_m, np.maximum(self.bottom_m - up_m, up_m - self.top_m))

    def throw_m(self, axis: Axis) -> F64:
        """By metre: how much wider it is on either side, since a car is a chord of the curve."""
        at = np.arange(len(axis.points))
        if not self._throw_m2:
            return np.zeros(len(at))
        before, after = np.maximum(at - HALF_CHORD_M, 0), np.minimum(at + HALF_CHORD_M, at[-1])
        turn_rad = (axis.frames[after, AHEAD] * axis.frames[before, LEFT]).sum(axis=1)
        return np.minimum(self._throw_m2 * np.abs(turn_rad) / (after - before), MOST_THROW_M)
