"""`railsight view`."""

from typing import Annotated

import typer

from ..live.options import HttpHostOption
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


def view(
    drive: DriveArgument,
    config: ConfigOption = None,
    http: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to serve the page.")] = "127.0.0.1:8080",
    http_host: HttpHostOption = None,
    topic: TopicOption = None,
    start: StartOption = None,
    end: EndOption = None,
    rate: RateOption = 10.0,
    backend: BackendOption = BackendChoice.auto,
    line: LineOption = None,
    route: RouteOption = None,
) -> None:
    """Play a recorded drive in a browser, with what the detector made of it."""
    from ..logs import configure_logging
    from ..replay.playback import finish, open_with_settings, pipeline_for
    from ..viewer.player import Player

    configure_logging(json=False)
    check_span(start, end)
    recording, settings = open_with_settings(drive, config, topic, rate)
    pipeline = pipeline_for(recording, settings, backend.value, load_line(line, route, settings))
    player = Player(settings, recording, start or 0.0, end)
    player.serve(recording.frames(start, end), pipeline, http, http_host or [])
    print(player.summary.text())
    finish(recording, player.summary.failed_frames)
