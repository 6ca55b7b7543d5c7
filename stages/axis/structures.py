"""What walls, platforms and roofs say of the line: they keep their offset from it, unless they step or slant away."""

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from .gaussian import VALUE, Gaussian, Row, density, disturb, expect, measure_beside
from .height import ROOF_LEVEL, level_of
from .hypotheses import LEFT_SIDE, OFFSET, RIGHT_SIDE, WALL, Hypotheses, likeliest, persist, sideways_row, spread_of
from .outline import ALONG_LEFT, ALONG_Z, SIDE, outline_of
from .registration import BUILT_M, TURN, UP, Match, moved, register
from .section import HALF_WIDTH_M, HIGHEST_M, Section, learn_point, noise_at
from .slices import LEFT, Level, Slice, Slices, Z, choose

MOST_POINTS = 90  # of a slice: about one for every second cell along a tunnel's outline
FOOT_M = -0.08  # just over the bed, since grazing rays meet the face of a low platform or a parapet mostly at its foot
SEARCH_M = 0.15  # added to the line's sigma, for a wall that has begun to slant
UNCLEAR_M = 1.0  # a match with a larger sigma is not used
NEW_BELOW, NEW_POINTS = 0.5, 6  # a side with a smaller share of known points, of at least so many, is a new structure
PAIRED_FROM = 0.7  # the share of known points on both sides at once, which trees do not reach by chance
STEP_M = 0.3  # by about how much a structure steps
STEPS_EVERY_M, LONE_STEPS_EVERY_M = 250.0, 25.0  # a structure with nothing opposite may be a bush or a bank
# How often a wall begins to go its own way: while the other one is seen too, while that is hidden, and with no other.
BOTH_LOOSEN_EVERY_M, PAIRED_LOOSENS_EVERY_M, LONE_LOOSENS_EVERY_M = 1500.0, 300.0, 50.0
LOOSE_FOR_M = 50.0
# A bore that is wider than it must be may drift off the track, by this share of its room in a metre, as a random walk.
DRIFT = 0.02
BODY_M, TIGHT_M, MOST_ROOM_M = 3.0, 2.3, 1.0  # up to that height, walls stand at least so far off; the most that counts
LOOSE_FIT = 0.9  # a wall that goes its own way is nearly as likely as the best account of it
STRAY_DENSITY = 1e-3  # for each metre, of a match that is plain wrong
MEMORY_M = 60.0  # what was seen this much nearer counts for 1/e in the section


@fast_kernel
def weigh_by_structures(
    hypotheses: Hypotheses, height: Gaussian, cut: Slice, step_m: float, slices: Slices, section: Section
) -> None:
    """Weigh and correct them by the outline of a slice, which lies `step_m` past the last that was learned."""
    returns, place, range_m, _ = cut
    level = level_of(height, 0.0)
    tall = choose(returns, level, HALF_WIDTH_M, FOOT_M, HIGHEST_M, MOST_POINTS)
    if not len(tall):
        return
    outline = outline_of(slices, returns, tall, place, level)
    match = _register(hypotheses, height, section, outline, range_m)
    new = _is_new(match, LEFT_SIDE), _is_new(match, RIGHT_SIDE)
    seen = new[0] or match.sigma[LEFT_SIDE] < UNCLEAR_M, new[1] or match.sigma[RIGHT_SIDE] < UNCLEAR_M
    is_pair = seen[0] and seen[1] and min(match.known[LEFT_SIDE], match.known[RIGHT_SIDE]) > PAIRED_FROM
    drift = 0.0, 0.0, 0.0, 0.0, _room(outline, LEFT_SIDE), _room(outline, RIGHT_SIDE)
    for one in hypotheses:
        disturb(one, drift, DRIFT * np.sqrt(step_m))
    for side in (LEFT_SIDE, RIGHT_SIDE):
        if seen[side]:
            # In a curve the inner wall hides itself, so the outer one stays paired until it changes.
            changed = new[side] or abs(match.shift[side] - likeliest(hypotheses).state[OFFSET + side]) > STEP_M
            paired = section.paired[side] = is_pair or (section.paired[side] and not changed)
            every_m = BOTH_LOOSEN_EVERY_M if is_pair else PAIRED_LOOSENS_EVERY_M if paired else LONE_LOOSENS_EVERY_M
            for one in hypotheses:
                persist(one, WALL + side, step_m, every_m, LOOSE_FOR_M)
            _weigh_by_side(hypotheses, match, side, _step_chance(paired, step_m))
    if seen[0] or seen[1] or match.sigma[UP] < UNCLEAR_M:
        _measure_roof(height, match, level, _step_chance(bool(section.paired.any()), step_m))
    _learn(section, outline, match, seen, range_m)


@fast_kernel
def _register(hypotheses: Hypotheses, height: Gaussian, section: Section, outline: F64, range_m: float) -> Match:
    """About where the likeliest hypothesis expects the structures, and as widely as all of them spread."""
    best, start = likeliest(hypotheses), np.empty(4)
    for side in (LEFT_SIDE, RIGHT_SIDE):
        start[side] = best.state[VALUE] + best.state[OFFSET + side]
    start[UP] = height.state[ROOF_LEVEL]
    start[TURN] = section.turn_rad[0]
    sigma_z_m = np.sqrt(expect(height, (1.0, 0.0, 0.0, 0.0, 0.0, 1.0))[1]) + BUILT_M
    return register(section, outline, range_m, start, spread_of(hypotheses) + SEARCH_M, sigma_z_m)


@fast_kernel
def _room(outline: F64, side: int) -> float:
    """How much farther from the track a side's structures stand than they must. Only by that much can they drift."""
    count, total_m = 1e-9, 0.0
    for point in outline:
        if point[SIDE] == side and point[Z] < BODY_M:
            count, total_m = count + 1, total_m + abs(point[LEFT])
    return min(max(total_m / count - TIGHT_M, 0.0), MOST_ROOM_M)


@fast_kernel
def _step_chance(paired: bool, step_m: float) -> float:
    return step_m / (step_m + (STEPS_EVERY_M if paired else LONE_STEPS_EVERY_M))


@fast_kernel
def _is_new(match: Match, side: int) -> bool:
    return match.known[side] < NEW_BELOW and match.points[side] >= NEW_POINTS


@fast_kernel
def _kept_and_stepped(
    gaussian: Gaussian, row: Row, value: float, sigma_m: float, step_chance: float
) -> tuple[float, float]:
    """The likelihood of a match if the surface has kept its offset, and if it has stepped to another."""
    mean, variance = expect(gaussian, row)
    kept = (1 - step_chance) * density(value - mean, variance + sigma_m**2)
    return kept, step_chance * density(value - mean, variance + sigma_m**2 + STEP_M**2) + STRAY_DENSITY


@fast_kernel
def _weigh_by_side(hypotheses: Hypotheses, match: Match, side: int, step_chance: float) -> None:
    """A structure that is new, or goes its own way, says nothing of the track. Only its offset is noted."""
    row, left_m, sigma_m = sideways_row(match.past_m[side], side), match.shift[side], match.sigma[side]
    if _is_new(match, side):
        for one in hypotheses:
            measure_beside(one, row, left_m, BUILT_M, OFFSET + side, 0.0)
        return
    likelihoods, weights, total = np.empty((len(hypotheses), 2)), 1e-30, 1e-30
    for i, one in enumerate(hypotheses):
        kept, stepped = likelihoods[i, 0], likelihoods[i, 1] = _kept_and_stepped(one, row, left_m, sigma_m, step_chance)
        weights += one.weight * one.follows[WALL + side] * (kept + stepped)
        total += one.weight * one.follows[WALL + side] * (kept + stepped) ** 2
    for i, one in enumerate(hypotheses):
        follows, kept, stepped = one.follows[WALL + side], likelihoods[i, 0], likelihoods[i, 1]
        likelihood = follows * (kept + stepped) + (1 - follows) * LOOSE_FIT * total / weights
        measure_beside(one, row, left_m, sigma_m, OFFSET + side, follows * kept / likelihood)
        one.follows[WALL + side] = follows * (kept + stepped) / likelihood
        one.weight *= likelihood


@fast_kernel
def _measure_roof(height: Gaussian, match: Match, level: Level, step_chance: float) -> None:
    left = match.points[LEFT_SIDE] / (match.points[LEFT_SIDE] + match.points[RIGHT_SIDE])
    past_m = left * match.past_m[LEFT_SIDE] + (1 - left) * match.past_m[RIGHT_SIDE]
    row, z_m = (1.0, past_m, 0.0, 0.0, 0.0, 1.0), level.z_m + level.grade * past_m + match.shift[UP]
    if left * match.known[LEFT_SIDE] + (1 - left) * match.known[RIGHT_SIDE] < NEW_BELOW:
        measure_beside(height, row, z_m, BUILT_M, ROOF_LEVEL, 0.0)
    elif match.sigma[UP] < UNCLEAR_M:
        kept, stepped = _kept_and_stepped(height, row, z_m, match.sigma[UP], step_chance)
        measure_beside(height, row, z_m, match.sigma[UP], ROOF_LEVEL, kept / (kept + stepped))


@fast_kernel
def _learn(section: Section, outline: F64, match: Match, seen: tuple[bool, bool], range_m: float) -> None:
    section.turn_rad[0] = match.shift[TURN]
    weight = np.exp(range_m / MEMORY_M) / noise_at(range_m) ** 2
    for i in range(len(outline)):
        if seen[int(outline[i, SIDE])]:
            y, z = moved(outline, i, match.shift)
            learn_point(section, y, z, outline[i, ALONG_LEFT], outline[i, ALONG_Z], weight)
