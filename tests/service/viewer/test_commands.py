"""The commands as users run them, on the real detector."""

import re
import subprocess

import pytest
from mcap.reader import make_reader
from playwright.sync_api import expect
from typer.testing import CliRunner

from benchmarks.live_rig import RAILSIGHT, Service
from railsight.recordings import DriveWriter
from railsight.service.cli import app
from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Obstacle, Scenario
from tests.service.viewer.browser import painted

FRAMES = 8


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """A person 40 m ahead, replayed once into a report and an export that lie beside the drive."""
    path = tmp_path_factory.mktemp("viewer") / "drive.mcap"
    scenario = Scenario(duration_s=FRAMES / 10, obstacles=[Obstacle(at_m=40)]).with_sensor(model="small")
    with DriveWriter(path) as writer:
        for cloud, _ in simulate(scenario):
            writer.write(cloud)
    outputs = ["--report", str(path.with_name("report.html")), "--export", str(path.with_name("export.mcap"))]
    assert CliRunner().invoke(app, ["replay", str(path), "--backend", "cpu", *outputs]).exit_code == 0
    return path


def test_replay_reports_and_exports(drive, page):
    page.goto(drive.with_name("report.html").as_uri())
    page.wait_for_selector("body[data-drawn]")
    expect(page.locator(".badge").last).to_have_text("brake")
    assert painted(page, ".episode.brake .event:last-child img[alt=Cross-section]", "brake")
    with drive.with_name("export.mcap").open("rb") as file:
        assert sum(1 for _ in make_reader(file).iter_messages(["/points"])) == FRAMES


def test_replay_of_a_part_says_that_it_is_an_excerpt(drive, page, tmp_path):
    words = ["replay", str(drive), "--backend", "cpu", "--start", "0.5", "--report", str(tmp_path / "part.html")]
    assert "This is an excerpt, from 0:00.5 to 0:00.7" in CliRunner().invoke(app, words).stdout
    page.goto((tmp_path / "part.html").as_uri())
    expect(page.locator(".warning").first).to_contain_text("This is an excerpt, from 0:00.5 to 0:00.7")


def test_view_plays_a_drive_to_its_brake_and_ends_on_sigterm(drive, page):
    command = [*RAILSIGHT, "view", drive, "--http", "127.0.0.1:0", "--backend", "cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as view:
        try:
            page.goto(next(found[0] for line in view.stderr if (found := re.search(r"http://\S+", line))))
            expect(page.locator("body")).to_have_attribute("data-frame", str(FRAMES - 1))
            expect(page.locator("#level")).to_have_text("brake")
            assert float(page.inner_text("tr.chosen td >> nth=1")) == pytest.approx(40 - 15 * 0.7, abs=1)
        finally:
            view.terminate()
        assert "brake" in view.communicate(timeout=60)[0]
    assert view.returncode == 0


@pytest.mark.slow
def test_the_live_pages_hold_a_brake_when_the_publisher_stops_and_when_the_service_dies(drive, page, tmp_path):
    cab = page.context.browser.new_page()
    endpoint = f"ipc://{tmp_path}/frames"
    with Service(tmp_path, endpoint, "--backend", "cpu") as service:
        page.goto(service.await_warm().url)
        cab.goto(f"{service.url}/cab")
        subprocess.run([*RAILSIGHT, "publish", drive, "--to", endpoint, "--rate", "0.5"], check=True, timeout=120)
        for shown in (page, cab):
            expect(shown.locator("#reason")).to_have_text("Held with no data. No frames from the sensor")
        service.process.kill()
        expect(page.locator("#reason")).to_contain_text("Held with no data. Connection lost")
        expect(cab.locator("#reason")).to_have_text("Held with no data. Keep braking")
    for shown in (page, cab):
        expect(shown.locator("#level")).to_have_text("brake")
        assert set(shown.locator("dd b").all_inner_texts()) == {"–"}


def test_view_of_no_frames_says_so_and_does_not_wait(drive):
    run = CliRunner().invoke(app, ["view", str(drive), "--http", "127.0.0.1:0", "--backend", "cpu", "--start", "99"])
    assert "no frame to show" in str(run.exception)
