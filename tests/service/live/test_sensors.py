"""A drive as UDP packets and as a ROS 2 topic, on loopback with no multicast."""

import json
import os
import socket
import struct
import subprocess
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest

from benchmarks.live_rig import RAILSIGHT, Service, wait_for
from railsight.pipeline import Config, InputError, Pipeline
from railsight.recordings import open_drive
from railsight.recordings.packets.senders import TwoSensorsError
from railsight.recordings.pointcloud2 import cloud_to_cdr
from railsight.recordings.transforms import pose_to_cdr
from railsight.service.live.inputs.choice import open_input
from railsight.service.live.inputs.datagrams import udp_address
from railsight.simulation.drive import settings_for
from railsight.stages.core.cloud import SensorPose
from tests.recordings import files
from tests.recordings.packets import packets
from tests.service.live.conftest import APPROACH

DOMAIN = str(100 + os.getpid() % 100)


@pytest.fixture(scope="module")
def drive(tmp_path_factory, approach):
    return files.own_mcap(tmp_path_factory.mktemp("drive") / "drive.mcap", approach)


@pytest.fixture(scope="module")
def first_brake_m(approach):
    pipeline = Pipeline(settings_for(APPROACH))
    results = map(pipeline.step, approach)
    return next(r.decision.clear_m for r in results if r.decision.level == "brake" and r.motion.speed_mps)


@pytest.fixture
def dds(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", DOMAIN)
    for name in ("CYCLONEDDS_URI", "ROS_STATIC_PEERS", "ROS_AUTOMATIC_DISCOVERY_RANGE"):
        monkeypatch.delenv(name, raising=False)
    pytest.importorskip("cyclonedds", reason="Cyclone DDS is not installed; it has no wheel for aarch64 or Python 3.14")
    from railsight.service.ros2 import dds

    return dds


def free_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return f"udp://127.0.0.1:{probe.getsockname()[1]}"


def publish(*words):
    subprocess.run([*RAILSIGHT, "publish", *map(str, words)], check=True, timeout=400)


@pytest.mark.slow
def test_packets_give_the_brake_of_the_drive_and_its_incident_replays(tmp_path, drive, settings, first_brake_m):
    port, own = free_port(), tmp_path / "udp.toml"
    options = drive, "--to", port, "--config", settings, "--settings", own
    publish(*options, "--rate", 20)
    with Service(tmp_path, port, "--backend", "cpu", "--config", own, "--incidents", tmp_path / "kept") as service:
        service.await_warm()
        with subprocess.Popen([*RAILSIGHT, "publish", *map(str, options), "--rate", "0.5"]):
            brake = next(r for r in service.stream() if r["decision"]["level"] == "brake" and r["motion"]["speed_mps"])
        (person,) = (track for track in brake["tracks"] if track["intrudes"])  # at half speed, clear_m is 0 for `late`
        assert (brake["sensor"], person["distance_m"]) == ("127.0.0.1", pytest.approx(first_brake_m, abs=2.5))
        assert service.health()["packets_skipped"] == 0
        incident = open_drive(service.await_log("incident_saved")["path"])
    pipeline = Pipeline(Config.from_toml(incident.attachments["config.toml"].decode()))
    assert [pipeline.step(cloud) for cloud in incident][-1].decision.level == "brake"


@pytest.mark.slow
def test_packets_without_a_calibration_end_the_service_with_status_2(tmp_path):
    with Service(tmp_path, port := free_port(), "--backend", "cpu") as service:
        service.await_warm()
        publish(packets.recorded(tmp_path), "--to", port)
        assert service.process.wait(60) == 2
    assert "need its calibration" in service.log_path.read_text().splitlines()[-1]


def test_record_keeps_a_captures_sweeps(tmp_path):
    path, port = packets.recorded(tmp_path, "xt32"), free_port()
    (tmp_path / "s.toml").write_text('sensor.calibration = "ride.csv"')
    options = "--input", port, "--out", tmp_path / "a.mcap", "--config", tmp_path / "s.toml", "--frames", "2"
    with subprocess.Popen([*RAILSIGHT, "record", *options], stderr=subprocess.PIPE, text=True) as record:
        next(line for line in record.stderr if "recording" in line)
        publish(path, "--to", port, "--rate", 0.05)
        assert record.wait(60) == 0
    files.assert_same(open_drive(tmp_path / "a.mcap"), list(open_drive(path))[:2])


def listening(log, port=None, **sensor):
    port = port or free_port()
    source = open_input(port, Config(sensor=sensor).sensor, None, log, backlog=1, sector_only=False)
    return closing(source), udp_address(port)


def send_from(address, to, sent):
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind((address, 0))
        for packet in sent:
            link.sendto(packet, to)


def test_two_sensors_on_one_port_give_no_frame_until_one_is_chosen(log):
    sent = packets.vlp16()[0][:90]
    for frame_id in ("", "127.0.0.2"):
        opened, port = listening(log, frame_id=frame_id)
        with opened as source:
            send_from("127.0.0.3", port, sent[:10])
            send_from("127.0.0.2", port, sent)
            if frame_id:
                assert source.receive(5).cloud.frame_id == frame_id
                continue
            with pytest.raises(TwoSensorsError, match=r'"127.0.0.3" .* "127.0.0.2" .* sensor\.frame_id'):
                source.receive(5)


def test_an_ousters_imu_is_heard_on_its_own_port(tmp_path, log):
    imu_port = udp_address(free_port())
    sent, _, metadata = packets.ouster(udp_port_imu=imu_port[1])
    (tmp_path / "unit.json").write_text(metadata)
    opened, port = listening(log, calibration=str(tmp_path / "unit.json"))
    with opened as source:
        send_from("127.0.0.1", port, sent[:26])
        assert source.receive(5).cloud.imu_mps2 is None
        send_from("127.0.0.1", imu_port, [struct.pack("<24x3f12x", 0, 0, 1)])
        send_from("127.0.0.1", port, sent[26:58])
        assert source.receive(5).cloud.imu_mps2 == pytest.approx((0, 0, 9.80665))


@pytest.mark.parametrize(
    ("endpoint", "odometry", "cause"),
    [
        ("udp://127.0.0.1", None, "no port"),
        ("udp://127.0.0.1:0", "/odom", "ROS 2 topic"),
        ("ros2:points", None, "ROS 2 name"),
    ],
)
def test_a_bad_input_names_its_cause(dds, log, endpoint, odometry, cause):
    with pytest.raises(InputError, match=cause):
        open_input(endpoint, Config().sensor, None, log, backlog=1, sector_only=True, odometry=odometry)


@pytest.mark.slow
def test_a_topic_gives_the_brake_in_standard_messages(dds, tmp_path, drive, settings, first_brake_m):
    kinds = {
        "result": "std_msgs/msg/String",
        "diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
        "markers": "visualization_msgs/msg/MarkerArray",
    }
    readers = {name: dds.Reader(f"/cab/{name}", kind, 500) for name, kind in kinds.items()}
    common = dds.Reader("/diagnostics", kinds["diagnostics"], 500)
    with Service(
        tmp_path, "ros2:/points", "--backend", "cpu", "--config", settings, "--output", "ros2:/cab"
    ) as service:
        service.await_warm()
        publish(drive, "--to", "ros2:/points", "--rate", 0.5)
    heard = {
        name: [files.types(2).deserialize_cdr(m, kinds[name]) for m in iter(readers[name].take, None)] for name in kinds
    }
    results = [json.loads(message.data) for message in heard["result"]]
    brake = next(r for r in results if r["decision"]["level"] == "brake" and r["motion"]["speed_mps"])
    (person,) = (track for track in brake["tracks"] if track["intrudes"])  # at half speed, clear_m is 0 for `late`
    assert person["distance_m"] == pytest.approx(first_brake_m, abs=2.5)
    assert any((m.status[0].level, m.status[0].message[:15]) == (2, "brake: intruder") for m in heard["diagnostics"])
    assert any(b"brake: intruder" in message for message in common.take_all())
    cube = [
        marker
        for message in heard["markers"]
        for marker in message.markers
        if marker.color.g < 0.4 and marker.type == 1
    ][-1]
    assert (cube.header.frame_id, cube.pose.position.y) == ("lidar", pytest.approx(-43, abs=3))  # forward is -y


def test_the_speed_comes_from_the_odometry_and_a_small_buffer_is_told(dds, log, approach, monkeypatch):
    monkeypatch.setattr("railsight.service.ros2.input.receive_buffer_bytes", lambda: 1000)
    source = open_input("ros2:/a", Config().sensor, None, log, backlog=1, sector_only=True, odometry="/odom")
    source.subscribe()
    store, odometry = files.types(2), "nav_msgs/msg/Odometry"
    message = store.deserialize_cdr(b"\0\1\0\0" + bytes(8) + b"\1\0\0\0\0\0\0\0" * 2 + bytes(680), odometry)
    message.twist.twist.linear.x, message.twist.twist.angular.z = 8.0, np.radians(3)
    writers = dds.Writer("/odom", odometry), dds.Writer("/a", files.CLOUD_TYPE)
    writers[0].write(bytes(store.serialize_cdr(message, odometry)))
    writers[1].write(cloud_to_cdr(approach[0]))
    cloud = wait_for(lambda: source.receive(1)).cloud
    assert (cloud.speed_mps, cloud.yaw_rate_dps) == (8.0, pytest.approx(3))
    assert "rmem_max" in log.faults["buffer_small"]


def test_a_mount_that_was_published_earlier_places_the_sensor_and_turns_the_imu(dds, log, approach):
    from railsight.service.ros2.input import TopicInput

    upside_down = ((1.0, 0.0, 0.0), (0.0, -1.0, 0.0), (0.0, 0.0, -1.0))
    pose = SensorPose((0.0, 0.0, 0.0), ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)), upside_down)
    mounts = dds.Writer("/front/tf_static", "tf2_msgs/msg/TFMessage", latched=True)
    mounts.write(pose_to_cdr(pose, approach[0].frame_id))
    source = TopicInput("ros2:/front/points", None, log, 1, imu="/imu")
    source.subscribe()
    store, kind = files.types(2), "sensor_msgs/msg/Imu"
    reading = store.deserialize_cdr(b"\0\1\0\0" + bytes(8) + b"\1\0\0\0" + bytes(300), kind)
    reading.header.frame_id, reading.linear_acceleration.z = "vehicle", 9.8
    imu, clouds = dds.Writer("/imu", kind), dds.Writer("/front/points", files.CLOUD_TYPE)
    for reading.linear_acceleration.x in (0.2, 0.6):
        imu.write(bytes(store.serialize_cdr(reading, kind)))
    for expected in (pytest.approx((0.4, 0, -9.8)), None):
        clouds.write(cloud_to_cdr(approach[0]))
        cloud = wait_for(lambda: source.receive(1)).cloud
        assert (cloud.pose, cloud.imu_mps2) == (pose, expected)
    assert "imu_axes_assumed" not in log.faults


def test_clouds_wait_for_a_mount_that_is_announced_but_not_for_ever(dds, log, approach, monkeypatch):
    _silent = dds.Writer("/late/tf_static", "tf2_msgs/msg/TFMessage", latched=True)
    clouds = dds.Writer("/late/points", files.CLOUD_TYPE)
    for wait_s, waits in ((600.0, True), (0.0, False)):
        monkeypatch.setattr("railsight.service.ros2.input.STATIC_WAIT_S", wait_s)
        source = open_input("ros2:/late/points", Config().sensor, None, log, backlog=1, sector_only=True)
        source.subscribe()
        clouds.write(cloud_to_cdr(approach[0]))
        assert (source.receive(5) is None) == waits


def test_with_no_publisher_the_log_says_what_to_set(dds, log, monkeypatch):
    monkeypatch.setattr("railsight.service.ros2.input.DISCOVERY_S", 0.0)
    source = open_input("ros2:/silent", Config().sensor, None, log, backlog=1, sector_only=True)
    source.subscribe()
    assert source.receive(0.01) is None
    assert all(words in log.faults["no_publisher"] for words in ("/silent", "ROS_LOCALHOST_ONLY=1", "ROS_STATIC_PEERS"))


def test_a_peer_that_sends_its_type_object_is_matched(dds):
    from cyclonedds import idl, pub, topic

    @dataclass
    class Text(idl.IdlStruct, typename="std_msgs::msg::dds_::String_"):
        data: str

    reader = dds.Reader("/typed", "std_msgs/msg/String", 1)
    peer = dds.domain.DomainParticipant(int(DOMAIN))
    writer = pub.DataWriter(peer, topic.Topic(peer, "rt/typed", Text))
    assert b"hello" in wait_for(lambda: (writer.write(Text("hello")), reader.take())[1], 10)
