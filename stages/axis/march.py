"""Follow the line outward, slice by slice, with every hypothesis that is still likely."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from .bed import bed_returns, weigh_by_bed
from .bed_height import measure_bed_height
from .gaussian import BEND, MEAN, SLOPE, VALUE, VARIANCE, Gaussian, keep, measure, start
from .height import ROLL, advance_height, cant_of, place_of
from .hypotheses import (
    HYPOTHESIS,
    MOST,
    MOST_CHILDREN,
    NEITHER,
    PARTS,
    STEEPEST,
    TRANSITION_M,
    Hypotheses,
    branch,
    likeliest,
    reduce,
    sideways_row,
)
from .masts import weigh_by_masts
from .outline import outline_of
from .relief import Relief
from .section import Section, forget_section, new_section
from .slices import MIDDLES_M, SLICES, Slices
from .structures import follow_structures

LOST_M = 1.0  # beyond this sigma, a search would find the neighbouring track as soon as ours
STRUCTURES_FROM_M = 16.0  # nearer, the view holds only a part of a tunnel's outline
UNCHANGED = 0.95  # the chance that the bed just past the rails is like the relief
OFF_M = 1.0  # an axis that is this far off clears another corridor
FARTHEST_OFF_M = 1.3  # counts no more towards sigma, or a rare corner would outweigh all else
ROLL_LEVER_M = (1.0, 0.7)  # an error of roll moves the envelope's top sideways, and its edges up
Y, Z, ROLL_RAD, SIGMA_Y, SIGMA_Z, DOUBT = range(6)  # of a station. Doubt is the chance of being OFF_M off


class Workspace(NamedTuple):
    hypotheses: Hypotheses
    children: Hypotheses
    height: Hypotheses  # one
    section: Section


def new_workspace() -> Workspace:
    hypotheses, children, height = (np.zeros(count, HYPOTHESIS) for count in (MOST, MOST * MOST_CHILDREN, 1))
    return Workspace(hypotheses, children, height, new_section())


@fast_kernel
def march(work: Workspace, near: F64, slices: Slices, relief: Relief, mast_rows: F64, speed_mps: float) -> F64:
    """A station for the middle of each slice, until the line is lost.

    `near` (n, 2, 3) gives the first: their sideways, up and roll, and the sigmas of those.
    """
    hypotheses, height = work.hypotheses[:1], work.height[0]
    best = _start(hypotheses, height, near)
    forget_section(work.section)
    bend = best.state[BEND]
    tilt_rad = height.state[ROLL] - cant_of(bend)
    for k in range(1, SLICES):
        x_m, step_m = MIDDLES_M[k], MIDDLES_M[k] - MIDDLES_M[k - 1]
        bend_before, bend = bend, best.state[BEND]
        advance_height(height, step_m, bend_before, bend, tilt_rad)
        count = branch(hypotheses, step_m, speed_mps, work.section.loosens_per_m, work.children)
        hypotheses = work.hypotheses[: reduce(work.children[:count], work.hypotheses)]
        returns = slices.points[k, : slices.counts[k]]
        if k < len(near):
            _follow_rails(hypotheses, height, near[k, 0], near[k, 1])
        else:
            place = place_of(x_m, likeliest(hypotheses), height)
            points = bed_returns(returns, place)
            measure_bed_height(height, likeliest(hypotheses), relief, points, place)
            weigh_by_bed(hypotheses, height, relief, points, x_m, step_m)
        if x_m > STRUCTURES_FROM_M:
            place = place_of(x_m, likeliest(hypotheses), height)
            follow_structures(hypotheses, height, work.section, outline_of(slices, k, place), place)
            weigh_by_masts(hypotheses, mast_rows, returns, place, tilt_rad)
        _keep(hypotheses, height)
        best = likeliest(hypotheses)
        if k >= len(near) and not (best.covariance[VALUE, VALUE] < LOST_M**2 and abs(best.state[SLOPE]) < STEEPEST):
            break
    return _stations(hypotheses, height)


@fast_kernel
def _start(hypotheses: Hypotheses, height: Gaussian, near: F64) -> Gaussian:
    """On the parabola through the first three stations."""
    y_m, z_m, roll_rad = near[0, 0]
    sigma_y_m, sigma_z_m, sigma_rad = near[0, 1]
    step_m = MIDDLES_M[1] - MIDDLES_M[0]
    bend = (near[2, 0, Y] - 2 * near[1, 0, Y] + y_m) / step_m**2
    heading = (near[1, 0, Y] - y_m) / step_m - bend * step_m / 2
    grade = (near[1, 0, Z] - z_m) / step_m
    # The derivatives start loosely, since the next stations measure them. A curve may be in its transition.
    sigma = sigma_y_m, 0.03, 1e-3 + abs(bend) / 2, 2e-5 + abs(bend) / TRANSITION_M, 0.0, 0.0
    first = hypotheses[0]
    start(first, (y_m, heading, bend, 0.0, 0.0, 0.0), sigma)
    start(height, (z_m, grade, 0.0, roll_rad, 0.0, 0.0), (sigma_z_m, 0.02, 3e-4, sigma_rad, 0.01, 0.0))
    first.weight, first.loose = 1.0, NEITHER
    for part in range(PARTS):
        first.unchanged[part] = UNCHANGED
    _keep(hypotheses, height)
    return first


@fast_kernel
def _keep(hypotheses: Hypotheses, height: Gaussian) -> None:
    for one in hypotheses:
        keep(one, VALUE)
    keep(height, VALUE)
    keep(height, ROLL)


@fast_kernel
def _follow_rails(hypotheses: Hypotheses, height: Gaussian, value: F64, sigma: F64) -> None:
    for one in hypotheses:
        one.weight *= 1e-30 + measure(one, sideways_row(0.0, NEITHER), value[Y], sigma[Y])
    measure(height, (1.0, 0.0, 0.0, 0.0, 0.0, 0.0), value[Z], sigma[Z])
    measure(height, (0.0, 0.0, 0.0, 1.0, 0.0, 0.0), value[ROLL_RAD], sigma[ROLL_RAD])


@fast_kernel
def _stations(hypotheses: Hypotheses, height: Gaussian) -> F64:
    """The mean of the hypotheses that lie near the likeliest, and the spread of all about that."""
    best = likeliest(hypotheses)
    stations = np.zeros((best.kept, 6))
    for k, station in enumerate(stations):
        near = variance = 0.0
        for one in hypotheses:
            weight = one.weight / (1 + ((one.past[MEAN, k] - best.past[MEAN, k]) / OFF_M) ** 2)
            near += weight
            station[Y] += weight * one.past[MEAN, k]
        station[Y] /= near
        for one in hypotheses:
            apart_m, own = abs(one.past[MEAN, k] - station[Y]), max(one.past[VARIANCE, k], 1e-9)
            variance += one.weight * min(apart_m**2 + own, FARTHEST_OFF_M**2)
            station[DOUBT] += one.weight * math.erfc((OFF_M - apart_m) / np.sqrt(2 * own)) / 2
        station[Z], station[ROLL_RAD] = height.past[MEAN, 2 * k], height.past[MEAN, 2 * k + 1]
        roll_variance = height.past[VARIANCE, 2 * k + 1]
        station[SIGMA_Y] = np.sqrt(variance + ROLL_LEVER_M[0] ** 2 * roll_variance)
        station[SIGMA_Z] = np.sqrt(height.past[VARIANCE, 2 * k] + ROLL_LEVER_M[1] ** 2 * roll_variance)
    return stations
