"""How much later than usual a frame arrives against its stamp, as it does behind a queue that fills.

The two clocks need not agree. The least delay so far stands for "on time".
"""

import math
from dataclasses import replace

from ....pipeline import Result

CLOCK_DRIFT = 2e-4  # the most by which the rates of two quartz clocks differ
PAUSE_S = 1.0  # after such a silence, a sender may go on from its old stamp
BACKLOG_S = 2.0  # what a link held back in a pause has been delivered by then


class Lateness:
    def __init__(self) -> None:
        self._stamp = self._arrived_at = self._resumed_at = math.nan
        self._least_delay_s = math.inf
        self._late_s = 0.0

    def update(self, stamp: float | None, arrived_at: float) -> float:
        """The frame's lateness in seconds. If its stamp is missing or unchanged, the last value stays."""
        if not stamp or stamp == self._stamp:
            return self._late_s
        delay_s = arrived_at - stamp
        waited_s = arrived_at - self._arrived_at
        if waited_s - (stamp - self._stamp) > PAUSE_S:
            self._resumed_at = arrived_at
        if not stamp > self._stamp or arrived_at - self._resumed_at > BACKLOG_S:  # the sender's clock was set
            self._least_delay_s = delay_s
            self._resumed_at = math.nan
        else:
            self._least_delay_s = min(self._least_delay_s + CLOCK_DRIFT * waited_s, delay_s)
        self._stamp = stamp
        self._arrived_at = arrived_at
        self._late_s = delay_s - self._least_delay_s
        return self._late_s


def as_late(result: Result) -> Result:
    """A result that has run out before it is sent says nothing of the track as it is now. A brake still holds."""
    decision = Result.blind("late", backend=result.backend).decision
    if (found := result.decision).level == "brake":
        decision = replace(decision, level=found.level, reason=found.reason, track_id=found.track_id)
    elif result.blind_for:
        return result
    decision = replace(decision, stopping_m=found.stopping_m)
    return replace(result, decision=decision, blind_for=result.blind_for or "late")
