"""Running through a turnout. Its curves have no transitions and cut across the surroundings, so the far axis fails."""

import math
from dataclasses import replace

import numpy as np

from .axis import Axis
from .rails import AHEAD_M, MOUNT_PLAY_M
from .trust import TRUSTED_SIGMA_M, USELESS_SIGMA_M

SWITCH_M = 25.0  # from the toe, to where the rails have shown which route the train took
JUMP_M = 0.7  # at AHEAD_M between two frames: more than the tightest curve turns it
TURNOUT_M = 50.0  # the rest of a crossover
SURE_M, CURVATURE = 6.0, 1 / 250  # from this far ahead, the rails may bend either way by so much


class Turnout:
    def __init__(self) -> None:
        self._past_toe_m = math.inf
        self._doubt_for_m = 0.0
        self._under_m = self._ahead_m = 0.0  # the axis's offsets: under the sensor at the toe, and ahead last frame

    @property
    def taken(self) -> bool:
        return self._doubt_for_m > 0

    def temper(self, axis: Axis, switch_m: float, travelled_m: float) -> Axis:
        """The axis, cut short while the train leaves the straight road. `switch_m` is the distance to a toe."""
        under_m, ahead_m = axis.points[[0, min(AHEAD_M, len(axis.points) - 1)], 1].tolist()
        self._past_toe_m += travelled_m
        self._doubt_for_m -= travelled_m
        left_behind = self._past_toe_m < SWITCH_M and abs(under_m - self._under_m) > MOUNT_PLAY_M
        if self._past_toe_m < SWITCH_M:
            if not self.taken and (left_behind or abs(ahead_m - self._ahead_m) > JUMP_M):
                self._doubt_for_m = TURNOUT_M
        elif switch_m < SURE_M and not self.taken:
            self._past_toe_m, self._under_m = -switch_m, under_m
        self._ahead_m = ahead_m
        if left_behind:  # these rails are the other route's
            return replace(_near_part(axis), trusted_m=0.0)
        return _near_part(axis) if self.taken else axis


def _near_part(axis: Axis) -> Axis:
    bend_m = CURVATURE / 2 * np.maximum(np.arange(len(axis.points)) - SURE_M, 0) ** 2
    kept = slice(np.searchsorted(bend_m, USELESS_SIGMA_M))
    return replace(
        axis,
        points=axis.points[kept],
        roll_rad=axis.roll_rad[kept],
        sigma_y_m=np.hypot(axis.sigma_y_m, bend_m)[kept],
        sigma_z_m=axis.sigma_z_m[kept],
        trusted_m=min(axis.trusted_m, float(np.searchsorted(bend_m, TRUSTED_SIGMA_M))),
        likely_m=0.0,
        source="rails",
    )
