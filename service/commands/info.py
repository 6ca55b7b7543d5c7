"""`railsight info`."""

from pathlib import Path
from typing import Annotated

import typer

from ...stages.core.errors import InputError
from ..options import ConfigOption, DriveArgument, RateOption, TopicOption, load_config


def info(
    drive: DriveArgument,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the settings here, whole or not at all.")
    ] = None,
    config: ConfigOption = None,
    topic: TopicOption = None,
    rate: RateOption = 10.0,
) -> None:
    """Describe a drive, and commission a vehicle from a short empty ride: its mount, gauge and own parts.

    Settings from --config are kept unless they are measured. If the mount is not found, an existing --out stays.
    """
    from ...recordings import open_drive
    from ...recordings.bags.topics import TopicError, cloud_topics
    from ..commissioning.description import topic_rows
    from ..commissioning.survey import Sheet, survey
    from ..drafts import Draft, replacing
    from ..logs import configure_logging
    from ..replay.outputs import refuse_overwriting
    from ..replay.playback import finish, settings_for

    configure_logging(json=False)
    given = load_config(config) if config else None
    sheet = Sheet()
    try:
        recording = open_drive(drive, topic, rate, given and given.sensor)
    except TopicError as error:
        clouds = cloud_topics(error.topics)
        if topic or out or not clouds:  # settings for the wrong sensor must not be kept
            sheet.add(topic_rows(error.topics, None))
            raise
        chosen = max(clouds, key=lambda cloud: cloud.messages).name
        recording = open_drive(drive, chosen, rate, given and given.sensor)
        names = ", ".join(cloud.name for cloud in clouds)
        recording.notes.append(f"this is only {chosen}, of the sensors {names}; choose one with --topic")
    if out:
        refuse_overwriting({"--out": out}, recording.files)
        Draft(out).discard()  # better to fail now than after the ride

    is_commissioned = survey(recording, settings_for(recording, given), sheet)
    if out:
        if out.exists() and out.stat().st_size and not is_commissioned:
            raise InputError(f"the mount was not found, so {out} is left as it is; follow the advice above")
        with replacing(out) as file:
            file.write(sheet.text.encode())
    finish(recording)
