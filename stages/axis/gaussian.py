"""A Kalman filter along the line. Its state is a curve's value and derivatives, and the offsets of what stands by it.

It also keeps its values at the places that it has passed, and corrects them by each later measurement (a fixed-point
smoother). So no backward pass is needed, and two filters can be merged whole.
"""

from typing import Any

import numpy as np

from ..core.compiled import fast_kernel

STATES = 6
VALUE, SLOPE, BEND = range(3)  # the first three states: the curve, and its first and second derivative by length
MEAN, VARIANCE = STATES, STATES + 1  # the rows of `past`, after each kept value's covariance with the states
Gaussian = Any  # a record with the fields of `record_fields`
Row = tuple[float, float, float, float, float, float]  # the weights of the states in what is measured
Moments = tuple[float, float, float]  # the sums of weights, of weighted errors and of their weighted squares
NO_MOMENTS = (1e-30, 0.0, 0.0)


def record_fields(most_kept: int) -> list[tuple[Any, ...]]:
    present = ("state", "f8", STATES), ("covariance", "f8", (STATES, STATES))
    return [*present, ("past", "f8", (STATES + 2, most_kept)), ("kept", "u8")]


@fast_kernel
def start(gaussian: Gaussian, state: Row, sigma: Row) -> None:
    gaussian.kept = 0
    for i in range(STATES):
        gaussian.state[i] = state[i]
        for j in range(STATES):
            gaussian.covariance[i, j] = sigma[i] ** 2 * (i == j)


@fast_kernel
def keep(gaussian: Gaussian, i: int) -> None:
    """Add the present value of a state to the past."""
    for j in range(STATES):
        gaussian.past[j, gaussian.kept] = gaussian.covariance[i, j]
    gaussian.past[MEAN, gaussian.kept] = gaussian.state[i]
    gaussian.past[VARIANCE, gaussian.kept] = gaussian.covariance[i, i]
    gaussian.kept += 1


@fast_kernel
def add_to_state(gaussian: Gaussian, i: int, j: int, factor: float) -> None:
    """State `i` gains state `j` times a factor. Any step along the line is a few of these."""
    gaussian.state[i] += factor * gaussian.state[j]
    for k in range(STATES):
        gaussian.covariance[i, k] += factor * gaussian.covariance[j, k]
    for k in range(STATES):
        gaussian.covariance[k, i] += factor * gaussian.covariance[k, j]
    for k in range(gaussian.kept):
        gaussian.past[i, k] += factor * gaussian.past[j, k]


@fast_kernel
def advance(gaussian: Gaussian, step_m: float, last: int, lasts: float) -> None:
    """Taylor's series up to the derivative `last`, of which this share lasts."""
    for i in range(last):
        factor = 1.0
        for j in range(i + 1, last + 1):
            factor *= step_m / (j - i)
            add_to_state(gaussian, i, j, factor)
    add_to_state(gaussian, last, last, lasts - 1)


@fast_kernel
def disturb(gaussian: Gaussian, row: Row, sigma: float) -> None:
    """Add noise that moves the states together, in these proportions."""
    for i in range(STATES):
        for j in range(STATES):
            gaussian.covariance[i, j] += sigma * sigma * row[i] * row[j]


@fast_kernel
def expect(gaussian: Gaussian, row: Row) -> tuple[float, float]:
    """The mean and variance of what is to be measured."""
    mean = variance = 0.0
    for i in range(STATES):
        mean += row[i] * gaussian.state[i]
        variance += row[i] * _shared(gaussian, i, row)
    return mean, variance


@fast_kernel
def narrow(gaussian: Gaussian, row: Row, variance: float, error: float, variance_left: float) -> None:
    """A measurement was expected to within `variance`. It is now known to lie `error` off, to within what is left."""
    moved, gained = error / variance, (variance - variance_left) / variance**2
    shared = (
        _shared(gaussian, 0, row),
        _shared(gaussian, 1, row),
        _shared(gaussian, 2, row),
        _shared(gaussian, 3, row),
        _shared(gaussian, 4, row),
        _shared(gaussian, 5, row),
    )
    for i in range(STATES):
        gaussian.state[i] += shared[i] * moved
        for j in range(STATES):
            gaussian.covariance[i, j] -= shared[i] * shared[j] * gained
    past = gaussian.past
    for k in range(gaussian.kept):
        then = 0.0
        for i in range(STATES):
            then += row[i] * past[i, k]
        past[MEAN, k] += then * moved
        past[VARIANCE, k] -= then * then * gained
        for i in range(STATES):
            past[i, k] -= shared[i] * then * gained


@fast_kernel
def add_moments(moments: Moments, error: float, weight: float) -> Moments:
    return moments[0] + weight, moments[1] + weight * error, moments[2] + weight * error * error


@fast_kernel
def narrow_by_moments(
    gaussian: Gaussian, row: Row, variance: float, prior: Moments, posterior: Moments, share: float
) -> None:
    """Prior and posterior were summed over the same grid of errors, which holds this share of the prior.

    Only their difference counts, so a flat likelihood changes nothing, however coarse the grid.
    """
    before, after = prior[1] / prior[0], posterior[1] / posterior[0]
    share_left = (posterior[2] / posterior[0] - after**2) / (prior[2] / prior[0] - before**2 + 1e-9)
    narrow(gaussian, row, variance, share * (after - before), variance * (1 - share * (1 - share_left)))


@fast_kernel
def measure(gaussian: Gaussian, row: Row, value: float, sigma: float) -> None:
    """Kalman's update."""
    mean, variance = expect(gaussian, row)
    narrow(gaussian, row, variance + sigma**2, value - mean, 0.0)


@fast_kernel
def measure_beside(gaussian: Gaussian, row: Row, value: float, sigma: float, offset: int, kept: float) -> None:
    """Measure a surface that has kept its `offset` from the curve with this chance. The rest goes to the offset."""
    gaussian.covariance[offset, offset] += (expect(gaussian, row)[1] + sigma**2) * (1 / max(kept, 1e-4) - 1)
    measure(gaussian, row, value, sigma)


@fast_kernel
def copy(source: Gaussian, target: Gaussian) -> None:
    """Only as much of the past as is in use."""
    target.kept = source.kept
    for i in range(STATES):
        target.state[i] = source.state[i]
        for j in range(STATES):
            target.covariance[i, j] = source.covariance[i, j]
    for i in range(STATES + 2):
        for k in range(source.kept):
            target.past[i, k] = source.past[i, k]


@fast_kernel
def blend(one: Gaussian, other: Gaussian, share: float) -> None:
    """Give `one` the mean and covariance of a mixture with this share of the other."""
    for i in range(STATES):
        apart = (1 - share) * (other.state[i] - one.state[i])
        for j in range(STATES):
            between = apart * (other.state[j] - one.state[j])
            one.covariance[i, j] += share * (other.covariance[i, j] - one.covariance[i, j] + between)
        for k in range(one.kept):
            between = apart * (other.past[MEAN, k] - one.past[MEAN, k])
            one.past[i, k] += share * (other.past[i, k] - one.past[i, k] + between)
    for k in range(one.kept):
        apart = other.past[MEAN, k] - one.past[MEAN, k]
        one.past[VARIANCE, k] += share * (other.past[VARIANCE, k] - one.past[VARIANCE, k] + (1 - share) * apart**2)
        one.past[MEAN, k] += share * apart
    for i in range(STATES):
        one.state[i] += share * (other.state[i] - one.state[i])


@fast_kernel
def _shared(gaussian: Gaussian, i: int, row: Row) -> float:
    """The covariance of a state with what is measured."""
    total = 0.0
    for j in range(STATES):
        total += gaussian.covariance[i, j] * row[j]
    return total


@fast_kernel
def density(error: float, variance: float) -> float:
    return np.exp(-(error**2) / variance / 2) / np.sqrt(2 * np.pi * variance)


@fast_kernel
def bell(squared_sigmas: float) -> float:
    """Nearly `exp(-squared_sigmas / 2)`, as the limit that defines it. Unlike `exp`, it compiles to vectors."""
    return max(1 - squared_sigmas / 128, 0.0) ** 64
