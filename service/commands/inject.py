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
    """Ray-cast a person, a box or a sphere into a recording, on the track as it was later driven.

    The new drive ends 5 m before the object. It begins 300 m before it, or 50 m beyond the sensor's range if that is
    more, but not before the track or the speed was last lost. With --start, --at counts from there. The object hides
    what is behind it, and never shows from much farther than the recording's own farthest return.

    \b
    Limits:
    - Without rings, the sensor's silent rays are unknown. The object is then
      thinner against the sky, and the reach errs low.
    - The object's place is only as good as the measured course. With a narrow
      view in a tunnel it was up to 3 m off, so check a miss with `view`.
    - With rails = false, an object round the next bend counts as missed.
    - A real object in the envelope counts as a false alarm.
    """
    from contextlib import closing
    from itertools import islice

    from ...pipeline import Pipeline
    from ...simulation import inject as injection
    from ...simulation.files import check_drive_name
    from ..labelled import save
    from ..logs import configure_logging
    from ..progress import with_progress
    from ..replay.outputs import refuse_overwriting
    from ..replay.playback import announce_compiling, finish, open_with_settings

    configure_logging(json=False)
    check_span(start, end)
    check_drive_name(out)
    recording, chosen = open_with_settings(drive, config, topic, rate)
    outputs = {"--out": out, "--truth": truth, "--settings": settings}
    refuse_overwriting(outputs, filter(None, [*recording.files, config]))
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
