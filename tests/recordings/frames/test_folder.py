from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from railsight.pipeline import InputError
from railsight.recordings import open_drive
from tests.recordings import files

CLOUDS = files.drive(12)
STAMPS = [cloud.stamp for cloud in CLOUDS]


def kitti(path, name=lambda k, cloud: k, clouds=CLOUDS):
    return files.folder(path, clouds, ".bin", files.kitti_bin, name)


def stamps_of(path, **options):
    return [cloud.stamp for cloud in open_drive(path, **options)]


def date(cloud, pattern):
    return datetime.fromtimestamp(cloud.stamp, UTC).strftime(pattern)


def test_frames_come_in_natural_order_at_the_given_rate(tmp_path):
    folder = kitti(tmp_path / "a", lambda k, _: f"scan_{k + 1}")
    files.assert_same(open_drive(folder), CLOUDS)
    assert stamps_of(folder, rate_hz=20) == pytest.approx(np.arange(12) / 20)


def test_stray_files_are_passed_over_and_those_like_frames_are_named(tmp_path):
    folder = kitti(tmp_path / "a")
    for name in ("._0.bin", ".DS_Store", "Thumbs.db", "README.txt", "calib.txt", "poses.txt", "0.mcap", "map.bin"):
        (folder / name).write_bytes(b"1 2 3 4 5 6 7 8\n")
    (folder / "3 (copy).bin").write_bytes((folder / "3.bin").read_bytes())
    (folder / "old.bin").mkdir()
    files.assert_same(drive := open_drive(folder), CLOUDS)
    assert drive.notes == ["not read as frames of this drive: 0.mcap, 3 (copy).bin, map.bin"]


def test_labels_beside_the_frames_are_not_taken_for_points(tmp_path):
    folder = kitti(tmp_path / "a")
    for k in range(20):
        (folder / f"{k}.txt").write_text("1 2 3 4\n")
    files.assert_same(open_drive(folder), CLOUDS)


def test_a_choice_of_drives_is_left_to_the_user(tmp_path):
    with pytest.raises(InputError, match=r"several series of frames, beginning with front_0\.bin, rear_0\.bin"):
        open_drive(kitti(tmp_path / "a", lambda k, _: f"{('front', 'rear')[k % 2]}_{k // 2}"))
    kitti(tmp_path / "b")
    with pytest.raises(InputError, match="several drives"):
        open_drive(tmp_path)


def test_a_folder_without_frames_says_what_it_holds(tmp_path):
    with pytest.raises(InputError, match="the folder is empty"):
        open_drive(tmp_path)
    (tmp_path / "a.png").touch()
    with pytest.raises(InputError, match=r"no bag and no frames, only a\.png"):
        open_drive(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        lambda k, cloud: f"{cloud.stamp:.1f}".removesuffix(".0") + ".0" * (k % 10 == 0),
        lambda k, cloud: f"{k:03}_{cloud.stamp:.9f}",
        lambda k, cloud: f"{cloud.stamp:.9f}".replace(".", "_"),
        lambda k, cloud: round(cloud.stamp * 1e3),
        lambda k, cloud: f"n015-2018-07-24-11-22-45+0800__LIDAR_TOP__{round(cloud.stamp * 1e6)}",
        lambda k, cloud: round(cloud.stamp * 1e6) * 1000,
        lambda k, cloud: date(cloud, "%Y-%m-%d-%H-%M-%S-%f")[:-3],
        lambda k, cloud: date(cloud, "cloud_%Y%m%dT%H%M%S.%f"),
        lambda k, cloud: date(cloud, "%Y%m%d%H%M%S%f")[:-3],
    ],
)
def test_stamps_come_from_names(tmp_path, name):
    assert stamps_of(kitti(tmp_path / "a", name)) == pytest.approx(STAMPS, abs=1e-6, rel=0)


@pytest.mark.parametrize(
    "name",
    [
        lambda k, _: f"{k:010}",
        lambda k, _: 1_700_000_000 + k,
        lambda k, _: f"1700000000_{k}",
        lambda k, _: f"1700000000_{k:03}",
        lambda k, _: f"2023-11-14-22-13-20_{k:02}",
        lambda k, _: f"2023-11-14-22-13-20 (Frame {k:04})",
    ],
)
def test_a_counter_is_not_taken_for_a_time(tmp_path, name):
    assert stamps_of(kitti(tmp_path / "a", name)) == pytest.approx(np.arange(12) / 10)


def test_a_number_left_out_is_a_gap_in_time(tmp_path):
    folder = kitti(tmp_path / "a")
    (folder / "2.bin").unlink()
    assert stamps_of(folder)[:4] == pytest.approx([0, 0.1, 0.3, 0.4])
    assert "gaps in time: 1 in all" in open_drive(folder).notes[0]


@pytest.mark.parametrize(
    "line",
    [
        lambda k, cloud: f"{cloud.stamp:.15e}",
        lambda k, cloud: f"{cloud.stamp:.3f}".replace(".", ",") + "\r",
        lambda k, cloud: f"{k}.bin {cloud.stamp}",
        lambda k, cloud: f"{cloud.stamp} {k}.bin",
        lambda k, cloud: f"{k},{round(cloud.stamp * 1e6) * 1000}",
        lambda k, cloud: date(cloud, "%Y-%m-%d %H:%M:%S.%f"),
    ],
)
def test_stamps_come_from_a_list_beside_or_above_the_frames(tmp_path, line):
    folder = kitti(tmp_path / "00" / "velodyne")
    text = "\ufeff# seconds\n" + "".join(f"{line(k, cloud)}\n" for k, cloud in enumerate(CLOUDS))
    (tmp_path / "00" / "times.txt").write_text(text)
    assert stamps_of(folder) == stamps_of(folder.parent) == pytest.approx(STAMPS, abs=1e-6, rel=0)
    (folder / "0.bin").unlink()
    assert stamps_of(folder) == pytest.approx(STAMPS[1:], abs=1e-6, rel=0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0.0\n0.1\n", "2 stamps for 3 frames"),
        ("0\n100\n200\n", "not seconds"),
        ("0.0\n0.1s!\n0.2\n", "line 2: '0.1s!' is not a time"),
    ],
)
def test_a_list_of_stamps_that_does_not_fit_is_refused(tmp_path, text, cause):
    (kitti(tmp_path / "a", clouds=CLOUDS[:3]) / "times.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        open_drive(tmp_path / "a")


@pytest.mark.parametrize(("kind", "unit", "absolute"), [("f8", 1, True), ("u8", 1e9, True), ("f8", 1e9, False)])
def test_stamps_come_from_points_that_carry_the_time_of_day(tmp_path, kind, unit, absolute):
    def timed(cloud):
        points = np.zeros(len(cloud.points), [*files.POINT.descr, ("timestamp", kind)])
        points[list(files.POINT.names)] = cloud.points
        points["timestamp"] = (cloud.stamp * absolute + np.linspace(0, 0.1, len(points))) * unit
        return replace(cloud, points=points)

    folder = files.folder(tmp_path / "a", list(map(timed, CLOUDS[:3])), ".pcd", files.pcd)
    assert stamps_of(folder) == pytest.approx(STAMPS[:3] if absolute else [0, 0.1, 0.2], abs=1e-6, rel=0)


@pytest.mark.parametrize("kind", files.FRAME_WRITERS)
@pytest.mark.parametrize("spoiled", [0, 1])
def test_a_frame_cut_short_is_lost_and_the_others_keep_their_stamps(tmp_path, kind, spoiled):
    folder = files.folder(tmp_path / "a", CLOUDS[:3], *files.FRAME_WRITERS[kind])
    (file,) = folder.glob(f"{spoiled}.*")
    files.cut(file, file.stat().st_size * 3 // 4 - 27)
    kept = [k for k in range(3) if k != spoiled]
    files.assert_same(drive := open_drive(folder), [CLOUDS[k] for k in kept])
    assert [cloud.stamp for cloud in drive] == [k / 10 for k in kept]
    assert [loss.split(":")[0] for loss in drive.losses] == [file.name]


def test_an_empty_bin_is_a_frame_without_returns_except_at_the_end(tmp_path):
    folder = kitti(tmp_path / "a", clouds=CLOUDS[:4])
    for name in ("1.bin", "3.bin"):
        (folder / name).write_bytes(b"")
    drive = open_drive(folder)
    assert [len(cloud.points) for cloud in drive] == [640, 0, 640]
    assert drive.losses == ["3.bin: the file is empty; record or copy it again"]


@pytest.mark.parametrize("start_s", [1_700_000_000, 42])
def test_seconds_and_unpadded_nanoseconds_sort_by_time(tmp_path, start_s):
    times = [divmod(start_s * 10**9 + 605_000_000 + k * 10**8, 10**9) for k in range(len(CLOUDS))]
    path = kitti(tmp_path / "a", lambda k, cloud: "{}.{}".format(*times[k]))
    assert stamps_of(path) == pytest.approx([seconds + nanoseconds / 1e9 for seconds, nanoseconds in times], abs=1e-5)
