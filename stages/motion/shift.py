"""How far the sensor moved along the track between two frames.

A wrong shift puts one frame's faces into space that the other frame saw through. The cost counts those refuted
faces, and not the matches. So a repeating lining prefers none of its aliases, and a bare tube no shift at all.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..core.arrays import F32, F64, I32
from ..core.axis import X, Y, Z
from ..core.compiled import fast_kernel
from .faces import BANDS, COLUMNS, DX, DY, DZ, HALF_COLUMNS, HALF_ROWS, PER_PIXEL, ROWS, ZONES, FaceScan

FACES_TO_REFUTE, FACES_TO_MEASURE = 40, 64  # faces taken from each zone and frame, to refute shifts and to refine one
CLEARANCE_M = 0.1  # a face is refuted when the rays passed this far beyond it
ZONE_COST = 4.0  # the most that one zone adds to a shift's cost, in pairs of refuted faces
TRAFFIC_WEIGHT = 0.3  # in refining a shift, of a zone through which other vehicles pass
MATCH_M = 0.3  # two faces this close may be the same one
ZONE_SIGMA_M, ZONE_BIAS = 0.004, 0.3  # what no number of returns averages away in a zone: fixed, and of their scatter
LEAST_MATCHES = 12  # fewer may be one moving object
EXTRA, BEARING, ZONE = range(3)  # of a match
COUNT, SUM, SQUARES, BEARINGS = range(4)  # of a zone's matches


@dataclass(frozen=True, slots=True)
class Shift:
    metres: float
    sigma_m: float
    # A scanner meets a face earlier or later in its sweep as the face's bearing changes, which skews the shift.
    bearing_rad: float  # the faces' mean change of bearing
    skew: float  # how much more shift those with more change ask for, in metres a radian
    skew_weight: float  # its inverse variance


class FramePair:
    """Two frames, laid over each other for a guessed shift. `pose` (4, 4) takes the later into the earlier."""

    def __init__(self, before: FaceScan, now: FaceScan, shifts_m: F64, pose: F64, guess_m: float, bands: I32) -> None:
        self._shifts_m = shifts_m
        self._guess_m = guess_m
        self._bands = bands
        self._sides = (
            (_carry(now.faces, pose, 1.0), now, before, 1.0),
            (_carry(before.faces, np.linalg.inv(pose).astype(np.float64), -1.0), before, now, -1.0),
        )

    def costs(self) -> F64:
        """The cost of each of the evenly spaced shifts; 0 where no zone knows a better one."""
        shifts_m = self._shifts_m
        refuted, tested = np.zeros((ZONES, len(shifts_m)), np.int32), np.zeros(ZONES, np.int32)
        clearance = CLEARANCE_M + max(shifts_m[1] - shifts_m[0] - CLEARANCE_M, 0) / 2
        offsets = (shifts_m - self._guess_m).astype(np.float32)
        for faces, own, other, _ in self._sides:
            _refute(faces, own.zones, own.ranks, other.free, offsets, np.float32(clearance), refuted, tested)
        return _weigh(refuted, tested, self._bands)

    def refine(self, shift_m: float) -> Shift | None:
        """The shift near this one at which the faces coincide, or None if too few do."""
        matches = np.concatenate(
            [
                _match(faces, own.faces, own.zones, own.ranks, other.faces, other.face, shift_m - self._guess_m, sign)
                for faces, own, other, sign in self._sides
            ]
        )
        if len(matches) < LEAST_MATCHES:
            return None
        extra, sigma, bearing, skew, skew_weight, count = _mean_over_zones(matches, self._bands)
        if count < LEAST_MATCHES or not math.isfinite(sigma):
            return None
        return Shift(shift_m + extra, sigma, bearing, skew, skew_weight)


@fast_kernel
def _carry(faces: F32, pose: F64, sign: float) -> F32:
    """Faces in the other frame's axes, each with the way it moves there as the shift grows."""
    carried = np.empty_like(faces)
    for i in range(len(faces)):
        for k in range(3):
            a, b, c = pose[k, 0], pose[k, 1], pose[k, 2]
            carried[i, k] = a * faces[i, X] + b * faces[i, Y] + c * faces[i, Z] + pose[k, 3]
            carried[i, DX + k] = sign * (a * faces[i, DX] + b * faces[i, DY] + c * faces[i, DZ])
    return carried


@fast_kernel
def _refute(
    faces: F32, zones: I32, ranks: F32, free: F32, offsets: F32, clearance: np.float32, refuted: I32, tested: I32
) -> None:
    pixels, depths, seen = np.empty(len(offsets), np.uint32), np.empty(len(offsets), np.float32), free.reshape(-1)
    for i in range(len(faces)):
        if ranks[i] >= FACES_TO_REFUTE:
            continue
        x, y, z, dx, dy, dz = faces[i, X], faces[i, Y], faces[i, Z], faces[i, DX], faces[i, DY], faces[i, DZ]
        for k in range(len(offsets)):
            depth = x + offsets[k] * dx
            scale = PER_PIXEL / depth
            row, column = HALF_ROWS - (z + offsets[k] * dz) * scale, HALF_COLUMNS - (y + offsets[k] * dy) * scale
            inside = (depth > 0) & (row > 0) & (row < ROWS) & (column > 0) & (column < COLUMNS)
            pixels[k] = np.int32(row) * COLUMNS + np.int32(column) if inside else 0
            depths[k] = depth + clearance if inside else np.float32(np.inf)
        tally = refuted[zones[i]]
        for k in range(len(offsets)):
            tally[k] += seen[pixels[k]] > depths[k]
        tested[zones[i]] += 1


@fast_kernel
def _weigh(refuted: I32, tested: I32, band: I32) -> F64:
    """A whole band beside the track weighs as one zone, so that a passing train cannot outvote the surroundings."""
    shifts = refuted.shape[1]
    against = np.zeros((BANDS, shifts))
    for zone in range(ZONES):
        if tested[zone]:
            least = refuted[zone].min()
            chance = least + 1 + math.sqrt(least)  # edges, dust and leaves refute every shift now and then
            for k in range(shifts):
                against[band[zone], k] += min(max(refuted[zone, k] - chance, 0) / 2, ZONE_COST)
    costs = against[0]
    for beside in range(1, BANDS):
        least = against[beside].min()
        for k in range(shifts):
            costs[k] += min(against[beside, k] - least, ZONE_COST)
    return costs


@fast_kernel
def _match(faces: F32, own: F32, zones: I32, ranks: F32, others: F32, face: I32, offset: float, sign: float) -> F64:
    """(n, 3): for each face found again, how much more shift it asks for, its change of bearing, and its zone."""
    matches, count = np.empty((len(faces), 3)), 0
    for i in range(len(faces)):
        if ranks[i] >= FACES_TO_MEASURE:
            continue
        dx, dy, dz = faces[i, DX], faces[i, DY], faces[i, DZ]
        x, y, z = faces[i, X] + offset * dx, faces[i, Y] + offset * dy, faces[i, Z] + offset * dz
        row, column = HALF_ROWS - z * PER_PIXEL / x, HALF_COLUMNS - y * PER_PIXEL / x
        if not (x > 0 and 2 < row < ROWS - 2 and 0 < column < COLUMNS):
            continue
        for step in (0, 1, -1, 2, -2):  # rings may be farther apart than pixels
            j = face[int(row) + step, int(column)]
            if j >= 0:
                extra = (others[j, X] - x) * dx + (others[j, Y] - y) * dy + (others[j, Z] - z) * dz
                if abs(extra) < MATCH_M:
                    u, v = own[i, Y] / own[i, X], y / x
                    matches[count, EXTRA], matches[count, BEARING] = extra, sign * (u - v) / (1 + u * v)
                    matches[count, ZONE] = zones[i]
                    count += 1
                break
    return matches[:count]


@fast_kernel
def _mean_over_zones(matches: F64, band: I32) -> tuple[float, float, float, float, float, int]:
    """Average within each zone, then over the zones, each by its precision and dropping those that disagree."""
    centre = sigma = bearing = skew = skew_weight = 0.0
    count = 0
    for window in (MATCH_M, 0.25, 0.2, 0.15, 0.15):
        sums, count = np.zeros((ZONES, 4)), 0
        for i in range(len(matches)):
            extra, zone = matches[i, EXTRA] - centre, int(matches[i, ZONE])
            if abs(extra) < window:
                count += 1
                sums[zone, COUNT] += 1
                sums[zone, SUM] += extra
                sums[zone, SQUARES] += extra * extra
                sums[zone, BEARINGS] += matches[i, BEARING]
        total = first = second = turned = turned2 = mixed = 0.0
        zones_used = 0
        for zone in range(ZONES):
            n = sums[zone, COUNT]
            if n:
                mean, turn = sums[zone, SUM] / n, sums[zone, BEARINGS] / n
                scatter = (sums[zone, SQUARES] - n * mean * mean + 3 * 0.04**2) / (n + 2)
                # Where the scatter fills the window, the mean only repeats the guess.
                pull = max(1 - 3 * scatter / window**2, 0.1)
                variance = ZONE_SIGMA_M**2 + scatter * (ZONE_BIAS**2 + 1 / (n * pull * pull))
                weight = (TRAFFIC_WEIGHT if band[zone] else 1.0) / variance / (1 + (3 * mean / window) ** 2)
                total, first, second = total + weight, first + weight * mean, second + weight * mean * mean
                turned, turned2, mixed = (
                    turned + weight * turn,
                    turned2 + weight * turn**2,
                    mixed + weight * turn * mean,
                )
                zones_used += 1
        if not zones_used:
            return 0.0, np.inf, 0.0, 0.0, 0.0, 0
        centre += first / total
        sigma = math.sqrt(max((second - first * first / total) / max(zones_used - 1, 1), 1.0) / total)
        bearing, skew_weight = turned / total, turned2 - turned * turned / total
        skew = (mixed - turned * first / total) / (skew_weight + 1e-9)
    return centre, sigma, bearing, skew, skew_weight, count
