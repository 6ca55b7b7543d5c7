"""Which speed to believe, given the objections that frame after frame raises against each."""

import math

import numpy as np

from .arrays import F64
from .motion_filter import HARDEST_MPS2
from .motion_shift import ZONE_SAY

STEP_MPS = 0.5
SPEEDS_MPS = np.arange(-25.0, 55.0, STEP_MPS)
MEMORY = 0.7  # the share of the objections that lasts to the next frame
DECISIVE = 2 * ZONE_SAY  # the lead that a speed needs when no witness dissents
OVERRULING = 1.2 * ZONE_SAY / (1 - MEMORY)  # and otherwise: more than one passing train can ever gather
DISSENT = ZONE_SAY / 4  # a frame; less is noise
PATIENCE_S = 0.45  # before a followed speed is given up: a lorry that cuts across fills two bands for a moment
VALLEY_M = 0.35  # shifts this close to the best are the same answer
STAMP_JITTER = 0.04  # as a share of the time between frames
HANDICAP = 0.75 * ZONE_SAY  # between equal aliases, an unusual speed loses
USUAL_ON_RAILS_MPS, USUAL_IN_STREETS_MPS = (-12.0, math.inf), (-12.0, 25.0)
LONG_SHIFT_M = 5.0  # and so does a shift so long that few faces stay in view to oppose it


def shifts_to_try_m(dt_s: float) -> F64:
    return SPEEDS_MPS * dt_s


class SpeedChoice:
    def __init__(self, rails: bool) -> None:
        slowest, fastest = USUAL_ON_RAILS_MPS if rails else USUAL_IN_STREETS_MPS
        self._unusual = (slowest > SPEEDS_MPS) | (fastest < SPEEDS_MPS)
        self.likeliest_mps = 0.0  # only a place to start looking
        self._objections = np.zeros(len(SPEEDS_MPS))  # over those to the best speed
        self._dissent = self._overruled_s = 0.0
        self._confirmed_mps, self._unconfirmed_s = 0.0, math.inf

    def hear(self, objections: F64, dt_s: float) -> None:
        past = self._objections  # the speed may have changed by a step since
        past[1:-1] = np.minimum(np.minimum(past[:-2], past[2:]), past[1:-1])
        unlikely = self._unusual | (np.abs(shifts_to_try_m(dt_s)) > LONG_SHIFT_M)
        total = MEMORY * past + objections + HANDICAP * unlikely
        self._objections = total - total.min()
        self._dissent = MEMORY * self._dissent + (1 - MEMORY) * float(objections[total.argmin()])
        self._unconfirmed_s += dt_s

    def rules_out(self, speed_mps: float) -> bool:
        near = np.abs(SPEEDS_MPS - speed_mps) <= STEP_MPS + STAMP_JITTER * min(abs(speed_mps), SPEEDS_MPS[-1])
        return bool(near.any() and self._objections[near].min() >= OVERRULING)

    def allows(self, followed_mps: float, dt_s: float) -> bool:
        """A speed that is being followed needs no lead: it stands until it is ruled out for a while."""
        self._overruled_s = self._overruled_s + dt_s if self.rules_out(followed_mps) else 0.0
        return self._overruled_s < PATIENCE_S

    def afresh(self, dt_s: float) -> float | None:
        """The one speed that has no rival, if there is one."""
        valley = min(max(VALLEY_M / dt_s, 2 * STEP_MPS), 10 * STEP_MPS)
        unopposed = SPEEDS_MPS[self._objections < 1]
        best = float(unopposed.mean())
        self.likeliest_mps = best if unopposed[-1] - unopposed[0] < 4 * valley else 0.0
        lead = self._objections[np.abs(SPEEDS_MPS - best) > valley].min()
        reachable = abs(best - self._confirmed_mps) <= valley + HARDEST_MPS2 * self._unconfirmed_s
        return best if lead >= (DECISIVE if reachable and self._dissent < DISSENT else OVERRULING) else None

    def confirm(self, speed_mps: float) -> None:
        """Faces were found again at this speed."""
        self._confirmed_mps, self._unconfirmed_s = speed_mps, 0.0
