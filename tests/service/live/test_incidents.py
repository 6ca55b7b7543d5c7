import json
import threading
from contextlib import ExitStack

import msgpack
import numpy as np
import pytest

from benchmarks.live_rig import wait_for
from railsight.pipeline import Cloud, Config, InputError, Memory
from railsight.recordings import DriveWriter, open_drive
from railsight.service.live.deployment import Deployment
from railsight.service.live.evidence import Evidence, EvidenceOptions
from railsight.service.live.health.vitals import Vitals
from railsight.service.live.incidents import recorder as incidents
from railsight.service.live.outputs.outbox import Sent
from railsight.service.live.wire import Frame
from tests.service.live.results import result_at

# Noise, so that a frame takes about 11 kB compressed too.
POINTS = np.random.default_rng(0).normal(0, 20, 3000).astype("<f4").view([(name, "<f4") for name in "xyz"])
PERIOD_S = 0.125  # exact in binary: 40 frames before a brake, and 24 after


class Run:
    """Feeds a recorder, and lets its threads keep up as they do at a sensor's pace."""

    def __init__(self, folder, log, quota_bytes=10**9):
        self.folder, self.vitals, self.frame = folder, Vitals(), 0
        self.recorder = ExitStack()
        options = EvidenceOptions(folder, quota_bytes, None, 0)
        self.evidence = Evidence(options, "input", Deployment(Config(), None), self.vitals, log, self.recorder)

    def feed(self, level, frames, **motion):
        for _ in range(frames):
            self.publish(result_at(level, self.frame, **motion), Frame(Cloud(POINTS, 100 + PERIOD_S * self.frame), 0.0))
            self.frame += 1

    def publish(self, result, frame=None):
        fields = result.to_dict()
        self.evidence.add(result, Sent(fields, msgpack.packb(fields)), frame, Memory(), None)

    def triggers(self):
        return [
            json.loads(open_drive(path).attachments["incident.json"])["trigger"]
            for path in sorted(self.folder.iterdir())
        ]

    def incident(self, before=5, after=25):
        """A whole one, from the frames before it to its end on disk."""
        ended = self.ended()
        self.feed("clear", before)
        self.feed("brake", 1)
        self.feed("clear", after)
        wait_for(lambda: self.ended() > ended)

    def ended(self):
        return self.vitals.counts["incidents_saved"] + self.vitals.counts["incidents_lost"]

    def saved(self):
        """The frame numbers in each file."""
        numbers = []
        for path in sorted(self.folder.glob("incident-*")):
            drive = open_drive(path)
            numbers.append([round((cloud.stamp - 100) / PERIOD_S) for cloud in drive])
            assert [json.loads(line)["frame"] for line in drive.attachments["results.jsonl"].splitlines()] == numbers[
                -1
            ]
        return numbers


@pytest.fixture
def run(tmp_path, log):
    return Run(tmp_path, log)


def test_the_seconds_before_and_after_a_brake_are_saved(run):
    with run.recorder:
        run.incident(before=60, after=24)
    assert run.saved() == [list(range(21, 85))]


def test_nothing_is_written_without_a_brake(run):
    with run.recorder:
        run.feed("caution", 30)
    assert not list(run.folder.iterdir())


def test_an_incident_runs_until_the_train_stands(run):
    with run.recorder:
        run.feed("brake", 31, speed_mps=5.0)
        run.feed("brake", 30, speed_mps=0.0)
    assert (run.saved(), run.triggers()) == ([list(range(55))], ["brake"])


def test_a_brake_that_never_ends_is_one_incident_up_to_the_limit(run, monkeypatch):
    monkeypatch.setattr(incidents, "LONGEST_S", 5.0)
    with run.recorder:
        run.feed("brake", 60)
    assert run.saved() == [list(range(41))]


def test_the_button_saves_an_incident(run):
    with run.recorder:
        run.feed("clear", 10)
        run.evidence.press_button()
        run.feed("clear", 30)
    assert (run.saved(), run.triggers()) == ([list(range(35))], ["button"])


def test_the_button_saves_the_last_frames_of_a_sensor_that_has_fallen_silent(run):
    with run.recorder:
        run.feed("clear", 10)
        run.evidence.press_button()
        for _ in range(3):
            run.publish(result_at("blind", None))
    assert (run.saved(), run.triggers()) == ([list(range(10))], ["button"])


@pytest.mark.parametrize(
    ("level", "frames", "acceleration_mps2", "triggers"),
    [
        ("clear", 8, -1.6, ["hard_braking"]),
        ("brake", 8, -1.6, ["brake"]),
        ("clear", 30, -1.0, []),  # a planned stop
        ("clear", 2, -9.0, []),  # a jump in the measured speed
        ("clear", 30, 1.6, []),
    ],
)
def test_hard_braking_with_no_brake_of_ours_saves_an_incident(run, level, frames, acceleration_mps2, triggers):
    with run.recorder:
        run.feed(level, 2, speed_mps=15.0, acceleration_mps2=0.0)
        run.feed("clear", 26, speed_mps=15.0, acceleration_mps2=0.0)
        run.feed("clear", frames, speed_mps=12.0, acceleration_mps2=acceleration_mps2)
        run.feed("clear", 4, speed_mps=10.0, acceleration_mps2=0.0)
    assert run.triggers() == triggers


def test_a_second_brake_prolongs_the_incident(run):
    with run.recorder:
        for _ in range(2):
            run.feed("brake", 2)
            run.feed("clear", 18)
        run.feed("clear", 20)
    assert run.saved() == [list(range(46))]


def test_brakes_without_end_fill_one_file_after_another(run, monkeypatch):
    monkeypatch.setattr(incidents, "LONGEST_S", 4.0)
    with run.recorder:
        for _ in range(2):
            run.feed("brake", 1)
            run.feed("clear", 19)
    assert run.saved() == [list(range(33)), list(range(40))]


def test_an_incident_ends_when_the_input_does(run, monkeypatch):
    monkeypatch.setattr(incidents, "AFTER_S", 0.3)
    with run.recorder:
        run.incident(before=3, after=0)
    assert run.saved() == [[0, 1, 2, 3]]


def test_the_oldest_incidents_make_room_and_other_files_stay(tmp_path, log, monkeypatch):
    monkeypatch.setattr(incidents, "BEFORE_S", 0.5)
    (tmp_path / "notes.mcap").write_bytes(bytes(2_000_000))
    run = Run(tmp_path, log, quota_bytes=1_000_000)
    with run.recorder:
        for _ in range(4):
            run.incident()
    kept = sorted(tmp_path.glob("incident-*"))
    assert [path.name.split("-")[1] for path in kept] == ["000003", "000004"]
    assert sum(path.stat().st_size for path in kept) <= 1_000_000
    assert (tmp_path / "notes.mcap").exists()


def test_a_small_quota_keeps_the_brake_itself(tmp_path, log):
    run = Run(tmp_path, log, quota_bytes=200_000)
    with run.recorder:
        run.feed("clear", 40)
        run.feed("brake", 1)
    ((*before, last),) = run.saved()
    assert (len(before) > 3, last) == (True, 40)
    assert next(tmp_path.iterdir()).stat().st_size <= 200_000


def test_a_full_disk_loses_one_incident_and_says_so(run, log, monkeypatch):
    with run.recorder:
        with monkeypatch.context() as full:
            full.setattr(incidents, "DriveWriter", lambda _: DriveWriter("/dev/full"))
            run.incident()
        assert "space" in log.faults["incident_lost"]
        assert (run.vitals.counts["incidents_lost"], run.saved()) == (1, [])
        run.incident()
    assert (len(run.saved()), run.vitals.incident_fault) == (1, None)


def test_slow_compression_skips_frames_but_not_the_brake(run, monkeypatch):
    released, pack = threading.Event(), incidents.pack
    monkeypatch.setattr(incidents, "WAITING_FRAMES", 3)
    monkeypatch.setattr(incidents, "pack", lambda *frame: released.wait(60) and pack(*frame))
    with run.recorder:
        run.feed("clear", 20)
        run.feed("brake", 1)
        released.set()
    assert run.vitals.counts["incident_frames_skipped"] >= 16
    assert run.saved()[0][-1] == 20


def test_a_folder_that_cannot_be_made_is_an_input_error(tmp_path, log):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot save incidents"):
        Run(tmp_path / "file" / "incidents", log)
