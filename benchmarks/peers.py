"""The stack that one would assemble from PyPI: Patchwork++, DBSCAN on voxels, and KISS-ICP."""

import importlib
from time import perf_counter
from typing import Any

import numpy as np

from railsight.pipeline import Cloud
from railsight.stages.core.scan_layout import HALF_SECTOR_RAD, ScanLayout
from tests import oracle

VOXEL_M = 0.15
NEIGHBOUR_M, NEIGHBOURS = 0.5, 3  # joins voxels of one body, and keeps a far person


class Peers:
    """Each with its own defaults, on one thread. Cutting out the sector is not counted against them."""

    def __init__(self, height_m: float) -> None:
        """Raises `ImportError` without the `peers` extra."""
        patchwork, kiss, kiss_config, voxels, clustering = (
            importlib.import_module(name)
            for name in (
                "pypatchworkpp",
                "kiss_icp.kiss_icp",
                "kiss_icp.config",
                "kiss_icp.voxelization",
                "sklearn.cluster",
            )
        )
        parameters = patchwork.Parameters()
        parameters.sensor_height, parameters.verbose = height_m, False
        self._ground: Any = patchwork.patchworkpp(parameters)
        settings = kiss_config.load_config(None)
        settings.data.deskew, settings.registration.max_num_threads = False, 1
        self._odometry: Any = kiss.KissICP(settings)
        self._thin: Any = voxels.voxel_down_sample
        self._clusters: Any = clustering.DBSCAN(eps=NEIGHBOUR_M, min_samples=NEIGHBOURS)

    def step(self, cloud: Cloud, layout: ScanLayout) -> dict[str, float]:
        """Milliseconds for each."""
        x, y, z, intensity, _, seen = oracle.decode(cloud.points, layout)
        sector = np.column_stack([x, y, z, intensity])[seen & (abs(y) < x * np.tan(HALF_SECTOR_RAD))]
        xyz = sector[:, :3].astype(np.float64)

        marks = [perf_counter()]
        self._ground.estimateGround(sector)
        standing = self._ground.getNonground()
        marks.append(perf_counter())
        if len(standing):
            self._clusters.fit_predict(self._thin(standing.astype(np.float64), VOXEL_M))
        marks.append(perf_counter())
        if len(xyz):
            self._odometry.register_frame(xyz, np.empty(0))
        marks.append(perf_counter())
        return dict(zip(("Patchwork++", "DBSCAN", "KISS-ICP"), (np.diff(marks) * 1e3).tolist(), strict=True))
