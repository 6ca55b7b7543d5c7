"""Headless Chromium, from the PATH."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
PHONE = {"width": 360, "height": 740}
_OFFLINE = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[f"--disable-{name}" for name in _OFFLINE])


def marked(page, selector):
    """Where a chart's bands lie: the start and end of each, as shares of its width."""
    shares = """bands => bands.map((band) => [band.offsetLeft, band.offsetLeft + band.offsetWidth]
        .map((x) => x / band.parentElement.offsetWidth))"""
    return [pytest.approx(span, abs=0.01) for span in page.locator(selector).evaluate_all(shares)]


def cut_off(page, selector):
    """The texts of those elements that are wider than their boxes, or reach out of the window."""
    return page.locator(selector).evaluate_all(
        """all => all.filter((one) => one.scrollWidth > one.clientWidth + 1
            || one.getBoundingClientRect().right > innerWidth + 1 || one.getBoundingClientRect().left < 0)
            .map((one) => one.textContent.slice(0, 80))"""
    )


def painted(page, selector, colour):
    """The box (left, top, right, bottom) around a canvas's or image's pixels of a theme colour, or None."""
    return page.locator(selector).first.evaluate(
        """(source, colour) => {
            const [width, height] = [source.naturalWidth ?? source.width, source.naturalHeight ?? source.height];
            const context = new OffscreenCanvas(width, height).getContext("2d");
            context.drawImage(source, 0, 0);
            const wanted = ramp(COLOUR[colour], COLOUR[colour])[0];
            let box = null;
            new Uint32Array(context.getImageData(0, 0, width, height).data.buffer).forEach((pixel, i) => {
                if (pixel !== wanted) return;
                const [x, y] = [i % width, Math.floor(i / width)];
                box = [Math.min(box?.[0] ?? x, x), box?.[1] ?? y, Math.max(box?.[2] ?? x, x), y];
            });
            return box;
        }""",
        colour,
    )
