from dataclasses import replace
from pathlib import Path

import pytest
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader

from railsight.pipeline import InputError
from railsight.recordings import DriveWriter, open_drive
from railsight.recordings.writer import pack
from tests.recordings import files

SPEEDS = [None, 12.5, None, -0.25]
STAMPS = [20.0, 20.1, 3.0, None]


@pytest.fixture
def written(tmp_path):
    clouds = [replace(c, speed_mps=v, stamp=t) for c, v, t in zip(files.drive(4), SPEEDS, STAMPS, strict=True)]
    with DriveWriter(tmp_path / "a.mcap", "/front") as writer:
        writer.attach("config.toml", b"[track]")
        for cloud in clouds[:-1]:
            writer.write(cloud)
        writer.write_packed(pack(clouds[-1]))
    return tmp_path / "a.mcap", clouds


def test_speeds_stamps_and_attachments_come_back(written):
    path, clouds = written
    drive = open_drive(path)
    files.assert_same(drive, clouds)
    assert [(cloud.speed_mps, cloud.stamp) for cloud in drive] == list(zip(SPEEDS, STAMPS, strict=True))
    assert (drive.topic, drive.attachments) == ("/front", {"config.toml": b"[track]"})


def test_the_trains_own_readings_come_back(tmp_path):
    readings = {"gradient_percent": -3.5, "deceleration_mps2": 0.8, "imu_mps2": (0.25, -0.5, 9.75)}
    first, second = files.drive(2)
    path = files.own_mcap(tmp_path / "a.mcap", [replace(first, **readings), second])
    found = [{name: getattr(cloud, name) for name in readings} for cloud in open_drive(path)]
    assert found == [readings, dict.fromkeys(readings)]
    with AnyReader([path]) as reader:
        (vector,) = (reader.deserialize(data, c.msgtype) for c, _, data in reader.messages() if "imu" in c.topic)
    assert (vector.x, vector.y, vector.z) == readings["imu_mps2"]


def test_other_readers_play_it_in_order_from_its_own_definitions(written):
    path, clouds = written
    with path.open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        assert len(list(reader.iter_messages(["/front/speed_mps"]))) == 2
        assert [attachment.data for attachment in reader.iter_attachments()] == [b"[track]"]
    with AnyReader([path]) as reader:
        found = [reader.deserialize(data, c.msgtype) for c, _, data in reader.messages() if c.topic == "/front"]
    assert [message.data.tobytes() for message in found] == [cloud.points.tobytes() for cloud in clouds]


def test_a_file_cut_off_keeps_its_settings(written):
    path, _ = written
    files.cut(path, path.stat().st_size // 2)
    assert open_drive(path).attachments == {"config.toml": b"[track]"}


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        DriveWriter(tmp_path / "absent" / "a.mcap")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_raises():
    with pytest.raises(OSError, match="No space"):
        files.own_mcap("/dev/full", files.drive())
