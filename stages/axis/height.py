"""How the track runs up and down, and how it rolls: one Gaussian, since gradients change only gently."""

import numpy as np

from ..core.compiled import fast_kernel
from .gaussian import BEND, SLOPE, VALUE, Gaussian, advance, disturb
from .hypotheses import ALIGNED_M, WANDER_M
from .slices import Place

ROLL, BED_LEVEL, ROOF_LEVEL = 3, 4, 5  # states: the roll, and how far the bed and the structures have risen

VERTICAL_CURVATURE = 4e-5  # 1/m in a metre, as a random walk: a vertical curve of 2.5 km radius every 100 m
VERTICAL_CURVE_M = 100.0
ROLL_RAD = 0.0018  # likewise: a cant ramp of 1 in 800
CANT_PER_CURVATURE_M = 20.0  # v²/g at 50 km/h. Lines have from none to twice that
FULL_CANT_CURVATURE = 1 / 250  # tighter curves get no more cant
STEP_CHANCE = 0.03  # that a surface is built differently in the next slice


@fast_kernel
def cant_of(curvature: float) -> float:
    return -CANT_PER_CURVATURE_M * min(max(curvature, -FULL_CANT_CURVATURE), FULL_CANT_CURVATURE)


@fast_kernel
def advance_height(height: Gaussian, step_m: float, bend_before: float, bend: float, tilt_rad: float) -> None:
    """A curve brings cant. And to a sensor that is tilted against the horizon, a level curve seems to rise or fall."""
    advance(height, step_m, BEND, VERTICAL_CURVE_M)
    disturb(height, (step_m**2 / 6, step_m / 2, 1.0, 0.0, 0.0, 0.0), VERTICAL_CURVATURE * np.sqrt(step_m))
    more_cant_rad = cant_of(bend) - cant_of(bend_before)
    height.state[BEND] += tilt_rad * (bend - bend_before)
    height.state[ROLL] += more_cant_rad
    height.covariance[ROLL, ROLL] += ROLL_RAD**2 * step_m + more_cant_rad**2
    height.covariance[VALUE, VALUE] += ALIGNED_M**2 * step_m
    height.covariance[BED_LEVEL, BED_LEVEL] += ALIGNED_M**2 * step_m
    height.covariance[ROOF_LEVEL, ROOF_LEVEL] += WANDER_M**2 * step_m


@fast_kernel
def place_of(x_m: float, sideways: Gaussian, height: Gaussian) -> Place:
    y, z = sideways.state, height.state
    return Place(x_m, y[VALUE], y[SLOPE], y[BEND], z[VALUE], z[SLOPE], z[ROLL])
