"""The corridors of one frame: one, unless routes part or the learned line disagrees with the frame."""

from copy import deepcopy
from dataclasses import dataclass, field, replace

from ..core.axis import Axis
from ..core.envelope import Envelope
from ..core.motion import Motion
from ..core.settings import TrackSettings
from ..frame import Frame
from ..line.line import Line
from ..line.locator import Whereabouts
from .corridor import EXPECTED, Corridor
from .learned import LearnedRoutes
from .switches import Switches, SwitchMemory

STAYED_M = 0.5  # within the error of a place on the line
SOUGHT_WITHIN_M = 200.0  # a longer stretch is no better a guess than the whole line


@dataclass(slots=True)
class RouteMemory:
    switch: SwitchMemory = field(default_factory=SwitchMemory)
    whereabouts: Whereabouts = field(default_factory=Whereabouts)

    def restarted(self, longest_run_m: float) -> "RouteMemory":
        """A train that has hardly moved is where it was. Otherwise its place is sought again, first where it may be."""
        if longest_run_m < STAYED_M:
            return deepcopy(self)
        known = self.whereabouts
        lost_at = (known.places[0].route, known.places[0].at_m, STAYED_M) if known.places else known.lost_at
        if lost_at and longest_run_m < SOUGHT_WITHIN_M:
            route, at_m, within_m = lost_at
            half_m = longest_run_m / 2
            return RouteMemory(
                whereabouts=Whereabouts(known.line_digest, lost_at=(route, at_m + half_m, within_m + half_m))
            )
        return RouteMemory()


class Routes:
    def __init__(self, track: TrackSettings, envelope: Envelope, line: Line | None, memory: RouteMemory) -> None:
        self._memory = memory
        self._switches = Switches(track, envelope)
        self._learned = line and LearnedRoutes(line, memory.whereabouts)

    def along_the_rails(self, frame: Frame, axis: Axis, travelled_m: float | None) -> Corridor:
        """The corridor that the frame shows by itself. In a turnout, only the near part of its axis holds."""
        axis = self._switches.truncate(self._memory.switch, axis, travelled_m)
        points = axis.to_track_frame(frame.image)
        return Corridor(EXPECTED, axis, points, points, confirmed_m=axis.trusted_m)

    def update(self, frame: Frame, seen: Corridor, motion: Motion, dt_s: float, route: str | None) -> list[Corridor]:
        """`seen` is what `along_the_rails` gave, and `route` is the one that is set, if that is known."""
        switch = self._switches.update(self._memory.switch, seen.points, seen.axis, motion.travelled_m(dt_s))
        seen = replace(seen, switch=switch, shared_m=switch.shared_m)
        return self._learned.corridors(frame, seen, motion, dt_s, route) if self._learned else [seen]

    def forget_switch(self) -> None:
        """After a gap in the frames, nobody knows how far the switch has come."""
        self._memory.switch = SwitchMemory()
