"""`replay --report`: a drive on one self-contained page."""

import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Self

from ...pipeline import Cloud, Config, Line, Pipeline, Result
from ...recordings import Drive
from ..drafts import Draft
from ..replay.episodes import GAP_REASON, gravest_level
from ..replay.events import Event
from ..replay.summary import Summary, percent
from ..wording import clock_text, in_words, losses_in_brief, with_lists_on_one_line
from .chart import legend
from .document import as_text, frame_document, heading, script_json, tiles, warnings
from .profile import Profile
from .sightings import Album, Sighting, Sightings
from .snapshot import snapshot

MAX_BLIND_PICTURES = 20  # a flickering sensor must not bloat the page; every alarm has its picture


class Report:
    """`add` each frame in order. The file appears at the end, and only if there was a frame.

    `drive` gives the page its title and the losses. `start_s` and `end_s` are the part of it that was asked for.
    """

    def __init__(
        self, path: Path, config: Config, drive: Drive | None = None, start_s: float = 0.0, end_s: float | None = None
    ) -> None:
        self._path = Path(path)
        self._config = config
        self._drive = drive
        self._summary = Summary(start_s, end_s)
        self._profile = Profile(self._summary)
        self._sightings = Sightings()
        self._blind_pictures = 0
        self._figures_at: dict[tuple[int, int], int] = {}  # offsets in `_figures`, by episode and first frame
        self._line: Line | None = None

    def __enter__(self) -> Self:
        self._draft = Draft(self._path)
        self._figures = tempfile.TemporaryFile()  # a line for each event, since hours of pictures would fill memory
        return self

    def add(self, cloud: Cloud, result: Result, pipeline: Pipeline) -> None:
        self._line = pipeline.line
        events = self._summary.add(result)
        self._profile.add(result)
        self._sightings.add(self._summary.now, result, pipeline, events)
        self._save_figures(self._sightings.take_ended(self._summary.now))

    def _save_figures(self, albums: list[Album]) -> None:
        for album in albums:
            sightings = album.sightings()
            if album.event.level == "blind":
                sightings = [one for one in sightings if one.shot.picture and self._blind_pictures < MAX_BLIND_PICTURES]
                self._blind_pictures += len(sightings)
            with self._draft.explaining_errors():
                self._figures_at[album.event.episode, album.event.first_frame] = self._figures.tell()
                self._figures.write("".join(map(_figure, sightings)).encode() + b"\n")

    def _load_figures(self, event: Event) -> str:
        offset = self._figures_at.get((event.episode, event.first_frame))
        if offset is None:  # a gap in the recording has no picture
            return ""
        self._figures.seek(offset)
        return self._figures.readline().decode()

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if self._summary.frames:
                self._save_figures(self._sightings.albums)
                with self._draft.explaining_errors():
                    self._draft.file.writelines(part.encode() for part in self._page(cut_short=error is not None))
                (self._draft.keep_if_alone if error else self._draft.keep)()
        finally:
            self._draft.discard()
            self._figures.close()

    def _page(self, cut_short: bool) -> Iterator[str]:
        summary = self._summary
        source = str(self._drive.path) if self._drive else ""
        notices = summary.notices()
        if cut_short:
            notices.append("The replay was cut short. This page covers only the frames before that.")
        if self._drive and self._drive.losses:
            notices.append(f"The drive is damaged: {losses_in_brief(self._drive.losses)}")
        head, foot = frame_document(f"railsight report {source}", self._config, "report.js")
        yield f'{head}<div class="report">{heading("railsight report", source)}'
        yield warnings(notices)
        yield _totals(summary)
        yield _facts(summary)
        yield f'<section class="panel" id="profile"><h2>Along the drive {legend(self._profile.rows())}</h2>'
        yield f"{self._profile.chart()}</section>\n<h3>Episodes</h3>\n"
        if without_alarm := summary.without_alarm_text():
            yield f"<p>{without_alarm}</p>\n"
        for events in summary.episodes.grouped():
            yield f'<section class="panel episode {gravest_level(events)}" id="episode-{events[0].episode}">'
            for event in events:
                yield _event(event, self._load_figures(event))
            yield "</section>\n"
        line = f" · line {self._line.digest}" if self._line else ""
        yield f'<h3>Settings</h3><pre id="settings">{as_text(with_lists_on_one_line(self._config.to_toml()))}</pre>\n'
        yield f'<p id="deployed">railsight {version("railsight")} · settings {self._config.digest}{line}</p>'
        yield f"</div>\n{foot}"


def _totals(summary: Summary) -> str:
    return tiles(
        {
            "Frames": (f"{summary.frames:,}", f"in {clock_text(summary.duration_s)}"),
            "Distance measured": (f"{summary.distance_m:,.0f}", "m") if summary.had_speed else ("Not known", ""),
            "Brakes": (str(summary.episodes.count("brake")), ""),
            "Cautions only": (str(summary.episodes.count("caution")), ""),
            "Not watched": (percent(summary.unwatched_share), "% of the time"),
        }
    )


def _facts(summary: Summary) -> str:
    rows = "".join(
        f"<dt>{name}</dt>" + "".join(f"<dd>{as_text(line)}</dd>" for line in lines)
        for name, lines in summary.facts().items()
    )
    return f'<section class="panel"><dl id="facts">{rows}</dl></section>\n'


def _event(event: Event, figures: str) -> str:
    what = in_words(event.reason) + ("" if event.range_m is None else f" at {event.range_m:.1f} m")
    facts = [f"{clock_text(event.start_s)} to {clock_text(event.end_s)}"]
    details = []
    if event.reason == GAP_REASON:
        facts.append(f"before frame {event.last_frame}")
    else:
        facts.append(f"frames {event.first_frame}–{event.last_frame}")
        details = event.details()
    if event.speed_mps is not None:
        facts.append(f"{event.run_m:,.0f} m into the run")
    if event.nearest_m is not None:
        facts.append(f"nearest {event.nearest_m:.1f} m")
    badge = f'<span class="badge" style="--colour: var(--{event.level})">{event.level}</span>'
    title = f"<h2>{badge}{as_text(what)}<small>{' · '.join(facts)}</small></h2>"
    lines = "".join(f"<li>{as_text(line[0].upper() + line[1:])}</li>" for line in details)
    return f'<div class="event" data-frame="{event.first_frame}">{title}<ul>{lines}</ul>{figures}</div>\n'


def _figure(sighting: Sighting) -> str:
    moment, result, picture = sighting.shot
    caption = f"<b>{' · '.join(sighting.names)}</b> at {clock_text(moment.time_s)}, frame {moment.frame}"
    if track := next((track for track in result.tracks if track.id == sighting.track_id), None):
        seen = f"{track.returns:,} returns" if track.returns else "only remembered, and drawn dashed"
        caption += f": #{track.id} at {track.distance_m:.1f} m, {seen}"
    scene = script_json(snapshot(result, picture) | {"track_id": sighting.track_id})
    return f'<figure><figcaption>{caption}</figcaption><script type="application/json">{scene}</script></figure>'
