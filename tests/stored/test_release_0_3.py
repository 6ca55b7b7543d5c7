"""The files in 0.3.0/ are as that release wrote them, for the drive in v1/. They are never renewed."""

import json
import shutil
from pathlib import Path

from typer.testing import CliRunner

from railsight.pipeline import Line, Pipeline
from railsight.recordings import open_drive
from railsight.service.cli import app
from railsight.service.journal import Picture, Run, Spell, read_journal
from railsight.service.live.state import StateFile

STORED = Path(__file__).parent / "0.3.0"


def test_saved_state_still_holds_its_brake(tmp_path):
    state = StateFile(tmp_path, "tcp://127.0.0.1:5555")
    shutil.copy(STORED / "state.json", state.path)
    result = Pipeline(memory=state.read()).idle("starting")
    assert (result.decision.level, result.decision.track_id, result.warnings) == ("brake", 1, ["restored"])


def test_an_incident_with_a_memory_replays_as_it_was_decided(tmp_path):
    words = ["replay", str(STORED / "incident.mcap"), "--backend", "cpu", "--out", str(tmp_path / "again.jsonl")]
    assert CliRunner().invoke(app, words).exit_code == 0
    texts = (tmp_path / "again.jsonl").read_bytes(), open_drive(STORED / "incident.mcap").attachments["results.jsonl"]
    for text in texts:
        assert [json.loads(line)["decision"]["level"] for line in text.splitlines()] == ["caution", "brake", "brake"]


def test_a_journal_opens_whole():
    losses = []
    entries = list(read_journal(STORED / "drive.journal", losses))
    assert not losses and {Run, Spell, Picture} <= set(map(type, entries))
    assert {entry.level for entry in entries if isinstance(entry, Spell)} == {"blind", "caution", "brake"}


def test_a_line_keeps_its_approved_fixtures():
    line, before = Line.load(STORED / "north.line"), Line.load(STORED.parent / "v1" / "north.line")
    assert before.has_unapproved_fixtures and not line.has_unapproved_fixtures
    assert line.digest == before.with_approved().digest
