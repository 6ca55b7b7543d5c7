"""`railsight info`."""

from collections.abc import Iterable

from ..options import ConfigOption, DriveArgument, RateOption, TopicOption, load_config


def info(drive: DriveArgument, config: ConfigOption = None, topic: TopicOption = None, rate: RateOption = 10.0) -> None:
    """Describe a drive, and commission a vehicle from a short empty ride: its mount, gauge and own parts.

    The description is in TOML comments, so `railsight info DRIVE > settings.toml` makes a settings file.
    """
    from ...recordings import open_drive
    from ...recordings.bags.topics import TopicError, cloud_topics
    from ..commissioning import description, mount, ride
    from ..logs import configure_logging
    from ..progress import with_progress
    from ..replay.playback import announce_compiling, finish, settings_for

    configure_logging(json=False)
    given = load_config(config) if config else None
    try:
        recording = open_drive(drive, topic, rate, given and given.sensor)
    except TopicError as error:
        if topic or not (clouds := cloud_topics(error.topics)):
            _show(description.topic_rows(error.topics, None))
            raise
        recording = open_drive(drive, max(clouds, key=lambda cloud: cloud.messages).name, rate, given and given.sensor)
        recording.notes.append("there are several PointCloud2 topics; choose one with --topic")
    settings = settings_for(recording, given)

    _show([("Drive", str(drive)), ("Format", recording.format), *(("Note", note) for note in recording.notes)])
    _show(description.topic_rows(recording.topics, recording.topic))
    _show(("Attached", f"{name}, {len(data)} bytes") for name, data in recording.attachments.items())
    _show(description.cloud_rows(recording))
    stamps = with_progress(recording.stamps(), recording.frame_count, "reading stamps")
    _show(list(description.timing_rows(stamps, recording.stamps_from)))
    with announce_compiling():
        found, rows = mount.find_mount(recording, settings) if settings.track.rails else (settings, [])
        _show(rows)
        if found:
            settings, rows = ride.find_own_parts(recording, found)
            _show(rows)
        settings, rows = ride.survey_ride(with_progress(recording, recording.frame_count, "riding"), settings)
        _show(rows)
    state = "The envelope and the braking are not measured: set your own." if found else "They are NOT COMMISSIONED."
    print(f"\n# Settings to start from. {state}\n")
    print(settings.to_toml(), end="")
    finish(recording)


def _show(rows: Iterable[tuple[str, str]]) -> None:
    for name, text in rows:
        # A name in a recording could hold a line break, and so end the comment.
        print(f"# {name:<9}{''.join(letter if letter.isprintable() else '?' for letter in text)}", flush=True)
