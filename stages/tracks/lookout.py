"""Looks down each corridor: how far it is free, and what stands there."""

from dataclasses import dataclass
from functools import cached_property

from ..frame import Frame
from ..routes.corridor import FRAME_AXIS, Corridor
from ..visibility.visibility import Visibility, VisibilityMeter
from .detector import Detection, Detector
from .objects import POSSIBLE

TOUCHING_RETURNS = 5  # this many at the envelope's edge end the clear stretch, even with no evidence of an intruder
LEAST_SIGHT_M = 10.0  # a shorter sight is `blind`, since no train stops within it
UNDER_THE_VIEW_M = 5.0  # something this close behind the end of sight may be the very thing that ends it


@dataclass(frozen=True)
class CorridorView:
    corridor: Corridor
    visibility: Visibility
    detections: list[Detection]

    @cached_property
    def occupied_m(self) -> float:
        return min([self.corridor.end_of_track_m, *(seen.distance_m for seen in self.detections if _occupies(seen))])

    @property
    def blind_for(self) -> str | None:
        """The reason why even the nearest metres are unknown, if they are."""
        seen_m = self.visibility.seen_m
        axis = self.visibility.axis
        # In a tight turn the path is known for a few metres only, though all is in view.
        steering = axis.source == "path" and seen_m >= axis.trusted_m > 0
        if seen_m >= LEAST_SIGHT_M or self.occupied_m <= seen_m + UNDER_THE_VIEW_M or steering:
            return None
        return "no_track" if axis.trusted_m < LEAST_SIGHT_M else "covered"

    @property
    def free_m(self) -> float:
        """To the first place that is occupied or unknown."""
        seen_m = self.visibility.seen_m
        if self.corridor.name == FRAME_AXIS and not self.corridor.from_m < seen_m < self.corridor.axis.trusted_m - 1:
            return self.occupied_m  # it is only a second opinion, so its sight counts only if something ends it
        if self.blind_for:
            return 0.0
        # Sight is measured by the metre, and ends in front of the very thing that was detected.
        return min(self.occupied_m if self.occupied_m <= seen_m + 1 else seen_m, self.corridor.shared_m)

    @property
    def free_low_m(self) -> float:
        """As `free_m`, for a person who lies across the rails, or a 0.3 m object on them."""
        return self.free_m if self.corridor.name == FRAME_AXIS else min(self.free_m, self.visibility.seen_low_m)


class Lookout:
    def __init__(self, meter: VisibilityMeter, detector: Detector) -> None:
        self._meter = meter
        self._detector = detector

    def watch(self, frame: Frame, corridors: list[Corridor], run_m: float | None, dt_s: float) -> list[CorridorView]:
        """The rays are measured once, along the expected corridor, and then looked up for each of the others."""
        expected, *others = corridors
        rays = self._meter.measure(
            frame.solids, frame.lamina, frame.layout, expected.axis, expected.points, run_m, dt_s
        )
        sights = [rays, *(self._meter.along(other.axis, rays, frame.image) for other in others)]
        return [self._view(frame, corridor, sight) for corridor, sight in zip(corridors, sights, strict=True)]

    def _view(self, frame: Frame, corridor: Corridor, visibility: Visibility) -> CorridorView:
        found = self._detector.detect(frame.image, frame.lamina, frame.layout, visibility, corridor.suspects)
        return CorridorView(corridor, visibility, [seen for seen in found if seen.distance_m > corridor.from_m])


def _occupies(seen: Detection) -> bool:
    return not seen.is_fleeting and (seen.evidence >= POSSIBLE or seen.touching >= TOUCHING_RETURNS)
