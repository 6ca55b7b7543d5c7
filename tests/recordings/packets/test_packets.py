import random

import numpy as np
import pytest

from railsight.pipeline import Config, InputError, Pipeline
from railsight.recordings import open_drive
from railsight.recordings.packets.batch import batch_of
from railsight.recordings.packets.calibration import Sources
from railsight.recordings.packets.stream import PacketStream
from tests.recordings import files
from tests.recordings.packets import packets
from tests.recordings.packets.packets import ANGLES, FAMILIES, FIRINGS, capture, recorded


def returns(cloud):
    xyz = files.table(cloud.points, "xyz")
    return xyz[xyz.any(axis=1)]


def same_sweeps(one, other):
    return [cloud.points.tobytes() for cloud in one] == [cloud.points.tobytes() for cloud in other]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_return_lies_on_the_wall_that_gave_it(tmp_path, family):
    sweep = list(open_drive(recorded(tmp_path, family)))[1]
    x, y, _ = (xyz := returns(sweep)).T
    assert np.linalg.norm(xyz, axis=1) == pytest.approx(packets.range_m(np.arctan2(x, y)), abs=0.06)
    assert np.histogram(np.arctan2(x, y), 12, (-np.pi, np.pi))[0].min() > len(x) / 14
    assert (sweep.frame_id, sweep.points["intensity"].max()) == (packets.SENDER, 40)


@pytest.mark.parametrize(
    "how", [{"name": "ride.pcapng"}, {"vlan": True, "name": "b.pcap"}, {"most_bytes": 400, "name": "b.pcap"}]
)
def test_pcapng_vlan_tags_and_fragments_change_nothing(tmp_path, how):
    assert same_sweeps(open_drive(recorded(tmp_path, **how)), open_drive(recorded(tmp_path)))


def test_short_foreign_repeated_and_late_packets_are_counted_and_skipped(tmp_path):
    clean, _, _ = packets.pandar128()
    other = bytes(clean[505][:14] + b"\7" * 700 + clean[505][714:])
    mixed = [*clean[:500], clean[499], clean[480], clean[500][:300], other, *clean[500:]]
    senders = [packets.SENDER] * 503 + ["192.168.1.77"] + [packets.SENDER] * len(clean)
    expected = list(open_drive(recorded(tmp_path)))
    assert same_sweeps(drive := open_drive(capture(tmp_path / "mixed.pcap", mixed, senders)), expected)
    assert all(words in drive.notes[-1] for words in ("1 from other senders", "1 short", "2 repeated"))


def test_a_lost_packet_leaves_its_rays_empty_and_the_others_in_their_slots(tmp_path):
    whole = list(open_drive(recorded(tmp_path)))[1].points
    drive = open_drive(recorded(tmp_path, change=lambda all: all[:400] + all[403:]))
    differing = (thinned := list(drive)[1].points) != whole
    assert differing.sum() == 3 * 2 * 128 and not thinned["x"][differing].any()
    assert "3 lost" in drive.notes[-1]


def test_a_cut_off_capture_plays_what_it_has(tmp_path):
    files.cut(path := recorded(tmp_path), 700_000)
    assert len(list(drive := open_drive(path))) == 3 and "cut off" in drive.losses[0]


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


@pytest.mark.parametrize("order", [(2, 1, 0), (1, 2, 0), (0, 2, 1)])
def test_angles_in_another_order_of_columns_are_refused(tmp_path, order):
    path, rows = recorded(tmp_path), (row.split(",") for row in ANGLES.splitlines())
    (tmp_path / "ride.csv").write_text("\n".join(",".join(row[k] for k in order) for row in rows))
    with pytest.raises(InputError, match=r"ride\.csv .* does not fit"):
        open_drive(path)


def test_an_unknown_sensor_is_named_as_far_as_it_can_be(tmp_path):
    with pytest.raises(InputError, match=r"Hesai AT128 \(protocol 4.3"):
        open_drive(capture(tmp_path / "a.pcap", [b"\xee\xff\4\3" + bytes(1114)] * 9))


def stream(**sensor):
    return PacketStream(Config(sensor=sensor).sensor, Sources(embedded=ANGLES), sector_only=True)


def test_a_sweep_ends_with_the_last_packet_of_the_sector_ahead():
    sweeps, sent = stream(forward="+x"), enumerate(packets.pandar128()[0][FIRINGS - 90 :], -90)
    last_deg, cloud = next((k, c) for k, p in sent for c in sweeps.feed(batch_of([p], 0.0)) if len(returns(c)) > 2000)
    x, y, _ = returns(cloud).T
    assert 120 <= last_deg <= 122 and np.degrees(np.abs(np.arctan2(y, x))).max() == pytest.approx(31, abs=1.1)


@pytest.mark.parametrize(
    ("at", "data", "state"),
    [(789, b"\xc0", "sensor_fault"), (789, b"\x40", "sensor_degraded"), (14, b"\1\0\0" * 9, "window_blocked")],
)
def test_what_the_sensor_says_of_itself_reaches_the_result(at, data, state):
    changed = [packet[:at] + data + packet[at + len(data) :] for packet in packets.pandar128()[0]]
    result = Pipeline().step(next(stream().feed(batch_of(changed, 0.0))))
    assert result.decision.level == "blind" and state in (result.blind_for, *result.warnings)


@pytest.mark.parametrize("family", FAMILIES)
def test_mutated_packets_and_captures_give_sweeps_or_a_clear_error(tmp_path, family):
    rng, decoded = random.Random(family), 0

    def mutated(data, count, within):
        data = bytearray(data)
        for _ in range(count):
            data[rng.randrange(-within, within) % len(data)] = rng.choice([0, 255, rng.randrange(256)])
        return bytes(data)

    for trial in range(30):
        path = recorded(tmp_path, family, change=lambda all: [mutated(p, 3 * (rng.random() < 0.1), 80) for p in all])
        path.write_bytes(mutated(path.read_bytes(), trial % 3, 3000))
        try:
            for cloud in open_drive(path):
                decoded += bool(np.isfinite(returns(cloud)).all())
        except InputError:
            pass
    assert decoded > 40
