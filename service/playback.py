"""Running recorded clouds through the pipeline as fast as they can be read."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace

import structlog
import typer
from numba.core import event

from ..pipeline import Cloud, Config, InputError, Pipeline, Result
from ..recordings import Drive

READ_AHEAD_FRAMES = 3  # enough to even out a slow read; each may hold 64 MiB
SETTINGS_ATTACHMENT = "config.toml"
MAX_LOSS_LINES = 20
DAMAGED_DRIVE = 3  # the exit status


def play(clouds: Iterable[Cloud], pipeline: Pipeline) -> Generator[tuple[Cloud, Result]]:
    """Each cloud with its result. The next clouds are read, and their points counted, in a thread meanwhile."""
    source = iter(clouds)

    def read() -> tuple[Cloud, int] | None:
        cloud = next(source, None)
        return None if cloud is None else (cloud, cloud.count_returns())

    reader = ThreadPoolExecutor(1, "reader")
    try:
        with announce_compiling():
            ahead = deque(reader.submit(read) for _ in range(READ_AHEAD_FRAMES))
            while frame := ahead.popleft().result():
                ahead.append(reader.submit(read))
                cloud, points = frame
                yield cloud, replace(pipeline.step(cloud), points=points)
    finally:
        reader.shutdown(cancel_futures=True)


def settings_for(drive: Drive, given: Config | None) -> Config:
    """The given settings, else those that the drive was recorded with (an incident has them), else the defaults."""
    if given is not None or SETTINGS_ATTACHMENT not in drive.attachments:
        return given or Config()
    structlog.get_logger().info("using the settings saved in the drive; --config overrides them")
    try:
        return Config.from_toml(drive.attachments[SETTINGS_ATTACHMENT].decode(errors="replace"))
    except InputError as error:
        raise InputError(f"{drive.path}: its own settings cannot be used: {error}; give --config") from error


def log_notes(drive: Drive) -> None:
    for note in drive.notes:
        structlog.get_logger().warning(note)


def finish(drive: Drive) -> None:
    """End a command that read a drive: if it was damaged, say what was lost and exit with 3."""
    if not drive.losses:
        return
    log = structlog.get_logger()
    for loss in drive.losses[:MAX_LOSS_LINES]:
        log.error(f"lost: {loss}")
    if len(drive.losses) > MAX_LOSS_LINES:
        log.error(f"lost: {len(drive.losses) - MAX_LOSS_LINES} more frames or parts")
    log.error("the drive is damaged; every frame that could be read was used")
    raise typer.Exit(DAMAGED_DRIVE)


def announce_compiling() -> AbstractContextManager[object]:
    """Inside this, the first kernel that is not in Numba's cache logs why the command is slow to start."""
    return event.install_listener("numba:compile", _CompileNotice())


class _CompileNotice(event.Listener):
    _said = False  # once a process

    def on_start(self, event: event.Event) -> None:
        if not _CompileNotice._said:
            _CompileNotice._said = True
            structlog.get_logger().info("compiling for this machine; later runs start at once")

    def on_end(self, event: event.Event) -> None:
        pass
