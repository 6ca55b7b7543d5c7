from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pypdfium2
import pytest
from playwright.sync_api import expect

from railsight.pipeline import Config, InputError
from railsight.pipeline.result import Decision, LineReport, MotionReport
from railsight.service.viewer.export import Export
from railsight.service.viewer.report import MAX_BLIND_PICTURES, Report
from tests.service.viewer import staged
from tests.service.viewer.browser import PHONE, cut_off, marked, painted


def write(output, results, then=None):
    cloud, pipeline = staged.cloud(), staged.pipeline()
    with output:
        for result in results:
            output.add(cloud, result, pipeline)
        if then:
            raise then


def test_the_report_charts_the_drive_and_pictures_each_event(page, tmp_path):
    results = staged.drive("blind", *["clear"] * 5, "caution", "caution", "brake", "brake")
    results[6] = staged.result("caution", 6, reason=staged.MARKUP)
    drive = SimpleNamespace(path=staged.MARKUP, losses=[staged.MARKUP])
    write(Report(tmp_path / "r.html", Config(), drive, start_s=60), results)
    assert [path.name for path in tmp_path.iterdir()] == ["r.html"]
    page.goto((tmp_path / "r.html").as_uri())
    page.wait_for_selector("body[data-drawn]")

    expect(page.locator(".badge")).to_have_text(["blind", "caution", "brake"])
    expect(page.locator("[data-frame='8'] h2")).to_contain_text("Intruder at 60.0 m1:00.8 to 1:00.9")
    assert page.locator(".event img").count() == 9
    expect(page.locator("[data-frame='8'] figcaption")).to_contain_text("The brake begins · Best seen at 1:00.8")
    assert all(painted(page, f"[data-frame='8'] img >> nth={panel}", "brake") for panel in range(3))
    lanes = [marked(page, f".lane .{level}") for level in ("blind", "clear", "caution", "brake")]
    assert lanes == [[[0, 0.1]], [[0.1, 0.6]], [[0.6, 0.8]], [[0.8, 1]]]
    assert page.get_attribute("path.speed", "d").startswith("M10.0,"), "an unknown speed is a gap, not zero"
    expect(page.locator(".warning")).to_contain_text(["This is an excerpt, from 1:00.0 to 1:00.9", staged.MARKUP])
    assert page.locator("#smuggled, img:not([src^=data])").count() == 0


def test_a_flickering_sensor_lists_every_spell_but_pictures_few(tmp_path):
    write(Report(tmp_path / "r.html", Config()), staged.drive(*["blind", "clear"] * (MAX_BLIND_PICTURES + 3), "brake"))
    page = (tmp_path / "r.html").read_text()
    assert page.count('class="event"') == MAX_BLIND_PICTURES + 4
    assert page.count("<figure>") == MAX_BLIND_PICTURES + 1


def test_an_interrupted_replay_keeps_its_report_and_says_so(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(Report(tmp_path / "r.html", Config()), staged.drive("clear"), then=KeyboardInterrupt())
    assert "cut short" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize("output", [Report, Export])
def test_a_run_that_fails_to_start_leaves_the_old_file(output, tmp_path):
    (tmp_path / "old").write_text("precious")
    with pytest.raises(InputError, match="no frames"):
        write(output(tmp_path / "old", Config()), [], then=InputError("no frames"))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "precious"}


@pytest.mark.parametrize("output", [Report, Export])
@pytest.mark.parametrize("name", ["missing/file", "."])
def test_a_bad_place_is_refused_before_the_first_frame(output, name, tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        output(tmp_path / name, Config()).__enter__()


def opened(page, path, results):
    write(Report(path, Config()), results)
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]")


def test_an_event_says_why_and_pictures_its_object_first_and_best(page, tmp_path):
    sightings = [("clear", 90, 5), ("brake", 60, 32), ("brake", 40, 80), *[("brake", 0.1, 0)] * 6]
    results = [
        staged.result(level, frame, tracks=[replace(staged.PERSON, distance_m=m, returns=returns, depth_m=0.7)])
        for frame, (level, m, returns) in enumerate(sightings)
    ]
    opened(page, tmp_path / "r.html", results)
    expect(page.locator(".event h2")).to_contain_text("nearest 40.0 m")
    expect(page.locator(".event li")).to_have_text(
        [
            "Object #7, 0.5 m left of the centre, 0.6 m wide and 1.8 m high, 0.70 m inside the envelope",
            "Doing 54 km/h (measured), stopping distance 129 m",
            "Then at 0.7 s: Intruder: #7 at 0.1 m, only remembered",
        ]
    )
    expect(page.locator("figcaption")).to_contain_text(["First seen", "The brake begins", "#7 at 40.0 m, 80 returns"])
    expect(page.locator("#deployed")).to_contain_text(Config().digest)


def test_a_speed_that_was_never_found_is_not_zero_and_its_stopping_distance_is_off_the_scale(page, tmp_path):
    assumed = Decision("brake", "intruder", 7, 20, 332, 0)
    opened(
        page,
        tmp_path / "r.html",
        [staged.result("brake", k, decision=assumed, motion=MotionReport()) for k in range(9)],
    )
    expect(page.locator(".status")).to_contain_text("Distance measuredNot known")
    expect(page.locator(".event ul")).to_contain_text("is assumed")
    expect(page.locator(".chart p")).to_contain_text(["off the scale, up to 332 m", "The speed was never found"])


def test_seconds_that_were_cut_out_are_a_gap_on_the_time_axis_and_count_as_not_watched(page, tmp_path):
    opened(page, tmp_path / "r.html", [staged.result("clear", frame) for frame in [*range(20), *range(50, 100)]])
    assert marked(page, ".lane .clear") == [[0, 0.2], [0.5, 1]]
    assert marked(page, ".lane .blind") == [[0.2, 0.5]] == marked(page, "[data-unit=m] .gap")
    expect(page.locator(".status")).to_contain_text("Not watched30.0 % of the time")
    expect(page.locator(".event h2")).to_contain_text("No frames from the sensor0:02.0 to 0:05.0")
    expect(page.locator(".report")).to_contain_text("No caution and no brake while the track was watched.")


def test_a_sensor_that_is_covered_during_a_held_brake_shows_as_both(page, tmp_path):
    results = staged.drive(*["brake"] * 10)
    results[4:7] = map(staged.held_brake, range(4, 7))
    opened(page, tmp_path / "r.html", results)
    assert (marked(page, ".lane .brake"), marked(page, ".lane .blind")) == ([[0, 1]], [[0.4, 0.7]])
    expect(page.locator(".event h2")).to_contain_text(["brakeIntruder", "blindThe sensor's window is covered"])
    expect(page.locator(".status")).to_contain_text("Not watched30.0 %")


def test_a_drive_that_is_blind_throughout_has_its_cause_remedy_and_warnings_at_the_top(page, tmp_path):
    results = [staged.result("blind", frame, hint=staged.HINT, warnings=["no_time"]) for frame in range(5)]
    opened(page, tmp_path / "r.html", results)
    expect(page.locator(".warning")).to_contain_text(["100.0 % of the time. No track found.", staged.HINT])
    expect(page.locator(".warning").last).to_be_in_viewport()
    expect(page.get_by_text("No steady clock")).to_be_in_viewport()
    assert "No caution" not in page.inner_text("body")


def test_each_cause_of_one_brake_has_its_own_distance_and_chainage_though_the_place_is_found_late(page, tmp_path):
    def braking(frame, track_id, place):
        tracks = [replace(one, distance_m=one.distance_m - 1.5 * frame) for one in (staged.POST, staged.PERSON)]
        line = LineReport("up", 1000 + 1.5 * frame, 0.1) if place else None
        decision = Decision("brake", "intruder", track_id, 20, 129.4, 0)
        return staged.result("brake", frame, decision=decision, tracks=tracks, line=line)

    opened(page, tmp_path / "r.html", [braking(0, 7, False), braking(1, 9, False), braking(2, 9, True)])
    expect(page.locator(".episode h2")).to_contain_text(["Intruder at 60.0 m", "Intruder at 28.5 m"])
    person, post = page.locator(".event li:first-child").all_inner_texts()
    assert "#7" in person and "chainage" not in person
    assert "#9" in post and post.endswith("at chainage 1,030 m of up")


def test_the_caution_and_the_brake_for_one_person_are_one_episode(page, tmp_path):
    opened(page, tmp_path / "r.html", staged.drive("caution", "clear", "caution", "brake", "caution", "brake"))
    expect(page.locator(".episode")).to_have_count(1)
    expect(page.locator(".badge")).to_have_text(["caution", "brake"])
    expect(page.locator(".status")).to_contain_text("Brakes1 Cautions only0")


def test_an_event_tells_of_a_crossing_object_the_gradient_and_brakes_that_cannot_hold_it(page, tmp_path):
    result = staged.result(
        "caution",
        decision=Decision("caution", "crossing", 7, 60, None, 0),
        motion=MotionReport(15.0, acceleration_mps2=-0.8, gradient_percent=-4.0, gradient_source="imu"),
        tracks=[replace(staged.PERSON, sideways_mps=-1.4)],
    )
    opened(page, tmp_path / "r.html", [result])
    expect(page.locator(".event h2")).to_contain_text("Object crossing ahead at 60.0 m")
    train = "braking at 0.8 m/s², 4.0 % downhill (from the IMU), the brakes cannot hold the gradient"
    expect(page.locator(".event li")).to_contain_text(["moving right at 1.4 m/s", train])
    expect(page.locator(".chart p")).to_contain_text("off the scale, because the brakes cannot hold the gradient")


def eventful():
    return staged.drive("blind", *["clear"] * 5, "caution", "brake") + [staged.held_brake(frame) for frame in (20, 21)]


def test_the_report_reads_on_a_phone(page, tmp_path):
    page.set_viewport_size(PHONE)
    opened(page, tmp_path / "r.html", eventful())
    assert cut_off(page, "html, h2, dl, dd, li, pre, img, .chart span:visible") == []
    assert min(page.locator("img").evaluate_all("all => all.map((image) => image.width)")) > 300


def test_the_printed_report_is_white_readable_and_complete(page, tmp_path):
    opened(page, tmp_path / "r.html", eventful())
    sheets = list(pypdfium2.PdfDocument(page.pdf(format="A4")))
    texts = [sheet.get_textpage() for sheet in sheets]
    printed = " ".join(text.get_text_range() for text in texts)
    for words in ("not watched", "stopping distance", "Distance run", "window is covered", "gauge_m", Config().digest):
        assert words in printed
    assert all(np.mean(sheet.render(0.5, grayscale=True).to_numpy() < 100) < 0.05 for sheet in sheets)
    _, bottom, _, top = texts[0].get_charbox(texts[0].search("0 km/h").get_next()[0], loose=True)
    assert top - bottom >= 8, "the chart's labels, in points"


@pytest.mark.parametrize("output", [Report, Export])
@pytest.mark.parametrize("end", [KeyboardInterrupt, SystemExit])
def test_an_interrupted_run_does_not_replace_a_whole_file_and_leaves_no_draft(output, end, tmp_path):
    (tmp_path / "old").write_text("whole")
    with pytest.raises(end):
        write(output(tmp_path / "old", Config()), staged.drive("clear"), then=end())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "whole"}
