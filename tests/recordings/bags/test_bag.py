import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import zstandard
from rosbags import rosbag2

from railsight.pipeline import Cloud, InputError
from railsight.recordings import open_drive
from tests.recordings import files


def test_one_of_several_topics_must_be_chosen(tmp_path):
    bag = files.ros2_bag(tmp_path / "a", files.drive(2), topics=["/front", "/rear"], others=[("/imu", "a/msg/Imu", 1)])
    with pytest.raises(InputError, match=r"--topic: /front \(2 frames\), /rear \(2 frames\)"):
        open_drive(bag)
    with pytest.raises(InputError, match=r"/top is not in the bag.*/front"):
        open_drive(bag, "/top")
    with pytest.raises(InputError, match="/imu holds a/msg/Imu, not PointCloud2"):
        open_drive(bag, "/imu")
    assert len(list(open_drive(bag, "rear"))) == 2


def test_a_cloud_topic_without_messages_is_no_rival(tmp_path):
    bag = files.ros2_bag(tmp_path / "a", files.drive(2), others=[("/silent", files.CLOUD_TYPE, 0)])
    assert open_drive(bag).topic == "/points"


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize(
    ("topics", "others", "cause"),
    [
        ([], [], "it has no messages"),
        (["/points"], [], "no messages on its PointCloud2 topic /points"),
        ([], [("/imu", "sensor_msgs/msg/Imu", 2)], r"no PointCloud2 topic, only /imu \(sensor_msgs/msg/Imu\)"),
        (["/points"], [("/raw", "pandar_msgs/msg/PandarScan", 2)], "no packet .* is not a PandarScan"),
        ([], [("/raw", "hesai_ros_driver/msg/UdpFrame", 2)], "no packet .* is not a UdpFrame"),
    ],
)
def test_a_bag_without_clouds_says_what_it_has(tmp_path, storage, topics, others, cause):
    with pytest.raises(InputError, match=cause):
        open_drive(files.ros2_bag(tmp_path / "a", [], storage, topics=topics, others=others))


def test_an_empty_ros1_bag_has_no_messages(tmp_path):
    with pytest.raises(InputError, match="no messages"):
        open_drive(files.ros1_bag(tmp_path / "a.bag", []))


def test_clouds_without_coordinates_are_refused_at_once(tmp_path):
    polar = files.message(Cloud(files.sweep())).replace(b"\2\0\0\0x\0", b"\2\0\0\0r\0")
    with pytest.raises(InputError, match=r"no x, y and z fields \(it has: r, y, z"):
        open_drive(files.ros2_bag(tmp_path / "a", [polar] * 3))


def test_a_database_that_is_no_bag_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db3")) as database:
        database.execute("CREATE TABLE people (name)")
    with pytest.raises(InputError, match="not a ROS 2 bag"):
        open_drive(tmp_path / "a.db3")


def test_a_bag_opens_by_its_metadata_its_file_or_a_folder_above(tmp_path):
    clouds = files.drive(2)
    (ride := tmp_path / "100% ride?#1").mkdir()
    bag = files.ros2_bag(tmp_path / "bag", clouds).rename(ride / "bag")
    (ride / "notes.txt").write_text("dry, no obstacles")
    (bag / "._bag.db3").write_bytes(b"\0\5\x16\7")
    before = sorted(bag.iterdir())
    for path in (bag / "metadata.yaml", bag / "bag.db3", ride):
        files.assert_same(open_drive(path), clouds)
    assert sorted(bag.iterdir()) == before


@pytest.mark.parametrize("metadata", ["", "rosbag2_bagfile_information: {version: ", "\0\0\0"])
def test_spoiled_metadata_is_not_needed(tmp_path, metadata):
    bag = files.split_bag(tmp_path / "a", clouds := files.drive())
    (bag / "metadata.yaml").write_text(metadata)
    files.assert_same(drive := open_drive(bag), clouds)
    assert "metadata.yaml cannot be read" in drive.notes[0]


def test_twins_and_backups_are_not_played_twice(tmp_path):
    clouds = files.drive(4)
    bag = files.split_bag(tmp_path / "a", clouds, zstd=True)
    (bag / "ride_8.db3").write_bytes(zstandard.decompress((bag / "ride_8.db3.zstd").read_bytes())[:5000])
    files.assert_same(open_drive(bag), clouds)
    (split := tmp_path / "b").mkdir()
    shutil.copy(files.ros1_bag(split / "ride_9.bag", clouds[:2]), split / "ride_9.orig.bag")
    files.ros1_bag(split / "ride_10.bag.active", clouds[2:])
    files.assert_same(open_drive(split), clouds)


def test_compressed_databases_are_unpacked_one_at_a_time_and_removed(tmp_path, monkeypatch):
    bag = files.split_bag(tmp_path / "a", files.drive(), zstd=True)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    assert [len(list(scratch.iterdir())) for _ in open_drive(bag)] == [1] * 6
    assert not list(scratch.iterdir())


def test_a_copy_in_a_bags_folder_is_not_one_of_its_parts(tmp_path):
    bag = files.ros2_bag(tmp_path / "a", clouds := files.drive(2))
    files.own_mcap(bag / "converted.mcap", clouds)
    files.assert_same(drive := open_drive(bag), clouds)
    assert "converted.mcap" in drive.notes[0]


def test_a_sensor_swapped_in_mid_bag_is_read_by_its_own_fields(tmp_path):
    clouds = [
        Cloud(files.sweep()),
        Cloud(files.sweep(1, 32).astype([(name, np.float64) for name in files.POINT.names])),
    ]
    files.assert_same(open_drive(files.ros2_bag(tmp_path / "a", clouds)), clouds)


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
def test_a_bag_plays_by_log_time_and_speeds_are_matched_wherever_they_are_stored(tmp_path, storage):
    clouds, store, speed_type = files.drive(4), files.types(2), "std_msgs/msg/Float64"
    with rosbag2.Writer(tmp_path / "a", version=8, storage_plugin=rosbag2.StoragePlugin[storage]) as writer:
        points = writer.add_connection("/points", files.CLOUD_TYPE, typestore=store)
        speeds = writer.add_connection("/points/speed_mps", speed_type, typestore=store)
        for k in (2, 0, 3, 1):
            writer.write(points, 10**9 + k * 10**8, files.message(clouds[k]))
        for k in range(4):
            writer.write(
                speeds, 10**9 + k * 10**8 - 5, store.serialize_cdr(store.types[speed_type](k + 10.0), speed_type)
            )
    found = [(cloud.stamp, cloud.speed_mps) for cloud in open_drive(tmp_path / "a")]
    assert found == [(pytest.approx(cloud.stamp, abs=1e-5), k + 10.0) for k, cloud in enumerate(clouds)]
