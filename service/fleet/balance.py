"""Which of two runs over the same frames is the better, by the reviewer's verdicts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from statistics import fmean

from ...simulation.verdicts import Verdict
from ..journal_rows import Row, spell_of
from .alarms import Alarm, AlarmFinder
from .judging import blank_for, headline, judge, matches, moment_text, verdict_text
from .tally import Tally

LEAST_CHANGE_SHARE = 0.01  # of a distance, or of all the time; a smaller change decides nothing
MARKS = {"true": "True", "false": "False", "unsure": "Unsure", "": "Not marked"}


class Side:
    """One run's alarms and totals."""

    def __init__(self) -> None:
        self.alarms: list[Alarm] = []
        self.tally = Tally()

    def add(self, drive: str, rows: Iterable[Row]) -> None:
        finder = AlarmFinder(drive)
        for _, alike in groupby(rows, lambda row: row.spell):
            spell = spell_of(list(alike))
            finder.add(spell)
            self.tally.add(spell)
        self.alarms += finder.alarms


class Balance:
    def __init__(self, before: Side, after: Side, verdicts: Sequence[Verdict]) -> None:
        self._tallies = before.tally, after.tally
        unmatched = [judge(side.alarms, verdicts)[1] for side in (before, after)]
        in_neither = set(unmatched[0]) & set(unmatched[1])
        self._unmatched = [verdict for verdict in unmatched[0] if verdict in in_neither]
        found = matches(*([blank_for(alarm) for alarm in side.alarms] for side in (before, after)))
        self._pairs = [(before.alarms[first], after.alarms[second]) for first, second, _ in found]
        self._changes: dict[str, list[Alarm]] = {}
        for kind, levels in (("alarms", ("caution", "brake")), ("brakes", ("brake",))):
            kept = {alarm for pair in self._pairs if all(a.level in levels for a in pair) for alarm in pair}
            for change, side in (("gained", after), ("lost", before)):
                self._changes[f"{kind} {change}"] = [a for a in side.alarms if a.level in levels and a not in kept]

    def lines(self) -> list[str]:
        lines = [f"{'':<12}" + "".join(f"{change.capitalize():>15}" for change in self._changes)]
        for mark, name in MARKS.items():
            counts = (sum(alarm.verdict == mark for alarm in alarms) for alarms in self._changes.values())
            lines.append(f"{name:<12}" + "".join(f"{count:>15}" for count in counts))
        lines.append("")
        lines += [f"{name:<29}{old:,.1f} -> {new:,.1f} {unit}" for name, unit, old, new in self._measures()]
        for alarm in dict.fromkeys(self._changes["alarms lost"] + self._changes["brakes lost"]):
            if alarm.verdict == "true":
                lines.append(f"Lost, and true: {alarm.level}, {headline(alarm)}, {moment_text(alarm)} {alarm.drive}")
        lines += [f"A verdict matches no alarm: {verdict_text(verdict)}" for verdict in self._unmatched]
        return [*lines, self.conclusion()]

    def conclusion(self) -> str:
        """A true alarm that is lost outweighs everything, since a missed person is the worst outcome."""
        gained, lost = (
            Counter(alarm.verdict for alarm in {*self._changes[f"alarms {way}"], *self._changes[f"brakes {way}"]})
            for way in ("gained", "lost")
        )
        if lost["true"]:
            return "The second run is WORSE: it loses a true alarm, or its brake."
        if undecided := sum(counts[mark] for counts in (gained, lost) for mark in ("unsure", "")):
            return f"It cannot be told which is better: {undecided} of the alarms that differ need a verdict."
        gains = ["finds more true alarms"] * bool(gained["true"])
        losses = []
        if gained["false"] != lost["false"]:
            fewer = gained["false"] < lost["false"]
            (gains if fewer else losses).append(f"has {'fewer' if fewer else 'more'} false alarms")
        for name, unit, old, new in self._measures():
            scale = self._tallies[0].total_s if unit == "s" else old
            if abs(new - old) > LEAST_CHANGE_SHARE * scale:
                is_gain = (new < old) == (unit == "s")
                (gains if is_gain else losses).append(f"has a {'longer' if new > old else 'shorter'} {name.lower()}")
        if gains and losses:
            return f"Neither is plainly better: the second run {' and '.join(gains)}, but {' and '.join(losses)}."
        if gains or losses:
            return f"The second run is {'BETTER' if gains else 'WORSE'}: it {' and '.join(gains or losses)}."
        return "Neither is better: they agree in their alarms, their reach and their blind time."

    def _measures(self) -> list[tuple[str, str, float, float]]:
        """Each figure that both runs have: its name, its unit, and its value before and after."""
        before, after = self._tallies
        true = [pair for pair in self._pairs if all(a.verdict == "true" and a.first_m is not None for a in pair)]
        reach_m = [fmean(pair[side].first_m or 0.0 for pair in true) if true else None for side in (0, 1)]
        measures = [
            ("Reach for true alarms", "m", *reach_m),
            ("Mean clear distance", "m", before.mean_clear_m, after.mean_clear_m),
            ("Blind time", "s", before.unwatched_s, after.unwatched_s),
        ]
        return [(name, unit, old, new) for name, unit, old, new in measures if old is not None and new is not None]
