import struct

import lzf
import numpy as np
import plyfile
import pytest

from railsight.pipeline import InputError
from railsight.recordings import open_drive
from tests.recordings import files

POINTS = files.sweep()
XYZ = np.array([[1, 2, 3], [4, 5, 6]], "<f4")
PCD = "VERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\nWIDTH 2\nHEIGHT 1\nPOINTS 2\nDATA {}\n"
PADDED = "FIELDS x y z _ n _\nSIZE 4 4 4 1 4 1\nTYPE F F F U F U\nCOUNT 1 1 1 4 2 4\nWIDTH 1\nHEIGHT 2\nDATA {}\n"
PLY = "ply\nformat {} 1.0\nelement vertex {}\nproperty float x\nproperty float y\nproperty float z\nend_header\n"


def compressed(data):
    packed = lzf.compress(data, 2 * len(data))
    return struct.pack("<II", len(packed), len(data)) + packed


def read(tmp_path, name, header, body):
    (tmp_path / name).write_bytes(header.encode() + body)
    return files.only_frame(tmp_path / name)


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("# .PCD v.5\nCOLUMNS x y z\nPOINTS 2\nDATA ascii\n", b"1 2 3\n4 5 6"),
        (PCD.format("ascii").replace("\n", "\r\n"), b"1\t2  3 \r\n\r\n4 5 6\r\n"),
        (PCD.format("binary"), XYZ.tobytes() + bytes(4000)),
        (PCD.format("binary").ljust(4096, "\0"), XYZ.tobytes()),
        (PCD.format("binary").replace("4 4 4", "8 8 8"), XYZ.astype("<f8").tobytes()),
        (PADDED.format("ascii"), b"1 2 3 9 9\n4 5 6 9 9\n"),
        (PADDED.format("ascii"), b"1 2 3 0 0 0 0 9 9 0 0 0 0\n4 5 6 0 0 0 0 9 9 0 0 0 0\n"),
        (PADDED.format("binary"), np.pad(XYZ, ((0, 0), (0, 4)), constant_values=9).tobytes()),
        (PADDED.format("binary_compressed"), compressed(XYZ.T.tobytes() + bytes(16))),
        (PADDED.format("binary_compressed"), compressed(XYZ.T.tobytes() + bytes(32))),
    ],
)
def test_pcd_as_its_many_writers_leave_it(tmp_path, header, body):
    np.testing.assert_array_equal(files.table(read(tmp_path, "a.pcd", header, body).points, "xyz"), XYZ)


def test_an_organised_pcd_keeps_its_rows_and_its_holes(tmp_path):
    cloud = read(tmp_path, "a.pcd", PADDED.format("ascii"), b"1 2 3 9 9\n-nan(ind) 1.#QNAN nan 9 9\n")
    assert (cloud.height, len(cloud.points), cloud.count_returns()) == (2, 2, 1)


def test_a_viewpoint_away_from_the_origin_is_pointed_out(tmp_path):
    read(tmp_path, "a.pcd", "VIEWPOINT 0 0 2 1 0 0 0\n" + PCD.format("binary"), XYZ.tobytes())
    assert "[0.0, 0.0, 2.0]" in open_drive(tmp_path / "a.pcd").notes[0]


@pytest.mark.parametrize(
    ("name", "header", "body", "cause"),
    [
        ("a.pcd", PCD.format("binary"), XYZ.tobytes()[:-1], "holding 1 of the 2 points"),
        ("a.pcd", PCD.format("binary"), XYZ.tobytes() * 2, "more than the 2 points"),
        ("a.pcd", PCD.format("ascii"), b"1 2 3\n", "holding 1 of the 2 points"),
        ("a.pcd", PCD.format("ascii"), b"1 2 3 4\n5 6 7 8\n", "rows hold 4 values but its header says 3"),
        ("a.pcd", PCD.format("ascii").replace("WIDTH 2", "WIDTH 3"), b"", "3 × 1 points, and also 2"),
        ("a.pcd", PCD.format("binary").replace(" 2\n", " 4000000000\n"), b"", "over the limit"),
        ("a.pcd", PCD.format("binary").replace("COUNT 1", "COUNT 4000000000"), b"", "over the limit"),
        ("a.pcd", PCD.format("binary_compressed"), struct.pack("<II", 1, 2**32 - 1) + b"\0", "does not hold the 2"),
        ("a.pcd", PCD.format("binary").replace("x y z", "r g b"), XYZ.tobytes(), "no x, y and z"),
        ("a.ply", PLY.format("ascii", 4_000_000_000), b"", "over the limit"),
        ("a.ply", PLY.format("ascii", 3), b"1 2 3\n", "holding 1 of the 3 points"),
        ("a.ply", PLY.format("binary_little_endian", 1), XYZ.tobytes(), "more than the 1 points"),
        ("a.ply", PLY.format("ascii", 1).replace("vertex", "edge"), b"1 2 3\n", "no `vertex` element"),
    ],
)
def test_a_header_that_does_not_fit_its_points_is_refused(tmp_path, name, header, body, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, header, body)


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_the_vertices_of_a_mesh_are_its_points(tmp_path, text, order):
    faces = plyfile.PlyElement.describe(np.array([([0, 1, 2],)], [("vertex_indices", "i4", 3)]), "face")
    plyfile.PlyData([plyfile.PlyElement.describe(POINTS, "vertex"), faces][::order], text).write(tmp_path / "a.ply")
    np.testing.assert_array_equal(files.only_frame(tmp_path / "a.ply").points, POINTS)


@pytest.mark.parametrize("width", [3, 4, 5, 6])
@pytest.mark.parametrize("kind", ["<f4", "<f8"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_the_width_of_a_bin_is_measured_even_when_its_size_fits_any(tmp_path, width, kind, shuffled):
    points = files.sweep(columns=120)
    points = np.random.default_rng(0).permutation(points) if shuffled else points
    files.table(points, [*files.POINT.names, "ring"][:width]).astype(kind).tofile(tmp_path / "a.bin")
    found = files.only_frame(tmp_path / "a.bin").points
    np.testing.assert_array_equal(files.table(found, "xyz"), files.table(points, "xyz"))
    assert ("ring" in found.dtype.names) == (width == 5)


def test_a_bin_of_other_bytes_is_refused(tmp_path):
    with pytest.raises(InputError, match="does not hold rows of floats"):
        read(tmp_path, "a.bin", "", np.random.default_rng(0).bytes(16_000))
    with pytest.raises(InputError, match="does not hold rows of floats"):
        read(tmp_path, "a.bin", "", b"1.5 2.5 3.5 0.5\n" * 1000)
    with pytest.raises(InputError, match="20-byte points"):  # though its size would suit KITTI
        read(tmp_path, "a.bin", "", files.table(POINTS, files.POINT.names).tobytes()[:-16])


@pytest.mark.parametrize(
    "arrange",
    [np.transpose, np.asfortranarray, lambda a: a.reshape(16, -1, 4), lambda a: a.astype(">f8"), lambda a: a[None]],
)
def test_npy_in_any_usual_shape(tmp_path, arrange):
    np.save(tmp_path / "a.npy", arrange(files.table(POINTS)))
    np.testing.assert_array_equal(files.table(files.only_frame(tmp_path / "a.npy").points), files.table(POINTS))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones(12), r"shape \(12,\)"),
        (np.ones((64, 1024), "f4"), r"shape \(64, 1024\)"),
        (np.ones((3, 9000, 4), "f4"), "stack of frames"),
        (np.array([{"points": 1}]), "Object arrays"),
    ],
)
def test_npy_that_is_not_one_cloud_is_refused(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=cause):
        open_drive(tmp_path / "a.npy")


def test_an_npy_header_is_checked_before_its_points_are_read(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (10**10, 4)})
    with pytest.raises(InputError, match="over the limit"):
        open_drive(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["a.las", "a.laz"])
def test_a_las_header_is_checked_before_its_points_are_read(tmp_path, name):
    files.las(tmp_path / name, POINTS)
    files.overwrite(tmp_path / name, 247, struct.pack("<Q", 2**33))
    with pytest.raises(InputError, match="over the limit"):
        open_drive(tmp_path / name)
