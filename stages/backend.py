"""What the pipeline asks of a CPU or a GPU."""

from typing import Protocol

from .arrays import F32, I32, Mask
from .cloud import Cloud
from .images import View
from .layout import ScanLayout


class Backend(Protocol):
    """Both calls take and return host arrays and keep no state that matters, so either can be repeated elsewhere."""

    @property
    def name(self) -> str:
        """What served the latest call."""
        ...

    def see(self, cloud: Cloud, layout: ScanLayout) -> View:
        """Project the cloud, and filter the range image."""
        ...

    def cluster(self, mask: Mask, ranges: F32) -> I32:
        """Label the mask's rays from 1, in the order of each component's first ray; 0 is outside the mask."""
        ...
