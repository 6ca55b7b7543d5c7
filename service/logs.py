"""Logs go to stderr: short lines for people, or JSON for a collector."""

import sys

import structlog
from structlog.typing import EventDict

from .wording import printable


def configure_logging(json: bool) -> None:
    for_collector = [
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
        structlog.processors.JSONRenderer(),
    ]
    for_people = [
        _without_control_characters,
        structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(),
            pad_event_to=0,
            pad_level=False,
            exception_formatter=structlog.dev.plain_traceback,
        ),
    ]
    structlog.configure(
        processors=[structlog.processors.add_log_level, *(for_collector if json else for_people)],
        wrapper_class=structlog.make_filtering_bound_logger("info"),
        # Looked up for each line, because a progress bar swaps sys.stderr to print above itself.
        logger_factory=lambda *_: structlog.WriteLogger(sys.stderr),
    )


def _without_control_characters(_logger: object, _severity: str, line: EventDict) -> EventDict:
    return {key: printable(value) if isinstance(value, str) else value for key, value in line.items()}
