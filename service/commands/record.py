"""`railsight record`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from ...stages.core.errors import InputError
from ..live.options import InputKeyOption, InputOption, KeyOption
from ..live.stopping import StopRequest


def record(
    endpoint: InputOption,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The MCAP file to make.")],
    frames: Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after so many frames.")] = None,
    duration: Annotated[float | None, typer.Option(min=0, metavar="S", help="Stop after so many seconds.")] = None,
    key: KeyOption = None,
    input_key: InputKeyOption = None,
) -> None:
    """Save a stream as a drive, until Ctrl-C or SIGTERM."""
    stop = StopRequest()
    import itertools

    from ...recordings import DriveWriter
    from ..live import keys, recorder
    from ..live.journal import Journal
    from ..live.subscription import Subscription
    from ..logs import configure_logging

    configure_logging(json=False)
    own_keys = keys.client_keys(key, input_key)
    keys.refuse_idle_key(key, own_keys, needs="--input-key")
    if out.is_file() and out.stat().st_size:
        raise InputError(f"{out} exists already; choose another name, or delete it first")
    saved = 0
    with Journal() as journal, Subscription(endpoint, own_keys, journal, backlog=recorder.BACKLOG) as subscription:
        try:
            with DriveWriter(out) as writer:
                journal.change("recording", input=endpoint, out=str(out))
                clouds = recorder.every_cloud(subscription, journal, stop, math.inf if duration is None else duration)
                for cloud in itertools.islice(clouds, frames):
                    writer.write(cloud)
                    saved += 1
        except OSError as error:
            raise InputError(f"cannot write {out} after {saved} frames: {error.strerror}; make room") from error
        journal.change("recorded", frames=saved, lost=subscription.lost)
    if not saved:
        if out.is_file():
            out.unlink()
        raise InputError(f"no frame came from {endpoint}; check that it publishes, and the keys")
