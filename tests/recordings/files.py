"""Small drives, and writers for every format. Where a library can write one, it does, as a second opinion."""

import struct
from datetime import UTC, datetime
from functools import cache

import laspy
import numpy as np
import plyfile
import pypcd4
import zstandard
from mcap.writer import CompressionType
from mcap.writer import Writer as McapWriter
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from railsight.pipeline import Cloud
from railsight.recordings import DriveWriter, open_drive

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
FIRST_STAMP = 1_700_000_000.0
POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<f4"), ("ring", "<u2")])
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}


def sweep(seed=0, rings=16, columns=40):
    """Rays into a room, in steps of 1/256 m, which every format holds exactly."""
    rng = np.random.default_rng(seed)
    azimuth, elevation = np.meshgrid(np.linspace(-3, 3, columns), np.linspace(-0.3, 0.1, rings), indexing="ij")
    range_m = rng.uniform(4, 40, azimuth.shape)
    points = np.zeros(rings * columns, POINT)
    level = np.cos(elevation)
    for name, ray in zip("xyz", (level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)), strict=True):
        points[name] = np.round(range_m * ray * 256).ravel() / 256
    points["intensity"] = rng.integers(0, 256, len(points))
    points["ring"] = np.tile(np.arange(rings), columns)
    return points


def drive(frames=6, **shape):
    return [Cloud(sweep(k, **shape), FIRST_STAMP + k / 10) for k in range(frames)]


def table(points, names=("x", "y", "z", "intensity")):
    return np.column_stack([points[name] for name in names]).astype(np.float32)


def assert_same(found, written, names=("x", "y", "z", "intensity")):
    found = list(found)
    assert len(found) == len(written)
    for cloud, original in zip(found, written, strict=True):
        np.testing.assert_array_equal(table(cloud.points, names), table(original.points, names))


def only_frame(path):
    (cloud,) = open_drive(path)
    return cloud


@cache
def types(ros):
    return get_typestore(Stores.ROS1_NOETIC if ros == 1 else Stores.ROS2_HUMBLE)


def header(stamp, frame_id, ros=2):
    kinds = types(ros).types
    time = kinds["builtin_interfaces/msg/Time"](*divmod(round((stamp or 0) * 1e6) * 1000, 10**9))
    return kinds["std_msgs/msg/Header"](*[7] * (ros == 1), time, frame_id)


def message(cloud, ros=2, little_endian=True, **changes):
    """Serialised by rosbags."""
    kinds, points = types(ros).types, cloud.points
    fields = [
        kinds["sensor_msgs/msg/PointField"](name, offset, DATATYPES[kind.str[1:]], 1)
        for name, (kind, offset) in points.dtype.fields.items()
    ]
    parts = {
        "header": header(cloud.stamp, cloud.frame_id, ros),
        "height": 1,
        "width": len(points),
        "fields": fields,
        "is_bigendian": False,
        "point_step": points.itemsize,
        "row_step": points.nbytes,
        "data": np.frombuffer(points.tobytes(), np.uint8),
        "is_dense": False,
    }
    whole = kinds[CLOUD_TYPE](**parts | changes)
    if ros == 1:
        return bytes(types(1).serialize_ros1(whole, CLOUD_TYPE))
    return bytes(types(2).serialize_cdr(whole, CLOUD_TYPE, little_endian=little_endian))


def ros2_bag(path, clouds, storage="SQLITE3", mode=None, topics=("/points",), others=(), beside=()):
    """`clouds` may hold bytes in place of a cloud.

    `others` are (topic, type, count), and `beside` are (topic, seconds after the first cloud, message).
    """
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if mode:
        writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, kind, count in others:
            connection = writer.add_connection(topic, kind, msgdef="uint8 data", rihs01="RIHS01_" + "0" * 64)
            for k in range(count):
                writer.write(connection, k, b"\0\1\0\0\7")
        kinds = {topic: sent.__msgtype__ for topic, _, sent in beside}
        connections = {topic: writer.add_connection(topic, kind, typestore=types(2)) for topic, kind in kinds.items()}
        for topic, after_s, sent in beside:
            writer.write(connections[topic], round((1 + after_s) * 1e9), types(2).serialize_cdr(sent, kinds[topic]))
        for connection in [writer.add_connection(topic, CLOUD_TYPE, typestore=types(2)) for topic in topics]:
            for k, cloud in enumerate(clouds):
                writer.write(connection, 10**9 + k * 10**8, cloud if isinstance(cloud, bytes) else message(cloud))
    return path


def ros1_bag(path, clouds, compression=None, chunk_bytes=1):
    writer = rosbag1.Writer(path)
    writer.chunk_threshold = chunk_bytes
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        chatter = writer.add_connection("/chatter", "std_msgs/msg/UInt8", typestore=types(1))
        points = writer.add_connection("/points", CLOUD_TYPE, typestore=types(1))
        for k, cloud in enumerate(clouds):
            writer.write(points, 10**9 + k * 10**8, message(cloud, ros=1))
            writer.write(chatter, 10**9 + k * 10**8 + 1, b"\7")
    return path


def mcap_file(path, clouds, ros=2, compression="ZSTD", chunk_size=1, **options):
    """With no type definitions."""
    with path.open("wb") as file:
        writer = McapWriter(file, chunk_size, CompressionType[compression], **options)
        writer.start(profile=f"ros{ros}")
        schema = writer.register_schema(CLOUD_TYPE if ros == 2 else "sensor_msgs/PointCloud2", "", b"")
        channel = writer.register_channel("/points", "cdr" if ros == 2 else "ros1", schema)
        for k, cloud in enumerate(clouds):
            writer.add_message(channel, k, message(cloud, ros), k)
        writer.finish()
    return path


def own_mcap(path, clouds):
    with DriveWriter(path) as writer:
        for cloud in clouds:
            writer.write(cloud)
    return path


def split_bag(path, clouds, storage="SQLITE3", zstd=False, frames_a_file=2):
    """As `ros2 bag record --max-bag-size` leaves it. The parts count from 8, so that 10 sorts wrongly as text."""
    path.mkdir()
    names = []
    for k in range(0, len(clouds), frames_a_file):
        scratch = ros2_bag(path.with_name(f"{path.name}-part{k}"), clouds[k : k + frames_a_file], storage)
        (part,) = (file for file in scratch.iterdir() if file.name != "metadata.yaml")
        names.append(f"ride_{8 + k // frames_a_file}{part.suffix}{'.zstd' * zstd}")
        (path / names[-1]).write_bytes(zstandard.compress(part.read_bytes()) if zstd else part.read_bytes())
    topic = f"{{topic_metadata: {{name: /points, type: {CLOUD_TYPE}}}, message_count: {len(clouds)}}}"
    about = f"{{relative_file_paths: {names}, topics_with_message_count: [{topic}]}}"
    (path / "metadata.yaml").write_text(f"rosbag2_bagfile_information: {about}")
    return path


def without_metadata(path):
    (path / "metadata.yaml").unlink()
    return path


def pcd(path, points, encoding="binary"):
    names = points.dtype.names
    cloud = pypcd4.PointCloud.from_points([points[n] for n in names], names, [points.dtype[n] for n in names])
    cloud.save(path, pypcd4.Encoding(encoding))


def ply(path, points, **options):
    plyfile.PlyData([plyfile.PlyElement.describe(np.array(points), "vertex")], **options).write(path)


def las(path, points):
    data = laspy.create(point_format=6, file_version="1.4")
    data.header.scales, data.header.offsets = np.full(3, 1 / 256), np.zeros(3)
    data.x, data.y, data.z = (points[name].astype(float) for name in "xyz")
    data.intensity = points["intensity"].astype(np.uint16)
    data.write(path)


def text(path, points):
    np.savetxt(path, table(points), "%.9g", ",", header="x,y,z,intensity", comments="")


def folder(path, clouds, suffix, write, name=lambda k, cloud: f"{k}"):
    path.mkdir(parents=True)
    for k, cloud in enumerate(clouds):
        write(path / f"{name(k, cloud)}{suffix}", cloud.points)
    return path


def kitti_bin(path, points):
    table(points).tofile(path)


def nuscenes_bin(path, points):
    table(points, POINT.names).tofile(path)


def kitti_raw(path, clouds):
    """A whole drive, with the folders of the other sensors."""
    folder(path / "velodyne_points/data", clouds, ".bin", kitti_bin, lambda k, _: f"{k:010}")
    folder(path / "oxts/data", clouds, ".txt", lambda file, _: file.write_text("49.0 8.4 112.8 0.02 0.01\n"))
    dates = (f"{datetime.fromtimestamp(cloud.stamp, UTC):%Y-%m-%d %H:%M:%S.%f}000\n" for cloud in clouds)
    (path / "velodyne_points/timestamps.txt").write_text("".join(dates))
    return path


def cdr_folder(path, clouds):
    path.mkdir()
    for k, cloud in enumerate(clouds):
        (path / f"{k}.cdr").write_bytes(message(cloud))
    return path


def _stamped(suffix, write):
    return lambda path, clouds: folder(path, clouds, suffix, write, lambda _, cloud: f"{cloud.stamp:.6f}")


BAGS = {
    "sqlite3": ros2_bag,
    "sqlite3, zstd messages, no metadata": lambda p, c: without_metadata(ros2_bag(p, c, mode="MESSAGE")),
    "sqlite3, zstd file": lambda p, c: ros2_bag(p, c, mode="FILE"),
    "sqlite3, split": split_bag,
    "sqlite3, split, zstd, no metadata": lambda p, c: without_metadata(split_bag(p, c, zstd=True)),
    "mcap bag": lambda p, c: ros2_bag(p, c, "MCAP"),
    "mcap bag, zstd messages": lambda p, c: ros2_bag(p, c, "MCAP", "MESSAGE"),
    "mcap bag, split, zstd files": lambda p, c: split_bag(p, c, "MCAP", zstd=True),
    "mcap, zstd chunks": lambda p, c: mcap_file(p.with_suffix(".mcap"), c),
    "mcap, no chunks": lambda p, c: mcap_file(p.with_suffix(".mcap"), c, use_chunking=False),
    "mcap, no index": lambda p, c: mcap_file(p.with_suffix(".mcap"), c, repeat_channels=False, use_statistics=False),
    "mcap of ros1, lz4": lambda p, c: mcap_file(p.with_suffix(".mcap"), c, ros=1, compression="LZ4"),
    "mcap, ours": lambda p, c: own_mcap(p.with_suffix(".mcap"), c),
    "ros1": lambda p, c: ros1_bag(p.with_suffix(".bag"), c, chunk_bytes=2**20),
    "ros1, lz4": lambda p, c: ros1_bag(p.with_suffix(".bag"), c, "LZ4"),
    "ros1, bz2": lambda p, c: ros1_bag(p.with_suffix(".bag"), c, "BZ2"),
}
FRAME_WRITERS = {
    "pcd, ascii": (".pcd", lambda path, points: pcd(path, points, "ascii")),
    "pcd, binary": (".pcd", pcd),
    "pcd, compressed": (".pcd", lambda path, points: pcd(path, points, "binary_compressed")),
    "ply, ascii": (".ply", lambda path, points: ply(path, points, text=True)),
    "ply, big-endian": (".ply", lambda path, points: ply(path, points, byte_order=">")),
    "kitti": (".bin", kitti_bin),
    "nuscenes": (".bin", nuscenes_bin),
    "npy": (".npy", lambda path, points: np.save(path, table(points))),
    "npy, records": (".npy", np.save),
    "las": (".las", las),
    "laz": (".laz", las),
    "csv": (".csv", text),
}
FORMATS = (
    BAGS | {name: _stamped(*how) for name, how in FRAME_WRITERS.items()} | {"kitti raw": kitti_raw, "cdr": cdr_folder}
)


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def overwrite(path, at, data):
    content = bytearray(path.read_bytes())
    content[at : at + len(data)] = data
    path.write_bytes(content)


def u32(value):
    return struct.pack("<I", value)
