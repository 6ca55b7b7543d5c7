"""The GPU where it is ready and has proved itself, and the CPU for everything else."""

from collections.abc import Callable, Hashable, Iterable
from time import perf_counter

import numpy as np
import structlog

from ..cpu.backend import CpuBackend
from ..gpu.backend import WARM_UP_S, await_device
from ..gpu.client import Answer, Call, GpuClient
from ..gpu.exchange import GpuError
from ..stages.core.arrays import F32, I32, Mask
from ..stages.core.cloud import Cloud
from ..stages.core.images import View
from ..stages.core.scan_layout import ScanLayout
from .agreement import differing_rays
from .gpu_process import GpuProcess

DEADLINE_S = 0.05  # half a frame, which leaves the CPU time to do the frame again before the next one


class FallbackBackend:
    """Each program is built in the background, and is then run beside the CPU until it has matched on real returns.

    On any failure the same call is finished on the CPU, which then serves to the end.
    """

    def __init__(self, process: GpuProcess, deadline_s: float = DEADLINE_S, warm_up_s: float = WARM_UP_S) -> None:
        self.name = "cpu"
        self.fallback_reason: str | None = None
        self.timing_ms: dict[str, float] = {}
        self._cpu, self._process, self._gpu = CpuBackend(), process, GpuClient(process)
        self._deadline_s, self._warm_up_s = deadline_s, warm_up_s
        self._busy_since: float | None = perf_counter()  # starting, or building a program
        self._proven: set[Hashable] = set()
        self._seeing_s = 0.0
        self._said: set[str] = set()

    def wait_for_device(self) -> None:
        """Raises `GpuError` if there is none."""
        await_device(self._gpu)
        self._busy_since = None

    def see(self, cloud: Cloud, layout: ScanLayout) -> View:
        started = perf_counter()
        ways = self._gpu.ways_to_see(cloud, layout)
        view = self._serve(ways, lambda: self._cpu.see(cloud, layout), _compare_views, self._deadline_s)
        elapsed_s = perf_counter() - started
        self._seeing_s = elapsed_s if self.name == "gpu" else 0.0
        self.timing_ms = {"see": elapsed_s * 1e3} if self.name == "gpu" else self._cpu.timing_ms
        return view

    def cluster(self, mask: Mask, ranges: F32) -> I32:
        way, left_s = self._gpu.way_to_cluster(mask, ranges), self._deadline_s - self._seeing_s
        return self._serve([way], lambda: self._cpu.cluster(mask, ranges), _compare_labels, left_s)

    def close(self) -> None:
        self._gpu.close()

    def _serve(
        self,
        ways: Iterable[Call[Answer]],
        on_cpu: Callable[[], Answer],
        compare: Callable[[Answer, Answer], tuple[int, bool]],
        allowed_s: float,
    ) -> Answer:
        self.name, checked = "cpu", None
        if self.fallback_reason is not None:
            return on_cpu()
        try:
            if served := self._on_gpu(ways, perf_counter() + allowed_s):
                key, answer = served
                if key not in self._proven:
                    checked = on_cpu()
                    self._prove(key, *compare(answer, checked))
                self.name = "gpu"
                return answer
        except GpuError as error:
            self._process.kill()
            self.fallback_reason = str(error)
            structlog.get_logger().warning("the GPU failed; the CPU serves from here on", reason=self.fallback_reason)
        return on_cpu() if checked is None else checked

    def _on_gpu(self, ways: Iterable[Call[Answer]], deadline: float) -> tuple[Hashable, Answer] | None:
        """None while the GPU is not ready for this call."""
        if not self._is_idle():
            return None
        for call in ways:
            if not self._gpu.fits(call):
                return None
            if call.key not in self._gpu.built:
                self._gpu.start(call)
                self._proven = self._proven.intersection(self._gpu.built) - {call.key}
                self._busy_since = perf_counter()
                return None
            if (answer := self._gpu.run(call, deadline - perf_counter())) is not None:
                return call.key, answer
        raise GpuError("it refused a frame")

    def _is_idle(self) -> bool:
        if self._busy_since is not None:
            if self._gpu.wait(0.0):
                self._busy_since = None
            elif perf_counter() - self._busy_since > self._warm_up_s:
                raise GpuError(f"it did not warm up within {self._warm_up_s:g} s")
        return self._busy_since is None

    def _prove(self, key: Hashable, differing: int, had_returns: bool) -> None:
        if differing:
            raise GpuError(f"it differs from the CPU in {differing} rays; `railsight verify` shows in which stage")
        if had_returns:
            self._proven.add(key)
        status = self._gpu.status
        how = f"one operation at a time ({status.no_graph})" if status.no_graph else "in CUDA graphs"
        if how not in self._said:
            self._said.add(how)
            structlog.get_logger().info("the GPU serves", device=status.device, how=how)


def _compare_views(gpu: View, cpu: View) -> tuple[int, bool]:
    differing = max(differing_rays(gpu.image, cpu.image), differing_rays(gpu.lamina, cpu.lamina))
    return differing, bool(cpu.image.valid.any())


def _compare_labels(gpu: I32, cpu: I32) -> tuple[int, bool]:
    return int(np.count_nonzero(gpu != cpu)), bool(cpu.any())
