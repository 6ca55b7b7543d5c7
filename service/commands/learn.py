"""`railsight learn`."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...stages.core.errors import InputError
from ..drafts import Draft, replacing
from ..options import ConfigOption, RateOption, TopicOption, load_config
from ..wording import printable

if TYPE_CHECKING:
    from ...pipeline import Config, Line
    from ...recordings import Drive
    from ...stages.line.line import FixtureReport

LONGEST_NAME = 100
ALL = "all"


def learn(
    out: Annotated[Path, typer.Option(metavar="LINE", help="The line file. One that exists is added to.")],
    rides: Annotated[list[Path] | None, typer.Argument(metavar="RIDE...", help="Drives over empty track.")] = None,
    config: ConfigOption = None,
    route: Annotated[str | None, typer.Option(metavar="NAME", help="The route that these rides took.")] = None,
    approve: Annotated[
        list[str] | None,
        typer.Option(metavar="N|all", help="Stop alarming for this fixture. Repeat it, or give a list: 1,3,5-9."),
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Option(metavar="N", help="Forget this fixture. Repeat it, or give a list.")
    ] = None,
    topic: TopicOption = None,
    rate: RateOption = 10.0,
) -> None:
    """Learn a line from empty rides: its course, its surroundings, and the fixtures inside the envelope.

    A fixture alarms until it is approved. Check its picture in LINE.html first.
    """
    from ...pipeline import Config
    from ...pipeline.learning import add_ride
    from ...recordings import open_drive
    from ..logs import configure_logging
    from ..replay.outputs import refuse_overwriting
    from ..replay.playback import finish, settings_for
    from ..viewer.fixtures import fixtures_page

    configure_logging(json=False)
    if route is not None and not (0 < len(route) <= LONGEST_NAME and route.isprintable() and route == route.strip()):
        raise InputError(f"--route takes a name of 1 to {LONGEST_NAME} printable characters, with no space around it")
    dropped = _numbers(drop or [], "--drop")
    approved = None if ALL in (word.strip().lower() for word in approve or []) else _numbers(approve or [], "--approve")
    if both := dropped & (approved or set()):
        raise InputError(f"fixture {min(both)} is given to both --approve and --drop; choose one")
    given = load_config(config) if config else None
    page = out.with_name(f"{out.name}.html")
    drives = [open_drive(ride, topic, rate, given and given.sensor) for ride in dict.fromkeys(rides or [])]
    refuse_overwriting({"--out": out}, filter(None, [*(file for drive in drives for file in drive.files), config]))
    Draft(out).discard()  # a file that cannot be written or read is refused before the rides take their time
    line = _stored(out)
    surveys = [_surveyed(drive, settings_for(drive, given), line) for drive in drives]

    with _alone_in(out.resolve().parent):
        line = _stored(out)  # again, since another run may have added to it meanwhile
        said = []
        for drive, stretches in zip(drives, surveys, strict=True):
            with _naming(drive):
                line, added = add_ride(line, stretches, route)
            said.append(f"{drive.path}: {', then after a break '.join(f'{m:,} m of {name}' for name, m in added)}")
        if line is None:
            raise InputError(f"give at least one ride, since {out} does not exist yet")
        line = line.without_fixtures(dropped).with_approved(approved)
        fixtures = line.fixture_reports()
        with replacing(out) as line_file, replacing(page) as page_file:
            line_file.write(line.to_bytes())
            page_file.write(fixtures_page(out.name, fixtures, _as_learned(given or Config(), line)).encode())
    print(printable("\n".join([*said, *_contents(line, out), *_fixture_list(fixtures, page)])))
    for drive in drives:
        finish(drive)


def _numbers(words: list[str], option: str) -> set[int]:
    numbers = set()
    for part in ",".join(words).replace(",", " ").split():
        first, dash, last = part.partition("-")
        last = last if dash else first
        if not all(end.isdecimal() and len(end) <= 6 for end in (first, last)) or int(first) > int(last):
            raise InputError(f"{option} takes the numbers of fixtures, such as 2 or 1,3,5-9, and not {part!r}")
        numbers.update(range(int(first), int(last) + 1))
    return numbers


def _stored(path: Path) -> "Line | None":
    from ...pipeline import Line

    return Line.load(path) if path.is_file() and path.stat().st_size else None


def _surveyed(drive: "Drive", settings: "Config", line: "Line | None") -> list["Line"]:
    from ...pipeline.learning import survey
    from ..progress import with_progress
    from ..replay.playback import announce_compiling, log_notes, of_one_sensor

    log_notes(drive)
    with _naming(drive), announce_compiling(), closing(with_progress(drive, drive.frame_count, "learning")) as clouds:
        if line:
            line.check_gauge(settings.track)
        return survey(of_one_sensor(clouds, settings.sensor.frame_id), settings)


@contextmanager
def _naming(drive: "Drive") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{drive.path}: {error}") from error


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Lock the folder against another `learn`. The file itself cannot be locked, because it gets replaced."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _as_learned(settings: "Config", line: "Line") -> "Config":
    track = {"gauge_m": line.gauge_m} if line.gauge_m else {"rails": False}
    return settings.but(track=track).model_copy(update={"envelope": line.envelope or settings.envelope})


def _contents(line: "Line", path: Path) -> Iterator[str]:
    yield f"Wrote {path}: {len(line.metres.turns):,} m of track in {path.stat().st_size / 1e3:,.0f} kB"
    for name, start_m, metres in line.routes:
        end_m = line.end_m(name)
        ending = "" if end_m is None else f"; the track ends at {end_m:,.1f} m"
        yield f"Route {name}: chainage {start_m:,} to {start_m + len(metres):,} m{ending}"


def _fixture_list(fixtures: list["FixtureReport"], page: Path) -> Iterator[str]:
    from ..viewer.fixtures import fixture_text

    yield from map(fixture_text, fixtures)
    if not fixtures:
        yield "Nothing stood inside the envelope."
    if waiting := sum(not fixture.approved for fixture in fixtures):
        yield (
            f"Not yet approved, and so still alarming: {waiting} of {len(fixtures)}. Check the pictures in {page}, "
            "then give --approve N (or all) for a part of the line, and --drop N for anything else."
        )
    if doubtful := [
        str(one.number) for one in fixtures if one.approved and one.could_hold_person and not one.ends_track
    ]:
        yield f"Approved, though large enough to be a person: {', '.join(doubtful)}. Check the pictures in {page}."
