"""The review as one self-contained page. page/review.js draws its pictures, and saves the reviewer's marks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ...pipeline import Config
from ...simulation.figures import CONFIDENCE
from ...simulation.verdicts import Verdict
from ..replay.summary import percent
from ..viewer.document import as_text, frame_document, heading, script_json, tiles, warnings
from ..wording import in_words
from .alarms import ALARMS, Alarm
from .judging import HEADING, blank_for, headline, moment_text, verdict_text
from .review import Review

# The page shows no more than these. The tables beside it are complete.
MOST_ALARMS = 500
MOST_PLACES = 30
MOST_LINES = 30
MARKS = ("true", "false", "unsure")
NOTES = {
    "results_lost": "{:,} results were not written to the journal, and are not counted.",
    "clock_set": "The vehicle's clock was set {:,} times. Dates may be wrong; durations are not.",
    "acknowledged": "A held brake was acknowledged {:,} times.",
}


def alarms_to_show(review: Review) -> list[Alarm]:
    """The alarms for the page. If there are too many, unmarked ones come first, and brakes before cautions."""
    pressing = sorted(review.alarms, key=lambda alarm: (bool(alarm.verdict), alarm.level != "brake"))[:MOST_ALARMS]
    shown = set(pressing)
    return [alarm for alarm in review.alarms if alarm in shown]


def review_page(
    review: Review,
    verdicts: Sequence[Verdict],
    verdict_of: Mapping[Alarm, int],
    unmatched: Sequence[Verdict],
    file: str,
) -> Iterator[str]:
    """`verdict_of` gives the index of each alarm's verdict, and `file` is where those are kept."""
    head, foot = frame_document("railsight review", Config(), "review.css", "review.js")
    inputs = ", ".join(f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in review.inputs.items())
    shown = alarms_to_show(review)
    yield f'{head}<div class="report">{heading("railsight review", inputs)}'
    yield warnings(_notices(review))
    yield _totals(review)
    yield _rates(review)
    yield _shares("Why it was blind", "blind", review.tally.blind_s, review.tally.total_s)
    yield _shares("Warnings", "warned", review.tally.warned_s, review.tally.total_s)
    yield _listing("Possible misses", "misses", [miss.text() for miss in review.misses])
    yield _listing("Verdicts that match no alarm", "unmatched", [verdict_text(verdict) for verdict in unmatched])
    yield from _places(review, {alarm: number for number, alarm in enumerate(shown, 1)})
    yield "<h3>Alarms</h3>\n"
    if len(shown) < len(review.alarms):
        yield f"<p>{len(shown)} of {len(review.alarms):,} are shown. Mark them, and the next run shows others.</p>\n"
    yield _saving(verdicts, file) if shown else "<p>There was no caution and no brake.</p>\n"
    sharing = Counter(verdict_of.values())
    for number, alarm in enumerate(shown, 1):
        own_index = verdict_of[alarm] if sharing[verdict_of.get(alarm, -1)] == 1 else None
        yield _alarm(alarm, number, own_index, review.album.scene_json(alarm))
    yield f"</div>\n{foot}"


def _notices(review: Review) -> list[str]:
    notices = _cut(review.damage + review.drive_problems)
    notices += [text.format(review.notes[event]) for event, text in NOTES.items() if review.notes[event]]
    if len(review.versions) > 1:
        notices.append(f"The figures mix {len(review.versions)} sets of settings or releases.")
    if not review.tally.watched_m:
        notices.append("No running was watched, so there are no rates. Incidents alone do not give any.")
    return notices


def _totals(review: Review) -> str:
    figures = review.figures()

    def share(name: str) -> str:
        return "–" if figures[name] is None else percent(figures[name])

    return tiles(
        {
            "Watched": (f"{figures['watched_km']:,.1f}", "km"),
            "Time": (f"{figures['hours']:,.1f}", "h"),
            "Blind": (share("blind_share"), "%"),
            "Brakes in 100 km": (_number(figures["brake"]["per_100_km"]), ""),
            "Mean clear distance": (_number(figures["mean_clear_m"], 0), "m"),
            "Too fast to stop in sight": (share("outrun_share"), "% of the km"),
        }
    )


def _rates(review: Review) -> str:
    names = "", "All", "True", "False", "Unsure", "Not marked", "In 100 km", "False in 100 km, at most"
    rows = [
        (name, *(f"{value:,}" if isinstance(value, int) else _number(value) for value in review.rates(level).values()))
        for name, level in zip(("Cautions only", "Brakes"), ALARMS, strict=True)
    ]
    method = (
        f"The bound holds with {CONFIDENCE:.0%} confidence, and counts every alarm as false that is not marked true."
    )
    return _panel("How often it alarmed", "rates", f"{_table(names, reversed(rows))}<p>{method}</p>")


def _shares(title: str, name: str, seconds: Mapping[str, float], total_s: float) -> str:
    rows = [
        (in_words(code), f"{time_s / 60:,.1f}", percent(time_s / total_s))
        for code, time_s in sorted(seconds.items(), key=lambda item: -item[1])
        if time_s
    ]
    return _panel(title, name, _table(("", "Minutes", "% of the time"), rows)) if rows else ""


def _places(review: Review, numbers: Mapping[Alarm, int]) -> Iterator[str]:
    yield "<h3>Places where alarms recur</h3>\n"
    places = review.places()
    if unplaced := sum(alarm.chainage_m is None for alarm in review.alarms):
        yield f"<p>The place is not known for {unplaced:,} of the alarms. Only a learned line gives it.</p>\n"
    if not places:
        yield "<p>None was found.</p>\n"
    elif len(places) > MOST_PLACES:
        yield f"<p>These are the {MOST_PLACES} most frequent of {len(places):,}.</p>\n"
    for place in places[:MOST_PLACES]:
        middle = place[len(place) // 2]
        marks = Counter(alarm.verdict or "not marked" for alarm in place)
        counts = [f"{len(place)} alarms", f"{sum(alarm.level == 'brake' for alarm in place)} of them brakes"]
        counts += [f"{count} {mark}" for mark, count in marks.most_common()]
        listed = sorted(numbers[alarm] for alarm in place if alarm in numbers)
        links = " ".join(f'<a href="#alarm-{number}">{number}</a>' for number in listed)
        pictured = (alarm for alarm in place if alarm.picture_at is not None)
        nearest = min(pictured, key=lambda alarm: alarm.nearest_m or 0.0, default=middle)
        title = f"<h2>{as_text(_place_text(middle))}<small>{' · '.join(counts)}</small></h2>"
        body = f"<p>Alarms {links}</p>" * bool(links) + _figure(review.album.scene_json(nearest))
        yield f'<section class="panel place">{title}{body}</section>\n'


def _saving(verdicts: Sequence[Verdict], file: str) -> str:
    kept = script_json({"heading": HEADING, "entries": [verdict.entry() for verdict in verdicts]})
    return (
        f"<p>Was something really in the train's way? Mark each alarm, save the verdicts as <b>{as_text(file)}</b>, "
        "and run the same command again to count them.</p>\n"
        '<div id="saving"><button id="save">Save the verdicts</button><span id="progress" role="status"></span>'
        f'<script type="application/json">{kept}</script></div>\n'
    )


def _alarm(alarm: Alarm, number: int, own_index: int | None, scene_json: str | None) -> str:
    facts = [f"no. {number}", moment_text(alarm), f"for {alarm.duration_s:.1f} s"]
    facts += [] if alarm.speed_mps is None else [f"at {abs(alarm.speed_mps) * 3.6:.0f} km/h"]
    facts += [] if alarm.nearest_m is None else [f"nearest {alarm.nearest_m:.0f} m"]
    facts += [] if alarm.chainage_m is None else [_place_text(alarm)]
    source = f"{alarm.drive}, from {alarm.from_s:.1f} s" if alarm.drive else f"Run {alarm.run_id}"
    source += "" if alarm.is_counted else ". It is known only from this incident, so it is not in the rates"
    about: dict[str, Any] = {
        "entry": blank_for(alarm).entry() | {"verdict": alarm.verdict, "note": alarm.note},
        "index": own_index,
    }
    choices = "".join(f'<label><input type="radio" name="mark-{number}" value="{m}"> {m}</label>' for m in MARKS)
    return (
        f'<section class="panel episode alarm {as_text(alarm.level)}" id="alarm-{number}">'
        f'<h2><span class="badge">{as_text(alarm.level)}</span>{as_text(headline(alarm))}'
        f"<small>{as_text(' · '.join(facts))}</small></h2><p>{as_text(source)}</p>{_figure(scene_json)}"
        f'<fieldset aria-label="Verdict on alarm {number}">{choices}'
        '<input type="text" placeholder="What was it?" aria-label="Note" maxlength="500">'
        f'<script type="application/json">{script_json(about)}</script></fieldset></section>\n'
    )


def _place_text(alarm: Alarm) -> str:
    return f"{alarm.chainage_m:,.0f} m along {alarm.route}"


def _figure(scene_json: str | None) -> str:
    if scene_json is None:
        return "<p>No picture was kept.</p>"
    return f'<figure><script type="application/json">{scene_json}</script></figure>'


def _listing(title: str, name: str, lines: Sequence[str]) -> str:
    items = "".join(f"<li>{as_text(line)}</li>" for line in _cut(lines))
    return _panel(title, name, f"<ul>{items}</ul>") if lines else ""


def _cut(lines: Sequence[str]) -> list[str]:
    more = len(lines) - MOST_LINES
    return [*lines[:MOST_LINES], *[f"And {more:,} more, which `batch` has printed."] * (more > 0)]


def _panel(title: str, name: str, body: str) -> str:
    return f'<section class="panel" id="{name}"><h2>{title}</h2>{body}</section>\n'


def _table(names: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{name}</th>" for name in names)
    body = "".join("<tr>" + "".join(f"<td>{as_text(cell)}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _number(value: float | None, digits: int = 2) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"
