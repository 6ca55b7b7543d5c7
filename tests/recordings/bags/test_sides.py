"""Bags that hold more than clouds: an IMU, transforms, and other sensors."""

from dataclasses import replace

import numpy as np
import pytest
from rosbags import rosbag1
from scipy.spatial.transform import Rotation

from railsight.pipeline import Config, InputError
from railsight.recordings import open_drive
from railsight.recordings.bags.topics import TopicError, choose_topic
from railsight.recordings.source import Topic
from tests.recordings import files

IMU, TF = "sensor_msgs/msg/Imu", "tf2_msgs/msg/TFMessage"
CLOUDS = [replace(cloud, frame_id="lidar") for cloud in files.drive(3)]


def imu(acceleration, frame="lidar", ros=2, variance=0.0):
    kinds = files.types(ros).types
    vector = kinds["geometry_msgs/msg/Vector3"]
    level, zeros = kinds["geometry_msgs/msg/Quaternion"](0, 0, 0, 1), np.zeros(9)
    parts = level, zeros, vector(0, 0, 0), zeros, vector(*acceleration), np.full(9, variance)
    return kinds[IMU](files.header(None, frame, ros), *parts)


def transforms(*links):
    """Each is (parent, child, position, yaw in degrees)."""
    kinds = {name.rpartition("/")[2]: kind for name, kind in files.types(2).types.items() if "geometry" in name}
    stamped = [
        kinds["TransformStamped"](
            files.header(None, parent),
            child,
            kinds["Transform"](
                kinds["Vector3"](*position), kinds["Quaternion"](*Rotation.from_euler("z", yaw, degrees=True).as_quat())
            ),
        )
        for parent, child, position, yaw in links
    ]
    return files.types(2).types[TF](stamped)


def bag(path, beside, clouds=CLOUDS, topic="/points"):
    """`beside` maps topics to messages, of which two come before each cloud."""
    rows = [(name, k * 0.05 - 0.06, m) for name, messages in beside.items() for k, m in enumerate(messages)]
    return files.ros2_bag(path / "bag", clouds, topics=[topic], beside=rows)


def readings(path, **sensor):
    drive = open_drive(path, sensor=Config(sensor=sensor).sensor)
    return [cloud.imu_mps2 and pytest.approx(cloud.imu_mps2) for cloud in drive], " ".join(drive.notes)


def test_each_cloud_gets_the_imus_mean_since_the_last(tmp_path):
    samples = [imu((1, 0, 9)), imu((2, 0, 10)), imu((np.nan, 0, 0)), imu((4, 0, 9)), imu((7, 7, 7), variance=-1.0)]
    assert readings(bag(tmp_path, {"/imu": samples})) == ([(1.5, 0, 9.5), (4, 0, 9), None], "")


def test_a_ros1_imu(tmp_path):
    store = files.types(1)
    with rosbag1.Writer(tmp_path / "a.bag") as writer:
        sample = store.serialize_ros1(imu((1, 2, 9), ros=1), IMU)
        writer.write(writer.add_connection("/imu", IMU, typestore=store), 1, sample)
        writer.write(writer.add_connection("/p", files.CLOUD_TYPE, typestore=store), 2, files.message(CLOUDS[0], 1))
    assert files.only_frame(tmp_path / "a.bag").imu_mps2 == (1, 2, 9)


def test_an_imu_is_turned_into_the_clouds_axes(tmp_path):
    mounts = transforms(("base_link", "imu", (0, 0, 0), 180), ("base_link", "lidar", (2, 0, 1), 90))
    found, _ = readings(bag(tmp_path, {"/imu": [imu((1, 0, 9), "imu")], "/tf_static": [mounts]}))
    assert found[0] == (0, 1, 9)


def test_an_imu_of_unknown_axes_is_used_only_when_it_is_named(tmp_path):
    path = bag(tmp_path, {"/imu": [imu((1, 0, 9), "imu")]})
    found, notes = readings(path)
    assert found[0] is None
    assert 'sensor.imu_topic = "/imu"' in notes
    assert readings(path, imu_topic="imu")[0][0] == (1, 0, 9)


def test_two_imus_are_named_and_neither_is_picked(tmp_path):
    path = bag(tmp_path, {"/front": [imu((1, 0, 9))], "/rear": [imu((-1, 0, 9))]})
    found, notes = readings(path)
    assert found[0] is None
    assert "sensor.imu_topic to one of /front, /rear" in notes
    assert readings(path, imu_topic="/rear")[0][0] == (-1, 0, 9)
    with pytest.raises(InputError, match="IMUs are /front, /rear"):
        readings(path, imu_topic="/top")


@pytest.mark.parametrize("prefix", ["", "tram/"])
@pytest.mark.parametrize("topic", ["/tf", "/tram/tf", "/tram/tf_static"])
def test_a_mount_is_found_on_any_topic_of_transforms(tmp_path, topic, prefix):
    vehicle = f"{prefix}base_link"
    links = [(vehicle, f"{prefix}top", (2, 0, 1.5), 0), (vehicle, f"{prefix}imu_link", (0, 0, 0), 0)]
    messages = [transforms(("odom", vehicle, (k, 0, 0), k), *links) for k in range(4)]
    path = bag(tmp_path, {topic: messages}, [replace(cloud, frame_id=vehicle) for cloud in CLOUDS])
    assert {cloud.pose.position_m for cloud in open_drive(path)} == {(2, 0, 1.5)}


@pytest.mark.parametrize(("parent", "yaws_deg"), [("odom", [30, 30]), ("gimbal", [0, 5])])
def test_what_moves_or_is_a_place_in_the_world_is_no_mount(tmp_path, parent, yaws_deg):
    path = bag(tmp_path, {"/tf": [transforms((parent, "lidar", (0, 0, 0), yaw)) for yaw in yaws_deg]})
    assert {cloud.pose for cloud in open_drive(path)} == {None}


@pytest.mark.parametrize(("topic", "position_m"), [("/b/points", (-9, 0, 1)), ("/points", None)])
def test_of_two_namespaces_only_the_clouds_own_counts(tmp_path, topic, position_m):
    mounts = {f"/{n}/tf_static": [transforms(("base_link", "lidar", (x, 0, 1), 0))] for n, x in (("a", 9), ("b", -9))}
    drive = open_drive(bag(tmp_path, mounts, [replace(CLOUDS[0], frame_id="base_link")], topic))
    assert [cloud.pose and cloud.pose.position_m for cloud in drive] == [position_m]
    assert ("/a/tf_static, /b/tf_static disagree" in "".join(drive.notes)) == (position_m is None)


@pytest.mark.parametrize(
    ("packets", "cloud", "is_copy"),
    [
        (("/velodyne_packets", "velodyne"), ("/points_raw", "velodyne"), True),
        (("/velodyne_packets", "velodyne"), ("/velodyne_points", "base_link"), True),
        (("/ouster/lidar_packets", ""), ("/ouster/points", "os_sensor"), True),
        (("/velodyne_packets", "velodyne"), ("/points", "radar"), False),
        (("/velodyne_packets", "velodyne"), ("/radar/points", "base_link"), False),
        (("/ouster/lidar_packets", ""), ("/ouster_rear/points", "os_sensor"), False),
    ],
)
def test_packets_give_way_only_to_their_own_sensors_cloud(packets, cloud, is_copy):
    topics = [Topic(packets[0], "velodyne_msgs/msg/VelodyneScan", 5), Topic(cloud[0], files.CLOUD_TYPE, 5)]
    frames = dict([packets, cloud])
    if is_copy:
        assert choose_topic(topics, None, [], lambda topic: frames[topic.name]) == topics[1]
    else:
        with pytest.raises(TopicError, match=f"--topic: {packets[0]} .*, {cloud[0]}"):
            choose_topic(topics, None, [], lambda topic: frames[topic.name])


def test_parts_play_in_the_order_of_their_times(tmp_path):
    clouds = files.drive(6)
    for name, start in (("ride_0", 2), ("ride_1", 4), ("ride_2", 0)):
        files.own_mcap(tmp_path / f"{name}.mcap", clouds[start : start + 2])
    files.assert_same(drive := open_drive(tmp_path), clouds)
    assert "ride_2.mcap, ride_0.mcap, ride_1.mcap" in drive.notes[-1]
