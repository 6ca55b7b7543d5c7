import numpy as np
import pytest

from railsight.pipeline import Cloud, InputError
from railsight.recordings.fields import standard_names
from railsight.recordings.pointcloud2 import cloud_from_cdr, cloud_from_fields, cloud_to_cdr, decode_cloud
from tests.recordings import files

XYZ = [{"name": name, "offset": 4 * k, "datatype": 7, "count": 1} for k, name in enumerate("xyz")]
LAYOUTS = {
    "packed": files.POINT,
    "unaligned": {"names": files.POINT.names, "formats": [*["<f4"] * 3, "u1", "u1"], "offsets": [1, 5, 9, 0, 13]},
    "padded": {"names": files.POINT.names, "formats": ["<f4"] * 5, "offsets": [0, 4, 8, 16, 20], "itemsize": 32},
    "float64": [*((name, "<f8") for name in "xyz"), ("intensity", "<u2"), ("ring", "<i4")],
    "big-endian": files.POINT.newbyteorder(">"),
}


def laid_out(name):
    return Cloud(files.sweep().astype(np.dtype(LAYOUTS[name])), 1.7e9 + 0.25, frame_id="lidar")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_decodes_as_rosbags_wrote_it(layout):
    cloud, order = laid_out(layout), {"is_bigendian": layout == "big-endian"}
    for found in (
        cloud_from_cdr(files.message(cloud, **order)),
        cloud_from_cdr(files.message(cloud, little_endian=False, **order)),
        decode_cloud(files.message(cloud, ros=1, **order), "ros1"),
    ):
        files.assert_same([found], [cloud], files.POINT.names)
        assert (found.stamp, found.frame_id) == (cloud.stamp, "lidar")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("every", [1, 2])
def test_what_is_encoded_is_read_by_rosbags_and_by_us(layout, every):
    cloud = Cloud(laid_out(layout).points[::every], 12.5, frame_id="front", height=4)
    data = cloud_to_cdr(cloud)
    theirs = files.types(2).deserialize_cdr(data, files.CLOUD_TYPE)
    assert (theirs.height, theirs.width * 4, theirs.header.stamp.nanosec) == (4, len(cloud.points), 500_000_000)
    assert [field.name for field in theirs.fields] == list(files.POINT.names)
    files.assert_same([cloud_from_cdr(data)], [cloud], files.POINT.names)


def test_the_cloud_is_a_view_of_the_message():
    data = files.message(Cloud(files.sweep()))
    cloud = cloud_from_cdr(data)
    assert np.shares_memory(cloud.points, np.frombuffer(data, np.uint8))
    assert cloud.stamp is None


def test_padding_after_each_row_is_dropped():
    points = files.sweep()
    rows = np.pad(points.view(np.uint8).reshape(16, -1), ((0, 0), (0, 7)), constant_values=255)
    data = files.message(Cloud(points), height=16, width=40, row_step=rows.shape[1], data=rows.ravel())
    files.assert_same([found := cloud_from_cdr(data)], [Cloud(points)])
    assert found.height == 16


def test_the_slips_of_real_drivers_are_forgiven():
    fields = [field | {"count": 0} for field in XYZ] + [XYZ[0] | {"name": "_"}] * 2
    cloud = cloud_from_fields(fields, np.arange(6, dtype="<f4").tobytes(), 1, 2, 12, row_step=0)
    assert cloud.points.tolist() == [(0, 1, 2), (3, 4, 5)]
    assert len(cloud_from_fields([], b"", 0, 0, 0).points) == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"fields": XYZ[:2]}, "no x, y and z"),
        ({"fields": [*XYZ[:2], XYZ[2] | {"offset": 9}]}, "outside the 12-byte point"),
        ({"fields": [*XYZ[:2], XYZ[2] | {"offset": 6}]}, "overlap"),
        ({"fields": [*XYZ[:2], XYZ[2] | {"datatype": 99}]}, "unknown datatype"),
        ({"fields": [*XYZ[:2], {"name": "z"}]}, "each field needs"),
        ({"fields": "xyz"}, "must be a list"),
        ({"data": "text"}, "must be bytes"),
        ({"width": 3}, "cut short"),
        ({"width": 1}, "header is wrong"),
        ({"width": -2}, "not negative"),
        ({"height": 2**31, "width": 2**31}, "over the limit"),
    ],
)
def test_a_wrong_header_is_refused_with_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        cloud_from_fields(**{"fields": XYZ, "data": bytes(24), "height": 1, "width": 2, "point_step": 12} | change)


@pytest.mark.parametrize(
    ("names", "standard"),
    [
        (["X", "Y", "Z", "Reflectivity", "laser_id"], ["x", "y", "z", "intensity", "ring"]),
        (["Points:0", "Points:1", "Points:2", "scalar_Intensity", "channel"], ["x", "y", "z", "intensity", "ring"]),
        (["reflectivity", "intensity", "line", "ring"], ["reflectivity", "intensity", "line", "ring"]),
        (["x", "_", "x", "normal_x"], ["x", None, None, "normal_x"]),
    ],
)
def test_fields_go_by_their_usual_names(names, standard):
    assert standard_names(names) == standard


def test_returns_are_finite_and_not_at_the_origin():
    rows = [(0, 0, 0), (np.nan, 1, 1), (1, np.inf, 1), (0, 0, 1e-30), (3e38, -3e38, 3e38)]
    assert Cloud(np.array(rows, [(name, ">f4") for name in "xyz"])).count_returns() == 2
