"""The files in v1/ are as releases up to 0.2.0 wrote them. They are never renewed: users have files like them."""

import json
from pathlib import Path

import msgpack
import pytest

from railsight.pipeline import Config
from railsight.recordings import open_drive
from railsight.service.fleet.diff import compare_runs
from railsight.service.fleet.job import Outcome
from railsight.service.live.wire import decode_frame
from railsight.service.options import load_config
from railsight.service.replay.playback import pipeline_for, settings_for
from railsight.simulation.files import with_truth
from railsight.stages.core.scan_layout import ScanLayout

V1 = Path(__file__).parent / "v1"


def results_of(drive):
    with pipeline_for(drive, settings_for(drive, None), "cpu", None) as pipeline:
        return [pipeline.step(cloud).to_dict() for cloud in drive]


def keys_of(value, place=""):
    if isinstance(value, dict):
        return {key for name, part in value.items() for key in {f"{place}.{name}"} | keys_of(part, f"{place}.{name}")}
    return keys_of(value[0], place) if isinstance(value, list) and value else set()


@pytest.mark.parametrize("name", ["drive.mcap", "incident.mcap", "incident-0.2.0.mcap"])
def test_a_recording_opens_whole_and_still_brakes(name):
    drive = open_drive(V1 / name)
    assert [(len(cloud.points), cloud.speed_mps) for cloud in drive] == [(5093, 15), (5097, 15), (5093, 15)]
    assert not drive.losses
    assert results_of(drive)[-1]["decision"]["level"] == "brake"


def test_an_incident_keeps_its_attachments_and_what_came_with_its_frames():
    drive = open_drive(V1 / "incident-0.2.0.mcap")
    assert sorted(drive.attachments) == ["config.toml", "results.jsonl", "version.txt"]
    assert settings_for(drive, None) == load_config(V1 / "settings.toml")
    assert {(c.yaw_rate_dps, c.route, c.sensor_state) for c in drive} == {(0.1, "north", "sensor_degraded")}


def test_a_simulated_drive_keeps_its_truth():
    assert [truth.objects[0].distance_m for _, truth in with_truth(open_drive(V1 / "drive.mcap"))] == [30, 28.5, 27]


def test_settings_open():
    written = Config(sensor={"forward": "-y", "max_range_m": 300.0}, track={"gauge_m": 1.435})
    assert load_config(V1 / "settings.toml") == written


def test_a_layout_opens():
    layout = ScanLayout.load(V1 / "layout.npz")
    assert (layout.shape, layout.forward, layout.order.point_count) == ((64, 300), "-y", 44_800)


def test_results_and_a_batch_folder_open():
    assert compare_runs(V1 / "results.jsonl", next((V1 / "batch").glob("*.jsonl")), 0.0).frames == 3
    assert compare_runs(V1 / "batch", V1 / "batch", 0.0).frames == 3
    assert len(Outcome(**json.loads(next((V1 / "batch").glob("*.json")).read_text())).events) == 2


def test_a_result_still_has_every_field():
    old = json.loads((V1 / "results.jsonl").read_text().splitlines()[-1])
    published = msgpack.unpackb((V1 / "result.msgpack").read_bytes())
    assert keys_of(old) <= keys_of(published)
    assert keys_of(old) <= keys_of(results_of(open_drive(V1 / "drive.mcap"))[-1])


def test_a_frame_of_the_stream_decodes():
    frame = decode_frame(memoryview((V1 / "frame.msgpack").read_bytes()), 0.0)
    assert (frame.seq, frame.cloud.speed_mps, frame.cloud.count_returns()) == (7, 15, 50)
