from dataclasses import astuple, replace

import numpy as np
import pytest

from railsight.cpu.backend import CpuBackend
from railsight.simulation.scenario import Haze, Obstacle, Stretch
from railsight.stages.axis.path import own_path
from railsight.stages.core.cloud import Cloud
from railsight.stages.core.settings import TrackSettings
from railsight.stages.echoes.solids import solid_returns
from railsight.stages.motion.odometry import LidarOdometry
from railsight.stages.plane.ground import find_ground
from tests.stages.motion_drives import BARE, drive, frames_of, train

SETTLED = 10  # frames


def run(frames, rails=True, readings=None, jitter_s=0.0):
    odometer, motions, plane = LidarOdometry(TrackSettings(rails=rails)), [], None
    stamps = np.array([frame.truth.stamp for frame in frames]) + np.random.default_rng(0).normal(
        0, jitter_s, len(frames)
    )
    for k, frame in enumerate(frames):
        image = solid_returns(frame.image, frame.layout).image if frame.image.valid.any() else frame.image
        axis = frame.axis
        if not rails:
            plane = find_ground(image, plane)
            axis = own_path(image, plane, motions[-1] if motions else None)
        dt_s = float(stamps[k] - stamps[k - 1]) if k else 0.1
        motions.append(
            odometer.update(image, frame.layout, axis, axis.to_track_frame(image), dt_s, readings and readings[k])
        )
    return motions


def showing(frame, points):
    """The frame with these (n, 3) returns in place of its own."""
    layout = replace(frame.layout, forward="+x", order=None)
    return replace(frame, image=CpuBackend().see(Cloud(np.asarray(points, np.float32)), layout).image)


def errors(frames, **options):
    """NaN where the speed is unknown."""
    speeds = np.array([motion.known_mps for motion in run(frames, **options)], float)
    return np.abs(speeds - [frame.truth.speed_mps for frame in frames])


SEEN = {
    "ribs repeat every frame": drive(10, lining_pitch_m=1.0),
    "ribs repeat in a curve": drive(14, lining_pitch_m=1.4, radius_m=300),
    "smooth lining": drive(20, lining_pitch_m=0),
    "station": drive(12, platform="left"),
    "open line": drive(18, shape="open"),
    "standstill": drive(0),
    "reverse": drive(-6),
    "braking": drive(15).but(speeds=((0, 15), (1.5, 13))),
    "dust": drive(15).but(hazes=[Haze(at_m=70, size_m=(40, 4, 4))]),
    "64 rings": drive(15).with_sensor(model="ring64"),
    "no rings": drive(15).with_sensor(model="ringless"),
    "oncoming train": drive(12, shape="box", neighbour_m=4).but(obstacles=train(85, 4, -18)),
    "passed at a standstill": drive(0, shape="open", neighbour_m=4).but(obstacles=train(70, 4, -15)),
    "train ahead": drive(12).but(obstacles=train(62, 0, 12)),
}


@pytest.mark.parametrize("name", SEEN)
def test_speed_is_found_within_a_second_and_is_never_a_guess(name):
    error = errors(frames_of(SEEN[name]))
    assert error[SETTLED:].max() < 0.12
    assert np.nanmax(error) < 0.6


def test_a_few_far_bushes_give_the_speed():
    bushes = [Obstacle(kind="box", at_m=at_m, offset_m=y, size_m=(1, 2.5, 3)) for at_m, y in ((170, 7), (190, -9))]
    frames = frames_of(drive(15, duration_s=2.5, shape="open", **BARE).but(obstacles=bushes))
    rng, leafy = np.random.default_rng(0), []
    for frame in frames:
        scale = 1 + rng.normal(0, 0.2, frame.image.near.shape) * (frame.image.near > 70) / frame.image.near.clip(1)
        leafy.append(showing(frame, (frame.image.xyz * scale)[:, frame.image.valid].T))
    error = errors(leafy)
    assert error[SETTLED:].max() < 0.6
    assert error[2 * SETTLED :].max() < 0.3  # leaves scatter so much that it takes two seconds to average them


def test_an_axis_that_misses_half_of_a_tight_curve_does_not_change_the_speed():
    frames = frames_of(drive(6, duration_s=2.5, shape="box", lining_pitch_m=0, radius_m=60))
    straighter = [replace(f, axis=replace(f.axis, points=f.axis.points * (1, 0.5, 1))) for f in frames]
    assert errors(frames[:SETTLED] + straighter[SETTLED:])[SETTLED:].max() < 0.3


def test_speed_of_a_fast_train():
    assert errors(frames_of(drive(40)))[SETTLED:].max() < 0.3


@pytest.mark.parametrize("rails", [True, False])
@pytest.mark.parametrize("radius_m", [0, 100])
@pytest.mark.parametrize("lining_pitch_m", [0, 1.0])
def test_a_bare_or_purely_periodic_tube_is_not_a_standstill(lining_pitch_m, radius_m, rails):
    frames = frames_of(drive(10, lining_pitch_m=lining_pitch_m, radius_m=radius_m, **BARE))
    assert np.isnan(errors(frames, rails=rails)).all()


def test_the_wall_of_a_tight_bare_curve_is_not_a_standstill():
    """It stands across the view, and looks the same at any speed."""
    template = frames_of(drive(0))[:12]
    rays = template[0].layout.directions.reshape(3, -1)
    radius_m, rays = 25, rays / np.hypot(rays[0], rays[1])
    outer, inner = ((radius_m * rays[1]) ** 2 + (radius_m + side) ** 2 - radius_m**2 for side in (2.5, -2.5))
    to_wall = radius_m * rays[1] + np.where((inner > 0) & (rays[1] > 0), -np.sqrt(np.abs(inner)), np.sqrt(outer))
    reach = np.minimum(to_wall, np.where(rays[2] < 0, -1.5, 2.5) / rays[2])
    noise = np.random.default_rng(0).normal(0, 0.02, (12, len(reach)))
    frames = [showing(frame, (rays * (reach + n)).T) for frame, n in zip(template, noise, strict=True)]
    assert {motion.speed_mps for motion in run(frames, rails=False)} == {None}


def leaving_the_fittings(lining_pitch_m):
    line = [Stretch(length_m=68), Stretch(lining_pitch_m=lining_pitch_m, **BARE)]
    return frames_of(drive(10, duration_s=3.5).but(line=line))


def test_a_known_speed_is_followed_through_a_purely_periodic_tube():
    assert errors(leaving_the_fittings(1.0))[SETTLED:].max() < 0.3  # the next alias is 10 m/s away


def test_speed_becomes_unknown_soon_after_the_last_feature():
    error = errors(leaving_the_fittings(0))
    assert error[7] < 0.15
    assert np.isnan(error[-5:]).all()
    assert np.nanmax(error) < 0.6


def test_lost_frames_are_bridged():
    frames = frames_of(drive(20, duration_s=2.5, lining_pitch_m=0))
    assert errors(frames[:11] + frames[15:18] + frames[19:])[SETTLED:].max() < 0.15


def test_jitter_in_the_stamps_is_averaged_out():
    error = errors(frames_of(drive(20, duration_s=2.5, lining_pitch_m=0)), jitter_s=0.003)
    assert np.nanmax(error) < 2
    assert error[15:].max() < 0.4  # a single shift over its stamps errs by 0.85 m/s in the mean square


def test_an_empty_image_of_another_shape_is_ridden_out():
    frames = list(frames_of(SEEN["smooth lining"]))
    other = frames_of(SEEN["no rings"])[11]
    frames[11] = replace(showing(other, np.zeros((5, 3))), truth=frames[11].truth)
    assert errors(frames)[SETTLED:].max() < 0.15


def test_a_mirrored_drive_has_the_same_speed_and_the_opposite_turn():
    scenario = SEEN["ribs repeat in a curve"]
    left, right = run(frames_of(scenario))[-1], run(frames_of(scenario.but(mirrored=True)))[-1]
    assert left == run(frames_of(scenario))[-1]
    assert left.yaw_rate_dps == pytest.approx(np.degrees(14 / 300), abs=0.2)
    assert right.speed_mps == pytest.approx(left.speed_mps, abs=0.02)
    assert right.yaw_rate_dps == pytest.approx(-left.yaw_rate_dps, abs=0.02)


@pytest.mark.parametrize("radius_m", [100, -150])
def test_speed_and_turn_without_rails(radius_m):
    frames = frames_of(drive(10, shape="box", floor="flush", radius_m=radius_m))
    motions = run(frames, rails=False)[SETTLED:]
    assert [motion.speed_mps for motion in motions] == pytest.approx([10] * len(motions), abs=0.25)
    assert np.mean([motion.yaw_rate_dps for motion in motions]) == pytest.approx(np.degrees(10 / radius_m), abs=0.5)


def test_the_odometer_serves_where_nothing_can_be_seen_unless_it_does_the_impossible():
    frames = frames_of(drive(10, lining_pitch_m=0, **BARE))[:8]
    readings = [10.0, 10.1, 0.0, float("nan"), float("inf"), 1e6, None, 10.2]
    motions = run(frames, readings=readings)
    assert [motion.speed_mps for motion in motions] == [10.0, *[10.1] * 6, 10.2]
    assert [motion.source for motion in motions] == ["wheels"] * 2 + ["carried"] * 5 + ["wheels"]


def test_a_stuck_odometer_is_overruled_and_stays_so_when_the_view_gives_out():
    frames = leaving_the_fittings(0)
    error = errors(frames, readings=[0.0] * len(frames))
    assert error[7] < 0.15
    assert np.nanmax(error[7:]) < 0.6
    assert np.isnan(error[-1])


@pytest.mark.parametrize("rails", [True, False])
def test_odd_frames_axes_and_times_give_finite_or_unknown_motion(rails):
    rng, good = np.random.default_rng(0), frames_of(SEEN["smooth lining"])
    odometer = LidarOdometry(TrackSettings(rails=rails))
    for step in range(60):
        frame = good[step % len(good)]
        image, layout, axis = frame.image, frame.layout, frame.axis
        if step > 5 and rng.random() < 0.3:
            image = showing(frame, rng.normal(0, rng.choice([0.1, 5, 300]), (rng.choice([0, 1, 5000]), 3))).image
        if step > 5 and rng.random() < 0.3:
            end = rng.choice([2, 9, 30])
            axis = replace(
                axis, points=axis.points[:end], roll_rad=axis.roll_rad[:end], source="path" if step % 2 else "rails"
            )
        dt_s = float(rng.choice([0.1, 0.1, 0.1, 0, 1e-6, 0.9, 50])) if step > 5 else 0.1
        motion = odometer.update(image, layout, axis, axis.to_track_frame(image), dt_s, None)
        assert all(value is None or np.isfinite(value) for value in astuple(motion)[:3])
