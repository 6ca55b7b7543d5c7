"""What the search for the axis keeps from frame to frame. It holds templates and seeds, and never adds up evidence."""

from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import F32, F64
from ..core.axis import Axis
from .masts import new_rows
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
    relief: F32 = field(default_factory=new_counts)
    mast_rows: F64 = field(default_factory=new_rows)

    def __post_init__(self) -> None:
        """One that was read from a file may be damaged, and the kernels check no bounds."""
        self.relief = self.relief.astype(np.float32, copy=False)
        for values, fresh in ((self.relief, new_counts), (self.mast_rows, new_rows)):
            if values.shape != fresh().shape or not np.isfinite(values).all():
                raise ValueError("the axis's memory has an array of the wrong shape, or with no numbers")
