"""`railsight inject`."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ..options import (
    ConfigOption,
    DriveArgument,
    EndOption,
    RateOption,
    StartOption,
    TopicOption,
    check_span,
    load_config,
)
from .simulate import SettingsOption, TruthOption


class Kind(StrEnum):
    person = "person"
    box = "box"
    sphere = "sphere"


def inject(
    drive: DriveArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.mcap", help="The approach, with its settings and truth.")],
    kind: Annotated[Kind, typer.Option("--object", help="What stands on the track.")] = Kind.person,
    at: Annotated[float | None, typer.Option(metavar="M", help="Metres into the drive. [default: its end]")] = None,
    offset: Annotated[float, typer.Option(metavar="M", min=-10, max=10, help="To the left of the centre line.")] = 0.0,
    size: Annotated[
        float | None,
        typer.Option(metavar="M", min=0.05, max=4, help="Its height. [default: person 1.75, box 0.5, sphere 0.3]"),
    ] = None,
    reflectivity: Annotated[float, typer.Option(min=0.01, max=1, help="0.1 is dark clothing.")] = 0.15,
    config: ConfigOption = None,
    topic: TopicOption = None,
    start: StartOption = None,
    end: EndOption = None,
    rate: RateOption = 10.0,
    truth: TruthOption = None,
    settings: SettingsOption = None,
) -> None:
    """Ray-cast a person, a box or a sphere into a recording, on the track as it was later driven."""
    from contextlib import closing
    from itertools import islice

    from ...pipeline import Pipeline
    from ...recordings import open_drive
    from ...simulation import inject as injection
    from ...simulation.files import check_drive_name
    from ..labelled import save
    from ..logs import configure_logging
    from ..progress import with_progress
    from ..replay.outputs import refuse_overwriting
    from ..replay.playback import announce_compiling, finish, log_notes, settings_for

    configure_logging(json=False)
    check_span(start, end)
    check_drive_name(out)
    given = load_config(config) if config else None
    recording = open_drive(drive, topic, rate, given and given.sensor)
    outputs = {"--out": out, "--truth": truth, "--settings": settings}
    refuse_overwriting(outputs, filter(None, [*recording.files, config]))
    chosen = settings_for(recording, given)
    log_notes(recording)
    obstacle = injection.standing(kind.value, size, offset, reflectivity, chosen.track.rails)
    with announce_compiling():
        with Pipeline(chosen, "cpu") as pipeline:
            clouds = with_progress(recording.frames(start, end), recording.frame_count, "following the track")
            with closing(clouds):
                site = injection.site_at(injection.survey(clouds, pipeline, math.inf if at is None else at), at)
        if any(cloud.pose for cloud in islice(recording, 1)):  # the new drive has no transforms
            chosen = chosen.model_copy(update={"sensor": site.facing.settings(chosen.sensor)})
        frames = injection.inject(recording.frames(start, end), site, obstacle, chosen)
        saved = save(with_progress(frames, len(site.places), "ray-casting"), chosen, out, truth, settings)
    first_m = site.places[min(site.places)][0]
    print(f"The {kind} stands {site.at_m:.1f} m into the drive, {first_m:.1f} m ahead of the first frame.\n{saved}")
    finish(recording)
