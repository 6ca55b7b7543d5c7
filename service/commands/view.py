"""`railsight view`."""

from typing import Annotated

import typer

from ..options import BackendChoice, BackendOption, ConfigOption, DriveArgument, RateOption, TopicOption, load_config


def view(
    drive: DriveArgument,
    config: ConfigOption = None,
    http: Annotated[str, typer.Option(metavar="HOST:PORT", help="Where to serve the page.")] = "127.0.0.1:8080",
    topic: TopicOption = None,
    start: Annotated[float | None, typer.Option(metavar="S", help="Begin this many seconds into the drive.")] = None,
    end: Annotated[float | None, typer.Option(metavar="S", help="Stop this many seconds into the drive.")] = None,
    rate: RateOption = 10.0,
    backend: BackendOption = BackendChoice.auto,
) -> None:
    """Play a recorded drive in a browser, with what the detector made of it."""
    from ...pipeline import Config
    from ...recordings import open_drive
    from ..logs import configure_logging
    from ..viewer.player import view_drive

    configure_logging(json=False)
    recording = open_drive(drive, topic, rate)
    attached = None if config else recording.attachments.get("config.toml")
    settings = Config.from_toml(attached.decode()) if attached else load_config(config)
    print(view_drive(recording.frames(start, end), settings, backend.value, http, recording).text())
    if recording.losses:
        raise typer.Exit(3)
