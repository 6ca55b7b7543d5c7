"""Combine each frame's line with the one before. This follows the fit, so an old error cannot steer the search."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from ..plane.design_rules import ROLL, SIDEWAYS, UP

OVERLAP_M = 50  # over which two frames are laid on each other
TURN_SIGMA_RAD = 3e-4  # what that leaves open
USUAL_MISFIT_M = 0.02  # with more, one frame has misread the rails, and the two cannot be laid on each other so well
AGEING = 1.12  # of sigma in each frame, so that one chance match soon loses its weight
AGREEMENT = 2.0  # sigmas


class Estimate(NamedTuple):
    """By metre of x."""

    line: F64  # (n, 3) sideways, up and roll
    sigma_m: F64  # (n, 2) sideways and up


def combine(before: Estimate, now: Estimate, travelled_m: float, travel_sigma_m: float) -> Estimate:
    """Sigma is the smaller of the two where the lines agree, and about their difference where they do not."""
    line, sigma_m = now.line.copy(), now.sigma_m.copy()
    _combine(before.line, before.sigma_m, travelled_m, travel_sigma_m, line, sigma_m)
    return Estimate(line, sigma_m)


@fast_kernel
def _at(table: F64, x_m: float, column: int) -> float:
    near = min(max(int(x_m), 0), len(table) - 2)
    return table[near, column] + (x_m - near) * (table[near + 1, column] - table[near, column])


@fast_kernel
def _combine(old: F64, old_sigma: F64, travelled_m: float, travel_sigma_m: float, line: F64, sigma: F64) -> None:
    shared = min(len(line), int(len(old) - 1 - max(travelled_m, 0.0)))
    if shared < OVERLAP_M:
        return
    sway = 0.0  # the body rolls, which lifts one side of a curve and lowers the other
    for x in range(OVERLAP_M):
        sway += (line[x, ROLL] - _at(old, x + travelled_m, ROLL)) / OVERLAP_M
    gaps, middle = np.empty((shared, 2)), (OVERLAP_M - 1) / 2
    for x in range(shared):
        # The sensor has also turned, which moves a point on a curve along x.
        turned = (_at(old, travelled_m + 1, SIDEWAYS) - _at(old, travelled_m, SIDEWAYS)) - (
            line[1, SIDEWAYS] - line[0, SIDEWAYS]
        )
        there = x + travelled_m - turned * line[x, SIDEWAYS]
        gaps[x, SIDEWAYS] = _at(old, there, SIDEWAYS) - sway * line[x, UP] - line[x, SIDEWAYS]
        gaps[x, UP] = _at(old, there, UP) + sway * line[x, SIDEWAYS] - line[x, UP]
    for channel in range(2):
        offset = turn = 0.0
        for x in range(OVERLAP_M):
            offset += gaps[x, channel] / OVERLAP_M
            turn += gaps[x, channel] * (x - middle) * 12 / (OVERLAP_M**3 - OVERLAP_M)
        misfit_m = np.std(gaps[:OVERLAP_M, channel] - turn * (np.arange(OVERLAP_M) - middle))
        misturned_rad = max(misfit_m - USUAL_MISFIT_M, 0.0) * np.sqrt(12) / OVERLAP_M
        near_slope = line[1, channel] - line[0, channel]
        slopes = np.empty(shared)
        for x in range(shared):
            slopes[x] = line[max(x, 1), channel] - line[max(x, 1) - 1, channel] - near_slope
        for x in range(OVERLAP_M // 2, shared):
            gap, now = gaps[x, channel] - offset - turn * (x - middle), sigma[x, channel] ** 2
            before = (AGEING * _at(old_sigma, x + travelled_m, channel)) ** 2 + (TURN_SIGMA_RAD * x) ** 2
            before += (travel_sigma_m * slopes[x]) ** 2
            line[x, channel] += gap * now / (now + before)
            surprise = gap * gap / (now + before) / AGREEMENT**2
            # Two frames share most of their errors, so together they are no surer than the better one.
            sigma[x, channel] = np.sqrt(min(before + (misturned_rad * x) ** 2, now) * max(1.0, 2 * surprise))
