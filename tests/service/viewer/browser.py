"""Headless Chromium, from the PATH."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_OFFLINE = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[f"--disable-{name}" for name in _OFFLINE])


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
