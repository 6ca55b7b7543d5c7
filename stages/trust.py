"""How far the fitted line can be believed."""

import numpy as np

from .alignment import REACH_M, ROLL, SIDEWAYS, UP, Alignment, sigma_at, solve
from .arrays import F64
from .axis import Axis
from .axis_memory import Estimate
from .compiled import fast_kernel

STATION_M = 10
BEYOND_M = 40  # how far past the last returns the line is guessed
CAUTION = (1.3, 1.1)  # sideways and up: the fit takes its errors to be independent and its matches right
ROLL_LEVER_M = (1.5, 0.7)  # an error of roll moves the envelope's top sideways, and its edges up
REFOUND = 0.6  # a match after a stretch without any may be chance, so this share of the doubt stays
TRUSTED_SIGMA_M = 0.15  # errors have long tails, and one of 1 m would clear the wrong corridor
WEAK_SIGMA_M, WEAK_FOR_M = 0.1, 20  # weak evidence confirms a wrong line too, and in this length a curve can begin
REPORTED_SIGMA_M = 0.5  # objects are still placed along it, so users get it too, with its sigma
USELESS_SIGMA_M = 0.7  # even a return on the centre line says nothing


def estimate_of(line: Alignment, slices: F64, seen_m: float, calibration: float) -> Estimate:
    """`slices` is what the march returned."""
    sigma_m = _sigma_by_metre(line, slices, min(int(seen_m + BEYOND_M), REACH_M - 1) // STATION_M, calibration)
    return Estimate(line.table[: len(sigma_m), :3].copy(), sigma_m)


def axis_of(estimate: Estimate, seen_m: float) -> Axis:
    """By metre of its own length, and cut where it is too uncertain to be of use."""
    points, (roll_rad, sigma_y_m, sigma_z_m), trusted_m, reported_m = _by_length(*estimate, seen_m)
    return Axis(points, roll_rad, sigma_y_m, sigma_z_m, float(trusted_m), "rails", float(reported_m - trusted_m))


@fast_kernel
def _sigma_by_metre(line: Alignment, slices: F64, stations: int, calibration: float) -> F64:
    solve(line, float(stations * STATION_M))
    sigma_m = np.empty((stations * STATION_M + 1, 2))
    for channel in (SIDEWAYS, UP):
        doubt, passed, before = 0.0, 0, 0.0
        for station in range(stations + 1):
            x = station * STATION_M
            while passed < len(slices) and slices[passed, 0] < x + STATION_M / 2:
                doubt, passed = max(doubt, slices[passed, 1 + channel]), passed + 1
            fit = np.hypot(sigma_at(line, channel, float(x)), ROLL_LEVER_M[channel] * sigma_at(line, ROLL, float(x)))
            here = CAUTION[channel] * calibration * max(fit, REFOUND * doubt)
            for back in range(STATION_M if station else 1):
                sigma_m[x - back, channel] = here + (before - here) * back / STATION_M
            before = here
    return sigma_m


@fast_kernel
def _by_length(line: F64, sigma_m: F64, seen_m: float) -> tuple[F64, F64, int, int]:
    points, rest = np.empty((2 * len(line), 3)), np.empty((3, 2 * len(line)))
    count, firm, trusted, reported, length_m, worst = 0, 0, 2, 2, 0.0, 0.0
    for x in range(len(line) - 1):
        step_m = np.sqrt(1 + (line[x + 1, 0] - line[x, 0]) ** 2 + (line[x + 1, 1] - line[x, 1]) ** 2)
        worst = max(worst, sigma_m[x, 0], sigma_m[x, 1])
        if count > 2 and not (worst < USELESS_SIGMA_M and step_m < 2):
            break
        while count < length_m + min(step_m, 2.0):
            t = (count - length_m) / step_m
            points[count, 0], rest[0, count] = x + t, line[x, 2] + t * (line[x + 1, 2] - line[x, 2])
            for k in range(2):
                points[count, 1 + k] = line[x, k] + t * (line[x + 1, k] - line[x, k])
                rest[1 + k, count] = sigma_m[x, k] + t * (sigma_m[x + 1, k] - sigma_m[x, k])
            if x < seen_m:
                firm = count if sigma_m[x, 0] < WEAK_SIGMA_M and firm >= count - 1 else firm
                trusted = count if worst < TRUSTED_SIGMA_M and count <= firm + WEAK_FOR_M else trusted
            reported = count if worst < REPORTED_SIGMA_M else reported
            count += 1
        length_m += min(step_m, 2.0)
    return points[:count], rest[:, :count].copy(), trusted, reported
