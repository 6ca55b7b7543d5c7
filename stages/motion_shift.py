"""How far the sensor moved along the track between two frames.

A wrong shift puts one frame's faces into space that the other frame saw through. Counting those refutations,
not matches, leaves a repeating lining silent about its aliases, and a bare tube silent altogether.
"""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import F32, F64, I32
from .compiled import fast_kernel
from .motion_sight import BANDS, COLUMNS, HALF_COLUMNS, HALF_ROWS, PER_PIXEL, ROWS, ZONES, Sight

VOTERS, MEASURERS = 40, 64  # faces taken from each zone and frame, to refute shifts and to refine one
CLEARANCE_M = 0.1  # a face is refuted when the rays passed this far beyond it
ZONE_SAY = 4.0  # the most that one zone can hold against a shift, in pairs of refuted faces
TRAFFIC_WEIGHT = 0.3  # in refining a shift, of a zone through which other vehicles pass
MATCH_M = 0.3  # two faces this close may be the same one
ZONE_SIGMA_M, ZONE_BIAS = 0.004, 0.3  # what no number of returns averages away in a zone: fixed, and of their scatter
LEAST_MATCHES = 12


@dataclass(frozen=True, slots=True)
class Shift:
    metres: float
    sigma_m: float
    # A scanner meets a face earlier or later in its sweep as the face's bearing changes, which skews the shift.
    bearing_rad: float  # the faces' mean change of bearing
    skew: float  # how much more shift those with more change ask for, in metres a radian
    skew_weight: float  # its inverse variance


class Pair:
    """Two frames, laid over each other for a guessed shift. `pose` (4, 4) takes the later into the earlier."""

    def __init__(self, before: Sight, now: Sight, pose: F64, guess_m: float, bands: I32) -> None:
        self._guess_m, self._bands = guess_m, bands
        self._sides = (
            (_carry(now.faces, pose, 1.0), now, before, 1.0),
            (_carry(before.faces, np.linalg.inv(pose).astype(np.float64), -1.0), before, now, -1.0),
        )

    def objections(self, shifts_m: F64) -> F64:
        """The evidence against each of these evenly spaced shifts; 0 where no zone knows a better one."""
        refuted, voters = np.zeros((ZONES, len(shifts_m)), np.int32), np.zeros(ZONES, np.int32)
        clearance = CLEARANCE_M + max(shifts_m[1] - shifts_m[0] - CLEARANCE_M, 0) / 2
        offsets = (shifts_m - self._guess_m).astype(np.float32)
        for faces, own, other, _ in self._sides:
            _refute(faces, own.zones, own.ranks, other.free, offsets, np.float32(clearance), refuted, voters)
        return _weigh(refuted, voters, self._bands)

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
        extra, sigma, bearing, skew, skew_weight, count = _agree(matches, self._bands)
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
            carried[i, k] = a * faces[i, 0] + b * faces[i, 1] + c * faces[i, 2] + pose[k, 3]
            carried[i, 3 + k] = sign * (a * faces[i, 3] + b * faces[i, 4] + c * faces[i, 5])
    return carried


@fast_kernel
def _refute(
    faces: F32, zones: I32, ranks: F32, free: F32, offsets: F32, clearance: np.float32, refuted: I32, voters: I32
) -> None:
    pixels, depths, seen = np.empty(len(offsets), np.uint32), np.empty(len(offsets), np.float32), free.reshape(-1)
    for i in range(len(faces)):
        if ranks[i] >= VOTERS:
            continue
        x, y, z, dx, dy, dz = faces[i, 0], faces[i, 1], faces[i, 2], faces[i, 3], faces[i, 4], faces[i, 5]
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
        voters[zones[i]] += 1


@fast_kernel
def _weigh(refuted: I32, voters: I32, band: I32) -> F64:
    """A whole band beside the track has only one zone's say: a passing train is one witness, however large."""
    shifts = refuted.shape[1]
    against = np.zeros((BANDS, shifts))
    for zone in range(ZONES):
        if voters[zone]:
            least = refuted[zone].min()
            chance = least + 1 + math.sqrt(least)  # edges, dust and leaves refute every shift now and then
            for k in range(shifts):
                against[band[zone], k] += min(max(refuted[zone, k] - chance, 0) / 2, ZONE_SAY)
    objections = against[0]
    for beside in range(1, BANDS):
        least = against[beside].min()
        for k in range(shifts):
            objections[k] += min(against[beside, k] - least, ZONE_SAY)
    return objections


@fast_kernel
def _match(faces: F32, own: F32, zones: I32, ranks: F32, others: F32, face: I32, offset: float, sign: float) -> F64:
    """(n, 3): for each face found again, how much more shift it asks for, its change of bearing, and its zone."""
    matches, count = np.empty((len(faces), 3)), 0
    for i in range(len(faces)):
        if ranks[i] >= MEASURERS:
            continue
        dx, dy, dz = faces[i, 3], faces[i, 4], faces[i, 5]
        x, y, z = faces[i, 0] + offset * dx, faces[i, 1] + offset * dy, faces[i, 2] + offset * dz
        row, column = HALF_ROWS - z * PER_PIXEL / x, HALF_COLUMNS - y * PER_PIXEL / x
        if not (x > 0 and 2 < row < ROWS - 2 and 0 < column < COLUMNS):
            continue
        for step in (0, 1, -1, 2, -2):  # rings may be farther apart than pixels
            j = face[int(row) + step, int(column)]
            if j >= 0:
                extra = (others[j, 0] - x) * dx + (others[j, 1] - y) * dy + (others[j, 2] - z) * dz
                if abs(extra) < MATCH_M:
                    u, v = own[i, 1] / own[i, 0], y / x
                    matches[count, 0], matches[count, 1] = extra, sign * (u - v) / (1 + u * v)
                    matches[count, 2] = zones[i]
                    count += 1
                break
    return matches[:count]


@fast_kernel
def _agree(matches: F64, band: I32) -> tuple[float, float, float, float, float, int]:
    """Average within each zone, then over the zones, each by its precision and dropping those that disagree."""
    centre = sigma = bearing = skew = skew_weight = 0.0
    count = 0
    for window in (MATCH_M, 0.25, 0.2, 0.15, 0.15):
        sums, count = np.zeros((ZONES, 4)), 0
        for i in range(len(matches)):
            extra, zone = matches[i, 0] - centre, int(matches[i, 2])
            if abs(extra) < window:
                count += 1
                sums[zone, 0] += 1
                sums[zone, 1] += extra
                sums[zone, 2] += extra * extra
                sums[zone, 3] += matches[i, 1]
        total = first = second = turned = turned2 = mixed = 0.0
        witnesses = 0
        for zone in range(ZONES):
            n = sums[zone, 0]
            if n:
                mean, turn = sums[zone, 1] / n, sums[zone, 3] / n
                scatter = (sums[zone, 2] - n * mean * mean + 3 * 0.04**2) / (n + 2)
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
                witnesses += 1
        if not witnesses:
            return 0.0, np.inf, 0.0, 0.0, 0.0, 0
        centre += first / total
        sigma = math.sqrt(max((second - first * first / total) / max(witnesses - 1, 1), 1.0) / total)
        bearing, skew_weight = turned / total, turned2 - turned * turned / total
        skew = (mixed - turned * first / total) / (skew_weight + 1e-9)
    return centre, sigma, bearing, skew, skew_weight, count
