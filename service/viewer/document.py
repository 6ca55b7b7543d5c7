"""The files of page/ joined into one HTML document that needs nothing from anywhere else."""

import base64
import hashlib
import html
import json
import uuid
from pathlib import Path
from string import Template
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from ...pipeline import Config
from ..wording import REASONS

_DRAWING = ("scene.js", "canvas.js", "panels.js", "timeline.js")


def frame_document(title: str, config: Config, *scripts: str) -> tuple[str, str]:
    """What stands before the body's content, and what after it."""
    given = f"const [SETTINGS, REASONS] = {script_json([config.model_dump(mode='json'), REASONS])};"
    script = "\n".join(['"use strict";', given, *map(_read, (*_DRAWING, *scripts))])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # No script runs but this one, even if text from a recording were ever to slip through as markup.
    policy = (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'"
    )
    head = f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{as_text(title)}</title>
<style>{_read("style.css")}</style>
</head>
<body>
"""
    return head, f"<script>{script}</script>\n</body>\n</html>\n"


class Dashboard:
    """The page at `/`, fed by the given script. An open one loads itself again when an answer's `Page` differs."""

    def __init__(self, source: str, config: Config, script: str) -> None:
        self.route, self._source, self._script = Route("/", self._serve), source, script
        self.configure(config)

    def configure(self, config: Config) -> None:
        page_id = uuid.uuid4().hex
        head, foot = frame_document("railsight", config, "dashboard.js", self._script)
        self._page = (
            head + Template(_read("dashboard.html")).substitute(source=as_text(self._source), page=page_id) + foot
        )
        self.headers = {"Page": page_id, "Cache-Control": "no-store"}

    async def _serve(self, _: Request) -> HTMLResponse:
        return HTMLResponse(self._page, headers=self.headers)


def as_text(text: str) -> str:
    """Safe inside HTML, even if it comes from a file name that is not UTF-8."""
    return html.escape(text.encode(errors="replace").decode())


def script_json(value: Any) -> str:
    """JSON that cannot end the <script> element around it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def _read(name: str) -> str:
    return (Path(__file__).parent / "page" / name).read_text(encoding="utf-8")
