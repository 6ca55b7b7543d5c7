"""What the pipeline asks of a CPU or a GPU."""

from typing import Protocol

from .arrays import F32, I32, Mask
from .cloud import Cloud
from .images import View
from .scan_layout import ScanLayout

LAYOUTS_KEPT = 4  # one for each side, while the forward axis is being found


class Backend(Protocol):
    """Both calls take and return host arrays and keep no state that matters, so either can be repeated elsewhere."""

    @property
    def name(self) -> str:
        """What served the latest call."""
        ...

    @property
    def fallback_reason(self) -> str | None:
        """Why the CPU serves in place of a GPU that failed."""
        ...

    @property
    def unfused_reason(self) -> str | None:
        """Why the GPU runs torch's operations in place of the fused kernels."""
        ...

    @property
    def timing_ms(self) -> dict[str, float]:
        """The parts of the latest `see`."""
        ...

    def see(self, cloud: Cloud, layout: ScanLayout) -> View:
        """Project the cloud, and filter the range image."""
        ...

    def cluster(self, mask: Mask, ranges: F32) -> I32:
        """Label the mask's rays from 1, in the order of each component's first ray; 0 is outside the mask."""
        ...

    def close(self) -> None: ...
