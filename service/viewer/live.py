"""The pages of `serve`: the engineer's at `/`, and the driver's at `/cab`."""

import asyncio
import json
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from ...pipeline import Config, Pipeline, Result
from ..wording import REASONS
from .document import UNCACHED, Dashboard, document, page_file
from .snapshot import Picture, snapshot

PATIENCE_S = 1.0  # a request is answered empty after this long, so the page can tell a stuck loop from a lost link


class LiveView:
    def __init__(self, config: Config) -> None:
        self.page = Dashboard("live", config, "feed.js", "live.js")
        self._view_feed = _Feed(lambda: self.page.headers)
        self._cab_feed = _Feed(lambda: UNCACHED)
        head, foot = document("railsight cab", "cab.css", "page.js", "feed.js", "tones.js", "cab.js", REASONS=REASONS)
        self._cab_page = head + page_file("cab.html") + foot
        self.routes = [
            self.page.route,
            Route("/view/next", self._view_feed.serve),
            Route("/cab", self._serve_cab),
            Route("/cab/next", self._cab_feed.serve),
        ]

    def offer(self, result: Result, pipeline: Pipeline, valid_for_s: float) -> None:
        """From the frame loop. The pages show the result for `valid_for_s` from now, and no longer."""
        self._cab_feed.offer(result, valid_for_s, lambda: None)
        self._view_feed.offer(result, valid_for_s, lambda: Picture.take(result, pipeline))

    async def _serve_cab(self, _: Request) -> Response:
        return HTMLResponse(self._cab_page, headers=UNCACHED)


class _Offer(NamedTuple):
    made_at: float
    valid_for_s: float
    result: Result
    picture: Picture | None


class _Feed:
    """A page asks for the *next* result and waits. So nothing is kept, and nothing is done, for a page that is gone.

    The frame loop only copies the images. They are packed on the server's thread, once for all who wait.
    """

    def __init__(self, headers: Callable[[], dict[str, str]]) -> None:
        self._headers = headers
        self._wanted: list[Future[_Offer]] = []
        self._answer: asyncio.Task[tuple[_Offer, str] | None] | None = None

    def offer(self, result: Result, valid_for_s: float, take_picture: Callable[[], Picture | None]) -> None:
        while self._wanted:
            wish = self._wanted.pop()
            if wish.set_running_or_notify_cancel():
                wish.set_result(_Offer(time.monotonic(), valid_for_s, result, take_picture()))
                return

    async def serve(self, _: Request) -> Response:
        asked_at = time.monotonic()
        if self._answer is None or self._answer.done():
            self._answer = asyncio.create_task(self._pack_next())
        try:
            answer = await asyncio.shield(self._answer)
        except asyncio.CancelledError:  # the server is stopping, which it would otherwise log as a fault
            return Response(status_code=503)
        if answer is None:
            return Response(status_code=204, headers=self._headers())
        offer, body = answer
        # The page works out the result's age from the wait, with no need for the two clocks to agree.
        times = {
            "Waited-Ms": f"{(offer.made_at - asked_at) * 1000:.0f}",
            "Valid-For-Ms": f"{offer.valid_for_s * 1000:.0f}",
        }
        return Response(body, media_type="application/json", headers=times | self._headers())

    async def _pack_next(self) -> tuple[_Offer, str] | None:
        wish: Future[_Offer] = Future()
        self._wanted[:] = [wish]
        try:
            offer = await asyncio.wait_for(asyncio.wrap_future(wish), PATIENCE_S)
        except TimeoutError:
            return None
        return offer, json.dumps(snapshot(offer.result, offer.picture))
