"""`learn`, and the chainage in each command that takes its line."""

import csv
import json
import subprocess

import pytest
from playwright.sync_api import expect

from benchmarks.live_rig import RAILSIGHT
from railsight.pipeline import Line
from railsight.service.rehearsal import LEARNING_RIDE
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.files import write_drive
from railsight.simulation.scenario import Obstacle
from tests.service.viewer.conftest import browser, page  # noqa: F401

POST = Obstacle(kind="box", at_m=70, offset_m=1.15, size_m=(0.15, 0.15, 1.9))
RIDE = LEARNING_RIDE.but(obstacles=[POST], duration_s=6)
NAME = "=<b>up"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learn")
    for name, scenario in {
        "ride": RIDE,
        "short": RIDE.but(duration_s=1),
        "later": RIDE.but(duration_s=3, obstacles=[POST, Obstacle(at_m=110)]),
    }.items():
        write_drive(folder / f"{name}.mcap", simulate(scenario), settings_for(RIDE))
    learning = [*RAILSIGHT, "learn", "ride.mcap", "--out", "a.line", "--route", NAME]
    assert "Fixture 1: =<b>up at 5" in subprocess.check_output(learning, cwd=folder, text=True)
    return folder


def test_the_fixtures_are_pictured(folder, page):  # noqa: F811
    page.goto((folder / "a.line.html").as_uri())
    expect(page.locator(".fixture h2")).to_contain_text(NAME)
    assert page.locator("svg[aria-label='From the cab'] rect").count() > 30


def test_results_reports_and_tables_give_the_chainage(run, folder, monkeypatch):
    monkeypatch.chdir(folder)
    run("replay", "later.mcap", "--line", "a.line", "--out", "r.jsonl", "--report", "r.html")
    last = json.loads((folder / "r.jsonl").read_text().splitlines()[-1])
    assert (last["line"]["route"], last["line"]["chainage_m"]) == (NAME, pytest.approx(55, abs=4))
    assert "at chainage" in (folder / "r.html").read_text()
    assert "Chainage" in run("batch", "later.mcap", "--line", "a.line", "--out", "b").out
    *_, event = csv.DictReader((folder / "b/events.csv").read_text().splitlines())
    assert (event["route"], float(event["object_chainage_m"])) == (f"'{NAME}", pytest.approx(97, abs=4))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("learn short.mcap --out a.line", "longer ride"),
        ("learn --out a.line --drop 9", "no fixture 9"),
        ("learn ride.mcap --out later.mcap", "no line file"),
        ("replay later.mcap --line a.line --route down", "no route 'down'"),
    ],
)
def test_a_failure_is_exit_2_and_leaves_every_file_whole(run, folder, monkeypatch, words, cause):
    monkeypatch.chdir(folder)
    before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
    refused = run(*words.split())
    assert refused.status == 2 and cause in refused.err
    assert {path: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


def test_a_fixture_is_dropped_by_its_number(run, folder, tmp_path):
    (tmp_path / "a.line").write_bytes((folder / "a.line").read_bytes())
    assert "Nothing stood" in run("learn", "--out", "a.line", "--drop", 1).out
    assert Line.load(tmp_path / "a.line").fixture_reports() == []
