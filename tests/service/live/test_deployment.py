"""What is deployed, and changing it while the service runs."""

import importlib.util
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import pytest

from benchmarks.live_rig import RAILSIGHT, Sensor, Service, wait_for
from railsight.pipeline import Config, InputError
from railsight.service.journal_rows import cause_in
from railsight.service.live.deployment import DeploymentFiles
from railsight.service.live.health.systemd import Notifier
from railsight.service.live.wire import encode_frame
from railsight.service.options import load_config

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.slow
def test_sighup_takes_good_settings_refuses_bad_ones_and_keeps_the_brake(tmp_path, settings, approach):
    path, variables = Path(shutil.copy(settings, tmp_path)), {"RAILSIGHT_BRAKING__MARGIN_M": "12"}
    before = load_config(path).but(braking={"margin_m": 12.0})
    with (
        Sensor() as sensor,
        Service(tmp_path, sensor.endpoint, "--backend", "cpu", "--config", path, env=variables) as service,
    ):
        first = service.await_warm().log()[0]
        assert (first["version"], first["settings_digest"]) == (version("railsight"), before.digest)
        sensor.await_subscriber()
        brake = [service.answer(sensor, encode_frame(cloud, 0)) for cloud in approach[:-3]][-1]["decision"]

        path.write_text("[track]\ngauge = 1")
        service.process.send_signal(signal.SIGHUP)
        assert "track.gauge_m" in service.await_log("reload_refused")["cause"]
        assert service.health()["settings_digest"] == before.digest

        path.write_text("")
        service.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "it is empty" in service.health()["reload_fault"])

        after = before.but(braking={"deceleration_mps2": 9.0, "delay_s": 0.0}, sensor={"max_range_m": 250.0})
        path.write_text(after.to_toml())
        service.process.send_signal(signal.SIGHUP)
        assert service.await_log("reloaded")["settings_digest"] == after.digest
        for cloud in approach[-3:]:
            result = service.answer(sensor, encode_frame(cloud, 0))
            assert (result["decision"]["level"], result["decision"]["track_id"]) == ("brake", brake["track_id"])
        assert result["decision"]["stopping_m"] < cause_in(result)["distance_m"]  # these settings alone would not brake
        wait_for(lambda: f'settings_digest="{after.digest}"' in service.get("/metrics")[1])


def test_settings_from_the_environment():
    variables = {
        "RAILSIGHT_SENSOR__FRAME_ID": "1.5",
        "RAILSIGHT_SENSOR__POSITION_M": "[1, 0, 2]",
        "RAILSIGHT_HTTP": ":1",
    }
    assert load_config(None, variables) == Config(sensor={"frame_id": "1.5", "position_m": (1, 0, 2)})
    for name, value in (("GAUGE_M", "1,435"), ("GAUGE", "1")):
        with pytest.raises(InputError, match=r"environment.*track\.gauge"):
            load_config(None, {f"RAILSIGHT_TRACK__{name}": value})


@pytest.mark.parametrize("text", ["", "\ufeff\r\n", "# nothing yet\n", "[braking]\n"])
def test_empty_settings_are_refused_by_the_service_alone(tmp_path, text):
    path = tmp_path / "settings.toml"
    path.write_text(text)
    assert load_config(path) == Config()
    with pytest.raises(InputError, match=r"settings\.toml: it is empty"):
        DeploymentFiles(path).read()


def test_version():
    assert subprocess.check_output([*RAILSIGHT, "--version"], text=True) == f"railsight {version('railsight')}\n"


def test_ready_is_not_lost_to_a_full_queue(tmp_path, monkeypatch):
    monkeypatch.setenv("NOTIFY_SOCKET", path := str(tmp_path / "n"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as systemd:
        systemd.bind(path)
        notifier, heard = Notifier(), []
        for _ in range(5000):
            notifier.notify("WATCHDOG=1")
        notifier.announce("READY=1")
        with suppress(BlockingIOError):
            while True:
                assert systemd.recv(99) == b"WATCHDOG=1"
        for _ in range(2):
            heard.append((notifier.notify("WATCHDOG=1"), systemd.recv(99))[1])
    assert heard == [b"READY=1\nWATCHDOG=1", b"WATCHDOG=1"]


@pytest.mark.skipif(not shutil.which("promtool"), reason="there is no promtool")
def test_the_alert_rules_fire():
    subprocess.run(["promtool", "check", "rules", EXAMPLES / "alerts.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)


@pytest.mark.parametrize(
    ("levels", "safer"),
    [("clear clear", "clear"), ("clear caution", "caution"), ("blind clear", "blind"), ("blind brake", "brake")],
)
def test_the_client_takes_the_safer_of_two_services(levels, safer):
    spec = importlib.util.spec_from_file_location("client", EXAMPLES / "client.py")
    spec.loader.exec_module(client := importlib.util.module_from_spec(spec))
    both = [
        {"level": level, "clear_m": m, "safe_speed_mps": m / 10}
        for level, m in zip(levels.split(), (90, 40), strict=True)
    ]
    assert client.safer(both) == {"level": safer, "clear_m": 40, "safe_speed_mps": 4}
