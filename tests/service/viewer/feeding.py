"""The pages of `serve`, fed with staged results."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from starlette.responses import JSONResponse
from starlette.routing import Route

from railsight.service.live.health.http import HttpServer
from tests.service.viewer import staged

HEALTH = {"status": "degraded", "backend": "cpu", "fallback_reason": staged.MARKUP, "rate_hz": 10, "latency_ms": None}


def serving(live, address="127.0.0.1:0"):
    return HttpServer(address, [*live.routes, Route("/health", lambda _: JSONResponse(HEALTH, 503))])


@contextmanager
def frame_loop(live, result, valid_for_s=0.5):
    stop, pipeline = threading.Event(), staged.pipeline()

    def turn():
        while not stop.wait(0.1):
            live.offer(result, pipeline, valid_for_s)

    with ThreadPoolExecutor(1) as pool:
        turning = pool.submit(turn)
        try:
            yield
        finally:
            stop.set()
        turning.result()


def record_levels(page):
    """From now on, `levels` holds every word that was in the page, however briefly."""
    page.evaluate(
        """() => {
            window.levels = new Set();
            const note = (changes) => changes.forEach(({ addedNodes }) => levels.add(addedNodes[0].textContent));
            new MutationObserver(note).observe(element("level"), { childList: true });
        }"""
    )
