"""`railsight info`."""

from collections.abc import Iterable

from ..options import ConfigOption, DriveArgument, RateOption, TopicOption, load_config


def info(drive: DriveArgument, config: ConfigOption = None, topic: TopicOption = None, rate: RateOption = 10.0) -> None:
    """Describe a drive and its sensor, and print settings to start from.

    The description is in TOML comments, so `railsight info DRIVE > settings.toml` makes a settings file.
    """
    from ...recordings import open_drive
    from ...recordings.bags.topics import TopicError, cloud_topics
    from .. import survey
    from ..logs import configure_logging
    from ..playback import finish, settings_for
    from ..progress import with_progress

    configure_logging(json=False)
    given = load_config(config) if config else None
    try:
        recording = open_drive(drive, topic, rate)
    except TopicError as error:
        if topic or not (clouds := cloud_topics(error.topics)):
            _show(survey.topic_rows(error.topics, None))
            raise
        recording = open_drive(drive, max(clouds, key=lambda cloud: cloud.messages).name, rate)
        recording.notes.append("there are several PointCloud2 topics; choose one with --topic")
    settings = settings_for(recording, given)

    _show([("Drive", str(drive)), ("Format", recording.format), *(("Note", note) for note in recording.notes)])
    _show(survey.topic_rows(recording.topics, recording.topic))
    _show(("Attached", f"{name}, {len(data)} bytes") for name, data in recording.attachments.items())
    _show(survey.cloud_rows(recording))
    sighting = survey.find_track(recording, settings)
    _show(survey.sensor_rows(sighting, settings))
    stamps = with_progress(recording.stamps(), recording.frame_count, "reading stamps")
    _show(list(survey.timing_rows(stamps, recording.stamps_from)))
    print("\n# Settings to start from. The gauge, the envelope and the braking are not measured: set your own.\n")
    print(survey.suggested_settings(sighting).to_toml(), end="")
    finish(recording)


def _show(rows: Iterable[tuple[str, str]]) -> None:
    for name, text in rows:
        # A name in a recording could hold a line break, and so end the comment.
        print(f"# {name:<9}{''.join(letter if letter.isprintable() else '?' for letter in text)}", flush=True)
