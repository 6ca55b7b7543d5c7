"""Where the track may run sideways: a mixture of Gaussians, which gains members wherever a curve may begin or end.

Track is laid out in straights, arcs and transitions. So its curvature is steady most of the time, and now and then
changes by much. One Gaussian would either follow every wall or miss the curves.

Each hypothesis holds its difference from an arc, which is laid along the likeliest after every step. So the differences
stay small and linear, even round a tram's corner.
"""

from typing import Any

import numpy as np

from ..core.compiled import fast_kernel
from .gaussian import BEND, MEAN, SLOPE, VALUE, VARIANCE, Row, advance, bell, blend, copy, disturb, record_fields, start
from .mount import Seed
from .slices import SLICES, Place

TWIST = 3  # the state that is the change of curvature by length
OFFSET = 4  # the first of two states: how far the structures on the left and on the right have moved from the track
LEFT_SIDE, RIGHT_SIDE, NO_SIDE = range(3)
# The parts of a cross-section: the bed on each side, the track's own bed, the wall on each side, and the rails.
OWN_BED, WALL, RAILS, PARTS = 2, 3, 5, 6
HYPOTHESIS = np.dtype(
    [
        *record_fields(SLICES),
        ("weight", "f8"),
        ("follows", "f8", PARTS),  # the chance that each part still shows, and runs along the track as it did
    ]
)
Hypothesis = Any  # such a record
Hypotheses = Any  # an array of them
MOST, BIRTHS = 10, 6
ROOM = MOST + BIRTHS
LEAST_WEIGHT = 1e-7
ALIKE = 0.1  # two hypotheses are merged when that loses less, even if there is room for both

STRAIGHT_ODDS = 5.0  # that track which seems straight is a straight, and no wide curve
FOLLOWS = 0.95  # the chance that a part of the cross-section, near the train, is as it was learned
ALIGNED_M = 0.002  # how far track strays from its design in a metre, as a random walk
STEADY_CURVATURE = 1e-5  # and its curvature, in 1/m
TRANSITION_M = 50.0  # a usual length
GENTLE_TWIST = 3e-5  # 1/m²: a radius of 700 m, reached in that length
# Track is laid out for its speed, so the sharpest curves follow from what standing passengers bear.
SIDEWAYS_MPS2, JERK_MPS3 = 1.0, 0.5
GENTLE_EVERY_M, SHARP_EVERY_M, ABRUPT_EVERY_M = 100.0, 400.0, 1000.0  # transitions, and curves with none
TIGHT_M = 50.0  # a curve of this radius has no transitions, and ends within about a radian; a tighter one sooner
TURN_SIGMAS = 0.75  # the means of two Gaussians that stand for the two halves of one
FARTHEST_OFF_M = 1.3  # counts no more towards sigma, or a rare corner would outweigh all else
WANDER_M = 0.007  # of a structure from the track in a metre, as a random walk


@fast_kernel
def sideways_row(past_m: float, side: int) -> Row:
    """The line so far past the slice's middle, plus the offset of the structures on a side."""
    return 1.0, past_m, past_m**2 / 2, past_m**3 / 6, 1.0 * (side == LEFT_SIDE), 1.0 * (side == RIGHT_SIDE)


@fast_kernel
def persist(one: Hypothesis, part: int, step_m: float, ends_every_m: float, resumes_every_m: float) -> None:
    """A part of the cross-section may cease to follow the track within a step, or begin to again."""
    ends, resumes = step_m / (step_m + ends_every_m), step_m / (step_m + resumes_every_m)
    one.follows[part] += (1 - one.follows[part]) * resumes - one.follows[part] * ends


@fast_kernel
def start_hypotheses(hypotheses: Hypotheses, seed: Seed) -> int:
    """As the seed has it, and dead straight, as much track is. Returns their number."""
    curvature, sigma = seed.pose.curvature, seed.sigma
    twist = GENTLE_TWIST + abs(curvature) / TRANSITION_M  # a curve may be in its transition
    is_straight = STRAIGHT_ODDS * bell((curvature / sigma.curvature) ** 2)
    starts = (1.0, 0.0, sigma.curvature, twist), (is_straight, -curvature, STEADY_CURVATURE, 0.0)
    for i, (weight, bend, bend_sigma, twist_sigma) in enumerate(starts):
        one = hypotheses[i]
        sigmas = sigma.left_m, sigma.heading_rad, bend_sigma, twist_sigma, 0.0, 0.0
        start(one, (0.0, 0.0, bend, 0.0, 0.0, 0.0), sigmas)
        one.weight = weight
        for part in range(PARTS):
            one.follows[part] = FOLLOWS
    return len(starts)


@fast_kernel
def go_on(hypotheses: Hypotheses, count: int, curvature: float, step_m: float, speed_mps: float) -> int:
    """Take a step along an arc of this curvature. Returns the new number of hypotheses."""
    # How a change acts that happens anywhere within the step.
    new_curvature = step_m**2 / 6, step_m / 2, 1.0, 0.0, 0.0, 0.0
    new_twist = step_m**3 / 24, step_m**2 / 6, step_m / 2, 1.0, 0.0, 0.0
    sharpest = SIDEWAYS_MPS2 / speed_mps**2
    for i in range(count):
        _go_steadily(hypotheses[i], step_m, sharpest, new_curvature, new_twist)
    # A change of course leaves so much open that it hardly matters from which hypothesis it starts.
    parent = hypotheses[count + BIRTHS - 1]
    _inherit(hypotheses[0], parent)
    for i in range(1, count):
        _merge(parent, hypotheses[i])
    for every_m, row, sigma in (
        (GENTLE_EVERY_M, new_twist, GENTLE_TWIST),
        (SHARP_EVERY_M, new_twist, JERK_MPS3 / speed_mps**3),
        (1 / (1 / ABRUPT_EVERY_M + TIGHT_M * curvature**2), new_curvature, sharpest + abs(curvature)),
    ):
        # To the left and to the right apart, since a slice fits only a line of about the right heading.
        for turn in (-TURN_SIGMAS, TURN_SIGMAS):
            child = hypotheses[count]
            _inherit(parent, child)
            child.weight *= step_m / every_m / 2
            disturb(child, row, sigma * np.sqrt(1 - turn**2))
            for i in range(TWIST + 1):
                child.state[i] += turn * sigma * row[i]
            count += 1
    return count


@fast_kernel
def _go_steadily(one: Hypothesis, step_m: float, sharpest: float, new_curvature: Row, new_twist: Row) -> None:
    """A transition may end within the step. One that tightens quickly is short."""
    twist = abs(one.state[TWIST])
    length_m = min(TRANSITION_M, sharpest / twist)
    lasts = np.exp(-step_m / length_m)
    advance(one, step_m, TWIST, lasts)
    disturb(one, new_twist, twist * np.sqrt(lasts * (1 - lasts)))
    disturb(one, new_curvature, STEADY_CURVATURE * np.sqrt(step_m))
    one.covariance[VALUE, VALUE] += ALIGNED_M**2 * step_m
    # The two sides of a tunnel mostly stray together.
    disturb(one, (0.0, 0.0, 0.0, 0.0, 1.0, 1.0), WANDER_M * np.sqrt(step_m))
    disturb(one, (0.0, 0.0, 0.0, 0.0, 1.0, -1.0), WANDER_M * np.sqrt(step_m) / 3)


@fast_kernel
def lay_arc(hypotheses: Hypotheses, place: Place, step_m: float) -> Place:
    """The place one step farther on the likeliest hypothesis. All are then held as differences from its arc."""
    best = likeliest(hypotheses)
    aside_m, turn_rad, bend = best.state[VALUE], best.state[SLOPE], best.state[BEND]
    for one in hypotheses:
        one.state[VALUE] -= aside_m
        one.state[SLOPE] -= turn_rad
        one.state[BEND] -= bend
    half_turn = np.exp(0.5j * place.curvature * step_m)  # headings and places are complex numbers here
    chord = complex(place.cos, place.sin) * half_turn
    at = complex(place.x_m, place.y_m) + chord * (step_m + 1j * aside_m * half_turn)
    ahead = chord * half_turn * np.exp(1j * turn_rad)
    return Place(at.real, at.imag, ahead.real, ahead.imag, place.curvature + bend)


@fast_kernel
def likeliest(hypotheses: Hypotheses) -> Hypothesis:
    """Also scales the weights to a sum of one."""
    best, total = 0, 0.0
    for i in range(len(hypotheses)):
        total += hypotheses[i].weight
        best = i if hypotheses[i].weight > hypotheses[best].weight else best
    for one in hypotheses:
        one.weight = max(one.weight / total, LEAST_WEIGHT)
    return hypotheses[best]


@fast_kernel
def spread_of(hypotheses: Hypotheses) -> float:
    """The sigma of all about the likeliest, at the present place."""
    best, variance = likeliest(hypotheses), 0.0
    for one in hypotheses:
        apart_m = one.state[VALUE] - best.state[VALUE]
        variance += one.weight * min(one.covariance[VALUE, VALUE] + apart_m**2, FARTHEST_OFF_M**2)
    return np.sqrt(variance)


@fast_kernel
def mean_and_variance_at(hypotheses: Hypotheses, k: int) -> tuple[float, float]:
    """At a place that was passed: the mean of those near the likeliest, and the variance of all about that."""
    best = likeliest(hypotheses)
    near = mean_m = variance = 0.0
    for one in hypotheses:
        weight = one.weight / (1 + ((one.past[MEAN, k] - best.past[MEAN, k]) / FARTHEST_OFF_M) ** 2)
        near += weight
        mean_m += weight * one.past[MEAN, k]
    for one in hypotheses:
        off_m = one.past[MEAN, k] - mean_m / near
        variance += one.weight * min(off_m**2 + one.past[VARIANCE, k], FARTHEST_OFF_M**2)
    return mean_m / near, variance


@fast_kernel
def reduce(hypotheses: Hypotheses) -> int:
    """Merge the pairs that are most alike, until there is room. None is dropped, so no doubt is lost."""
    count = len(hypotheses)
    losses = np.empty((count, count))
    for i in range(count):
        for j in range(i):
            losses[i, j] = losses[j, i] = _loss(hypotheses[i], hypotheses[j])
    while count > 1:
        least, kept, gone = np.inf, 0, 1
        for i in range(count):
            for j in range(i):
                if losses[i, j] < least:
                    least, kept, gone = losses[i, j], j, i
        if count <= MOST and least > ALIKE:
            break
        _merge(hypotheses[kept], hypotheses[gone])
        count -= 1
        _inherit(hypotheses[count], hypotheses[gone])
        for i in range(count):
            losses[gone, i] = losses[i, gone] = losses[count, i]
            losses[kept, i] = losses[i, kept] = _loss(hypotheses[kept], hypotheses[i])
    return count


@fast_kernel
def _loss(one: Hypothesis, other: Hypothesis) -> float:
    """By merging two: about their Kullback-Leibler divergence both ways, times the lighter one's weight."""
    divergence = 0.0
    for i, resolved in enumerate((ALIGNED_M, 0.0, 0.0, GENTLE_TWIST / 4)):
        mine, its = one.covariance[i, i] + resolved**2, other.covariance[i, i] + resolved**2
        divergence += ((one.state[i] - other.state[i]) ** 2 * (mine + its) + (mine - its) ** 2) / (mine * its)
    return divergence * min(one.weight, other.weight)


@fast_kernel
def _inherit(parent: Hypothesis, child: Hypothesis) -> None:
    copy(parent, child)
    child.weight = parent.weight
    for part in range(PARTS):
        child.follows[part] = parent.follows[part]


@fast_kernel
def _merge(one: Hypothesis, other: Hypothesis) -> None:
    one.weight += other.weight
    share = other.weight / one.weight
    blend(one, other, share)
    for part in range(PARTS):
        one.follows[part] += share * (other.follows[part] - one.follows[part])
