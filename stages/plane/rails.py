"""Find our pair of rails near the sensor, with nothing known of the mount."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I64, Mask
from ..core.compiled import fast_kernel
from ..core.images import RangeImage
from .alignment import Alignment, lay_through
from .design_rules import SIDEWAYS
from .follow import ON_RAIL_M, follow_rails
from .mount import AHEAD_M, MOUNT_PLAY_M, Mount
from .rail_profile import HEAD_HALF_WIDTH_M, RAILS_REACH_M, fit_profile

# Strips across the track grow with range, as the gaps between the rings on the bed do.
STRIP_EDGES_M = np.concatenate([np.arange(2.0, 12.0), np.geomspace(12.0, RAILS_REACH_M, 15)])
STRIP_OF_QUARTER_METRE = np.searchsorted(STRIP_EDGES_M, np.arange(0.125, RAILS_REACH_M, 0.25)) - 1
CELL_M = 0.08  # a rail's head fits one
HALF_WIDTH_M = 9.6  # holds the rails of the tightest curve, until they leave the view
RIDGE_LOW_M, RIDGE_HIGH_M = 0.06, 0.32  # rails are 0.14 to 0.2 m tall, and ballast may bury their feet
RIDGE_SIGMA = (0.04, 0.03, 0.03)  # sideways, up and roll: a ridge's top is anywhere on the head
LEVEL_M, LEVEL_RAD = 0.04, 0.0015  # how far a rail leaves the plane of the pair, as cant and gradient change
GROOVE_M = 0.03  # the least depth of the slot for the flanges

# The search: the sensor is over its own track, looks along it to within 6°, and curves have radii over 55 m.
MAX_OFFSET_M, MAX_YAW_RAD, MAX_CURVATURE = 1.0, 0.1, 1 / 55
OVERHANG_M = 8.0  # a body is a chord of the curve, so its nose points outward by about this times the curvature
MAIN_LINE_CURVATURE = 1 / 200  # tighter curves are sought only if this search finds no clear pair
PIVOT_M = 16.0  # turning about the middle of the strips lets the search take coarse steps
BIN_M, HEADING_STEP_RAD, CURVATURE_STEP = 0.05, 0.005, 1e-3  # each step moves a rail by about its head's width
MIN_STRIPS = 6  # on each rail
PLAIN_STRIPS = 7.5  # kerbs, ruts and verges reach less
CLEAR_STRIPS = 11  # half of those that a sensor sees
CLEARER = 1.2  # a pair that much clearer still wins against a faint one, wherever the rails ran a frame ago
SAME_PAIR_M = 0.3  # at AHEAD_M, from one frame to the next
SCORE, OFFSET, YAW, CURVATURE = range(4)  # of a pair


class Rails(NamedTuple):
    strength: float = 0.0  # about the number of strips in which both stand out; 0 if there are none
    followed_m: float = 0.0


def find_rails(image: RangeImage, gauge_m: float, mount: Mount | None, line: Alignment, slope: float = 0.0) -> Rails:
    """Fit `line` to the rails. Until the mount is known, they are sought at about this `slope`."""
    slope, heading = (mount.slope, mount.heading) if mount else (slope, 0.0)
    low = _low_points(image.xyz.reshape(3, -1), image.valid.reshape(-1), slope, heading)
    ridges, grooves = _ridges_and_grooves(low, slope, STRIP_OF_QUARTER_METRE)
    half_spacing_m = gauge_m / 2 + HEAD_HALF_WIDTH_M
    rails = _fit_pair(low, ridges, grooves, half_spacing_m, mount, line)
    if rails.strength and mount and (strayed_m := abs(line.table[0, SIDEWAYS] - mount.left_m)) > MOUNT_PLAY_M:
        # In a turnout the straight road stays the clearer pair, long after the train has left it.
        others = _apart_from(line, half_spacing_m, ridges), _apart_from(line, half_spacing_m, grooves)
        rails = _fit_pair(low, *others, half_spacing_m, mount, line)
        if rails.strength < CLEAR_STRIPS or abs(line.table[0, SIDEWAYS] - mount.left_m) > strayed_m:
            rails = _fit_pair(low, ridges, grooves, half_spacing_m, mount, line)
    return rails


def _apart_from(line: Alignment, half_spacing_m: float, marks: F64) -> F64:
    beside = marks[:, 1] - np.interp(marks[:, 0], np.arange(len(line.table)), line.table[:, SIDEWAYS])
    return marks[np.abs(np.abs(beside) - half_spacing_m) > ON_RAIL_M]


def _fit_pair(
    low: F64, ridges: F64, grooves: F64, half_spacing_m: float, mount: Mount | None, line: Alignment
) -> Rails:
    marks, pair = ridges, _best_pair(ridges, half_spacing_m, mount, MAIN_LINE_CURVATURE)
    if pair[SCORE] < CLEAR_STRIPS:  # flush with the floor, a rail shows only by the groove along its inner face
        marks = np.vstack([ridges, grooves])
        pair = _best_pair(marks, half_spacing_m - HEAD_HALF_WIDTH_M / 2, mount, MAX_CURVATURE)
    if pair[SCORE] < MIN_STRIPS / 2 or not (followed_m := _fit_ridges(marks, pair, half_spacing_m, line)):
        return Rails()
    fit_profile(line, low, half_spacing_m, followed_m)
    return Rails(float(pair[SCORE]), followed_m)


def _best_pair(marks: F64, half_spacing_m: float, mount: Mount | None, curvature: float) -> F64:
    """Of the two pairs over a switch, prefer the one that is under the sensor, and then the one of the last frame."""
    centre_m, play_m = (mount.left_m, MOUNT_PLAY_M) if mount else (0.0, MAX_OFFSET_M)
    yaw, overhang_m = (mount.heading, 0.0) if mount else (0.0, OVERHANG_M)
    pairs = _vote_for_pairs(marks, half_spacing_m, centre_m - play_m, centre_m + play_m, curvature, yaw, overhang_m)
    if mount:
        ahead_m = pairs[:, OFFSET] + AHEAD_M * (pairs[:, YAW] + AHEAD_M * pairs[:, CURVATURE] / 2)
        likely = 0.5 + np.exp(-(((ahead_m - mount.ahead_left_m) / SAME_PAIR_M) ** 2))
    else:
        likely = np.exp(-((pairs[:, OFFSET:] / (MAX_OFFSET_M, MAX_YAW_RAD, MAX_CURVATURE)) ** 2).sum(axis=1) / 2)
    likeliest, clearest = pairs[np.argmax(pairs[:, SCORE] * likely)], pairs[np.argmax(pairs[:, SCORE])]
    only_by_prior = mount and likeliest[SCORE] < CLEAR_STRIPS < clearest[SCORE] / CLEARER
    return clearest if only_by_prior else likeliest


def _fit_ridges(ridges: F64, pair: F64, half_spacing_m: float, line: Alignment) -> float:
    """Lay the line on the pair's ridges. Returns how far they go; 0 unless they form two smooth, level rails."""
    ridges = ridges[np.argsort(ridges[:, 0])]
    x, y, z = ridges.T
    beside = y - (pair[OFFSET] + pair[YAW] * x + pair[CURVATURE] * x * x / 2)
    ours = np.abs(np.abs(beside) - half_spacing_m) < ON_RAIL_M
    plane = np.column_stack([np.ones(len(x)), x, np.sign(beside) * half_spacing_m])
    height, weight = _robust_plane(plane[ours], z[ours])
    if min(np.count_nonzero((weight > 0.25) & (side * beside[ours] > 0)) for side in (1, -1)) < MIN_STRIPS:
        return 0.0
    if not (-5.0 < height[0] < -0.3 and abs(height[1]) < 0.2 and abs(height[2]) < 0.2):
        return 0.0
    ridges = ridges[np.abs(z - plane @ height) < LEVEL_M + LEVEL_RAD * x]
    strips = STRIP_OF_QUARTER_METRE[(4 * ridges[:, 0]).astype(int)]
    found = follow_rails(ridges, strips, pair[OFFSET:], half_spacing_m - HEAD_HALF_WIDTH_M / 2)
    (side, centre), (x, _, z) = found[found[:, 0] != 0].T, ridges[found[:, 0] != 0].T
    value = np.column_stack([centre, z - height[2] * side * half_spacing_m, np.full(len(x), height[2])])
    lay_through(line, x.copy(), value, np.tile(RIDGE_SIGMA, (len(x), 1)))
    return float(x[-1]) if len(x) >= MIN_STRIPS else 0.0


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
def _ridges_and_grooves(low: F64, slope: float, strip_of: I64) -> tuple[F64, F64]:
    """In each strip, the tops of what is narrow and stands a rail's height above both its sides; and of slots."""
    strips, cells = strip_of[-1] + 1, int(2 * HALF_WIDTH_M / CELL_M) + 1
    top, bottom = np.full((strips, cells), -np.inf), np.full((strips, cells), np.inf)
    highest, lowest = np.zeros((strips, cells), np.int64), np.zeros((strips, cells), np.int64)
    for i in range(len(low)):
        strip, cell = np.uint64(strip_of[np.uint32(low[i, 0] * 4)]), np.uint32((low[i, 1] + HALF_WIDTH_M) / CELL_M)
        height = low[i, 2] - slope * low[i, 0]
        if height < bottom[strip, cell]:
            bottom[strip, cell], lowest[strip, cell] = height, i
        if height > top[strip, cell]:
            top[strip, cell], highest[strip, cell] = height, i
    found, counts = np.empty((2, strips * cells, 3)), np.zeros(2, np.int64)
    for strip in range(strips):
        for cell in range(5, cells - 5):
            height, depth = top[strip, cell], bottom[strip, cell]
            if height < depth:
                continue
            banks = max(top[strip, cell + 1], top[strip, cell + 2]), max(top[strip, cell - 1], top[strip, cell - 2])
            # A check rail two cells away is as high as the rail, and a fastening is not.
            is_ridge = height > max(top[strip, cell - 1], top[strip, cell + 1], max(banks) - RIDGE_LOW_M)
            is_slot = min(banks) - depth > GROOVE_M and abs(banks[0] - banks[1]) < GROOVE_M
            if not (is_ridge or is_slot):
                continue
            left, right = _foot(top, bottom, strip, cell, 1), _foot(top, bottom, strip, cell, -1)
            if is_ridge and RIDGE_LOW_M < height - max(left, right) < RIDGE_HIGH_M:
                kind, i, lift = 0, highest[strip, cell], 0.0
            elif is_slot and depth < min(left, right):
                kind, i, lift = 1, lowest[strip, cell], min(banks) - depth
            else:
                continue
            found[kind, counts[kind], 0], found[kind, counts[kind], 1] = low[i, 0], low[i, 1]
            found[kind, counts[kind], 2] = low[i, 2] + lift
            counts[kind] += 1
    return found[0, : counts[0]], found[1, : counts[1]]


@fast_kernel
def _foot(top: F64, bottom: F64, strip: int, cell: int, side: int) -> float:
    """The lowest return beside a cell. One far under the others is a mirror image in water, and is passed over."""
    deepest = ground = np.inf
    for beside in range(cell + side, cell + 6 * side, side):
        deepest = min(deepest, bottom[strip, beside])
        for height in (bottom[strip, beside], top[strip, beside]):
            if top[strip, cell] - RIDGE_HIGH_M < height < top[strip, cell] - RIDGE_LOW_M:
                ground = min(ground, height)
    return ground if ground < np.inf else deepest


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
