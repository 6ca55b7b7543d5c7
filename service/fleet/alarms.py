"""Finding the alarms in a run of results. One cause is one alarm, however often its level changes."""

import math
from dataclasses import dataclass

import numpy as np

from ...stages.core.arrays import F64
from ..journal import Spell
from ..replay.episodes import EPISODE_ENDS_S, SAME_PLACE_M

ALARMS = ("caution", "brake")


@dataclass(slots=True, eq=False, kw_only=True)
class Alarm:
    """One cause of a caution or a brake.

    It was seen in a drive, in a service's run, or in both if an incident holds it. None means unknown.
    """

    level: str  # the gravest
    reason: str  # for which it reached that level
    drive: str = ""
    from_s: float = 0.0  # in the drive
    run_id: str = ""
    at: float | None = None  # Unix time, in the run's journal
    duration_s: float = 0.0
    stamp: float | None = None
    speed_mps: float | None = None
    first_m: float | None = None  # the object's distance when the alarm began
    nearest_m: float | None = None
    farthest_m: float | None = None
    offset_m: float | None = None
    route: str | None = None
    chainage_m: float | None = None  # of the object, or of the train if there is none
    is_counted: bool = True  # an incident is a chosen moment, and says nothing of how often alarms come
    picture_at: int | None = None  # where the album keeps it
    verdict: str = ""
    note: str = ""


@dataclass(slots=True)
class _Open:
    """An alarm that may still go on."""

    alarm: Alarm
    began_s: float
    track_id: int | None
    reason: str
    place_m: float = math.nan  # of its object, along the run


class AlarmFinder:
    """Collects the alarms of one drive, or one run of the service.

    Time is summed from step to step, because the service's clock may be set while it runs.
    """

    def __init__(self, drive: str = "", run_id: str = "") -> None:
        self.alarms: list[Alarm] = []
        self.latest: Alarm | None = None  # the alarm that the last spell belonged to
        self._drive = drive
        self._run_id = run_id
        self._open: list[_Open] = []
        self._time_s = 0.0
        self._run_m = 0.0

    def add(self, spell: Spell) -> None:
        self.latest = None
        if not len(spell.rows):
            return
        steps_s, steps_m = steps_of(spell)
        if spell.level in ALARMS:
            places_m = self._run_m + np.cumsum(steps_m) + spell.rows["object_m"]
            going = self._find(spell, self._time_s + float(steps_s[0]), float(places_m[0]))
            going.alarm.duration_s = self._time_s + float(steps_s.sum()) - going.began_s
            going.track_id = spell.track_id
            going.reason = spell.reason
            going.place_m = float(places_m[-1])
            _describe(going.alarm, spell)
            self.latest = going.alarm
        self._time_s += float(steps_s.sum())
        self._run_m += float(steps_m.sum())

    def _find(self, spell: Spell, time_s: float, place_m: float) -> _Open:
        self._open = [one for one in self._open if time_s - one.began_s - one.alarm.duration_s < EPISODE_ENDS_S]
        for one in reversed(self._open):
            is_named = one.track_id == spell.track_id and (one.track_id is not None or one.reason == spell.reason)
            if is_named or abs(place_m - one.place_m) < SAME_PLACE_M:
                return one
        first = spell.rows[0]
        alarm = Alarm(
            level=spell.level,
            reason=spell.reason,
            drive=self._drive,
            from_s=float(first["sent_at"]) if self._drive else 0.0,
            run_id=self._run_id,
            at=None if self._drive else float(first["sent_at"]),
            stamp=_known(first["stamp"]),
            speed_mps=_known(first["speed_mps"]),
            first_m=_known(first["object_m"]),
            offset_m=_known(first["offset_m"]),
        )
        self.alarms.append(alarm)
        self._open.append(_Open(alarm, time_s, spell.track_id, spell.reason))
        return self._open[-1]


def steps_of(spell: Spell) -> tuple[F64, F64]:
    """The seconds and the metres of each row. With no speed, no distance is counted."""
    steps_s = np.fmax(spell.rows["dt_s"], 0.0, dtype=float)
    return steps_s, np.fmax(np.abs(spell.rows["speed_mps"]) * steps_s, 0.0)


def _describe(alarm: Alarm, spell: Spell) -> None:
    if (alarm.level, spell.level) == ALARMS:
        alarm.level = spell.level
        alarm.reason = spell.reason
    distances_m = np.append(spell.rows["object_m"], np.array([alarm.nearest_m, alarm.farthest_m], float))
    alarm.nearest_m = _known(np.fmin.reduce(distances_m))
    alarm.farthest_m = _known(np.fmax.reduce(distances_m))
    if spell.route is not None and alarm.route is None:
        alarm.route = spell.route
        alarm.chainage_m = _known(spell.rows["chainage_m"][0] + np.nan_to_num(spell.rows["object_m"][0]))


def _known(number: float) -> float | None:
    return float(number) if math.isfinite(number) else None
