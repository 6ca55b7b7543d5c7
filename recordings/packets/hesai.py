"""Hesai's spinning sensors."""

from functools import partial

import numpy as np

from ...stages.core.arrays import F32, F64, I64, U8
from ...stages.core.cloud import MAX_POINTS, SENSOR_DEGRADED, SENSOR_FAULT, WINDOW_BLOCKED, Cloud
from ...stages.core.compiled import fast_kernel, kernel
from .batch import numbers
from .calibration import Sources, find_calibration
from .hesai_models import HAS_SEQUENCE, SEQUENCE_BYTES, Layout, parse_angles
from .sensor import POINT, Headers, Window

TURN = 36_000  # of a block's azimuth
CODES_UNDER, BLOCKED_CODES = 4, (1, 2)  # of a distance: 0 is not fired, 3 no echo
ON_THE_WINDOW_M = 0.1  # a blocked beam is given as an echo from here
BLOCKED_SHARE = 0.01  # of a sweep's rays; fewer may be a drop of rain
UNTRUSTED_STATES, DEGRADED_STATES = (0, 6, 7), (2, 3, 4, 5)  # starting, shut down, standby; warning to shutting down
SHUT_DOWN = 1
SAME_STEP = 0.05  # a share: the motor's speed wanders by less, and resolutions differ by more
REMEDY = "get the unit's angle file (.csv) from its web page, under Calibration, or from Hesai"


class Hesai:
    def __init__(self, layout: Layout, packet: U8, sources: Sources) -> None:
        self.name, self.size, self._layout = layout.name, len(packet), layout
        self._head = packet[: max(layout.protocol.header_bytes, 2)].copy()
        # The return mode may change while it runs, and so may bytes that say nothing of the layout.
        self._fixed = [k for k in (0, 1, 2, 3, 6, 7, 9, 11) if k < (len(self._head) if len(self._head) != 8 else 4)]
        angles = find_calibration(sources, ".csv", partial(parse_angles, layout=layout), self.name, REMEDY)
        (elevation, offset), self._step = angles, 0.0
        level = np.cos(elevation)
        self._beams = np.array([level * np.cos(offset), level * np.sin(offset), np.sin(elevation)], np.float32)
        self.spread_turn = float(np.abs(offset).max()) / (2 * np.pi)

    def headers(self, rows: U8) -> Headers:
        layout, tail = self._layout, self._layout.protocol.tail
        azimuth = numbers(rows, layout.first_azimuth, "<u2")
        sound = (rows[:, self._fixed] == self._head[self._fixed]).all(axis=1) & (azimuth <= TURN)
        numbered = self.size >= layout.tail + tail.size + SEQUENCE_BYTES and (
            len(self._head) < 12 or self._head[11] & HAS_SEQUENCE
        )
        sequence = numbers(rows, layout.tail + tail.size, "<u4") if numbered else None
        return Headers(
            sound, azimuth / TURN, _times_s(rows, layout.tail + tail.utc, layout.tail + tail.microseconds), sequence
        )

    def decode(self, rows: U8, window: Window) -> Cloud:
        layout = self._layout
        starts = layout.first_azimuth + layout.block_bytes * np.arange(layout.blocks)
        azimuth = np.column_stack([numbers(rows, start, "<u2") for start in starts.tolist()])
        # The echoes of one firing stand in blocks of one azimuth.
        echoes = max(int(np.median(np.count_nonzero(azimuth == azimuth[:, :1], axis=1))), 1)
        echoes = echoes if layout.blocks % echoes == 0 else 1
        column, columns = self._columns(azimuth[:, ::echoes].ravel() / TURN, window)
        slot = (column[:, None] * echoes + np.arange(echoes)).ravel()
        points = np.empty((min(columns * echoes, MAX_POINTS // layout.channels), layout.channels), POINT)
        xyz = points.view(np.float32).reshape(*points.shape, 4)
        blocked = _decode(rows, starts, layout.channel_bytes, layout.unit_m, self._beams, slot, xyz)
        time_s = float(self.headers(rows[:1]).time_s[0])
        state = self._state(rows) or (WINDOW_BLOCKED if blocked > BLOCKED_SHARE * points.size else None)
        return Cloud(points.reshape(-1), time_s if time_s > 0 else None, sensor_state=state)

    def _columns(self, turn: F64, window: Window) -> tuple[I64, int]:
        """Each firing's column, with empty ones for lost firings; and their number, the same each turn."""
        steps = (np.diff(turn) + 0.5) % 1 - 0.5
        direction = -1 if len(steps) and np.median(steps) < 0 else 1
        steps = steps * direction % 1
        single = steps[(steps > 0) & (steps < 1.5 * np.median(steps))] if len(steps) else steps
        if len(single) > 20 and abs(single.mean() - self._step) > SAME_STEP * self._step:
            self._step = float(single.mean())
        step = self._step or 10 / TURN
        first = round((direction * turn[0] - window.start) % 1 / step)
        column = first + np.concatenate([[0], np.maximum(np.rint(steps / step), 1).cumsum()]).astype(np.int64)
        return column, int(window.span / step * (1 + SAME_STEP)) + self._layout.blocks + 1

    def _state(self, rows: U8) -> str | None:
        layout, power = self._layout, self._layout.protocol.tail.power_state
        states = rows[:, layout.safety + 1] >> 5 if layout.safety else np.ones(1)
        if np.isin(states, UNTRUSTED_STATES).any() or (power and (rows[:, layout.tail + power] == SHUT_DOWN).any()):
            return SENSOR_FAULT
        return SENSOR_DEGRADED if np.isin(states, DEGRADED_STATES).any() else None


@kernel
def _times_s(rows: U8, utc: int, microseconds: int) -> F64:
    times_s = np.empty(len(rows))
    for i in range(len(rows)):
        year, month, day, hour, minute, second = rows[i, utc : utc + 6].astype(np.int64)
        seconds = day << 24 | hour << 16 | minute << 8 | second  # Unix time, if there is no year
        if year:
            march_year = year + (1900 if year >= 70 else 2000) - (month < 3)
            days = march_year * 365 + march_year // 4 - march_year // 100 + march_year // 400
            days += (153 * ((month + 9) % 12) + 2) // 5 + day - 719_469
            seconds = days * 86_400 + hour * 3600 + minute * 60 + second
        part = 0
        for k in range(4):
            part |= np.int64(rows[i, microseconds + k]) << 8 * k
        times_s[i] = seconds + part % 1_000_000 / 1e6
    return times_s


@fast_kernel
def _decode(rows: U8, starts: I64, channel_bytes: int, unit_m: float, beams: F32, slots: I64, points: F32) -> int:
    """Fill `points` (slots, channels, 4), and count the beams that the window blocks."""
    tags, channels, blocked, filled = points.view(np.uint32), points.shape[1], 0, 0
    for block in range(len(slots) + 1):
        slot = min(slots[block], len(points)) if block < len(slots) else len(points)
        for empty in range(filled, slot):
            for channel in range(channels):
                points[empty, channel, 0] = points[empty, channel, 1] = points[empty, channel, 2] = 0.0
                tags[empty, channel, 3] = channel << 16
        if slot == len(points):
            break
        data, filled = rows[block // len(starts), starts[block % len(starts)] :], slot + 1
        angle = (data[0] | np.int64(data[1]) << 8) * (2 * np.pi / TURN)
        sin, cos, out, tag = np.float32(np.sin(angle)), np.float32(np.cos(angle)), points[slot], tags[slot]
        for channel in range(channels):
            at = np.uint64(2 + channel * channel_bytes)
            distance = np.int32(data[at]) | np.int32(data[at + np.uint64(1)]) << 8
            is_blocked = (distance == BLOCKED_CODES[0]) | (distance == BLOCKED_CODES[1])
            range_m = np.float32(distance * unit_m if distance >= CODES_UNDER else ON_THE_WINDOW_M * is_blocked)
            out[channel, 0] = range_m * (sin * beams[0, channel] + cos * beams[1, channel])
            out[channel, 1] = range_m * (cos * beams[0, channel] - sin * beams[1, channel])
            out[channel, 2] = range_m * beams[2, channel]
            tag[channel, 3], blocked = channel << 16 | data[at + np.uint64(2)], blocked + is_blocked
    return blocked
