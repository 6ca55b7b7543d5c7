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
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Drives, and journals and incidents or their folders.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Results and tables go here.")] = Path("railsight-batch"),
    config: ConfigOption = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A running Dask scheduler.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, metavar="N", help="Local processes; one a core.")] = None,
    topic: TopicOption = None,
    rate: RateOption = 10.0,
    backend: BackendOption = BackendChoice.cpu,
    line: LineOption = None,
    route: RouteOption = None,
    verdicts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The verdicts on alarms; verdicts.toml in --out by default.")
    ] = None,
) -> None:
    """Replay many drives side by side, and review them with any journals on one page. Run it again to resume."""
    if scheduler and workers:
        raise InputError("--workers starts local processes, and a scheduler has its own; give only one of the two")
    from ...simulation.verdicts import load_verdicts
    from ..drafts import Draft
    from ..fleet.batch import batch_text, review_text, run_batch, write_review
    from ..fleet.folder import VERDICTS, BatchFolder
    from ..fleet.inputs import sort_inputs
    from ..fleet.job import Job
    from ..logs import configure_logging

    configure_logging(json=False)
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # a lost scheduler gets one message, ours
    journals, drives = sort_inputs(inputs)
    if drives and find_spec("distributed") is None:
        raise InputError("batch needs Dask, which is not installed; install railsight with its extra: '.[batch]'")

    # What is wrong with the other files is said before any drive is tried.
    settings = load_config(config) if config else None
    load_line(line, route, settings)
    folder = BatchFolder(out)
    verdicts = verdicts or out / VERDICTS
    Draft(verdicts).discard()
    if verdicts.exists():
        load_verdicts(verdicts)

    jobs = [Job(drive, settings, topic, rate, backend.value, line and line.resolve(), route) for drive in drives]
    outcomes = run_batch(jobs, folder, scheduler, workers) if jobs else []
    folder.write_tables(outcomes)
    if outcomes:
        print(printable(f"{batch_text(outcomes)}\nTable   {folder.events_table}\n"))
    figures = write_review(journals, outcomes, folder, verdicts)
    print(printable(f"{review_text(figures)}\nReview  {folder.review_page}"))
    if figures["damage"] or any(outcome.status != "ok" for outcome in outcomes):
        raise typer.Exit(3)
