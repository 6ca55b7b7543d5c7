"""How the track runs up and down, and how it rolls: one Gaussian, since gradients change only gently."""

import numpy as np

from ..core.compiled import fast_kernel
from .gaussian import BEND, SLOPE, VALUE, Gaussian, Row, advance, disturb, record_fields, start
from .hypotheses import ALIGNED_M, WANDER_M
from .mount import Seed
from .slices import SLICES, Level

ROLL, BED_LEVEL, ROOF_LEVEL = 3, 4, 5  # states: the roll, and how far the bed and the structures have risen
# The tilt is the roll that level ground has in the sensor's axes. With it, a level curve seems to rise or fall.
HEIGHT = np.dtype([*record_fields(2 * SLICES), ("tilt_rad", "f8")])

VERTICAL_CURVATURE = 4e-5  # 1/m in a metre, as a random walk: a vertical curve of 2.5 km radius every 100 m
VERTICAL_CURVE_M = 100.0
RAILWAY_MPS = 12.0  # slower lines, as in streets, have tighter crests and dips
CANT_RAMP_RAD = 0.0025  # in a metre, as a random walk: the steepest ramps, 1 in 400
CANT_PER_CURVATURE_M = 20.0  # v²/g at 50 km/h. Lines have from none to twice that
FULL_CANT_CURVATURE = 1 / 250  # tighter curves get no more cant
UNEVEN_M = 0.015  # ballast is not levelled more exactly
TILT_SIGMA_RAD = 0.03  # since the cant is only guessed


@fast_kernel
def cant_of(curvature: float) -> float:
    return -CANT_PER_CURVATURE_M * min(max(curvature, -FULL_CANT_CURVATURE), FULL_CANT_CURVATURE)


@fast_kernel
def start_height(height: Gaussian, seed: Seed) -> None:
    pose, sigma = seed.pose, seed.sigma
    height.tilt_rad = pose.roll_rad - cant_of(pose.curvature)
    bend_sigma = VERTICAL_CURVATURE * np.sqrt(VERTICAL_CURVE_M / 2) + TILT_SIGMA_RAD * abs(pose.curvature)
    state = pose.up_m, pose.grade, height.tilt_rad * pose.curvature, pose.roll_rad, 0.0, 0.0
    start(height, state, (sigma.up_m, sigma.grade, bend_sigma, sigma.roll_rad, UNEVEN_M, 0.0))


@fast_kernel
def advance_height(height: Gaussian, step_m: float, last_curvature: float, curvature: float, speed_mps: float) -> None:
    tighter = curvature - last_curvature
    height.state[BEND] += height.tilt_rad * tighter
    height.covariance[BEND, BEND] += (TILT_SIGMA_RAD * tighter) ** 2
    advance(height, step_m, BEND, np.exp(-step_m / VERTICAL_CURVE_M))
    vertical = VERTICAL_CURVATURE * max(RAILWAY_MPS / speed_mps, 1.0) ** 2
    disturb(height, (step_m**2 / 6, step_m / 2, 1.0, 0.0, 0.0, 0.0), vertical * np.sqrt(step_m))
    turned_rad = height.state[SLOPE] * curvature * step_m  # in a curve, some of the gradient becomes roll
    more_cant_rad = cant_of(curvature) - cant_of(last_curvature)
    height.tilt_rad -= turned_rad
    height.state[ROLL] += more_cant_rad - turned_rad
    height.covariance[ROLL, ROLL] += CANT_RAMP_RAD**2 * step_m + more_cant_rad**2
    height.covariance[VALUE, VALUE] += ALIGNED_M**2 * step_m
    height.covariance[BED_LEVEL, BED_LEVEL] += ALIGNED_M**2 * step_m
    height.covariance[ROOF_LEVEL, ROOF_LEVEL] += WANDER_M**2 * step_m


@fast_kernel
def level_of(height: Gaussian, risen_m: float) -> Level:
    return Level(height.state[VALUE] + risen_m, height.state[SLOPE], height.state[ROLL])


@fast_kernel
def height_row(past_m: float, left_m: float, of_bed: bool) -> Row:
    """The rail tops' plane, or the bed, at a spot near the slice's middle."""
    return 1.0, past_m, 0.0, left_m, 1.0 * of_bed, 0.0
