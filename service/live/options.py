"""Options that the commands of the stream share."""

from pathlib import Path
from typing import Annotated

import typer

InputOption = Annotated[
    str,
    typer.Option(
        "--input",
        metavar="ENDPOINT",
        envvar="RAILSIGHT_INPUT",
        help="A stream, a sensor or a topic, as in tcp://127.0.0.1:5555, udp://0.0.0.0:2368 or ros2:/points.",
    ),
]
OdometryOption = Annotated[
    str | None,
    typer.Option(metavar="/TOPIC", envvar="RAILSIGHT_ODOMETRY", help="A ROS 2 Odometry topic, for the speed."),
]
ImuOption = Annotated[
    str | None, typer.Option(metavar="/TOPIC", envvar="RAILSIGHT_IMU", help="A ROS 2 Imu topic, for the gradient.")
]
HttpHostOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME",
        envvar="RAILSIGHT_HTTP_HOST",
        help="A host name to answer to besides loopback's, as behind a proxy. It may be repeated.",
    ),
]
KeyOption = Annotated[Path | None, typer.Option(metavar="FILE", help="This end's CURVE key, a .key_secret file.")]
InputKeyOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The publisher's public key. Frames come only from its holder.")
]
AllowOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="PATH", help="A subscriber's public key, or a folder of them. Nobody else may subscribe."),
]
