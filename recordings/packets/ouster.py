"""Ouster's sensors, in the 13 packet profiles of `ouster-sdk` 1.0.1.

On packets that the SDK built, points lie within 0.02 mm of its own; `FIVE_WORD_PIXEL` was not compared.

A ray counts as blocked from a `WINDOW` value of 128 out of 255. That threshold is our assumption, and is untried on a
real unit. Firmware before 3.2 does not fill the field in.
"""

from collections import defaultdict
from functools import cache, partial
from itertools import product

import numpy as np

from ...stages.core.arrays import F32, F64, I64, U8
from ...stages.core.cloud import SENSOR_DEGRADED, WINDOW_BLOCKED, Cloud, SensorPose
from ...stages.core.compiled import fast_kernel
from .batch import numbers
from .calibration import Sources, find_calibration
from .ouster_metadata import HEADERS, LEGACY, PROFILES, parse_metadata
from .sensor import BLOCKED_SHARE, ON_THE_WINDOW_M, POINT, POINT_WORDS, STANDARD_GRAVITY_MPS2, Headers, Sweep

LEVEL = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
LIDAR_PACKET = 1  # the first byte of a header
# Offsets in a header.
THERMAL_AT = 18
SHOT_LIMITING_AT = 19
# Offsets in a column, and in a reading of the IMU. Both start with their time in ns.
NUMBER_AT = 8
STATUS_AT = 10
BLOCKED_FROM = 128  # of the WINDOW field, which runs to 255
# A legacy IMU packet holds one reading, in g.
LEGACY_IMU_BYTES = 48
LEGACY_ACCELERATION_AT = 24
# A newer IMU packet holds several readings, in m/s².
FIRST_READING_AT = 132
READING_BYTES = 36
ACCELERATION_AT = 12
REMEDY = "save the unit's metadata (.json) from http://SENSOR/api/v1/sensor/metadata, in the mode that it runs in"


def is_ouster(packet: U8) -> bool:
    """The packets have no mark, but their sizes follow a rule, and their columns count up."""
    for header_bytes, columns in _shapes().get(len(packet), ()):
        number = numbers(packet[header_bytes : len(packet) - header_bytes].reshape(columns, -1), NUMBER_AT, "<u2")
        counts_up = 2 * np.count_nonzero(np.diff(number) == 1) >= columns - 1
        if counts_up and (packet[0] == LIDAR_PACKET if header_bytes else columns >= 4):
            return True
    return False


@cache
def _shapes() -> dict[int, set[tuple[int, int]]]:
    """By a packet's size: the bytes of header and the number of columns that it may have."""
    shapes = defaultdict(set)
    for profile, channels, columns in product(PROFILES.values(), (16, 32, 64, 128, 256), range(1, 33)):
        header_bytes = 0 if profile is LEGACY else HEADERS["STANDARD"].size
        shapes[2 * header_bytes + columns * profile.column_bytes(channels)].add((header_bytes, columns))
    return dict(shapes)


class Ouster:
    doubt = None

    def __init__(self, packet: U8, sources: Sources) -> None:
        self._meta = meta = find_calibration(sources, ".json", partial(parse_metadata, packet=packet), "Ouster", REMEDY)
        self.name = meta.name
        self.size = len(packet)
        newer_imu_bytes = FIRST_READING_AT + meta.imu_readings * READING_BYTES + meta.header.size
        self.imu_size: int | None = newer_imu_bytes if meta.imu_readings else LEGACY_IMU_BYTES
        self.imu_port: int | None = meta.imu_port
        widest_rad = np.abs(np.arctan2(meta.beams[1], meta.beams[0])).max()
        self.spread_turn = float(widest_rad) / (2 * np.pi) + meta.packet_columns / meta.columns
        self._zero_turn = float(np.arctan2(*meta.to_sensor[:2, 0])) / (2 * np.pi)

    def headers(self, rows: U8) -> Headers:
        meta = self._meta
        column = numbers(rows, meta.header.size + NUMBER_AT, "<u2")
        sound = (column < meta.columns) & (column % meta.packet_columns == 0)
        first, last = (end // meta.packet_columns for end in meta.window)
        frame = numbers(rows, meta.header.frame_at, "<u2")
        sequence = frame * (last - first + 1) + column // meta.packet_columns if first <= last else None
        # Columns outside the sensor's window have no time, so a packet has that of its latest column.
        times_ns = np.ascontiguousarray(self._columns(rows)[..., :NUMBER_AT]).view("<u8")[..., 0].max(axis=1)
        return Headers(sound, (self._zero_turn + column / meta.columns) % 1, times_ns / 1e9, sequence)

    def accelerations_mps2(self, rows: U8) -> F64:
        meta = self._meta
        if meta.imu_readings:
            readings = rows[:, FIRST_READING_AT : -meta.header.size].reshape(-1, READING_BYTES)
            read_mps2 = _vectors(readings[readings[:, STATUS_AT] & 1 == 1], ACCELERATION_AT)
        else:
            read_mps2 = _vectors(rows, LEGACY_ACCELERATION_AT) * STANDARD_GRAVITY_MPS2
        return read_mps2 @ meta.imu_to_sensor.T

    def decode(self, sweep: Sweep) -> Cloud:
        meta = self._meta
        profile = self._meta.profile
        channels = self._meta.beams.shape[1]
        columns = self._columns(sweep.rows).reshape(-1, profile.column_bytes(channels))
        is_valid = columns[:, -1] == 0xFF if profile.column_footer_bytes else columns[:, STATUS_AT] & 1 == 1
        columns = columns[is_valid & (numbers(columns, NUMBER_AT, "<u2") < meta.columns)]
        number = numbers(columns, NUMBER_AT, "<u2")
        places = (number - int((sweep.window.start - self._zero_turn) * meta.columns)) % meta.columns
        count = min(int(sweep.window.span * meta.columns) + 2 * meta.packet_columns + 1, meta.columns)
        since_first = (np.arange(count) - (places[0] if len(places) else 0)) % meta.columns

        points = np.zeros((count, len(profile.echoes), channels), POINT)
        points["ring"] = np.arange(channels)
        points["time"] = (since_first / meta.columns * sweep.turn_s)[:, None, None]
        blocked = _decode(
            columns,
            places,
            -2 * np.pi * number / meta.columns,
            np.array([profile.column_header_bytes, profile.pixel_bytes, 2**profile.range_bits - 1, profile.unit_mm]),
            np.array(profile.echoes),
            profile.window_at or 0,
            meta.beams,
            meta.beam_origin_m,
            meta.to_sensor,
            points.view(np.float32).reshape(*points.shape, POINT_WORDS),
        )
        x, y, z = (meta.to_sensor @ [0, 0, meta.beam_origin_m[1], 1])[:3].tolist()
        return Cloud(
            points.reshape(-1),
            float(numbers(columns[:1], 0, "<i8")[0]) / 1e9 if len(columns) else None,
            sensor_state=self._state(sweep.rows, blocked / max(len(columns) * channels, 1)),
            pose=SensorPose((x, y, z), LEVEL, LEVEL),
        )

    def _columns(self, rows: U8) -> U8:
        """(packets, columns, bytes)"""
        meta = self._meta
        shape = len(rows), meta.packet_columns, meta.profile.column_bytes(meta.beams.shape[1])
        return rows[:, meta.header.size : self.size - meta.header.size].reshape(shape)

    def _state(self, rows: U8, blocked_share: float) -> str | None:
        if self._meta.header.size and ((rows[:, THERMAL_AT] | rows[:, SHOT_LIMITING_AT]) & 0x0F).any():
            return SENSOR_DEGRADED
        return WINDOW_BLOCKED if blocked_share > BLOCKED_SHARE else None


def _vectors(rows: U8, at: int) -> F64:
    """Three floats from each row, where they are finite."""
    vectors = np.ascontiguousarray(rows[:, at : at + 12]).view("<f4")
    return vectors[np.isfinite(vectors).all(axis=1)].astype(float)


@fast_kernel
def _decode(
    columns: U8,
    places: I64,
    angles: F64,
    pixels: I64,
    echoes: I64,
    window_at: int,
    beams: F64,
    origin_m: tuple[float, float],
    to_sensor: F64,
    points: F32,
) -> int:
    """Fill `points` (places, echoes, channels, words), and count the beams that the window blocks.

    Each beam starts a little off the axis, and its range counts that stretch too.
    A blocked beam keeps an echo that it has.
    """
    first, pixel_bytes, mask, unit_mm = pixels
    tags = points.view(np.uint32)  # the fourth word holds the intensity and the ring
    lead_m = np.hypot(*origin_m)
    blocked = 0
    for k in range(len(columns)):
        cos = np.cos(angles[k])
        sin = np.sin(angles[k])
        for echo in range(len(echoes) if places[k] < len(points) else 0):
            at = echoes[echo, 0]
            for channel in range(beams.shape[1]):
                pixel = columns[k, first + channel * pixel_bytes :]
                units = (pixel[at] | np.int64(pixel[at + 1]) << 8 | np.int64(pixel[at + 2]) << 16) & mask
                range_m = units * unit_mm / 1000 - lead_m
                if echo == 0 and window_at and pixel[window_at] >= BLOCKED_FROM:
                    blocked += 1
                    range_m = range_m if range_m > 0 else ON_THE_WINDOW_M
                if range_m > 0:
                    out = range_m * beams[0, channel] + origin_m[0]
                    aside = range_m * beams[1, channel]
                    x = cos * out - sin * aside
                    y = sin * out + cos * aside
                    z = range_m * beams[2, channel] + origin_m[1]
                    for a in range(3):
                        points[places[k], echo, channel, a] = (
                            to_sensor[a, 0] * x + to_sensor[a, 1] * y + to_sensor[a, 2] * z + to_sensor[a, 3]
                        )
                    tags[places[k], echo, channel, 3] |= pixel[echoes[echo, 1]]
    return blocked
