from dataclasses import replace
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from railsight.pipeline import Config, InputError
from railsight.pipeline.result import Decision, MotionReport
from railsight.service.viewer.export import Export
from railsight.service.viewer.report import MAX_BLIND_PICTURES, Report
from tests.service.viewer import staged
from tests.service.viewer.browser import painted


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
    expect(page.locator("#frame-8 h2")).to_contain_text("Intruder at 60.0 m1:00.8 to 1:00.9")
    assert page.locator(".event img").count() == 9
    expect(page.locator("#frame-8 figcaption")).to_contain_text("The brake begins · Best seen at 1:00.8")
    assert all(painted(page, f"#frame-8 img >> nth={panel}", "brake") for panel in range(3))
    blind, caution, brake = (painted(page, "#profile", level) for level in ("blind", "caution", "brake"))
    shares = [(box[0] - blind[0]) / (brake[2] - blind[0]) for box in (caution, brake)]
    assert shares == pytest.approx([0.6, 0.8], abs=0.01)
    assert painted(page, "#profile", "speed")[0] > blind[2] - 5, "an unknown speed is a gap, not zero"
    expect(page.locator(".warning")).to_contain_text(staged.MARKUP)
    assert page.locator("#smuggled, img:not([src^=data])").count() == 0


def test_a_flickering_sensor_lists_every_spell_but_pictures_few(tmp_path):
    write(Report(tmp_path / "r.html", Config()), staged.drive(*["blind", "clear"] * (MAX_BLIND_PICTURES + 3), "brake"))
    page = (tmp_path / "r.html").read_text()
    assert page.count('class="panel event"') == MAX_BLIND_PICTURES + 4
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
    results.append(staged.result("brake", 9, decision=Decision("brake", "intruder", 9, 30, 129.4, 0)))
    opened(page, tmp_path / "r.html", results)
    expect(page.locator(".event h2")).to_contain_text("nearest 30.0 m")
    expect(page.locator(".event li")).to_have_text(
        [
            "Object #7, 0.5 m left of the centre, 0.6 m wide and 1.8 m high, 0.70 m inside the envelope",
            "Doing 54 km/h (measured), stopping distance 129 m",
            "Then at 0.7 s: Intruder: #7 at 0.1 m, only remembered",
            "Then at 0.9 s: Intruder: #9 at 30.0 m",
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
    assert painted(page, "#profile", "muted")[1] < 50


def test_turning_a_tablet_draws_the_pictures_again(page, tmp_path):
    opened(page, tmp_path / "r.html", staged.drive("brake"))
    page.set_viewport_size({"width": 768, "height": 1024})
    page.wait_for_function(
        "() => [...document.images].filter((i) => i.width > 700 && i.naturalWidth === i.width).length === 3"
    )


@pytest.mark.parametrize("output", [Report, Export])
@pytest.mark.parametrize("end", [KeyboardInterrupt, SystemExit])
def test_an_interrupted_run_does_not_replace_a_whole_file_and_leaves_no_draft(output, end, tmp_path):
    (tmp_path / "old").write_text("whole")
    with pytest.raises(end):
        write(output(tmp_path / "old", Config()), staged.drive("clear"), then=end())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "whole"}
