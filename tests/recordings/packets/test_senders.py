"""The sensors of both ends of a train, on one network."""

import pytest

from railsight.pipeline import Config, InputError
from railsight.recordings import open_drive
from railsight.recordings.packets.batch import batch_of
from railsight.recordings.packets.calibration import Sources
from railsight.recordings.packets.senders import TwoSensorsError
from railsight.recordings.packets.stream import PacketStream
from tests.recordings.packets import packets
from tests.recordings.packets.packets import FAMILIES, SENDER, recorded, same_sweeps

REAR = "192.168.1.202"


def both_ends(folder, rear_sender, family="vlp16", rear_packets=None, burst=1):
    """The rear one is heard first. It is the front one's twin, but more than a turn ahead of it."""
    front, *calibration = FAMILIES[family]()
    rear = rear_packets or FAMILIES[family](turns=5)[0][len(front) // 2 :]
    sent, senders = [], []
    for first in range(0, len(front), burst):
        for its_packets, sender in ((rear, rear_sender), (front, SENDER)):
            sent += its_packets[first : first + burst]
            senders += [sender] * len(its_packets[first : first + burst])
    return recorded(folder, (sent, *calibration), "both.pcap", senders=senders)


def choosing(frame_id):
    return Config(sensor={"frame_id": frame_id}).sensor


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("rear", "front_name"), [(REAR, SENDER), (f"{REAR}:2369", SENDER), (f"{SENDER}:2369", f"{SENDER}:2368")]
)
def test_two_sensors_are_named_and_either_name_chooses(tmp_path, family, rear, front_name):
    path = both_ends(tmp_path, rear, family)
    rear_name = REAR if REAR in rear else rear
    with pytest.raises(InputError, match=rf'2 sensors: "{rear_name}" .* "{front_name}" .* sensor\.frame_id'):
        open_drive(path)
    front = list(open_drive(path, sensor=choosing(front_name)))
    assert same_sweeps(front, open_drive(recorded(tmp_path, family)))
    assert {cloud.frame_id for cloud in front} == {front_name}
    assert not same_sweeps(front, open_drive(path, sensor=choosing(rear_name)))


@pytest.mark.parametrize("frame_id", [SENDER, "lidar"])
def test_a_name_that_fits_both_chooses_nothing(tmp_path, frame_id):
    with pytest.raises(InputError, match="2 sensors"):
        open_drive(both_ends(tmp_path, f"{SENDER}:2369"), sensor=choosing(frame_id))


def test_a_name_that_fits_neither_lists_those_that_are_there(tmp_path):
    with pytest.raises(InputError, match=rf"'10.0.0.1', but .*{REAR}.*{SENDER}"):
        open_drive(both_ends(tmp_path, REAR), sensor=choosing("10.0.0.1"))


def test_a_sensor_that_cannot_be_decoded_may_be_the_one_that_looks_ahead(tmp_path):
    with pytest.raises(InputError, match=r"2 sensors.*RoboSense"):
        open_drive(both_ends(tmp_path, REAR, rear_packets=[b"\x55\xaa" + bytes(1246)] * 200))


@pytest.mark.parametrize("burst", [1, 10])
@pytest.mark.parametrize("family", FAMILIES)
def test_two_with_one_address_and_port_are_not_mixed(tmp_path, family, burst):
    with pytest.raises(InputError, match=rf"both send as {SENDER}:2368.* address or a port of its own"):
        list(open_drive(both_ends(tmp_path, SENDER, family, burst=burst)))


def test_two_models_with_one_address_and_port_are_not_taken_for_one(tmp_path):
    with pytest.raises(InputError, match="both send as"):
        open_drive(both_ends(tmp_path, SENDER, rear_packets=packets.xt32()[0]))


def test_a_second_sensor_that_comes_late_ends_the_sweeps_for_good():
    stream, sent = PacketStream(Config().sensor, Sources()), packets.vlp16()[0]
    assert list(stream.feed(batch_of(sent[:150], 0.0, "front")))
    for frame_id in ("rear", "front"):
        with pytest.raises(TwoSensorsError, match=r'"front" .* "rear"'):
            list(stream.feed(batch_of(sent[150:], 0.0, frame_id)))


def test_only_the_chosen_sensor_is_published(tmp_path):
    batches = open_drive(both_ends(tmp_path, REAR), sensor=choosing(SENDER)).source.batches([])
    assert [batch.packet(k).tobytes() for batch in batches for k in range(len(batch.sizes))] == packets.vlp16()[0]
