"""Find our pair of rails near the sensor, with nothing known of the mount."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I64, Mask
from ..core.compiled import fast_kernel
from ..core.images import RangeImage
from .alignment import HEADING, Alignment, across, lay_through
from .design_rules import SIDEWAYS
from .follow import ON_RAIL_M, follow_rails
from .mount import AHEAD_M, MOUNT_PLAY_M, Mount
from .rail_profile import HEAD_DEPTH_M, HEAD_HALF_WIDTH_M, RAILS_REACH_M, fit_profile
from .ridges import HALF_WIDTH_M, STRIP_EDGES_M, STRIP_OF_QUARTER_METRE, ridges_and_grooves

RIDGE_SIGMA = (0.04, 0.03, 0.03)  # sideways, up and roll: a ridge's top is anywhere on the head
LEVEL_M, LEVEL_RAD = 0.04, 0.0015  # how far a rail leaves the plane of the pair, as cant and gradient change

# The search: the sensor is over its own track, looks along it to within 6°, and curves have radii over 55 m.
MAX_OFFSET_M, MAX_YAW_RAD, MAX_CURVATURE = 1.0, 0.1, 1 / 55
CORNER_CURVATURE = 1 / 22  # of a tramway, which is sought only once the line has begun to curve
OVERHANG_M = 8.0  # a body is a chord of the curve, so its nose points outward by about this times the curvature
MAIN_LINE_CURVATURE = 1 / 200  # tighter curves are sought only in one, or if this search finds no clear pair
PIVOT_M = 16.0  # turning about the middle of the strips lets the search take coarse steps
BIN_M, HEADING_STEP_RAD, CURVATURE_STEP = 0.05, 0.005, 1e-3  # each step moves a rail by about its head's width
MIN_STRIPS = 6  # on each rail, and beyond chance if they are to be plain; the best of all pairs in grass has 5
SHOWN_SHARE, FEWEST_STRIPS = 0.75, 4  # where few rings meet the bed
PLAIN_STRIPS = 7.5  # kerbs, ruts and verges reach less
LIKELY_MARKS, SURE_MARKS = 0.8, 1.25  # in a strip, on both rails together: to fit the line, and to rely on it
CLEAR_STRIPS = 11  # half of those that a sensor sees
CLEARER = 1.2  # a pair that much clearer still wins against a faint one, wherever the rails ran a frame ago
SAME_PAIR_M = 0.3  # at AHEAD_M, from one frame to the next
SWING_M = 0.4  # of the nose in the tightest curve; the view at AHEAD_M swings by about four times that
SCORE, OFFSET, YAW, CURVATURE = range(4)  # of a pair


class Rails(NamedTuple):
    strength: float = 0.0  # about the number of strips in which both stand out; 0 if there are none
    followed_m: float = 0.0
    plain: bool = False  # they show too well to be kerbs, ruts or grass


def find_rails(
    image: RangeImage, gauge_m: float, mount: Mount | None, line: Alignment, slope: float = 0.0, heading: float = 0.0
) -> Rails:
    """Fit `line` to the rails. Until the mount is known, they are sought at about this `slope` and `heading`."""
    slope, heading = (mount.slope, mount.heading) if mount else (slope, heading)
    low = _low_points(image.xyz.reshape(3, -1), image.valid.reshape(-1), slope, heading)
    ridges, grooves = ridges_and_grooves(low, slope, STRIP_OF_QUARTER_METRE)
    half_spacing_m = gauge_m / 2 + HEAD_HALF_WIDTH_M
    rails = _fit_pair(low, ridges, grooves, half_spacing_m, mount, heading, line)
    if rails.strength and not mount:
        level = ridges[np.abs(across(line.table, ridges)[:, 1]) < LEVEL_M + LEVEL_RAD * ridges[:, 0]]
        if (pair := _straight_road(level, half_spacing_m, line)) is not None:
            rails = _lay_straight(low, level[_is_on(level, pair, half_spacing_m)], pair, half_spacing_m, line, rails)
    if rails.strength and mount and (strayed_m := abs(line.table[0, SIDEWAYS] - mount.left_m)) > MOUNT_PLAY_M:
        # In a turnout the straight road stays the clearer pair, long after the train has left it.
        others = _apart_from(line, half_spacing_m, ridges), _apart_from(line, half_spacing_m, grooves)
        rails = _fit_pair(low, *others, half_spacing_m, mount, heading, line)
        if rails.strength < CLEAR_STRIPS or abs(line.table[0, SIDEWAYS] - mount.left_m) > strayed_m:
            rails = _fit_pair(low, ridges, grooves, half_spacing_m, mount, heading, line)
    return rails


def _straight_road(ridges: F64, half_spacing_m: float, line: Alignment) -> F64 | None:
    """If the line is a switch's diverging route: the straight pair that it leaves, which weeds may make the fainter."""
    least_m, most_m = line.table[0, SIDEWAYS] + np.array([-MOUNT_PLAY_M, MOUNT_PLAY_M])
    apart = _apart_from(line, half_spacing_m, ridges)  # they count twice, as only they show its course
    marks, yaw = np.vstack([ridges, apart]), line.table[0, HEADING]
    pairs = _vote_for_pairs(marks, half_spacing_m, least_m, most_m, 0.0, yaw, 0.0)
    pair = pairs[np.argmax(pairs[:, SCORE])]
    own = apart[_is_on(apart, pair, half_spacing_m)]
    parted = np.abs(across(line.table, own)[:, 0] - _beside_m(own, pair)) > MOUNT_PLAY_M  # else a check rail
    return pair if pair[SCORE] >= PLAIN_STRIPS and parted.sum() >= MIN_STRIPS else None


def _lay_straight(low: F64, marks: F64, pair: F64, half_spacing_m: float, line: Alignment, rails: Rails) -> Rails:
    """Move the line from the diverging `rails` onto the straight pair, which needs no following."""
    x, _, z = marks.T
    terms = np.column_stack([np.ones(len(x)), x, np.sign(_beside_m(marks, pair)) * half_spacing_m])
    height, _ = _robust_plane(terms, z.copy())
    value = np.column_stack([pair[OFFSET] + pair[YAW] * x, height[0] + height[1] * x, np.full(len(x), height[2])])
    lay_through(line, x.copy(), value, np.tile(RIDGE_SIGMA, (len(x), 1)))
    fit_profile(line, low, half_spacing_m, float(x.max()))
    return rails._replace(followed_m=float(x.max()))


def _is_on(marks: F64, pair: F64, half_spacing_m: float) -> Mask:
    return np.abs(np.abs(_beside_m(marks, pair)) - half_spacing_m) < ON_RAIL_M


def _beside_m(marks: F64, pair: F64) -> F64:
    x, y, _ = marks.T
    return y - (pair[OFFSET] + pair[YAW] * x + pair[CURVATURE] * x * x / 2)


def _apart_from(line: Alignment, half_spacing_m: float, marks: F64) -> F64:
    beside = marks[:, 1] - np.interp(marks[:, 0], np.arange(len(line.table)), line.table[:, SIDEWAYS])
    return marks[np.abs(np.abs(beside) - half_spacing_m) > ON_RAIL_M]


def _fit_pair(
    low: F64, ridges: F64, grooves: F64, half_spacing_m: float, mount: Mount | None, heading: float, line: Alignment
) -> Rails:
    tightest = MAX_CURVATURE + min(mount.curvature if mount else 0.0, CORNER_CURVATURE - MAX_CURVATURE)
    curvature = tightest if _tightness(mount) else MAIN_LINE_CURVATURE
    marks, pair = ridges, _best_pair(ridges, half_spacing_m, mount, heading, curvature)
    if pair[SCORE] < CLEAR_STRIPS:  # flush with the floor, a rail shows only by the groove along its inner face
        marks = np.vstack([ridges, grooves])
        pair = _best_pair(marks, half_spacing_m - HEAD_HALF_WIDTH_M / 2, mount, heading, tightest)
    return _lay_on(low, marks, pair, half_spacing_m, line) or Rails()


def _lay_on(low: F64, marks: F64, pair: F64, half_spacing_m: float, line: Alignment) -> Rails | None:
    strips = np.count_nonzero(np.bincount(STRIP_OF_QUARTER_METRE[(4 * low[::4, 0]).astype(int)]))
    needed = min(max(SHOWN_SHARE * strips, FEWEST_STRIPS), MIN_STRIPS)
    if pair[SCORE] < needed / 2 or not (followed_m := _fit_ridges(marks, pair, half_spacing_m, needed, line)):
        return None
    fit_profile(line, low, half_spacing_m, followed_m)
    left_m, up_m = across(line.table, marks).T
    level = np.abs(up_m + HEAD_DEPTH_M / 2) < LEVEL_M + LEVEL_RAD * marks[:, 0]
    off_rail = np.abs(left_m[level] - np.array([[half_spacing_m], [-half_spacing_m]])) / ON_RAIL_M
    # A band four times as wide, beside each rail, shows how many marks chance puts on it.
    beyond_chance = (off_rail < 1).sum(axis=1) - ((off_rail > 2) & (off_rail < 6)).sum(axis=1) / 4
    last = _last_strip(STRIP_OF_QUARTER_METRE[(4 * marks[level, 0][off_rail.min(axis=0) < 1]).astype(int)], SURE_MARKS)
    return Rails(
        float(pair[SCORE]), min(followed_m, float(STRIP_EDGES_M[last + 1])), bool(beyond_chance.min() >= needed)
    )


def _tightness(mount: Mount | None) -> float:
    """From 0 on a main line to 1 in the tightest curve, where the car's nose swings from one frame to the next."""
    beyond = mount.curvature - MAIN_LINE_CURVATURE if mount else 0.0
    return min(max(beyond / (MAX_CURVATURE - MAIN_LINE_CURVATURE), 0.0), 1.0)


def _best_pair(marks: F64, half_spacing_m: float, mount: Mount | None, yaw: float, curvature: float) -> F64:
    """Of the two pairs over a switch, prefer the one that is under the sensor, and then the one of the last frame."""
    swing_m = SWING_M * _tightness(mount)
    centre_m, play_m = (mount.left_m, MOUNT_PLAY_M + swing_m) if mount else (0.0, MAX_OFFSET_M)
    overhang_m = 0.0 if mount else OVERHANG_M
    pairs = _vote_for_pairs(marks, half_spacing_m, centre_m - play_m, centre_m + play_m, curvature, yaw, overhang_m)
    if mount:
        ahead_m = pairs[:, OFFSET] + AHEAD_M * (pairs[:, YAW] + AHEAD_M * pairs[:, CURVATURE] / 2)
        likely = 0.5 + np.exp(-(((ahead_m - mount.ahead_left_m) / (SAME_PAIR_M + 4 * swing_m)) ** 2))
    else:
        unusual = (pairs[:, OFFSET:] - (0.0, yaw, 0.0)) / (MAX_OFFSET_M, MAX_YAW_RAD, MAX_CURVATURE)
        likely = np.exp(-(unusual**2).sum(axis=1) / 2)
    likeliest, clearest = pairs[np.argmax(pairs[:, SCORE] * likely)], pairs[np.argmax(pairs[:, SCORE])]
    only_by_prior = mount and likeliest[SCORE] < CLEAR_STRIPS < clearest[SCORE] / CLEARER
    return clearest if only_by_prior else likeliest


def _fit_ridges(ridges: F64, pair: F64, half_spacing_m: float, needed: float, line: Alignment) -> float:
    """Lay the line on the pair's ridges. Returns how far they go; 0 unless they form two smooth, level rails."""
    ridges = ridges[np.argsort(ridges[:, 0])]
    (x, _, z), beside = ridges.T, _beside_m(ridges, pair)
    ours = _is_on(ridges, pair, half_spacing_m)
    plane = np.column_stack([np.ones(len(x)), x, np.sign(beside) * half_spacing_m])
    height, weight = _robust_plane(plane[ours], z[ours])
    if min(np.count_nonzero((weight > 0.25) & (side * beside[ours] > 0)) for side in (1, -1)) < needed:
        return 0.0
    if not (-5.0 < height[0] < -0.3 and abs(height[1]) < 0.2 and abs(height[2]) < 0.2):
        return 0.0
    ridges = ridges[np.abs(z - plane @ height) < LEVEL_M + LEVEL_RAD * x]
    strips = STRIP_OF_QUARTER_METRE[(4 * ridges[:, 0]).astype(int)]
    found = follow_rails(ridges, strips, pair[OFFSET:], half_spacing_m - HEAD_HALF_WIDTH_M / 2)
    on_rails = (found[:, 0] != 0) & (strips <= _last_strip(strips[found[:, 0] != 0], LIKELY_MARKS))
    (side, centre), (x, _, z) = found[on_rails].T, ridges[on_rails].T
    value = np.column_stack([centre, z - height[2] * side * half_spacing_m, np.full(len(x), height[2])])
    lay_through(line, x.copy(), value, np.tile(RIDGE_SIGMA, (len(x), 1)))
    return float(x[-1]) if len(x) >= needed else 0.0


def _last_strip(strips: I64, marks_a_strip: float) -> int:
    """Where the marks on the rails thin out. Farther on, whatever lies near the line would confirm it."""
    first = strips.min(initial=STRIP_OF_QUARTER_METRE[-1])
    return first + int(np.argmax(np.cumsum(np.bincount(strips - first, minlength=1) - marks_a_strip)))


@fast_kernel
def _robust_plane(terms: F64, z: F64) -> tuple[F64, F64]:
    """The height, slope and roll of the ridges; and each one's weight."""
    height, weight = np.zeros(3), np.ones(len(z))
    for scale_m in (0.1, 0.05, 0.03, 0.03):
        normal, pull = 1e-6 * np.eye(3), np.zeros(3)
        for i in range(len(z)):
            for a in range(3):
                pull[a] += weight[i] * terms[i, a] * z[i]
                for b in range(3):
                    normal[a, b] += weight[i] * terms[i, a] * terms[i, b]
        height[:] = np.linalg.solve(normal, pull)
        for i in range(len(z)):
            error_m = z[i] - (terms[i, 0] * height[0] + terms[i, 1] * height[1] + terms[i, 2] * height[2])
            weight[i] = 1 / (1 + (error_m / (scale_m + 0.001 * terms[i, 1])) ** 2) ** 2
    return height, weight


@fast_kernel
def _low_points(xyz: F32, valid: Mask, slope: float, heading: float) -> F64:
    is_low = np.empty(len(valid), np.bool_)
    near_m, bend = np.float32(MAX_OFFSET_M + 1.2), np.float32(MAX_CURVATURE / 2)
    spread, tilt = np.float32(MAX_YAW_RAD + abs(heading) + OVERHANG_M * MAX_CURVATURE), np.float32(slope)
    for i in range(len(valid)):  # apart from the copying, so that it compiles to vectors
        x, y, z = xyz[0, i], xyz[1, i], xyz[2, i]
        beside = abs(y) < min(near_m + x * (spread + x * bend), np.float32(HALF_WIDTH_M))
        is_low[i] = valid[i] & (x >= 2) & (x < np.float32(RAILS_REACH_M)) & (z - tilt * x < np.float32(-0.2)) & beside
    low, count = np.empty((is_low.sum(), 3)), np.uint64(0)
    for i in range(len(valid)):
        if is_low[i]:
            low[count, 0], low[count, 1], low[count, 2] = xyz[0, i], xyz[1, i], xyz[2, i]
            count += np.uint64(1)
    return low


@fast_kernel
def _vote_for_pairs(
    ridges: F64,
    half_spacing_m: float,
    least_m: float,
    most_m: float,
    most_curvature: float,
    about_yaw: float,
    overhang_m: float,
) -> F64:
    """The best pair in range for each heading and curvature: (score, offset, yaw, curvature)."""
    turns, bends = int(MAX_YAW_RAD / HEADING_STEP_RAD), int(most_curvature / CURVATURE_STEP)
    middle = int((MAX_OFFSET_M + half_spacing_m) / BIN_M) + 3
    votes, rail = np.empty(2 * middle + 1), np.zeros(2 * middle + 1)
    apart, share = int(half_spacing_m / BIN_M), half_spacing_m / BIN_M % 1
    lowest = max(middle + math.ceil(least_m / BIN_M), apart + 2)
    highest = min(middle + math.floor(most_m / BIN_M), 2 * middle - apart - 2)
    pairs = np.zeros(((2 * turns + 1) * (2 * bends + 1), 4))
    for index in range(len(pairs)):
        curvature = (index // (2 * turns + 1) - bends) * CURVATURE_STEP
        turn = (
            index % (2 * turns + 1) - turns + round((about_yaw + curvature * (PIVOT_M + overhang_m)) / HEADING_STEP_RAD)
        )
        yaw = turn * HEADING_STEP_RAD - curvature * PIVOT_M
        votes[:] = 0.0
        for i in range(len(ridges)):
            x = ridges[i, 0]
            at = (ridges[i, 1] - x * (yaw + curvature * x / 2)) / BIN_M + middle
            if 0 <= at < 2 * middle:
                votes[int(at)] += 1 - (at - int(at))
                votes[int(at) + 1] += at - int(at)
        for k in range(1, 2 * middle):
            rail[k] = votes[k] + 0.6 * (votes[k - 1] + votes[k + 1])
        best, best_at = 0.0, middle
        for k in range(lowest, highest + 1):
            left = (1 - share) * rail[k + apart] + share * rail[k + apart + 1]
            right = (1 - share) * rail[k - apart] + share * rail[k - apart - 1]
            if left * right > best:
                best, best_at = left * right, k
        pairs[index, SCORE], pairs[index, OFFSET] = np.sqrt(best), (best_at - middle) * BIN_M
        pairs[index, YAW], pairs[index, CURVATURE] = yaw, curvature
    return pairs
