"""`railsight replay`."""

import gc
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from ...stages.core.errors import InputError
from ..options import (
    BackendChoice,
    BackendOption,
    ConfigOption,
    DriveArgument,
    EndOption,
    LineOption,
    RateOption,
    RouteOption,
    StartOption,
    TopicOption,
    check_span,
    load_line,
)


def replay(
    drive: DriveArgument,
    config: ConfigOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JSON line a frame; - is stdout.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a page that shows the drive.")] = None,
    export: Annotated[Path | None, typer.Option(metavar="FILE.mcap", help="Write a file for Foxglove.")] = None,
    topic: TopicOption = None,
    start: StartOption = None,
    end: EndOption = None,
    rate: RateOption = 10.0,
    backend: BackendOption = BackendChoice.auto,
    line: LineOption = None,
    route: RouteOption = None,
) -> None:
    """Run a recorded drive through the detector, and say what it saw.

    Exit status: 0 when the run finished, whatever it saw; 1 if a stage failed; 2 for bad usage, settings or input;
    3 for a damaged drive, of which every readable frame was replayed.
    """
    import structlog

    from ...stages.core.compiled import load_kernels
    from ..logs import configure_logging
    from ..progress import with_progress
    from ..replay.outputs import STDOUT, ResultLines, refuse_overwriting
    from ..replay.playback import finish, open_with_settings, pipeline_for, play
    from ..replay.summary import Summary

    configure_logging(json=False)
    check_span(start, end)
    recording, settings = open_with_settings(drive, config, topic, rate)
    refuse_overwriting(
        {"--out": out, "--report": report, "--export": export}, filter(None, [*recording.files, config, line])
    )

    summary = Summary(start or 0.0, end)
    learned = load_line(line, route, settings)
    with pipeline_for(recording, settings, backend.value, learned) as pipeline, ExitStack() as stack:
        outputs = []
        if report:
            from ..viewer.report import Report

            outputs.append(stack.enter_context(Report(report, settings, recording, start or 0.0, end)))
        if export:
            from ..viewer.export import Export

            outputs.append(stack.enter_context(Export(export, settings)))
        if out:
            outputs.append(stack.enter_context(ResultLines(out)))
        load_kernels()
        gc.freeze()  # or a full collection would walk Numba's objects, for longer than a frame takes
        results = stack.enter_context(closing(play(recording.frames(start, end), pipeline)))
        total = recording.frame_count if start is None and end is None else None
        try:
            for cloud, result in stack.enter_context(closing(with_progress(results, total, "replaying"))):
                summary.add(result)
                for output in outputs:
                    output.add(cloud, result, pipeline)
        except KeyboardInterrupt:
            print(f"\nInterrupted. So far:\n{summary.text()}", file=sys.stderr)
            raise

    if not summary.frames:
        raise InputError(f"{drive} has no frame between --start and --end; `railsight info` shows how long it is")
    if total and summary.frames < total and not recording.losses and not settings.sensor.frame_id:
        structlog.get_logger().warning(f"the bag's metadata lists {total} frames, but its files hold {summary.frames}")
    print(summary.text(), file=sys.stderr if out == STDOUT else sys.stdout)
    finish(recording, summary.failed_frames)
