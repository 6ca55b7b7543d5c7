"""Fit the line to the rails' own shape, to a few millimetres, once it lies roughly on them."""

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD, RANGE_SIGMA_M
from .alignment import HEADING, SLOPE, Alignment, across, drop_evidence, observe, solve
from .design_rules import ROLL, SIDEWAYS, UP

RAILS_REACH_M = 40.0  # farther, a rail's head is narrower than the gap between two rays
# Main-line and metro rails: a head about 70 mm wide and 40 mm deep, on a thin web.
HEAD_HALF_WIDTH_M, HEAD_DEPTH_M, WEB_HALF_WIDTH_M, WEB_FOOT_M = 0.035, 0.04, 0.01, 0.12
GATES_M = (0.04, 0.02, 0.015)  # narrowing from a ridge's error to the range noise
STRETCHES = int(RAILS_REACH_M) // 2
SIDES, LEFT_TOP, RIGHT_TOP = range(3)
SEAT_M, SEATS = HEAD_HALF_WIDTH_M / 2, 9  # offsets that are tried to either side
UNSEEN_SIGMA = (0.15, 0.1, 0.1)  # sideways, up and roll: a stretch without returns stays about where it was
PAST_RIDGES_M = 4.0  # farther on, the line is a guess, and whatever lies near it would confirm it
MEASURED_WITHIN_M, LEAST_HEAD_RETURNS = 18.0, 5  # where a head is several rays wide
WIDEST_HEAD_M = 0.09  # with the sensor's noise
WEAR_M = 0.008  # what is left however many returns there are


def measure_gauge_m(line: Alignment, xyz: F64, about_m: float) -> float | None:
    """From the returns (n, 3) on both heads. None if those are not a rail's: kerbs, trays and ribs are wider."""
    left_m, up_m = across(line.table, xyz[(xyz[:, 0] > 2) & (xyz[:, 0] < MEASURED_WITHIN_M)]).T
    on_head = (np.abs(up_m + HEAD_DEPTH_M / 4) < 0.6 * HEAD_DEPTH_M) & (np.abs(np.abs(left_m) - about_m / 2) < 0.13)
    heads = [np.abs(left_m[on_head & (side * left_m > 0)]) for side in (1, -1)]
    if min(map(len, heads)) < LEAST_HEAD_RETURNS:
        return None
    if np.mean([np.ptp(np.quantile(head, [0.1, 0.9])) for head in heads]) >= WIDEST_HEAD_M:
        return None
    # By the very edges, since a low sensor gets most of its returns from the inner faces.
    return float(sum(np.quantile(head, [0.03, 0.97]).mean() for head in heads)) - 2 * HEAD_HALF_WIDTH_M


@fast_kernel
def fit_profile(line: Alignment, low: F64, half_spacing_m: float, followed_m: float) -> None:
    """In every two metres, the rail tops give height and roll, and the sides of head and web the offset."""
    close = _close_to_rails(low, line.table, half_spacing_m)
    information, target = np.empty((3, 3)), np.empty(3)
    seats_m = _seats_m(close, across(line.table, close), half_spacing_m)
    for gate_m in GATES_M:
        weights, errors = _misfits(close, across(line.table, close), seats_m, half_spacing_m, gate_m)
        drop_evidence(line)
        for k in range(min(int((followed_m + PAST_RIDGES_M) / 2), STRETCHES)):
            x = 2 * k + 1
            information[:], target[:] = 0.0, 0.0
            for a in range(3):
                information[a, a] = 1 / UNSEEN_SIGMA[a] ** 2
                target[a] = information[a, a] * (line.table[x, a] + (a == SIDEWAYS) * seats_m[k])
            for face in range(3):
                if weights[k, face] == 0:
                    continue
                precision = 1 / (WEAR_M**2 + (RANGE_SIGMA_M + BEAM_SIGMA_RAD * x) ** 2 / weights[k, face])
                lever = half_spacing_m if face == LEFT_TOP else -half_spacing_m
                gradient = (1.0, 0.0, 0.0) if face == SIDES else (0.0, 1.0, lever)
                for a in range(3):
                    target[a] += precision * gradient[a] * errors[k, face] / weights[k, face]
                    for b in range(3):
                        information[a, b] += precision * gradient[a] * gradient[b]
                        target[a] += precision * gradient[a] * gradient[b] * line.table[x, b]
            observe(line, float(x), information, target)
        solve(line, RAILS_REACH_M)
        seats_m[:] = 0.0


@fast_kernel
def _seats_m(points: F64, section: F64, half_spacing_m: float) -> F64:
    """By stretch, the offset at which both heads show. Ridges that include a check rail put the line beside that."""
    heads = np.zeros((STRETCHES // 2, 2, 2 * SEATS + 1))
    for i in range(len(points)):
        y, z = section[i, 0], section[i, 1]
        seat = (y - np.sign(y) * half_spacing_m) / SEAT_M + SEATS
        for k in range(max(int(seat - 1.5), 0), min(int(seat + 3.5), 2 * SEATS + 1) if abs(z) < HEAD_DEPTH_M else 0):
            heads[int(points[i, 0] / 4), int(y > 0), k] += 1
    seats_m, seat = np.zeros(STRETCHES), SEATS
    for k in range(STRETCHES // 2):
        for other in range(2 * SEATS + 1):
            here, there = min(heads[k, 0, seat], heads[k, 1, seat]), min(heads[k, 0, other], heads[k, 1, other])
            seat = other if there > 1.3 * here + 3 else seat
        seats_m[2 * k] = seats_m[2 * k + 1] = (seat - SEATS) * SEAT_M
    return seats_m


@fast_kernel
def _close_to_rails(low: F64, table: F64, half_spacing_m: float) -> F64:
    close, count = np.empty((len(low), 3)), 0
    for i in range(len(low)):
        x, y, z = low[i, 0], low[i, 1], low[i, 2]
        at = np.uint32(x + 0.5)
        beside = y - table[at, SIDEWAYS] - table[at, HEADING] * (x - at)
        above = z - table[at, UP] - table[at, SLOPE] * (x - at) - table[at, ROLL] * beside
        close[count, 0], close[count, 1], close[count, 2] = x, y, z
        count += (abs(abs(beside) - half_spacing_m) < 0.2) & (abs(above + 0.03) < 0.13)
    return close[:count]


@fast_kernel
def _misfits(points: F64, section: F64, seats_m: F64, half_spacing_m: float, gate_m: float) -> tuple[F64, F64]:
    """By stretch and face: the returns' robust weights, and their weighted distances from the face."""
    weights, errors = np.zeros((STRETCHES, 3)), np.zeros((STRETCHES, 3))
    for i in range(len(points)):
        stretch = int(points[i, 0] / 2)
        y, z = section[i, 0] - seats_m[stretch], section[i, 1]
        off_centre = y - np.sign(y) * half_spacing_m
        half_width = HEAD_HALF_WIDTH_M if z > -HEAD_DEPTH_M else WEB_HALF_WIDTH_M
        if abs(off_centre) < HEAD_HALF_WIDTH_M + gate_m and -z < min(HEAD_HALF_WIDTH_M - abs(off_centre), gate_m):
            face, error = LEFT_TOP if y > 0 else RIGHT_TOP, z
        elif -WEB_FOOT_M < z < 0:
            face, error = SIDES, off_centre - np.sign(off_centre) * half_width
        else:
            continue
        weight = 1 / (1 + (error / (gate_m + BEAM_SIGMA_RAD * points[i, 0])) ** 2) ** 2
        weights[stretch, face] += weight
        errors[stretch, face] += weight * (error + (face == SIDES) * seats_m[stretch])
    return weights, errors
