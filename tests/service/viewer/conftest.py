import pytest
from playwright.sync_api import expect

from railsight.pipeline import Config
from railsight.service.viewer.live import LiveView
from tests.service.viewer.browser import CHROMIUM, chromium

PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("no chromium on the PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def live():
    return LiveView(Config())


@pytest.fixture
def page(browser):
    """Fails the test if the page's script throws, breaks its content policy, or asks another host for anything."""
    page, faults = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.set_default_timeout(PATIENCE_MS)
    expect.set_options(timeout=PATIENCE_MS)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda r: r.url.startswith(("http://127.0.0.1:", "file:", "data:")) or faults.append(r.url))
    yield page
    page.close()
    assert not faults
