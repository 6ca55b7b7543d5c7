"""Run the same frames through two backends, and count where they differ."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import TypeVar

import numpy as np

from ...cpu.backend import CpuBackend
from ...gpu.backend import GpuBackend
from ...stages.core.cloud import Cloud
from ...stages.core.scan_layout import ScanLayout
from ...stages.core.settings import SensorSettings
from ...stages.layout.facing import facings
from ..forward import Side
from .agreement import differing_rays

Value = TypeVar("Value")


@dataclass
class StageTally:
    differing_rays: int = 0
    cpu_ms: list[float] = field(default_factory=list)
    gpu_ms: list[float] = field(default_factory=list)

    def add(self, differing: int, cpu_ms: float, gpu_ms: float) -> None:
        self.differing_rays += differing
        self.cpu_ms.append(cpu_ms)
        self.gpu_ms.append(gpu_ms)


class Verification:
    """While the forward axis is `auto`, every side with returns is compared."""

    def __init__(self, gpu: GpuBackend, sensor: SensorSettings) -> None:
        self._cpu, self._gpu = CpuBackend(), gpu
        self._sensor, self._sides = sensor, list[Side]()
        self.stages = {name: StageTally() for name in ("project", "lamina", "cluster")}
        self.frames = self.images = self.by_order = self.rays = 0

    @property
    def agrees(self) -> bool:
        return self.rays > 0 and not any(stage.differing_rays for stage in self.stages.values())

    def add(self, cloud: Cloud) -> None:
        self.frames += 1
        self._sides = self._sides or [Side(one, self._sensor) for one in facings(self._sensor, cloud.pose)]
        for side in self._sides:
            if look := side.look(cloud):
                self._compare(*look)

    def _compare(self, cloud: Cloud, layout: ScanLayout) -> None:
        cpu, gpu, expected = self._cpu, self._gpu, self._cpu.see(cloud, layout)
        _, project_ms = _timed(lambda: gpu.project_only(cloud, layout, expected.image.by_order))
        view = gpu.see(cloud, layout)
        lamina_ms = gpu.timing_ms["see"] - project_ms
        self.stages["project"].add(differing_rays(view.image, expected.image), cpu.timing_ms["project"], project_ms)
        self.stages["lamina"].add(differing_rays(view.lamina, expected.lamina), cpu.timing_ms["lamina"], lamina_ms)

        # Every ray that is nearer than its surround: far more, and more ragged, than a mask of candidates.
        mask, ranges = expected.lamina.on > 0, expected.image.near
        expected_labels, cpu_ms = _timed(lambda: cpu.cluster(mask, ranges))
        labels, gpu_ms = _timed(lambda: gpu.cluster(mask, ranges))
        self.stages["cluster"].add(int(np.count_nonzero(labels != expected_labels)), cpu_ms, gpu_ms)
        self.images += 1
        self.by_order += expected.image.by_order
        self.rays += mask.size


def _timed(work: Callable[[], Value]) -> tuple[Value, float]:
    started = perf_counter()
    return work(), (perf_counter() - started) * 1e3
