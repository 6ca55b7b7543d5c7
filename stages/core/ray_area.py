"""How much of the view each ray stands for."""

from functools import lru_cache

import numpy as np

from .arrays import F64
from .scan_layout import ScanLayout


@lru_cache(maxsize=8)
def ray_area_sr(layout: ScanLayout) -> F64:
    """By row. Times the square of a range, it is the area that one return stands for."""
    firing_share = np.maximum(layout.fires.mean(axis=1), 0.1)
    return np.abs(np.gradient(layout.elevation_rad)) * layout.column_step_rad / firing_share
