import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from urllib.request import urlopen

from playwright.sync_api import expect

from railsight.pipeline import Config, Result
from railsight.service.viewer import live as live_module
from tests.service.viewer import staged
from tests.service.viewer.feeding import frame_loop, record_levels, serving


class Untouchable:
    def __getattr__(self, name):
        raise AssertionError(f"the pipeline's {name} was read")


def next_frame(server):
    while not (body := urlopen(f"{server.url}/view/next", timeout=60).read()):
        pass
    return json.loads(body)


def figures_at(page, level):
    """Read in a moment when the page shows that level afresh, since a busy machine may soon make it stale."""
    read = """level => document.body.dataset.level === level &&
        (level === "stale" || !element("reason").textContent.includes("Stale")) &&
        Object.fromEntries([...document.querySelectorAll(".status [id]")].map((e) => [e.id, e.textContent]))"""
    return page.wait_for_function(read, arg=level).json_value()


def test_the_pipeline_is_not_touched_before_anyone_watches_or_after_they_leave(live):
    with serving(live) as server:
        live.offer(staged.result("clear"), Untouchable(), 0.5)
        with frame_loop(live, staged.result("clear")):
            assert next_frame(server)["picture"]
        live.offer(staged.result("clear"), Untouchable(), 0.5)
        assert urlopen(f"{server.url}/view/next", timeout=60).status == 204
        live.offer(staged.result("clear"), Untouchable(), 0.5)


def test_stopping_the_server_under_a_waiting_page_logs_no_fault(live, caplog, monkeypatch):
    monkeypatch.setattr(live_module, "PATIENCE_S", 600)
    with ThreadPoolExecutor(1) as page:
        with serving(live) as server:
            asking = page.submit(next_frame, server)
            while not (live._view_feed._wanted or asking.done()):
                time.sleep(0.01)
        assert isinstance(asking.exception(), OSError)
    assert not caplog.records


def test_every_watcher_is_answered(live):
    with serving(live) as server, frame_loop(live, staged.result("brake")), ThreadPoolExecutor(8) as watchers:
        frames = list(watchers.map(next_frame, [server] * 8))
    assert [frame["result"]["decision"]["level"] for frame in frames] == ["brake"] * 8


def test_a_result_made_for_want_of_input_does_not_show_the_old_image(live):
    with serving(live) as server, frame_loop(live, Result.blind("no_data", backend="cpu")):
        assert next_frame(server)["picture"] is None


def test_the_page_shows_the_decision_then_that_it_is_stale_and_then_recovers(live, page):
    with serving(live) as server:
        page.goto(server.url)
        assert figures_at(page, "stale")["reason"] == "Waiting for the first result"
        with frame_loop(live, staged.result("brake")):
            assert figures_at(page, "brake") == {
                "level": "brake",
                "reason": "Intruder at 60 m, 4.0 s ahead",
                "speed": "54",
                "clear": "60",
                "clear-low": "–",
                "stopping": "129",
                "safe-speed": "36",
            }
        with frame_loop(live, staged.result("clear")):
            assert figures_at(page, "clear")["clear"] == "137"
        stale = figures_at(page, "stale")
        assert (stale["level"], stale["clear"], stale["speed"]) == ("no data", "–", "–")
        with frame_loop(live, Result.blind("no_data", backend="cpu")):
            blind = figures_at(page, "blind")
        assert (blind["clear"], blind["speed"]) == ("0", "–")
    expect(page.locator("#reason")).to_contain_text("Connection lost")
    expect(page.locator("#chips")).to_have_text("Health unknown")


def test_health_is_shown_and_its_text_stays_text(live, page):
    with serving(live) as server, frame_loop(live, staged.result("caution", reason=staged.MARKUP)):
        page.goto(server.url)
        expect(page.locator("#chips")).to_contain_text(f"Fallback {staged.MARKUP}Health degradedBackend cpu")
        assert staged.MARKUP in figures_at(page, "caution")["reason"]
        assert page.locator("#smuggled, img").count() == 0


def test_a_slow_client_shows_a_brake_without_flicker(live, page):
    with serving(live) as server, frame_loop(live, staged.result("brake")):
        page.add_init_script(
            """const real = fetch;
            window.fetch = (...all) => real(...all).then((got) => new Promise((go) => setTimeout(go, 800, got)))"""
        )
        page.goto(server.url)
        expect(page.locator("#level")).to_have_text("brake")
        page.evaluate("seen = new Set(); setInterval(() => seen.add(element('level').textContent), 10)")
        expect(page.locator("#reason")).to_contain_text("Stale")
        page.wait_for_timeout(2500)
        assert page.evaluate("[...seen]") == ["brake"]


def test_a_brake_is_marked_as_held_with_no_figures_when_the_frames_stop_and_when_the_service_does(live, page):
    idle = replace(staged.held_brake(blind_for="no_input"), frame=None)
    with serving(live) as server, frame_loop(live, idle, valid_for_s=60):
        page.goto(server.url)
        expect(page.locator("#reason")).to_have_text("Held with no data. No frames from the sensor")
        expect(page.locator(".status dd b")).to_have_text(["–"] * 5)
        expect(page.locator("#no-tracks")).to_have_text("Not known")
        assert page.evaluate("element('plan').tags") == [], "the assumed distance is drawn nowhere"
    expect(page.locator("#reason")).to_contain_text("Held with no data. Connection lost")
    expect(page.locator("#level")).to_have_text("brake")


def test_frames_that_arrive_late_never_show_clear(live, page):
    with serving(live) as server:
        page.goto(server.url)
        record_levels(page)
        with frame_loop(live, staged.result("clear"), valid_for_s=0):
            expect(page.locator("#reason")).to_contain_text("Stale")
        with frame_loop(live, staged.result("blind", reason="late"), valid_for_s=60):
            expect(page.locator(".verdict")).to_have_text("blindFrames arrive late")
    assert "clear" not in page.evaluate("[...levels]")


def test_an_open_page_follows_new_settings(live, page):
    with serving(live) as server, frame_loop(live, staged.result("clear")):
        page.goto(server.url)
        live.page.configure(Config(track={"gauge_m": 1.0}))
        expect(page.locator("#page")).to_have_attribute("data-id", live.page.headers["Page"])
        page.wait_for_load_state()
        assert page.evaluate("SETTINGS.track.gauge_m") == 1
