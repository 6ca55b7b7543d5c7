"""One drive goes through real `publish`, `record` and `serve` processes, and is held against `replay`."""

import json
import socket
import subprocess
from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
import zmq

from benchmarks.live_rig import RAILSIGHT, Sensor, Service, open_socket
from railsight.pipeline import Config
from railsight.recordings import DriveWriter, open_drive

SAME_IN_REPLAY = ("frame", "stamp", "decision", "plane", "axis", "motion", "tracks")


def replay(drive, out, *options):
    subprocess.run([*RAILSIGHT, "replay", drive, "--out", out, "--backend", "cpu", *options], check=True, timeout=400)
    return [json.loads(line) for line in out.read_text().splitlines()]


def first_brake(results):
    return next(result for result in results if result["decision"]["level"] == "brake")


@pytest.fixture(scope="module")
def published(tmp_path_factory, approach):
    """The messages that `publish` sent, and the file in which `record` kept them."""
    folder = tmp_path_factory.mktemp("published")
    drive, recording, endpoint = folder / "drive.mcap", folder / "recording.mcap", f"ipc://{folder}/s"
    with DriveWriter(drive) as writer:
        for cloud in approach:
            writer.write(cloud)
    commands = (
        ["publish", drive, "--to", endpoint, "--subscribers", "2", "--rate", "2"],
        ["record", "--input", endpoint, "--out", recording, "--frames", str(len(approach))],
    )
    processes = [subprocess.Popen([*RAILSIGHT, *command]) for command in commands]
    try:
        with closing(open_socket(zmq.SUB)) as listener:
            listener.connect(endpoint)
            listener.subscribe(b"")
            messages = [listener.recv() for _ in approach]
        assert [process.wait(60) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return SimpleNamespace(drive=drive, recording=recording, messages=messages)


@pytest.fixture(scope="module")
def served(tmp_path_factory, published, settings):
    """Each message waits for the answer to the one before, so that a loaded machine drops none."""
    folder = tmp_path_factory.mktemp("served")
    options = ("--backend", "cpu", "--config", settings, "--incidents", folder / "incidents")
    notices = []
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, Sensor() as sensor:
        systemd.bind(str(folder / "n"))
        systemd.settimeout(60)
        with Service(folder, sensor.endpoint, *options, env={"NOTIFY_SOCKET": str(folder / "n")}) as service:
            service.await_warm()
            sensor.await_subscriber()
            notices += [systemd.recv(999).decode(), systemd.recv(999).decode()]
            results = [service.answer(sensor, message) for message in published.messages]
            status = service.stop()
            last_word = next(result for result in service.stream() if result["blind_for"] == "stopping")
            return SimpleNamespace(
                results=results,
                notices=notices,
                status=status,
                last_word=last_word,
                log=service.log(),
                incidents=list((folder / "incidents").iterdir()),
            )


def test_record_keeps_every_frame(published, approach):
    for kept, sent in zip(open_drive(published.recording), approach, strict=True):
        assert kept.stamp == pytest.approx(sent.stamp, abs=1e-6)
        assert np.array_equal(kept.points, sent.points)


def test_the_stream_gives_the_decisions_of_the_replay(served, published, settings, tmp_path):
    replayed = replay(published.drive, tmp_path / "out.jsonl", "--config", settings)
    assert {"caution", "brake"} <= {result["decision"]["level"] for result in replayed}
    for seq, (live, recorded) in enumerate(zip(served.results, replayed, strict=True)):
        assert live["seq"] == seq
        assert {key: live[key] for key in SAME_IN_REPLAY} == {key: recorded[key] for key in SAME_IN_REPLAY}


def test_an_incident_replays_to_the_same_brake(served, settings, tmp_path):
    (incident,) = served.incidents
    attachments = open_drive(incident).attachments
    assert Config.from_toml(attachments["config.toml"].decode()) == Config.from_toml(settings.read_text())
    assert attachments["version.txt"].startswith(b"railsight ")
    assert [json.loads(line) for line in attachments["results.jsonl"].splitlines()] == served.results
    live, replayed = first_brake(served.results), first_brake(replay(incident, tmp_path / "out.jsonl"))
    assert (replayed["stamp"], replayed["decision"]) == (live["stamp"], live["decision"])


def test_systemd_hears_ready_and_then_the_watchdog(served):
    assert [notice.splitlines()[0] for notice in served.notices] == ["READY=1", "WATCHDOG=1"]


def test_sigterm_ends_with_the_held_brake_and_status_0(served):
    assert (served.status, served.last_word["decision"]["level"]) == (0, "brake")


def test_each_change_of_decision_is_one_line(served):
    states = [(line["decision"]["level"], line["decision"]["reason"]) for line in served.log if "decision" in line]
    assert states[0] == ("blind", "starting")
    assert all(state != following for state, following in pairwise(states))
    assert set(states) >= {(result["decision"]["level"], result["decision"]["reason"]) for result in served.results}
