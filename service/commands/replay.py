"""`railsight replay`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import BackendChoice, BackendOption, ConfigOption, DriveArgument, RateOption, TopicOption, load_config


def replay(
    drive: DriveArgument,
    config: ConfigOption = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write one JSON line for each frame.")] = None,
    topic: TopicOption = None,
    start: Annotated[float | None, typer.Option(metavar="S", help="Begin this many seconds into the drive.")] = None,
    end: Annotated[float | None, typer.Option(metavar="S", help="Stop this many seconds into the drive.")] = None,
    rate: RateOption = 10.0,
    backend: BackendOption = BackendChoice.auto,
) -> None:
    """Run a recorded drive through the detector, and say what it saw."""
    import json
    from contextlib import ExitStack

    from ...pipeline import Config, Pipeline
    from ...recordings import open_drive
    from ..logs import configure_logging
    from ..playback import play
    from ..summary import Summary

    configure_logging(json=False)
    recording = open_drive(drive, topic, rate)
    attached = None if config else recording.attachments.get("config.toml")
    settings = Config.from_toml(attached.decode()) if attached else load_config(config)
    summary = Summary(start or 0.0)
    with Pipeline(settings, backend.value) as pipeline, ExitStack() as stack:
        lines = stack.enter_context(out.open("w")) if out else None
        for _, result in play(recording.frames(start, end), pipeline):
            summary.add(result)
            if lines:
                lines.write(json.dumps(result.to_dict()) + "\n")
    print(summary.text())
