"""The per-frame algorithm."""

from typing import Literal, Self

from ..stages.cloud import Cloud
from ..stages.images import View
from .config import Config
from .result import Result


class Pipeline:
    def __init__(self, config: Config | None = None, backend: Literal["auto", "gpu", "cpu"] = "cpu") -> None:
        self.config = config or Config()
        self.layout = None
        self.view: View | None = None
        self.backend_name = "cpu"
        self.fallback_reason: str | None = None
        self._frames = 0

    def step(self, cloud: Cloud) -> Result:
        self._frames += 1
        return Result.blind("no_track", backend=self.backend_name, frame=self._frames - 1, stamp=cloud.stamp)

    def close(self) -> None:
        """Release the backend."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
