import json
from contextlib import closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import urlopen

import numpy as np
import pytest
from playwright.sync_api import expect

from railsight.pipeline import Config
from railsight.pipeline.result import Decision, MotionReport
from railsight.service.live.health.http import HttpServer
from railsight.service.viewer import player as player_module
from railsight.service.viewer.player import Player
from tests.service.viewer import staged
from tests.service.viewer.browser import PHONE, cut_off, marked, painted

LEVELS = ["blind"] + ["clear"] * 5 + ["caution"] * 3 + ["brake"] * 3


@contextmanager
def serving(levels=LEVELS, drive=None, address="127.0.0.1:0", config=None, results=None, **changes):
    pipeline = staged.pipeline()
    with closing(Player(config or Config(), drive)) as player, HttpServer(address, player.routes) as server:
        for result in results or staged.drive(*levels):
            player.add(replace(result, **changes), pipeline)
        player.finished = True
        yield server.url


@pytest.fixture(scope="module")
def url():
    with serving() as url:
        yield url


def shows(page, frame):
    expect(page.locator("body")).to_have_attribute("data-frame", str(frame))
    expect(page.locator("#level")).to_have_text(LEVELS[frame])


def test_it_plays_to_the_end_jumps_between_events_steps_and_scrubs(page, url):
    page.goto(url)
    shows(page, 11)
    expect(page.locator("#play")).to_have_text("Play")
    expect(page.locator("#next-event")).to_be_disabled()
    for button, frame in [("previous", 9), ("previous", 6), ("previous", 0), ("next", 6)]:
        page.click(f"#{button}-event")
        shows(page, frame)
    page.keyboard.press("ArrowLeft")
    shows(page, 5)
    page.locator("#scrub").click(position={"x": 2, "y": 10})
    shows(page, 0)
    page.locator("#scrub").fill("10")
    shows(page, 10)
    expect(page.locator("#time")).to_have_text("0:01.0")


def test_pause_holds_the_frame(page, url):
    page.goto(f"{url}#2")
    shows(page, 2)
    page.evaluate("() => { element('play').click(); element('play').click(); }")
    page.wait_for_timeout(400)
    assert page.get_attribute("body", "data-frame") == "2"
    page.keyboard.press("Space")
    shows(page, 11)


def test_the_page_gets_every_return_back_and_places_it_along_the_axis(page, url):
    page.goto(f"{url}#9")
    shows(page, 9)
    points = np.reshape(json.loads(page.evaluate("() => `[${dashboard.scene.picture.points}]`")), (-1, 6))
    image = staged.pipeline().view.image
    assert np.linalg.norm(points[:, :3] - image.xyz[:, image.valid].T, axis=1).max() < 0.1
    _, _, _, along, left, up = points[points[:, 0] < 100].T
    assert (along.mean(), left.mean(), up.mean()) == pytest.approx((60.0, 0.5, 0.9), abs=0.1)


def test_the_outline_is_drawn_around_the_object_s_own_pixels(page, url):
    page.goto(f"{url}#9")
    shows(page, 9)
    page.click("[data-zoom=close]")
    outline, bright = page.evaluate(
        """() => {
            const { width, height } = element("lamina");
            const { data } = element("lamina").getContext("2d").getImageData(0, 0, width, height);
            const shade = LAMINA_RAMP[dashboard.scene.picture.contrast.reduce((a, b) => Math.max(a, b))];
            const places = [];
            new Uint32Array(data.buffer).forEach((pixel, i) => pixel === shade && places.push([i % width, i / width]));
            return [dashboard.boxes.lamina.find(({ id }) => id === 7), JSON.stringify(places)];
        }"""
    )
    bright = np.array(json.loads(bright))
    corners = [outline[side] for side in ("left", "top", "right", "bottom")]
    assert [*bright.min(axis=0), *bright.max(axis=0)] == pytest.approx(corners, abs=12)  # a cell is 12 pixels wide
    assert all(painted(page, f"#{panel}", "brake") for panel in ("range", "lamina", "plan", "section"))


def test_the_cross_section_follows_the_alarm_until_another_object_is_chosen(page, url):
    page.goto(f"{url}#9")
    expect(page.locator("tr.chosen")).to_contain_text("#7 inside60.00.5 L")
    left, _, right, _ = painted(page, "#section", "brake")
    assert (left + right) / 2 < page.locator("#section").bounding_box()["width"] / 2, "left is drawn on the left"
    page.click("#tracks >> text=#9")
    expect(page.locator("tr.chosen")).to_contain_text("#930.03.0 R")
    assert painted(page, "#section", "brake") is None
    page.click("#plan", position={"x": 500, "y": 100})
    expect(page.locator("tr.chosen")).to_have_count(0)
    page.click("#follow")
    expect(page.locator("tr.chosen")).to_contain_text("#7")


def test_text_from_the_drive_stays_text_and_a_stopped_server_shows(page):
    with serving(["clear"], SimpleNamespace(path=staged.MARKUP + "\udcff", losses=[staged.MARKUP])) as url:
        page.goto(url)
        expect(page.locator("#source")).to_have_text(staged.MARKUP + "?")
        expect(page.locator("#chips")).to_contain_text(f"Damaged {staged.MARKUP}")
        assert page.locator("#smuggled, img").count() == 0
    expect(page.locator("#reason")).to_contain_text("Connection lost")


def test_with_no_room_left_alarms_and_every_tenth_frame_keep_their_picture(monkeypatch):
    monkeypatch.setattr(player_module, "MAX_PICTURE_BYTES", 0)
    with serving(["clear"] * 11 + ["caution"]) as url:
        frames = [json.load(urlopen(f"{url}/view/frames/{frame}")) for frame in range(12)]
        with pytest.raises(HTTPError, match="404"):
            urlopen(f"{url}/view/frames/12")
    assert [frame["result"]["frame"] for frame in frames if frame["picture"]] == [0, 10, 11]


def test_a_reload_keeps_the_paused_frame_and_the_keys_are_any_players(page, url):
    page.goto(f"{url}#1")
    shows(page, 1)
    page.keyboard.press("Shift+N")
    shows(page, 6)
    page.click("#previous-event")
    page.click("#next-event")
    page.evaluate("element('rate').append(new Option('', 0.001, true, true))")
    for word in ("Pause", "Play"):
        page.keyboard.press("Space")
        expect(page.locator("#play")).to_have_text(word)
    page.reload()
    shows(page, 6)
    page.click("#events >> text=brake")
    shows(page, 9)


def test_an_open_page_follows_a_restart_with_another_drive_and_envelope(page):
    with serving(drive=SimpleNamespace(path="first", losses=[])) as url:
        page.goto(f"{url}#9")
        shows(page, 9)
    narrow = Config(envelope={"height_m": (0.3, 1.9), "half_width_m": (0.9, 0.9)})
    with serving(["clear"], SimpleNamespace(path="second", losses=[]), url.removeprefix("http://"), narrow):
        expect(page.locator("#source")).to_have_text("second")
        expect(page.locator("#level")).to_have_text("clear")
        assert page.evaluate("SETTINGS.envelope.half_width_m") == [0.9, 0.9]


def test_the_nearer_intruder_keeps_its_label_and_an_assumed_stop_stretches_nothing(page):
    near, far = (replace(staged.PERSON, id=m, distance_m=m, position=(m, 0, -0.6), size=(1, 1.8, 1.4)) for m in (7, 18))
    changes = {
        "tracks": [near, far],
        "decision": Decision("brake", "intruder", 18, 7, 332, 0),
        "motion": MotionReport(-0.1),
    }
    with serving(["brake"], **changes) as url:
        page.goto(url)
        expect(page.locator("#speed")).to_have_text("0")
        assert page.evaluate("element('range').tags.map((tag) => tag.text)") == ["7 m"]
        assert page.evaluate("element('plan').tags.some((tag) => tag.text.includes('332 m, off the scale'))")
        assert page.evaluate("dashboard.extent.ahead") <= 150


def test_a_drive_that_is_blind_throughout_has_its_cause_and_remedy_at_the_top(page):
    results = [staged.result("blind", 0), staged.result("blind", 1, hint=staged.HINT, warnings=["rays_missing"])]
    with serving(results=results) as url:
        page.goto(f"{url}#0")
        said = f"The track was not watched for 100.0 % of the time. No track found. Likely cause: {staged.HINT}."
        expect(page.locator("#notices.warning")).to_have_text(said)
        page.keyboard.press("ArrowRight")
        expect(page.locator("#notices")).to_have_text(f"{said} Dead rings or lost packets shorten the view.")
        assert page.locator("#notices").bounding_box()["y"] < page.locator("main").bounding_box()["y"]


def test_the_clear_distance_low_down_stands_beside_the_other_and_is_a_dash_where_a_result_lacks_it(page):
    lacking = staged.result("clear", 1)
    decision = replace(lacking.decision, clear_low_m=64.0)
    with serving(results=[staged.result("clear", 0, decision=decision), lacking]) as url:
        page.goto(f"{url}#0")
        expect(page.locator("#clear, #clear-low")).to_have_text(["137", "64"])
        page.keyboard.press("ArrowRight")
        expect(page.locator("#clear, #clear-low")).to_have_text(["137", "–"])
        assert page.locator("#timeline path.low").count() == 1


def test_the_timeline_runs_in_time_and_shows_a_gap(page):
    with serving(results=[staged.result("clear", frame) for frame in [*range(10), *range(15, 25)]]) as url:
        page.goto(f"{url}#0")
        expect(page.locator("#events")).to_have_text("0:01.0 blind")
        assert marked(page, "#timeline .lane .blind") == [[0.4, 0.6]]
        for step, time in [(12, "0:01.5"), (20, "0:02.0"), (9, "0:00.9")]:
            page.locator("#scrub").fill(str(step))
            expect(page.locator("#time")).to_have_text(time)


@pytest.mark.parametrize("size", [(1280, 720), (1120, 720), (1024, 768), (768, 1024), tuple(PHONE.values())])
def test_nothing_is_cut(page, url, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.goto(f"{url}#9")
    shows(page, 9)
    assert cut_off(page, "html, .status dl, .verdict, h2") == []
    assert size[0] == PHONE["width"] or cut_off(page, ".scroll") == []
