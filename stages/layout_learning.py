"""Learn a sensor's layout from its frames."""

import numpy as np

from .cloud import Cloud
from .layout import HALF_SECTOR_RAD, ScanLayout
from .layout_fitting import fit_layout
from .layout_rays import rays_of
from .settings import Forward, SensorSettings

MIN_RETURNS = 200


class LayoutLearner:
    def __init__(self, sensor: SensorSettings, forward: Forward) -> None:
        self._sensor = sensor
        self._forward: Forward = forward
        self.layout: ScanLayout | None = None

    def update(self, cloud: Cloud) -> ScanLayout | None:
        """The layout for this frame: the same object until it is learned again. None until a frame is usable."""
        if self.layout is None:
            rays = rays_of(cloud.points, self._sensor, self._forward)
            if np.count_nonzero(np.abs(rays.azimuth) < HALF_SECTOR_RAD) >= MIN_RETURNS:
                self.layout = fit_layout(rays, cloud, self._sensor, self._forward)
        return self.layout
