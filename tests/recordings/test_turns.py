"""Messages and files that are not one sweep each, as the points' own times show."""

from dataclasses import replace

import numpy as np
import pytest

from railsight.pipeline import Cloud, InputError
from railsight.recordings import open_drive
from railsight.stages.core.cloud import SensorPose
from railsight.stages.core.point_times import time_field
from tests.recordings import files

RINGS, COLUMNS, PERIOD_S = 8, 360, 0.1
TIME_KINDS = {"seconds": ("<f4", 1), "nanoseconds": ("<u4", 1e9), "since 1970": ("<f8", 1)}


def messages(turns_each, half_view_deg=180, kind="seconds", turns=12, covered=(), jitter_s=0.0):
    """A sensor that turns clockwise from behind. Each point's intensity is the number of its turn."""
    column, ring = np.divmod(np.arange(turns * COLUMNS * RINGS), RINGS)
    azimuth_deg = 179.5 - column % COLUMNS + ring % 3 - 1
    times_s = column / COLUMNS * PERIOD_S
    dtype, per_second = TIME_KINDS[kind]
    points = np.zeros(len(column), [*files.POINT.descr, ("time", dtype)])
    points["x"], points["y"] = 20 * np.cos(np.radians(azimuth_deg)), 20 * np.sin(np.radians(azimuth_deg))
    points["z"], points["ring"], points["intensity"] = -0.5 * ring, ring, column // COLUMNS
    seen = (np.abs(azimuth_deg) <= half_view_deg + 1) & ~np.isin(points["intensity"], covered)
    message = (times_s / PERIOD_S / turns_each + 1e-9).astype(int)
    rng = np.random.default_rng(1)
    for k in range(message.max() + 1):
        start_s, part = k * turns_each * PERIOD_S, points[seen & (message == k)]
        zero_s = -files.FIRST_STAMP if kind == "since 1970" else start_s
        part["time"] = (times_s[seen & (message == k)] - zero_s).clip(0) * per_second
        yield Cloud(part, files.FIRST_STAMP + start_s + rng.uniform(0, jitter_s))


@pytest.mark.parametrize("kind", TIME_KINDS)
@pytest.mark.parametrize("half_view_deg", [20, 180])
@pytest.mark.parametrize("turns_each", [0.15, 0.4, 0.67, 0.95, 1.3, 3])
def test_each_frame_is_one_turn_at_its_true_time(tmp_path, turns_each, half_view_deg, kind):
    turns = {3: 18, 1.3: 13}.get(turns_each, 12)
    drive = open_drive(files.own_mcap(tmp_path / "a.mcap", messages(turns_each, half_view_deg, kind, turns)))
    assert "turns at 10.0 Hz" in drive.notes[0]
    clouds = list(drive)
    assert len(clouds) == turns
    for turn, cloud in enumerate(clouds):
        ahead = cloud.points[cloud.points["x"] > 20 * np.cos(np.radians(10))]
        assert ahead["intensity"].tolist() == [turn] * 20 * RINGS
        ahead_s = time_field(cloud.points).seconds(ahead).mean() + (kind != "since 1970") * cloud.stamp
        assert ahead_s - files.FIRST_STAMP == pytest.approx((turn + 0.5) * PERIOD_S, abs=5e-4)
    assert np.diff([cloud.stamp for cloud in clouds]) == pytest.approx(PERIOD_S, abs=5e-4)


def test_turns_are_found_in_the_vehicles_frame_too(tmp_path):
    level = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
    pose = SensorPose((18.0, 0.0, 0.0), level, level)
    sent = [replace(cloud, frame_id="base_link", pose=pose) for cloud in messages(0.67)]
    for cloud in sent:
        cloud.points["x"] += 18
    stamps = list(open_drive(files.own_mcap(tmp_path / "a.mcap", sent)).stamps())
    assert np.diff(stamps) == pytest.approx([PERIOD_S] * 11, abs=5e-4)


def test_a_covered_sensor_gives_empty_turns(tmp_path):
    clouds = list(open_drive(files.own_mcap(tmp_path / "a.mcap", messages(0.67, 20, turns=16, covered=(9, 10, 11)))))
    empty_turns = [(cloud.stamp - clouds[0].stamp) / PERIOD_S for cloud in clouds if not cloud.count_returns()]
    assert empty_turns[:2] == pytest.approx([9, 10], abs=0.01)


@pytest.mark.parametrize("kind", TIME_KINDS)
@pytest.mark.parametrize(("step", "jitter_s"), [(1, 0.0), (1, 0.01), (2, 0.0)])
def test_whole_turns_are_left_alone_with_jitter_or_when_throttled(tmp_path, kind, step, jitter_s):
    sent = list(messages(1, kind=kind, jitter_s=jitter_s))[::step]
    files.assert_same(drive := open_drive(files.own_mcap(tmp_path / "a.mcap", sent)), sent)
    assert not drive.notes


@pytest.mark.parametrize("kind", ["seconds", "nanoseconds"])
def test_the_times_of_joined_pieces_count_from_the_sweeps_stamp(tmp_path, kind):
    for cloud in open_drive(files.own_mcap(tmp_path / "a.mcap", messages(0.25, kind=kind))):
        expected_s = np.arange(COLUMNS * RINGS) // RINGS / COLUMNS * PERIOD_S
        assert time_field(cloud.points).seconds(cloud.points) == pytest.approx(expected_s, abs=1e-5)


def test_a_file_of_many_sweeps_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", next(messages(4, 20, "since 1970")).points)
    with pytest.raises(InputError, match="many sweeps"):
        open_drive(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "noise",
    [
        lambda rng, size: rng.integers(0, 256, 8 * size, np.uint8).view("<f8"),
        lambda rng, size: rng.uniform(0, 4e9, size),
        lambda rng, size: rng.normal(files.FIRST_STAMP, 50, size),
    ],
)
def test_times_that_are_noise_are_ignored_with_a_note(tmp_path, noise):
    points = next(messages(1, kind="since 1970")).points
    points["time"] = noise(np.random.default_rng(0), len(points))
    np.save(tmp_path / "a.npy", points)
    (cloud,) = drive = open_drive(tmp_path / "a.npy")
    assert (cloud.stamp, time_field(cloud.points)) == (0, None)
    assert "'time' holds noise" in drive.notes[0]


@pytest.mark.parametrize("order", [["time"], ["ring"]])
def test_one_sweep_is_never_refused_for_its_times(tmp_path, order):
    points = np.sort(next(messages(1, kind="since 1970")).points, order=order)
    points["time"] = np.linspace(100, 102, len(points))
    np.save(tmp_path / "a.npy", points)
    assert len(files.only_frame(tmp_path / "a.npy").points) == len(points)
