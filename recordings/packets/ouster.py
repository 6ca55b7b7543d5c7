"""Ouster's sensors, in each of their packet profiles."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...stages.core.arrays import F64, I64, U8
from ...stages.core.cloud import SENSOR_DEGRADED, Cloud, SensorPose
from ...stages.core.compiled import fast_kernel
from ...stages.core.errors import InputError
from .batch import numbers
from .calibration import Sources, find_calibration
from .sensor import POINT, Headers, Window

LEVEL = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
THERMAL_AT, SHOT_LIMITING_AT, SERIAL_AT = 18, 19, 7  # in the packet's header
REMEDY = "save the unit's metadata (.json) from http://SENSOR/api/v1/sensor/metadata, in the mode that it runs in"


class Profile(NamedTuple):
    pixel_bytes: int
    range_bits: int
    unit_mm: int
    echoes: tuple[tuple[int, int], ...]  # where in a pixel each has its range and its reflectivity
    header_bytes: int = 32  # and as many in the footer
    column_header_bytes: int = 12
    column_footer_bytes: int = 0
    frame_at: int = 2  # of the frame's number

    def packet_bytes(self, channels: int, columns: int) -> int:
        return 2 * self.header_bytes + columns * self.column_bytes(channels)

    def column_bytes(self, channels: int) -> int:
        return self.column_header_bytes + channels * self.pixel_bytes + self.column_footer_bytes


PROFILES = {
    "LEGACY": Profile(12, 20, 1, ((0, 4),), 0, 16, 4, frame_at=10),
    "RNG19_RFL8_SIG16_NIR16": Profile(12, 19, 1, ((0, 4),)),
    "RNG19_RFL8_SIG16_NIR16_DUAL": Profile(16, 19, 1, ((0, 3), (4, 7))),
    "FIVE_WORD_PIXEL": Profile(20, 19, 1, ((0, 3), (4, 7))),
    "RNG15_RFL8_NIR8": Profile(4, 15, 8, ((0, 2),)),
    "RNG15_RFL8_NIR8_DUAL": Profile(8, 15, 8, ((0, 2), (4, 6))),
    "FUSA_RNG15_RFL8_NIR8_DUAL": Profile(8, 15, 8, ((0, 2), (4, 6)), frame_at=4),
}
SIZES = {profile.packet_bytes(channels, 16) for profile in PROFILES.values() for channels in (16, 32, 64, 128)}


@dataclass(frozen=True)
class Metadata:
    name: str
    profile: Profile
    columns: int  # of a turn
    packet_columns: int
    window: tuple[int, int]  # the first and last column that are sent
    beams: F64  # (3, channels) each one's direction when the encoder looks along +x
    beam_origin_m: tuple[float, float]  # outward and up, from the axis
    to_sensor: F64  # (4, 4) in metres


def is_ouster(packet: U8) -> bool:
    """The packets have no mark, but their sizes are few, and their columns count up."""
    for profile in PROFILES.values() if len(packet) in SIZES else ():
        columns = packet[profile.header_bytes : len(packet) - profile.header_bytes]
        if len(columns) % 16 == 0 and (np.diff(numbers(columns.reshape(16, -1), 8, "<u2")) == 1).mean() > 0.5:
            return True
    return False


class Ouster:
    def __init__(self, packet: U8, sources: Sources) -> None:
        self._meta = meta = find_calibration(sources, ".json", partial(_parse, packet=packet), "Ouster", REMEDY)
        self.name, self.size = meta.name, len(packet)
        widest_rad = np.abs(np.arctan2(meta.beams[1], meta.beams[0])).max()
        self.spread_turn = float(widest_rad) / (2 * np.pi) + meta.packet_columns / meta.columns
        self._zero_turn = float(np.arctan2(*meta.to_sensor[:2, 0])) / (2 * np.pi)

    def headers(self, rows: U8) -> Headers:
        meta, at = self._meta, self._meta.profile.header_bytes
        column, (first, last) = numbers(rows, at + 8, "<u2"), (end // meta.packet_columns for end in meta.window)
        frame, packets = numbers(rows, meta.profile.frame_at, "<u2"), meta.columns // meta.packet_columns
        sequence = frame * (last - first + 1) + column // meta.packet_columns if first <= last else None
        sound = (column < meta.columns) & (column % (meta.columns // packets) == 0)
        # Columns outside the sensor's window have no time, so the frame's number and the column give the order.
        return Headers(
            sound, (self._zero_turn + column / meta.columns) % 1, (frame + column / meta.columns) / 20, sequence
        )

    def decode(self, rows: U8, window: Window) -> Cloud:
        meta, profile, channels = self._meta, self._meta.profile, self._meta.beams.shape[1]
        columns = rows[:, profile.header_bytes : self.size - profile.header_bytes].reshape(
            -1, profile.column_bytes(channels)
        )
        is_sound = columns[:, -1] == 0xFF if profile.column_footer_bytes else columns[:, 10] & 1 == 1
        columns = columns[is_sound & (numbers(columns, 8, "<u2") < meta.columns)]
        number = numbers(columns, 8, "<u2")
        place = (number - int((window.start - self._zero_turn) * meta.columns)) % meta.columns
        count = min(int(window.span * meta.columns) + 2 * meta.packet_columns + 1, meta.columns)
        points = np.zeros((count, len(profile.echoes), channels), POINT)
        points["ring"] = np.arange(channels)
        xyz = points.view(np.float32).reshape(*points.shape, 4)
        pixels = np.array(
            [profile.column_header_bytes, profile.pixel_bytes, 2**profile.range_bits - 1, profile.unit_mm]
        )
        angle = -2 * np.pi * number / meta.columns
        _decode(
            columns, place, angle, pixels, np.array(profile.echoes), meta.beams, meta.beam_origin_m, meta.to_sensor, xyz
        )
        limited = profile.header_bytes and ((rows[:, THERMAL_AT] | rows[:, SHOT_LIMITING_AT]) & 0x0F).any()
        x, y, z = (meta.to_sensor @ [0, 0, meta.beam_origin_m[1], 1])[:3].tolist()
        return Cloud(
            points.reshape(-1),
            float(numbers(columns[:1], 0, "<i8")[0]) / 1e9 if len(columns) else None,
            sensor_state=SENSOR_DEGRADED if limited else None,
            pose=SensorPose((x, y, z), LEVEL, LEVEL),
        )


def _parse(text: str, packet: U8) -> Metadata:
    try:
        keys: dict[str, Any] = json.loads(text)
        for part in [part for part in keys.values() if isinstance(part, dict)]:  # newer firmware nests them
            keys = keys | part
        up, aside = np.radians(np.array([keys["beam_altitude_angles"], keys["beam_azimuth_angles"]], float))
        columns = int(keys.get("columns_per_frame") or keys["lidar_mode"].partition("x")[0])
        first, last = map(int, keys.get("column_window", (0, columns - 1)))
        to_sensor = np.array(keys["lidar_to_sensor_transform"], float).reshape(4, 4)
        to_sensor[:3, 3] /= 1000
        beam = keys.get("beam_to_lidar_transform") or [
            0,
            0,
            0,
            keys.get("lidar_origin_to_beam_origin_mm", 0),
            *[0] * 12,
        ]
        meta = Metadata(
            f"Ouster {keys.get('prod_line', '')!s:.30}".strip(),
            PROFILES[keys.get("udp_profile_lidar", "LEGACY")],
            columns,
            int(keys.get("columns_per_packet", 16)),
            (first, last),
            np.array([np.cos(up) * np.cos(aside), -np.cos(up) * np.sin(aside), np.sin(up)]),
            (float(beam[3]) / 1000, float(beam[11]) / 1000),
            to_sensor,
        )
        serial = int(keys.get("prod_sn") or 0)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(
            f"it is not Ouster's metadata in a known profile ({type(error).__name__}: {error!s:.60})"
        ) from error
    if not (0 < meta.packet_columns <= columns <= 4096 and np.isfinite(meta.beams.sum() + to_sensor.sum())):
        raise InputError("its columns or angles are no sensor's")
    if (size := meta.profile.packet_bytes(len(up), meta.packet_columns)) != len(packet):
        raise InputError(f"it describes packets of {size:,} bytes, and these have {len(packet):,}")
    sent = int.from_bytes(packet[SERIAL_AT : SERIAL_AT + 5].tobytes(), "little")
    if meta.profile.header_bytes and meta.profile.frame_at == 2 and serial and sent not in (0, serial):
        raise InputError(f"it is of the unit {serial}, and the packets are of {sent}")
    return meta


@fast_kernel
def _decode(
    columns: U8,
    places: I64,
    angles: F64,
    pixels: I64,
    echoes: I64,
    beams: F64,
    origin_m: tuple[float, float],
    to_sensor: F64,
    points: np.ndarray,
) -> None:
    """Each beam starts a little off the axis, and its range counts that stretch too."""
    (first, pixel_bytes, mask, unit_mm), tags, lead_m = pixels, points.view(np.uint32), np.hypot(*origin_m)
    for k in range(len(columns)):
        cos, sin = np.cos(angles[k]), np.sin(angles[k])
        for echo in range(len(echoes) if places[k] < len(points) else 0):
            for channel in range(beams.shape[1]):
                pixel = columns[k, first + channel * pixel_bytes :]
                at = echoes[echo, 0]
                range_m = (
                    ((pixel[at] | np.int64(pixel[at + 1]) << 8 | np.int64(pixel[at + 2]) << 16) & mask) * unit_mm / 1000
                )
                if range_m > lead_m:
                    out, aside = (
                        (range_m - lead_m) * beams[0, channel] + origin_m[0],
                        (range_m - lead_m) * beams[1, channel],
                    )
                    x, y, z = (
                        cos * out - sin * aside,
                        sin * out + cos * aside,
                        (range_m - lead_m) * beams[2, channel] + origin_m[1],
                    )
                    for a in range(3):
                        points[places[k], echo, channel, a] = (
                            to_sensor[a, 0] * x + to_sensor[a, 1] * y + to_sensor[a, 2] * z + to_sensor[a, 3]
                        )
                    tags[places[k], echo, channel, 3] |= pixel[echoes[echo, 1]]
