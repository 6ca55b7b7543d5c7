"""The page at `/` of `serve`."""

import asyncio
import json
import time
from concurrent.futures import Future

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...pipeline import Config, Pipeline, Result
from .document import Dashboard
from .snapshot import Picture, snapshot

PATIENCE_S = 1.0  # a request is answered empty after this long, so the page can tell a stuck loop from a lost link


class LiveView:
    """A page asks for the *next* result and waits. So nothing is kept, and nothing is done, for a page that is gone.

    The frame loop only copies the images. They are packed on the server's thread, once for all who wait.
    """

    def __init__(self, config: Config) -> None:
        self.page = Dashboard("live", config, "live.js")
        self.routes = [self.page.route, Route("/view/next", self._serve_next)]
        self._wanted: list[Future[tuple[float, Result, Picture | None]]] = []
        self._answer: asyncio.Task[tuple[float, str] | None] | None = None

    def offer(self, result: Result, pipeline: Pipeline) -> None:
        while self._wanted:
            wish = self._wanted.pop()
            if wish.set_running_or_notify_cancel():
                wish.set_result((time.monotonic(), result, Picture.take(result, pipeline)))
                return

    async def _serve_next(self, _: Request) -> Response:
        asked_at = time.monotonic()
        if self._answer is None or self._answer.done():
            self._answer = asyncio.create_task(self._pack_next())
        try:
            answer = await asyncio.shield(self._answer)
        except asyncio.CancelledError:  # the server is stopping, which it would otherwise log as a fault
            return Response(status_code=503)
        if answer is None:
            return Response(status_code=204, headers=self.page.headers)
        offered_at, body = answer
        # The page works out the result's age from this, with no need for the two clocks to agree.
        headers = {"Waited-Ms": f"{(offered_at - asked_at) * 1000:.0f}"} | self.page.headers
        return Response(body, media_type="application/json", headers=headers)

    async def _pack_next(self) -> tuple[float, str] | None:
        wish: Future[tuple[float, Result, Picture | None]] = Future()
        self._wanted[:] = [wish]
        try:
            offered_at, result, picture = await asyncio.wait_for(asyncio.wrap_future(wish), PATIENCE_S)
        except TimeoutError:
            return None
        return offered_at, json.dumps(snapshot(result, picture))
