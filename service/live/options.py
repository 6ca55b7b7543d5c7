"""Options that the commands of the stream share."""

from pathlib import Path
from typing import Annotated

import typer

InputOption = Annotated[
    str, typer.Option("--input", metavar="ENDPOINT", help="Where frames are published, as in tcp://127.0.0.1:5555.")
]
KeyOption = Annotated[Path | None, typer.Option(metavar="FILE", help="This end's CURVE key, a .key_secret file.")]
InputKeyOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The publisher's public key. Frames come only from its holder.")
]
AllowOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="PATH", help="A subscriber's public key, or a folder of them. Nobody else may subscribe."),
]
