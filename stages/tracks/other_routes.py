"""Watches the routes that the train may take besides its own axis."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..axis.switches import Routes
from ..core.motion import Motion
from ..visibility.visibility import Visibility
from .detector import Detection
from .objects import TrackedObject
from .tracker import Tracker


class RouteView(NamedTuple):
    name: str | None  # None for the frame's own axis, where that leaves the learned line
    visibility: Visibility
    detections: list[Detection]  # beyond the place of parting


class OtherRoutes:
    """An intruder on a learned route is a caution. One on the frame's own axis brakes, as it would with no line."""

    def __init__(self, new_tracker: Callable[[], Tracker]) -> None:
        self._new_tracker, self._trackers = new_tracker, dict[str | None, Tracker]()

    def update(self, views: list[RouteView], motion: Motion, dt_s: float) -> None:
        self._trackers = {view.name: self._trackers.get(view.name) or self._new_tracker() for view in views}
        for name, visibility, detections in views:
            self._trackers[name].update(detections, visibility, Routes(), motion, dt_s)

    def coast(self, motion: Motion, dt_s: float) -> None:
        for tracker in self._trackers.values():
            tracker.coast(motion, dt_s)

    def release(self, name: str | None) -> list[TrackedObject]:
        """The intruders on a route that has turned out to be the train's own."""
        tracker = self._trackers.pop(name, None)
        return [tracked for tracked in tracker.objects if tracked.intrudes] if tracker else []

    @property
    def objects(self) -> list[TrackedObject]:
        return [
            replace(
                tracked,
                intrudes=name is None,
                on_other_route=True,
                evidence=tracked.evidence * (name is None),
                axis=tracker.axis,
            )
            for name, tracker in self._trackers.items()
            for tracked in tracker.objects
            if tracked.intrudes
        ]
