"""A drive's clouds as the packets of a Pandar128, with the settings and calibration that read them."""

import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np

from ....cpu.backend import CpuBackend
from ....pipeline import Cloud, Config, InputError, Pipeline
from ....recordings.packets.encoder import CHANNELS, angles_csv, encode
from ....stages.core.arrays import U8
from ....stages.core.settings import SensorSettings
from ...drafts import replacing

LEARNING_FRAMES = 15
HIGHEST_VIEW_DEG = 60.0  # the calibration of a higher one is refused as another model's
TURN_S = 0.1


class StandIn:
    """The sector ahead holds the drive's range image, and the rest of each turn is silent."""

    def __init__(self, clouds: Iterable[Cloud], config: Config) -> None:
        with Pipeline(config) as pipeline:
            for cloud in islice(clouds, LEARNING_FRAMES):
                pipeline.step(cloud)
            layout = pipeline.layout
            facing = pipeline.facing
        if layout is None or facing is None:
            raise InputError("the drive's first frames show no track; set sensor.forward, or see `railsight info`")
        if layout.shape[0] > CHANNELS or np.ptp(np.degrees(layout.elevation_rad)) > HIGHEST_VIEW_DEG:
            raise InputError("this sensor's rays do not fit a Pandar128's packets; publish it as clouds")
        self._config = config
        self._layout = layout
        self._facing = facing
        self._backend = CpuBackend()
        self.calibration = angles_csv(layout.elevation_rad, -layout.azimuth_offset_rad)
        self._firings = int(2 * math.pi / layout.column_step_rad)
        self._sequence = 0

    def save_settings(self, path: Path) -> None:
        """Write the settings that read these packets, and the calibration beside them."""
        calibration = path.with_suffix(".csv")
        sensor = SensorSettings(forward="+x", min_range_m=self._config.sensor.min_range_m, calibration=calibration.name)
        with replacing(calibration) as angles, replacing(path) as settings:
            angles.write(self.calibration.encode())
            settings.write(self._config.but(sensor=sensor.model_dump()).to_toml().encode())

    def packets(self, cloud: Cloud, time_s: float) -> U8:
        """One turn, which begins behind the vehicle at `time_s`."""
        image = self._backend.see(cloud if self._facing.renaming else self._facing.turn(cloud), self._layout).image
        rows, columns = self._layout.shape
        firings = self._firings
        sector = slice(first := (firings - columns) // 2, first + columns)
        ranges_m = np.zeros((firings, 2, rows), np.float32)
        intensity = np.zeros((firings, rows), np.float32)
        ranges_m[sector] = np.stack([image.far.T, image.near.T], axis=1)
        intensity[sector] = image.intensity.T * (255 if image.intensity.max() <= 1 else 1)
        firing = np.arange(firings, dtype=float)
        azimuth_rad = math.pi / 2 + (firing - first - (columns - 1) / 2) * self._layout.column_step_rad
        self._sequence += firings
        return encode(azimuth_rad, ranges_m, intensity, time_s + TURN_S * firing / firings, self._sequence - firings)
