"""`railsight serve`."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from ...stages.core.errors import InputError
from ..live.options import (
    AllowOption,
    HttpHostOption,
    ImuOption,
    InputKeyOption,
    InputOption,
    KeyOption,
    OdometryOption,
)
from ..live.stopping import SignalRequest, StopRequest
from ..options import BackendChoice, LineOption, RouteOption

STOP_LIMIT_S = 1.7  # the manual promises a stop within 2 s
USUAL_OUTPUT = "tcp://127.0.0.1:5556"


def serve(
    endpoint: InputOption,
    output: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ENDPOINT",
            envvar="RAILSIGHT_OUTPUT",
            help=f"Where results go: a stream, or ros2:/NAMESPACE. It may be repeated. [default: {USUAL_OUTPUT}]",
        ),
    ] = None,
    http: Annotated[
        str, typer.Option(metavar="HOST:PORT", envvar="RAILSIGHT_HTTP", help="Health, metrics and live view.")
    ] = "127.0.0.1:8080",
    http_host: HttpHostOption = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", envvar="RAILSIGHT_CONFIG", help="Settings, as TOML.")
    ] = None,
    backend: Annotated[
        BackendChoice, typer.Option(envvar="RAILSIGHT_BACKEND", help="Whether to use a GPU.")
    ] = BackendChoice.auto,
    incidents: Annotated[
        Path | None,
        typer.Option(metavar="DIR", envvar="RAILSIGHT_INCIDENTS", help="Save the seconds around each brake."),
    ] = None,
    quota_mb: Annotated[int, typer.Option(min=1, metavar="MB", help="The most disk for incidents.")] = 10_000,
    journal: Annotated[
        Path | None, typer.Option(metavar="DIR", envvar="RAILSIGHT_JOURNAL", help="Keep every decision.")
    ] = None,
    journal_mb: Annotated[int, typer.Option(min=1, metavar="MB", help="The most disk for the journal.")] = 2500,
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            envvar="RAILSIGHT_STATE",
            help="Keep held brakes here, for a restart. [default: $STATE_DIRECTORY, else $XDG_STATE_HOME/railsight]",
        ),
    ] = None,
    key: KeyOption = None,
    input_key: InputKeyOption = None,
    allow: AllowOption = None,
    odometry: OdometryOption = None,
    imu: ImuOption = None,
    line: LineOption = None,
    route: RouteOption = None,
) -> None:
    """Take frames from a sensor, a ROS 2 topic or a stream, and publish a decision for each.

    It first binds its ports; port 0 takes a free one, and a port in use ends it with status 2. It then runs a short
    simulated drive as a self-test, and says `starting` meanwhile. With --backend gpu, it publishes nothing until the
    device is ready.

    SIGHUP reads the settings and the line again. SIGUSR1 acknowledges a held intruder that can no longer be seen.
    SIGUSR2 saves an incident. A variable such as RAILSIGHT_TRACK__GAUGE_M=1.435 overrides one setting.
    """
    # The signals are taken first, since each of them would end the process during the imports.
    stop = StopRequest(STOP_LIMIT_S)
    acknowledge, button, reload = map(SignalRequest, (signal.SIGUSR1, signal.SIGUSR2, signal.SIGHUP))
    from ..live import keys
    from ..live.deployment import DeploymentFiles
    from ..live.evidence import EvidenceOptions
    from ..live.inputs.choice import ROS2
    from ..live.service import ServiceOptions, Signals, run_service
    from ..live.state import default_folder
    from ..logs import configure_logging

    configure_logging(json=True)
    options = ServiceOptions(
        input=endpoint,
        odometry=odometry,
        imu=imu,
        outputs=list(dict.fromkeys(output or [USUAL_OUTPUT])),
        http=http,
        http_hosts=http_host or [],
        backend=backend.value,
        input_keys=keys.client_keys(key, input_key),
        output_keys=keys.server_keys(key, allow),
        state=state or default_folder(),
        evidence=EvidenceOptions(incidents, quota_mb * 10**6, journal, journal_mb * 10**6),
        files=DeploymentFiles(config, line, route),
    )
    keys.refuse_idle_key(key, options.input_keys, options.output_keys, needs="--input-key, --allow or both")
    if allow and all(name.startswith(ROS2) for name in options.outputs):
        raise InputError("a ROS 2 topic cannot be authenticated; --allow is for a ZeroMQ stream")
    run_service(options, Signals(stop, acknowledge, button, reload))
    os._exit(0)  # all is closed; the interpreter's own exit would wait for a compiler that is still at work
