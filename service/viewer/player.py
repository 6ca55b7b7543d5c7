"""`railsight view`: a drive worked through once, kept on disk, and played in a browser."""

import json
import shutil
import signal
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

import structlog
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...pipeline import Cloud, Config, Pipeline, Result
from ...recordings import Drive
from ...stages.core.errors import InputError
from ..live.health.http import HttpServer
from ..replay.playback import play
from ..replay.summary import Summary
from ..wording import losses_in_brief
from .document import Dashboard
from .profile import Profile
from .snapshot import Picture, snapshot

MAX_PICTURE_BYTES = 2 * 2**30  # half an hour; after that, only alarms and every tenth frame keep their picture
THINNED_EVERY = 10


class Player:
    """`add` each frame in order, while the page reads those before it."""

    def __init__(
        self,
        config: Config,
        drive: Drive | None = None,
        start_s: float = 0.0,
        end_s: float | None = None,
        name: str = "",
    ) -> None:
        self.summary = Summary(start_s, end_s)
        self.finished = False
        self._page = Dashboard(str(drive.path) if drive else name, config, "player.js")
        self.routes = [
            self._page.route,
            Route("/view/drive", self._serve_drive),
            Route("/view/frames/{frame:int}", self._serve_frame),
        ]
        self._drive = drive
        self._profile = Profile(self.summary)
        self._backend: dict[str, str | None] = {}
        self._lock = threading.Lock()
        self._room_bytes = min(MAX_PICTURE_BYTES, shutil.disk_usage(tempfile.gettempdir()).free // 4)
        # With no name, SQLite makes a temporary file that goes with the process, however that ends.
        self._frames = sqlite3.connect("", check_same_thread=False, isolation_level=None)
        self._frames.executescript("PRAGMA journal_mode = OFF; CREATE TABLE frames (frame INTEGER PRIMARY KEY, body)")

    def add(self, result: Result, pipeline: Pipeline) -> None:
        frame = self.summary.frames
        with_picture = (
            self._room_bytes > 0 or frame % THINNED_EVERY == 0 or result.decision.level in ("caution", "brake")
        )
        body = snapshot(result, Picture.take(result, pipeline) if with_picture else None)
        with self._lock:
            self.summary.add(result)
            self._profile.add(result)
            text = json.dumps(body | {"time_s": self.summary.now.time_s})
            try:
                self._frames.execute("INSERT INTO frames VALUES (?, ?)", (frame, text))
            except sqlite3.OperationalError as error:
                raise InputError(
                    f"cannot keep frame {frame}: {error}; set TMPDIR, or view a part with --end"
                ) from error
            self._room_bytes -= len(text)
            self._backend = {"backend": result.backend, "fallback_reason": pipeline.fallback_reason}

    def close(self) -> None:
        with self._lock:
            self._frames.close()

    def serve(self, clouds: Iterable[Cloud], pipeline: Pipeline, address: str, hosts: Sequence[str] = ()) -> None:
        """Works through the clouds and serves the page, until Ctrl-C or SIGTERM. Closes the pipeline and itself."""
        log = structlog.get_logger()
        before = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            with suppress(KeyboardInterrupt), closing(self), ExitStack() as serving:
                with pipeline:
                    server = serving.enter_context(HttpServer(address, self.routes, hosts))
                    log.info(f"open {server.url} in a browser; Ctrl-C ends it")
                    for _, result in play(clouds, pipeline):
                        self.add(result, pipeline)
                if not self.summary.frames:
                    raise InputError("there is no frame to show; check the drive, --start and --end")
                self.finished = True
                log.info("the whole drive is ready", frames=self.summary.frames, events=len(self.summary.events))
                while True:
                    time.sleep(3600)
        finally:
            signal.signal(signal.SIGTERM, before)

    async def _serve_drive(self, request: Request) -> Response:
        with self._lock:
            drive: dict[str, Any] = self._backend | {
                "finished": self.finished,
                "losses": losses_in_brief(self._drive.losses) if self._drive else "",
            }
            if self.summary.frames and request.query_params.get("known") != str(self.summary.frames):
                drive |= self._overview()
        return Response(json.dumps(drive), media_type="application/json", headers=self._page.headers)

    def _overview(self) -> dict[str, Any]:
        summary = self.summary
        return {
            "frames": summary.frames,
            "period_s": summary.period_s,
            "end_s": summary.now.time_s,
            "span_s": self._profile.span_s,
            "bins": [[one.first_frame, one.start_s, one.end_s] for one in self._profile.bins],
            "chart": self._profile.chart(),
            "notices": summary.notices(),
            "events": [[event.first_frame, event.level, event.start_s] for event in summary.events],
            "episodes": len(summary.episodes.grouped()),
        }

    async def _serve_frame(self, request: Request) -> Response:
        frame = request.path_params["frame"]
        with self._lock:
            if frame >= self.summary.frames:
                return Response("no such frame", status_code=404)
            (body,) = self._frames.execute("SELECT body FROM frames WHERE frame = ?", (frame,)).fetchone()
        return Response(body, media_type="application/json", headers=self._page.headers)
