import struct
from itertools import permutations

import numpy as np
import pytest

from railsight.pipeline import Config, InputError
from railsight.recordings import open_drive
from tests.recordings.packets import packets
from tests.recordings.packets.packets import ANGLES, PANDAR128_CRCS, capture, patched, recorded, returns, same_sweeps

QT128_CRCS = (12, 1040), (1045, 1057), (1061, 1091)


def every_packet(at, data, crcs=PANDAR128_CRCS):
    return lambda sent: [patched(packet, at, data, crcs) for packet in sent]


@pytest.mark.parametrize("calibration", [None, packets.xt32()[2], "Channel,Elevation,Azimuth\n1,x,y\n"])
def test_a_missing_or_unfitting_calibration_says_where_to_get_one(tmp_path, calibration):
    path = capture(tmp_path / "ride.pcap", packets.pandar128()[0])
    if calibration:
        (tmp_path / "angles.csv").write_text(calibration)
    with pytest.raises(InputError, match=r"calibration.*web page"):
        open_drive(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_angles_as_a_spreadsheet_saves_them_give_the_same_points(tmp_path, encoding):
    expected = list(open_drive(path := recorded(tmp_path)))
    (tmp_path / "ride.csv").write_text(ANGLES.replace(",", ";").replace(".", ","), encoding, newline="\r\n")
    assert same_sweeps(open_drive(path), expected)


def test_channels_may_be_written_with_a_point(tmp_path):
    expected = list(open_drive(path := recorded(tmp_path)))
    (tmp_path / "ride.csv").write_text("\n".join(row.replace(",", ".0,", 1) for row in ANGLES.splitlines()))
    assert same_sweeps(open_drive(path), expected)


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("headings", ["Channel,Elevation,Azimuth", "Laser id,Vertical (deg),Horizontal offset"])
def test_angles_are_read_by_their_headings(tmp_path, order, headings):
    expected = list(open_drive(path := recorded(tmp_path)))
    rows = [row.split(",") for row in [headings, *ANGLES.splitlines()[:0:-1]]]
    table = "".join(",".join(row[k] for k in order) + "\n" for row in rows)
    (tmp_path / "ride.csv").write_text(f"EEFF,1,1\n{table}{'5e' * 32}\n")
    assert same_sweeps(open_drive(path), expected)


@pytest.mark.parametrize("order", [(2, 1, 0), (1, 2, 0), (0, 2, 1)])
def test_angles_in_another_order_with_no_headings_are_refused(tmp_path, order):
    path, rows = recorded(tmp_path), (row.split(",") for row in ANGLES.splitlines()[1:])
    (tmp_path / "ride.csv").write_text("\n".join(",".join(row[k] for k in order) for row in rows))
    with pytest.raises(InputError, match=r"ride\.csv .* does not fit"):
        open_drive(path)


@pytest.mark.parametrize(
    ("family", "change", "state"),
    [
        ("qt128", list, None),
        ("qt128", every_packet(1045, b"\x80", QT128_CRCS), "sensor_degraded"),
        ("qt128", every_packet(1045, b"\xe0", QT128_CRCS), "sensor_fault"),
        ("pandar128", every_packet(789, b"\0"), "sensor_fault"),
        ("pandar128", every_packet(816, b"\1"), "sensor_fault"),
        ("pandar128", every_packet(14, b"\2\0\0" * 9), None),
        ("xt32", every_packet(1061, b"\1", ()), "sensor_degraded"),
        ("xt32", every_packet(14, b"\1\0\0\0" * 9, ()), None),
    ],
)
def test_each_model_has_its_own_states_and_codes(tmp_path, family, change, state):
    drive = open_drive(recorded(tmp_path, family, change=change))
    assert {cloud.sensor_state for cloud in drive} == {state}
    assert not drive.notes


def test_the_packets_that_are_published_have_their_crcs():
    assert packets.crc(b"123456789") == struct.pack("<I", 0x0376E6E7)
    assert all(patched(packet, 0, b"", PANDAR128_CRCS) == packet for packet in packets.pandar128(1)[0])


@pytest.mark.parametrize("at", [100, 789, 820])
def test_a_damaged_packet_is_as_good_as_lost(tmp_path, at):
    lost = recorded(tmp_path, name="lost.pcap", change=lambda sent: sent[:500] + sent[501:])
    drive = open_drive(recorded(tmp_path, change=lambda s: [*s[:500], patched(s[500], at, b"\xc7"), *s[501:]]))
    assert same_sweeps(drive, open_drive(lost))
    assert "1 short, damaged" in drive.notes[-1] and not any(cloud.sensor_state for cloud in drive)


def test_a_crc_that_never_matches_refuses_nothing_and_is_told(tmp_path):
    drive = open_drive(recorded(tmp_path, name="b.pcap", change=every_packet(857, bytes(4), ())))
    assert same_sweeps(drive, open_drive(recorded(tmp_path)))
    assert drive.notes == ["the CRC of the packets' tail has never matched, so damage there goes unnoticed"]


def test_the_safety_crc_may_end_at_the_fault_code(tmp_path):
    def shorter(sent):
        return [patched(packet, 801, packets.crc(packet[789:793])) for packet in sent]

    assert len(list(drive := open_drive(recorded(tmp_path, change=shorter)))) == 3 and not drive.notes


def test_the_imu_in_the_tail_gives_each_sweeps_mean(tmp_path):
    def with_imu(sent):
        readings = (struct.pack("<H6x3h", 500, k // 360 * 10 + k % 2 * 40, -100, 2000) for k in range(len(sent)))
        return [patched(packet, 837, one, PANDAR128_CRCS) for packet, one in zip(sent, readings, strict=True)]

    means_g = np.array([cloud.imu_mps2 for cloud in open_drive(recorded(tmp_path, change=with_imu))]) / 9.80665
    assert means_g == pytest.approx(np.array([(0.01, -0.05, 1), (0.015, -0.05, 1), (0.02, -0.05, 1)]))
    assert {cloud.imu_mps2 for cloud in open_drive(recorded(tmp_path))} == {None}


def firing_table(heading, cell, columns):
    rows = (",".join([str(k + 1), *(cell(k, column) for column in range(columns))]) for k in range(128))
    return heading + "\n".join(rows)


PANDAR128_TIMES = firing_table(
    "\ufeffDistance>=2.85m,far,near\nOperational State,0,0\nAngle State,0,0\n",
    lambda channel, column: str(100 * channel + 2000 * column),
    16,
)
OT128_TIMES = firing_table(
    "Operational State,0,0,0,0,2,2\nAzimuth State,0,1,2,3,0,1\n",
    lambda channel, column: f"{channel / 10 + 4 * column:g}" if channel else "-",
    6,
)


def with_firing_times(path, table):
    (times := path.with_name("times.txt")).write_text(table)
    return open_drive(path, sensor=Config(sensor={"firing_times": str(times)}).sensor)


@pytest.mark.parametrize(
    ("table", "operation", "azimuth_state", "distance", "delay_us"),
    [
        (PANDAR128_TIMES, 0, 3, 25_000, 5 + 12),
        (PANDAR128_TIMES, 0, 3, 700, 5 + 14),
        (PANDAR128_TIMES, 2, 1, 25_000, 5 + 20),
        (PANDAR128_TIMES, 3, 0, 25_000, 5 + 24),
        (OT128_TIMES, 0, 2, 25_000, 5 + 8),
        (OT128_TIMES, 2, 1, 700, 5 + 20),
    ],
    ids=lambda value: str(value)[:4],
)
def test_a_channel_that_fires_later_looks_farther_round(tmp_path, table, operation, azimuth_state, distance, delay_us):
    def in_that_mode(sent):
        sent = every_packet(814, struct.pack("<HB", azimuth_state << 14, operation))(sent)
        return every_packet(14 + 50 * 3, struct.pack("<H", distance))(sent)

    path = recorded(tmp_path, change=in_that_mode)
    plain, timed = (
        next(iter(drive)).points[20 * 256 + 50] for drive in (open_drive(path), with_firing_times(path, table))
    )
    turned_deg = np.degrees(np.arctan2(timed["x"], timed["y"]) - np.arctan2(plain["x"], plain["y"]))
    assert turned_deg == pytest.approx(delay_us * 1e-6 * 3600, abs=1e-4)


@pytest.mark.parametrize(
    ("family", "table", "cause"),
    [
        ("pandar128", ANGLES, "16 times"),
        ("pandar128", OT128_TIMES[:-40], "16 times|channels 1 to 128"),
        ("pandar128", firing_table("", lambda *_: "20.5", 16), "not in ns"),
        ("xt32", OT128_TIMES, "only for a Pandar128"),
        ("vlp16", OT128_TIMES, "a Hesai's file"),
    ],
    ids=lambda value: value[:9],
)
def test_firing_times_that_do_not_fit_are_refused(tmp_path, family, table, cause):
    with pytest.raises(InputError, match=cause):
        with_firing_times(recorded(tmp_path, family), table)


def test_a_beam_that_is_stopped_up_close_is_not_taken_for_an_empty_one(tmp_path):
    sweep = next(iter(open_drive(recorded(tmp_path, change=every_packet(14, b"\1\0\0\2\0\0\3\0\0")))))
    assert np.count_nonzero(np.linalg.norm(returns(sweep), axis=1) < 0.2) == 2 * 360
