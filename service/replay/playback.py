"""Running recorded clouds through the pipeline as fast as they can be read."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Literal
from weakref import WeakKeyDictionary

import structlog
import typer
from numba.core import event

from ...pipeline import Cloud, Config, InputError, Line, Pipeline, Result
from ...recordings import Drive, open_drive
from ...recordings.source import some
from ...stages.admission.admission import is_from
from .. import incident
from ..options import load_config

READ_AHEAD_FRAMES = 3  # enough to even out a slow read; each may hold 64 MiB
MAX_LOSS_LINES = 20
# Exit statuses.
STAGES_FAILED = 1
DAMAGED_DRIVE = 3

_notes_said: WeakKeyDictionary[Drive, set[str]] = WeakKeyDictionary()


def play(clouds: Iterable[Cloud], pipeline: Pipeline) -> Generator[tuple[Cloud, Result]]:
    """Each cloud with its result. The next clouds are read, and their points counted, in a thread meanwhile."""
    source = of_one_sensor(clouds, pipeline.config.sensor.frame_id)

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


def of_one_sensor(clouds: Iterable[Cloud], frame_id: str) -> Iterator[Cloud]:
    """The clouds of the sensor `frame_id`. With none named, sensors that take turns are refused."""
    names: list[str] = []  # in the order of their turns
    heard = False
    for cloud in clouds:
        if names[-1:] != [cloud.frame_id]:
            if cloud.frame_id in names and not frame_id:
                raise InputError(f"the drive mixes the sensors {_quoted(names)}; choose one with sensor.frame_id")
            names = [*(name for name in names[-MAX_LOSS_LINES:] if name != cloud.frame_id), cloud.frame_id]
        if is_from(cloud, frame_id):
            heard = True
            yield cloud
    if names and not heard:
        raise InputError(f"sensor.frame_id is {frame_id!r}, but the drive has only {_quoted(names)}; correct it")


def _quoted(names: list[str]) -> str:
    return some([repr(name[:60]) for name in sorted(names)])


def open_with_settings(path: Path, config: Path | None, topic: str | None, rate_hz: float) -> tuple[Drive, Config]:
    """Open a drive as a command's options say, choose its settings, and log the choices made in reading it."""
    given = load_config(config) if config else None
    drive = open_drive(path, topic, rate_hz, given and given.sensor)
    settings = settings_for(drive, given)
    log_notes(drive)
    return drive, settings


def settings_for(drive: Drive, given: Config | None) -> Config:
    """The given settings, else those that the drive was recorded with (an incident has them), else the defaults."""
    if given is not None or incident.SETTINGS not in drive.attachments:
        return given or Config()
    structlog.get_logger().info("using the settings saved in the drive; --config overrides them")
    try:
        return Config.from_toml(drive.attachments[incident.SETTINGS].decode(errors="replace"))
    except InputError as error:
        raise InputError(f"{drive.path}: its own settings cannot be used: {error}; give --config") from error


def pipeline_for(drive: Drive, config: Config, backend: Literal["auto", "gpu", "cpu"], line: Line | None) -> Pipeline:
    """A pipeline for `drive`, with the settings that `settings_for` chose. An incident runs as the service ran it."""
    if incident.ABOUT in drive.attachments:
        return incident.IncidentPipeline(drive, config, backend, line)
    return Pipeline(config, backend, line)


def log_notes(drive: Drive) -> None:
    """Log the drive's notes that are not yet logged. Some appear only when it has been read to its end."""
    said = _notes_said.setdefault(drive, set())
    for note in drive.notes:
        if note not in said:
            structlog.get_logger().warning(note)
            said.add(note)


def finish(drive: Drive, failed_frames: int = 0) -> None:
    """End a command that read a drive. If it was damaged, or a stage failed on it, say so and exit with a status."""
    log = structlog.get_logger()
    if drive in _notes_said:
        log_notes(drive)
    for loss in drive.losses[:MAX_LOSS_LINES]:
        log.error(f"lost: {loss}")
    if len(drive.losses) > MAX_LOSS_LINES:
        log.error(f"lost: {len(drive.losses) - MAX_LOSS_LINES} more frames or parts")
    if drive.losses:
        log.error("the drive is damaged; every frame that could be read was used")
    exit_if_failed(failed_frames)
    if drive.losses:
        raise typer.Exit(DAMAGED_DRIVE)


def exit_if_failed(failed_frames: int) -> None:
    if failed_frames:
        structlog.get_logger().error(f"railsight failed on {failed_frames} frames; please report the error above")
        raise typer.Exit(STAGES_FAILED)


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
