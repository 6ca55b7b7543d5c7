import random
import struct

import numpy as np
import pytest

from railsight.pipeline import Config, InputError, Pipeline
from railsight.recordings import open_drive
from railsight.recordings.packets.batch import batch_of
from railsight.recordings.packets.calibration import Sources
from railsight.recordings.packets.stream import PacketStream
from tests.recordings import files
from tests.recordings.packets import packets
from tests.recordings.packets.packets import ANGLES, FAMILIES, FIRINGS, capture, patched, recorded, returns, same_sweeps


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


@pytest.mark.parametrize("family", FAMILIES)
def test_each_point_has_the_time_at_which_the_head_passed_it(tmp_path, family):
    points = list(open_drive(recorded(tmp_path, family)))[1].points
    points = points[(points["x"] != 0) | (points["y"] != 0)]
    first = points[points["time"].argmin()]
    turn = (np.arctan2(points["x"], points["y"]) - np.arctan2(first["x"], first["y"])) / (2 * np.pi)
    assert np.abs((points["time"] / 0.1 - turn + 0.5) % 1 - 0.5).max() < 0.002
    assert (first["time"], points["time"].max()) == pytest.approx((0, 0.1), abs=0.002)


CLOCKS = {"pandar128": (826, "<I", 1e6), "xt32": (1071, "<I", 1e6), "vlp16": (1200, "<I", 1e6)}


def with_clock_moved(packet, family, by_s):
    if family == "ouster":
        places = range(32, len(packet) - 32, 12 + 16 * 12)
        code, ticks_a_second = "<Q", 1e9
    else:
        *places, code, ticks_a_second = CLOCKS[family]
    for at in places:
        ticks = struct.unpack_from(code, packet, at)[0] + round(by_s * ticks_a_second)
        packet = patched(packet, at, struct.pack(code, ticks), packets.PANDAR128_CRCS if family == "pandar128" else ())
    return packet


@pytest.mark.parametrize("step_s", [-0.004, -0.1, -0.3, 0.03, 0.2])
@pytest.mark.parametrize("family", ["ouster", *CLOCKS])
def test_a_clock_that_is_stepped_costs_no_ray_and_no_time(tmp_path, family, step_s):
    sent, *calibration = FAMILIES[family]()
    sent = [with_clock_moved(packet, family, 0.4) for packet in sent]
    steady = list(open_drive(recorded(tmp_path, (sent, *calibration))))
    half = len(sent) // 2
    sent[half:] = [with_clock_moved(packet, family, step_s) for packet in sent[half:]]
    stepped = list(open_drive(recorded(tmp_path, (sent, *calibration))))
    assert [cloud.stamp for cloud in stepped] == pytest.approx([cloud.stamp for cloud in steady], abs=1e-4, rel=0)
    for one, other in zip(steady, stepped, strict=True):
        assert np.array_equal(returns(one), returns(other))
        assert np.abs(one.points["time"] - other.points["time"]).max() < 1e-4


@pytest.mark.parametrize("step_s", [-0.02, -0.2])
@pytest.mark.parametrize("family", ["pandar128", "vlp16"])
def test_a_clock_may_step_back_while_a_narrowed_view_is_silent(family, step_s):
    sent = FAMILIES[family](turns=4)[0]
    a_turn = len(sent) // 4
    in_view = [k for k in range(len(sent)) if 0.1 < k / a_turn % 1 < 0.3]
    stepped = [with_clock_moved(sent[k], family, 0.4 + step_s * (k > 2 * a_turn)) for k in in_view]
    sweeps = PacketStream(Config().sensor, Sources(embedded=ANGLES))
    clouds = [*sweeps.feed(batch_of(stepped, [1 + k / a_turn / 10 for k in in_view])), *sweeps.finish()]
    assert np.diff([cloud.stamp for cloud in clouds]) == pytest.approx([0.1] * 3, abs=5e-4)
    assert not sweeps.counts["stale"]


@pytest.mark.parametrize("burst", [1, 7, 30])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_packet_twice_changes_nothing(tmp_path, family, burst):
    def twice(sent):
        return [packet for first in range(0, len(sent), burst) for packet in 2 * sent[first : first + burst]]

    assert same_sweeps(open_drive(recorded(tmp_path, family, "b.pcap", twice)), open_drive(recorded(tmp_path, family)))


@pytest.mark.parametrize("name", ["ride.pcap", "ride.pcapng"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_capture_of_only_each_packets_start_is_refused_with_the_remedy(tmp_path, family, name):
    with pytest.raises(InputError, match=r"first 890 bytes .* whole packets"):
        open_drive(recorded(tmp_path, family, name, snap_bytes=890, most_bytes=1480))


def test_parts_are_played_in_the_order_of_their_times(tmp_path):
    expected = list(open_drive(recorded(tmp_path)))
    sent, folder = packets.pandar128()[0], tmp_path / "ring"
    folder.mkdir()
    (folder / "angles.csv").write_text(ANGLES)
    capture(folder / "part1.pcap", sent[:500])
    capture(folder / "part0.pcap", sent[500:], first_number=500)
    assert same_sweeps(drive := open_drive(folder), expected)
    assert any("part1.pcap, part0.pcap" in note for note in drive.notes)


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
    changed = [patched(packet, at, data, packets.PANDAR128_CRCS) for packet in packets.pandar128()[0]]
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
