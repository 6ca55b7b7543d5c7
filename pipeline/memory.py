"""All that the pipeline remembers of the world. A reload, a restart and an incident's replay hand over this value."""

import math
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec
import numpy as np

from ..stages.axis.memory import AxisMemory
from ..stages.core.errors import InputError
from ..stages.core.motion import UNKNOWN_MOTION, Motion
from ..stages.decision import HeldBrake
from ..stages.routes.routes import RouteMemory
from ..stages.tracks.objects import Tracks
from ..stages.tracks.prediction import predict_restart
from ..stages.train.model import TrainMemory

VERSION = 1
STRONGEST_TRACTION_MPS2 = 1.5  # of a light tram; trains have less


@dataclass(slots=True)
class Memory:
    """Plain data, owned by one `Pipeline`. `Pipeline.remember` gives a copy."""

    tracks: Tracks = field(default_factory=Tracks)
    brake: HeldBrake = field(default_factory=HeldBrake)
    routes: RouteMemory = field(default_factory=RouteMemory)
    train: TrainMemory = field(default_factory=TrainMemory)
    axis: AxisMemory = field(default_factory=AxisMemory)
    motion: Motion = UNKNOWN_MOTION  # in the last frame that showed the track
    since_s: float = 0.0  # the time since that frame
    mount_warning_s: float = 0.0  # for how much longer the results warn that the mount has moved
    lost_for: str | None = None  # why an earlier memory could not be read. It may have held a brake

    @classmethod
    def lost(cls, cause: str) -> Self:
        """In place of a memory that could not be read. The results are `blind` until someone acknowledges it."""
        return cls(lost_for=cause)

    @property
    def holds(self) -> bool:
        """Whether a restart without it could lose an intruder."""
        return bool(self.lost_for) or any(tracked.confirmed for tracked in self.tracks.objects)

    def copy(self) -> Self:
        """Axes and motion never change, so the copy shares them."""
        tracks = replace(self.tracks, objects=[t.copy() for t in self.tracks.objects], axes=dict(self.tracks.axes))
        return replace(
            self, tracks=tracks, routes=deepcopy(self.routes), train=deepcopy(self.train), axis=deepcopy(self.axis)
        )

    def restarted(self, elapsed_s: float | None) -> Self:
        """What still holds after `elapsed_s` in which nothing was seen. None, or less than 0, is an unknown time.

        The intruders and the brake do. The place on the line is where to look first, and the rest is forgotten.
        """
        memory = self.copy()
        speed_mps = self.motion.forward_mps
        if elapsed_s is None or not 0 <= elapsed_s < math.inf or speed_mps is None or not self.motion.timed:
            longest_run_m = math.inf
            memory.motion = UNKNOWN_MOTION
        else:
            fastest_mps = abs(speed_mps) + (self.motion.sigma_mps or 0.0) + STRONGEST_TRACTION_MPS2 * self.since_s
            longest_run_m = fastest_mps * elapsed_s + STRONGEST_TRACTION_MPS2 * elapsed_s**2 / 2
            memory.motion = self.motion.carried(self.since_s + elapsed_s)
        memory.tracks.objects = [tracked for tracked in memory.tracks.objects if tracked.confirmed]
        for tracked in memory.tracks.objects:
            predict_restart(tracked, longest_run_m)
        memory.tracks.speed_mps = None
        memory.routes = self.routes.restarted(longest_run_m)
        memory.train = TrainMemory()
        memory.axis = AxisMemory()
        memory.since_s = 0.0
        return memory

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
        if not all(axis.is_whole for axis in self.tracks.axes.values()):
            raise ValueError("an axis has arrays of unequal length")
        for tracked in self.tracks.objects:
            place = [*tracked.seen, tracked.along.value, tracked.along.rate, tracked.aside.value, tracked.farthest_m]
            if tracked.corridor not in self.tracks.axes or not np.isfinite(place).all():
                raise ValueError(f"object {tracked.id} has no place")
