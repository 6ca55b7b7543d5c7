"""The GPU where it is ready and has proved itself, and the CPU for everything else."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np
import structlog

from ...cpu.backend import CpuBackend
from ...cpu.lamina import LaminaFilter
from ...gpu.backend import WARM_UP_S, await_device
from ...gpu.client import Answer, Call, GpuClient
from ...gpu.exchange import GpuError
from ...stages.core.arrays import F32, I32, Mask
from ...stages.core.cloud import Cloud
from ...stages.core.images import Lamina, View
from ...stages.core.scan_layout import ScanLayout
from .agreement import differing_rays
from .gpu_process import GpuProcess

DEADLINE_S = 0.05  # half a frame, which leaves the CPU time to do the frame again before the next one
RACED_CALLS = 15  # of each kind

Laps = defaultdict[object, list[tuple[float, float]]]  # for each kind of call, the times of the GPU and the CPU


class FallbackBackend:
    """Each program is built in the background, and is then run beside the CPU until it has matched on real returns.

    On any failure the same call is finished on the CPU, which then serves to the end. With `only_if_faster`, it also
    does if it wins a race over the first frames.
    """

    def __init__(
        self,
        process: GpuProcess,
        deadline_s: float = DEADLINE_S,
        warm_up_s: float = WARM_UP_S,
        only_if_faster: bool = False,
    ) -> None:
        self.name = "cpu"
        self.fallback_reason: str | None = None
        self.timing_ms: dict[str, float] = {}
        self._cpu = CpuBackend()
        self._process = process
        self._gpu = GpuClient(process)
        self._deadline_s = deadline_s
        self._warm_up_s = warm_up_s
        self._busy_since: float | None = perf_counter()  # starting, or building a program
        self._proven: set[Hashable] = set()
        self._race_s: Laps | None = defaultdict(list) if only_if_faster else None
        self._left_s = deadline_s  # for the rest of this frame
        self._retired = False
        self._said: set[str] = set()
        self._why_set_aside: str | None = None

    @property
    def unfused_reason(self) -> str | None:
        return self._why_set_aside or self._gpu.status.unfused

    def wait_for_device(self) -> None:
        """Raises `GpuError` if there is none."""
        await_device(self._gpu)
        self._busy_since = None

    def see(self, cloud: Cloud, layout: ScanLayout) -> View:
        started = perf_counter()
        self._left_s = self._deadline_s
        view = self._serve(self._gpu.ways_to_see(cloud, layout), lambda: self._cpu.see(cloud, layout), _compare_views)
        if self.name == "cpu":
            self.timing_ms = self._cpu.timing_ms
            return view
        self.timing_ms = {"see": (perf_counter() - started) * 1e3}
        return View(view.image, _ReadLamina(view))

    def cluster(self, mask: Mask, ranges: F32) -> I32:
        way = self._gpu.way_to_cluster(mask, ranges)
        return self._serve([way], lambda: self._cpu.cluster(mask, ranges), _compare_labels)

    def close(self) -> None:
        self._gpu.close()

    def _serve(
        self,
        ways: Iterable[Call[Answer]],
        on_cpu: Callable[[], Answer],
        compare: Callable[[Answer, Answer], tuple[int, bool]],
    ) -> Answer:
        self.name = "cpu"
        started = perf_counter()
        try:
            if not self._retired and (served := self._on_gpu(ways)):
                key, answer = served
                gpu_s = perf_counter() - started
                if key not in self._proven:
                    if not self._prove(key, *compare(answer, checked := on_cpu())):
                        return checked
                elif self._race_s is not None:
                    checked = on_cpu()
                    self._race(compare, gpu_s, perf_counter() - started - gpu_s)
                    if self._retired:
                        return checked
                self.name = "gpu"
                return answer
        except GpuError as error:
            self._retire()
            self.fallback_reason = str(error)
            structlog.get_logger().warning("the GPU failed; the CPU serves from here on", reason=self.fallback_reason)
        return on_cpu()

    def _on_gpu(self, ways: Iterable[Call[Answer]]) -> tuple[Hashable, Answer] | None:
        """None while the GPU is not ready for this call. Only its own time counts against its deadline."""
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
            answer = self._gpu.run(call, self._left_s, whole=call.key not in self._proven)
            self._left_s -= self._gpu.status.busy_s
            if answer is not None:
                return call.key, answer
        raise GpuError("it refused a frame")

    def _is_idle(self) -> bool:
        if self._busy_since is not None:
            if self._gpu.wait(0.0):
                self._busy_since = None
            elif perf_counter() - self._busy_since > self._warm_up_s:
                raise GpuError(f"it did not warm up within {self._warm_up_s:g} s")
        return self._busy_since is None

    def _prove(self, key: Hashable, differing: int, had_returns: bool) -> bool:
        """Whether the answer may be used."""
        status, log = self._gpu.status, structlog.get_logger()
        if differing:
            reason = f"it differs from the CPU in {differing} rays; `railsight verify` shows in which stage"
            if status.unfused:
                raise GpuError(reason)
            log.warning("the fused kernels are set aside for torch's operations", reason=reason)
            self._gpu.set_fused_aside()
            self._why_set_aside = f"the fused kernels were set aside: {reason}"
            return False
        if had_returns:
            self._proven.add(key)
        if status.unpinned and not self._said:
            log.warning("the shared memory is not pinned, so copies are slower", reason=status.unpinned)
        if status.rung not in self._said:
            self._said.add(status.rung)
            log.info("the GPU serves", device=status.device, how=status.rung)
        return True

    def _race(self, kind: object, gpu_s: float, cpu_s: float) -> None:
        assert self._race_s is not None
        self._race_s[kind].append((gpu_s, cpu_s))
        if min(map(len, self._race_s.values())) < RACED_CALLS:
            return
        gpu_ms, cpu_ms = (
            round(sum(1e3 * median(one[k] for one in laps) for laps in self._race_s.values()), 2) for k in (0, 1)
        )
        self._race_s = None
        log = structlog.get_logger().bind(gpu_ms=gpu_ms, cpu_ms=cpu_ms)
        if gpu_ms < cpu_ms:
            log.info("the GPU is the faster, and is kept")
        else:
            log.info("the CPU is the faster, and serves from here on")
            self._retire()

    def _retire(self) -> None:
        self._retired = True
        self._process.kill()


class _ReadLamina(Lamina):
    """The planes that no stage reads stay on the device. For whoever asks, the CPU computes them."""

    def __init__(self, view: View) -> None:
        for name in ("on", "off", "hole"):
            object.__setattr__(self, name, getattr(view.lamina, name))
        object.__setattr__(self, "_image", view.image)

    def __getattr__(self, name: str) -> Any:
        if name not in ("disparity", "surround", "on_scale"):
            raise AttributeError(name)
        return getattr(LaminaFilter(*self.on.shape).filter(self._image), name)


def _compare_views(gpu: View, cpu: View) -> tuple[int, bool]:
    differing = max(differing_rays(gpu.image, cpu.image), differing_rays(gpu.lamina, cpu.lamina))
    return differing, bool(cpu.image.valid.any())


def _compare_labels(gpu: I32, cpu: I32) -> tuple[int, bool]:
    return int(np.count_nonzero(gpu != cpu)), bool(cpu.any())
