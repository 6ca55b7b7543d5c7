"""The week's review: what the journals, the incidents and the drives hold, gathered one file at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from ...simulation.figures import most_per_km
from ...stages.core.errors import InputError
from ..journal import Entry, Note, Picture, Run, Spell, read_journal
from ..wording import printable
from .alarms import ALARMS, Alarm, AlarmFinder
from .album import Album
from .job import Outcome
from .judging import SLACK_S, Span, date_text
from .tally import Tally

PLACE_GAP_M = 5.0  # alarms closer together than this are at one place; it exceeds the error of a chainage
LONGEST_PLACE_M = 20.0  # or alarms all along the line would count as one place
SAVED_WITHIN_S = 60.0  # an incident waits while the one before it is written
MISS_TRIGGERS = {"button": "The driver pressed the button", "hard_braking": "The driver braked hard with no alarm"}


class Miss(NamedTuple):
    """A moment at which the driver saw something that raised no alarm."""

    trigger: str
    run_id: str
    at: float
    incident: str = ""

    def text(self) -> str:
        evidence = f"see {self.incident}" if self.incident else "its incident is not among the inputs"
        return f"{MISS_TRIGGERS[self.trigger]} at {date_text(self.at)}; {evidence}"


class Review:
    """Add the journals first, so that an incident's alarm is known as one of theirs."""

    def __init__(self, album: Album) -> None:
        self.album = album
        self.tally = Tally()
        self.alarms: list[Alarm] = []
        self.misses: list[Miss] = []
        self.damage: list[str] = []  # of journals
        self.drive_problems: list[str] = []
        self.inputs: Counter[str] = Counter()
        self.notes: Counter[str] = Counter()  # the journals' own, by event
        self.versions: set[tuple[str, str]] = set()  # of railsight and of the settings, in the runs that are counted

    def add_journals(self, paths: Iterable[Path]) -> None:
        """A run's files must come in their order. Those of other runs may lie between them."""
        finders: dict[str, AlarmFinder] = {}
        for path in paths:
            self.inputs["journal file"] += 1
            run = Run(0.0, printable(path.name), "", "", "", "", None)  # in case its first record is damaged
            for entry in self._entries(path):
                if isinstance(entry, Run):
                    run = entry
                    self.versions.add((run.version, run.settings_digest))
                elif isinstance(entry, Note):
                    self._add_note(entry, run)
                else:
                    finder = finders.get(run.run_id) or finders.setdefault(run.run_id, AlarmFinder(run_id=run.run_id))
                    self._add(entry, finder, run, is_counted=True)
        if finders:
            self.inputs["run"] = len(finders)
        self.alarms += sorted((a for finder in finders.values() for a in finder.alarms), key=lambda a: a.at or 0.0)

    def add_drive(self, outcome: Outcome, logbook: Path) -> None:
        drive = printable(outcome.drive)
        if outcome.problem:
            self.drive_problems.append(f"{outcome.status.capitalize()}: {drive}: {outcome.problem}")
        if outcome.status == "failed":
            return
        is_counted = outcome.incident is None
        self.inputs["drive" if is_counted else "incident"] += 1
        finder = AlarmFinder(drive, (outcome.incident or {}).get("run_id", ""))
        run = Run(0.0, "", "", "", "", "", None)
        for entry in self._entries(logbook):
            if isinstance(entry, Run):
                run = entry
                self.versions |= {(run.version, run.settings_digest)} if is_counted else set()
            elif not isinstance(entry, Note):
                self._add(entry, finder, run, is_counted)
        if outcome.incident is None:
            self.alarms += finder.alarms
        else:
            self._add_incident(drive, outcome.incident, finder.alarms)

    def rates(self, level: str) -> dict[str, Any]:
        """Counts and rates of the alarms that rose to this level.

        The bound counts all as false that are not marked true.
        """
        verdicts = Counter(alarm.verdict for alarm in self.alarms if alarm.is_counted and alarm.level == level)
        km = self.tally.watched_m / 1000
        bound = most_per_km(verdicts.total() - verdicts["true"], km)
        return {
            "alarms": verdicts.total(),
            **{mark or "unmarked": verdicts[mark] for mark in ("true", "false", "unsure", "")},
            "per_100_km": 100 * verdicts.total() / km if km else None,
            "false_per_100_km_at_most": bound and 100 * bound,
        }

    def figures(self) -> dict[str, Any]:
        """Plain values. None is what was not measured."""
        tally = self.tally
        return {
            "hours": tally.total_s / 3600,
            "watched_km": tally.watched_m / 1000,
            "blind_share": tally.unwatched_s / tally.total_s if tally.total_s else None,
            "blind_s": dict(tally.blind_s),
            "mean_clear_m": tally.mean_clear_m,
            "outrun_share": tally.outrun_m / tally.watched_m if tally.watched_m else None,
            **{level: self.rates(level) for level in ALARMS},
            "possible_misses": [miss.text() for miss in self.misses],
            "damage": self.damage,
        }

    def places(self) -> list[list[Alarm]]:
        """The alarms at each place that has had several, the most frequent first."""
        by_route: dict[str, list[tuple[float, Alarm]]] = defaultdict(list)
        for alarm in self.alarms:
            if alarm.route is not None and alarm.chainage_m is not None:
                by_route[alarm.route].append((alarm.chainage_m, alarm))
        places: list[list[Alarm]] = []
        for placed in by_route.values():
            start_m = last_m = -float("inf")
            for chainage_m, alarm in sorted(placed, key=lambda pair: pair[0]):
                if chainage_m - last_m > PLACE_GAP_M or chainage_m - start_m > LONGEST_PLACE_M:
                    places.append([])
                    start_m = chainage_m
                places[-1].append(alarm)
                last_m = chainage_m
        return sorted((place for place in places if len(place) > 1), key=len, reverse=True)

    def _entries(self, path: Path) -> Iterable[Entry]:
        try:
            yield from read_journal(path, self.damage)
        except InputError as error:
            self.damage.append(str(error))

    def _add(self, entry: Spell | Picture, finder: AlarmFinder, run: Run, is_counted: bool) -> None:
        if isinstance(entry, Spell):
            finder.add(entry)
            if is_counted:
                self.tally.add(entry)
        elif finder.latest:
            self.album.add(finder.latest, entry, run.settings)

    def _add_note(self, note: Note, run: Run) -> None:
        self.notes[note.event] += note.details.get("results", 1)
        if note.event == "incident" and note.details.get("trigger") in MISS_TRIGGERS:
            self.misses.append(Miss(note.details["trigger"], run.run_id, note.at))

    def _add_evidence(self, saved: Miss) -> None:
        """Attach a saved incident to the miss that the journal noted just before it, or else add it as a new miss."""
        for index, miss in reversed(list(enumerate(self.misses))):
            is_alike = (miss.trigger, miss.run_id, miss.incident) == (saved.trigger, saved.run_id, "")
            if is_alike and -SLACK_S < saved.at - miss.at < SAVED_WITHIN_S:
                self.misses[index] = miss._replace(incident=saved.incident)
                return
        self.misses.append(saved)

    def _add_incident(self, drive: str, about: dict[str, Any], alarms: list[Alarm]) -> None:
        if about["trigger"] in MISS_TRIGGERS:
            self._add_evidence(Miss(about["trigger"], about["run_id"], about["at"], drive))
        of_the_run = [alarm for alarm in self.alarms if alarm.run_id and alarm.run_id == about["run_id"]]
        for alarm in alarms:
            alarm.is_counted = False
            known = next((other for other in of_the_run if _is_the_same(alarm, other)), None)
            if known is None:
                self.alarms.append(alarm)
            elif not known.drive:
                known.drive = drive
                known.from_s = alarm.from_s
                known.stamp = alarm.stamp
                known.picture_at = known.picture_at if alarm.picture_at is None else alarm.picture_at


def _is_the_same(alarm: Alarm, other: Alarm) -> bool:
    """Whether two alarms of one run were raised at the same frames, for something at the same distances."""
    if alarm.stamp is None or other.stamp is None:
        return False
    spans = (
        Span("", a.stamp or 0.0, (a.stamp or 0.0) + a.duration_s, a.nearest_m or 0.0, a.farthest_m)
        for a in (alarm, other)
    )
    return Span.likeness(*spans) > 0
