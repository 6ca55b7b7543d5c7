import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from railsight.pipeline import Cloud, InputError
from railsight.recordings import open_drive
from railsight.recordings.clock import DriveClock
from tests.recordings import files


def scaled(cloud, factor=1.0, shift=(0, 0, 0)):
    points = cloud.points.copy()
    for name, offset in zip("xyz", shift, strict=True):
        points[name] = points[name] * factor + offset
    return replace(cloud, points=points)


@pytest.mark.parametrize("kind", files.FORMATS)
def test_every_format_gives_the_same_clouds_and_stamps(tmp_path, kind):
    clouds = files.drive()
    drive = open_drive(files.FORMATS[kind](tmp_path / "ride", clouds))
    assert drive.frame_count == len(clouds)
    for _ in range(2):
        files.assert_same(drive, clouds)
    assert [cloud.stamp for cloud in drive] == list(drive.stamps()) == [cloud.stamp for cloud in clouds]
    assert drive.losses == []
    files.assert_same(drive.frames(0.2, 0.5), clouds[2:5])


@pytest.mark.parametrize("kind", ["sqlite3", "mcap, ours", "ros1, lz4", "kitti"])
def test_frames_are_let_go_as_the_drive_is_read(tmp_path, kind):
    clouds = files.drive(30, columns=400)
    frames = iter(open_drive(files.FORMATS[kind](tmp_path / "ride", clouds)))
    tracemalloc.start()
    try:
        for _ in clouds:
            next(frames)
        gc.collect()
        held_frames = tracemalloc.get_traced_memory()[0] / clouds[0].points.nbytes
    finally:
        tracemalloc.stop()
    assert held_frames < 5


def test_the_window_counts_time_across_a_clock_that_jumps_back(tmp_path):
    stamps = [100.0, 100.1, 50.0, 50.1, 52.1, None, None]
    clouds = [replace(cloud, stamp=stamp) for cloud, stamp in zip(files.drive(7), stamps, strict=True)]
    drive = open_drive(files.own_mcap(tmp_path / "a.mcap", clouds))
    files.assert_same(drive.frames(0.2, 2.35), clouds[2:5])
    files.assert_same(drive.frames(2.4), clouds[5:])


def test_a_clock_being_set_is_not_a_pause():
    clock = DriveClock()
    assert [clock.advance(stamp) for stamp in (9.5e8, 1.7e9, 1.7e9 + 2)] == pytest.approx([0, 0.1, 2.1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"factor": 1000}, "millimetres"),
        ({"factor": 100}, "centimetres"),
        ({"shift": (510_000, 5_400_000, 300)}, "map coordinates"),
        ({"shift": (600, -200, 0)}, "map coordinates"),
    ],
)
@pytest.mark.parametrize("kind", ["sqlite3", "pcd, binary", "kitti", "csv"])
def test_a_cloud_that_is_not_metres_from_the_sensor_is_refused(tmp_path, kind, change, cause):
    with pytest.raises(InputError, match=cause):
        open_drive(files.FORMATS[kind](tmp_path / "ride", [scaled(cloud, **change) for cloud in files.drive(2)]))


def test_longitude_and_latitude_are_map_coordinates(tmp_path):
    points = files.table(files.sweep()).astype(float)
    np.save(tmp_path / "a.npy", points * [1e-5, 1e-5, 1, 1] + [8.5, 47.4, 40, 0])
    with pytest.raises(InputError, match="longitude and latitude"):
        open_drive(tmp_path / "a.npy")


def test_units_are_checked_on_the_first_frames_that_have_returns(tmp_path):
    first, second, third = files.drive(3)
    empty = Cloud(np.zeros(5, files.POINT))
    with pytest.raises(InputError, match="millimetres"):
        open_drive(files.own_mcap(tmp_path / "a.mcap", [empty, scaled(second, 1000)]))
    assert len(list(open_drive(files.own_mcap(tmp_path / "b.mcap", [scaled(first, 1e20), second, third])))) == 3


def test_a_cloud_in_a_world_frame_is_pointed_out(tmp_path):
    (note,) = open_drive(files.own_mcap(tmp_path / "a.mcap", [Cloud(files.sweep(), frame_id="odom")])).notes
    assert "'odom'" in note


@pytest.mark.parametrize(
    "suffix", [".bag", ".db3", ".mcap", ".pcd", ".ply", ".bin", ".npy", ".laz", ".csv", ".cdr", ""]
)
def test_an_empty_file_is_called_empty(tmp_path, suffix):
    (path := tmp_path / f"a{suffix}").touch()
    with pytest.raises(InputError, match=": the file is empty"):
        open_drive(path)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pcap", b"\xd4\xc3\xb2\xa1" + bytes(60), "no packet of a LiDAR can be read"),
        ("a.zip", b"PK\3\4" + bytes(60), "unpack it"),
        ("a.e57", b"ASTM-E57" + bytes(60), "unknown kind"),
        ("a.bag", b"#ROSBAG V1.2\n" + bytes(60), "old version"),
        ("a.mcap", b"<html>Not found</html>", "does not start as a bag"),
        ("a.txt", b"Dear colleague,\nthe drive is attached.\n", "no rows of x, y and z"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        open_drive(tmp_path / name)


def test_a_file_is_known_by_its_content_whatever_its_name(tmp_path):
    clouds = files.drive(1)
    files.pcd(tmp_path / "a.bin", clouds[0].points)
    (tmp_path / "b.bin").write_bytes(files.message(clouds[0]))
    files.ros1_bag(tmp_path / "c.mcap", clouds)
    for name in ("a.bin", "b.bin", "c.mcap"):
        files.assert_same(open_drive(tmp_path / name), clouds)


def test_a_missing_path_and_a_wrong_rate_are_refused(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        open_drive(tmp_path / "nothing")
    for rate_hz in (0, -1, float("nan")):
        with pytest.raises(InputError, match="--rate"):
            open_drive(tmp_path, rate_hz=rate_hz)
