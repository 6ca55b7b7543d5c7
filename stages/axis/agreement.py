"""Hold each frame's axis against the one before. This follows the march, so an old error cannot steer the search."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..core.arrays import F64
from ..core.axis import Axis
from .trust import doubted

C128 = NDArray[np.complex128]

OVERLAP_M = 45  # over which two frames are laid on each other
TURN_SIGMA_RAD = 3e-4  # what that leaves open
AGREE_M = 0.5  # two frames that lie farther apart cannot both be trusted


def agreed(axis: Axis, before: Axis, run_m: float) -> Axis:
    """Their weighted mean, sideways. The two share most of their errors, so it is no surer than this frame's."""
    count = min(len(axis.points), int(len(before.points) - max(run_m, 0.0)))
    if count <= OVERLAP_M:
        return axis
    along_m, metres = np.arange(count), np.arange(len(before.points))
    x, y, sigma_m = (np.interp(along_m + run_m, metres, one) for one in (*before.points.T[:2], before.sigma_y_m))
    now = np.asarray(axis.points[:count, 0] + 1j * axis.points[:count, 1], np.complex128)
    leftward = np.asarray(1j * np.gradient(now), np.complex128)
    gap_m = _gap_m(now, np.asarray(x + 1j * y, np.complex128), leftward)
    variance = axis.sigma_y_m[:count] ** 2
    moved = leftward * gap_m * variance / (variance + sigma_m**2 + (TURN_SIGMA_RAD * along_m) ** 2)
    # Past the end of the last axis, this one goes on as it was moved there.
    moved, gap_m = (np.pad(one, (0, len(axis.points) - count), "edge") for one in (moved, np.abs(gap_m)))
    trusted_m = min(axis.trusted_m, float(np.searchsorted(np.maximum.accumulate(gap_m), AGREE_M)))
    mean = replace(
        axis,
        points=axis.points + np.column_stack([moved.real, moved.imag, np.zeros(len(moved))]),
        trusted_m=trusted_m,
        likely_m=axis.trusted_m + axis.likely_m - trusted_m,
    )
    return doubted(mean, np.abs(moved) / 2)


def _gap_m(now: C128, before: C128, leftward: C128) -> F64:
    """How far left of the first line the second lies, once their near parts are laid on each other. Each is x + iy."""
    now, before = now - now[:OVERLAP_M].mean(), before - before[:OVERLAP_M].mean()
    turn = np.vdot(before[:OVERLAP_M], now[:OVERLAP_M])
    return ((before * turn / abs(turn) - now) * leftward.conj()).real
