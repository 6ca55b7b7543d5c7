"""Progress on stderr: a bar on a terminal, and elsewhere a log line now and then."""

import sys
import time
from collections.abc import Generator, Iterable
from typing import TypeVar

import structlog

LOG_EVERY_S = 10.0

Item = TypeVar("Item")


def with_progress(frames: Iterable[Item], total: int | None, doing: str) -> Generator[Item]:
    return (_with_bar if sys.stderr.isatty() else _with_log)(frames, total, doing)


def _with_bar(frames: Iterable[Item], total: int | None, doing: str) -> Generator[Item]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (doing, BarColumn(), MofNCompleteColumn(), "frames", TimeRemainingColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=total)
        for frame in frames:
            yield frame
            bar.advance(task)


def _with_log(frames: Iterable[Item], total: int | None, doing: str) -> Generator[Item]:
    due = time.monotonic() + LOG_EVERY_S
    for done, frame in enumerate(frames, 1):
        yield frame
        if time.monotonic() >= due:
            structlog.get_logger().info(doing, frames=done, **({"of": total} if total else {}))
            due = time.monotonic() + LOG_EVERY_S
