import signal
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.live_rig import Sensor, Service, wait_for
from railsight.pipeline import InputError
from railsight.service.cli import app
from railsight.service.live.keys import make_keys

CLIENT = Path(__file__).parents[3] / "examples" / "client.py"


@pytest.fixture
def run(monkeypatch):
    """A command in this process, whose signals, logging and allocator it must leave alone."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("railsight.service.logs.configure_logging", lambda json: None)
    monkeypatch.setattr("railsight.service.live.process.prepare", lambda frugal: None)
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_a_first_start_is_heard_through_its_keys_and_stops_while_it_compiles(tmp_path):
    (service_public, service_secret), (cab_public, cab_secret) = make_keys(tmp_path / "a"), make_keys(tmp_path / "b")
    options = ("--backend", "cpu", "--key", service_secret, "--allow", cab_public)
    cold = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    with Sensor() as sensor, Service(tmp_path, sensor.endpoint, *options, env=cold) as service:
        command = [sys.executable, CLIENT, service.output, cab_secret, service_public]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
            try:
                assert any("starting" in client.stdout.readline() for _ in range(600))
            finally:
                client.kill()
        (compiler,) = wait_for(service.children)
        assert [service.get(path)[0] for path in ("/livez", "/readyz", "/")] == [200, 503, 200]
        assert not sensor.socket.poll(0)  # it has not subscribed, so a publisher still waits
        assert service.stop() == 0
    wait_for(lambda: not is_running(compiler))
    assert not service.log("warm")


@pytest.mark.parametrize("endpoint", ["5555", "127.0.0.1:5555", "tcp://127.0.0.1", "tcp://*:5555", ""])
def test_a_bad_endpoint_shows_the_form(run, endpoint):
    with pytest.raises(InputError, match=r"write it as in tcp://127\.0\.0\.1:5555"):
        run("serve", "--input", endpoint, "--output", "tcp://127.0.0.1:*", "--http", "127.0.0.1:0")


def test_an_imu_topic_needs_a_ros_input(run):
    with pytest.raises(InputError, match="--imu is a ROS 2 topic"):
        run("record", "--input", "tcp://127.0.0.1:1", "--imu", "/imu", "--out", "never.mcap")


def test_an_ipc_path_in_use_is_not_taken_over(run, tmp_path):
    with Sensor(f"ipc://{tmp_path}/s") as owner, pytest.raises(InputError, match="already in use"):
        run("serve", "--input", f"ipc://{tmp_path}/t", "--output", owner.endpoint, "--http", "127.0.0.1:0")


@pytest.mark.parametrize("rate", ["0", "-1", "nan"])
def test_publish_needs_a_rate_above_zero(run, rate, tmp_path):
    with pytest.raises(InputError, match="--rate"):
        run("publish", tmp_path, "--to", "tcp://127.0.0.1:*", "--rate", rate)


def test_record_neither_overwrites_nor_leaves_an_empty_drive(run, tmp_path):
    (tmp_path / "old.mcap").write_text("a drive")
    with Sensor() as silent:
        for name, cause in (("old.mcap", "exists already"), ("new.mcap", "no frame came")):
            with pytest.raises(InputError, match=cause):
                run("record", "--input", silent.endpoint, "--out", tmp_path / name, "--duration", 0.1)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.mcap", "a drive")]


def test_health_is_1_when_what_answers_is_no_service(run):
    with Sensor() as other:
        outcome = run("health", other.endpoint.removeprefix("tcp://"), "--timeout", 0.2)
    assert (outcome.exit_code, "no answer" in outcome.output) == (1, True)


def test_keygen_names_its_files(run, tmp_path):
    output = run("keygen", tmp_path / "keys" / "cab").output
    assert [line.split(": ")[0] for line in output.splitlines()] == sorted(map(str, (tmp_path / "keys").iterdir()))
