"""The GPU alone, for checks and benchmarks: it waits for what it needs, and raises `GpuError` when it fails."""

from time import perf_counter

from ..stages.core.arrays import F32, I32, Mask
from ..stages.core.cloud import Cloud
from ..stages.core.images import View
from ..stages.core.scan_layout import ScanLayout
from .client import GpuClient, Link
from .exchange import GpuError

WARM_UP_S = 120.0  # torch and its kernels, from a cold disk


class GpuBackend:
    name = "gpu"
    fallback_reason = None

    def __init__(self, link: Link, fused: bool = True, whole: bool = True) -> None:
        self.client, self._whole = GpuClient(link), whole
        self.client.fused = fused
        self.timing_ms: dict[str, float] = {}
        await_device(self.client)

    @property
    def unfused_reason(self) -> str | None:
        return self.client.status.unfused

    def see(self, cloud: Cloud, layout: ScanLayout) -> View:
        started = perf_counter()
        for call in self.client.ways_to_see(cloud, layout):
            if view := self.client.run(call, WARM_UP_S, self._whole):
                self.timing_ms = {"see": (perf_counter() - started) * 1e3}
                return view
        raise GpuError("the GPU refused a frame")

    def project_only(self, cloud: Cloud, layout: ScanLayout, by_order: bool) -> None:
        """The first half of `see`, to be timed: one graph cannot be timed in parts. It spoils the latest view."""
        for call in self.client.ways_to_see(cloud, layout, with_lamina=False):
            self.client.run(call._replace(answer=lambda: None), WARM_UP_S)
            if by_order:
                return

    def cluster(self, mask: Mask, ranges: F32) -> I32:
        labels = self.client.run(self.client.way_to_cluster(mask, ranges), WARM_UP_S)
        assert labels is not None
        return labels

    def close(self) -> None:
        self.client.close()


def await_device(client: GpuClient) -> None:
    try:
        if not client.wait(WARM_UP_S):
            raise GpuError(f"the GPU did not start within {WARM_UP_S:.0f} s")
    except BaseException:
        client.close()
        raise
