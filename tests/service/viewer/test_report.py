from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from railsight.pipeline import Config, InputError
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
