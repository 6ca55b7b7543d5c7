import errno
import os
import shutil
import time

import numpy as np
import pytest

from benchmarks.live_rig import wait_for
from railsight.pipeline import Pipeline
from railsight.service.journal import Note, Picture, Run, Spell, read_journal
from railsight.service.live.health.vitals import Vitals
from railsight.service.live.outputs import journal_writer
from railsight.service.live.outputs.journal_writer import JournalWriter
from railsight.simulation.drive import settings_for
from tests.service.live.conftest import APPROACH
from tests.service.live.results import result_at

RUN = Run(100.0, "a1", "0.3.0", "tcp://127.0.0.1:5555", "", "digest", None)


class Journal:
    """A writer, and what can be read of its folder. Each result's `sent_at` is its number."""

    def __init__(self, folder, log, quota_bytes=10**9):
        self.folder, self.vitals, self.sent, self.losses = folder, Vitals(), 0, []
        self.writer = JournalWriter(folder, quota_bytes, self.vitals, log)
        self.writer.begin(RUN)

    def add(self, results):
        for _ in range(results):
            self.writer.add(result_at("clear", self.sent).to_dict() | {"sent_at": self.sent}, None)
            self.sent += 1

    def await_written(self):
        wait_for(lambda: self.sent - 1 in self.column("sent_at"))

    def entries(self, kind):
        self.losses = []
        entries = (entry for path in sorted(self.folder.glob("*.journal")) for entry in self.read(path))
        return [entry for entry in entries if isinstance(entry, kind)]

    def read(self, path):
        return read_journal(path, self.losses) if path.exists() else []

    def column(self, name):
        return [value for spell in self.entries(Spell) for value in spell.rows[name].tolist()]


@pytest.fixture(autouse=True)
def quick_and_patient(monkeypatch):
    monkeypatch.setattr(journal_writer, "WRITE_PERIOD_S", 0.01)
    monkeypatch.setattr(journal_writer, "FLUSH_LIMIT_S", 60)


@pytest.fixture
def journal(tmp_path, log):
    return Journal(tmp_path / "journal", log)


def test_every_decision_is_kept_and_each_alarm_has_its_picture(journal, approach):
    results = []
    with journal.writer, Pipeline(settings_for(APPROACH)) as pipeline:
        for cloud in approach:
            results.append(pipeline.step(cloud))
            journal.writer.add(results[-1].to_dict() | {"sent_at": len(results)}, pipeline.view)
    kept = [(spell.level, spell.reason) for spell in journal.entries(Spell) for _ in spell.rows]
    assert kept == [(result.decision.level, result.decision.reason) for result in results]
    assert journal.column("clear_m") == pytest.approx([result.decision.clear_m for result in results])
    assert journal.column("dt_s")[1:] == pytest.approx([0.1] * (len(results) - 1), abs=0.005)
    assert [note.event for note in journal.entries(Note)] == ["stopped"]
    assert (journal.entries(Run), journal.losses) == ([RUN], [])

    levels = [result.decision.level for result in results]
    begun = [frame for frame, level in enumerate(levels) if level == "brake" != levels[frame - 1]]
    *_, brake = pictures = journal.entries(Picture)
    assert [picture.result["frame"] for picture in pictures] == [levels.index("caution"), *begun]
    (person,) = (track for track in brake.result["tracks"] if track["intrudes"])
    assert np.count_nonzero(np.linalg.norm(brake.points_m - person["position"], axis=1) < 1.2) >= person["returns"]


def test_the_oldest_files_go_under_the_cap_and_each_file_says_what_ran(tmp_path, log):
    (tmp_path / "notes.txt").write_bytes(bytes(50_000))
    journal = Journal(tmp_path, log, quota_bytes=20_000)
    with journal.writer:
        for _ in range(20):
            journal.add(40)
            wait_for(lambda: not journal.writer._waiting)
    files = list(tmp_path.glob("*.journal"))
    assert 15_000 < sum(path.stat().st_size for path in files) <= 20_000
    kept = journal.column("sent_at")
    assert kept == list(range(800 - len(kept), 800))
    assert (journal.entries(Run), (tmp_path / "notes.txt").exists()) == ([RUN] * len(files), True)


def test_a_full_disk_loses_its_results_and_says_so(journal, log, monkeypatch):
    def full_disk(descriptor):
        os.ftruncate(descriptor, os.fstat(descriptor).st_size - 9)  # as a write that was cut short
        raise OSError(errno.ENOSPC, "No space left on device")

    with journal.writer:
        journal.add(3)
        journal.await_written()
        wait_for(lambda: not journal.writer._waiting)
        with monkeypatch.context() as full:
            full.setattr(os, "fsync", full_disk)
            journal.add(4)
            wait_for(lambda: journal.vitals.counts["journal_results_lost"] == 4)
        assert "No space" in journal.vitals.report()["journal_fault"]
        journal.add(2)
    assert (journal.column("sent_at"), journal.losses) == ([0, 1, 2, 7, 8], [])
    assert journal.entries(Note)[0][1:] == ("results_lost", {"results": 4})
    assert journal.vitals.journal_fault is None


def test_a_folder_that_is_taken_away_is_made_again(journal):
    with journal.writer:
        journal.add(3)
        journal.await_written()
        shutil.rmtree(journal.folder)
        journal.add(2)
    assert (journal.entries(Run), journal.column("sent_at")) == ([RUN], [3, 4])


def test_a_clock_that_is_set_is_noted_and_adds_no_time(journal, log, monkeypatch):
    with journal.writer:
        journal.add(2)
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 86_400)
        journal.add(2)
    (note,) = (note for note in journal.entries(Note) if note.event == "clock_set")
    assert note.details["by_s"] == pytest.approx(86_400, abs=1)
    assert "+86400 s" in log.faults["clock_set"]
    assert sum(journal.column("dt_s")) < 60
