"""Makes viewer.png again: the demo drive in the page, 4 s into its first brake. Needs `chromium` on the PATH."""

import io
import shutil
from contextlib import closing
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from railsight.pipeline import Config, Pipeline
from railsight.service.live.health.http import HttpServer
from railsight.service.viewer.player import Player
from railsight.simulation.drive import simulate
from railsight.simulation.scenarios import SCENARIOS

FRAMES_INTO_BRAKE = 40


def main() -> None:
    with Pipeline() as pipeline, closing(Player(Config())) as player:
        for cloud, _ in simulate(SCENARIOS["demo"](0)):
            player.add(pipeline.step(cloud), pipeline)
        player.finished = True
        frame = next(e.first_frame for e in player.summary.events if e.level == "brake") + FRAMES_INTO_BRAKE
        with HttpServer("127.0.0.1:0", player.routes) as server, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
            page = browser.new_page(viewport={"width": 1360, "height": 800})
            page.goto(f"{server.url}#{frame}")
            page.wait_for_selector(f'body[data-frame="{frame}"]')
            picture = Image.open(io.BytesIO(page.screenshot()))
    picture.save(Path(__file__).with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main()
