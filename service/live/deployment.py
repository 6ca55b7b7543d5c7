"""The settings and the line that a service runs with, and reading them again while it runs."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ...pipeline import Config, InputError, Line
from ..options import load_config, load_line


@dataclass(frozen=True, slots=True)
class Deployment:
    config: Config
    line: Line | None


@dataclass(frozen=True, slots=True)
class DeploymentFiles:
    config: Path | None = None
    line: Path | None = None
    route: str | None = None

    def read(self) -> Deployment:
        """Raises `InputError`, also for empty settings: the defaults may stop far shorter than this train can."""
        config = load_config(self.config, os.environ, may_be_empty=False)
        return Deployment(config, load_line(self.line, self.route, config))


class Reloader:
    """Reads on a thread, so that a slow disk delays no frame."""

    def __init__(self, files: DeploymentFiles, fixed_sensor: Config | None) -> None:
        self._files = files
        self._fixed = fixed_sensor
        self._reader = ThreadPoolExecutor(1, "reload")
        self._reading: Future[Deployment] | None = None

    def start(self) -> None:
        self._reading = self._reader.submit(self._files.read)

    def take(self) -> Deployment | None:
        """What was read, once it is ready. Raises `InputError` if it is refused."""
        if not (reading := self._reading) or not reading.done():
            return None
        self._reading = None
        if self._fixed and reading.result().config.sensor != self._fixed.sensor:
            raise InputError("with udp:// as the input, a change to [sensor] needs a restart")
        return reading.result()
