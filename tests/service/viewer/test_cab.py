"""The driver's page, and the example client that has the same logic."""

import base64
import importlib.util
import io
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from railsight.pipeline import Config
from railsight.pipeline.result import MotionReport
from railsight.service.viewer.live import LiveView
from railsight.service.wording import REASONS
from tests.service.viewer import staged
from tests.service.viewer.browser import cut_off
from tests.service.viewer.feeding import frame_loop, record_levels, serving

LONG_S = 60  # so that a busy machine does not make a result run out
SCREEN = {"width": 800, "height": 480}  # seven inches
MM_A_PIXEL = 0.19
LISTEN = """window.notes = [];
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (at) {
        notes.push(this.frequency.value);
        start.call(this, at);
    }"""


@pytest.fixture
def cab(live, page):
    page.set_viewport_size(SCREEN)
    page.add_init_script(LISTEN)
    with serving(live) as server:
        page.goto(f"{server.url}/cab")
        yield page


def reads(cab, *texts):
    expect(cab.locator("#level, #reason, #distance, #safe-speed")).to_have_text(list(texts))


def tell(cab, live, result, valid_for_s=LONG_S):
    """Returns once the page has that result."""
    with frame_loop(live, replace(result, sensor=(mark := uuid.uuid4().hex)), valid_for_s):
        cab.wait_for_function("mark => shown?.sensor === mark", arg=mark)
    cab.evaluate("show()")


def grey(picture):
    return np.asarray(Image.open(io.BytesIO(picture)).convert("L"), float)


def test_it_gives_the_level_the_distance_and_the_speed_to_keep_under(cab, live):
    reads(cab, "no data", "The track is not being watched", "–", "–")
    tell(cab, live, staged.result("clear", motion=MotionReport(9.0)))
    reads(cab, "clear", "", "137", "36")
    tell(cab, live, staged.result("clear", warnings=["poor_visibility"]))
    reads(cab, "clear", "Too fast to stop within sight", "137", "36")
    expect(cab.locator("#warnings")).to_contain_text("Fog")
    tell(cab, live, staged.result("caution", reason="crossing", tracks=[replace(staged.PERSON, distance_m=80.9)]))
    reads(cab, "caution", "Object crossing ahead", "80", "36")
    tell(cab, live, staged.result("blind", reason=staged.MARKUP))
    reads(cab, "blind", staged.MARKUP, "–", "–")


def test_a_clear_goes_when_it_runs_out_and_one_that_comes_late_never_shows(cab, live):
    record_levels(cab)
    tell(cab, live, staged.result("clear"), valid_for_s=0)
    assert "clear" not in cab.evaluate("[...levels]")
    with frame_loop(live, staged.result("clear"), valid_for_s=0.5):
        cab.wait_for_function("() => levels.has('clear')")
    reads(cab, "no data", "The track is not being watched", "–", "–")


def test_a_clear_that_was_held_up_on_the_link_never_shows(cab, live):
    cab.evaluate("() => { const real = fetch; fetch = (...all) => real(...all).finally(() => sleep(700)) }")
    tell(cab, live, staged.result("caution"))  # ends the request that was under way
    record_levels(cab)
    tell(cab, live, staged.result("clear"), valid_for_s=0.5)
    assert "clear" not in cab.evaluate("[...levels]")


def test_a_clear_does_not_outlast_the_device_s_sleep(cab, live):
    tell(cab, live, staged.result("clear"))
    level = cab.evaluate(
        "() => { const now = Date.now; Date.now = () => now() + 1e6; show(); return level.textContent }"
    )
    assert level == "no data"


def test_a_clear_is_covered_even_while_the_page_s_script_hangs(cab, live):
    devtools, pictures = cab.context.new_cdp_session(cab), []

    def keep(frame):
        pictures.append((frame["metadata"]["timestamp"], base64.b64decode(frame["data"])))
        devtools.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

    tell(cab, live, staged.result("clear"), valid_for_s=1.5)
    devtools.on("Page.screencastFrame", keep)
    devtools.send("Page.startScreencast", {"format": "png"})
    woke_at = cab.evaluate(
        "() => { for (const end = Date.now() + 4000; Date.now() < end; ); return Date.now() / 1000 }"
    )
    last = [picture for at, picture in pictures if at < woke_at][-1]
    assert grey(last)[290:400, 20:60].std() > 10, "stripes, where the plain tile of the distance was"


def test_a_brake_is_held_with_no_figures_until_a_newer_result_ends_it(live, page):
    with serving(live) as server:
        page.goto(f"{server.url}/cab")
        tell(page, live, staged.result("brake"))
        reads(page, "brake", "Intruder", "60", "36")
        tell(page, live, staged.held_brake())
        reads(page, "brake", "Held with no data. The sensor's window is covered", "–", "–")
    reads(page, "brake", "Held with no data. Keep braking", "–", "–")
    with serving(live := LiveView(Config()), server.url.removeprefix("http://")):
        tell(page, live, staged.result("clear"))
        expect(page.locator("#level")).to_have_text("clear")


def test_caution_brake_and_loss_of_data_each_have_their_own_tone(cab, live):
    cab.click("main")
    expect(cab.locator("#sound")).to_be_hidden()
    cab.wait_for_function("() => notes.length")
    heard = {"no data": cab.evaluate("notes.splice(0)")}
    for level in ("clear", "caution", "brake"):
        tell(cab, live, staged.result(level))
        heard[level] = cab.evaluate("notes.splice(0)")
    assert heard.pop("clear") == []
    pitches = [set(notes) for notes in heard.values()]
    assert all(pitches) and len(set.union(*pitches)) == sum(map(len, pitches))
    cab.wait_for_function("() => notes.length >= 8")  # the brake's goes on
    tell(cab, live, staged.result("brake", motion=MotionReport(0.0, source="lidar")))
    cab.evaluate("notes.length = 0")
    cab.wait_for_timeout(700)
    assert cab.evaluate("notes") == [], "until the train stands"


def test_it_says_so_while_the_browser_keeps_it_silent(cab):
    cab.evaluate("speaker.audio.suspend()")
    expect(cab.locator("#sound")).to_be_visible()
    cab.click("#sound")
    expect(cab.locator("#sound")).to_be_hidden()


@pytest.mark.parametrize("light", ["light", "dark"])
def test_each_level_reads_from_a_metre_and_without_colour(cab, live, light):
    cab.emulate_media(color_scheme=light)
    signs = []
    for level in ("clear", "caution", "brake", "blind"):
        tell(cab, live, staged.result(level))
        signs.append(cab.locator("#verdict g:visible").get_attribute("class"))
        darkest, brightest = (np.percentile(grey(cab.locator("#level").screenshot()), (2, 98)) / 255) ** 2.2 + 0.05
        assert brightest / darkest >= 4.5
        assert level != "clear" or (grey(cab.screenshot()).mean() < 50) == (light == "dark")
    assert signs == ["clear", "caution", "brake", "blind"]
    sizes = cab.locator("#level, dd b").evaluate_all("all => all.map((e) => parseFloat(getComputedStyle(e).fontSize))")
    assert 0.7 * min(sizes) * MM_A_PIXEL > 12, "capitals of 40 minutes of arc, which is twice the usual least"
    cab.click("#light")
    expect(cab.locator("body.night")).to_have_count(int(light == "light"))


@pytest.mark.parametrize("size", [(800, 480), (1024, 768), (1920, 720), (360, 740)])
def test_nothing_is_cut(cab, live, size):
    cab.set_viewport_size({"width": size[0], "height": size[1]})
    longest = max(REASONS, key=lambda code: len(REASONS[code]))
    for result in (staged.result("caution", reason="other_route"), staged.held_brake(blind_for=longest)):
        tell(cab, live, result)
        assert cut_off(cab, "html, #verdict, #level, dl, footer") == []
        assert cab.locator("html, #verdict, dl").evaluate_all(
            "all => all.every((e) => e.scrollHeight <= e.clientHeight)"
        )


@pytest.mark.parametrize(
    ("result", "is_valid", "line"),
    [
        (None, False, "blind stale [loss of data tone]"),
        (staged.result("clear", reason="free"), True, "clear free clear for 137 m, keep under 36 km/h"),
        (staged.result("clear"), False, "blind stale [loss of data tone]"),
        (staged.result("caution"), True, "caution intruder object at 60 m, keep under 36 km/h [caution tone]"),
        (staged.result("brake"), False, "brake held_no_data [brake tone]"),
        (staged.held_brake(), True, "brake held_no_data [brake tone]"),
        (staged.result("blind", reason="late"), True, "blind late [loss of data tone]"),
    ],
)
def test_the_example_client_advises_alike(result, is_valid, line):
    spec = importlib.util.spec_from_file_location("client", Path(__file__).parents[3] / "examples" / "client.py")
    spec.loader.exec_module(client := importlib.util.module_from_spec(spec))
    advice = client.advice(result and result.to_dict(), is_valid)
    assert client.display(advice, "clear").split() == line.split()
    assert "tone" not in client.display(advice, advice["level"])
