"""`railsight serve`."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from ..live.options import AllowOption, InputKeyOption, InputOption, KeyOption
from ..live.stopping import SignalRequest, StopRequest
from ..options import BackendChoice, BackendOption, ConfigOption, load_config

STOP_LIMIT_S = 1.7  # within the two seconds promised


def serve(
    endpoint: InputOption,
    output: Annotated[str, typer.Option(metavar="ENDPOINT", help="Where results go.")] = "tcp://127.0.0.1:5556",
    http: Annotated[str, typer.Option(metavar="HOST:PORT", help="Health, metrics and live view.")] = "127.0.0.1:8080",
    config: ConfigOption = None,
    backend: BackendOption = BackendChoice.auto,
    incidents: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the seconds around each brake.")] = None,
    quota_mb: Annotated[int, typer.Option(min=1, metavar="MB", help="Above it the oldest incidents go.")] = 10_000,
    key: KeyOption = None,
    input_key: InputKeyOption = None,
    allow: AllowOption = None,
) -> None:
    """Take frames from a stream, and publish a decision for each.

    SIGUSR1 acknowledges a held intruder that can no longer be seen.
    """
    stop, acknowledge = StopRequest(STOP_LIMIT_S), SignalRequest(signal.SIGUSR1)
    from ..live import keys
    from ..live.service import ServiceOptions, run_service
    from ..logs import configure_logging

    configure_logging(json=True)
    options = ServiceOptions(
        input=endpoint,
        output=output,
        http=http,
        backend=backend.value,
        input_keys=keys.client_keys(key, input_key),
        output_keys=keys.server_keys(key, allow),
        incidents=incidents,
        quota_bytes=quota_mb * 10**6,
    )
    keys.refuse_idle_key(key, options.input_keys, options.output_keys, needs="--input-key, --allow or both")
    run_service(options, load_config(config), stop, acknowledge)
    os._exit(0)  # all is closed; the interpreter's own exit would wait for a compiler that is still at work
