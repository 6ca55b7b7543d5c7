import numpy as np
import pytest

from railsight.stages.axis.path import own_path
from railsight.stages.core.axis import Plane
from railsight.stages.core.motion import Motion, Steer
from railsight.stages.motion.edges import Edges
from railsight.stages.motion.steering import Steering
from railsight.stages.plane.ground import find_ground
from tests.stages.motion_drives import drive, frames_of, image_of

LEVEL = Plane(1.8, 0.0, 0.0)


def street(height_m=1.8, road=lambda x, y: 0 * x, boxes=()):
    """A level sensor over a height field; `boxes` are (from x, to x, half-width, height)."""
    elevation, azimuth = np.meshgrid(np.radians(np.arange(-20, 6, 0.3)), np.radians(np.arange(-30, 30.1, 0.5)))
    x = np.arange(1.0, 90.0, 0.05)[:, None]
    y, z = x * np.tan(azimuth.ravel()), height_m + x * (np.tan(elevation) / np.cos(azimuth)).ravel()
    surface = road(x + 0 * y, y)
    for start, end, half_width, top in boxes:
        surface = surface + top * ((x > start) & (x < end) & (np.abs(y) < half_width))
    below = z < surface
    step, ray = below.argmax(axis=0), np.arange(below.shape[1])
    return image_of(np.column_stack([x[step, 0], y[step, ray], z[step, ray] - height_m])[below.any(axis=0)])


@pytest.mark.parametrize(("height_m", "pitch_deg", "roll_deg"), [(0.5, 0, 0), (1.7, 4, -5), (3.5, -3, 2)])
def test_ground_is_found_under_any_mount(height_m, pitch_deg, roll_deg):
    scenario = drive(0, duration_s=0.1, shape="open", floor="flush")
    image = frames_of(scenario.with_sensor(height_m=height_m, pitch_deg=pitch_deg, roll_deg=roll_deg))[0].image
    for previous in (None, Plane(2.5, -6, 6)):
        plane = find_ground(image, previous)
        assert plane.height_m == pytest.approx(height_m, abs=0.05)
        assert (plane.pitch_deg, plane.roll_deg) == pytest.approx((pitch_deg, roll_deg), abs=0.4)


def test_a_drain_between_the_rails_does_not_tilt_the_ground():
    plane = find_ground(frames_of(drive(0, duration_s=0.1, floor="slab"))[0].image, None)
    assert (plane.height_m, plane.roll_deg) == pytest.approx((1.5 + 0.19, 1.5), abs=0.15)


@pytest.mark.parametrize(
    "points",
    [
        np.zeros((0, 3)),
        np.random.default_rng(0).uniform(-20, 20, (20_000, 3)),
        np.mgrid[10:10.1, -4:4:0.05, -2:2:0.05].reshape(3, -1).T,
        np.mgrid[1:2.5:0.02, -0.8:0.8:0.02, -0.8:-0.7].reshape(3, -1).T,
        np.mgrid[2:30:0.2, -4:4:0.2, 2:2.1].reshape(3, -1).T,
    ],
    ids=["nothing", "noise", "wall", "table", "ceiling"],
)
def test_what_is_no_road_gives_no_ground(points):
    assert find_ground(image_of(points), None) is None
    assert find_ground(image_of(points), LEVEL) is None


STEADY = Motion(10, 0.1, 0.0, steer=Steer(heading_sigma_rad=0.002))


def test_a_van_close_ahead_is_not_taken_for_road_and_lies_within_the_trusted_path():
    image = street(boxes=[(4, 9, 1.0, 2.2)])
    plane = find_ground(image, None)
    assert plane.height_m == pytest.approx(1.8, abs=0.05)
    axis = own_path(image, plane, None)
    assert 5 < axis.trusted_m < 12
    assert axis.points[:60, 2] == pytest.approx(-1.8, abs=0.1)


@pytest.mark.parametrize(
    "box", [(20, 21, 3.0, 0.3), (20, 25, 1.0, 1.5), (20, 21, 9.0, 3.0)], ids=["low", "car", "wall"]
)
def test_the_path_does_not_climb_onto_an_obstacle(box):
    axis = own_path(street(boxes=[box]), LEVEL, STEADY)
    assert axis.trusted_m > 21
    assert axis.points[:26, 2] == pytest.approx(-1.8, abs=0.06)


@pytest.mark.parametrize("radius_m", [400, -800], ids=["dip", "crest"])
def test_the_path_follows_the_road_up_and_down(radius_m):
    def road(x, y):
        return np.maximum(x - 10, 0) ** 2 / (2 * radius_m) + 0.02 * y * np.clip(x / 20, 0, 1)

    axis = own_path(street(road=road), LEVEL, STEADY)
    trusted = slice(int(axis.trusted_m) + 1)
    error = np.abs(axis.points[:, 2] + 1.8 - road(axis.points[:, 0], 0))
    assert axis.trusted_m >= 30
    assert error[trusted].max() < 0.08
    assert (error < 3 * axis.sigma_z_m)[trusted].all()
    assert axis.roll_rad[25] == pytest.approx(0.02, abs=0.01)


@pytest.mark.parametrize(("from_m", "gradient"), [(12, 0.1), (25, 0.06), (40, 0.05)])
def test_the_path_climbs_a_ramp_that_begins_at_once(from_m, gradient):
    def road(x, y):
        return gradient * np.maximum(x - from_m, 0)

    x, _, z = own_path(street(road=road), LEVEL, STEADY).points[:60].T
    assert z + 1.8 == pytest.approx(road(x, 0), abs=0.15)


def test_trust_ends_where_the_road_does():
    assert 12 <= own_path(street(road=lambda x, y: -50.0 * (x > 15)), LEVEL, STEADY).trusted_m <= 15


@pytest.mark.parametrize(
    ("motion", "left_m"),
    [
        (Motion(10, 0.1, 5.73), 2.0),  # a radius of 100 m
        (Motion(10, 0.1, -5.73), -2.0),
        (Motion(-10, 0.1, -5.73), 2.0),  # reversing with the same steering
        (Motion(0.02, 0.1, 0.5), 0.0),
        (Motion(None, None, 5.73), 0.0),
        (None, 0.0),
    ],
)
def test_the_path_bends_with_the_rate_of_turn(motion, left_m):
    axis = own_path(street(), LEVEL, motion and Steering().steer(motion, Edges(0.0, 0.0, False)))
    assert axis.points[20, 1] == pytest.approx(left_m, abs=0.05)
    assert np.linalg.norm(np.diff(axis.points, axis=0), axis=1) == pytest.approx(1, abs=0.01)
    assert axis.source == "path"
    assert len(axis.points) > 60


def test_the_path_is_trusted_only_as_far_as_the_heading_and_the_turn_are_known():
    def trusted_m(steer):
        return own_path(street(), LEVEL, Motion(10, 0.1, 0.0, steer=steer)).trusted_m

    assert trusted_m(Steer()) < 15 < 30 < trusted_m(STEADY.steer)
    assert trusted_m(STEADY.steer._replace(curvature=1 / 30)) < 12
