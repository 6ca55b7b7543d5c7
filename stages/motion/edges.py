"""The edges of a road: walls, fences, guard rails and the sides of parked cars."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64
from ..core.axis import ABOVE, X, Y, Z
from ..core.compiled import fast_kernel

NX, NY = 3, 4  # after a sample's position: its normal, which is level
HEIGHTS_M = 0.3, 3.0  # above kerbs, and under trees
HALF_CHORD_M = 0.35  # a sample reaches this far to either side, which is many times the range noise
MOST_COLUMNS = 12
STRAIGHT_M = 0.04  # the most that its middle may stand out
MOST_ACROSS = 0.85  # the sine of its angle to the sensor's axis; more is a face across the road
STRIDE = 4  # columns between samples
REACH_M = 45.0
LEAST_SAMPLES = 30
MOST_ASKEW = 0.35  # radians between the sensor and the edges beside it: a tram's nose in a tight curve
TIGHTEST = 1 / 15  # 1/m: no tram turns tighter
ONE_CURVE_RAD = 0.04  # the samples' median scatter, if they all run along one road


class Edges(NamedTuple):
    """Their course: the sine of its angle to the sensor's axis is `heading + curvature * x`."""

    heading: float
    curvature: float
    agree: bool  # they run along one curve, which is then the road's

    def directions(self, ahead: F64, metres: int) -> F32:
        """At each metre, the direction in which a move leaves the edges looking the same.

        Faces must be judged across this direction, or the outer wall of a curve would pass for a standstill.
        """
        sin, level = np.clip(self.heading + self.curvature * np.arange(metres), -0.9, 0.9), math.hypot(*ahead[:Z])
        return np.column_stack([level * np.sqrt(1 - sin**2), level * sin, np.full(metres, ahead[Z])]).astype(np.float32)


def course_of(samples: F64, ahead: F64) -> Edges:
    """A line through the medians of the nearer and the farther half."""
    if len(samples) < LEAST_SAMPLES:
        return Edges(float(ahead[Y]), 0.0, False)
    samples = samples[samples[:, X].argsort()]
    x, sines, half = samples[:, X], -samples[:, NX], len(samples) // 2
    near, far = np.median(sines[:half]), np.median(sines[-half:])
    near_m, far_m = x[half // 2], x[-half + half // 2]
    heading = float(np.clip(near - (far - near) * near_m / max(far_m - near_m, 1), -MOST_ASKEW, MOST_ASKEW))
    curvature = float(np.clip((far - heading) / far_m, -TIGHTEST, TIGHTEST))
    return Edges(heading, curvature, bool(np.median(np.abs(sines - heading - curvature * x)) < ONE_CURVE_RAD))


@fast_kernel
def find_edges(xyz: F32, track_points: F32) -> F64:
    """(n, 6): returns in the middle of a straight run of one ring, with its normal. One ring is enough."""
    _, rows, columns = xyz.shape
    samples, count = np.zeros((rows * columns // STRIDE + rows, 6)), 0
    for row in range(rows):
        for column in range(MOST_COLUMNS + row % STRIDE, columns - MOST_COLUMNS, STRIDE):
            x, y = xyz[X, row, column], xyz[Y, row, column]
            if not (HEIGHTS_M[0] < track_points[ABOVE, row, column] < HEIGHTS_M[1] and x < REACH_M):
                continue
            for reach in range(2, MOST_COLUMNS + 1, 2):
                ax, ay = xyz[X, row, column - reach] - x, xyz[Y, row, column - reach] - y
                bx, by = xyz[X, row, column + reach] - x, xyz[Y, row, column + reach] - y
                length = math.hypot(ax - bx, ay - by)
                if length > 2 * HALF_CHORD_M:
                    sine = (ay - by) / length * np.sign(ax - bx)
                    even = math.hypot(ax + bx, ay + by) < length / 3
                    if even and abs(ax * by - ay * bx) < STRAIGHT_M * length and abs(sine) < MOST_ACROSS:
                        samples[count, X], samples[count, Y], samples[count, Z] = x, y, xyz[Z, row, column]
                        samples[count, NX], samples[count, NY] = -sine, math.sqrt(1 - sine * sine)
                        count += 1
                    break
    return samples[:count]
