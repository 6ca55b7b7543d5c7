"""A damaged bag gives every frame that is still in it, no wrong one, and says that it is damaged."""

import shutil
import sqlite3
import struct
from contextlib import closing

import pytest
import zstandard

from railsight.pipeline import InputError
from railsight.recordings import open_drive
from tests.recordings import files

CLOUDS = files.drive(10)


def assert_salvaged(path, clouds, cause):
    files.assert_same(drive := open_drive(path), clouds)
    assert cause in " ".join(drive.losses)


def largest_file(path):
    return max([path, *path.glob("*")], key=lambda file: file.is_file() and file.stat().st_size)


def place_of(path, cloud):
    """Where the middle of this cloud's points lies in an uncompressed file."""
    content, points = path.read_bytes(), cloud.points.tobytes()
    return next(at for k in (6000, 6100) if (at := content.find(points[k : k + 40])) > 0)


@pytest.mark.parametrize("kind", [kind for kind in files.BAGS if "split" not in kind])
@pytest.mark.parametrize("share", [0.55, 0.9])
def test_a_bag_cut_anywhere_gives_its_beginning(tmp_path, kind, share):
    clouds = files.drive(10, columns=500)  # each frame is larger than a block of zstd or lz4
    path = files.BAGS[kind](tmp_path / "ride", clouds)
    file = largest_file(path)
    files.cut(file, int(file.stat().st_size * share))
    found = list(drive := open_drive(path))
    assert "cut off" in " ".join(drive.losses)
    files.assert_same(found, clouds[: len(found)])
    # SQLite keeps the start of a frame in a page that it may write some frames later.
    assert len(found) >= share * 10 - (3 if "sqlite3" in kind else 1.5)


@pytest.mark.parametrize(
    "write",
    [
        lambda path: files.mcap_file(path, CLOUDS, compression="NONE", chunk_size=2**20),
        lambda path: files.mcap_file(path, CLOUDS, use_chunking=False),
        lambda path: files.ros1_bag(path, CLOUDS, chunk_bytes=2**20),
    ],
)
def test_whole_frames_are_taken_from_a_chunk_that_is_cut(tmp_path, write):
    path = write(tmp_path / "a.bag")
    files.cut(path, place_of(path, CLOUDS[7]))
    assert_salvaged(path, CLOUDS[:7], "cut off")


def test_a_ros1_chunk_that_was_never_closed_is_read(tmp_path):
    path = files.ros1_bag(tmp_path / "a.bag.active", CLOUDS, chunk_bytes=2**20)
    content = path.read_bytes()
    files.overwrite(path, content.index(b"index_pos=") + 10, bytes(8))
    header_size = int.from_bytes(content[4109:4113], "little")
    assert b"compression=" in content[4113 : 4113 + header_size]
    files.overwrite(path, content.index(b"size=") + 5, bytes(4))
    files.overwrite(path, 4113 + header_size, bytes(4))
    files.cut(path, place_of(path, CLOUDS[9]))
    assert_salvaged(path, CLOUDS[:9], "cut off")


def test_zeros_left_by_a_power_loss_end_the_drive(tmp_path):
    path = files.own_mcap(tmp_path / "a.mcap", CLOUDS)
    size = path.stat().st_size
    files.overwrite(path, size * 55 // 100, bytes(size))
    assert_salvaged(path, CLOUDS[:5], "cut off")


@pytest.mark.parametrize("kind", ["mcap, ours", "mcap of ros1, lz4", "ros1, bz2"])
def test_a_corrupt_chunk_loses_only_its_own_frame(tmp_path, kind):
    path = files.BAGS[kind](tmp_path / "ride", CLOUDS[:3])
    files.overwrite(path, path.stat().st_size // 2, b"corrupt" * 9)
    assert_salvaged(path, [CLOUDS[0], CLOUDS[2]], "the chunk at byte")


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:3000], "ends early"),
        (lambda data: b"garbage" * 99, "does not start as CDR"),
        (lambda data: b"", "does not start as CDR"),
        (lambda data: zstandard.compress(data)[:3000], "ends early"),
        (lambda data: b"\x28\xb5\x2f\xfd\xe0" + struct.pack("<Q", 2**40) + data, "over the limit of 64 MiB"),
        (lambda data: files.message(CLOUDS[0], height=2**20), "over the limit of 2,000,000 points"),
    ],
)
def test_a_corrupt_message_is_skipped_and_named(tmp_path, storage, spoil, cause):
    bag = files.ros2_bag(tmp_path / "a", [CLOUDS[0], spoil(files.message(CLOUDS[1])), CLOUDS[2]], storage)
    assert_salvaged(bag, [CLOUDS[0], CLOUDS[2]], cause)
    assert_salvaged(bag, [CLOUDS[0], CLOUDS[2]], "frame 1")


def test_a_chunk_that_claims_too_much_is_not_unpacked(tmp_path):
    path = files.mcap_file(tmp_path / "a.mcap", CLOUDS[:2])
    files.overwrite(path, path.read_bytes().index(b"\4\0\0\0zstd") - 12, struct.pack("<Q", 2**40))
    assert_salvaged(path, CLOUDS[1:2], "over the limit of 256 MiB")


@pytest.mark.parametrize("harm", [lambda part: part.unlink(), lambda part: part.write_bytes(b"")])
def test_a_lost_part_of_a_split_bag_is_named(tmp_path, harm):
    bag = files.split_bag(tmp_path / "a", CLOUDS[:6])
    harm(bag / "ride_9.db3")
    assert_salvaged(bag, CLOUDS[:2] + CLOUDS[4:6], "ride_9.db3")


def test_a_bag_cut_before_its_first_frame_is_refused(tmp_path):
    path = files.own_mcap(tmp_path / "a.mcap", CLOUDS)
    files.cut(path, 2000)
    with pytest.raises(InputError, match=r"no PointCloud2 frame can be read.*cut off"):
        open_drive(path)


def test_frames_in_the_write_ahead_log_are_read_and_the_files_left_alone(tmp_path):
    bag = files.ros2_bag(tmp_path / "a", CLOUDS[:2])
    with closing(sqlite3.connect(bag / "a.db3", isolation_level=None)) as recorder:
        recorder.execute("PRAGMA journal_mode = WAL")
        recorder.execute("INSERT INTO messages VALUES (3, 1, ?, ?)", [2 * 10**9, files.message(CLOUDS[2])])
        died = shutil.copytree(bag, tmp_path / "b", ignore=shutil.ignore_patterns("*-shm", "*.yaml"))
    before = {file: file.read_bytes() for file in died.iterdir()}
    assert_salvaged(died, CLOUDS[:3], "before it was closed")
    assert {file: file.read_bytes() for file in died.iterdir()} == before


def test_frames_are_found_when_the_root_of_their_table_is_gone(tmp_path):
    file = files.ros2_bag(tmp_path / "a", CLOUDS) / "a.db3"
    with closing(sqlite3.connect(file)) as database:
        (root,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'messages'").fetchone()
    files.overwrite(file, (root - 1) * 4096, b"\xff" * 4096)
    assert_salvaged(file, CLOUDS, "table of messages is corrupt")
