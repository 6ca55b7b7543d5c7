"""Level, distances and speed along a drive, in a number of bins that does not grow with it."""

from typing import Any, NamedTuple, Self

from ...pipeline import Result

MAX_BINS = 1200  # about one for each pixel of a chart
_GRAVITY = ("clear", "blind", "caution", "brake")


class _Bin(NamedTuple):
    time_s: float
    level: str
    clear_m: float
    stopping_m: float | None
    speed_mps: float | None
    chainage_m: float | None

    def join(self, later: Self) -> "_Bin":
        """The worse of each value, so that thinning never hides an alarm."""
        return _Bin(
            self.time_s,
            max(self.level, later.level, key=_GRAVITY.index),
            min(self.clear_m, later.clear_m),
            _larger(self.stopping_m, later.stopping_m),
            _larger(self.speed_mps, later.speed_mps),
            self.chainage_m,
        )


class Profile:
    def __init__(self) -> None:
        self._frames = 0
        self._frames_a_bin = 1
        self._bins: list[_Bin] = []

    def add(self, result: Result, time_s: float) -> None:
        decision, speed_mps = result.decision, result.motion.speed_mps
        speed_mps = None if speed_mps is None else abs(speed_mps)
        new = _Bin(
            round(time_s, 2),
            decision.level,
            decision.clear_m,
            decision.stopping_m,
            speed_mps,
            result.line and result.line.chainage_m,
        )
        if self._frames == MAX_BINS * self._frames_a_bin:
            self._bins = list(map(_Bin.join, self._bins[::2], self._bins[1::2]))
            self._frames_a_bin *= 2
        self._bins.append(self._bins.pop().join(new) if self._frames % self._frames_a_bin else new)
        self._frames += 1

    def to_dict(self) -> dict[str, Any]:
        return {"frames": self._frames, "frames_a_bin": self._frames_a_bin, "bins": [b._asdict() for b in self._bins]}


def _larger(*values: float | None) -> float | None:
    return max((value for value in values if value is not None), default=None)
