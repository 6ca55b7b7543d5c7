"""`railsight keygen`."""

from pathlib import Path
from typing import Annotated

import typer

from ..wording import printable


def keygen(name: Annotated[Path, typer.Argument(help="Makes NAME.key and NAME.key_secret.")]) -> None:
    """Make a pair of CURVE keys, for a link that leaves the machine."""
    from ..live.keys import make_keys

    public, secret = make_keys(name)
    typer.echo(
        printable(
            f"{public}: the public key; give it to the other end\n{secret}: the secret key; keep it on this machine"
        )
    )
