"""Hesai's spinning sensors."""

from functools import partial
from pathlib import Path

import numpy as np

from ...stages.core.arrays import F32, F64, I64, U8
from ...stages.core.cloud import MAX_POINTS, SENSOR_DEGRADED, SENSOR_FAULT, WINDOW_BLOCKED, Cloud
from ...stages.core.compiled import fast_kernel, kernel
from ...stages.core.errors import InputError
from ..source import CalibrationError
from ..text import read_settings
from .batch import numbers
from .calibration import Sources, find_calibration
from .hesai_crc import CrcCheck
from .hesai_files import FiringTimes, parse_angles, parse_firing_times
from .hesai_models import Layout, Model
from .sensor import BLOCKED_SHARE, POINT, POINT_WORDS, STANDARD_GRAVITY_MPS2, Headers, Sweep, Window

TURN = 36_000  # a block's azimuth counts hundredths of a degree
SAME_STEP = 0.05  # firing steps within this share are one resolution; the motor's speed wanders by less
# Offsets in the tail of a model with firing modes.
AZIMUTH_STATES_AT = 9
OPERATION_AT = 11
FIRST_MODES, LAST_MODES = np.array([[0, 0, 4, 6], [3, 3, 5, 7]])  # in high resolution, shut down, standard, saving
# Offsets in the IMU's part of the tail.
IMU_UNIT_AT = 2  # it is given in millionths of g
ACCELERATION_AT = 10
REMEDY = "get the unit's angle file (.csv) from its web page, under Calibration, or from Hesai"


class Hesai:
    imu_port: int | None = None

    def __init__(self, layout: Layout, packet: U8, sources: Sources) -> None:
        model = layout.model
        self.name = f"Hesai {model.name}"
        self.size = len(packet)
        self.imu_size = None if layout.imu is None else self.size
        self._layout = layout
        self._crcs = CrcCheck(layout)
        # The return mode may change while it runs, and so may bytes that say nothing of the layout.
        self._fixed_at = {0: [0, 1], 8: [0, 1, 2, 3], 12: [0, 1, 2, 3, 6, 7, 9, 11]}[model.header_bytes]
        self._fixed = packet[self._fixed_at]
        self._elevation_rad, self._offset_rad = find_calibration(
            sources, ".csv", partial(parse_angles, model=model), self.name, REMEDY
        )
        self._firing = _read_firing_times(sources.firing_times, model)
        self._step = 0.0  # from one firing to the next, in turns
        self.spread_turn = float(np.abs(self._offset_rad).max()) / (2 * np.pi)

    @property
    def doubt(self) -> str | None:
        if not (parts := self._crcs.unproven):
            return None
        return f"the CRC of the packets' {' and '.join(parts)} has never matched, so damage there goes unnoticed"

    def headers(self, rows: U8) -> Headers:
        layout = self._layout
        azimuth = numbers(rows, layout.first_azimuth, "<u2")
        sound = (rows[:, self._fixed_at] == self._fixed).all(axis=1) & (azimuth <= TURN) & self._crcs.passes(rows)
        sequence = None if layout.sequence is None else numbers(rows, layout.sequence, "<u4")
        return Headers(sound, azimuth / TURN, self._times_s(rows), sequence)

    def accelerations_mps2(self, rows: U8) -> F64:
        """The IMU's readings, taken to have the points' axes as Hesai's driver takes them.

        A packet with a unit of 0 has no reading.
        """
        at = self._layout.imu or 0
        unit_g = numbers(rows, at + IMU_UNIT_AT, "<u2") * 1e-6
        counts = np.column_stack([numbers(rows, at + ACCELERATION_AT + 2 * axis, "<i2") for axis in range(3)])
        return (counts * unit_g[:, None] * STANDARD_GRAVITY_MPS2)[unit_g > 0]

    def decode(self, sweep: Sweep) -> Cloud:
        rows = sweep.rows
        layout = self._layout
        model = self._layout.model
        starts = layout.first_azimuth + layout.block_bytes * np.arange(layout.blocks)
        azimuth = np.column_stack([numbers(rows, start, "<u2") for start in starts.tolist()])
        # The echoes of one firing stand in blocks of one azimuth.
        echoes = max(int(np.median(np.count_nonzero(azimuth == azimuth[:, :1], axis=1))), 1)
        echoes = echoes if layout.blocks % echoes == 0 else 1
        column, columns, direction = self._columns(azimuth[:, ::echoes].ravel() / TURN, sweep.window)
        slot_count = min(columns * echoes, MAX_POINTS // model.channels)
        since_first = np.maximum(np.arange(slot_count) // echoes - column[0], 0)

        points = np.empty((slot_count, model.channels), POINT)
        blocked = _decode(
            rows,
            starts,
            layout.channel_bytes,
            layout.unit_m,
            np.array(model.codes_m, np.float32),
            model.blocked_code,
            self._beams(rows, direction),
            self._firing_modes(rows),
            self._firing.near_field_m,
            (column[:, None] * echoes + np.arange(echoes)).ravel(),
            (since_first * self._step * sweep.turn_s).astype(np.float32),
            points.view(np.float32).reshape(*points.shape, POINT_WORDS),
        )
        time_s = float(self._times_s(rows[:1])[0])
        state = self._state(rows) or (WINDOW_BLOCKED if blocked > BLOCKED_SHARE * points.size else None)
        return Cloud(points.reshape(-1), time_s if time_s > 0 else None, sensor_state=state)

    def _times_s(self, rows: U8) -> F64:
        at = self._layout.tail
        tail = self._layout.model.tail
        return _times_s(rows, at + tail.utc, at + tail.microseconds)

    def _columns(self, turn: F64, window: Window) -> tuple[I64, int, int]:
        """Each firing's column, leaving room for lost firings; how many columns a sweep has; which way it spins."""
        steps = (np.diff(turn) + 0.5) % 1 - 0.5
        direction = -1 if len(steps) and np.median(steps) < 0 else 1
        steps = steps * direction % 1
        single = steps[(steps > 0) & (steps < 1.5 * np.median(steps))] if len(steps) else steps
        if len(single) > 20 and abs(single.mean() - self._step) > SAME_STEP * self._step:
            self._step = float(single.mean())
        step = self._step or 10 / TURN
        first = round((direction * turn[0] - window.start) % 1 / step)
        column = first + np.concatenate([[0], np.maximum(np.rint(steps / step), 1).cumsum()]).astype(np.int64)
        return column, int(window.span / step * (1 + SAME_STEP)) + self._layout.blocks + 1, direction

    def _beams(self, rows: U8, direction: int) -> F32:
        """(modes, 2, 3, channels): each beam's direction at azimuth 0. The head turns on until the channel fires."""
        rpm = np.median(numbers(rows, self._layout.tail + self._layout.model.tail.rpm, "<u2"))
        offset_rad = self._offset_rad + direction * self._firing.delays_s * rpm / 60 * 2 * np.pi
        level = np.cos(self._elevation_rad)
        up = np.broadcast_to(np.sin(self._elevation_rad), offset_rad.shape)
        return np.stack([level * np.cos(offset_rad), level * np.sin(offset_rad), up], axis=2).astype(np.float32)

    def _firing_modes(self, rows: U8) -> I64:
        """Each block's row in the table of firing times."""
        tail = self._layout.tail
        blocks = self._layout.blocks
        if len(self._firing.delays_s) == 1:
            return np.zeros(len(rows) * blocks, np.int64)
        operation = rows[:, tail + OPERATION_AT, None] & 3
        azimuth_state = numbers(rows, tail + AZIMUTH_STATES_AT, "<u2")[:, None] >> 14 - 2 * (np.arange(blocks) % 8) & 3
        return np.minimum(FIRST_MODES[operation] + azimuth_state, LAST_MODES[operation]).ravel()

    def _state(self, rows: U8) -> str | None:
        """The worst that any of the packets reports."""
        layout = self._layout
        model = self._layout.model
        states = set()
        if layout.safety is not None and model.safety_states:
            sent = np.unique(rows[:, layout.safety + 1] >> 5).tolist()
            states = {model.safety_states.get(state, SENSOR_FAULT) for state in sent}
        if model.flag and (rows[:, layout.tail + model.flag.at] == 1).any():
            states.add(model.flag.state)
        return next((state for state in (SENSOR_FAULT, SENSOR_DEGRADED) if state in states), None)


def _read_firing_times(path: str, model: Model) -> FiringTimes:
    if not path:
        return FiringTimes(np.zeros((1, 2, model.channels)))
    try:
        return parse_firing_times(read_settings(Path(path)), model)
    except (InputError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CalibrationError(
            f"the firing times {path} cannot be used for this Hesai {model.name}: {cause}; "
            "name the model's firetime correction file as sensor.firing_times, or leave that out"
        ) from error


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
def _decode(
    rows: U8,
    starts: I64,
    channel_bytes: int,
    unit_m: float,
    codes_m: F32,
    blocked_code: int,
    beams: F32,
    modes: I64,
    near_field_m: float,
    slots: I64,
    slot_times_s: F32,
    points: F32,
) -> int:
    """Put each block into its slot of `points` (slots, channels, words), and count the beams that the window blocks."""
    tags = points.view(np.uint32)  # the fourth word holds the intensity and the ring
    channels = points.shape[1]
    blocked = filled = 0
    for block in range(len(slots) + 1):
        slot = min(slots[block], len(points)) if block < len(slots) else len(points)
        for empty in range(filled, slot):
            for channel in range(channels):
                points[empty, channel, 0] = points[empty, channel, 1] = points[empty, channel, 2] = 0.0
                tags[empty, channel, 3] = channel << 16
                points[empty, channel, 4] = slot_times_s[empty]
        if slot == len(points):
            break
        filled = slot + 1
        data = rows[block // len(starts), starts[block % len(starts)] :]
        angle = (data[0] | np.int64(data[1]) << 8) * (2 * np.pi / TURN)
        sin = np.float32(np.sin(angle))
        cos = np.float32(np.cos(angle))
        out = points[slot]
        tag = tags[slot]
        beam = beams[modes[block]]
        for channel in range(channels):
            at = np.uint64(2 + channel * channel_bytes)
            distance = np.int32(data[at]) | np.int32(data[at + np.uint64(1)]) << 8
            range_m = codes_m[distance] if distance < len(codes_m) else np.float32(distance * unit_m)
            field = np.uint64(range_m < near_field_m)
            out[channel, 0] = range_m * (sin * beam[field, 0, channel] + cos * beam[field, 1, channel])
            out[channel, 1] = range_m * (cos * beam[field, 0, channel] - sin * beam[field, 1, channel])
            out[channel, 2] = range_m * beam[field, 2, channel]
            tag[channel, 3] = channel << 16 | data[at + np.uint64(2)]
            out[channel, 4] = slot_times_s[slot]
            blocked += distance == blocked_code
    return blocked
