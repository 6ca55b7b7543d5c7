"""The simulator against geometry that is worked out here by other means."""

import numpy as np
import pytest

from railsight.simulation.car import Pose
from railsight.simulation.drive import simulate
from railsight.simulation.raster import cast
from railsight.simulation.scenario import Fault, Haze, Obstacle, Scenario, Sensor, Stretch
from railsight.simulation.sensors import lidar
from railsight.stages.core.errors import InputError

BARE = Stretch(shape="box", lining_pitch_m=0, fittings=False, floor="slab")
STILL = Scenario(duration_s=0.1, speeds=((0, 0),), line=(BARE,), sensor=Sensor(sway=0, range_noise_m=0))
WALL = Obstacle(kind="box", at_m=30, size_m=(0.5, 9, 7), base_m=-1, reflectivity=0.5)


def first(scenario):
    return next(simulate(scenario))


def xyz(cloud):
    """Forward, left and up, for a sensor that looks along −y."""
    return np.column_stack([-cloud.points["y"], cloud.points["x"], cloud.points["z"]]).astype(float)


def returns(scenario):
    points = xyz(first(scenario)[0])
    return points[points.any(axis=1)]


def echoes(scenario):
    """The near and the far range of each ray."""
    return np.linalg.norm(xyz(first(scenario)[0]), axis=1).reshape(-1, 2, 128).transpose(1, 0, 2)


@pytest.mark.parametrize("model", ["ring64", "ringless"])
def test_casting_agrees_with_trying_every_ray_on_every_quad(model):
    rng = np.random.default_rng(3)
    rays = lidar(model).rays.aimed(rng)
    corner, sides = rng.normal(0, (9, 9, 2), (40, 3)), rng.normal(0, 2.5, (40, 2, 3))
    corner[0], sides[0] = (-20, -20, -2), [(40, 0, 0), (0, 40, 0)]  # a floor all round
    corner[1], sides[1] = (-4, -1, -1), [(0, 2, 0), (0, 0, 2)]  # across the seam
    quads = corner[:, None] + np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) @ sides
    expected = np.full(rays.directions.shape[1], np.inf)
    for origin, (u, v) in zip(corner, sides, strict=True):
        a, b, nearness = np.linalg.solve(np.column_stack([u, v, origin]), rays.directions)
        inside = (nearness > 0) & (np.minimum(a, b) >= 0) & (np.maximum(a, b) <= nearness)
        expected[inside] = np.minimum(expected[inside], 1 / nearness[inside])
    found = cast(quads, rays, Pose(np.zeros(3), np.eye(3))).range_m
    assert np.isfinite(expected).mean() > 0.3
    assert np.count_nonzero(~np.isclose(found, expected, rtol=1e-4)) <= 3  # rays that graze an edge


def test_rays_that_graze_a_twisted_quad_end_on_it():
    rays = lidar("pandar128").rays.aimed(np.random.default_rng(0))
    platform = np.array([[(2, 1.45, -0.04), (6, 1.45, -0.035), (6, 5, -0.02), (2, 5, -0.04)]])
    range_m = cast(platform, rays, Pose(np.zeros(3), np.eye(3))).range_m
    x_m, y_m, _ = rays.directions[:, np.isfinite(range_m)] * range_m[np.isfinite(range_m)]
    assert len(x_m) > 100 and x_m.min() > 1.999 and y_m.min() > 1.449


@pytest.mark.parametrize(("model", "slots"), [("pandar128", 307_200), ("pandar128_full", 921_600)])
def test_a_frame_is_laid_out_as_the_home_sensors_driver_does(model, slots):
    cloud, _ = first(STILL.with_sensor(model=model))
    assert (len(cloud.points), cloud.points.itemsize) == (slots, 26)
    assert (cloud.points["ring"].reshape(-1, 128) == np.arange(128)).all()
    points = xyz(cloud).reshape(-1, 2, 128, 3)
    assert (points[:, 0] == points[:, 1]).all()
    with np.errstate(invalid="ignore"):
        elevation = np.degrees(np.arcsin(points[:, 0, :, 2] / np.linalg.norm(points[:, 0], axis=-1)))
    assert np.nanstd(elevation, axis=0).max() < 1e-3
    assert np.nanmean(elevation, axis=0)[[0, -1]] == pytest.approx([14.4, -25], abs=0.02)
    assert np.isnan(elevation[:, -1]).mean() == pytest.approx(0.5, abs=0.02)  # a coarse ring rests every second column
    assert np.diff(np.degrees(np.arctan2(points[:9, 0, 60, 1], points[:9, 0, 60, 0]))) == pytest.approx(-0.1, abs=1e-3)


@pytest.mark.parametrize("gauge_m", [1.067, 1.52])
def test_rail_heads_are_a_gauge_apart_at_the_mounts_height_and_offset(gauge_m):
    _, left, up = returns(STILL.but(gauge_m=gauge_m).with_sensor(height_m=1.3, offset_m=0.25)).T
    across = np.abs(left + 0.25)[(np.abs(up + 1.3 + 0.015) < 0.016) & (np.abs(left) < 1.5)]
    assert (across.min(), across.max()) == pytest.approx((gauge_m / 2, gauge_m / 2 + 0.074), abs=0.002)


def test_a_mount_that_looks_down_and_left_sees_the_track_go_up_and_right():
    _, truth = first(STILL.with_sensor(pitch_deg=1.0, yaw_deg=2.0))
    assert truth.axis[20] == pytest.approx((99.95, -3.49, 0.245), abs=0.01)


def test_the_true_axis_runs_midway_between_the_rails_of_a_canted_climbing_curve():
    line = (BARE.model_copy(update={"radius_m": 300.0, "grade_percent": 3.0}),)
    cloud, truth = first(STILL.but(line=line))
    axis, points = np.array(truth.axis), xyz(cloud)
    heading = np.arctan2(*np.diff(axis, axis=0).T[[1, 0]])
    assert heading[20] - heading[0] == pytest.approx(100 / 300, rel=0.01)
    left, up = (points[:, k] - np.interp(points[:, 0], axis[:, 0], axis[:, k]) for k in (1, 2))
    heads = (points[:, 0] > 4) & (points[:, 0] < 15) & (np.abs(left) < 1.2) & (np.abs(up) < 0.02)
    assert np.abs(np.abs(left[heads]) - 0.797).max() < 0.06
    assert min((left[heads] > 0).sum(), (left[heads] < 0).sum()) > 100
    # The sight line touches the inner wall, 2.3 m from the centre.
    assert truth.sight_m == pytest.approx(2 * np.sqrt(2 * 300 * 2.3), rel=0.05)


def test_a_wall_stands_at_its_range_with_the_stated_noise_and_hides_all_behind_it():
    ahead, left, up = returns(STILL.but(obstacles=[WALL]).with_sensor(range_noise_m=0.03)).T
    face = ahead[(np.abs(left) < 1.5) & (np.abs(up) < 1)]
    assert ahead.max() < 30.15
    assert face.mean() == pytest.approx(30, abs=0.003)
    assert face.std() == pytest.approx(0.03, rel=0.25)


def test_the_sweep_skews_a_wall_at_speed():
    ahead, left, up = returns(STILL.but(obstacles=[WALL.model_copy(update={"at_m": 8.0})], speeds=[(0, 20)])).T
    face = (np.abs(left) < 1.5) & (np.abs(up) < 0.5)
    metres_a_radian = np.polyfit(np.arctan2(left[face], ahead[face]), ahead[face], 1)[0]
    assert metres_a_radian == pytest.approx(20 * 0.1 / (2 * np.pi), rel=0.2)


def test_a_persons_returns_fall_with_the_square_of_range_and_are_those_in_the_cloud():
    counts = []
    for at_m in (50, 100):
        cloud, truth = first(STILL.but(obstacles=[Obstacle(at_m=at_m, base_m=0.1)]))
        ahead, left, up = xyz(cloud).T
        counts.append(truth.objects[0].returns)
        assert 2 * counts[-1] == np.count_nonzero((np.abs(ahead - at_m) < 1) & (np.abs(left) < 0.5) & (abs(up) < 1.45))
    assert counts[0] / counts[1] == pytest.approx(4, rel=0.3)


def test_wet_and_dark_walls_drop_out_sooner():
    def far_returns(surface):
        return (returns(STILL.but(line=[BARE.model_copy(update={"surface": surface})]))[:, 0] > 130).sum()

    assert far_returns("dry") > 3 * max(far_returns("wet"), far_returns("dark"), 10)


def test_a_cable_and_dust_give_a_near_echo_in_front_of_the_far_one():
    cable = Obstacle(kind="cable", at_m=15, size_m=(0.02, 0.02, 2.5), base_m=1.0)
    near, far = echoes(STILL.but(obstacles=[cable, WALL]))
    assert (near != far).sum() > 10
    assert near[near != far] == pytest.approx(15, abs=0.3)
    assert far[near != far].min() > 20  # the roof or the wall

    near, far = echoes(STILL.but(obstacles=[WALL], hazes=[Haze(at_m=15, size_m=(10, 3, 3), density_per_m=0.01)]))
    assert (near < far).sum() > 200
    assert (near <= far).all()
    assert np.abs(near[near != far] - 15).max() < 5.1


def test_faults_of_the_window_and_the_sweep():
    def with_fault(kind, sector=(-180, 180)):
        return STILL.but(obstacles=[WALL], faults=[Fault(kind=kind, during_s=(0, 0.15), azimuth_deg=sector)])

    assert np.linalg.norm(returns(with_fault("covered")), axis=1).max() < 0.3
    assert first(with_fault("covered"))[1].window == "covered"
    ahead, left, _ = returns(with_fault("covered", (2, 12))).T
    azimuth = np.degrees(np.arctan2(left, ahead))[ahead > 1]
    assert not ((azimuth > 2.01) & (azimuth < 11.99)).any()
    assert ((azimuth > -12) & (azimuth < 2)).sum() > 5000

    (dirty,) = first(with_fault("dirty").but(obstacles=[Obstacle(at_m=90)]))[1].objects
    assert dirty.returns < dirty.rays / 2
    cloud, truth = first(with_fault("cut_short", (0, 30)))
    assert (len(cloud.points), truth.sight_m, truth.objects[0].returns) == (307_200 // 4, 0, 0)
    assert [cloud.stamp % 1 for cloud, _ in simulate(with_fault("gap").but(duration_s=0.3))] == pytest.approx([0.2])


def test_the_train_and_a_walker_keep_their_timetables():
    walker = Obstacle(at_m=50, offset_m=2.0, left_mps=-1.0, moves_s=(0.5, 1.5))
    scenario = STILL.but(speeds=[(0, 2), (2, -2)], duration_s=2.1, obstacles=[walker]).with_sensor(model="small")
    truths = [truth for _, truth in simulate(scenario)][::10]
    assert [truth.speed_mps for truth in truths] == pytest.approx([2, 0, -2])
    assert [truth.objects[0].distance_m for truth in truths] == pytest.approx([50, 49, 50])
    assert [truth.objects[0].offset_m for truth in truths] == pytest.approx([2, 1.5, 1])
    assert [truth.objects[0].gap_m for truth in truths] == pytest.approx([0.4, -0.1, -0.6])


def test_mirroring_and_shuffling_keep_every_point_and_a_seed_its_bytes():
    scenario = Scenario(line=(Stretch(radius_m=400),), obstacles=(Obstacle(at_m=40, offset_m=0.5),))
    scenario = scenario.with_sensor(model="small", roll_deg=2)
    (cloud, truth), (mirror, mirror_truth) = first(scenario), first(scenario.but(mirrored=True))
    assert (xyz(mirror) == xyz(cloud) * (1, -1, 1)).all()
    assert (np.array(mirror_truth.axis) == np.array(truth.axis) * (1, -1, 1)).all()
    assert mirror_truth.objects[0].offset_m == -0.5
    assert first(scenario)[0].points.tobytes() == cloud.points.tobytes()
    assert first(scenario.but(seed=1))[0].points.tobytes() != cloud.points.tobytes()

    shuffled, _ = first(scenario.with_sensor(shuffled=True))
    assert shuffled.points.dtype.names == ("x", "y", "z", "intensity")
    assert (np.sort(xyz(shuffled), axis=0) == np.sort(returns(scenario), axis=0)).all()


def test_a_run_too_long_for_the_memory_is_refused():
    with pytest.raises(InputError, match="would run 432 km, over the limit of 30 km"):
        Scenario.from_toml("duration_s = 7200\nspeeds = [[0, 60]]")


def test_a_scanner_sees_a_wall_come_nearer_while_it_scans():
    cloud, _ = first(STILL.but(speeds=((0, 20),), obstacles=[WALL]).with_sensor(model="narrow_rosette"))
    on_wall = cloud.points[
        (np.abs(cloud.points["x"] - 30) < 1.5) & (np.hypot(cloud.points["y"], cloud.points["z"]) < 1)
    ]
    assert np.ptp(on_wall["x"]) > 1.8
    assert on_wall["x"] + 20 * (on_wall["timestamp"] - cloud.stamp) == pytest.approx(30, abs=0.02)
