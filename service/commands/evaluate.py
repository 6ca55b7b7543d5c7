"""`railsight evaluate`."""

import math
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...stages.core.errors import InputError
from ..options import (
    BackendChoice,
    BackendOption,
    LineOption,
    RateOption,
    RouteOption,
    TopicOption,
    load_config,
    load_line,
)
from ..wording import printable
from .simulate import MirrorOption

if TYPE_CHECKING:
    from ...pipeline import Cloud, Line
    from ...simulation.range_profile import RangeRow
    from ...simulation.trials import Trial


def evaluate(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="Drives, scenario files, or scenario names such as '*_person'."),
    ],
    seeds: Annotated[str | None, typer.Option(metavar="LIST", help="For scenarios, as in 1,2,7-9.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="Settings to lay over each drive's own.")] = None,
    mirror: MirrorOption = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    topic: TopicOption = None,
    rate: RateOption = 10.0,
    backend: BackendOption = BackendChoice.auto,
    known: Annotated[Path | None, typer.Option(metavar="FILE", help="Real objects in the drives, as TOML.")] = None,
    line: LineOption = None,
    route: RouteOption = None,
    range_profile: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            help="Put a person and a 300 mm sphere into one drive, and write how far each is held from along it. "
            "The chart is FILE.html.",
        ),
    ] = None,
    profile_step: Annotated[
        float, typer.Option(metavar="M", min=5, max=10_000, help="Between the places of the range profile.")
    ] = 50.0,
) -> None:
    """Score the detector: reach, false alarms a kilometre and unsafe clears.

    A simulated or injected drive is scored against its truth. A recording counts as empty, except for the objects in
    --known, and its axis is judged against the track that the train then took. --config changes only the settings
    that it names, so one file can serve for many drives.

    Exit status: 0 whatever the figures are; 1 if a stage failed; 2 for bad input; 3 if a drive was damaged.
    """
    import json

    from ...pipeline import Pipeline
    from ...recordings import open_drive
    from ...simulation.figures import drive_text, figures, figures_text
    from ...simulation.files import load_scenario
    from ...simulation.known_objects import load_known_objects
    from ...simulation.range_profile import profile_text
    from ...simulation.scenarios import SCENARIOS
    from ...simulation.scoring import score_drive
    from ...simulation.trials import recorded_trial, simulated_trial
    from ..logs import configure_logging
    from ..progress import with_progress
    from ..replay.playback import announce_compiling, exit_if_failed, finish, log_notes

    configure_logging(json=False)
    changes = load_config(config)
    trials = []
    drives = []
    for source in sources:
        names = [name for name in SCENARIOS if fnmatchcase(name, source)]
        if not names and not source.endswith(".toml") and Path(source).exists():
            drives.append(open_drive(Path(source), topic, rate, changes.sensor))
            log_notes(drives[-1])
            trials.append(recorded_trial(source, drives[-1], changes))
            continue
        for scenario in (load_scenario(name, seed) for name in names or [source] for seed in _seeds(seeds)):
            trials.append(simulated_trial(scenario.but(mirrored=scenario.mirrored != mirror), changes))

    if range_profile:
        inputs = [config, known, line, *(file for drive in drives for file in drive.files)]
        _check_profile(range_profile, profile_step, len(trials), filter(None, inputs))
    objects = load_known_objects(known, [trial.name for trial in trials]) if known else {}
    learned = load_line(line, route, None)
    scores = []
    failed_frames = 0
    with announce_compiling():
        for trial in trials:
            with Pipeline(trial.config, backend.value, learned) as pipeline:
                frames = with_progress(trial.frames(), trial.frame_count, "scoring")
                scores.append(score_drive(trial.name, frames, pipeline, objects.get(trial.name, ())))
            failed_frames += pipeline.failed_frames
            if not as_json:
                print(printable(drive_text(scores[-1])), flush=True)
        total = figures(scores) | {"losses": [loss for drive in drives for loss in drive.losses]}
        if not as_json:
            print(f"\n{figures_text(total)}", flush=True)
        if range_profile:
            rows = _write_profile(range_profile, trials[0], learned, profile_step)
            total["range_profile"] = [row._asdict() for row in rows]
            if not as_json:
                print(printable(f"\n{profile_text(rows)}\nWrote {range_profile} and {_chart_of(range_profile)}"))
    if as_json:
        print(json.dumps(total, allow_nan=False))
    exit_if_failed(failed_frames)
    for drive in drives:
        finish(drive)


def _chart_of(table: Path) -> Path:
    return table.with_suffix(".html")


def _check_profile(table: Path, step_m: float, drive_count: int, inputs: Iterable[Path]) -> None:
    """Before the drive takes its time."""
    from ..drafts import Draft
    from ..replay.outputs import refuse_overwriting

    if drive_count != 1:
        raise InputError(f"--range-profile follows one drive, and {drive_count} were given; run it for each")
    if table.suffix.lower() != ".csv":
        raise InputError(f"--range-profile writes a table, and its chart beside it; give a name in .csv, not {table}")
    if math.isnan(step_m):
        raise InputError("--profile-step must be a number of metres")
    refuse_overwriting({"--range-profile": table, "the chart of --range-profile": _chart_of(table)}, inputs)
    for path in (table, _chart_of(table)):
        Draft(path).discard()


def _write_profile(table: Path, trial: "Trial", line: "Line | None", step_m: float) -> list["RangeRow"]:
    from ...simulation.range_profile import RangeRow, range_profile
    from ..drafts import replacing
    from ..progress import with_progress
    from ..tables import write_table
    from ..viewer.range_profile import range_page

    def clouds() -> Iterator["Cloud"]:
        return (cloud for cloud, _ in with_progress(trial.frames(), trial.frame_count, "range profile"))

    rows = range_profile(clouds, trial.config, line, step_m)
    write_table(table, RangeRow._fields, (row._asdict() for row in rows))
    with replacing(_chart_of(table)) as chart:
        chart.write(range_page(trial.name, rows).encode())
    return rows


def _seeds(text: str | None) -> list[int | None]:
    if text is None:
        return [None]
    seeds: list[int | None] = []
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,9})(?:-(\d{1,9}))?\s*", part)
        if not match or not 0 <= int(match[2] or match[1]) - int(match[1]) < 1000:
            raise InputError(f"--seeds takes whole numbers and ranges of up to 1000, as in 1,2,7-9 (got {text!r})")
        seeds += range(int(match[1]), int(match[2] or match[1]) + 1)
    return list(dict.fromkeys(seeds))  # a drive counted twice would flatter the bound
