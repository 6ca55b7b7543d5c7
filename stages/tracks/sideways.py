"""Follows an object across the track by its two ends, to tell when it will enter the envelope, and when leave it.

The middle of what is seen would not do: it stands still while a long lorry passes through the envelope. One end alone
would not do either: it may pass behind a mast, or merge with a post. But a change of speed shows at both.
"""

import math
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Self

from ..core.envelope import Envelope
from ..core.physics import DOUBT_SIGMAS
from .kalman import ACCELERATION_MPS2, KalmanFilter1D
from .span import End

DRIVING_MPS = 12.0  # the sigma of a new vehicle's speed
SURPRISE_SIGMAS = 2.5  # an end that misses its predicted place by more is another end, or the speed has changed


@dataclass(slots=True)
class Sideways:
    """Offsets and speeds are positive to the left."""

    travel: KalmanFilter1D = field(default_factory=lambda: KalmanFilter1D(0.0, 0.0, 0.0, DRIVING_MPS**2))
    anchors_m: tuple[float | None, float | None] = (None, None)  # the right and left end, less the travel
    right_m: float = -math.inf  # the farthest that it may reach, at the last sighting
    left_m: float = math.inf

    def copy(self) -> Self:
        return replace(self, travel=replace(self.travel))

    def move(self, left_m: float) -> None:
        """Its corridor has moved, and the object has not."""
        self.travel.value += left_m
        self.right_m += left_m
        self.left_m += left_m

    def correct(self, right: End, left: End, sigma_m: float, dt_s: float) -> None:
        travel = self.travel
        self.right_m = right.offset_m
        self.left_m = left.offset_m
        ends = list(zip((right, left), self.anchors_m, strict=True))
        misses_m = [end.offset_m - at_m - travel.value for end, at_m in ends if end.is_seen and at_m is not None]
        if misses_m:
            self._follow(min(misses_m, key=abs) if _disagree(misses_m, sigma_m) else fmean(misses_m), sigma_m, dt_s)
        elif self.anchors_m == (None, None):
            travel.variance = sigma_m**2
            travel.covariance = 0.0
        self.anchors_m = self._anchored(*ends[0], sigma_m), self._anchored(*ends[1], sigma_m)

    def leaves_in_s(self, envelope: Envelope) -> float:
        """Until its rear end is out, at the least speed that it may have. Infinite unless it is seen to move."""
        way_m = envelope.left_m - self.right_m if self.travel.rate > 0 else envelope.right_m + self.left_m
        return max(way_m, 0.0) / self._least_mps if self._least_mps > 0 else math.inf

    def cannot_stop_short(self, gap_m: float, offset_m: float) -> bool:
        """Whether it comes on too fast to stop outside. People walk up to a platform's edge, and cars to a barrier."""
        is_coming = self._least_mps > 0 and self.travel.rate * offset_m < 0
        return is_coming and gap_m < self.travel.rate**2 / (2 * ACCELERATION_MPS2)

    @property
    def _least_mps(self) -> float:
        return abs(self.travel.rate) - DOUBT_SIGMAS * self.travel.rate_sigma

    def _follow(self, miss_m: float, sigma_m: float, dt_s: float) -> None:
        """A car that stalls or a walker who turns back loses their known speed in the frame that first shows it."""
        travel = self.travel
        if miss_m**2 > SURPRISE_SIGMAS**2 * (travel.variance + sigma_m**2):
            if miss_m * travel.rate > 0 and self._least_mps > 0:
                return  # a sudden gain in speed is safe to overlook, and is most likely another end
            travel.allow_for(miss_m / dt_s, dt_s)
        travel.correct(travel.value + miss_m, sigma_m)

    def _anchored(self, end: End, anchor_m: float | None, sigma_m: float) -> float | None:
        """An end that is new, or is not where the travel puts it, is followed from where it is now."""
        now_m = end.offset_m - self.travel.value
        return now_m if end.is_seen and (anchor_m is None or _disagree([now_m, anchor_m], sigma_m)) else anchor_m


def _disagree(values_m: list[float], sigma_m: float) -> bool:
    return max(values_m) - min(values_m) > SURPRISE_SIGMAS * math.sqrt(2) * sigma_m
