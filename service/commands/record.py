"""`railsight record`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from ...stages.core.errors import InputError
from ..live.options import ImuOption, InputKeyOption, InputOption, KeyOption, OdometryOption
from ..live.stopping import StopRequest
from ..options import ConfigOption, load_config


def record(
    endpoint: InputOption,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The MCAP file to make.")],
    frames: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after so many frames.")] = None,
    duration: Annotated[float | None, typer.Option(min=0, metavar="S", help="Stop after so many seconds.")] = None,
    key: KeyOption = None,
    input_key: InputKeyOption = None,
    config: ConfigOption = None,
    odometry: OdometryOption = None,
    imu: ImuOption = None,
) -> None:
    """Save a live input as a drive, until Ctrl-C or SIGTERM.

    Packets are saved as decoded clouds, so the drive replays without a calibration. No file is overwritten.
    """
    stop = StopRequest()
    import itertools
    from contextlib import closing

    from ...recordings import DriveWriter
    from .. import incident
    from ..live import keys
    from ..live.health.log import EventLog
    from ..live.inputs import recording
    from ..live.inputs.choice import open_input
    from ..logs import configure_logging

    configure_logging(json=False)
    own_keys = keys.client_keys(key, input_key)
    keys.refuse_idle_key(key, own_keys, needs="--input-key")
    if out.is_file() and out.stat().st_size:
        raise InputError(f"{out} exists already; choose another name, or delete it first")
    settings = load_config(config)
    saved = 0
    with EventLog() as log:
        source = open_input(
            endpoint,
            settings.sensor,
            own_keys,
            log,
            backlog=recording.BACKLOG,
            sector_only=False,
            odometry=odometry,
            imu=imu,
        )
        try:
            with closing(source), DriveWriter(out) as writer:
                if config:
                    writer.attach(incident.SETTINGS, settings.to_toml().encode())
                log.change("recording", input=endpoint, out=str(out))
                clouds = recording.every_cloud(source, log, stop, math.inf if duration is None else duration)
                for cloud in itertools.islice(clouds, frames):
                    writer.write(cloud)
                    saved += 1
                log.change("recorded", frames=saved, **source.counts)
        except OSError as error:
            raise InputError(f"cannot write {out} after {saved} frames: {error.strerror}; make room") from error
        finally:
            if not saved and out.is_file():
                out.unlink()
    if not saved:
        raise InputError(f"no frame came from {endpoint}; check that it publishes, and the keys")
