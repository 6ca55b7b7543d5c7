"""`replay` and `info`, from the command line to a brake."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mcap.reader import make_reader

from railsight.pipeline import Cloud, Config
from railsight.recordings import DriveWriter
from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Obstacle, Scenario, Sensor
from tests.recordings import files

FRAMES = 8


@pytest.fixture(scope="module")
def clouds():
    """Toward a person, with only what every format can hold."""
    sensor = Sensor(model="small", height_m=1.3, roll_deg=2)
    scenario = Scenario(duration_s=FRAMES / 10, sensor=sensor, obstacles=(Obstacle(at_m=45),))
    found = []
    for k, (cloud, _) in zip(range(FRAMES), simulate(scenario), strict=False):
        points = np.zeros(len(cloud.points), files.POINT.descr[:4])
        for name in "xyz":
            points[name] = np.round(cloud.points[name] * 256) / 256 + 0.0
        points["intensity"] = np.round(cloud.points["intensity"])
        found.append(Cloud(points, files.FIRST_STAMP + k / 10))
    return found


@pytest.fixture(scope="module")
def ride(clouds, tmp_path_factory):
    return files.own_mcap(tmp_path_factory.mktemp("ride") / "ride.mcap", clouds)


def results(path="out.jsonl"):
    return [json.loads(line) | {"timing_ms": None} for line in Path(path).read_text().splitlines()]


def test_a_drive_is_replayed_to_its_brake(run, ride, clouds):
    done = run("replay", ride, "--out", "out.jsonl", "--report", "r.html", "--export", "e.mcap", "--backend", "cpu")
    assert done.status == 0
    assert [(r["frame"], r["stamp"], r["points"]) for r in results()] == [
        (k, cloud.stamp, cloud.count_returns()) for k, cloud in enumerate(clouds)
    ]
    brake = next(r for r in results() if r["decision"]["level"] == "brake")
    (range_m,) = (track["distance_m"] for track in brake["tracks"] if track["id"] == brake["decision"]["track_id"])
    assert range_m == pytest.approx(45 - 1.5 * brake["frame"], abs=1)
    assert f"{brake['frame'] / 10:.1f} s to    0.7 s  brake    intruder at {range_m:.1f} m" in done.out
    assert "Forward       -y" in done.out
    assert "ride.mcap" in Path("r.html").read_text()
    with Path("e.mcap").open("rb") as file:
        assert len(list(make_reader(file).iter_messages(["/decision"]))) == FRAMES


def test_every_format_gives_the_same_results(run, ride, clouds, tmp_path):
    # That the others give the very same clouds as these is tested with the readers.
    kinds = [
        "sqlite3",
        "mcap of ros1, lz4",
        "ros1",
        "pcd, compressed",
        "ply, big-endian",
        "kitti raw",
        "npy",
        "las",
        "csv",
    ]
    run("replay", ride, "--end", 0.4, "--out", "expected.jsonl", "--backend", "cpu")
    assert results("expected.jsonl")[-1]["decision"]["level"] == "brake"
    for k, kind in enumerate(kinds):
        drive = files.FORMATS[kind](tmp_path / f"ride{k}", clouds[:4])
        assert run("replay", drive, "--out", "out.jsonl", "--backend", "cpu").status == 0
        assert results() == results("expected.jsonl"), kind


def test_a_window_is_replayed_to_stdout_with_the_summary_aside(run, ride, clouds):
    done = run("replay", ride, "--start", 0.2, "--end", 0.5, "--out", "-", "--backend", "cpu")
    assert [json.loads(line)["stamp"] for line in done.out.splitlines()] == [cloud.stamp for cloud in clouds[2:5]]
    assert "Frames        3 in" in done.err


def test_an_incident_is_replayed_with_its_own_settings_unless_others_are_given(run, clouds):
    with DriveWriter("incident.mcap") as writer:
        writer.attach("config.toml", b'[sensor]\nforward = "+y"')
        writer.write(clouds[0])
    done = run("replay", "incident.mcap", "--backend", "cpu")
    assert "settings saved in the drive" in done.err
    assert "Forward       +y" in done.out
    Path("none.toml").touch()
    done = run("replay", "incident.mcap", "--config", "none.toml", "--backend", "cpu")
    assert "settings saved in the drive" not in done.err
    assert "Forward       -y" in done.out


def test_a_damaged_drive_is_replayed_and_ends_with_3(ride, tmp_path):
    cut = Path(shutil.copy(ride, tmp_path))
    files.cut(cut, cut.stat().st_size * 5 // 16)
    command = [sys.executable, "-m", "railsight.service", "replay", cut, "--out", tmp_path / "out.jsonl"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, len(results(tmp_path / "out.jsonl"))) == (3, 2)
    assert "lost: ride.mcap: it is cut off" in done.stderr
    assert "Frames        2 in" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing.bag"], "does not exist"),
        (["ride.mcap", "--topic", "/other"], "/other is not in the bag"),
        (["ride.mcap", "--config", "out.jsonl"], "not valid TOML"),
        (["ride.mcap", "--start", "5"], "no frame between --start and --end"),
        (["ride.mcap", "--start", "2", "--end", "1"], "start < end"),
        (["ride.mcap", "--report", "absent/r.html"], "cannot write"),
        (["ride.mcap", "--export", "ride.mcap"], "would overwrite an input"),
        (["ride.mcap", "--report", "./out.jsonl"], "would overwrite the file for --out"),
        (["ride.mcap", "--out", "ride.mcap"], "would overwrite an input"),
        (["ride.mcap", "--out", "absent/out.jsonl"], "the folder absent does not exist"),
    ],
)
def test_a_run_that_fails_to_start_says_why_and_destroys_nothing(run, ride, tmp_path, arguments, cause):
    shutil.copy(ride, tmp_path)
    Path("out.jsonl").write_text("an older run")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    done = run("replay", "--out", "out.jsonl", "--backend", "cpu", *arguments)
    assert done.status == 2
    assert cause in done.err
    assert len(done.err.splitlines()) == 1
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_info_describes_the_drive_and_is_a_settings_file(run, clouds, tmp_path):
    bag = files.ros2_bag(tmp_path / "bag", clouds[:3] + clouds[5:], others=[("/imu", "sensor_msgs/msg/Imu", 3)])
    done = run("info", bag)
    rows = {line[2:11].strip(): line[11:] for line in done.out.splitlines() if line.startswith("#")}
    assert done.status == 0
    assert "/imu  sensor_msgs/msg/Imu  3 messages" in done.out
    assert (rows["Frames"], rows["Rate"], rows["Gaps"]) == ("6", "10.0 Hz, for 0.7 s", "0.3 s at 0.2 s")
    assert rows["Fields"] == "x float32, y float32, z float32, intensity float32"
    assert rows["Layout"].startswith("64 rings from +10.0° to -18.0°")
    words = rows["Mount"].split()
    assert (float(words[3]), float(words[-1].rstrip("°"))) == (pytest.approx(1.3, abs=0.05), pytest.approx(2, abs=0.6))
    assert Config.from_toml(done.out).sensor.forward == "-y"


def test_info_measures_the_gauge_and_says_so(run, ride):
    Path("narrow.toml").write_text("[track]\ngauge_m = 0.76")
    done = run("info", ride, "--config", "narrow.toml")
    assert "so 1.52 m, and not the 0.76 m that was given" in done.out
    assert Config.from_toml(done.out).track.gauge_m == 1.52


def test_info_lists_the_topics_of_a_bag_that_replay_refuses(run, tmp_path):
    done = run("info", files.ros2_bag(tmp_path / "two", files.drive(2), topics=["/front", "/rear"]))
    assert (done.status, "/rear" in done.out, "choose one with --topic" in done.out) == (0, True, True)
    done = run("info", files.ros2_bag(tmp_path / "none", [], topics=[], others=[("/imu", "a/msg/Imu", 3)]))
    assert (done.status, "/imu" in done.out, "no PointCloud2 topic" in done.err) == (2, True, True)


@pytest.mark.parametrize("command", ["replay", "evaluate"])
def test_a_run_in_which_a_stage_failed_does_not_end_calmly(run, ride, monkeypatch, command):
    monkeypatch.setattr("railsight.stages.axis.finder.AxisFinder.update", lambda *_: 1 / 0)
    done = run(command, ride, "--backend", "cpu")
    assert done.status == 1
    assert f"failed on {FRAMES} frames" in done.err
