import csv
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import dask.config
import pytest
from distributed import Client
from typer.testing import CliRunner

from railsight.pipeline import Config, InputError
from railsight.recordings import DriveWriter
from railsight.service.cli import app
from railsight.service.fleet import cluster
from railsight.service.fleet.folder import BatchFolder
from railsight.service.fleet.job import Job, Outcome, run_job
from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Obstacle, Scenario

PATIENCE_S = 180
RAILSIGHT = [sys.executable, "-m", "railsight.service"]
# Loaded into each worker. The first to reach a drive's third frame names itself and waits there to be killed.
HOLD_IN_MID_DRIVE = """
import os, time
from railsight.service.fleet import job
from railsight.service.replay.playback import play
def held(drive, pipeline):
    for cloud, result in play(drive, pipeline):
        if result.frame == 2:
            try:
                os.symlink(str(os.getpid()), {marker!r})
                time.sleep(3600)
            except FileExistsError:
                pass
        yield cloud, result
job.play = held
"""


def railsight(*arguments):
    return subprocess.run([*RAILSIGHT, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE_S)


def decided(path):
    return [json.loads(line) | {"timing_ms": None} for line in path.read_text().splitlines()]


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def replays(tmp_path_factory):
    """Three drives of one name, each with a person at another distance, and their results from `replay`."""
    replays = {}
    for at_m in (35, 45, 55):
        drive = tmp_path_factory.mktemp("fleet") / "drive.mcap"
        with DriveWriter(drive) as writer:
            for cloud, _ in simulate(
                Scenario(duration_s=0.8, obstacles=[Obstacle(at_m=at_m)]).with_sensor(model="small")
            ):
                writer.write(cloud)
        out = drive.with_name("single.jsonl")
        assert CliRunner().invoke(app, ["replay", str(drive), "--out", str(out), "--backend", "cpu"]).exit_code == 0
        replays[drive] = decided(out)
    return replays


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_real_scheduler_that_loses_a_worker_in_mid_drive_gives_what_single_replays_give(replays, tmp_path):
    cli, about, marker, hold = [sys.executable, "-m", "dask"], tmp_path / "about", tmp_path / "held", tmp_path / "h.py"
    hold.write_text(HOLD_IN_MID_DRIVE.format(marker=str(marker)))
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:
        stack.enter_context(running(*cli, "scheduler", *loopback, "--port", 0, "--scheduler-file", about))
        until(lambda: about.exists() and about.read_text().rstrip().endswith("}"))
        address = json.loads(about.read_text())["address"]
        worker = [*cli, "worker", address, *loopback, "--no-nanny", "--nthreads", 1, "--preload", hold]
        workers = {process.pid: process for process in (stack.enter_context(running(*worker)) for _ in range(2))}
        with Client(address) as client:
            client.wait_for_workers(2, timeout=PATIENCE_S)
        batch = stack.enter_context(running(*RAILSIGHT, "batch", *replays, "--scheduler", address, "--out", tmp_path))
        until(marker.is_symlink)
        workers[int(marker.readlink().name)].kill()
        assert batch.wait(PATIENCE_S) == 0
    rows = table(tmp_path / "drives.csv")
    assert {row["drive"]: decided(tmp_path / row["results"]) for row in rows} == {str(d): r for d, r in replays.items()}
    brakes = {row["drive"]: int(row["last_frame"]) for row in table(tmp_path / "events.csv") if row["level"] == "brake"}
    assert brakes == {str(drive): len(results) - 1 for drive, results in replays.items()}
    assert [(row["drive"], row["level"]) for row in table(tmp_path / "alarms.csv")] == [(d, "brake") for d in brakes]
    assert (tmp_path / "review.html").read_text().count("<figure>") == len(replays)


def test_local_processes_go_on_past_bad_drives_and_resume(replays, tmp_path):
    (good, late, _), broken, out = replays, tmp_path / "broken.mcap", tmp_path / "out"
    broken.write_bytes(b"not a drive")
    command = ["batch", broken, good, tmp_path / "late.mcap", good, "--workers", 1, "--out", out]
    first = railsight(*command)
    assert (first.returncode, "Traceback" in first.stderr) == (3, False)
    assert "1 ok, 0 damaged, 2 failed" in first.stdout
    rows = table(out / "drives.csv")
    assert [(row["status"], bool(row["problem"])) for row in rows] == [
        ("failed", True),
        ("ok", False),
        ("failed", True),
    ]
    written = (out / rows[1]["results"]).stat().st_mtime_ns

    shutil.copy(late, tmp_path / "late.mcap")
    assert "2 ok, 0 damaged, 1 failed" in railsight(*command).stdout
    rows = table(out / "drives.csv")
    assert (out / rows[1]["results"]).stat().st_mtime_ns == written
    assert decided(out / rows[2]["results"]) == replays[late]
    assert {row["drive"] for row in table(out / "events.csv")} == {str(good), str(tmp_path / "late.mcap")}


def test_a_drive_is_replayed_again_when_it_or_the_settings_change(replays, tmp_path):
    drive = tmp_path / "drive.mcap"
    shutil.copy(next(iter(replays)), drive)
    job = Job(drive, None, None, 10.0, "cpu")
    done_as = run_job(job, None)[0].fingerprint
    assert run_job(job, done_as) is None
    assert run_job(Job(drive, Config(braking={"delay_s": 3.0}), None, 10.0, "cpu"), done_as)[0].status == "ok"
    os.truncate(drive, drive.stat().st_size * 2 // 3)
    cut, _ = run_job(job, done_as)
    assert (cut.status, 0 < cut.frames < 8, bool(cut.problem)) == ("damaged", True, True)


def test_results_of_an_earlier_run_do_not_pass_for_those_of_a_drive_that_now_fails(replays, tmp_path):
    folder, drive = BatchFolder(tmp_path), next(iter(replays))
    folder.keep(*run_job(Job(drive, None, None, 10.0, "cpu"), None))
    assert folder.earlier(drive).frames == 8
    folder.keep(Outcome(str(drive), "failed", "=gone"), None)
    assert (folder.earlier(drive), [path.suffix for path in tmp_path.iterdir()]) == (None, [".old"])


def test_a_drive_that_kills_its_worker_does_not_take_those_beside_it_along(monkeypatch):
    def deadly_or_done(job, done_as):
        if job.drive.name == "deadly":
            os._exit(1)

    monkeypatch.setattr(cluster, "run_job", deadly_or_done)
    jobs = {Job(Path(name), None, None, 10.0, "cpu"): None for name in ("a", "deadly", "b")}
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}), cluster.connect(None, 1, 3) as client:
        problems = {job.drive.name: fresh and fresh[0].problem for job, fresh in cluster.run_jobs(client, jobs)}
    assert problems == {"a": None, "b": None, "deadly": "every worker that tried it died; replay it alone to see why"}


def test_an_address_that_is_no_scheduler_s_is_named():
    with pytest.raises(InputError, match="check --scheduler"), cluster.connect("nonsense://127.0.0.1", None, 1):
        pass


def test_without_dask_the_remedy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "[batch]" in str(CliRunner().invoke(app, ["batch", "drive"]).exception)
