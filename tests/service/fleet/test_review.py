import csv
import json
import math
import shutil
import tomllib
from dataclasses import replace
from itertools import count

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from railsight.pipeline import Config, InputError
from railsight.pipeline.result import LineReport, MotionReport
from railsight.service.cli import app
from railsight.service.fleet import review_page
from railsight.service.fleet.batch import write_review
from railsight.service.fleet.folder import BatchFolder
from railsight.service.fleet.inputs import sort_inputs
from railsight.service.fleet.job import Outcome, Replayed
from railsight.service.fleet.logbook import Logbook
from railsight.service.journal import FIRST_LINE, Note, Run, encode
from railsight.service.journal_rows import picture_of, row_of, spell_of
from railsight.simulation.known_objects import load_known_objects
from railsight.simulation.scoring import Scorer
from railsight.simulation.verdicts import load_verdicts, true_in
from tests.service.viewer import staged
from tests.service.viewer.browser import PHONE, cut_off, painted

AT = 1_780_000_000.0
RUN = Run(AT, "run-1", "1.0", "tcp://127.0.0.1:5555", Config().to_toml(), "digest", None)
PIPELINE = staged.pipeline()
EMPTY_GZIP = bytes.fromhex("1f8b080000000000020303000000000000000000")
CLEAR = ["clear"] * 110  # long enough to end an alarm


def ride(levels, first_frame=0, route="north"):
    """At 15 m/s, from chainage 0 of the route."""
    lines = (route and LineReport(route, 1.5 * k, 0.1) for k in count())
    return [staged.result(level, first_frame + k, line=next(lines)) for k, level in enumerate(levels)]


def journal(path, results, run=RUN, notes=(), clock_set_s=0.0):
    records = [FIRST_LINE, encode(run)]
    for k, result in enumerate(results):
        at = AT + result.frame / 10 + clock_set_s * (k > len(results) / 2)
        records.append(encode(spell_of([row_of(result.to_dict(), at, 0.1)])))
        if result.decision.level == "brake" and results[k - 1].decision.level != "brake":
            image = PIPELINE.view.image
            records.append(encode(picture_of(result.to_dict(), at, image.xyz[:, image.valid].T)))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join([*records, *map(encode, notes)]))
    return path


def batch(tmp_path, *options, status=0):
    run = CliRunner().invoke(app, ["batch", str(tmp_path / "week"), "--out", str(tmp_path / "out"), *map(str, options)])
    assert run.exit_code == status, run.exception
    return json.loads((tmp_path / "out/review.json").read_text())


def replayed(folder, drive, results, incident=None):
    logbook, outcome = Logbook(RUN), Outcome(str(drive), "ok", incident=incident)
    for result in results:
        logbook.add(result.to_dict(), PIPELINE.view)
    folder.keep(outcome, Replayed(EMPTY_GZIP, logbook.content()))
    return outcome


def mark(path, *verdicts):
    text = path.read_text()
    for verdict in verdicts:
        text = text.replace('verdict = ""', f"verdict = {verdict}", 1)
    path.write_text(text)


@pytest.fixture
def week(tmp_path):
    """Two passes with a brake at one place, and one with a caution somewhere else. 30 s of it are blind."""
    passes = [["caution", "brake", "brake", *CLEAR]] * 2 + [[*CLEAR, "caution", "clear", "caution", *["blind"] * 300]]
    for k, levels in enumerate(passes):
        journal(tmp_path / f"week/journal/journal-{k}.journal", ride(levels, 113 * k, staged.MARKUP))
    return tmp_path / "out/verdicts.toml"


def test_the_figures_of_a_week(tmp_path, week):
    figures = batch(tmp_path)
    km = 339 * 1.5 / 1000
    assert figures["watched_km"] == pytest.approx(km)
    assert figures["blind_share"] == pytest.approx(300 / 639)
    assert figures["blind_s"] == {"no_track": pytest.approx(30)}
    assert (figures["brake"]["alarms"], figures["caution"]["alarms"]) == (2, 1)
    assert figures["brake"]["per_100_km"] == pytest.approx(200 / km)
    assert figures["brake"]["false_per_100_km_at_most"] == pytest.approx(629.58 / km, rel=1e-4)  # Poisson, for two


def test_verdicts_carry_over_and_only_true_ones_lower_the_bound(tmp_path, week):
    batch(tmp_path)
    mark(week, "true", '" True "', '"unsure"')
    week.write_text(week.read_text() + "# checked on Monday\n", encoding="utf-16")
    journal(tmp_path / "week/journal/journal-3.journal", ride(["brake"], 1000))
    figures = batch(tmp_path)
    assert [figures["brake"][name] for name in ("true", "unmarked")] + [figures["caution"]["unsure"]] == [2, 1, 1]
    assert figures["brake"]["false_per_100_km_at_most"] == pytest.approx(474.39 / figures["watched_km"], rel=1e-4)
    assert "# checked on Monday" in week.read_text()
    assert [verdict.verdict for verdict in load_verdicts(week)] == ["true", "true", "unsure", ""]


def test_a_verdict_that_matches_no_alarm_is_listed_and_kept(tmp_path, week):
    batch(tmp_path)
    mark(week, '"false"')
    (tmp_path / "week/journal/journal-0.journal").unlink()
    (unmatched,) = batch(tmp_path)["unmatched_verdicts"]
    assert unmatched.startswith("false, at run run-1; brake: Intruder at 60 m")
    assert load_verdicts(week)[0].verdict == "false"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[alarm]]\nverdict = "maybe"\nrun_id = "a"', "number 1, verdict"),
        ('[[alarm]]\nverdict = "true"', "neither a drive nor a run_id"),
        ("[track]\ngauge_m = 1.0", "only \\[\\[alarm"),
        ("verdict = yes", "not valid TOML"),
    ],
)
def test_bad_verdicts_are_refused_and_left_as_they_are(tmp_path, week, text, cause):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        CliRunner().invoke(
            app,
            ["batch", str(tmp_path / "week"), "--out", str(tmp_path), "--verdicts", str(path)],
            catch_exceptions=False,
        )
    assert path.read_text() == text


def test_a_torn_or_foreign_journal_is_named_and_costs_only_itself(tmp_path, week):
    whole_km = batch(tmp_path)["watched_km"]
    torn = tmp_path / "week/journal/journal-0.journal"
    torn.write_bytes(torn.read_bytes()[:-10])
    torn.with_name("other.journal").write_text("Dear diary")
    figures = batch(tmp_path, status=3)
    assert figures["watched_km"] == pytest.approx(whole_km - 0.0015)
    assert ["torn" in figures["damage"][0], "not a journal" in figures["damage"][1]] == [True, True]


def test_a_clock_that_is_set_changes_no_figure_and_is_named(tmp_path):
    notes = [Note(AT, "clock_set", {"by_s": -1e9}), Note(AT, "results_lost", {"results": 40})]
    journal(tmp_path / "week/a.journal", ride(["brake"] * 20), notes=notes, clock_set_s=-1e9)
    figures = batch(tmp_path)
    assert (figures["hours"] * 3600, figures["brake"]["alarms"]) == (pytest.approx(2), 1)
    page = (tmp_path / "out/review.html").read_text()
    assert ["clock was set" in page, "40 results were not written" in page] == [True, True]


def test_copies_of_a_journal_count_once_and_incidents_are_drives_of_their_own(tmp_path):
    grown = journal(tmp_path / "friday/journal-1.journal", ride(["clear"] * 400))
    journal(tmp_path / "monday/journal-1.journal", ride(["clear"] * 300))
    shutil.copy(grown, tmp_path / "friday/journal-1 (copy).journal")
    incidents = [tmp_path / f"monday/incident-00000{k}-20260101T000000Z.mcap" for k in (1, 2)]
    for incident in incidents:
        incident.touch()
    (journals, drives) = sort_inputs([tmp_path, tmp_path / "bag"])
    assert ([path.stat().st_size for path in journals], drives) == (
        [grown.stat().st_size],
        [*incidents, tmp_path / "bag"],
    )


def test_an_incident_joins_its_journals_alarm_and_adds_nothing_to_the_rates(tmp_path):
    results = ride([*CLEAR, "brake", "brake", *CLEAR])
    pressed = Note(AT + 20, "incident", {"trigger": "button"})
    path, folder = journal(tmp_path / "a.journal", results, notes=[pressed]), BatchFolder(tmp_path / "out")
    about = {"trigger": "button", "run_id": RUN.run_id, "at": pressed.at + 3}
    outcomes = [
        replayed(folder, tmp_path / "incident-1.mcap", results[100:], about),
        replayed(folder, tmp_path / "incident-2.mcap", results[100:], about | {"trigger": "brake", "run_id": "other"}),
    ]
    figures = write_review([path], outcomes, folder, verdicts := tmp_path / "verdicts.toml")
    assert (figures["brake"]["alarms"], figures["watched_km"]) == (1, pytest.approx(0.333))
    assert [miss.endswith("incident-1.mcap") for miss in figures["possible_misses"]] == [True]
    mark(verdicts, "true", "false")
    (real,) = true_in(load_verdicts(verdicts), str(tmp_path / "incident-1.mcap"))
    assert (real.run_id, real.from_s, real.to_s, real.nearest_m) == (RUN.run_id, 1.0, 1.1, 60)
    assert not true_in(load_verdicts(verdicts), str(tmp_path / "incident-2.mcap"))


def test_a_drives_verdict_follows_its_alarm_when_the_settings_change_or_the_drive_moves(tmp_path):
    folder, verdicts = BatchFolder(tmp_path / "out"), tmp_path / "verdicts.toml"

    def review(drive, late_frames, first_frame=0):
        levels = ["clear"] * late_frames + ["brake"] * 3 + CLEAR + ["brake"]
        outcome = replayed(folder, tmp_path / drive, ride(levels, first_frame))
        return [write_review([], [outcome], folder, verdicts)["brake"][name] for name in ("true", "false", "unmarked")]

    assert review("a/bag", 0) == [0, 0, 2]
    mark(verdicts, "true", "false")
    assert review("a/bag", 6) == review("moved/bag", 0) == [1, 1, 0]
    assert review("next week/bag", 0, first_frame=9000) == [0, 0, 2]


def test_only_true_verdicts_excuse_a_brake_in_evaluate(tmp_path):
    folder, drive, results = BatchFolder(tmp_path / "out"), tmp_path / "bag", ride(["brake", "brake", *CLEAR, "brake"])
    write_review([], [replayed(folder, drive, results)], folder, verdicts := tmp_path / "verdicts.toml")
    mark(verdicts, "true", '"unsure"')
    known = load_known_objects(verdicts, [str(drive), "elsewhere/bag"])
    scorer = Scorer("bag", Config().braking, known[str(drive)])
    for result in results:
        scorer.add(result, None)
    assert (scorer.finish().true_alarms, scorer.finish().faults["false_alarm"]) == ([0, 1], [112])
    assert known["elsewhere/bag"] == []


def test_a_gap_in_a_drive_is_not_watched_and_no_speed_is_no_distance(tmp_path):
    folder, results = BatchFolder(tmp_path), ride(["clear"] * 100, route=None)
    results = [replace(result, motion=MotionReport()) for result in results[:10] + results[60:]]
    figures = write_review([], [replayed(folder, tmp_path / "a", results)], folder, tmp_path / "verdicts.toml")
    assert (figures["blind_s"], figures["watched_km"]) == ({"no_input": pytest.approx(5)}, 0)
    assert figures["brake"]["false_per_100_km_at_most"] is None


def test_a_routes_name_is_no_formula(tmp_path):
    journal(tmp_path / "week/a.journal", ride(["brake"], route="=cmd()"))
    batch(tmp_path)
    (row,) = csv.DictReader((tmp_path / "out/alarms.csv").read_text().splitlines())
    assert (row["route"], math.isclose(float(row["chainage_m"]), 60)) == ("'=cmd()", True)


def test_of_too_many_alarms_the_page_shows_those_that_wait_for_a_verdict(tmp_path, week, monkeypatch):
    monkeypatch.setattr(review_page, "MOST_ALARMS", 2)
    batch(tmp_path)
    mark(week, "false", "false")
    assert batch(tmp_path)["brake"]["false"] == 2
    assert [verdict.what.partition(":")[0] for verdict in load_verdicts(week)] == ["brake", "brake", "caution"]


def opened(page, tmp_path):
    page.goto((tmp_path / "out/review.html").as_uri())
    page.wait_for_selector("body[data-drawn]")


def test_the_page_shows_the_recurring_place_with_its_picture_and_fits_a_phone(page, tmp_path, week):
    batch(tmp_path)
    page.set_viewport_size(PHONE)
    opened(page, tmp_path)
    expect(page.locator(".place h2")).to_have_text(
        [f"60 m along {staged.MARKUP}2 alarms · 2 of them brakes · 2 not marked"]
    )
    assert all(painted(page, f'.place img[alt="{alt}"]', "brake") for alt in ("Cross-section", "From the side"))
    expect(page.locator("#blind td")).to_have_text(["No track found", "0.5", "47.0"])
    assert page.locator("#smuggled").count() == 0
    assert not cut_off(page, "h2, td, th, fieldset, dl, p")


def test_marks_survive_a_reload_and_are_saved_for_the_next_run(page, tmp_path, week):
    batch(tmp_path)
    week.write_text(week.read_text() + '\n[[alarm]]\nverdict = "true"\nrun_id = "last week"\nat = 5\n')
    batch(tmp_path)
    opened(page, tmp_path)
    note = 'a "worker" \\ with\x7f a lamp, ü'
    page.locator("#alarm-1").get_by_label("true").check()
    page.locator("#alarm-1").get_by_label("Note").fill(note)
    page.locator("#alarm-3").get_by_label("false").check()
    page.on("dialog", lambda leaving: leaving.accept())
    page.reload()
    expect(page.locator("#progress")).to_have_text("2 of 3 are marked, and not yet saved")
    with page.expect_download() as download:
        page.get_by_text("Save the verdicts", exact=True).click()
    download.value.save_as(week)
    assert [entry["verdict"] for entry in tomllib.loads(week.read_text())["alarm"]] == ["true", "", "false", "true"]
    figures = batch(tmp_path)
    assert (figures["brake"]["true"], figures["caution"]["false"], len(figures["unmatched_verdicts"])) == (1, 1, 1)
    opened(page, tmp_path)
    expect(page.locator("#alarm-1").get_by_label("Note")).to_have_value(note)
    expect(page.locator("#progress")).to_have_text("2 of 3 are marked")


def test_running_where_the_brakes_cannot_hold_the_gradient_counts_as_too_fast(tmp_path):
    results = [
        replace(result, decision=replace(result.decision, clear_m=150.0, stopping_m=stopping_m))
        for result, stopping_m in zip(ride(["clear"] * 4), [100.0, 100.0, 200.0, None], strict=True)
    ]
    journal(tmp_path / "week/journal-1.journal", results)
    assert batch(tmp_path)["outrun_share"] == pytest.approx(0.5)
