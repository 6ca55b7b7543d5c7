"""Replaying one drive of a batch. This runs on a worker, and writes nothing there."""

import gzip
import hashlib
import io
import json
from dataclasses import asdict, dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

import structlog

from ...pipeline import Config, InputError, Pipeline
from ...recordings import Drive, open_drive
from ..logs import configure_logging
from ..options import load_line
from ..replay.playback import play, settings_for
from ..replay.summary import Summary
from ..wording import losses_in_brief

_DECIDING_PACKAGES = ("stages", "cpu", "gpu", "pipeline", "recordings")


@dataclass(frozen=True, slots=True)
class Job:
    drive: Path
    config: Config | None  # None takes the settings kept inside the drive, else the defaults, as `replay` does
    topic: str | None
    rate_hz: float
    backend: Literal["auto", "gpu", "cpu"]
    line: Path | None = None  # like the drive, it is read on the worker
    route: str | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    drive: str
    status: Literal["ok", "damaged", "failed"]
    problem: str = ""
    fingerprint: str | None = None
    frames: int | None = None
    duration_s: float | None = None
    distance_m: float | None = None
    blind_frames: int | None = None
    events: list[dict[str, Any]] = field(default_factory=list)


def run_job(job: Job, done_as: str | None) -> tuple[Outcome, bytes | None] | None:
    """The outcome, and the results as gzipped JSON lines. None if the job's fingerprint is still `done_as`."""
    if not structlog.is_configured():
        configure_logging(json=False)
    try:
        drive = open_drive(job.drive, job.topic, job.rate_hz, job.config and job.config.sensor)
        fingerprint = _fingerprint(job, drive)
        return None if fingerprint == done_as else _replay(job, drive, fingerprint)
    except InputError as error:
        return Outcome(str(job.drive), "failed", str(error)), None
    except Exception as error:  # sent as text, because Dask's client hangs on an exception that will not pickle
        return Outcome(str(job.drive), "failed", f"{type(error).__name__}: {error}"), None


def _replay(job: Job, drive: Drive, fingerprint: str) -> tuple[Outcome, bytes]:
    config, summary, packed = settings_for(drive, job.config), Summary(), io.BytesIO()
    with (
        Pipeline(config, job.backend, load_line(job.line, job.route, config)) as pipeline,
        gzip.open(packed, "wt", compresslevel=3) as lines,
    ):
        for _, result in play(drive, pipeline):
            summary.add(result)
            lines.write(json.dumps(result.to_dict()) + "\n")
    if summary.failed_frames:
        raise RuntimeError(f"a stage failed on {summary.failed_frames} frames; replay the drive to see why")
    outcome = Outcome(
        drive=str(job.drive),
        status="damaged" if drive.losses else "ok",
        problem=losses_in_brief(drive.losses),
        fingerprint=fingerprint,
        frames=summary.frames,
        duration_s=summary.duration_s,
        distance_m=summary.distance_m if summary.had_speed else None,
        blind_frames=summary.levels["blind"],
        events=[asdict(event) for event in summary.events],
    )
    return outcome, packed.getvalue()


def _fingerprint(job: Job, drive: Drive) -> str:
    """Changes with anything that could change the results: the drive's files, the settings, or the detector's code."""
    sizes_and_times = [
        (str(part), (stat := part.stat()).st_size, stat.st_mtime_ns)
        for part in [*drive.files, *filter(None, [job.line])]
    ]
    digest = hashlib.sha256(repr((job.config, job.topic, job.rate_hz, job.route, sizes_and_times)).encode())
    for package in _DECIDING_PACKAGES:
        for source in sorted(Path(str(files(f"railsight.{package}"))).rglob("*.py")):
            digest.update(source.read_bytes())
    return digest.hexdigest()
