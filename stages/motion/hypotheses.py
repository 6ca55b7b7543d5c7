"""Keeps a cost for every possible speed over the frames, and picks the one that has no rival."""

import math

import numpy as np

from ..core.arrays import F64
from ..core.physics import HARDEST_BRAKING_MPS2
from .costs import SPEEDS_MPS, STEP_MPS, ZONE_COST

MEMORY = 0.7  # the share of the costs that lasts to the next frame
DECISIVE_LEAD = 2 * ZONE_COST  # the lead that a speed needs when no zone contradicts it
OVERRULING_LEAD = 1.2 * ZONE_COST / (1 - MEMORY)  # and otherwise: more than one passing train can ever gather
RESIDUAL_COST = ZONE_COST / 4  # the best speed is contradicted if it costs more than this in each frame
PATIENCE_S = 0.45  # before a followed speed is given up: a lorry that cuts across fills two bands for a moment
VALLEY_M = 0.45  # speeds whose runs differ by less than this are the same answer
STAMP_JITTER = 0.04  # as a share of the time between frames
CRAWLING_MPS = 3.0

# Between equal aliases, an unusual speed loses. So does a run so long that few faces stay in view to refute it.
PRIOR_COST = 0.75 * ZONE_COST
USUAL_ON_RAILS_MPS = -12.0, math.inf  # from shunting backwards
USUAL_IN_STREETS_MPS = -0.75, 25.0
LONG_RUN_M = 5.0


class SpeedHypotheses:
    def __init__(self, rails: bool) -> None:
        slowest, fastest = USUAL_ON_RAILS_MPS if rails else USUAL_IN_STREETS_MPS
        self._rails = rails
        self._unusual = (slowest > SPEEDS_MPS) | (fastest < SPEEDS_MPS)
        self.likeliest_mps = 0.0  # only a place to start looking
        self._costs = np.zeros(len(SPEEDS_MPS))  # above that of the best speed
        self._residual = self._overruled_s = 0.0
        self._confirmed_mps, self._unconfirmed_s = 0.0, math.inf

    def update(self, costs: F64, dt_s: float) -> None:
        past = self._costs  # the speed may have changed by a step since
        past[1:-1] = np.minimum(np.minimum(past[:-2], past[2:]), past[1:-1])
        unlikely = np.clip((SPEEDS_MPS * dt_s / LONG_RUN_M) ** 6, self._unusual, 1.0)
        total = MEMORY * past + costs + PRIOR_COST * unlikely
        self._costs = total - total.min()
        self._residual = MEMORY * self._residual + (1 - MEMORY) * float(costs[total.argmin()])
        self._unconfirmed_s += dt_s

    def rules_out(self, speed_mps: float) -> bool:
        step = (speed_mps - float(SPEEDS_MPS[0])) / STEP_MPS
        within = 1 + STAMP_JITTER * abs(speed_mps) / STEP_MPS
        if not 0 <= step < len(SPEEDS_MPS):  # also NaN
            return False
        return min(self._costs[max(math.ceil(step - within), 0) : int(step + within) + 1].tolist()) >= OVERRULING_LEAD

    def allows(self, followed_mps: float, dt_s: float) -> bool:
        """A speed that is being followed needs no lead: it stands until it is ruled out for a while."""
        self._overruled_s = self._overruled_s + dt_s if self.rules_out(followed_mps) else 0.0
        return self._overruled_s < PATIENCE_S

    def unrivalled(self, dt_s: float) -> float | None:
        """The one speed that has no rival, if there is one."""
        valley = min(max(VALLEY_M / dt_s, 2 * STEP_MPS), 10 * STEP_MPS)
        cheapest = SPEEDS_MPS[self._costs < 1]
        best = float(cheapest.mean())
        self.likeliest_mps = best if cheapest[-1] - cheapest[0] < 4 * valley else 0.0
        lead = self._costs[np.abs(SPEEDS_MPS - best) > valley].min()
        reachable = abs(best - self._confirmed_mps) <= valley + HARDEST_BRAKING_MPS2 * self._unconfirmed_s
        # In a queue, the other vehicles always contradict the speed.
        in_a_queue = not self._rails and abs(best) < CRAWLING_MPS
        uncontested = reachable and (self._residual < RESIDUAL_COST or in_a_queue)
        return best if lead >= (DECISIVE_LEAD if uncontested else OVERRULING_LEAD) else None

    def confirm(self, speed_mps: float) -> None:
        """Faces were found again at this speed."""
        self._confirmed_mps, self._unconfirmed_s = speed_mps, 0.0
