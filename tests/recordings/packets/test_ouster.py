import struct

import numpy as np
import pytest
from mcap.writer import Writer

from railsight.recordings import open_drive
from tests.recordings import files
from tests.recordings.packets.packets import SENDER, ouster, range_m, recorded, returns, same_sweeps

# A pixel's bytes: R is the range's 32 or 16 bits, F the reflectivity, W the window, and a dot anything else.
PIXELS = {
    "RNG19_RFL8_SIG16_NIR16": "RRRRF......W",
    "RNG19_RFL8_SIG16_NIR16_ZONE16": "RRRRFW......",
    "RNG19_RFL8_SIG16_ZONE16_DUAL": "RRRFRRRF.......W",
    "RNG19_RFL8_SIG16_NIR16_RGB16": "RRRF............",
    "RNG19_RFL8_SIG16_NIR16_RGB16_DUAL": "RRRFRRRF............",
    "RNG15_RFL8_WIN8": "RRFW",
    "RNG15_RFL8_NIR8_ZONE16": "RRF...W.",
}


def in_profile(profile, firmware="3.2.1", window=0, answers=True):
    def pixel(range_mm):
        units = (round(range_mm / 8) if "RNG15" in profile else range_mm) * answers
        digits = iter(units.to_bytes(PIXELS[profile].index("F"), "little") * 2)
        return bytes(
            next(digits) if kind == "R" else {"F": 40, "W": window, ".": 255}[kind] for kind in PIXELS[profile]
        )

    return ouster(pixel=pixel, udp_profile_lidar=profile, image_rev=f"ousteros-image-prod-bootes-v{firmware}+2026")


@pytest.mark.parametrize("profile", PIXELS)
def test_each_profile_gives_the_wall(tmp_path, profile):
    sweep = list(open_drive(recorded(tmp_path, in_profile(profile))))[1]
    x, y, _ = (xyz := returns(sweep)).T
    assert len(xyz) == 512 * 16 * PIXELS[profile].count("F")
    assert np.linalg.norm(xyz, axis=1) == pytest.approx(range_m(np.arctan2(x, y)), abs=0.005)
    assert (set(sweep.points["intensity"]), sweep.sensor_state) == ({40}, None)


@pytest.mark.parametrize(
    ("profile", "firmware", "window", "state"),
    [
        *((profile, "3.2.1", 128, "window_blocked") for profile in PIXELS if "W" in PIXELS[profile]),
        ("RNG15_RFL8_WIN8", "3.2.0", 127, None),
        ("RNG19_RFL8_SIG16_NIR16", "3.2.0", 255, "window_blocked"),
        ("RNG19_RFL8_SIG16_NIR16", "3.1.0", 255, None),
        ("RNG15_RFL8_NIR8_ZONE16", "3.2.0", 255, None),
    ],
)
def test_the_window_counts_from_the_firmware_that_measures_it(tmp_path, profile, firmware, window, state):
    sweep = list(open_drive(recorded(tmp_path, in_profile(profile, firmware, window))))[1]
    assert sweep.sensor_state == state
    assert np.linalg.norm(returns(sweep), axis=1).min() > 7  # an echo that got through is kept


def test_a_blocked_beam_with_no_echo_ends_on_the_window(tmp_path):
    sweep = list(open_drive(recorded(tmp_path, in_profile("RNG15_RFL8_WIN8", window=200, answers=False))))[1]
    assert np.linalg.norm(returns(sweep), axis=1) == pytest.approx(np.full(512 * 16, 0.1))


@pytest.mark.parametrize("settings", [{"header_type": "FUSA"}, *({"packet_columns": n} for n in (1, 4, 8, 32))])
def test_the_header_and_the_columns_of_a_packet_change_nothing(tmp_path, settings):
    expected = list(open_drive(recorded(tmp_path, "ouster")))[1]
    drive = open_drive(recorded(tmp_path, ouster(**settings)))
    assert np.array_equal(returns(list(drive)[1]), returns(expected)) and not drive.notes


def legacy_imu(acceleration_g):
    return struct.pack("<24x3f12x", *acceleration_g)


def newer_imu(acceleration_g):
    """Two readings, of which the second is marked as invalid."""
    readings = (struct.pack("<10xH3f12x", valid, *np.multiply(acceleration_g, 9.80665 * valid)) for valid in (1, 0))
    return b"\2" + bytes(131) + b"".join(readings) + bytes(32)


@pytest.mark.parametrize(
    ("imu", "settings"),
    [(legacy_imu, {}), (newer_imu, {"udp_profile_imu": "ACCEL32_GYRO32_NMEA", "imu_measurements_per_packet": 2})],
)
def test_the_units_own_imu_is_read_in_the_clouds_axes(tmp_path, imu, settings):
    quarter_turn = [0, -1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]
    sent, *metadata = ouster(imu_to_sensor_transform=quarter_turn, udp_port_imu=7600, **settings)
    expected = list(open_drive(recorded(tmp_path, (sent, *metadata))))
    mixed = [one for packet in sent for one in (imu((0.04, 0, 1)), imu((9, 9, 9)), imu((9, 9, 9)), packet)]
    senders = [f"{SENDER}:7600", f"{SENDER}:7601", "192.168.1.77:7600", SENDER] * len(sent)
    clouds = list(open_drive(recorded(tmp_path, (mixed, *metadata), senders=senders)))
    assert same_sweeps(clouds, expected)
    assert all(cloud.imu_mps2 == pytest.approx((0, 0.04 * 9.80665, 9.80665)) for cloud in clouds)


def test_a_bag_has_the_imus_packets_on_a_topic_beside_the_lidars(tmp_path):
    sent, _, metadata = ouster()
    (tmp_path / "ride.json").write_text(metadata)
    others = {"/front/imu_packets": legacy_imu((0, 0, 1)), "/rear/imu_packets": legacy_imu((9, 9, 9))}
    with (tmp_path / "ride.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        schema = writer.register_schema("ouster_sensor_msgs/msg/PacketMsg", "ros2msg", b"uint8[] buf")
        channels = {name: writer.register_channel(name, "cdr", schema) for name in (*others, "/front/lidar_packets")}
        for number, packet in enumerate(sent, 1):
            for channel, data in zip(channels.values(), (*others.values(), packet), strict=True):
                writer.add_message(channel, number * 10**6, b"\0\1\0\0" + files.u32(len(data)) + data, number * 10**6)
        writer.finish()
    readings = [cloud.imu_mps2 for cloud in open_drive(tmp_path / "ride.mcap")]
    assert readings == [pytest.approx((0, 0, 9.80665))] * 4
