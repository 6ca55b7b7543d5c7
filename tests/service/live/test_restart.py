"""A real service is killed while the train stands before a body that lies under the sensor's view."""

import signal
from dataclasses import replace

import pytest

from benchmarks.live_rig import Sensor, Service, wait_for
from railsight.service.live.wire import encode_frame
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.scenario import Obstacle, Scenario

BODY = Obstacle(kind="box", at_m=15.3, size_m=(0.5, 1.75, 0.3))
STOP = Scenario(seed=2, duration_s=9, speeds=((0, 5), (5, 0)), obstacles=(BODY,)).with_sensor(
    model="small", height_m=2.6
)


def levels(service, sensor, clouds):
    """With the late frames of a loaded machine, `blind_for` may vary. The level may not."""
    return {service.answer(sensor, encode_frame(cloud, 0))["decision"]["level"] for cloud in clouds}


@pytest.mark.slow
def test_the_brake_outlasts_kill_9_and_a_clean_stop_until_it_is_acknowledged(tmp_path):
    clouds = [replace(cloud, points=cloud.points.copy()) for cloud, _ in simulate(STOP)]
    (tmp_path / "settings.toml").write_text(settings_for(STOP).to_toml())
    options = ("--backend", "cpu", "--config", tmp_path / "settings.toml")
    with Sensor() as sensor:
        with Service(tmp_path, sensor.endpoint, *options) as service:
            service.await_warm()
            sensor.await_subscriber()
            levels(service, sensor, clouds[:60])
            assert levels(service, sensor, clouds[60:70]) == {"brake"}
            (state,) = (tmp_path / "state").glob("*.json")
            service.process.kill()

        with Service(tmp_path, sensor.endpoint, *options) as service:
            first = service.receive()
            assert (first["decision"]["level"], first["blind_for"]) == ("brake", "starting")
            assert "restored" in first["warnings"]

        with Service(tmp_path, sensor.endpoint, *options) as service:
            service.await_warm()
            sensor.await_subscriber()
            assert levels(service, sensor, clouds[70:]) == {"brake"}
            assert "restored" in service.health()["warnings"]
            service.process.send_signal(signal.SIGUSR1)
            next(result for result in service.stream() if result["decision"]["level"] != "brake")
            wait_for(lambda: not state.exists())
