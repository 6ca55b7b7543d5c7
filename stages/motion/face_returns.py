"""Which returns lie on a face: a surface that looks back along the track.

A wall, rail or cable that runs along the track looks the same from everywhere, so its returns travel with the sensor.
Each of them has a neighbour that is nearer. A return from a bracket, rib, mast, sign or bush has none.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, I32, Records
from ..core.axis import ALONG, X, Y, Z
from ..core.compiled import fast_kernel
from ..core.sightlines import Sightlines

NEAREST_M = 2.0  # anything nearer may be the vehicle itself
FARTHEST_M = 250.0
SPACING_M = 0.07  # returns that lie closer together than this are thinned out
MOST_PROBES = 3000  # and so are any more than this
LEAD_M = 0.4  # a neighbour is taken so far aside that on a wall it would be this much nearer,
LEAST_ASIDE_M = 0.06  # but at least this far aside
WIDEST_GAP_RAD = math.radians(1.5)  # between rings, or between the strokes of a scanner
LEVEL_M = 0.09  # two returns of one face differ by up to this along the track,
SLANT = 0.5  # and by this much more for each metre between them

PROBE = np.dtype(
    [
        ("row", "i4"),
        ("column", "i4"),
        ("metre", "i4"),  # along the track
        ("aside_m", "f4"),  # how far away its neighbours are taken, at most
        ("level_upright", "i4"),  # counts of its neighbours: level ones above and below,
        ("level_beside", "i4"),  # level ones to the left and right,
        ("farther_beside", "i4"),  # and farther ones there
    ]
)


class Picture(NamedTuple):
    """What is searched for faces."""

    xyz: F32
    near: F32
    far: F32
    time_s: F32  # of each return, from the middle of the frame; empty if that is unknown
    smear_mps: float  # by up to this speed, two returns of one face differ for the time between them
    track_points: F32
    ahead: F32  # (n, 3): the direction of the track at each metre
    lines: Sightlines


@fast_kernel
def face_returns(picture: Picture) -> Records:
    """Those with no nearer neighbour, and with a level one above or below. A pole's may be alone in its row."""
    probes = _probes(_candidates(picture.xyz[X], picture.lines), picture)
    for down, across in ((1, 0), (0, -1), (0, 1), (-1, 0)):
        probes = _without_nearer(probes, down, across, picture)
    count = 0
    for probe in probes:
        probes[count] = probe
        count += probe.level_upright > 0 and (probe.level_beside > 0 or probe.farther_beside == 2)
    return probes[:count]


@fast_kernel
def _candidates(near: F32, lines: Sightlines) -> I32:
    """Flat indices, from a sieve with no branches. It drops most returns of walls and ground, and thins the rest."""
    rows, columns = near.shape
    rays = np.empty(near.size, np.int32)
    keep = np.empty(columns - 4, np.bool_)
    spacing_m = SPACING_M if lines.has_rings else SPACING_M / 2  # most cells of a grid may be empty
    count = 0
    for row in range(1, rows - 2):
        row_rad = (lines.slope_of_row[row - 1] - lines.slope_of_row[row + 1]) / 2
        share_per_m2 = np.float32(row_rad * lines.step_rad / spacing_m**2)
        for k in range(columns - 4):
            own_m = near[row, k + 2]
            limit_m = own_m * np.float32(1 - max(row_rad, 2 * lines.step_rad)) - np.float32(LEVEL_M)
            has_nearer = False
            for other_m in (near[row - 1, k + 2], near[row + 1, k + 2], near[row, k], near[row, k + 4]):
                has_nearer |= (other_m > 0) & (other_m < limit_m)
            lot = np.float32(np.int32(193 * k + 146 * row) & 255) / np.float32(256)  # spread evenly over the image
            keep[k] = (lot < share_per_m2 * own_m * own_m) & ~has_nearer
        for k in range(columns - 4):
            rays[np.uint32(count)] = row * columns + k + 2
            count += keep[k]
    return rays[:count]


@fast_kernel
def _probes(rays: I32, picture: Picture) -> Records:
    xyz, near, ahead = picture.xyz, picture.near, picture.ahead
    probes = np.zeros(min(len(rays), MOST_PROBES), PROBE)
    count = 0
    for k in range(len(probes)):
        row, column = divmod(rays[k * len(rays) // len(probes)], near.shape[1])
        along_m = picture.track_points[ALONG, row, column]
        if NEAREST_M < along_m < FARTHEST_M:
            probe = probes[count]
            probe.row = row
            probe.column = column
            probe.metre = min(int(along_m), len(ahead) - 1)
            depth_m = 0.0
            for axis in (X, Y, Z):
                depth_m += ahead[probe.metre, axis] * xyz[axis, row, column]
            probe.aside_m = max(LEAD_M * math.sqrt(max(1 - (depth_m / near[row, column]) ** 2, 0)), LEAST_ASIDE_M)
            count += 1
    return probes[:count]


@fast_kernel
def _without_nearer(probes: Records, down: int, across: int, picture: Picture) -> Records:
    """Compare each probe with its neighbour in one direction, and drop it if that is nearer."""
    xyz, near, _, time_s, smear_mps, _, ahead, lines = picture
    sideways = Z if down else Y
    count = 0
    for probe in probes:
        row, column = np.uint64(probe.row), np.uint64(probe.column)
        cell_rad = abs(lines.slope_of_row[probe.row + down] - lines.slope_of_row[row]) if down else lines.step_rad
        # A surface along the track changes little at right angles to the way in which it flows through the image.
        flow = abs(ahead[probe.metre, sideways] - xyz[sideways, row, column] / near[row, column])
        least_m = min(max(math.sqrt(2) * LEAD_M * flow, LEAST_ASIDE_M), probe.aside_m)
        first = max(int(least_m / (near[row, column] * cell_rad)), 1)
        is_nearer = False
        for cells in range(first, first + int(WIDEST_GAP_RAD / cell_rad) + 1):
            r, c = np.uint64(probe.row + cells * down), np.uint64(probe.column + cells * across)
            if r >= near.shape[0] or c >= near.shape[1]:
                break
            if near[r, c] == 0 or (smear_mps and smear_mps * abs(time_s[r, c] - time_s[row, column]) > LEVEL_M):
                continue
            aside_m = abs(xyz[sideways, r, c] * near[row, column] / near[r, c] - xyz[sideways, row, column])
            if aside_m > least_m:
                behind_m = 0.0
                for axis in (X, Y, Z):
                    behind_m += ahead[probe.metre, axis] * (xyz[axis, r, c] - xyz[axis, row, column])
                level_m = LEVEL_M + SLANT * aside_m
                is_nearer = behind_m < -level_m
                probe.level_upright += down != 0 and behind_m < level_m
                probe.level_beside += down == 0 and behind_m < level_m
                probe.farther_beside += down == 0 and behind_m > level_m
                break
        else:  # a ring's silent rays went into the sky, while a grid's empty cells say nothing
            probe.farther_beside += down == 0 and lines.has_rings
        probes[count] = probe
        count += not is_nearer
    return probes[:count]
