"""Runs every kernel once before the first real frame, which would otherwise wait for the compiler.

The drives come from a child process, `service/rehearsal.py`. If a kernel is not in Numba's cache, that child also
compiles it, because compiling leaves about 200 MB behind that a process never gets back.
"""

import pickle
import subprocess
import sys
from typing import NamedTuple

import structlog
from numba.core import event

from ...pipeline import Cloud, Config, Line, Pipeline
from ...recordings.packets.batch import batch_of
from ...recordings.packets.calibration import Sources
from ...recordings.packets.stream import PacketStream
from ...stages.core.compiled import KERNELS
from ...stages.core.errors import INTERNAL_ERROR
from ...stages.core.settings import SensorSettings
from .outputs.stand_in import StandIn

CHILD = [sys.executable, "-P", "-m", "railsight.service.rehearsal"]
FAILED = "the warm-up failed, so the service cannot be trusted"


class Rehearsal(NamedTuple):
    config: Config
    clouds: list[Cloud]
    line: Line | None = None
    as_packets: bool = False  # whether the packets' decoder is run on it too


def warm_up(config: Config, with_line: bool = False, with_packets: bool = False) -> None:
    needs = config, with_line, with_packets
    drives = _ask_child(needs, compiles=False)
    if all(kernel.stats.cache_path for kernel in KERNELS):
        try:
            with event.install_listener("numba:compile", _RefuseToCompile()):
                return rehearse(drives)
        except _NotCached:
            structlog.get_logger().info("compiling")
            drives = _ask_child(needs, compiles=True)
    return rehearse(drives)  # what the cache could not keep is compiled here


def rehearse(drives: list[Rehearsal]) -> None:
    """Run each drive through a pipeline that is then thrown away. Raises `RuntimeError` if a stage fails."""
    for drive in drives:
        with Pipeline(drive.config, line=drive.line) as pipeline:
            if any(pipeline.step(cloud).blind_for == INTERNAL_ERROR for cloud in drive.clouds):
                raise RuntimeError(f"{FAILED}; see frame_failed in the log")
        if drive.as_packets:
            _decode_as_packets(drive)


def _decode_as_packets(drive: Rehearsal) -> None:
    stand_in = StandIn(drive.clouds, drive.config)
    stream = PacketStream(SensorSettings(), Sources(embedded=stand_in.calibration))
    for turn in range(2):
        list(stream.feed(batch_of([row.data for row in stand_in.packets(drive.clouds[0], 1.0 + turn)], 0.0)))


def _ask_child(needs: tuple[Config, bool, bool], compiles: bool) -> list[Rehearsal]:
    """Get the drives from the child process. Its stdin stays open meanwhile, since it ends when that closes."""
    with subprocess.Popen(CHILD, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdin and child.stdout
        pickle.dump((needs, compiles), child.stdin)
        child.stdin.flush()
        try:
            return pickle.load(child.stdout)
        except (EOFError, pickle.UnpicklingError) as error:
            raise RuntimeError(f"{FAILED}; `railsight compile` shows why") from error


class _NotCached(BaseException):
    """Not an `Exception`, which the pipeline would catch."""


class _RefuseToCompile(event.Listener):
    def on_start(self, event: event.Event) -> None:
        raise _NotCached

    def on_end(self, event: event.Event) -> None:
        pass
