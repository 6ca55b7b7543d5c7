"""What two frames have to say against each possible speed.

A wrong speed puts one frame's faces into space that the other frame saw through. The cost counts those refuted
faces, and not the matches. So a repeating lining prefers none of its aliases, and a bare tube no speed at all.

A rosette's picture is too sparse to show free space. But it never repeats, so there the matches can be counted.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..core.arrays import F32, F64, I32, Records
from ..core.compiled import fast_kernel
from ..core.sightlines import Sightlines, row_at
from .faces import apart, carried
from .pose import inverse
from .zones import BANDS, ZONES

STEP_MPS = 0.5  # 5 cm a frame, half of CLEARANCE_M
SPEEDS_MPS = np.arange(-25.0, 55.0, STEP_MPS).astype(np.float32)  # from fast reversing to 200 km/h
CLEARANCE_M = 0.1  # a face is refuted when the rays passed this far beyond it
SMEAR_M = 0.1  # and this much more in a smeared picture, where the time at which a face is scanned changes
ZONE_COST = 4.0  # the most that one zone adds to a speed's cost, in refuted returns
SAME_PLACE_M = 0.3  # in the cross-section, for two faces to match; the pose's error adds
SAME_PLACE_RAD = 0.003
MATCH_M = 0.12  # along the track
MATCH_RAD = 0.002
SAME_STROKE_S = 0.015  # returns at the same moment of two frames may be one stroke's, which shows no travel
LEAST_APART_S = 0.04  # returns that are closer in time give too noisy a speed
BACKGROUND_STEPS = 21  # speeds over which the matches by chance are averaged
# In a repeating lining, a speed's aliases match too.
IN_VIEW_M = 5.0  # a run this long leaves only half as many ribs in view of both frames, which is made up for
RIVAL_SHARE = 0.8  # a peak that reaches this share of the highest costs nothing
NOTHING = np.float32(np.inf)


class Scan(NamedTuple):
    """What is kept of one frame."""

    faces: Records
    samples: Records  # single returns of faces
    near: F32 | None  # None for a rosette
    lines: Sightlines
    deskewed_mps: float  # the speed by which its returns were moved to the middle of the frame
    is_smeared: bool  # it is a scanner's, and was not deskewed


def costs_of_speeds(before: Scan, now: Scan, pose: F64, guess_m: float, dt_s: float, bands: I32) -> F64:
    """For each of SPEEDS_MPS. `pose` (4, 4) takes the later frame into the earlier, if the train ran `guess_m`."""
    later = carried(now.samples, pose)
    if before.near is None or now.near is None:
        found = _matches(later, now.deskewed_mps, before.samples, before.deskewed_mps, guess_m, dt_s, bands)
        peaks = np.maximum(found - uniform_filter1d(found, BACKGROUND_STEPS), 0)
        peaks[1:] /= np.maximum(peaks[1:].max(axis=1, keepdims=True) / (2 * ZONE_COST), 1)
        heights = peaks.sum(axis=0) * (1 + np.abs(SPEEDS_MPS) * dt_s / IN_VIEW_M)
        return np.maximum(heights.max() - heights / RIVAL_SHARE, 0)
    refuted = np.zeros((ZONES, len(SPEEDS_MPS)), np.float32)
    runs_m = SPEEDS_MPS * np.float32(dt_s) - np.float32(guess_m)
    clearance_m = max(CLEARANCE_M, (CLEARANCE_M + STEP_MPS * dt_s) / 2) + SMEAR_M * now.is_smeared
    earlier = carried(before.samples, inverse(pose))
    _refute(later, runs_m, _free_space(before.near), before.lines, clearance_m, refuted)
    _refute(earlier, -runs_m, _free_space(now.near), now.lines, clearance_m, refuted)
    return _weigh(refuted, bands)


@fast_kernel
def _free_space(near: F32) -> F32:
    """At each cell's left edge, the least range over three rows and four columns; 0 if there is none.

    Anything may hide between rays, and the turn between two frames is known only to about a column.
    """
    rows, columns = near.shape
    free_m = np.zeros_like(near)
    least_m = np.empty(columns, np.float32)
    for row in range(1, rows - 1):
        for c in range(columns):
            range_m = NOTHING
            for r in (row - 1, row, row + 1):
                range_m = min(range_m, near[r, c] if near[r, c] > 0 else NOTHING)
            least_m[c] = range_m
        for c in range(columns - 3):
            range_m = min(least_m[c], least_m[c + 1], least_m[c + 2], least_m[c + 3])
            free_m[row, c + 2] = range_m if range_m < NOTHING else np.float32(0)
    return free_m


@fast_kernel
def _refute(samples: Records, runs_m: F32, free_m: F32, lines: Sightlines, clearance_m: float, refuted: F32) -> None:
    """By zone, count the returns that lie in free space when they are moved along the track by each of `runs_m`."""
    f32 = np.float32  # so that the first loop runs on wide vectors
    slopes = np.empty_like(runs_m)
    columns = np.empty_like(runs_m)
    ranges_m = np.empty_like(runs_m)
    for sample in samples:
        for k in range(len(runs_m)):
            x = max(f32(sample.x) + runs_m[k] * f32(sample.dx), f32(0.1))
            y = f32(sample.y) + runs_m[k] * f32(sample.dy)
            z = f32(sample.z) + runs_m[k] * f32(sample.dz)
            azimuth_rad = y * (f32(15) * x * x + f32(4) * y * y) / (x * (f32(15) * x * x + f32(9) * y * y))  # by Padé
            slopes[k] = z / np.sqrt(x * x + y * y)
            columns[k] = f32(free_m.shape[1] / 2) - azimuth_rad / f32(lines.step_rad)
            ranges_m[k] = np.sqrt(x * x + y * y + z * z) + f32(clearance_m)
        for k in range(len(runs_m)):
            row = row_at(lines.row_of_slope, slopes[k])
            if 0 < row < len(free_m) - 1 and 0 <= columns[k] < free_m.shape[1] - 1:
                refuted[sample.zone, k] += _between_rays(free_m, lines, row, slopes[k], columns[k]) > ranges_m[k]


@fast_kernel
def _between_rays(free_m: F32, lines: Sightlines, row: int, slope: float, column: float) -> float:
    """Interpolated. By the nearest ray, rough ground would refute every speed but 0, which alone lands on a ray."""
    slopes = lines.slope_of_row
    upper = np.uint32(row - (slope > slopes[row]))
    lower = np.uint32(upper + 1)
    down = (slopes[upper] - slope) / (slopes[upper] - slopes[lower])
    left, right = np.uint32(column), np.uint32(column + 1)
    across = column - left
    above_m = free_m[upper, left] + across * (free_m[upper, right] - free_m[upper, left])
    below_m = free_m[lower, left] + across * (free_m[lower, right] - free_m[lower, left])
    return above_m + down * (below_m - above_m)


@fast_kernel
def _weigh(refuted: F32, bands: I32) -> F64:
    """A whole band beside the track weighs as one zone, so that a passing train cannot outvote the surroundings."""
    speeds = refuted.shape[1]
    against = np.zeros((BANDS, speeds))
    for zone in range(ZONES):
        if refuted[zone].sum():
            least = refuted[zone].min()
            chance = least + 1 + math.sqrt(least)  # edges, dust and leaves refute every speed now and then
            for k in range(speeds):
                against[bands[zone], k] += min(max(refuted[zone, k] - chance, 0), ZONE_COST)
    costs = against[0]
    for band in range(1, BANDS):
        least = against[band].min()
        for k in range(speeds):
            costs[k] += min(against[band, k] - least, ZONE_COST)
    return costs


@fast_kernel
def _matches(
    faces: Records, deskewed_mps: float, earlier: Records, earlier_mps: float, guess_m: float, dt_s: float, bands: I32
) -> F64:
    """(bands, speeds): how many returns each speed lays onto an earlier one."""
    found = np.zeros((BANDS, len(SPEEDS_MPS)))
    for face in faces:
        fits = np.zeros(len(SPEEDS_MPS))
        for other in earlier:
            beyond_m, left_m, up_m = apart(face, other)
            run_m = guess_m + beyond_m + deskewed_mps * face.time_s - earlier_mps * other.time_s
            apart_s = dt_s + face.time_s - other.time_s
            is_in_line = max(abs(left_m), abs(up_m) / 2) < SAME_PLACE_M + SAME_PLACE_RAD * face.x
            if is_in_line and apart_s > LEAST_APART_S and abs(apart_s - dt_s) > SAME_STROKE_S:
                step = (run_m / apart_s - SPEEDS_MPS[0]) / STEP_MPS
                within = (MATCH_M + MATCH_RAD * face.x) / apart_s / STEP_MPS + 0.5
                for k in range(max(int(step - within), 0), min(int(step + within) + 1, len(fits))):
                    fits[k] = max(fits[k], 1 - ((k - step) / within) ** 2)
        for k in range(len(fits)):
            found[bands[face.zone], k] += fits[k]
    return found
