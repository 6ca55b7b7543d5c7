"""The other kinds of message that hold a cloud, and bags that hold a sweep in pieces or a sensor's pose."""

import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
import zstandard
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from railsight.pipeline import Cloud, Config, InputError, Pipeline
from railsight.recordings import open_drive
from railsight.recordings.bags.clouds import cloud_decoder
from railsight.recordings.pointcloud2 import cloud_from_cdr
from railsight.service.options import load_config
from railsight.service.viewer.export import Export
from railsight.stages.core.cloud import SensorPose
from railsight.stages.layout.facing import facings
from tests.recordings import files

(CLOUD,) = files.drive(1)


def test_livox():
    store, kind = get_typestore(Stores.ROS2_HUMBLE), "livox_ros_driver2/msg/CustomMsg"
    point = "uint32 offset_time\nfloat32 x\nfloat32 y\nfloat32 z\nuint8 reflectivity\nuint8 tag\nuint8 line"
    whole = (
        "std_msgs/Header header\nuint64 timebase\nuint32 point_num\nuint8 lidar_id\nuint8[3] rsvd\nCustomPoint[] points"
    )
    store.register(get_types_from_msg(point, "livox_ros_driver2/msg/CustomPoint") | get_types_from_msg(whole, kind))
    points = [
        store.types["livox_ros_driver2/msg/CustomPoint"](0, *row[:3], int(row[3]), 0, 0)
        for row in CLOUD.points.tolist()
    ]
    header = store.deserialize_cdr(files.message(CLOUD), files.CLOUD_TYPE).header
    message = store.serialize_cdr(store.types[kind](header, 0, len(points), 0, np.zeros(3, np.uint8), points), kind)
    files.assert_same([cloud_decoder(kind)(bytes(message), "cdr")], [CLOUD])


@pytest.mark.parametrize(("name", "pack"), [(b"zstd", zstandard.compress), (b"zlib", zlib.compress)])
def test_point_cloud_transport(name, pack):
    message = files.message(CLOUD, data=np.frombuffer(pack(CLOUD.points.tobytes()), np.uint8))
    message += bytes(-len(message) % 4) + struct.pack("<I", 5) + name + b"\0"
    files.assert_same([cloud_decoder("point_cloud_interfaces/msg/CompressedPointCloud2")(message, "cdr")], [CLOUD])


def test_xcdr2():
    plain = files.message(CLOUD)
    fields_at, fields_end = 28, plain.index(b"ring") + 20
    message = b"\0\7\0\0" + plain[4:fields_at] + struct.pack("<I", fields_end - fields_at) + plain[fields_at:]
    files.assert_same([cloud_from_cdr(message)], [CLOUD])


def test_our_own_export_is_a_drive(tmp_path):
    pipeline = Pipeline(Config(sensor={"forward": "+x"}))
    with Export(tmp_path / "e.mcap", pipeline.config) as export:
        export.add(CLOUD, pipeline.step(CLOUD), pipeline)
    files.assert_same(open_drive(tmp_path / "e.mcap"), [CLOUD])


def test_a_sweep_in_several_messages_is_joined(tmp_path):
    sweeps = files.drive(4, columns=240)
    pieces = [Cloud(part, sweep.stamp + k / 40) for sweep in sweeps for k, part in enumerate(np.split(sweep.points, 4))]
    files.assert_same(open_drive(files.own_mcap(tmp_path / "a.mcap", pieces)), sweeps)


def test_the_static_transform_gives_the_mount(tmp_path):
    level, inverted = tuple(map(tuple, np.eye(3).tolist())), tuple(map(tuple, np.diag([1.0, -1, -1]).tolist()))
    posed = replace(CLOUD, frame_id="lidar", pose=SensorPose((0.0, 0.0, 0.0), level, inverted))
    cloud = files.only_frame(files.own_mcap(tmp_path / "a.mcap", [posed]))
    (facing,) = facings(Config(sensor={"forward": "+x"}).sensor, cloud.pose)
    assert facing.rotation == pytest.approx(np.diag([1, -1, -1]))


def test_clouds_in_a_maps_frame_are_refused(tmp_path):
    clouds = [replace(cloud, frame_id="map") for cloud in files.drive(12)]
    for k, cloud in enumerate(clouds):
        cloud.points["x"] += k
    with pytest.raises(InputError, match="map coordinates"):
        open_drive(files.own_mcap(tmp_path / "a.mcap", clouds))


def test_withheld_las_points_are_left_out(tmp_path):
    files.las(path := tmp_path / "a.las", CLOUD.points)
    data = files.laspy.read(path)
    data.withheld[::2] = 1
    data.write(path)
    files.assert_same([files.only_frame(path)], [Cloud(CLOUD.points[1::2])])


def test_a_huge_line_or_settings_file_is_refused(tmp_path):
    (tmp_path / "a.csv").write_text("1," * 10**6)
    with (tmp_path / "a.toml").open("wb") as sparse:
        sparse.truncate(5 * 10**9)
    for read in (lambda: open_drive(tmp_path / "a.csv"), lambda: load_config(tmp_path / "a.toml")):
        with pytest.raises(InputError, match="limit"):
            read()
