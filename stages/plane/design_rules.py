"""The rules of track design, as rows of a least-squares prior on a spline's coefficients (sideways, up and roll)."""

import numpy as np

from ..core.arrays import F64

KNOT_M = 10.0  # shorter than any transition curve
REACH_M = 50  # a knot past the farthest rails
KNOTS = int(REACH_M / KNOT_M) + 4
SPAN = 5  # knots that one rule spans at most
SIDEWAYS, UP, ROLL = range(3)

# How much each quantity changes from one knot to the next on a main line, as one sigma. Transitions change the
# curvature by up to 1/300 m in 50 m; vertical curves have radii of 2 km and more; cant ramps stay under 1:400.
CURVATURE_STEP = 5e-4
TRANSITION_PERSISTS = 0.5  # a change of curvature tends to go on, as a transition spans several knots
VERTICAL_CURVATURE_STEP = 1.5e-4
CANT_MISMATCH_RAD = 0.008  # between the change of roll and the change of curvature
ROLL_BEND_RAD = 0.006
CANT_PER_CURVATURE_M = 20.0  # v²/g at 50 km/h: railways balance about this much at their usual speeds
# And what holds on any line, loosely: this only keeps an extrapolation from running away.
CURVATURE = 1 / 60
VERTICAL_CURVATURE = 1 / 1000
ROLL_STEP_RAD = 0.03

TRANSITION, CANT, RAMP = range(3)  # the rules that sidings, depots and tramways break


def _difference(order: int, channel: int, knots: int) -> F64:
    return np.kron(np.diff(np.eye(knots), order, axis=0), np.eye(3)[channel])


def _firm_rules(knots: int) -> F64:
    rows = np.vstack(
        [
            _difference(2, SIDEWAYS, knots) / KNOT_M**2 / CURVATURE,
            _difference(3, UP, knots) / KNOT_M**2 / VERTICAL_CURVATURE_STEP,
            _difference(2, UP, knots) / KNOT_M**2 / VERTICAL_CURVATURE,
            _difference(1, ROLL, knots) / ROLL_STEP_RAD,
            np.eye(3 * knots) / 1e3,  # keeps the equations solvable with no evidence at all
        ]
    )
    return rows.T @ rows


def _breakable_rules() -> F64:
    """(2, 3 rules, 3 SPAN): those that end at the fourth knot, and those that end at any later one."""
    step = _difference(3, SIDEWAYS, SPAN) / KNOT_M**2
    fresh_step = (step[1] - TRANSITION_PERSISTS * step[0]) / np.sqrt(1 - TRANSITION_PERSISTS**2)
    transition = np.array([step[0], fresh_step]) / CURVATURE_STEP
    cant = (_difference(1, ROLL, SPAN)[1:-1] + CANT_PER_CURVATURE_M * step) / CANT_MISMATCH_RAD
    return np.stack([transition, cant, _difference(2, ROLL, SPAN)[1:] / ROLL_BEND_RAD], axis=1)


# Every further knot adds the same block.
FIRST_FIRM = _firm_rules(SPAN)
NEXT_FIRM = np.ascontiguousarray((_firm_rules(SPAN + 1) - np.pad(FIRST_FIRM, (0, 3)))[3:, 3:])
BREAKABLE = _breakable_rules()
