"""`railsight evaluate`."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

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
) -> None:
    """Score the detector: reach, false alarms a kilometre and unsafe clears. A drive with no truth counts as empty."""
    import json

    from ...pipeline import Pipeline
    from ...recordings import open_drive
    from ...simulation.figures import drive_text, figures, figures_text
    from ...simulation.files import load_scenario
    from ...simulation.known_objects import load_known_objects
    from ...simulation.scenarios import SCENARIOS
    from ...simulation.scoring import score_drive
    from ...simulation.trials import recorded_trial, simulated_trial
    from ..logs import configure_logging
    from ..progress import with_progress
    from ..replay.playback import announce_compiling, exit_if_failed, finish, log_notes

    configure_logging(json=False)
    changes, trials, drives = load_config(config), [], []
    for source in sources:
        names = [name for name in SCENARIOS if fnmatchcase(name, source)]
        if not names and not source.endswith(".toml") and Path(source).exists():
            drives.append(open_drive(Path(source), topic, rate, changes.sensor))
            log_notes(drives[-1])
            trials.append(recorded_trial(source, drives[-1], changes))
            continue
        for scenario in (load_scenario(name, seed) for name in names or [source] for seed in _seeds(seeds)):
            trials.append(simulated_trial(scenario.but(mirrored=scenario.mirrored != mirror), changes))

    objects = load_known_objects(known, [trial.name for trial in trials]) if known else {}
    learned, scores, failed_frames = load_line(line, route, None), [], 0
    with announce_compiling():
        for trial in trials:
            with Pipeline(trial.config, backend.value, learned) as pipeline:
                frames = with_progress(trial.frames, trial.frame_count, "scoring")
                scores.append(score_drive(trial.name, frames, pipeline, objects.get(trial.name, ())))
            failed_frames += pipeline.failed_frames
            if not as_json:
                print(printable(drive_text(scores[-1])), flush=True)
    total, losses = figures(scores), [loss for drive in drives for loss in drive.losses]
    print(json.dumps(total | {"losses": losses}, allow_nan=False) if as_json else f"\n{figures_text(total)}")
    exit_if_failed(failed_frames)
    for drive in drives:
        finish(drive)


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
