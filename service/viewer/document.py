"""The files of page/ joined into one HTML document that needs nothing from anywhere else."""

import base64
import hashlib
import html
import json
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from string import Template
from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from ...pipeline import Config
from ..wording import CANNOT_STOP, GRADIENT_SOURCES, REASONS

UNCACHED = {"Cache-Control": "no-store"}
_DRAWING = ("style.css", "page.js", "scene.js", "canvas.js", "panels.js")


def frame_document(title: str, config: Config, *scripts: str) -> tuple[str, str]:
    """A document that can draw frames."""
    words = {"REASONS": REASONS, "GRADIENT_SOURCES": GRADIENT_SOURCES, "CANNOT_STOP": CANNOT_STOP}
    return document(title, *_DRAWING, *scripts, SETTINGS=config.model_dump(mode="json"), **words)


def document(title: str, *files: str, **constants: object) -> tuple[str, str]:
    """What stands before the body's content, and what after it. The scripts among `files` can read `constants`."""
    style = "\n".join(page_file(name) for name in files if name.endswith(".css"))
    given = (f"const {name} = {script_json(value)};" for name, value in constants.items())
    script = "\n".join(['"use strict";', *given, *(page_file(name) for name in files if name.endswith(".js"))])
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
<style>{style}</style>
</head>
<body>
"""
    return head, f"<script>{script}</script>\n</body>\n</html>\n"


class Dashboard:
    """The page at `/`, fed by the given scripts. An open one loads itself again when an answer's `Page` differs."""

    def __init__(self, source: str, config: Config, *scripts: str) -> None:
        self.route = Route("/", self._serve)
        self._source = source
        self._scripts = scripts
        self.configure(config)

    def configure(self, config: Config) -> None:
        page_id = uuid.uuid4().hex
        head, foot = frame_document("railsight", config, "dashboard.js", *self._scripts)
        body = Template(page_file("dashboard.html")).substitute(source=as_text(self._source), page=page_id)
        self._page = head + body + foot
        self.headers = {"Page": page_id} | UNCACHED

    async def _serve(self, _: Request) -> HTMLResponse:
        return HTMLResponse(self._page, headers=self.headers)


def heading(title: str, source: str) -> str:
    return f'<header><h1>{as_text(title)}</h1><p id="source">{as_text(source)}</p></header>\n'


def warnings(texts: Iterable[str]) -> str:
    return "".join(f'<p class="warning">{as_text(text)}</p>\n' for text in texts)


def tiles(figures: Mapping[str, tuple[str, str]]) -> str:
    """A row of large figures: for each name, the value and its unit."""
    row = "".join(
        f"<dl><dt>{as_text(name)}</dt><dd><b>{as_text(value)}</b> {as_text(unit)}</dd></dl>"
        for name, (value, unit) in figures.items()
    )
    return f'<section class="status">{row}</section>\n'


def as_text(text: str) -> str:
    """Safe inside HTML, even if it comes from a file name that is not UTF-8."""
    return html.escape(text.encode(errors="replace").decode())


def script_json(value: Any) -> str:
    """JSON that cannot end the <script> element around it."""
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")


def page_file(name: str) -> str:
    return (Path(__file__).parent / "page" / name).read_text(encoding="utf-8")
