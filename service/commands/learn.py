"""`railsight learn`."""

from pathlib import Path
from typing import Annotated

import typer

from ...stages.core.errors import InputError
from ..options import ConfigOption, RateOption, TopicOption, load_config
from ..wording import printable

LONGEST_NAME = 100


def learn(
    out: Annotated[Path, typer.Option(metavar="LINE", help="The line file. One that exists is added to.")],
    rides: Annotated[list[Path] | None, typer.Argument(metavar="RIDE...", help="Drives over empty track.")] = None,
    config: ConfigOption = None,
    route: Annotated[str | None, typer.Option(metavar="NAME", help="The route that these rides took.")] = None,
    drop: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Forget this fixture. It may be repeated.")
    ] = None,
    topic: TopicOption = None,
    rate: RateOption = 10.0,
) -> None:
    """Learn a line from empty rides: its course, its surroundings, and the fixtures inside the envelope.

    The fixtures raise no alarm from then on, so check their pictures in LINE.html.
    """
    from contextlib import closing

    from ...pipeline import Config, Line
    from ...pipeline.learning import learn as add_ride
    from ...recordings import open_drive
    from ..drafts import replacing
    from ..logs import configure_logging
    from ..progress import with_progress
    from ..replay.outputs import refuse_overwriting
    from ..replay.playback import announce_compiling, finish, log_notes, of_one_sensor, settings_for
    from ..viewer.fixtures import fixture_text, fixtures_page

    configure_logging(json=False)
    if route is not None and not (0 < len(route) <= LONGEST_NAME and route.isprintable() and route == route.strip()):
        raise InputError(f"--route takes a name of 1 to {LONGEST_NAME} printable characters, with no space around it")
    given, page = load_config(config) if config else None, out.with_name(f"{out.name}.html")
    drives = [open_drive(ride, topic, rate, given and given.sensor) for ride in dict.fromkeys(rides or [])]
    refuse_overwriting({"--out": out}, filter(None, [*(file for drive in drives for file in drive.files), config]))
    line, settings = Line.load(out) if out.is_file() and out.stat().st_size else None, given or Config()
    with replacing(out) as line_file, replacing(page) as page_file, announce_compiling():
        for drive in drives:
            settings = settings_for(drive, given)
            log_notes(drive)
            with closing(with_progress(drive, drive.frame_count, "learning")) as clouds:
                try:
                    line, stretches = add_ride(of_one_sensor(clouds, settings.sensor.frame_id), settings, line, route)
                except InputError as error:
                    raise InputError(f"{drive.path}: {error}") from error
            print(
                printable(
                    f"{drive.path}: {', then after a break '.join(f'{m:,} m of {name}' for name, m in stretches)}"
                )
            )
        if line is None:
            raise InputError(f"give at least one ride, since {out} does not exist yet")
        line = line.without_fixtures(drop or [])
        line_file.write(line.to_bytes())
        fixtures = line.fixture_reports()
        page_file.write(fixtures_page(out.name, fixtures, settings).encode())
    lines = [f"Wrote {out}: {len(line.metres.turns):,} m of track in {out.stat().st_size / 1e3:,.0f} kB"]
    lines += [
        f"Route {name}: chainage {start_m:,} to {start_m + len(metres):,} m" for name, start_m, metres in line.routes
    ]
    lines += map(fixture_text, fixtures)
    lines.append(
        f"These raise no alarm. Check their pictures in {page}, and forget one with --drop N."
        if fixtures
        else "Nothing stood inside the envelope."
    )
    print(printable("\n".join(lines)))
    for drive in drives:
        finish(drive)
