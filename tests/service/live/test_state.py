"""The state file and its keeper, in this process. test_restart.py has the real service."""

import errno
import json
import time
from pathlib import Path

import pytest

from benchmarks.live_rig import wait_for
from railsight.pipeline import Memory, Pipeline
from railsight.service.live import state
from railsight.service.live.health.vitals import Vitals
from railsight.service.live.state import StateFile, StateKeeper, default_folder
from railsight.simulation.drive import settings_for
from tests.service.live.conftest import APPROACH
from tests.service.live.results import result_at

INPUT = "udp://0.0.0.0:2368"


@pytest.fixture(scope="module")
def braking(approach):
    """The last result of the approach, and the memory after it."""
    with Pipeline(settings_for(APPROACH)) as pipeline:
        result = [pipeline.step(cloud) for cloud in approach][-1]
        assert result.decision.level == "brake"
        return result, pipeline.remember()


@pytest.fixture
def saved(tmp_path, braking):
    file = StateFile(tmp_path, INPUT)
    file.write(braking[1], 0.0)
    return file


@pytest.fixture
def writes(monkeypatch):
    """The paths that were sent to the disk."""
    paths = []
    monkeypatch.setattr(state, "sync", paths.append)
    return paths


def first_word(memory):
    with Pipeline(memory=memory) as pipeline:
        return pipeline.idle("starting")


def test_a_brake_is_written_at_once_and_read_again(tmp_path, log, braking):
    result, memory = braking
    with StateKeeper(tmp_path, INPUT, Vitals(), log) as keeper:
        keeper.offer(memory, time.monotonic(), result)
        restored = first_word(wait_for(StateFile(tmp_path, INPUT).read))
    assert (restored.decision.level, restored.decision.track_id) == ("brake", result.decision.track_id)
    assert "restored" in restored.warnings
    assert StateFile(tmp_path, "udp://0.0.0.0:2369").read() is None


def test_nothing_is_written_while_nothing_is_held(tmp_path, log, writes):
    with StateKeeper(tmp_path, INPUT, Vitals(), log) as keeper:
        for frame in range(1000):
            keeper.offer(Memory(), frame / 10, result_at("clear", frame, speed_mps=frame % 2))
    assert (writes, [path.suffix for path in tmp_path.iterdir()]) == ([], [".lock"])


def test_the_file_goes_when_the_intruder_has(tmp_path, log, saved):
    with StateKeeper(tmp_path, INPUT, Vitals(), log) as keeper:
        assert keeper.restored.holds
        keeper.offer(Memory(), 0.0, result_at("clear", 0))
        wait_for(lambda: not saved.path.exists())


def test_a_write_that_is_cut_short_leaves_the_old_memory(saved, braking, monkeypatch):
    def power_cut(path, text):
        path.write_bytes(text[:100].encode())
        raise OSError

    monkeypatch.setattr(Path, "write_text", power_cut)
    with pytest.raises(OSError):
        saved.write(braking[1], 0.0)
    assert first_word(saved.read()).decision.level == "brake"


def test_the_time_since_the_save_comes_from_a_clock_that_cannot_be_set(tmp_path, braking, monkeypatch):
    file = StateFile(tmp_path, INPUT)
    monkeypatch.setattr(Memory, "restarted", lambda _, elapsed_s: elapsed_s)
    file.write(braking[1], age_s=100.0)
    monkeypatch.setattr(time, "time", lambda: 0.0)
    assert 100 < file.read() < 160
    (tmp_path / "boot_id").write_text("another boot")
    monkeypatch.setattr(state, "BOOT_ID", tmp_path / "boot_id")
    assert file.read() is None  # unknown


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "\0" * len(text), "damaged"),
        (lambda text: "[" * 10**5, "damaged"),
        (lambda text: "{}", "damaged"),
        (lambda text: text.replace("true", "false"), "damaged"),
        (lambda text: json.dumps(json.loads(text) | {"version": 2}), "newer release"),
    ],
)
def test_an_unreadable_file_is_blind_until_acknowledged_and_is_kept(tmp_path, log, saved, spoil, cause):
    spoilt = spoil(saved.path.read_text())
    saved.path.write_text(spoilt)
    for acknowledges in (False, True):
        with StateKeeper(tmp_path, INPUT, Vitals(), log) as keeper, Pipeline(memory=keeper.restored) as pipeline:
            result = pipeline.idle("no_input")
            assert (result.decision.level, result.decision.reason) == ("blind", "state_lost")
            assert cause in result.hint
            if acknowledges:
                pipeline.acknowledge()
            keeper.offer(pipeline.remember(), 0.0, result)
            wait_for(lambda acknowledges=acknowledges: saved.path.exists() != acknowledges)
    assert [path.read_text() for path in tmp_path.glob("*.unreadable")] == [spoilt]


def test_a_second_service_on_the_input_is_degraded_until_the_first_has_ended(tmp_path, log, braking):
    result, memory = braking
    vitals = Vitals()
    with StateKeeper(tmp_path, INPUT, Vitals(), log):
        second = StateKeeper(tmp_path, INPUT, vitals, log)
        vitals.note(result_at("clear", 0), None)
        assert (vitals.status(), "another service" in vitals.report()["state_fault"]) == ("degraded", True)
    with second:
        second.offer(memory, 0.0, result)
        wait_for(lambda: second.file.path.exists() and not vitals.state_fault)


def test_a_folder_that_cannot_be_made_is_named_at_the_start(tmp_path, log):
    (tmp_path / "file").touch()
    with StateKeeper(tmp_path / "file" / "state", INPUT, Vitals(), log) as keeper:
        assert keeper.restored is None
    assert "Not a directory" in log.faults["state_unsaved"]


def test_a_brake_that_met_a_full_disk_is_written_when_there_is_room(tmp_path, log, braking, monkeypatch):
    def full_disk(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    result, memory = braking
    vitals = Vitals()
    with StateKeeper(tmp_path, INPUT, vitals, log) as keeper:
        with monkeypatch.context() as full:
            full.setattr(state, "sync", full_disk)
            keeper.offer(memory, 0.0, result)
            assert "No space" in wait_for(lambda: vitals.state_fault)
        wait_for(lambda: keeper.file.path.exists() and not vitals.state_fault)


def test_the_default_folder_is_systemds_or_else_the_users(monkeypatch):
    monkeypatch.setenv("HOME", "/home/driver")
    monkeypatch.delenv("XDG_STATE_HOME")
    assert default_folder() == Path("/home/driver/.local/state/railsight")
    monkeypatch.setenv("XDG_STATE_HOME", "/data")
    assert default_folder() == Path("/data/railsight")
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/railsight:/var/lib/other")
    assert default_folder() == Path("/var/lib/railsight")
