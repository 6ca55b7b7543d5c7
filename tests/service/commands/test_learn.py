"""`learn`, and the chainage in each command that takes its line."""

import csv
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmarks.live_rig import RAILSIGHT
from railsight.pipeline import Line, learning
from railsight.simulation.drive import settings_for, simulate
from railsight.simulation.files import write_drive
from railsight.simulation.scenario import Obstacle, Scenario, Sensor, Stretch
from tests.service.viewer.conftest import browser, page  # noqa: F401

POST = Obstacle(kind="box", at_m=70, offset_m=1.15, size_m=(0.15, 0.15, 1.9))
RIDE = Scenario(
    duration_s=6,
    start_m=10,
    speeds=[(0, 20)],
    sensor=Sensor(model="small"),
    line=[Stretch(length_m=30), Stretch(shape="box", length_m=20), Stretch(shape="horseshoe")],
    obstacles=[POST],
)
VERSION_1 = Path(__file__).parents[2] / "stored/v1/north.line"
NARROW = {"height_m": (0.05, 3.0), "half_width_m": (1.2, 1.2)}
NAME = "=<b>up"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learn")
    for name, scenario in {
        "ride": RIDE,
        "short": RIDE.but(duration_s=1),
        "other": RIDE.but(seed=1, line=[Stretch(shape="box", cabinets=0.05)], obstacles=[], duration_s=4),
        "later": RIDE.but(duration_s=3, obstacles=[POST, Obstacle(at_m=110)]),
    }.items():
        write_drive(folder / f"{name}.mcap", simulate(scenario), settings_for(RIDE))
    command = [*RAILSIGHT, "learn", "ride.mcap", "--out", "a.line", "--route", NAME, "--approve", "all"]
    assert "Fixture 1: =<b>up at 5" in subprocess.check_output(command, cwd=folder, text=True)
    return folder


def test_the_fixtures_are_pictured(folder, page):  # noqa: F811
    page.goto((folder / "a.line.html").as_uri())
    expect(page.locator(".fixture h2")).to_contain_text(NAME)
    assert page.get_attribute("svg[aria-label='From the cab'] .own", "d").count("M") > 30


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
        ("learn --out a.line --approve 1,9", "no fixture 9"),
        ("learn --out a.line --approve post", "takes the numbers of fixtures"),
        ("learn --out a.line --approve 1 --drop 1-2", "fixture 1 is given to both"),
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


def test_a_version_1_file_opens_whole_and_its_fixture_waits_for_approval(run, folder, tmp_path):
    def intruders_m():
        run("replay", folder / "later.mcap", "--line", "north.line", "--out", "r.jsonl")
        last = json.loads((tmp_path / "r.jsonl").read_text().splitlines()[-2])
        return [last["line"]["chainage_m"] + track["distance_m"] for track in last["tracks"] if track["intrudes"]]

    line = Line.load(shutil.copy(VERSION_1, tmp_path))
    assert [(route.name, len(route.metres)) for route in line.routes] == [("main", 116)]
    assert [fixture[:3] for fixture in line.fixture_reports()] == [(1, "main", 57.875)]
    assert line.has_unapproved_fixtures and intruders_m() == pytest.approx([57.5, 97.5], abs=1)
    assert "still alarming: 1 of 1" in run("learn", "--out", "north.line").out
    assert "still alarming" not in run("learn", "--out", "north.line", "--approve", 1).out
    assert not Line.load("north.line").has_unapproved_fixtures and intruders_m() == pytest.approx([97.5], abs=1)


def test_a_route_that_another_run_adds_meanwhile_is_kept_and_so_is_the_mode(run, folder, tmp_path, monkeypatch):
    def survey_while_another_run_ends(*arguments):
        monkeypatch.setattr(learning, "survey", survey)
        run("learn", folder / "ride.mcap", "--out", "north.line", "--route", "depot")
        return survey(*arguments)

    survey, path = learning.survey, Path(shutil.copy(VERSION_1, tmp_path))
    path.chmod(0o600)
    monkeypatch.setattr(learning, "survey", survey_while_another_run_ends)
    run("learn", folder / "other.mcap", "--out", "north.line", "--route", "siding")
    assert [route.name for route in Line.load(path).routes] == ["main", "depot", "siding"]
    assert path.stat().st_mode & 0o777 == 0o600


def test_the_page_keeps_the_envelope_that_the_line_was_learned_with(run, folder, tmp_path):
    (tmp_path / "tram.toml").write_text(settings_for(RIDE).but(envelope=NARROW).to_toml())
    run("learn", folder / "ride.mcap", "--config", "tram.toml", "--out", "a.line")
    outlines = re.findall("<polygon.*?>", (tmp_path / "a.line.html").read_text())
    run("learn", "--out", "a.line")
    assert Line.load("a.line").envelope.half_width_m == NARROW["half_width_m"]
    assert outlines and re.findall("<polygon.*?>", (tmp_path / "a.line.html").read_text()) == outlines
