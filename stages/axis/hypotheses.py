"""Where the track may run sideways: a mixture of Gaussians, which branches wherever a curve may begin or end.

Track is laid out in straights, arcs and transitions. So its curvature is steady most of the time, and now and then
changes by much. One Gaussian would either follow every wall or miss the curves.
"""

from typing import Any

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from .gaussian import BEND, SLOPE, VALUE, Row, advance, blend, copy, disturb, gaussian_fields
from .slices import SLICES

TWIST = 3  # the state that is the change of curvature by x
OFFSET = 4  # the first of two states: how far the structures on the left and on the right have moved from the track
LEFT, RIGHT, NEITHER, BOTH = range(4)
OWN, PARTS = 2, 3  # the parts of the bed are the left, the right, and the track's own
HYPOTHESIS = np.dtype(
    [
        *gaussian_fields(2 * SLICES),
        ("weight", "f8"),
        ("loose", "i8"),  # the side whose structures go their own way; or both, which then drift together
        ("unchanged", "f8", PARTS),  # the chance that each part of the bed is still built as it is near the train
    ]
)
Hypothesis = Any  # such a record
Hypotheses = Any  # an array of them
MOST = 16
MOST_CHILDREN = 10  # of one hypothesis in one step
LEAST_WEIGHT = 1e-5
STEEPEST = 1.5  # dy/dx. Track that has turned farther, 56°, is leaving the view

ALIGNED_M = 0.002  # how far track strays from its design in a metre, as a random walk
STEADY_CURVATURE = 3e-6  # and its curvature, in 1/m
TRANSITION_M = 50.0  # a usual length
GENTLE_TWIST = 3e-5  # 1/m²: a radius of 700 m, reached in that length
# Track is laid out for its speed, so the sharpest curves follow from what standing passengers bear.
SIDEWAYS_MPS2, JERK_MPS3 = 1.0, 0.6
GENTLE_EVERY_M, SHARP_EVERY_M, ABRUPT_EVERY_M = 200.0, 300.0, 1000.0  # transitions, and curves with none
TIGHT_M = 50.0  # a curve of this radius has no transitions, and ends within about a radian; a tighter one sooner
TURN_SIGMAS = 0.75  # the means of two Gaussians that stand for the two halves of one
WANDER_M = 0.007  # of a structure from the track in a metre, as a random walk
DRIFT_M, DRIFTS_EVERY_M = 0.035, 1000.0  # of a wide bore, whose middle may move 1 m off the track
LOOSE_FOR_M = 80.0  # the length of a wall that slants away

ALIKE_SIGMAS, ALIKE_VARIANCE = 1.0, 6.0  # hypotheses that differ by less in mean, and by this factor, are merged


@fast_kernel
def sideways_row(past_m: float, side: int) -> Row:
    """The line so far past the slice's middle, plus the offset of the structures on a side."""
    return 1.0, past_m, past_m**2 / 2, past_m**3 / 6, 1.0 * (side == LEFT), 1.0 * (side == RIGHT)


@fast_kernel
def branch(parents: Hypotheses, step_m: float, speed_mps: float, loosens_per_m: F64, children: Hypotheses) -> int:
    """Each way in which each hypothesis may go on for one step. Returns the number of children."""
    # How a change acts that happens anywhere within the step.
    new_curvature = step_m**2 / 6, step_m / 2, 1.0, 0.0, 0.0, 0.0
    new_twist = step_m**3 / 24, step_m**2 / 6, step_m / 2, 1.0, 0.0, 0.0
    count = 0
    for parent in parents:
        if count and abs(parent.state[SLOPE]) > 2 * STEEPEST:  # it would soon be no function of x
            continue
        steady = children[count]
        _inherit(parent, steady)
        count += 1
        _go_on(steady, step_m, new_curvature)
        abrupt_every_m = 1 / (1 / ABRUPT_EVERY_M + TIGHT_M * parent.state[BEND] ** 2)
        for every_m, row, sigma in (
            (GENTLE_EVERY_M, new_twist, GENTLE_TWIST),
            (SHARP_EVERY_M, new_twist, JERK_MPS3 / speed_mps**3),
            (abrupt_every_m, new_curvature, SIDEWAYS_MPS2 / speed_mps**2 + abs(parent.state[BEND])),
        ):
            # To the left and to the right apart, since a slice fits only a line of about the right heading.
            for turn in (-TURN_SIGMAS, TURN_SIGMAS):
                if _fork(steady, min(step_m / every_m, 1.0) / 2, children[count]):
                    disturb(children[count], row, sigma * np.sqrt(1 - turn**2))
                    for i in range(TWIST + 1):
                        children[count].state[i] += turn * sigma * row[i]
                    count += 1
        for side in (LEFT, RIGHT):
            # Two walls that are both in view never go their own way together.
            may_loosen = parent.loose == NEITHER or loosens_per_m[1 - side] == 0
            per_m = 1 / LOOSE_FOR_M if parent.loose == side else loosens_per_m[side] * may_loosen
            if _fork(steady, 1 - np.exp(-step_m * per_m), children[count]):
                children[count].loose = NEITHER if parent.loose == side else side
                count += 1
        in_a_bore = parent.loose == NEITHER and min(loosens_per_m[LEFT], loosens_per_m[RIGHT]) > 0
        per_m = 1 / LOOSE_FOR_M if parent.loose == BOTH else in_a_bore / DRIFTS_EVERY_M
        if _fork(steady, step_m * per_m, children[count]):
            children[count].loose = NEITHER if parent.loose == BOTH else BOTH
            count += 1
    return count


@fast_kernel
def _go_on(one: Hypothesis, step_m: float, new_curvature: Row) -> None:
    advance(one, step_m, TWIST, TRANSITION_M)
    # As a function of x, even a circle bends the more, the farther it has turned.
    slope = one.state[SLOPE] - one.state[BEND] * step_m / 2
    more_bend = 3 * slope * one.state[BEND] ** 2 / (1 + slope**2) * step_m
    for i in range(TWIST):
        one.state[i] += more_bend * new_curvature[i]
    disturb(one, new_curvature, STEADY_CURVATURE * np.sqrt(step_m))
    one.covariance[VALUE, VALUE] += ALIGNED_M**2 * step_m
    # The two sides of a tunnel mostly stray together.
    disturb(one, (0.0, 0.0, 0.0, 0.0, 1.0, 1.0), (DRIFT_M if one.loose == BOTH else WANDER_M) * np.sqrt(step_m))
    disturb(one, (0.0, 0.0, 0.0, 0.0, 1.0, -1.0), WANDER_M * np.sqrt(step_m) / 3)


@fast_kernel
def _fork(steady: Hypothesis, chance: float, child: Hypothesis) -> bool:
    if steady.weight * chance < LEAST_WEIGHT:
        return False
    _inherit(steady, child)
    child.weight *= chance
    steady.weight -= child.weight
    return True


@fast_kernel
def _inherit(parent: Hypothesis, child: Hypothesis) -> None:
    copy(parent, child)
    child.weight = parent.weight
    child.loose = parent.loose
    for part in range(PARTS):
        child.unchanged[part] = parent.unchanged[part]


@fast_kernel
def reduce(many: Hypotheses, few: Hypotheses) -> int:
    """Merge those that are alike. What finds no room is merged into the last, so no doubt is lost. Gives the count."""
    order = np.empty(len(many))
    for i in range(len(many)):
        order[i] = -many[i].weight
    count = 0
    for i in np.argsort(order):
        k = 0
        while k < min(count, MOST - 1) and not _are_alike(few[k], many[i]):
            k += 1
        if k < count:
            _merge(few[k], many[i])
        else:
            _inherit(many[i], few[k])
            count += 1
    return count


@fast_kernel
def _are_alike(one: Hypothesis, other: Hypothesis) -> bool:
    if one.loose != other.loose:
        return False
    for i, resolved in enumerate((ALIGNED_M, 0.0, 0.0, GENTLE_TWIST / 4)):
        mine, its = one.covariance[i, i] + resolved**2, other.covariance[i, i] + resolved**2
        apart = one.state[i] - other.state[i]
        if max(mine, its) > ALIKE_VARIANCE * min(mine, its) or apart**2 > ALIKE_SIGMAS**2 * (mine + its):
            return False
    return True


@fast_kernel
def _merge(one: Hypothesis, other: Hypothesis) -> None:
    one.weight += other.weight
    share = other.weight / one.weight
    blend(one, other, share)
    for part in range(PARTS):
        one.unchanged[part] += share * (other.unchanged[part] - one.unchanged[part])


@fast_kernel
def likeliest(hypotheses: Hypotheses) -> Hypothesis:
    """Also scales the weights to a sum of one."""
    best, total = 0, 0.0
    for i in range(len(hypotheses)):
        total += hypotheses[i].weight
        best = i if hypotheses[i].weight > hypotheses[best].weight else best
    for one in hypotheses:
        one.weight = max(one.weight / total, LEAST_WEIGHT**2)
    return hypotheses[best]
