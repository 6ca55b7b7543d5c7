"""`replay --report`: a drive on one self-contained page."""

import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Self

from ...pipeline import Cloud, Config, Line, Pipeline, Result
from ...recordings import Drive
from ..drafts import Draft
from ..replay.events import Event
from ..replay.summary import Summary
from ..wording import REASONS, losses_in_brief
from .document import as_text, frame_document, script_json
from .profile import Profile
from .sightings import Sighting, Sightings
from .snapshot import snapshot

MAX_BLIND_PICTURES = 20  # a flickering sensor must not bloat the page; every alarm has its picture


class Report:
    """`add` each frame in order. The file appears at the end, and only if there was a frame.

    `drive` gives the page its title and the losses; `start_s` is where in the drive the first frame lies.
    """

    def __init__(self, path: Path, config: Config, drive: Drive | None = None, start_s: float = 0.0) -> None:
        self._path, self._config, self._drive, self._start_s = Path(path), config, drive, start_s
        self._summary = Summary(start_s)
        self._profile = Profile()
        self._sightings, self._blind_events = Sightings(), 0
        self._line: Line | None = None

    def __enter__(self) -> Self:
        self._draft = Draft(self._path)
        self._pictures = tempfile.TemporaryFile("w+", encoding="utf-8")  # a line for each event
        return self

    def add(self, cloud: Cloud, result: Result, pipeline: Pipeline) -> None:
        summary, self._line = self._summary, pipeline.line
        event, time_s = summary.add(result), self._start_s + summary.duration_s
        self._profile.add(result, time_s)
        if event:
            self._save_pictures(summary.events[-2:-1])
        self._sightings.add(summary.frames - 1, time_s, result, pipeline, event)

    def _save_pictures(self, events: list[Event]) -> None:
        """Of the last of `events`, which has ended."""
        sightings = self._sightings.close_event()
        if events:
            if events[-1].level == "blind":
                self._blind_events += 1
                sightings = [
                    one for one in sightings if one.moment.picture and self._blind_events <= MAX_BLIND_PICTURES
                ]
            with self._draft.explaining_errors():
                print("".join(map(_figure, sightings)), file=self._pictures)

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if self._summary.frames:
                self._save_pictures(self._summary.events)
                with self._draft.explaining_errors():
                    self._draft.file.writelines(part.encode() for part in self._page(cut_short=error is not None))
                (self._draft.keep_if_alone if error else self._draft.keep)()
        finally:
            self._draft.discard()
            self._pictures.close()

    def _page(self, cut_short: bool) -> Iterator[str]:
        source = str(self._drive.path) if self._drive else ""
        warnings = ["The replay was cut short. This page covers only the frames before that."] * cut_short
        if self._drive and self._drive.losses:
            warnings.append(f"The drive is damaged: {losses_in_brief(self._drive.losses)}")
        head, foot = frame_document(f"railsight report {source}", self._config, "report.js")
        yield head
        yield f'<div class="report"><header><h1>railsight report</h1><p id="source">{as_text(source)}</p></header>\n'
        yield from (f'<p class="warning">{as_text(warning)}</p>\n' for warning in warnings)
        yield _totals(self._summary)
        yield _chart(self._profile)
        yield "<h3>Events</h3>\n"
        if all(event.level == "blind" for event in self._summary.events):
            yield "<p>No caution and no brake.</p>\n"
        self._pictures.seek(0)
        for event, picture in zip(self._summary.events, self._pictures, strict=False):
            yield _event(event, picture.strip())
        yield f"<details><summary>Summary</summary><pre>{as_text(self._summary.text())}</pre></details>\n"
        yield f"<details><summary>Settings</summary><pre>{as_text(self._config.to_toml())}</pre></details>\n"
        line = f" · line {self._line.digest}" if self._line else ""
        yield f'<p id="deployed">railsight {version("railsight")} · settings {self._config.digest}{line}</p>'
        yield f"</div>\n{foot}"


def _totals(summary: Summary) -> str:
    levels = [event.level for event in summary.events]
    totals = {
        "Frames": (f"{summary.frames:,}", f"in {_clock(summary.duration_s)}"),
        "Distance measured": (f"{summary.distance_m:,.0f}", "m") if summary.had_speed else ("Not known", ""),
        "Brakes": (levels.count("brake"), ""),
        "Cautions": (levels.count("caution"), ""),
        "Blind": (f"{100 * summary.levels['blind'] / summary.frames:.1f}", "% of frames"),
    }
    tiles = "".join(f"<dl><dt>{name}</dt><dd><b>{value}</b> {unit}</dd></dl>" for name, (value, unit) in totals.items())
    return f'<section class="status">{tiles}</section>\n'


def _chart(profile: Profile) -> str:
    keys = {
        "clear": "seen clear",
        "text": "stopping distance",
        "speed": "speed",
        **{level: level for level in ("caution", "brake", "blind")},
    }
    legend = "".join(f'<small class="key" style="--colour: var(--{key})">{name}</small>' for key, name in keys.items())
    return f"""<section class="panel"><h2>Along the drive {legend}</h2>
<canvas id="profile" role="img" aria-label="Level, clear distance and speed along the drive"></canvas>
<script id="profile-data" type="application/json">{script_json(profile.to_dict())}</script></section>
"""


def _event(event: Event, figures: str) -> str:
    what = REASONS.get(event.reason, event.reason)
    what += "" if event.range_m is None else f" at {event.range_m:.1f} m"
    facts = [f"{_clock(event.start_s)} to {_clock(event.end_s)}", f"frames {event.first_frame}–{event.last_frame}"]
    if event.speed_mps is not None:
        facts.append(f"{event.run_m:,.0f} m into the run")
    if event.nearest_m is not None:
        facts.append(f"nearest {event.nearest_m:.1f} m")
    badge = f'<span class="badge" style="--colour: var(--{event.level})">{event.level}</span>'
    heading = f"<h2>{badge}{as_text(what)}<small>{' · '.join(facts)}</small></h2>"
    why = [*filter(None, [event.object_text()]), event.train_text(), *(f"then at {one}" for one in event.changes)]
    lines = "".join(f"<li>{as_text(line[0].upper() + line[1:])}</li>" for line in why)
    return f'<section class="panel event" id="frame-{event.first_frame}">{heading}<ul>{lines}</ul>{figures}</section>\n'


def _figure(sighting: Sighting) -> str:
    frame, time_s, result, picture = sighting.moment
    caption = f"<b>{' · '.join(sighting.names)}</b> at {_clock(time_s)}, frame {frame}"
    if track := next((track for track in result.tracks if track.id == sighting.track_id), None):
        seen = f"{track.returns:,} returns" if track.returns else "only remembered, and drawn dashed"
        caption += f": #{track.id} at {track.distance_m:.1f} m, {seen}"
    scene = script_json(snapshot(result, picture) | {"track_id": sighting.track_id})
    return f'<figure><figcaption>{caption}</figcaption><script type="application/json">{scene}</script></figure>'


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"
