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
    workers: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Local processes; by default one a core.")
    ] = None,
    topic: TopicOption = None,
    rate: RateOption = 10.0,
    backend: BackendOption = BackendChoice.cpu,
    line: LineOption = None,
    route: RouteOption = None,
    verdicts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The verdicts on alarms; verdicts.toml in --out by default.")
    ] = None,
) -> None:
    """Replay many drives side by side, and review them with any journals on one page.

    Run it again to resume: a drive is skipped if its files, the settings, the line and the detector are unchanged.
    A drive that cannot be read does not stop the others, and its earlier results are renamed to .old. If a worker
    dies, its drive is tried on another.

    \b
    Files in --out:
      review.html, review.json  the review, and its figures
      verdicts.toml             an entry for each alarm, for you to mark
      alarms.csv                each alarm with its verdict
      NAME-1a2b3c4d.jsonl       a drive's results, as from `replay --out`
      NAME-1a2b3c4d.json        the record that it is done
      NAME-1a2b3c4d.logbook     its decisions and pictures, for the review
      drives.csv                each drive's status (ok, damaged or failed),
                                frames, duration_s, distance_m, blind_frames,
                                results and problem
      events.csv                each caution, brake and blind spell

    \b
    Columns of events.csv, where an empty cell is not known:
      what    drive, level, reason, changes, and the episode that joins the
              events of one cause
      when    first_frame, last_frame, start_s, end_s, stamp
      train   run_m, speed_mps, speed_source (which may be "assumed"),
              acceleration_mps2, gradient_percent, gradient_source, stopping_m
      object  track_id, range_m at first, nearest_m, offset_m, sideways_mps,
              width_m, height_m, depth_m inside the envelope, and remembered
              if it gave no return
      line    route, chainage_m, object_chainage_m

    \b
    On a cluster, each machine needs the same railsight[batch], and the drives
    under the same paths. Whoever can reach a Dask scheduler can run code on its
    workers, so keep it on a trusted network.
      dask scheduler --host HOST
      dask worker tcp://HOST:8786 --nworkers 8 --nthreads 1
      railsight batch DRIVES --scheduler tcp://HOST:8786

    Exit status: 0 if every input was whole; 2 for bad usage or a lost scheduler; 3 if an input was damaged.
    """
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

    # Check the settings, the line and the verdicts first, so that a mistake in them costs no replay.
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
