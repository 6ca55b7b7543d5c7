"""The remembered axis beside the one that the frame itself shows."""

import math
from dataclasses import replace

import numpy as np

from ..core.arrays import F64, Mask
from ..core.axis import LEFT, UPWARD, Axis
from ..core.compiled import fast_kernel

CONTRADICTION_SIGMAS = 3.0
LEAST_GAP_M = 0.08  # a smaller gap between the two axes is never a contradiction
APART_M = 0.5  # axes that are farther apart are two routes
AGREEMENT_SIGMAS = 2.5  # up to such a gap, the two are blended


def parts_at_m(axis: Axis, other: Axis) -> float:
    """As far as both are trusted."""
    return apart_from_m(axis, other, min(axis.trusted_m, other.trusted_m))


def apart_from_m(axis: Axis, other: Axis, within_m: float) -> float:
    return _first(np.hypot(*_gaps_m(axis, other, within_m)) > APART_M)


def contradicted_at_m(axis: Axis, sight: Axis) -> float:
    """Where the frame's own axis is trusted, and rules the remembered one out."""
    gaps_m = np.abs(_gaps_m(axis, sight, sight.trusted_m))
    own_m, seen_m = (np.array([one.sigma_y_m, one.sigma_z_m])[:, : gaps_m.shape[1]] for one in (axis, sight))
    allowed_m = np.maximum(CONTRADICTION_SIGMAS * np.hypot(own_m, seen_m), LEAST_GAP_M)
    return _first((gaps_m[0] > allowed_m[0]) | (gaps_m[1] > allowed_m[1]))


def _gaps_m(axis: Axis, other: Axis, to_m: float) -> F64:
    """(2, n): sideways and up, by metre."""
    count = min(int(to_m) + 1, len(axis.points), len(other.points))
    return np.einsum("nij,nj->in", axis.frames[:count, LEFT:], other.points[:count] - axis.points[:count])


def _first(applies: Mask) -> float:
    return float(applies.argmax()) if applies.any() else math.inf


def sharpened(axis: Axis, sight: Axis) -> Axis:
    """Where the two agree, the surer one counts for more. The rails give the height to a centimetre."""
    kept = slice(int(axis.trusted_m + axis.likely_m) + 1)  # the rest is only remembered
    points, roll_rad = axis.points[kept].copy(), axis.roll_rad[kept].copy()
    sigma_m = np.array([axis.sigma_y_m[kept], axis.sigma_z_m[kept]])
    sight_sigma_m = np.array([sight.sigma_y_m, sight.sigma_z_m])
    _blend(axis.frames, points, roll_rad, sigma_m, sight.points, sight.roll_rad, sight_sigma_m)
    return replace(axis, points=points, roll_rad=roll_rad, sigma_y_m=sigma_m[0], sigma_z_m=sigma_m[1])


@fast_kernel
def _blend(
    frames: F64, points: F64, roll_rad: F64, sigma_m: F64, seen: F64, seen_roll_rad: F64, seen_sigma_m: F64
) -> None:
    for channel, direction in enumerate((LEFT, UPWARD)):
        worst = 0.0
        for at in range(min(len(points), len(seen))):
            gap_m = 0.0
            for k in range(3):
                gap_m += (seen[at, k] - points[at, k]) * frames[at, direction, k]
            own, other = sigma_m[channel, at] ** 2, seen_sigma_m[channel, at] ** 2
            worst = max(worst, gap_m**2 / (own + other) / AGREEMENT_SIGMAS**2)  # once they have parted, they stay so
            weight = own / (own + other) / (1 + worst**3)
            for k in range(3):
                points[at, k] += weight * gap_m * frames[at, direction, k]
            roll_rad[at] += weight * (seen_roll_rad[at] - roll_rad[at]) * channel
            sigma_m[channel, at] = math.sqrt(own * (1 - weight))
