"""The time between frames, from stamps that may be missing or jump."""

import math

NOMINAL_S = 0.1
LONGEST_GAP_S = 1.0  # beyond this, nothing of the frames before can be recognised


class Clock:
    def __init__(self) -> None:
        self.stamp: float | None = None
        self._started = False

    def _counts(self, stamp: float | None) -> bool:
        """Zero is a time only in the first frame; later it means that the sensor sets none."""
        first, self._started = not self._started, True
        return stamp is not None and math.isfinite(stamp) and (first or stamp != 0)

    def tick(self, stamp: float | None) -> float | None:
        """Seconds since the last frame; None after a jump back or a long gap."""
        before, self.stamp = self.stamp, float(stamp) if self._counts(stamp) and stamp is not None else None
        if before is None or self.stamp is None or self.stamp == before:
            return NOMINAL_S
        return self.stamp - before if 0 < self.stamp - before <= LONGEST_GAP_S else None
