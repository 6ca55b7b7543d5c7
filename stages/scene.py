"""What the stages found in one frame, besides the objects."""

import math
from dataclasses import dataclass
from typing import Self

from .axis.finder import Course
from .core.axis import Axis, Plane
from .line.locator import Location
from .tracks.lookout import CorridorView
from .train.train import Train


@dataclass(frozen=True, slots=True)
class Scene:
    train: Train
    free_m: float = 0.0  # how far every corridor was seen to be free of a standing person
    free_low_m: float = 0.0  # and of something that lies on the rails
    blind_for: str | None = None  # why the frame gave no usable evidence
    end_m: float = math.inf  # to the approved buffers at the end of a learned route
    plane: Plane | None = None
    mount_moved: bool = False
    axis: Axis | None = None
    location: Location | None = None
    warnings: tuple[str, ...] = ()
    hint: str | None = None

    @classmethod
    def of(cls, train: Train, course: Course, views: list[CorridorView], warnings: tuple[str, ...]) -> Self:
        expected = views[0]
        return cls(
            train,
            free_m=min(view.free_m for view in views),
            free_low_m=min(view.free_low_m for view in views),
            blind_for=expected.blind_for,
            end_m=expected.corridor.end_of_track_m,
            plane=course.plane,
            mount_moved=course.mount_moved,
            axis=expected.corridor.axis,
            location=expected.corridor.location,
            warnings=warnings,
        )
