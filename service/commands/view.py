"""`railsight view`."""

from typing import Annotated

import typer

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
    load_config,
    load_line,
)


def view(
    drive: DriveArgument,
    config: ConfigOption = None,
    http: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to serve the page.")] = "127.0.0.1:8080",
    topic: TopicOption = None,
    start: StartOption = None,
    end: EndOption = None,
    rate: RateOption = 10.0,
    backend: BackendOption = BackendChoice.auto,
    line: LineOption = None,
    route: RouteOption = None,
) -> None:
    """Play a recorded drive in a browser, with what the detector made of it."""
    from ...recordings import open_drive
    from ..logs import configure_logging
    from ..replay.playback import finish, log_notes, settings_for
    from ..viewer.player import view_drive

    configure_logging(json=False)
    check_span(start, end)
    given = load_config(config) if config else None
    recording = open_drive(drive, topic, rate, given and given.sensor)
    settings = settings_for(recording, given)
    log_notes(recording)
    learned = load_line(line, route, settings)
    clouds = recording.frames(start, end)
    summary = view_drive(clouds, settings, backend.value, http, recording, start or 0.0, end, learned)
    print(summary.text())
    finish(recording, summary.failed_frames)
