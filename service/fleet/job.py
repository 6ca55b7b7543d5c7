"""Replaying one drive of a batch. This runs on a worker, and writes nothing there."""

import gzip
import hashlib
import io
import json
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal, NamedTuple

import structlog

from ...pipeline import Config, InputError
from ...recordings import Drive, open_drive
from .. import incident
from ..journal import Run
from ..logs import configure_logging
from ..options import load_line
from ..replay.playback import pipeline_for, play, settings_for
from ..replay.summary import Summary
from ..wording import losses_in_brief
from .logbook import Logbook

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
    incident: dict[str, Any] | None = None  # its trigger, run_id and time, if the drive is one


class Replayed(NamedTuple):
    results: bytes  # gzipped JSON lines
    logbook: bytes


def run_job(job: Job, done_as: str | None) -> tuple[Outcome, Replayed | None] | None:
    """Replay the drive. Returns None, and does nothing, if the job's fingerprint is still `done_as`."""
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


def _replay(job: Job, drive: Drive, fingerprint: str) -> tuple[Outcome, Replayed]:
    config = settings_for(drive, job.config)
    summary = Summary()
    packed = io.BytesIO()
    logbook = Logbook(Run(0.0, "", version("railsight"), "", config.to_toml(), config.digest, None))
    with (
        pipeline_for(drive, config, job.backend, load_line(job.line, job.route, config)) as pipeline,
        gzip.open(packed, "wt", compresslevel=3) as lines,
    ):
        for _, result in play(drive, pipeline):
            summary.add(result)
            published = result.to_dict()
            lines.write(json.dumps(published) + "\n")
            logbook.add(published, pipeline.view)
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
        blind_frames=summary.blind_frames,
        events=[asdict(event) for event in summary.events],
        incident=_about_incident(drive),
    )
    return outcome, Replayed(packed.getvalue(), logbook.content())


def _about_incident(drive: Drive) -> dict[str, Any] | None:
    """An incident's trigger, run and time; None for any other drive.

    Incidents from before release 0.3 have no description, and were all saved for a brake.
    """
    if incident.RESULTS not in drive.attachments:
        return None
    about = json.loads(drive.attachments.get(incident.ABOUT, "{}"))
    return {"trigger": "brake", "run_id": "", "at": 0.0} | {
        key: about[key] for key in ("trigger", "run_id", "at") if key in about
    }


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
