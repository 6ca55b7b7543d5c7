"""Runs every kernel once before the first real frame, which would otherwise wait for the compiler.

Compiling leaves about 200 MB behind that the process never gets back. So a child process, which is this module,
compiles into Numba's cache, and the service only loads from there.
"""

import os
import subprocess
import sys
import threading

import structlog
from numba.core import event

from ...pipeline import Config, Pipeline
from ...simulation.drive import settings_for, simulate
from ...simulation.scenario import Haze, Obstacle, Scenario, Sensor, Stretch
from ...stages.core.compiled import KERNELS
from ...stages.core.errors import INTERNAL_ERROR
from ...stages.core.settings import TrackSettings

# Long enough to learn the layout, find the speed and confirm the person. Dust and switches have kernels of their own.
REHEARSAL = Scenario(
    duration_s=1.0,
    start_m=10,
    speeds=((0.0, 12.0),),
    sensor=Sensor(model="small"),
    line=(Stretch(length_m=120, shape="box", neighbour_m=4.1, switch="facing"),),
    obstacles=(Obstacle(at_m=55),),
    hazes=(Haze(at_m=30),),
)
SHUFFLED_FRAMES = 2


def warm_up(config: Config) -> None:
    if all(kernel.stats.cache_path for kernel in KERNELS):
        try:
            with event.install_listener("numba:compile", _RefuseToCompile()):
                return rehearse(config)
        except _NotCached:
            structlog.get_logger().info("compiling")
            _fill_cache(config)
    return rehearse(config)


def rehearse(config: Config) -> None:
    """Throw-away pipelines take a short simulated drive by each path: rails, street and the user's own settings."""
    ordered = [cloud for cloud, _ in simulate(REHEARSAL)]
    shuffled = [cloud for cloud, _ in simulate(REHEARSAL.with_sensor(shuffled=True))]
    rails = settings_for(REHEARSAL)
    street = rails.model_copy(update={"track": TrackSettings(rails=False)})
    mixed = ordered[:-SHUFFLED_FRAMES] + shuffled[-SHUFFLED_FRAMES:]
    for settings, clouds in ((rails, mixed), (street, shuffled), (config, ordered)):
        with Pipeline(settings, "cpu") as pipeline:
            for cloud in clouds:
                if pipeline.step(cloud).blind_for == INTERNAL_ERROR:
                    raise RuntimeError(
                        "the warm-up failed, so the service cannot be trusted; see frame_failed in the log"
                    )


class _NotCached(BaseException):
    """Not an `Exception`, which the pipeline would catch."""


class _RefuseToCompile(event.Listener):
    def on_start(self, event: event.Event) -> None:
        raise _NotCached

    def on_end(self, event: event.Event) -> None:
        pass


def _fill_cache(config: Config) -> None:
    """If the child fails, the service compiles what is missing by itself."""
    command, quiet = [sys.executable, "-P", "-m", __name__, config.to_toml()], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as child:
        child.wait()


def _end_with_the_service() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the pipe's other end closes, however the service ended
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    rehearse(Config.from_toml(sys.argv[1]))
