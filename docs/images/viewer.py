"""Makes viewer.png and cab.png again, from the simulated demo drive. Needs `chromium` on the PATH."""

import io
import shutil
from contextlib import closing
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from railsight.pipeline import Config, Pipeline, Result
from railsight.service.live.health.http import HttpServer
from railsight.service.viewer.live import LiveView
from railsight.service.viewer.player import Player
from railsight.simulation.drive import simulate
from railsight.simulation.scenarios import SCENARIOS

FRAMES_INTO_BRAKE = 40
CAB_WIDTH, CAB_HEIGHT, CAB_SPACING = 440, 264, 20
FOLDER = Path(__file__).parent


def screenshot(page: Page) -> Image.Image:
    return Image.open(io.BytesIO(page.screenshot()))


def viewer_picture(page: Page, player: Player, frame: int) -> Image.Image:
    with HttpServer("127.0.0.1:0", player.routes) as server:
        page.set_viewport_size({"width": 1360, "height": 800})
        page.goto(f"{server.url}#{frame}")
        page.wait_for_selector(f'body[data-frame="{frame}"]')
        return screenshot(page)


def cab_picture(page: Page, results: list[Result], pipeline: Pipeline) -> Image.Image:
    """One screen for each result, and then one with no data, by night."""
    view = LiveView(Config())
    screens = []
    with HttpServer("127.0.0.1:0", view.routes) as server:
        page.set_viewport_size({"width": CAB_WIDTH, "height": CAB_HEIGHT})
        page.goto(f"{server.url}/cab#night")
        page.click("main")
        page.wait_for_selector("#sound", state="hidden")
        without_data = screenshot(page)
        page.click("#light")
        for result in results:
            while page.get_attribute("body", "data-level") != result.decision.level:
                view.offer(result, pipeline, valid_for_s=60)
            screens.append(screenshot(page))
    screens.append(without_data)
    picture = Image.new("RGB", (len(screens) * (CAB_WIDTH + CAB_SPACING) - CAB_SPACING, CAB_HEIGHT), "white")
    for place, screen in enumerate(screens):
        picture.paste(screen, (place * (CAB_WIDTH + CAB_SPACING), 0))
    return picture


def main() -> None:
    results = []
    with Pipeline() as pipeline, closing(Player(Config())) as player:
        for cloud, _ in simulate(SCENARIOS["demo"](0)):
            results.append(pipeline.step(cloud))
            player.add(results[-1], pipeline)
        player.finished = True
        frame = next(e.first_frame for e in player.summary.events if e.level == "brake") + FRAMES_INTO_BRAKE
        clearest = max((one for one in results if one.decision.level == "clear"), key=lambda one: one.decision.clear_m)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
            page = browser.new_page()
            viewer_picture(page, player, frame).save(FOLDER / "viewer.png", optimize=True)
            cab_picture(page, [clearest, results[frame]], pipeline).save(FOLDER / "cab.png", optimize=True)


if __name__ == "__main__":
    main()
