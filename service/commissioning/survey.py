"""All that `info` finds, as a settings file that begins with the description in comments."""

from collections.abc import Iterable

import tomli_w

from ...pipeline import Config
from ...recordings import Drive
from ..progress import with_progress
from ..replay.playback import announce_compiling
from ..wording import with_lists_on_one_line
from .description import Row, cloud_rows, timing_rows, topic_rows
from .mount import find_mount
from .ride import find_own_parts, survey_ride


class Sheet:
    """Text that is printed as it is found, and kept."""

    def __init__(self) -> None:
        self.text = ""

    def add(self, rows: Iterable[Row]) -> None:
        for name, text in rows:
            # A name in a recording could hold a line break, and so end the comment.
            self.write(f"# {name:<9}{''.join(letter if letter.isprintable() else '?' for letter in text)}\n")

    def write(self, text: str) -> None:
        self.text += text
        print(text, end="", flush=True)


def survey(drive: Drive, settings: Config, sheet: Sheet) -> bool:
    """Describe the drive, measure the vehicle, and write it all on the sheet. Returns whether the mount was found."""
    notes = list(drive.notes)
    sheet.add([("Drive", str(drive.path)), ("Format", drive.format), *(("Note", note) for note in notes)])
    sheet.add(topic_rows(drive.topics, drive.topic))
    sheet.add(("Attached", f"{name}, {len(data)} bytes") for name, data in drive.attachments.items())
    sheet.add(cloud_rows(drive))
    stamps = with_progress(drive.stamps(), drive.frame_count, "reading stamps")
    sheet.add(list(timing_rows(stamps, drive.stamps_from)))
    sheet.add(("Note", note) for note in drive.notes if note not in notes)
    with announce_compiling():
        found, rows = find_mount(drive, settings) if settings.track.rails else (settings, [])
        sheet.add(rows)
        if found:
            settings, rows = find_own_parts(drive, found)
            sheet.add(rows)
        sheet.add(survey_ride(with_progress(drive, drive.frame_count, "riding"), settings))
    state = "The envelope and the braking are not measured: set your own." if found else "They are NOT COMMISSIONED."
    sheet.write(f"\n# Settings to start from. {state}\n\n{with_lists_on_one_line(_as_toml(settings))}")
    return found is not None


def _as_toml(settings: Config) -> str:
    """The settings, without `max_range_m` unless the user set it.

    Writing the default down would keep it in force when a later release raises it.
    """
    is_default = settings.sensor.max_range_m == Config().sensor.max_range_m
    return tomli_w.dumps(settings.model_dump(mode="json", exclude={"sensor": {"max_range_m"}} if is_default else None))
