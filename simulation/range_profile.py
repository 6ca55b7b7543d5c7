"""How far a person and a 300 mm sphere would be held from, along a real ride.

Each is put into the ride at one place after another. For each place, a pipeline of its own runs towards it.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable
from statistics import median
from typing import NamedTuple

import numpy as np

from ..pipeline import Cloud, Config, Line, Memory, Pipeline, Result
from .inject import Site, Survey, standing, survey, with_obstacle
from .scenario import Obstacle
from .scoring import matches

REFLECTIVITY = 0.15  # dark clothing
WARM_UP_FRAMES = 10  # an approach's pipeline gets these before the first return, to learn the layout and the speed
HELD_FRAMES = 10  # what was reported for so many frames in a row is held


class RangeRow(NamedTuple):
    """One place. A distance is 0 if the object was never held, and None if the ride cannot show it."""

    chainage_m: float
    person_m: float | None
    sphere_m: float | None
    stopping_m: float | None  # when the person was first held; None also if the brakes cannot hold the gradient
    speed_mps: float | None  # at the same moment

    @property
    def shortfall_m(self) -> float | None:
        """By how much the train would fail to stop for a person; negative if it could stop. None if not measured."""
        if self.person_m is None:
            return None
        return math.inf if self.stopping_m is None else self.stopping_m - self.person_m


class _Held(NamedTuple):
    from_m: float | None
    stopping_m: float | None
    speed_mps: float | None


def range_profile(
    clouds: Callable[[], Iterable[Cloud]], config: Config, line: Line | None, step_m: float
) -> list[RangeRow]:
    """`clouds` gives the ride, which is read twice: to find where the train went, and to put the objects there."""
    with Pipeline(config, "cpu", line) as pipeline:
        ride = survey(clouds(), pipeline)
    places_m = np.arange(step_m, ride.run_m.max(), step_m).tolist()
    obstacles = [standing(kind, None, 0.0, REFLECTIVITY, config.track.rails) for kind in ("person", "sphere")]
    held = _approach_all(clouds(), ride, places_m, obstacles, config, line)
    unknown = _Held(None, None, None)
    rows = []
    for at_m in places_m:
        person, sphere = (held.get((at_m, obstacle.kind), unknown) for obstacle in obstacles)
        rows.append(RangeRow(_chainage_m(ride, at_m), person.from_m, sphere.from_m, *person[1:]))
    return rows


def profile_text(rows: list[RangeRow]) -> str:
    lines = [f"Range profile: {len(rows)} places"]
    for name, held_m in {
        "A person": [row.person_m for row in rows],
        "A sphere": [row.sphere_m for row in rows],
    }.items():
        if known_m := [one for one in held_m if one is not None]:
            figures = f"{median(known_m):.0f} m in the median, and {min(known_m):.0f} m at worst"
            lines.append(f"  {name} is held from {figures}, of {len(known_m)} places")
    if unmeasured := sum(row.person_m is None for row in rows):
        lines.append(
            f"  Not measured at {unmeasured} places: the ride began, or lost its track or speed, within sight of them"
        )
    outrun = [row for row in rows if (row.shortfall_m or 0.0) > 0]
    if len(rows) > unmeasured:
        lines.append(
            f"  The train could not have stopped for a person at {len(outrun)} of {len(rows) - unmeasured} places"
        )
    return "\n".join(lines)


def _approach_all(
    clouds: Iterable[Cloud],
    ride: Survey,
    places_m: list[float],
    kinds: list[Obstacle],
    config: Config,
    line: Line | None,
) -> dict[tuple[float, str], _Held]:
    """Run all approaches in one pass over the ride, and return their outcomes by place and kind of obstacle.

    Only the approaches that the present frame belongs to are kept in memory.
    """
    held = {}
    waiting_m = deque(places_m)
    approaches: list[_Approach] = []
    before: deque[tuple[Cloud, Memory]] = deque(maxlen=WARM_UP_FRAMES)
    with Pipeline(config, "cpu", line) as empty:  # it knows the place on the line, which takes long to find
        for frame, cloud in enumerate(clouds):
            while waiting_m and waiting_m[0] - ride.run_m[frame] < ride.lead_m:
                if site := ride.site(waiting_m.popleft()):
                    approaches += [_Approach(site, obstacle, config, line) for obstacle in kinds]
            for approach in list(approaches):
                if outcome := approach.step(frame, cloud, before):
                    held[approach.site.at_m, approach.obstacle.kind] = outcome
                    approaches.remove(approach)
            before.append((cloud, empty.remember()))
            if line:
                empty.step(cloud)
    return held


class _Approach:
    """The run towards one obstacle. Its pipeline starts only when the obstacle first gives a return."""

    def __init__(self, site: Site, obstacle: Obstacle, config: Config, line: Line | None) -> None:
        self.site = site
        self.obstacle = obstacle
        self._config = config
        self._line = line
        self._pipeline: Pipeline | None = None
        self._reports: list[tuple[int, Result]] = []  # the latest frames in a row that reported it

    def step(self, frame: int, cloud: Cloud, before: Iterable[tuple[Cloud, Memory]]) -> _Held | None:
        """The outcome, once it is known."""
        if frame not in self.site.places:
            return None
        is_last = frame + 1 not in self.site.places
        cloud, thing = with_obstacle(cloud, frame, self.site, self.obstacle, self._config)
        if not (self._pipeline or thing.returns or is_last):
            return None
        self._pipeline = self._pipeline or self._warmed_up(list(before))
        result = self._pipeline.step(cloud)
        is_reported = any(track.intrudes and matches(track, thing) for track in result.tracks)
        self._reports = [*self._reports, (frame, result)] if is_reported else []
        if len(self._reports) < HELD_FRAMES and not is_last:
            return None
        self._pipeline.close()
        return self._outcome(*self._reports[0]) if self._reports else self._outcome(None, result)

    def _warmed_up(self, before: list[tuple[Cloud, Memory]]) -> Pipeline:
        pipeline = Pipeline(self._config, "cpu", self._line, before[0][1] if before else None)
        for cloud, _ in before:
            pipeline.step(cloud)
        return pipeline

    def _outcome(self, frame: int | None, result: Result) -> _Held:
        """`frame` is the one from which the obstacle was held, or None if it never was."""
        if (max(self.site.places) if frame is None else frame) < min(self.site.places) + WARM_UP_FRAMES:
            return _Held(None, None, None)  # the approach began too near to show from how far it would be held
        from_m = 0.0 if frame is None else round(self.site.places[frame][0], 1)
        return _Held(from_m, result.decision.stopping_m, result.motion.speed_mps)


def _chainage_m(ride: Survey, at_m: float) -> float:
    """The place's chainage on the learned line, from the nearest frame that knew its own.

    Without a line, it is the distance from the ride's start.
    """
    located = np.flatnonzero(np.isfinite(ride.chainage_m))
    if not len(located):
        return at_m
    nearest = located[np.abs(ride.run_m[located] - at_m).argmin()]
    return round(float(ride.chainage_m[nearest] + at_m - ride.run_m[nearest]), 1)
