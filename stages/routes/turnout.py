"""Notices that the train has taken the diverging route of a switch."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..axis.curve import doubted
from ..axis.mount import MOUNT_PLAY_M
from ..core.axis import Axis

AHEAD_M = 28  # the farthest that most sensors show both rails, where the two routes lie well apart
SWITCH_M = 25.0  # from the toe, to where the rails have shown which route the train took
JUMP_M = 0.7  # at AHEAD_M between two frames: more than the tightest curve turns it
TURNOUT_M = 50.0  # the rest of a crossover. Matches the simulators' turnouts; not checked on real ones
SURE_M, TURNOUT_CURVATURE = 6.0, 1 / 250  # in a turnout, from this far ahead, the rails may bend either way


@dataclass(slots=True)
class Turnout:
    past_toe_m: float = math.inf
    remaining_m: float = 0.0
    under_m: float = 0.0  # the axis's offset under the sensor, when the train came to the toe
    ahead_m: float = 0.0  # its offset at AHEAD_M, in the last frame

    @property
    def taken(self) -> bool:
        return self.remaining_m > 0

    def truncate(self, axis: Axis, switch_m: float, travelled_m: float) -> Axis:
        """The axis, cut short while the train leaves the straight road. `switch_m` is the distance to a toe."""
        under_m, ahead_m = axis.points[[0, min(AHEAD_M, len(axis.points) - 1)], 1].tolist()
        self.past_toe_m += travelled_m
        self.remaining_m -= travelled_m
        left_behind = self.past_toe_m < SWITCH_M and abs(under_m - self.under_m) > MOUNT_PLAY_M
        if self.past_toe_m < SWITCH_M:
            if not self.taken and (left_behind or abs(ahead_m - self.ahead_m) > JUMP_M):
                self.remaining_m = TURNOUT_M
        elif switch_m < SURE_M and not self.taken:
            self.past_toe_m, self.under_m = -switch_m, under_m
        self.ahead_m = ahead_m
        if left_behind:  # these rails are the other route's
            return replace(_near_part(axis), trusted_m=0.0)
        return _near_part(axis) if self.taken else axis


def _near_part(axis: Axis) -> Axis:
    """A turnout has no transition curves, and runs across its surroundings."""
    near = doubted(axis, TURNOUT_CURVATURE / 2 * np.maximum(np.arange(len(axis.points)) - SURE_M, 0) ** 2)
    return replace(near, likely_m=0.0, source="rails")
