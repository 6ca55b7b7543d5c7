"""What the search for the axis keeps from frame to frame. It holds templates and seeds, and never adds up evidence."""

from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import F64
from ..core.axis import Axis
from ..plane.near_line import NearMemory
from .masts import new_rows
from .relief import new_counts

START_STATIONS = 3  # they fix an arc


def _no_start() -> F64:
    return np.zeros((START_STATIONS, 2, 3))


@dataclass(slots=True)
class AxisMemory:
    near: NearMemory = field(default_factory=NearMemory)
    relief_counts: F64 = field(default_factory=new_counts)
    mast_rows: F64 = field(default_factory=new_rows)
    start: F64 = field(default_factory=_no_start)  # the last line's first stations, and their sigmas
    last: Axis | None = None  # as the last frame alone gave it

    def __post_init__(self) -> None:
        """One that was read from a file may be damaged, and the kernels check no bounds."""
        for values, fresh in ((self.relief_counts, new_counts), (self.mast_rows, new_rows), (self.start, _no_start)):
            if values.shape != fresh().shape or not np.isfinite(values).all():
                raise ValueError("the axis's memory has an array of the wrong shape, or with no numbers")
