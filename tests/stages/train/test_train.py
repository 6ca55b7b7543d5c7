import math

import numpy as np
import pytest

from railsight.stages.core.cloud import Cloud
from railsight.stages.core.motion import UNKNOWN_MOTION, Motion
from railsight.stages.core.settings import BrakingSettings, VehicleSettings
from railsight.stages.train.model import TrainMemory, TrainModel
from railsight.stages.train.train import Train

BRAKING = BrakingSettings()
STEADY = Motion(15.0, 0.03, 0.0)
LEVEL_M, DOWNHILL_M = 134.8, 191.5  # the stopping distances from 15 m/s, the second at 4 %
PITCH_RAD = math.radians(5.0)
# The track under a sensor that looks down: its origin, and the directions ahead, left and up.
TRACK = np.array(
    [
        [0, 0, -2],
        [math.cos(PITCH_RAD), 0, math.sin(PITCH_RAD)],
        [0, 1, 0],
        [-math.sin(PITCH_RAD), 0, math.cos(PITCH_RAD)],
    ]
)


def after(frames=1, braking=BRAKING, learned=(), accelerations=None, imu=None, known=None, **keys):
    """`imu` turns the true reading into the one that arrives, on a 4 % fall."""
    model, known = TrainModel(braking, VehicleSettings()), known or TrainMemory()
    rng, speed_mps = np.random.default_rng(0), 15.0
    for mps2 in [0.0] * frames if accelerations is None else accelerations:
        speed_mps += mps2 * 0.1
        force = (mps2 - 0.04 * 9.81) * TRACK[1] + 9.8 * TRACK[3] + rng.normal(0, 0.1, 3)
        cloud = Cloud(np.zeros((1, 3)), imu_mps2=imu and tuple(np.asarray(imu(force)).tolist()), **keys)
        model.hear(known, cloud, 0.1)
        train = model.update(known, cloud, TRACK, np.array(learned, np.float32), Motion(speed_mps, 0.03, 0.0), 0.1)
    return train


def stopping_m(train):
    return train.stopping_m(train.speed_mps)


@pytest.mark.parametrize(
    ("source", "given"),
    [
        ("frame", {"gradient_percent": -4.0, "learned": [0.0]}),
        ("imu", {"imu": lambda force: force, "frames": 40, "learned": [0.0]}),
        ("line", {"learned": [np.nan, -4.0, -4.0, 2.0]}),
        ("setting", {"braking": BrakingSettings(gradient_percent=-4.0), "learned": [np.nan]}),
    ],
)
def test_each_source_gives_the_gradient_before_the_next(source, given):
    train = after(**given)
    assert (train.gradient_source, train.warnings) == (source, ())
    assert stopping_m(train) == pytest.approx(DOWNHILL_M, rel=0.05 if source == "imu" else 0.001)


def test_the_imu_does_not_take_braking_for_a_gradient():
    train = after(imu=lambda force: force, accelerations=[0.0] * 50 + [-1.0] * 40)
    assert (train.gradient_percent, train.warnings) == (pytest.approx(-4, abs=0.4), ())


@pytest.mark.parametrize(
    ("imu", "percent"),
    [
        (lambda force: force / 9.81, -4),
        (lambda force: force * (1, -1, -1), 0),
        (lambda force: force * 1000, 0),
        (lambda force: force * np.nan, 0),
        (lambda force: (0.0, 0.0, 0.0), 0),
        (lambda force: 9.8 * TRACK[3], 0),
        (lambda force: force - 2 * (force @ TRACK[1]) * TRACK[1], 0),
    ],
    ids=["in g", "upside down", "in mm", "NaN", "zeros", "stuck", "back to front"],
)
def test_a_wrong_imu_is_named_and_the_safer_gradient_used(imu, percent):
    train = after(imu=imu, accelerations=[0.0] * 50 + [-1.0] * 20)
    assert (train.gradient_percent, train.warnings) == (pytest.approx(percent, abs=0.4), ("imu_wrong",))


@pytest.mark.parametrize(("given", "percent"), [(-40.0, -4), (40.0, 0), (1e9, 0), (-math.inf, 0), (math.nan, 0)])
def test_an_absurd_gradient_is_named_and_the_safer_one_used(given, percent):
    train = after(gradient_percent=given)
    assert (train.gradient_percent, train.warnings) == (percent, ("gradient_wrong",))


@pytest.mark.parametrize("given", [0.0, -0.04, 4.0], ids=["stuck", "a ratio", "the wrong sign"])
def test_a_gradient_that_a_sound_imu_contradicts_gives_way(given):
    train = after(40, imu=lambda force: force, gradient_percent=given)
    assert (train.gradient_source, train.warnings) == ("imu", ("gradient_wrong",))


def test_a_reading_outlasts_a_few_frames_without_it():
    known = TrainMemory()
    after(known=known, gradient_percent=-4.0)
    assert [after(30, known=known).gradient_source for _ in range(2)] == ["frame", "setting"]


@pytest.mark.parametrize(
    ("given", "mps2", "is_wrong"),
    [
        (0.6, 0.6, False),
        (2.5, 2.5, False),
        (3.96, 1.1, True),
        (-0.6, 0.6, True),
        (0.0, 1.1, True),
        (math.nan, 1.1, True),
    ],
)
def test_the_brakes_present_power_counts_unless_it_is_absurd(given, mps2, is_wrong):
    train = after(deceleration_mps2=given)
    assert stopping_m(train) == pytest.approx(22.5 + 225 / (2 * mps2) + 10)
    assert train.warnings == ("deceleration_wrong",) * is_wrong


def test_brakes_that_cannot_hold_the_gradient_leave_no_safe_speed():
    train = after(gradient_percent=-12.0)
    assert (stopping_m(train), train.safe_speed_mps(200)) == (math.inf, 0)


@pytest.mark.parametrize(
    ("mps2", "sigma_mps2", "distance_m"), [(1.0, 0.1, 157.4), (0.15, 0.1, LEVEL_M), (-1.0, 0.1, LEVEL_M)]
)
def test_a_train_that_gains_speed_needs_farther_and_the_delay_is_never_dropped(mps2, sigma_mps2, distance_m):
    motion = Motion(15.0, 0.03, 0.0, acceleration_mps2=mps2, acceleration_sigma_mps2=sigma_mps2)
    assert stopping_m(Train(motion, BRAKING)) == pytest.approx(distance_m, abs=0.1)


def test_one_noisy_frame_does_not_undo_a_measured_deceleration():
    model, known, cloud = TrainModel(BRAKING, VehicleSettings()), TrainMemory(), Cloud(np.zeros((1, 3)))
    found = []
    for sigma_mps2 in [0.1] + [0.6] * 5:
        model.hear(known, cloud, 0.1)
        motion = Motion(4.0, 0.03, 0.0, acceleration_mps2=-0.9, acceleration_sigma_mps2=sigma_mps2)
        found.append(model.update(known, cloud, TRACK, np.zeros(0), motion, 0.1).acceleration_mps2)
    assert found == pytest.approx([-0.7, -0.55, -0.4, -0.25, -0.1, 0.0])


def test_an_unknown_speed_counts_as_the_top_speed():
    assert stopping_m(Train(UNKNOWN_MOTION, BRAKING)) == pytest.approx(25 * 1.5 + 25**2 / 2.2 + 10)


@pytest.mark.parametrize("percent", [-4, 0, 4])
@pytest.mark.parametrize("clear_m", [12.0, 13.0, 69.6, 300.0])
def test_the_safe_speed_stops_exactly_within_the_clear_stretch(clear_m, percent):
    train = Train(STEADY, BRAKING, nose_m=2.0, gradient_percent=percent)
    assert train.stopping_m(train.safe_speed_mps(clear_m)) == pytest.approx(clear_m)
