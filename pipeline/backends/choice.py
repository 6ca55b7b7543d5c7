"""Choose where the dense stages run."""

from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import structlog

from ...cpu.backend import CpuBackend
from ...gpu.exchange import GpuError
from ...stages.core.backend import Backend
from ...stages.core.cloud import Cloud
from ...stages.core.errors import InputError
from ...stages.core.images import View
from ...stages.core.scan_layout import ScanLayout

DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/nvmap")  # of a desktop or server, of WSL, and of a Jetson


def open_backend(choice: Literal["auto", "gpu", "cpu"]) -> Backend:
    """`gpu` waits for the device, and raises `InputError` without one. `auto` never waits."""
    if choice not in ("auto", "gpu", "cpu"):
        raise InputError(f"there is no backend {choice!r}; use auto, gpu or cpu")
    if choice == "cpu":
        return CpuBackend()
    try:
        require("cuda")
        from .fallback import FallbackBackend
        from .gpu_process import GpuProcess

        backend = FallbackBackend(GpuProcess(), only_if_faster=choice == "auto")
        if choice == "gpu":
            backend.wait_for_device()
    except GpuError as error:
        if choice == "gpu":
            raise InputError(f"there is no usable GPU: {error}; or use --backend auto or cpu") from error
        return _CpuInstead(str(error))
    return backend


def require(device: str) -> None:
    """Raise `GpuError` for what can be seen to be missing without loading torch."""
    if find_spec("torch") is None:
        raise GpuError("torch is not installed; install railsight[gpu]")
    if device == "cuda" and not any(Path(name).exists() for name in DRIVER_FILES):
        raise GpuError("no NVIDIA driver is loaded; check nvidia-smi")


class _CpuInstead(CpuBackend):
    """A machine without a GPU is not degraded. It says why once there is work, so that bad input is reported alone."""

    def __init__(self, reason: str) -> None:
        super().__init__()
        self._unsaid: str | None = reason

    def see(self, cloud: Cloud, layout: ScanLayout) -> View:
        if self._unsaid:
            structlog.get_logger().info("running on the CPU", reason=self._unsaid.partition(";")[0])
            self._unsaid = None
        return super().see(cloud, layout)
