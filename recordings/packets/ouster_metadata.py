"""Ouster's packet profiles, and the metadata that says which one a unit sends."""

import json
import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...stages.core.arrays import F64, U8
from ...stages.core.errors import InputError

MOST_COLUMNS = 4096  # of a turn
USUAL_IMU_PORT = 7503


class Header(NamedTuple):
    """A packet's header. Its footer is as long."""

    size: int
    frame_at: int  # of the frame's number
    serial_at: int | None


class Profile(NamedTuple):
    pixel_bytes: int
    range_bits: int
    unit_mm: int
    echoes: tuple[tuple[int, int], ...]  # where in a pixel each has its range and its reflectivity
    window_at: int | None = None  # of the byte that says how blocked the window is before this pixel
    window_since: tuple[int, int, int] = (3, 2, 0)  # older firmware leaves that byte undefined
    column_header_bytes: int = 12
    column_footer_bytes: int = 0

    def column_bytes(self, channels: int) -> int:
        return self.column_header_bytes + channels * self.pixel_bytes + self.column_footer_bytes


NO_HEADER = Header(0, frame_at=10, serial_at=None)  # the legacy profile numbers the frame in each column
HEADERS = {"STANDARD": Header(32, frame_at=2, serial_at=7), "FUSA": Header(32, frame_at=4, serial_at=11)}
LEGACY = Profile(12, 20, 1, ((0, 4),), column_header_bytes=16, column_footer_bytes=4)
PROFILES = {
    "LEGACY": LEGACY,
    "RNG19_RFL8_SIG16_NIR16": Profile(12, 19, 1, ((0, 4),), window_at=11),
    "RNG19_RFL8_SIG16_NIR16_DUAL": Profile(16, 19, 1, ((0, 3), (4, 7)), window_at=15),
    "RNG19_RFL8_SIG16_NIR16_ZONE16": Profile(12, 19, 1, ((0, 4),), window_at=5, window_since=(3, 2, 1)),
    "RNG19_RFL8_SIG16_ZONE16_DUAL": Profile(16, 19, 1, ((0, 3), (4, 7)), window_at=15),
    "RNG19_RFL8_SIG16_NIR16_RGB16": Profile(16, 19, 1, ((0, 3),)),
    "RNG19_RFL8_SIG16_NIR16_RGB16_DUAL": Profile(20, 19, 1, ((0, 3), (4, 7))),
    "FIVE_WORD_PIXEL": Profile(20, 19, 1, ((0, 3), (4, 7))),
    "RNG15_RFL8_NIR8": Profile(4, 15, 8, ((0, 2),)),
    "RNG15_RFL8_WIN8": Profile(4, 15, 8, ((0, 2),), window_at=3),
    "RNG15_RFL8_NIR8_ZONE16": Profile(8, 15, 8, ((0, 2),), window_at=6, window_since=(3, 2, 1)),
    "RNG15_RFL8_NIR8_DUAL": Profile(8, 15, 8, ((0, 2), (4, 6)), window_at=7),
    "FUSA_RNG15_RFL8_NIR8_DUAL": Profile(8, 15, 8, ((0, 2), (4, 6)), window_at=7),
}


@dataclass(frozen=True)
class Metadata:
    name: str
    serial: int
    header: Header
    profile: Profile  # with no `window_at` if the firmware is too old for it
    columns: int  # of a turn
    packet_columns: int
    window: tuple[int, int]  # the first and last column that are sent
    beams: F64  # (3, channels) each one's direction when the encoder looks along +x
    beam_origin_m: tuple[float, float]  # outward and up, from the axis
    to_sensor: F64  # (4, 4) in metres
    imu_to_sensor: F64  # (3, 3)
    imu_readings: int  # in one of the IMU's packets; 0 in its legacy profile, which has one in another form
    imu_port: int

    @property
    def packet_bytes(self) -> int:
        return 2 * self.header.size + self.packet_columns * self.profile.column_bytes(self.beams.shape[1])


def parse_metadata(text: str, packet: U8) -> Metadata:
    """Raises `InputError` unless it describes this packet."""
    try:
        keys: dict[str, Any] = json.loads(text)
        for part in [part for part in keys.values() if isinstance(part, dict)]:  # newer firmware nests them
            keys = keys | part
        meta = _metadata(keys)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError) as error:
        raise InputError(
            f"it is not Ouster's metadata in a known profile ({type(error).__name__}: {error!s:.60})"
        ) from error
    is_finite = np.isfinite(meta.beams.sum() + meta.to_sensor.sum() + meta.imu_to_sensor.sum())
    if not (0 < meta.packet_columns <= meta.columns <= MOST_COLUMNS and is_finite):
        raise InputError("its columns or angles are no sensor's")
    if meta.packet_bytes != len(packet):
        raise InputError(f"it describes packets of {meta.packet_bytes:,} bytes, and these have {len(packet):,}")
    if (at := meta.header.serial_at) and meta.serial:
        sent = int.from_bytes(packet[at : at + 5].tobytes(), "little")
        if sent not in (0, meta.serial):
            raise InputError(f"it is of the unit {meta.serial}, and the packets are of {sent}")
    return meta


def _metadata(keys: dict[str, Any]) -> Metadata:
    profile_name = keys.get("udp_profile_lidar", "LEGACY")
    profile = PROFILES[profile_name]
    header_name = keys.get("header_type") or ("FUSA" if profile_name.startswith("FUSA") else "STANDARD")
    firmware = re.search(r"v(\d+)\.(\d+)\.(\d+)", str(keys.get("image_rev") or keys.get("build_rev")))
    has_window = firmware and tuple(map(int, firmware.groups())) >= profile.window_since

    up, aside = np.radians(np.array([keys["beam_altitude_angles"], keys["beam_azimuth_angles"]], float))
    columns = int(keys.get("columns_per_frame") or keys["lidar_mode"].partition("x")[0])
    first, last = map(int, keys.get("column_window", (0, columns - 1)))
    to_sensor = np.array(keys["lidar_to_sensor_transform"], float).reshape(4, 4)
    to_sensor[:3, 3] /= 1000
    beam = keys.get("beam_to_lidar_transform")
    outward_mm, up_mm = (beam[3], beam[11]) if beam else (keys.get("lidar_origin_to_beam_origin_mm", 0), 0)
    is_legacy_imu = keys.get("udp_profile_imu", "LEGACY") == "LEGACY"
    return Metadata(
        name=f"Ouster {keys.get('prod_line', '')!s:.30}".strip(),
        serial=int(keys.get("prod_sn") or 0),
        header=NO_HEADER if profile is LEGACY else HEADERS[header_name],
        profile=profile if has_window else profile._replace(window_at=None),
        columns=columns,
        packet_columns=int(keys.get("columns_per_packet", 16)),
        window=(first, last),
        beams=np.array([np.cos(up) * np.cos(aside), -np.cos(up) * np.sin(aside), np.sin(up)]),
        beam_origin_m=(float(outward_mm) / 1000, float(up_mm) / 1000),
        to_sensor=to_sensor,
        imu_to_sensor=np.array(keys.get("imu_to_sensor_transform", np.eye(4)), float).reshape(4, 4)[:3, :3],
        imu_readings=0 if is_legacy_imu else int(keys.get("imu_measurements_per_packet", 0)),
        imu_port=int(keys.get("udp_port_imu") or USUAL_IMU_PORT),
    )
