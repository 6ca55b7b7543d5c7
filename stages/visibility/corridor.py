"""Looks up places beside the axis in the image of free ranges."""

import numpy as np

from ..core.arrays import F32, F64, I8
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD, PERSON_HEIGHT_M, PERSON_WIDTH_M, SHOWN_RAYS
from ..core.sightlines import Sightlines, aim, row_at
from .free_range import HIDDEN

FIRST_M = 4  # nearer than this, the envelope is wider than the view
# A person's outline, as samples from the head down. Rays under the lowest meet the rails.
HEIGHTS_M = PERSON_HEIGHT_M * np.array([0.94, 0.8, 0.6, 0.4, 0.2])
OUTLINE = np.array([[0, 1, 1, 0]] + [[1, 1, 1, 1]] * 4, np.bool_)
LANE_M = PERSON_WIDTH_M / 3
# A person shows if enough of the outline is in view to give SHOWN_RAYS. That share is kept between these two.
LEAST_SHARE = 0.1
SHOWN_SHARE = 0.3
# Silent patches that may be something black, in levels from the foot and in lanes: 1 m by 0.6 m, and a slim person.
HOLES = (3, 5), (5, 3)
NOSE_SLOPE = -0.05  # the vehicle's own parts below this slope narrow the view, and do not count as a cover
NO_RAY, PASSES, BLOCKED, SILENT = range(4)  # what one ray did
NOT_IN_VIEW, SHOWS, BEHIND_SOMETHING, IN_SILENCE = range(4)  # whether a person would show in one place


@fast_kernel
def survey(
    free_m: F32,
    near: F32,
    grid: Sightlines,
    frames: F64,
    sides_m: tuple[float, float],
    throw_m: F64,
    nose_m: float,
    in_view_m: int,
) -> I8:
    """By metre and lane: whether a person would show there. It ends at the first place behind something.

    Up to `in_view_m`, a high or narrow sensor need not have the envelope in view.
    """
    lanes = max(int((sides_m[0] + sides_m[1]) / LANE_M), HOLES[0][1])
    samples = np.empty((len(HEIGHTS_M), lanes), np.int8)
    places = np.full((len(frames), lanes - OUTLINE.shape[1] + 1), NOT_IN_VIEW, np.int8)
    for at in range(max(FIRST_M, int(nose_m) + 2), len(frames)):
        edges_m = sides_m[0] + throw_m[at], -sides_m[1] - throw_m[at]
        rays, passing = _sample(free_m, near, grid, frames[at], edges_m, at > in_view_m, samples)
        if rays or at > in_view_m:
            places[at] = SHOWS
        if passing < samples.size:
            needed = SHOWN_RAYS * (at * grid.step_rad) ** 2 / (PERSON_WIDTH_M * PERSON_HEIGHT_M)
            _mark_hiding_places(samples, min(max(needed, LEAST_SHARE), SHOWN_SHARE), at > in_view_m, places[at])
            if (places[at] == BEHIND_SOMETHING).any():
                return places[: at + 1]
    return places


@fast_kernel
def first_hiding_place(places: I8) -> tuple[int, bool]:
    """The last metre up to which a person would show anywhere in the envelope; and whether silence ends it."""
    seen_m = 0
    for at in range(len(places)):
        worst = places[at].max()
        if worst > SHOWS:
            return seen_m, worst == IN_SILENCE
        if worst == SHOWS:
            seen_m = at
    return seen_m, False


@fast_kernel
def _sample(
    free_m: F32,
    near: F32,
    grid: Sightlines,
    frame: F64,
    edges_m: tuple[float, float],
    must_be_in_view: bool,
    samples: I8,
) -> tuple[int, int]:
    """What the ray through each height and lane of one cross-section did; and how many there are, and pass."""
    row_of_slope, slope_of_row, offset_rad, step_rad = grid[:4]
    columns, lanes, rays, passing = free_m.shape[1], samples.shape[1], 0, 0
    foot, head = aim(frame, 0.0, 0.0)[0], aim(frame, 0.0, PERSON_HEIGHT_M)[0]
    for level in range(len(HEIGHTS_M)):
        right_slope, right_rad, right_m = aim(frame, edges_m[1], HEIGHTS_M[level])
        left_slope, left_rad, left_m = aim(frame, edges_m[0], HEIGHTS_M[level])
        for lane in range(lanes):
            samples[level, lane], t = NO_RAY, (lane + 0.5) / lanes
            row = row_at(row_of_slope, right_slope + t * (left_slope - right_slope))
            if row < 0 or not foot < slope_of_row[row] - (t - 0.5) * (left_slope - right_slope) < head:
                continue  # no ring passes through a person here
            place = columns / 2 - (right_rad + t * (left_rad - right_rad) - offset_rad[row]) / step_rad
            if not 1 <= place < columns - 1:
                continue
            column = int(place)
            if np.isnan(free_m[row, column]):  # some rings fire on every second column
                column += 1 if place - column > 0.5 else -1
            hidden = free_m[row, column] == HIDDEN
            if not np.isnan(free_m[row, column]) and (must_be_in_view or not hidden or slope_of_row[row] > NOSE_SLOPE):
                passes = free_m[row, column] > min(right_m, left_m) - PERSON_WIDTH_M
                samples[level, lane] = PASSES if passes else BLOCKED if near[row, column] or hidden else SILENT
                rays, passing = rays + 1, passing + passes
    return rays, passing


@fast_kernel
def _mark_hiding_places(samples: I8, needed_share: float, must_be_in_view: bool, places: I8) -> None:
    """The lanes of one cross-section in which a person or a black object could stand unseen."""
    levels, lanes = samples.shape
    for lane in range(len(places)):
        total = passing = silent = 0
        for level in range(levels):
            for k in range(OUTLINE.shape[1]):
                sample = samples[level, lane + k] if OUTLINE[level, k] else NO_RAY
                total += sample != NO_RAY
                passing += sample == PASSES
                silent += sample == SILENT
        if passing < needed_share * total or (total == 0 and must_be_in_view):
            places[lane] = IN_SILENCE if 2 * silent > total - passing or total == 0 else BEHIND_SOMETHING
    for tall, wide in HOLES:
        for lane in range(lanes - wide + 1):
            silent = 0
            for level in range(levels - tall, levels):
                for k in range(wide):
                    silent += samples[level, lane + k] == SILENT
            place = min(lane, len(places) - 1)
            if silent >= tall * wide - 1 and places[place] != BEHIND_SOMETHING:
                places[place] = IN_SILENCE


@fast_kernel
def rays_through(
    free_m: F32,
    grid: Sightlines,
    frame: F64,
    outline: tuple[float, float, float, float],
    slack_m: float,
    behind_m: float,
) -> int:
    """The fewer of the rings and the columns that pass an outline (right, left, bottom, top) by `behind_m`.

    0 if it is partly hidden, or would be if it stood up to `slack_m` aside.
    """
    _, slope_of_row, offset_rad, step_rad = grid[:4]
    right_m, left_m, bottom_m, top_m = outline
    middle_m = (right_m + left_m) / 2
    (low, _, range_m), (high, _, _) = aim(frame, middle_m, bottom_m), aim(frame, middle_m, top_m)
    right_rad = aim(frame, right_m - slack_m, (bottom_m + top_m) / 2)[1]
    left_rad = aim(frame, left_m + slack_m, (bottom_m + top_m) / 2)[1]
    if slope_of_row[-1] - low > SHOWN_SHARE * (high - low):  # it lies under the lowest ring
        return 0
    columns = free_m.shape[1]
    rings = rays = passing = 0
    for row in range(len(slope_of_row)):
        if low - 2 * BEAM_SIGMA_RAD <= slope_of_row[row] <= high + 2 * BEAM_SIGMA_RAD:
            first = int(columns / 2 - (left_rad - offset_rad[row]) / step_rad - 0.5)
            last = int(columns / 2 - (right_rad - offset_rad[row]) / step_rad + 0.5)
            if first < 0 or last >= columns:
                return 0
            rings += 1
            for column in range(first, last + 1):
                rays += not np.isnan(free_m[row, column])
                passing += free_m[row, column] > range_m + behind_m
    if passing <= (1 - SHOWN_SHARE) * rays:
        return 0
    return min(rings, int((left_m - right_m) / range_m / step_rad) + 1, passing)
