"""How far the track departs from the line that the march found: all hypotheses at once, weighed by the bed.

The march follows whatever gives most returns, such as a wall that slants away, and keeps one hypothesis. This is a
hidden Markov model along the line, whose state is the track's offset from it and the rate at which that grows.
One more state is a bed that has changed, whose returns say nothing: else any offset would beat the true one there.
"""

import numpy as np

from ..core.arrays import F32, F64
from ..core.compiled import fast_kernel
from ..plane.design_rules import KNOT_M
from ..plane.rail_profile import RAILS_REACH_M
from .relief import BIN_M, HALF_SHIFTS, SHIFTS, STEP_M

RATES = np.array([0, 1, -1, 2, -2, 3, -3, 5, -5, 8, -8, 11, -11, 14, -14])  # bins a step, up to 1 in 6
LEAVES = 2.5e-3  # the chance in a step that the two part, at any rate
LEAVES_IF_BROKEN = 0.15  # where the march bent abruptly, it may have followed a step in the wall
BED_CHANGES = 2.5e-3  # about once in 1.5 km
CHANGED = len(RATES)  # the row of that state
# Track and line are both smooth, so a departure changes its rate by little. One bin a step is a radius of 320 m.
TURNS = 0.08 * np.exp(-1.5 * (np.abs(RATES[:, None] - RATES) - 1.0)) * (RATES[:, None] != RATES)
LEAST_CHANCE = 1e-5  # less is none
MOST_FIT = 6.0  # of one step's log-likelihood: a cover or a crossing may mislead it
INSIDE = 0.05, 0.95  # the quantiles that give the offset's spread
SIGMAS_INSIDE = 3.3


@fast_kernel
def departure(fit: F32, sigma_m: F64, broken: F64) -> tuple[F64, F64]:
    """At each step's middle, the track's median offset to the left of the line, and the spread of that, as a sigma.

    `sigma_m` is the march's own, by metre. `broken` says by knot, from 0 to 1, how far it broke the rules of design.
    """
    steps, first = len(fit), min(int(RAILS_REACH_M) // STEP_M, len(fit))
    belief = np.zeros((steps + 1, CHANGED + 1, SHIFTS), np.float32)
    belief[first, 0, HALF_SHIFTS] = 1.0
    likelihood, spread = np.empty((steps, 2, SHIFTS), np.float32), np.zeros(steps, np.float32)
    leaves = np.empty(steps)
    for step in range(first, steps):
        leaves[step] = LEAVES + LEAVES_IF_BROKEN * broken[min(int(step * STEP_M / KNOT_M) + 3, len(broken) - 1)]
        best = max(fit[step].max(), 0.0)
        likelihood[step, 1] = np.exp(max(-best, -MOST_FIT))
        for k in range(SHIFTS):
            likelihood[step, 0, k] = np.exp(max(fit[step, k] - best, -MOST_FIT))
        before_m = sigma_m[step * STEP_M - 1] if step > first else 0.0
        spread[step] = min(max(sigma_m[(step + 1) * STEP_M - 1] ** 2 - before_m**2, 0.0) / BIN_M**2 / 2 + 0.01, 0.33)
        _advance(belief[step], belief[step + 1], spread[step], leaves[step], 1)
        _weigh(belief[step + 1], likelihood[step])
    offset_m, width_m = np.zeros(steps), np.zeros(steps)
    later, earlier = np.ones_like(belief[0]), np.empty_like(belief[0])
    for step in range(steps - 1, first - 1, -1):
        offset_m[step], width_m[step] = _summary(belief[step + 1], later)
        _weigh(later, likelihood[step])
        _advance(later, earlier, spread[step], leaves[step], -1)
        later, earlier = earlier, later
    return offset_m, width_m


@fast_kernel
def _advance(belief: F32, after: F32, spread: float, leaves: float, direction: int) -> None:
    """One step outward, or with `direction` -1 the transpose of that."""
    chances = np.zeros((CHANGED + 1, CHANGED + 1), np.float32)  # from the row's state to the column's
    for state in range(CHANGED):
        for other in range(CHANGED):
            chances[state, other] = TURNS[state, other] if state else leaves / (CHANGED - 1) * (other > 0)
    chances[0, CHANGED] = BED_CHANGES
    for state in range(CHANGED + 1):
        chances[state, state] = 1 - chances[state].sum()
    moved, padded = belief.copy(), np.empty(SHIFTS + 2, np.float32)
    for rate in range(len(RATES)):
        by, padded[:] = direction * RATES[rate], 0.0
        target, source = padded[1 + max(by, 0) :], belief[rate, max(-by, 0) :]
        for k in range(SHIFTS - abs(by)):
            target[k] = source[k]
        for k in range(SHIFTS):
            moved[rate, k] = padded[k + 1] + spread * (padded[k] + padded[k + 2] - padded[k + 1] - padded[k + 1])
        # A bed that leaves the search says nothing more, as one that has changed.
        edge, inward = (SHIFTS - 1, -1) if RATES[rate] > 0 else (0, 1)
        for k in range(edge, edge + inward * abs(by), inward):
            if direction > 0:
                moved[CHANGED, edge] += belief[rate, k]
            else:
                moved[rate, k] = belief[CHANGED, edge]
    after[:] = 0.0
    for state in range(CHANGED + 1):
        for other in range(CHANGED + 1):
            chance = chances[other, state] if direction > 0 else chances[state, other]
            for k in range(SHIFTS if chance > LEAST_CHANCE else 0):
                after[state, k] += chance * moved[other, k]


@fast_kernel
def _weigh(belief: F32, likelihood: F32) -> None:
    total = np.float32(1e-30)
    for rate in range(CHANGED + 1):
        for k in range(SHIFTS):
            belief[rate, k] *= likelihood[int(rate == CHANGED), k]
            total += belief[rate, k]
    for rate in range(CHANGED + 1):
        for k in range(SHIFTS):
            belief[rate, k] = max(belief[rate, k] / total, np.float32(1e-18))  # denormal floats are slow


@fast_kernel
def _summary(outward: F32, inward: F32) -> tuple[float, float]:
    chance = np.zeros(SHIFTS)
    for rate in range(CHANGED + 1):
        for k in range(SHIFTS):
            chance[k] += outward[rate, k] * inward[rate, k]
    low, median, high = _quantile(chance, INSIDE[0]), _quantile(chance, 0.5), _quantile(chance, INSIDE[1])
    spread = HALF_SHIFTS if abs(median - HALF_SHIFTS) > HALF_SHIFTS - 1 else max(high - low - 1, 0.0)
    return (median - HALF_SHIFTS) * BIN_M, spread * BIN_M / SIGMAS_INSIDE


@fast_kernel
def _quantile(chance: F64, share: float) -> float:
    left = share * chance.sum()
    for k in range(SHIFTS):
        if chance[k] >= left:
            return k - 0.5 + left / (chance[k] + 1e-300)
        left -= chance[k]
    return SHIFTS - 1.0
