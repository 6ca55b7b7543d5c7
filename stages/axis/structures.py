"""What walls, platforms and roofs say of the line: they keep their offset from it, unless they step or slant away."""

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from .gaussian import VALUE, Gaussian, expect, measure_or_step
from .height import ROOF_LEVEL, STEP_CHANCE
from .hypotheses import LEFT, OFFSET, RIGHT, Hypotheses, likeliest, sideways_row
from .outline import ALONG_Y, ALONG_Z, SIDE
from .registration import BUILT_M, TURN, UP, Match, moved, register
from .section import Section, learn_point, noise_at
from .slices import Place

SEARCH_M = 0.15  # added to the line's sigma, for a wall that has begun to slant
UNCLEAR_M = 0.3  # a match with a larger sigma is not used
NEW_BELOW, NEW_POINTS = 0.65, 6  # a side with a smaller share of known points, of at least so many, is a new structure
PAIRED_FROM = 0.8  # the share of known points on both sides at once, which trees do not reach by chance
STEP_M, ANYWHERE_M = 0.3, 3.0  # by about how much a structure steps; and the sigma of a new one's offset
LONE_STEP_CHANCE = 0.3  # a structure with nothing opposite may be a bush or a bank
PAIRED_LOOSENS_EVERY_M, LONE_LOOSENS_EVERY_M = 300.0, 50.0
LOOSE_FIT = 0.8  # a wall that goes its own way is nearly as likely as the best account of it
STRAY_DENSITY = 1e-3  # for each metre, of a match that is plain wrong
UNMATCHED_M = 0.02  # by which the section's height drifts in a slice that does not show it
MEMORY_M = 60.0  # what was seen this much nearer counts for 1/e in the section
NEW_BOOST = 30.0  # a new structure outweighs the old


@fast_kernel
def follow_structures(hypotheses: Hypotheses, height: Gaussian, section: Section, outline: F64, place: Place) -> None:
    """Weigh and correct the hypotheses by one slice's outline, and learn it."""
    match = _register(hypotheses, height, section, outline, place)
    new = _is_new(match, LEFT), _is_new(match, RIGHT)
    seen = new[LEFT] or match.sigma[LEFT] < UNCLEAR_M, new[RIGHT] or match.sigma[RIGHT] < UNCLEAR_M
    is_pair = seen[LEFT] and seen[RIGHT] and min(match.known[LEFT], match.known[RIGHT]) > PAIRED_FROM
    for side in (LEFT, RIGHT):
        section.loosens_per_m[side] = 0.0
        if seen[side]:
            # In a curve the inner wall hides itself, so the outer one stays paired until it changes.
            changed = new[side] or abs(match.shift[side] - likeliest(hypotheses).state[OFFSET + side]) > STEP_M
            paired = section.paired[side] = is_pair or (section.paired[side] and not changed)
            _weigh_by_side(hypotheses, match, place, side, STEP_CHANCE if paired else LONE_STEP_CHANCE)
            section.loosens_per_m[side] = 1 / (PAIRED_LOOSENS_EVERY_M if paired else LONE_LOOSENS_EVERY_M)
    if seen[LEFT] or seen[RIGHT] or match.sigma[UP] < UNCLEAR_M:
        _measure_roof(height, match, place, section.paired[LEFT] or section.paired[RIGHT])
    _learn(section, outline, match, seen, place.x_m)


@fast_kernel
def _register(hypotheses: Hypotheses, height: Gaussian, section: Section, outline: F64, place: Place) -> Match:
    """About where the likeliest hypothesis expects the structures, and as widely as all of them spread."""
    best, stretch, variance = likeliest(hypotheses), np.sqrt(1 + place.heading**2), 0.0
    for one in hypotheses:
        variance += one.weight * (one.covariance[VALUE, VALUE] + (one.state[VALUE] - place.y_m) ** 2)
    start = np.empty(4)
    for side in (LEFT, RIGHT):
        start[side] = best.state[OFFSET + side] / stretch
    start[UP] = height.state[ROOF_LEVEL]
    start[TURN] = section.turn_rad[0]
    sigma_z_m = np.sqrt(expect(height, (1.0, 0.0, 0.0, 0.0, 0.0, 1.0))[1]) + BUILT_M
    return register(section, outline, place.x_m, start, np.sqrt(variance) + SEARCH_M, sigma_z_m)


@fast_kernel
def _is_new(match: Match, side: int) -> bool:
    return match.known[side] < NEW_BELOW and match.points[side] >= NEW_POINTS


@fast_kernel
def _weigh_by_side(hypotheses: Hypotheses, match: Match, place: Place, side: int, step_chance: float) -> None:
    """A structure that is new, or goes its own way, says nothing of the track. Only its offset is noted."""
    past_m, stretch, new = match.past_m[side], np.sqrt(1 + place.heading**2), _is_new(match, side)
    y_m = place.y_m + past_m * (place.heading + past_m * place.bend / 2) + match.shift[side] * stretch
    row, sigma_m = sideways_row(past_m, side), match.sigma[side] * stretch
    weights = total = 1e-30
    for one in hypotheses:
        if new or one.loose == side:
            measure_or_step(one, row, y_m, BUILT_M, OFFSET + side, 1.0, ANYWHERE_M)
        else:
            likelihood = STRAY_DENSITY + measure_or_step(one, row, y_m, sigma_m, OFFSET + side, step_chance, STEP_M)
            one.weight *= likelihood
            weights += one.weight
            total += one.weight * likelihood
    for one in hypotheses:
        if one.loose == side and not new:
            one.weight *= LOOSE_FIT * total / weights


@fast_kernel
def _measure_roof(height: Gaussian, match: Match, place: Place, paired: bool) -> None:
    left = match.points[LEFT] / (match.points[LEFT] + match.points[RIGHT])
    past_m = left * match.past_m[LEFT] + (1 - left) * match.past_m[RIGHT]
    row, z_m = (1.0, past_m, 0.0, 0.0, 0.0, 1.0), place.z_m + place.grade * past_m + match.shift[UP]
    if left * match.known[LEFT] + (1 - left) * match.known[RIGHT] < NEW_BELOW:
        measure_or_step(height, row, z_m, BUILT_M, ROOF_LEVEL, 1.0, ANYWHERE_M)
    elif match.sigma[UP] < UNCLEAR_M:
        step_chance = STEP_CHANCE if paired else LONE_STEP_CHANCE
        measure_or_step(height, row, z_m, match.sigma[UP], ROOF_LEVEL, step_chance, STEP_M)
    else:
        height.covariance[ROOF_LEVEL, ROOF_LEVEL] += UNMATCHED_M**2


@fast_kernel
def _learn(section: Section, outline: F64, match: Match, seen: tuple[bool, bool], x_m: float) -> None:
    section.turn_rad[0] = match.shift[TURN]
    for side in (LEFT, RIGHT):
        section.boost[side] *= 1 + NEW_BOOST * max(0.0, NEW_BELOW - match.known[side]) ** 2 * seen[side]
    weight = np.exp(x_m / MEMORY_M) / noise_at(x_m) ** 2
    for i in range(len(outline)):
        (y, z), side = moved(outline, i, match.shift), int(outline[i, SIDE])
        if seen[side]:
            learn_point(section, y, z, outline[i, ALONG_Y], outline[i, ALONG_Z], weight * section.boost[side])
