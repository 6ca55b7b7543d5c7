"""All that the pipeline remembers of the world. A reload, a restart and an incident's replay hand over this value."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec
import numpy as np

from ..stages.core.axis import Axis
from ..stages.core.errors import InputError
from ..stages.core.motion import UNKNOWN_MOTION, Motion
from ..stages.decision import HeldBrake
from ..stages.routes.routes import RouteMemory
from ..stages.tracks.objects import Tracks

VERSION = 1


@dataclass(slots=True)
class Memory:
    """Plain data, owned by one `Pipeline`. `Pipeline.remember` gives a copy."""

    tracks: Tracks = field(default_factory=Tracks)
    brake: HeldBrake = field(default_factory=HeldBrake)
    routes: RouteMemory = field(default_factory=RouteMemory)
    motion: Motion = UNKNOWN_MOTION  # in the last frame that showed the track
    since_s: float = 0.0  # the time since that frame

    @property
    def holds(self) -> bool:
        """Whether a restart without it could lose an intruder."""
        return any(tracked.confirmed for tracked in self.tracks.objects)

    def copy(self) -> Self:
        """Axes and motion never change, so the copy shares them."""
        tracks = replace(self.tracks, objects=[t.copy() for t in self.tracks.objects], axes=dict(self.tracks.axes))
        return replace(self, tracks=tracks, brake=replace(self.brake), routes=deepcopy(self.routes))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for msgpack or `json`. Some of the numbers may be infinite."""
        return {"version": VERSION} | msgspec.to_builtins(self, enc_hook=lambda value: value.tolist())

    @classmethod
    def from_dict(cls, values: Any) -> Self:
        """Raises `InputError` if it is damaged, or was written by a newer release."""
        try:
            version = values["version"]
            if version > VERSION:
                raise InputError(f"the saved memory has version {version}, newer than this railsight reads; upgrade it")
            memory = msgspec.convert(values, cls, dec_hook=lambda _, numbers: np.array(numbers, np.float64))
            memory._check(values)
        except InputError:
            raise
        except (ValueError, TypeError, LookupError) as error:
            raise InputError(f"the saved memory is damaged: {error}") from error
        return memory

    def _check(self, values: dict[str, Any]) -> None:
        """A part that is missing must not pass for an empty one, and the kernels do not check an axis's bounds."""
        if "objects" not in values["tracks"] or "brake" not in values:
            raise ValueError("it lacks the objects or the brake")
        if not all(map(_is_whole, self.tracks.axes.values())):
            raise ValueError("an axis has arrays of unequal length")
        for tracked in self.tracks.objects:
            place = [*tracked.seen, tracked.along.value, tracked.along.rate, tracked.aside.value, tracked.farthest_m]
            if tracked.corridor not in self.tracks.axes or not np.isfinite(place).all():
                raise ValueError(f"object {tracked.id} has no place")


def _is_whole(axis: Axis) -> bool:
    count = len(axis.points)
    by_metre = axis.roll_rad, axis.sigma_y_m, axis.sigma_z_m
    return count > 1 and axis.points.shape == (count, 3) and all(values.shape == (count,) for values in by_metre)
