"""Follow a pair of rails outward from ridge to ridge, where they leave the arc that was voted for."""

import numpy as np

from ..core.arrays import F64, I64
from ..core.compiled import fast_kernel

ON_RAIL_M = 0.1  # half a rail's foot, and half a bin of the vote
RIDGE_SIGMA_M = 0.03  # a ridge's top is anywhere on the head
GAUGE_SLACK_M = 0.1  # a check rail's face stands at least a flangeway and its own head inside the running rail's
START_SIGMA = np.array([0.15, 0.02, 2e-3])  # of the arc: offset, heading and curvature
CURVATURE_DRIFT = 1e-3  # 1/m in a metre of track, as a random walk
SURPRISE_M = 2 * RIDGE_SIGMA_M
WIDEST_GATE_M = 0.35  # a quarter of the gauge, so that one rail is not taken for the other
LONE_GATE_M = 0.2  # one ridge alone may be anything, so it only confirms a course that is well known
LEFT, RIGHT = 1, -1
MISSED = 9.0  # the cost of a strip that shows no rail, in sigmas squared


@fast_kernel
def follow_rails(ridges: F64, strips: I64, arc: F64, half_spacing_m: float) -> F64:
    """For each ridge (sorted by strip): the side of the pair that it lies on, or 0; and the centre line's y there.

    Where the two ridges stand too close, one is a check rail that hides the running rail. Both readings are tried.
    """
    found, cost, checked = _follow(ridges, strips, arc, half_spacing_m, LEFT)
    if checked:
        other, other_cost, _ = _follow(ridges, strips, arc, half_spacing_m, RIGHT)
        return other if other_cost < cost else found
    return found


@fast_kernel
def _follow(ridges: F64, strips: I64, arc: F64, half_spacing_m: float, running: int) -> tuple[F64, float, bool]:
    """A Kalman filter over (offset, slope, second derivative). Also its cost, and whether it met a check rail."""
    found, state, covariance = np.zeros((len(ridges), 2)), arc.copy(), np.zeros((3, 3))
    for k in range(3):
        covariance[k, k] = START_SIGMA[k] ** 2
    at_m, cost, checked, start = 0.0, 0.0, False, 0
    for end in range(1, len(ridges) + 1):
        if end < len(ridges) and strips[end] == strips[start]:
            continue
        strip, first, start = ridges[start:end], start, end
        _predict(state, covariance, strip[0, 0] - at_m)
        at_m = strip[0, 0]
        # Over a switch the vote has chosen between two pairs, and that choice stands.
        left, right, left_m, right_m = _nearest_pair(strip, arc, 0.0, half_spacing_m, ON_RAIL_M)
        if min(left, right) < 0 or right_m - left_m > GAUGE_SLACK_M:
            gate_m = min(ON_RAIL_M + GAUGE_SLACK_M + 2 * np.sqrt(covariance[0, 0]), WIDEST_GATE_M)
            left, right, left_m, right_m = _nearest_pair(strip, state, at_m, half_spacing_m, gate_m)
        if min(left, right) >= 0 and abs(right_m - left_m) > GAUGE_SLACK_M:
            is_check = 0 < right_m - left_m < 2.5 * GAUGE_SLACK_M
            keeps_left = running == LEFT if is_check else abs(left_m) < abs(right_m)
            left, right, checked = left if keeps_left else -1, -1 if keeps_left else right, checked or is_check
        if min(left, right) >= 0:  # two rails that agree outrank the course so far: a curve has begun or ended
            covariance *= max((_off_rail_m(strip[left], state, at_m, half_spacing_m) / SURPRISE_M) ** 2, 1.0)
        for side, i in ((LEFT, left), (RIGHT, right)):
            if i < 0:
                cost += MISSED
                continue
            off_m = _off_rail_m(strip[i], state, at_m, side * half_spacing_m)
            variance = covariance[0, 0] + RIDGE_SIGMA_M**2
            cost += min(off_m**2 / variance, MISSED)
            if min(left, right) >= 0 or abs(off_m) + np.sqrt(variance) < LONE_GATE_M:
                found[first + i, 0] = side
                found[first + i, 1] = _course(state, strip[i, 0] - at_m)[0] + off_m
                _correct(state, covariance, off_m, variance)
    return found, cost, checked


@fast_kernel
def _course(state: F64, past_m: float) -> tuple[float, float]:
    return state[0] + past_m * (state[1] + past_m * state[2] / 2), state[1] + past_m * state[2]


@fast_kernel
def _off_rail_m(ridge: F64, state: F64, at_m: float, rail_m: float) -> float:
    y_m, slope = _course(state, ridge[0] - at_m)
    return ridge[1] - y_m - rail_m * np.sqrt(1 + slope * slope)


@fast_kernel
def _nearest_pair(
    strip: F64, state: F64, at_m: float, half_spacing_m: float, gate_m: float
) -> tuple[int, int, float, float]:
    """The ridges nearest to the left and to the right rail, or -1; and how far left of its rail each lies."""
    left, right, left_m, right_m = -1, -1, gate_m, gate_m
    for i in range(len(strip)):
        off_m = _off_rail_m(strip[i], state, at_m, half_spacing_m)
        if abs(off_m) < abs(left_m):
            left, left_m = i, off_m
        off_m = _off_rail_m(strip[i], state, at_m, -half_spacing_m)
        if abs(off_m) < abs(right_m):
            right, right_m = i, off_m
    return left, right, left_m, right_m


@fast_kernel
def _predict(state: F64, covariance: F64, step_m: float) -> None:
    state[0], state[1] = _course(state, step_m)
    covariance[2, 2] += CURVATURE_DRIFT**2 * abs(step_m)
    for k in range(3):
        covariance[0, k], covariance[1, k] = _course(covariance[:, k].copy(), step_m)
    for k in range(3):
        covariance[k, 0], covariance[k, 1] = _course(covariance[k], step_m)


@fast_kernel
def _correct(state: F64, covariance: F64, off_m: float, variance: float) -> None:
    shared = covariance[0, 0], covariance[0, 1], covariance[0, 2]
    for i in range(3):
        state[i] += shared[i] * off_m / variance
        for j in range(3):
            covariance[i, j] -= shared[i] * shared[j] / variance
