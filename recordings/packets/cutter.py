"""Which sweep each packet belongs to. Packets have no mark for that, so a sweep is cut by azimuth."""

import numpy as np

from ...stages.core.arrays import F64, I8
from ...stages.core.compiled import kernel
from ...stages.core.physics import LONGEST_SWEEP_S
from .sensor import Headers, Window

# Each packet gets one of these marks. FIRST and LAST are added to INSIDE.
STALE = 0  # repeated, or out of order
OUTSIDE = 1  # of the part of the turn that makes a sweep
INSIDE = 2
FIRST = 4
LAST = 8
STALE_WITHIN_S = 0.25  # a packet from farther back shows that the clock was set
SAME_TURN = 1e-4
WIDEST_PACKET_TURN = 0.07  # 32 of an Ouster's 512 columns
FASTEST_TURN_S = 0.04
USUAL_TURN_S = 0.1
CLOCK_SLACK_S = 0.001  # more than a sensor's clock jitters from one packet to the next
MOTOR_WANDER = 0.05  # a share of its speed, within one turn
SMOOTHING = 0.05  # enough to even out the rounding of azimuths and times
LONGEST_HIDDEN_STEP_S = 1.0  # a clock that steps by more has found the true time, and the stamps follow it

# Indices into the state array, which the kernels keep from one batch to the next.
TIME, PLACE, NUMBER, ARRIVAL = range(4)  # of the latest packet that was taken
ADVANCE, INTERVAL = range(4, 6)  # from one packet to the next, smoothed
AGE, IS_OPEN, END, END_BEFORE = range(6, 10)  # of the sweep; and where the last two ended
CLOCK_STEPS = 10  # the sum of the clock's steps that are hidden from the stamps


class Cutter:
    def __init__(self, window: Window, direction: int) -> None:
        """`direction` is 1 for a head that spins clockwise, and else -1."""
        self.window = window
        self.direction = direction
        self._state = np.zeros(CLOCK_STEPS + 1)
        self._state[[TIME, PLACE, NUMBER, END, END_BEFORE]] = -np.inf, 2.0, np.nan, 2.0, 3.0

    def mark(self, headers: Headers, arrivals_s: F64) -> tuple[I8, F64]:
        """Each packet's mark, and by how much the sensor's clock had been stepped until then."""
        places = (self.direction * headers.turn - self.window.start) % 1
        numbers = np.full(len(places), np.nan) if headers.sequence is None else headers.sequence.astype(float)
        return _mark(places, headers.time_s, numbers, arrivals_s, self.window.span, self._state)

    @property
    def turn_left(self) -> float:
        """The part of a turn from the latest packet to the one that ends a sweep."""
        state = self._state
        span = self.window.span
        end = min(span, state[END]) if abs(state[END] - state[END_BEFORE]) < SAME_TURN else span
        return float(end - state[PLACE]) % 1


def seconds_a_turn(turn: F64, time_s: F64) -> float:
    """The motor's period, measured only between neighbouring packets whose clock was not stepped."""
    advances = np.abs((np.diff(turn) + 0.5) % 1 - 0.5)
    intervals_s = np.diff(time_s)
    ran_on = (intervals_s > 0) & (intervals_s < advances * LONGEST_SWEEP_S + CLOCK_SLACK_S)
    ran_on &= advances < WIDEST_PACKET_TURN
    turn_s = intervals_s[ran_on].sum() / max(advances[ran_on].sum(), SAME_TURN)
    return float(turn_s) if FASTEST_TURN_S < turn_s < LONGEST_SWEEP_S else USUAL_TURN_S


@kernel
def _mark(places: F64, times_s: F64, numbers: F64, arrivals_s: F64, span: float, state: F64) -> tuple[I8, F64]:
    marks = np.full(len(places), STALE, np.int8)
    clock_steps_s = np.zeros(len(places))
    for i in range(len(places)):
        place = places[i]
        advance = (place - state[PLACE]) % 1
        interval_s = times_s[i] - state[TIME]
        has_next_number = numbers[i] == state[NUMBER] + 1
        is_neighbour = has_next_number or (np.isnan(numbers[i]) and advance < 1.5 * state[ADVANCE])

        step_s = _clock_step_s(advance, interval_s, arrivals_s[i] - state[ARRIVAL], is_neighbour, state)
        interval_s -= step_s
        is_old = -STALE_WITHIN_S < interval_s < 0 or (interval_s == 0 and not 0 < advance < 0.5)
        if is_old and not has_next_number:
            continue
        state[CLOCK_STEPS] = state[CLOCK_STEPS] + step_s if abs(step_s) < LONGEST_HIDDEN_STEP_S else 0.0

        # If a whole turn is lost, the azimuth goes on as if nothing had happened.
        lost_a_turn = interval_s > STALE_WITHIN_S / 3 and place - state[PLACE] < 0.4
        state[AGE] += interval_s
        begins = place < state[PLACE] or lost_a_turn or not 0 <= state[AGE] < LONGEST_SWEEP_S
        if begins:
            state[END_BEFORE] = state[END]
            state[END] = state[PLACE]
            state[AGE] = 0.0
            state[IS_OPEN] = place < span
        if _ran_on(advance, interval_s):
            weight = SMOOTHING if state[ADVANCE] else 1.0
            state[ADVANCE] += weight * (advance - state[ADVANCE])
            state[INTERVAL] += weight * (interval_s - state[INTERVAL])
        state[TIME] = times_s[i]
        state[PLACE] = place
        state[NUMBER] = numbers[i]
        state[ARRIVAL] = arrivals_s[i]

        marks[i] = OUTSIDE
        clock_steps_s[i] = state[CLOCK_STEPS]
        if state[IS_OPEN]:
            # A sensor with a narrowed view falls silent, always at the same place. Waiting for more would cost a turn.
            falls_silent = abs(state[END] - state[END_BEFORE]) < SAME_TURN and state[END] - SAME_TURN < place < 0.98
            ends = place >= span or falls_silent
            marks[i] = INSIDE + FIRST * begins + LAST * ends
            state[IS_OPEN] = not ends
    return marks, clock_steps_s


@kernel
def _clock_step_s(advance: float, interval_s: float, waited_s: float, is_neighbour: bool, state: F64) -> float:
    """By how much the sensor's clock was stepped since the last packet.

    The head turns evenly, so its azimuth shows how much time really passed.
    """
    if not (state[INTERVAL] and 0 < advance < 1 - WIDEST_PACKET_TURN):
        return 0.0
    turning_s = advance * state[INTERVAL] / state[ADVANCE]
    if advance < WIDEST_PACKET_TURN:
        return interval_s - turning_s if is_neighbour and not _ran_on(advance, interval_s) else 0.0
    # Over a gap, such as the silence of a narrowed view, the arrival must agree with the head. A clock that is ahead
    # there is believed, since a turn may be lost.
    came_on_time = abs(waited_s - turning_s) < turning_s / 3
    is_behind = interval_s < (1 - MOTOR_WANDER) * turning_s - CLOCK_SLACK_S
    return interval_s - turning_s if came_on_time and is_behind else 0.0


@kernel
def _ran_on(advance: float, interval_s: float) -> bool:
    """Whether the head and the clock both moved as they do between two neighbouring packets."""
    return 0 < advance < WIDEST_PACKET_TURN and 0 <= interval_s < advance * LONGEST_SWEEP_S + CLOCK_SLACK_S
