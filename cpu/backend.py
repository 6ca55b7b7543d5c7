"""The dense stages in Numba."""

from functools import lru_cache
from time import perf_counter

from ..stages.core.arrays import F32, I32, Mask
from ..stages.core.backend import LAYOUTS_KEPT
from ..stages.core.cloud import Cloud
from ..stages.core.images import View
from ..stages.core.point_bytes import point_bytes
from ..stages.core.scan_layout import ScanLayout
from .cluster import Clusterer
from .lamina import LaminaFilter
from .project import Projector


class CpuBackend:
    """What it returns are its own buffers, which hold until the same call is made again."""

    name = "cpu"

    def __init__(self) -> None:
        self.fallback_reason: str | None = None
        self.unfused_reason: str | None = None
        self.timing_ms: dict[str, float] = {}
        self._stages = lru_cache(LAYOUTS_KEPT)(lambda layout: (Projector(layout), LaminaFilter(*layout.shape)))
        self._clusterer = lru_cache(LAYOUTS_KEPT)(Clusterer)

    def see(self, cloud: Cloud, layout: ScanLayout) -> View:
        started = perf_counter()
        projector, lamina = self._stages(layout)
        image = projector.project(*point_bytes(cloud.points, layout.forward))
        projected = perf_counter()
        view = View(image, lamina.filter(image))
        self.timing_ms = {"project": (projected - started) * 1e3, "lamina": (perf_counter() - projected) * 1e3}
        return view

    def cluster(self, mask: Mask, ranges: F32) -> I32:
        return self._clusterer(*mask.shape).cluster(mask, ranges)

    def close(self) -> None:
        """There is nothing to release."""
