"""Time and distance, summed over any number of results."""

from collections import defaultdict
from dataclasses import dataclass, field

from ..journal import Spell
from .alarms import steps_of


@dataclass(slots=True)
class Tally:
    total_s: float = 0.0
    watched_m: float = 0.0
    outrun_m: float = 0.0  # of that, run with a stopping distance beyond what was seen to be clear
    blind_s: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by reason
    warned_s: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by warning
    _clear_s: float = 0.0
    _clear_m_s: float = 0.0  # the clear distance, summed over that time

    def add(self, spell: Spell) -> None:
        steps_s, steps_m = steps_of(spell)
        spell_s = float(steps_s.sum())
        self.total_s += spell_s
        for warning in spell.warnings:
            self.warned_s[warning] += spell_s
        if reason := spell.reason if spell.level == "blind" else spell.blind_for:
            self.blind_s[reason] += spell_s
            return
        self.watched_m += float(steps_m.sum())
        # The stopping distance is NaN where the brakes cannot hold the gradient, and then the train cannot stop.
        can_stop = spell.rows["stopping_m"] <= spell.rows["clear_m"]
        self.outrun_m += float(steps_m[~can_stop].sum())
        if spell.level == "clear":
            self._clear_s += spell_s
            self._clear_m_s += float(steps_s @ spell.rows["clear_m"])

    @property
    def unwatched_s(self) -> float:
        return sum(self.blind_s.values())

    @property
    def mean_clear_m(self) -> float | None:
        """The mean clear distance while the level was `clear`."""
        return self._clear_m_s / self._clear_s if self._clear_s else None
