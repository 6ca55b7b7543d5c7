"""What the search for the axis keeps from frame to frame. It holds templates and seeds, and never adds up evidence."""

from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import F32, F64
from ..core.axis import Axis
from .curve import SHORTEST_M
from .mount import Pose
from .relief import new_counts


@dataclass(slots=True)
class AxisMemory:
    mount: Pose | None = None  # where the line ran under the sensor when rails last showed
    mount_age_s: float = 0.0
    railless_m: float = 0.0  # the run since then
    pair: float = 0.0  # the log-odds of the rails in the last frame
    vanished: bool = False  # they were lost at once, so the line may be that of another mount
    last: Axis | None = None
    scatter_m2: F64 = field(default_factory=lambda: np.zeros(0))  # by metre, of the frames about it
    relief: F32 = field(default_factory=new_counts)

    def __post_init__(self) -> None:
        """One that was read from a file may be damaged, and the kernels check no bounds."""
        self.relief = self.relief.astype(np.float32, copy=False)
        if self.relief.shape != new_counts().shape or not np.isfinite(self.relief).all():
            raise ValueError("the relief of the bed has the wrong shape, or no numbers")
        if self.last and not (self.last.is_whole and len(self.last.points) > SHORTEST_M):
            raise ValueError("the last axis is too short, or has arrays of unequal length")
        if self.last and self.scatter_m2.shape != self.last.roll_rad.shape:
            raise ValueError("the scatter is not as long as the last axis")
