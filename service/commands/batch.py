"""`railsight batch`."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ...stages.core.errors import InputError
from ..options import (
    BackendChoice,
    BackendOption,
    ConfigOption,
    LineOption,
    RateOption,
    RouteOption,
    TopicOption,
    load_config,
    load_line,
)
from ..wording import printable


def batch(
    drives: Annotated[list[Path], typer.Argument(metavar="DRIVE...", help="Bags, or folders of frames.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Results and tables go here.")] = Path("railsight-batch"),
    config: ConfigOption = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A running Dask scheduler.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, metavar="N", help="Local processes; one a core.")] = None,
    topic: TopicOption = None,
    rate: RateOption = 10.0,
    backend: BackendOption = BackendChoice.cpu,
    line: LineOption = None,
    route: RouteOption = None,
) -> None:
    """Replay many drives side by side, into one table of events. Run it again to resume."""
    if find_spec("distributed") is None:
        raise InputError("batch needs Dask, which is not installed; install railsight with its extra: '.[batch]'")
    if scheduler and workers:
        raise InputError("--workers starts local processes, and a scheduler has its own; give only one of the two")
    from ..fleet.batch import batch_text, run_batch
    from ..fleet.folder import BatchFolder
    from ..fleet.job import Job
    from ..logs import configure_logging

    configure_logging(json=False)
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # a lost scheduler gets one message, ours
    settings = load_config(config) if config else None
    load_line(line, route, settings)  # a bad one is refused before any drive is tried
    jobs = [
        Job(drive.resolve(), settings, topic, rate, backend.value, line and line.resolve(), route) for drive in drives
    ]
    folder = BatchFolder(out)
    outcomes = run_batch(jobs, folder, scheduler, workers)
    print(printable(f"{batch_text(outcomes)}\nTable   {folder.events_table}"))
    if any(outcome.status != "ok" for outcome in outcomes):
        raise typer.Exit(3)
