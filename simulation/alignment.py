"""Where the line runs: its curves, gradients and cant."""

from collections.abc import Sequence

import numpy as np

from ..stages.core.arrays import F64
from .scenario import Stretch

STEP_M = 0.5  # a chord this long is 0.3 mm off the tightest curve
SPIRAL_M = 40.0  # curvature and cant build up over this length
VERTICAL_CURVE_M = 120.0  # a 3 % change of gradient then has a radius of 4 km
CANT_RAD_M = 20.0  # balances a train at 50 km/h
MOST_CANT_RAD = 0.075  # 115 mm
CROSSOVER_M = 60.0
CROSSOVER_FROM_M = 30.0  # into its stretch


def crossed(into_stretch_m: F64) -> F64:
    """How much of the way to the second track a crossover has gone, from 0 to 1."""
    along = np.clip((into_stretch_m - CROSSOVER_FROM_M) / CROSSOVER_M, 0, 1)
    return (1 - np.cos(np.pi * along)) / 2


class Alignment:
    """The centre line that the train follows, between two distances along the line."""

    def __init__(self, line: Sequence[Stretch], from_m: float, to_m: float) -> None:
        self.line = line
        self.from_m, self.to_m = from_m, to_m
        self.starts_m = np.cumsum([0.0, *(stretch.length_m for stretch in line[:-1])])
        self._along = np.arange(np.floor(from_m) - VERTICAL_CURVE_M, to_m + VERTICAL_CURVE_M, STEP_M)
        index = np.maximum(np.searchsorted(self.starts_m, self._along, "right") - 1, 0)
        bends, eased = np.array([(1 / s.radius_m if s.radius_m else 0.0, s.transition) for s in line])[index].T
        curvature = _eased(bends * eased, SPIRAL_M)
        grade = _eased(np.array([s.grade_percent / 100 for s in line])[index], VERTICAL_CURVE_M)
        self._heading = _integral(curvature + bends * (1 - eased))
        for start_m, stretch in zip(self.starts_m, line, strict=True):
            if stretch.switch == "diverging":
                self._heading += np.gradient(stretch.neighbour_m * crossed(self._along - start_m), STEP_M)
        self._cant = -np.clip(CANT_RAD_M * curvature, -MOST_CANT_RAD, MOST_CANT_RAD)
        self._x, self._y = _integral(np.cos(self._heading)), _integral(np.sin(self._heading))
        self._z = _integral(grade)

    def stretch_at(self, at_m: float) -> Stretch:
        return self.line[max(int(np.searchsorted(self.starts_m, at_m, "right")) - 1, 0)]

    def cant_rad(self, at_m: float) -> float:
        """Positive where the left rail is the higher one."""
        return float(np.interp(at_m, self._along, self._cant))

    def place(self, points: F64, shift_m: F64 | float = 0.0, *, canted: bool = True) -> F64:
        """(…, 3) points along, left and up, in the world. `shift_m` moves their centre line to the left."""
        along, left, up = np.moveaxis(points, -1, 0)
        x, y, z, heading, cant = (
            np.interp(along, self._along, table) for table in (self._x, self._y, self._z, self._heading, self._cant)
        )
        if canted:
            cos, sin = np.cos(cant), np.sin(cant)
            left, up = left * cos - up * sin, left * sin + up * cos
        left = left + shift_m
        return np.stack([x - left * np.sin(heading), y + left * np.cos(heading), z + up], axis=-1)

    def locate(self, world: F64, near_m: float) -> F64:
        """The inverse of `place`, for (n, 3) points within a few metres of `near_m`."""
        origin, *tips = self.place(np.vstack([np.zeros(3), np.eye(3)]) + np.array([near_m, 0, 0]))
        return (world - origin) @ np.linalg.inv(np.array(tips) - origin) + np.array([near_m, 0, 0])


def _eased(steps: F64, over_m: float) -> F64:
    half = round(over_m / STEP_M / 2)
    return np.convolve(np.pad(steps, half, "edge"), np.full(2 * half + 1, 1 / (2 * half + 1)), "valid")


def _integral(slope: F64) -> F64:
    return (np.cumsum(slope) - slope / 2) * STEP_M
