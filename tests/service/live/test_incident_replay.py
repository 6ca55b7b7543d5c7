"""A real service runs on a learned line, is reloaded and acknowledged, and its incident is replayed alone."""

import json
import signal
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from benchmarks.live_rig import Sensor, Service, wait_for
from railsight.pipeline import InputError
from railsight.pipeline.learning import learn
from railsight.recordings import open_drive
from railsight.service.cli import app
from railsight.service.journal import Note, Run, Spell, read_journal
from railsight.service.live.wire import encode_frame
from railsight.service.rehearsal import LEARNING_RIDE
from railsight.service.replay.playback import pipeline_for, settings_for
from railsight.simulation import drive as simulator
from railsight.simulation.scenario import Obstacle

pytestmark = pytest.mark.slow

CABINETS = [  # by which the place is found
    Obstacle(kind="box", at_m=at_m, offset_m=offset_m, size_m=(0.5, 0.3, 1.8))
    for at_m, offset_m in ((32, 1.85), (47, -1.85), (55, 1.85), (76, -1.85))
]
SIGN = Obstacle(kind="box", at_m=115, offset_m=1.3, base_m=1.6, size_m=(0.3, 0.5, 0.6))  # only the line excuses it
EMPTY = LEARNING_RIDE.but(duration_s=9, obstacles=[*CABINETS, SIGN])
RIDE = EMPTY.but(speeds=[(0, 15)], obstacles=[*EMPTY.obstacles, Obstacle(at_m=180)])
RELOAD_AT, ACKNOWLEDGE_AT = 70, 78  # frames; the reload alone calls for the brake so early


def said(results):
    return [(result["decision"]["level"], result["decision"]["reason"]) for result in results]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    config = simulator.settings_for(RIDE).but(braking={"deceleration_mps2": 5.0, "delay_s": 0.5})
    line = learn((cloud for cloud, _ in simulator.simulate(EMPTY)), config).line.with_approved()
    settings, line_file = folder / "settings.toml", folder / "north.line"
    settings.write_text(config.to_toml())
    line_file.write_bytes(line.to_bytes())
    options = ["--config", settings, "--line", line_file, "--incidents", folder, "--journal", folder]
    clouds = [replace(cloud, points=cloud.points.copy()) for cloud, _ in simulator.simulate(RIDE)]
    results = []
    with Sensor() as sensor, Service(folder, sensor.endpoint, "--backend", "cpu", *options) as service:
        service.await_warm()
        sensor.await_subscriber()
        for number, cloud in enumerate(clouds):
            if number == RELOAD_AT:
                settings.write_text(config.but(braking={"delay_s": 4.0}).to_toml())
                service.process.send_signal(signal.SIGHUP)
                service.await_log("reloaded")
            if number == ACKNOWLEDGE_AT:
                time.sleep(0.6)  # only what has been unseen for half a second is dropped
                service.process.send_signal(signal.SIGUSR1)
                service.await_log("acknowledged")
                service.process.send_signal(signal.SIGUSR2)
            results.append(service.answer(sensor, encode_frame(cloud, number)))
        wait_for(lambda: service.log("incident_saved"))
    settings.unlink()
    line_file.unlink()
    (incident,) = folder.glob("*.mcap")
    return SimpleNamespace(results=results, incident=incident, journal=next(folder.glob("*.journal")))


def replayed(incident, tmp_path, *options):
    out = tmp_path / "out.jsonl"
    words = ["replay", incident, "--backend", "cpu", "--out", out, *options]
    assert CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).exit_code == 0
    return [json.loads(text) for text in out.read_text().splitlines()]


def test_an_incident_replays_alone_with_the_levels_and_reasons_of_the_service(served, tmp_path):
    again = replayed(served.incident, tmp_path)
    live = served.results[-len(again) :]
    assert len(live) < len(served.results)  # so the replay needs the memory
    assert said(again) == said(live)
    assert again[0]["line"]["chainage_m"] == pytest.approx(live[0]["line"]["chainage_m"], abs=0.5)

    brakes = [level == "brake" for level, _ in said(served.results)]
    assert brakes[RELOAD_AT - 1 : RELOAD_AT + 1] == [False, True]
    assert brakes[ACKNOWLEDGE_AT - 1 : ACKNOWLEDGE_AT + 1] == [True, False]
    events = [
        json.loads(text)["event"] for text in open_drive(served.incident).attachments["events.jsonl"].splitlines()
    ]
    assert [event for event in events if event != "late"] == ["reloaded", "acknowledged", "button"]


def test_an_excerpt_has_the_settings_of_its_time(served, tmp_path):
    excerpt = replayed(served.incident, tmp_path, "--start", 6.2)
    assert excerpt[-1]["decision"]["stopping_m"] == pytest.approx(served.results[-1]["decision"]["stopping_m"], abs=5)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("incident.json", b'{"version": 2}', "version 2; upgrade"),
        ("memory.json", b"{}", "memory is damaged"),
        ("events.jsonl", b"[1]", "attachments are damaged"),
    ],
)
def test_a_newer_or_damaged_incident_is_refused(served, name, content, cause):
    drive = open_drive(served.incident)
    drive.attachments[name] = content
    with pytest.raises(InputError, match=cause):
        pipeline_for(drive, settings_for(drive, None), "cpu", None)


def test_the_journal_has_every_result_and_what_happened_between(served):
    losses = []
    entries = list(read_journal(served.journal, losses))
    spells = [entry for entry in entries if isinstance(entry, Spell)]
    kept = {sent_at: (spell.level, spell.reason) for spell in spells for sent_at in spell.rows["sent_at"].tolist()}
    assert [kept[result["sent_at"]] for result in served.results] == said(served.results)
    assert (spells[0].reason, spells[-1].blind_for, losses) == ("starting", "stopping", [])
    assert len({entry.settings_digest for entry in entries if isinstance(entry, Run)}) == 2
    notes = [entry.event for entry in entries if isinstance(entry, Note)]
    assert {"incident", "acknowledged", "incident_saved", "stopped"} == set(notes)
