"""Runs every kernel once before the first real frame, which would otherwise wait for the compiler.

Compiling leaves about 200 MB behind that the process never gets back. So a child process, which is this module,
compiles into Numba's cache, and the service only loads from there.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterable

import structlog
from numba.core import event

from ...pipeline import Cloud, Config, Pipeline
from ...pipeline.learning import learn
from ...recordings.packets.batch import batch_of
from ...recordings.packets.calibration import Sources
from ...recordings.packets.stream import PacketStream
from ...simulation.drive import settings_for, simulate
from ...simulation.scenario import Haze, Obstacle, Scenario, Sensor, Stretch
from ...stages.core.compiled import KERNELS
from ...stages.core.errors import INTERNAL_ERROR
from ...stages.core.settings import SensorSettings
from .outputs.stand_in import StandIn

# Long enough to learn the layout, find the speed and confirm the person. Dust, switches and signs have own kernels.
REHEARSAL = Scenario(
    duration_s=1.0,
    start_m=10,
    speeds=((0.0, 12.0),),
    sensor=Sensor(model="small"),
    line=(Stretch(length_m=120, shape="box", neighbour_m=4.1, switch="facing"),),
    obstacles=(Obstacle(at_m=55), Obstacle(kind="box", at_m=35, size_m=(0.3, 0.3, 0.3), reflectivity=2.4)),
    hazes=(Haze(at_m=30),),
)
LEARNING_RIDE = REHEARSAL.but(
    duration_s=4.0,
    speeds=((0.0, 20.0),),
    line=(Stretch(length_m=30), Stretch(shape="box", length_m=20), Stretch(shape="horseshoe")),
    hazes=(),
)
SHUFFLED_FRAMES = 2


def warm_up(config: Config, with_line: bool = False, with_packets: bool = False) -> None:
    if all(kernel.stats.cache_path for kernel in KERNELS):
        try:
            with event.install_listener("numba:compile", _RefuseToCompile()):
                return rehearse(config, with_line, with_packets)
        except _NotCached:
            structlog.get_logger().info("compiling")
            _fill_cache(config, with_line, with_packets)
    return rehearse(config, with_line, with_packets)


def rehearse(config: Config, with_line: bool = False, with_packets: bool = False) -> None:
    """Throw-away pipelines take a short simulated drive by each path: rails, street and the user's own settings."""
    ordered = [cloud for cloud, _ in simulate(REHEARSAL)]
    shuffled = [cloud for cloud, _ in simulate(REHEARSAL.with_sensor(shuffled=True))]
    rails = settings_for(REHEARSAL)
    tilted_street = rails.but(track={"rails": False}, sensor={"rotation_deg": (10.0, 0.0, 0.0)})
    mixed = ordered[:-SHUFFLED_FRAMES] + shuffled[-SHUFFLED_FRAMES:]
    for settings, clouds in ((rails, mixed), (tilted_street, shuffled), (config, ordered)):
        _drive(Pipeline(settings), clouds)
    if with_line:
        line = learn((cloud for cloud, _ in simulate(LEARNING_RIDE)), rails).line
        _drive(Pipeline(rails, line=line), (cloud for cloud, _ in simulate(LEARNING_RIDE.but(duration_s=1.0))))
    if with_packets:
        stand_in = StandIn(ordered, rails)
        stream = PacketStream(SensorSettings(), Sources(embedded=stand_in.calibration))
        for turn in range(2):
            list(stream.feed(batch_of([row.data for row in stand_in.packets(ordered[0], 1.0 + turn)], 0.0)))


def _drive(pipeline: Pipeline, clouds: Iterable[Cloud]) -> None:
    with pipeline:
        if any(pipeline.step(cloud).blind_for == INTERNAL_ERROR for cloud in clouds):
            raise RuntimeError("the warm-up failed, so the service cannot be trusted; see frame_failed in the log")


class _NotCached(BaseException):
    """Not an `Exception`, which the pipeline would catch."""


class _RefuseToCompile(event.Listener):
    def on_start(self, event: event.Event) -> None:
        raise _NotCached

    def on_end(self, event: event.Event) -> None:
        pass


def _fill_cache(config: Config, *parts: bool) -> None:
    """If the child fails, the service compiles what is missing by itself."""
    command, quiet = [sys.executable, "-P", "-m", __name__, config.to_toml(), *map(str, parts)], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet) as child:
        child.wait()


def _end_with_the_service() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the pipe's other end closes, however the service ended
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    rehearse(Config.from_toml(sys.argv[1]), *(part == "True" for part in sys.argv[2:]))
