"""Which sweep each packet belongs to. Packets have no mark for that, so a sweep is cut by azimuth."""

import numpy as np

from ...stages.core.arrays import F64, I8
from ...stages.core.compiled import kernel
from ...stages.core.physics import LONGEST_SWEEP_S
from .sensor import Window

STALE, OUTSIDE, INSIDE, FIRST, LAST = 0, 1, 2, 4, 8  # marks; the last two add to INSIDE
STALE_WITHIN_S = 0.25  # a packet from farther back shows that the clock was set
SAME_TURN = 1e-4
TIME, PLACE, BEGAN, IS_OPEN, END, END_BEFORE = range(6)  # of the state


class Cutter:
    def __init__(self) -> None:
        self._state = np.array([-np.inf, 2.0, -np.inf, 0.0, 2.0, 3.0])

    def mark(self, turn: F64, time_s: F64, window: Window) -> I8:
        """`turn` rises as the head spins."""
        return _mark((turn - window.start) % 1, time_s, window.span, self._state)

    def turn_left(self, window: Window) -> float:
        state = self._state
        end = min(window.span, state[END]) if abs(state[END] - state[END_BEFORE]) < SAME_TURN else window.span
        return float(end - state[PLACE]) % 1


@kernel
def _mark(places: F64, times_s: F64, span: float, state: F64) -> I8:
    marks = np.full(len(places), STALE, np.int8)
    for i in range(len(places)):
        place, behind_s = places[i], state[TIME] - times_s[i]
        if 0 < behind_s < STALE_WITHIN_S or (behind_s == 0 and not 0 < (place - state[PLACE]) % 1 < 0.5):
            continue
        # If a whole turn is lost, the azimuth goes on as if nothing had happened.
        lost_a_turn = -behind_s > STALE_WITHIN_S / 3 and place - state[PLACE] < 0.4
        begins = place < state[PLACE] or lost_a_turn or not 0 <= times_s[i] - state[BEGAN] < LONGEST_SWEEP_S
        if begins:
            state[END], state[END_BEFORE] = state[PLACE], state[END]
            state[BEGAN], state[IS_OPEN] = times_s[i], place < span
        state[TIME], state[PLACE], marks[i] = times_s[i], place, OUTSIDE
        if state[IS_OPEN]:
            # A sensor with a narrowed view falls silent, always at the same place. Waiting for more would cost a turn.
            falls_silent = abs(state[END] - state[END_BEFORE]) < SAME_TURN and state[END] - SAME_TURN < place < 0.98
            ends = place >= span or falls_silent
            marks[i], state[IS_OPEN] = INSIDE + FIRST * begins + LAST * ends, not ends
    return marks
