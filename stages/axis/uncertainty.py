"""The axis's sigma, and how far the axis is trusted.

The fit's own sigma is too small, because it takes its errors to be independent and its matches to be right.
`AxisUncertainty` is the one place that widens it.
"""

import math
from dataclasses import replace

import numpy as np

from ..core.arrays import F64
from ..core.axis import Axis
from ..core.compiled import fast_kernel
from ..plane.alignment import HEADING, Alignment, sigma_at, solve
from ..plane.design_rules import KNOT_M, REACH_M, ROLL, SIDEWAYS, TRANSITION, UP
from .departure import departure
from .inflation import SigmaInflation
from .march import FIT, PRIOR_SIGMA, SLICE_X, STRAY
from .masts import under_a_roof
from .memory import Estimate, combine
from .outline import Outline
from .relief import STEP_M, Relief, plain_to_m

STATION_M = 10  # sigma is computed at the spline's knots, and interpolated between
BEYOND_M = 40  # how far past the last returns the line is extrapolated
SIGMA_MARGIN = (1.3, 1.1)  # sideways and up, for errors that neighbouring slices share
FIRST_FRAME_MARGIN = 1.4  # with no frame before to compare with
ROLL_LEVER_M = (1.5, 0.7)  # an error of roll moves the envelope's top sideways, and its edges up
KEPT_AFTER_GAP = 0.6  # a match after a stretch without any may be chance, so this share of that stretch's sigma stays
TRUSTED_SIGMA_M = 0.15  # errors have long tails, and one of 1 m would clear the wrong corridor
WEAK_SIGMA_M, WEAK_FOR_M = 0.1, 20  # weak evidence confirms a wrong line too, and in this length a curve can begin
REPORTED_SIGMA_M = 0.5  # objects are still placed along it, so users get it too, with its sigma
USELESS_SIGMA_M = 0.7  # even a return on the centre line says nothing
DISPUTED_SHARE = 0.17  # of an offset on which bed and structures disagree, so that one of 1 m is never trusted
TIGHT_RADIUS_M = 110.0  # only depots and tramways have such curves, and they keep no rules of design
UNSEEN_TURN_M = 3.0  # in which the reversal of such a curve moves the rails by no more than their width
WELL_FITTING, CLOSELY_FITTING = 0.8, 0.95  # of a slice's returns. Two that fit closely vouch for the one before
STRAY_MEMORY_M = 60.0
MOST_STRAY_M = 0.1  # more is another cross-section
TURNOUT_SURE_M, TURNOUT_CURVATURE = 6.0, 1 / 250  # in a turnout, from this far ahead, the rails may bend either way


class AxisUncertainty:
    def __init__(self, gauge_m: float) -> None:
        self._relief = Relief(gauge_m)
        self._inflation = SigmaInflation()
        self.last: Estimate | None = None
        self._stray_m2 = self._stray_weight = 0.0

    @property
    def stray_m(self) -> float:
        """How far the structures have lately strayed from the rails, from one slice to the next."""
        return math.sqrt(self._stray_m2)

    def update(
        self,
        line: Alignment,
        outline: Outline,
        slices: F64,
        seen_m: float,
        travelled_m: float | None,
        dt_s: float,
        rails_m: float,
    ) -> Axis:
        """`slices` is what the march returned, and `rails_m` how far the rails were followed."""
        if len(strays_m := slices[np.isfinite(slices[:, STRAY]), STRAY]):
            self._stray_weight = 1 + self._stray_weight * math.exp(-abs(travelled_m or 1.0) / STRAY_MEMORY_M)
            self._stray_m2 += (np.mean(np.minimum(strays_m**2, MOST_STRAY_M**2)) - self._stray_m2) / self._stray_weight
        stations = min(int(seen_m + BEYOND_M), REACH_M - 1) // STATION_M
        sigma_m = _sigma_by_metre(line, slices, stations, self._inflation.factor)
        estimate = Estimate(line.table[: len(sigma_m), :3].copy(), sigma_m)
        bed_m = self._check_by_the_bed(estimate, outline, line, travelled_m or 0.0)
        sure_m = max(_fits_well_to_m(slices, rails_m), bed_m)
        sigma_m[:, SIDEWAYS] = np.hypot(sigma_m[:, SIDEWAYS], _if_the_curve_ends_m(line, len(sigma_m), sure_m))
        if rails_m:
            self._inflation.update(line, seen_m, travelled_m)
        if self.last is None:
            self.last = estimate
            return axis_of(estimate._replace(sigma_m=FIRST_FRAME_MARGIN * sigma_m), seen_m)
        run_m, run_sigma_m = (10 * dt_s, 15 * dt_s) if travelled_m is None else (travelled_m, 0.5 * dt_s)
        self.last = combine(self.last, estimate, run_m, run_sigma_m)
        return axis_of(self.last, seen_m)

    def _check_by_the_bed(self, estimate: Estimate, outline: Outline, line: Alignment, travelled_m: float) -> float:
        """Move the estimate onto the track's own bed, and widen its sigma to every offset that the bed allows.

        Returns how far the bed plainly shows under it, or 0.
        """
        sigma_y_m, sigma_z_m = estimate.sigma_m.T.copy()
        fit = self._relief.fit(outline, line.table, sigma_z_m, travelled_m, not under_a_roof(line.table, outline))
        x_m, steps_m = np.arange(len(sigma_y_m)), (np.arange(len(fit)) + 0.5) * STEP_M
        broken = 1 - line.weights[:, TRANSITION]
        by_step = departure(fit, sigma_y_m, broken)
        offset_m, width_m = (np.interp(x_m, steps_m, values) for values in by_step)
        estimate.line[:, SIDEWAYS] += offset_m
        estimate.sigma_m[:, SIDEWAYS] = np.hypot(np.maximum(sigma_y_m, width_m), DISPUTED_SHARE * offset_m)
        return plain_to_m(fit, by_step[0])


def axis_of(estimate: Estimate, seen_m: float) -> Axis:
    """By metre of its own length, and cut where it is too uncertain to be of use."""
    points, (roll_rad, sigma_y_m, sigma_z_m), trusted_m, reported_m = _by_length(*estimate, seen_m)
    return Axis(points, roll_rad, sigma_y_m, sigma_z_m, float(trusted_m), "rails", float(reported_m - trusted_m))


def in_a_turnout(axis: Axis) -> Axis:
    """Only the near part: a turnout has no transition curves, and runs across its surroundings."""
    bend_m = TURNOUT_CURVATURE / 2 * np.maximum(np.arange(len(axis.points)) - TURNOUT_SURE_M, 0) ** 2
    kept = slice(np.searchsorted(bend_m, USELESS_SIGMA_M))
    return replace(
        axis,
        points=axis.points[kept],
        roll_rad=axis.roll_rad[kept],
        sigma_y_m=np.hypot(axis.sigma_y_m, bend_m)[kept],
        sigma_z_m=axis.sigma_z_m[kept],
        trusted_m=min(axis.trusted_m, float(np.searchsorted(bend_m, TRUSTED_SIGMA_M))),
        likely_m=0.0,
        source="rails",
    )


@fast_kernel
def _fits_well_to_m(slices: F64, rails_m: float) -> float:
    """From the rails' end to the first slice that fits badly; less the length in which a new curve does not show."""
    sure_m = rails_m
    for k, row in enumerate(slices):
        vouched_for = slices[k + 1 : k + 3, FIT].sum() > 2 * CLOSELY_FITTING
        # The last ridges may be misread too.
        if row[SLICE_X] > sure_m - STATION_M and row[FIT] < WELL_FITTING and not vouched_for:
            sure_m = min(sure_m, row[SLICE_X] - STATION_M / 2)
            break
        sure_m = max(sure_m, row[SLICE_X])
    return sure_m - UNSEEN_TURN_M


@fast_kernel
def _if_the_curve_ends_m(line: Alignment, length_m: int, sure_m: float) -> F64:
    """A curve that is tight, or began abruptly, may end or reverse faster than the march follows, past `sure_m`."""
    table, off_m, curvature, turn, abrupt = line.table, np.zeros(length_m), 0.0, 0.0, 0.0
    for x in range(STATION_M, length_m):
        if x < sure_m:
            abrupt = max(abrupt, 1 - line.weights[int(x / KNOT_M) + 2, TRANSITION])
        here = abs(table[x, HEADING] - table[x - STATION_M, HEADING]) / STATION_M
        curvature = max(curvature, here * max(min(here * TIGHT_RADIUS_M, 1.0), abrupt) ** 6)
        turn += curvature / 2 if x > sure_m else 0.0
        off_m[x] = off_m[x - 1] + turn
    return off_m


@fast_kernel
def _sigma_by_metre(line: Alignment, slices: F64, stations: int, inflation: float) -> F64:
    solve(line, float(stations * STATION_M))
    sigma_m = np.empty((stations * STATION_M + 1, 2))
    for channel in (SIDEWAYS, UP):
        worst, passed, before = 0.0, 0, 0.0
        for station in range(stations + 1):
            x = station * STATION_M
            while passed < len(slices) and slices[passed, SLICE_X] < x + STATION_M / 2:
                worst, passed = max(worst, slices[passed, PRIOR_SIGMA + channel]), passed + 1
            fit = np.hypot(sigma_at(line, channel, float(x)), ROLL_LEVER_M[channel] * sigma_at(line, ROLL, float(x)))
            here = SIGMA_MARGIN[channel] * inflation * max(fit, KEPT_AFTER_GAP * worst)
            for back in range(STATION_M if station else 1):
                sigma_m[x - back, channel] = here + (before - here) * back / STATION_M
            before = here
    return sigma_m


@fast_kernel
def _by_length(line: F64, sigma_m: F64, seen_m: float) -> tuple[F64, F64, int, int]:
    points, rest = np.empty((2 * len(line), 3)), np.empty((3, 2 * len(line)))
    count, firm, trusted, reported, length_m, worst = 0, 0, 2, 2, 0.0, 0.0
    for x in range(len(line) - 1):
        step_m = np.sqrt(1 + (line[x + 1, SIDEWAYS] - line[x, SIDEWAYS]) ** 2 + (line[x + 1, UP] - line[x, UP]) ** 2)
        worst = max(worst, sigma_m[x, SIDEWAYS], sigma_m[x, UP])
        if count > 2 and not (worst < USELESS_SIGMA_M and step_m < 2):
            break
        while count < length_m + min(step_m, 2.0):
            t = (count - length_m) / step_m
            points[count, 0], rest[0, count] = x + t, line[x, ROLL] + t * (line[x + 1, ROLL] - line[x, ROLL])
            for k in range(2):
                points[count, 1 + k] = line[x, k] + t * (line[x + 1, k] - line[x, k])
                rest[1 + k, count] = sigma_m[x, k] + t * (sigma_m[x + 1, k] - sigma_m[x, k])
            if x < seen_m:
                firm = count if sigma_m[x, SIDEWAYS] < WEAK_SIGMA_M and firm >= count - 1 else firm
                trusted = count if worst < TRUSTED_SIGMA_M and count <= firm + WEAK_FOR_M else trusted
            reported = count if worst < REPORTED_SIGMA_M else reported
            count += 1
        length_m += min(step_m, 2.0)
    return points[:count], rest[:, :count].copy(), trusted, reported
