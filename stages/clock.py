"""The time between frames, from stamps that may be missing or jump."""

import math

NOMINAL_S = 0.1
LONGEST_GAP_S = 1.0  # beyond this, nothing of the frames before can be recognised


class Clock:
    def __init__(self) -> None:
        self.stamp: float | None = None

    def tick(self, stamp: float | None) -> float | None:
        """Seconds since the last frame; None after a jump back or a long gap."""
        before, self.stamp = self.stamp, stamp if stamp and math.isfinite(stamp) else None
        if before is None or self.stamp is None or self.stamp == before:
            return NOMINAL_S
        return self.stamp - before if 0 < self.stamp - before <= LONGEST_GAP_S else None
