"""Which verdict belongs to which alarm. An alarm moves a little when the settings change, and keeps its verdict."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import tomli_w

from ...simulation.verdicts import TABLE, Verdict, read_verdicts_text
from ..drafts import replacing
from ..wording import clock_text, in_words
from .alarms import Alarm

SLACK_S = 1.0  # by which other settings may move an alarm
SLACK_M = 2.0
FRAME_S = 0.05  # so that a span of one frame has a length
HEADING = """\
# Verdicts on alarms. Mark them in review.html, or set each `verdict` here to "true", "false" or "unsure".
# `railsight batch` adds new alarms at the end, and changes nothing else.
"""


class Span(NamedTuple):
    """An alarm's extent in time and in distance."""

    source: str  # a drive or a run
    from_s: float
    to_s: float
    nearest_m: float
    farthest_m: float | None

    def likeness(self, other: "Span") -> float:
        """The share of their time that they have in common. Below 0 it is the seconds between them."""
        nearest_m = max(self.nearest_m, other.nearest_m)
        if any(span.farthest_m is not None and span.farthest_m + SLACK_M < nearest_m for span in (self, other)):
            return -math.inf
        common_s = min(self.to_s, other.to_s) - max(self.from_s, other.from_s) + FRAME_S
        whole_s = max(self.to_s, other.to_s) - min(self.from_s, other.from_s) + FRAME_S
        return common_s / whole_s if common_s > 0 else common_s


def spans_of(verdict: Verdict) -> list[Span]:
    distances_m = verdict.nearest_m, verdict.farthest_m
    in_drive = Span(verdict.drive, verdict.from_s, verdict.to_s, *distances_m)
    in_run = Span(verdict.run_id, verdict.at, verdict.at, *distances_m)
    return [span for span in (in_drive, in_run) if span.source]


def matches(wanted: Sequence[Verdict], among: Sequence[Verdict]) -> Iterable[tuple[int, int, float]]:
    """Each matching pair, as its index in `wanted`, its index in `among`, and their likeness.

    A verdict that overlaps nothing matches whatever lies within `SLACK_S` of it.
    """
    by_minute: dict[tuple[str, int], list[tuple[int, Span]]] = defaultdict(list)
    for index, verdict in enumerate(among):
        for span in spans_of(verdict):
            for minute in _minutes(span):
                by_minute[span.source, minute].append((index, span))
    for index, verdict in enumerate(wanted):
        found = {
            other_index: likeness
            for span in spans_of(verdict)
            for minute in _minutes(span)
            for other_index, other in by_minute.get((span.source, minute), ())
            if (likeness := span.likeness(other)) > -SLACK_S
        }
        overlaps = any(likeness > 0 for likeness in found.values())
        yield from ((index, other, likeness) for other, likeness in found.items() if likeness > 0 or not overlaps)


def judge(alarms: Sequence[Alarm], verdicts: Sequence[Verdict]) -> tuple[dict[Alarm, int], list[Verdict]]:
    """Gives each alarm its verdict. Returns the index of each one's, and the marked verdicts that match no alarm."""
    starts = {alarm.drive: alarm.stamp - alarm.from_s for alarm in alarms if alarm.drive and alarm.stamp is not None}
    found = list(matches([_following_moves(v, starts) for v in verdicts], [blank_for(a) for a in alarms]))
    chosen: dict[Alarm, int] = {}
    for index, alarm_index, _ in sorted(found, key=lambda match: (bool(verdicts[match[0]].verdict), match[2])):
        chosen[alarms[alarm_index]] = index  # the best comes last
    for alarm, index in chosen.items():
        alarm.verdict = verdicts[index].verdict
        alarm.note = verdicts[index].note
    matched = {index for index, _, _ in found}
    return chosen, [verdict for index, verdict in enumerate(verdicts) if verdict.verdict and index not in matched]


def blank_for(alarm: Alarm) -> Verdict:
    """The unmarked verdict that names this alarm."""
    keys: dict[str, object] = {"what": f"{alarm.level}: {headline(alarm)}, {moment_text(alarm)}"}
    if alarm.drive:
        span_s = {"from_s": round(alarm.from_s, 3), "to_s": round(alarm.from_s + alarm.duration_s, 3)}
        keys |= {"drive": alarm.drive, **span_s, "stamp": alarm.stamp}
    if alarm.at is not None:
        keys |= {"run_id": alarm.run_id, "at": round(alarm.at, 3)}
    if alarm.nearest_m is not None and alarm.farthest_m is not None:
        nearest_m = max(math.floor(alarm.nearest_m), 0)
        keys |= {"nearest_m": nearest_m, "farthest_m": max(math.ceil(alarm.farthest_m), nearest_m)}
    return Verdict.model_validate(keys)


def add_blanks(path: Path, blanks: Sequence[Verdict]) -> None:
    """Append unmarked verdicts to the file. What the reviewer wrote stays as it is, with any comments."""
    if path.exists() and not blanks:
        return
    text = read_verdicts_text(path) if path.exists() else HEADING
    added = "".join(f"\n[[{TABLE}]]\n{tomli_w.dumps(blank.entry())}" for blank in blanks)
    with replacing(path) as file:
        file.write(f"{text.rstrip()}\n{added}".encode())


def verdict_text(verdict: Verdict) -> str:
    where = f"{verdict.from_s:.1f} s of {verdict.drive}" if verdict.drive else f"run {verdict.run_id}"
    return "; ".join(filter(None, [f"{verdict.verdict}, at {where}", verdict.what, verdict.note]))


def headline(alarm: Alarm) -> str:
    return in_words(alarm.reason) + ("" if alarm.first_m is None else f" at {alarm.first_m:.0f} m")


def moment_text(alarm: Alarm) -> str:
    return f"{clock_text(alarm.from_s)} into the drive" if alarm.at is None else date_text(alarm.at)


def date_text(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC" if 0 <= at < 2**35 else "an unknown time"


def _minutes(span: Span) -> range:
    """The minutes that the span touches, up to a day of them."""
    first = int((span.from_s - SLACK_S) // 60)
    last = int((span.to_s + SLACK_S) // 60)
    return range(first, min(last, first + 24 * 60) + 1)


def _following_moves(verdict: Verdict, starts: Mapping[str, float]) -> Verdict:
    """The verdict with its drive's new path, if that was moved. The drive is known by its name and first stamp."""
    if not verdict.drive or verdict.stamp is None or verdict.drive in starts or os.path.exists(verdict.drive):  # noqa: PTH110 - it never raises
        return verdict
    start = verdict.stamp - verdict.from_s
    name = Path(verdict.drive).name
    moved = [drive for drive, stamp in starts.items() if abs(stamp - start) < SLACK_S and Path(drive).name == name]
    return verdict.model_copy(update={"drive": moved[0]}) if len(moved) == 1 else verdict
