"""The `railsight` command. Each module of `commands` holds one function of its own name."""

import importlib
import pkgutil
import sys

import typer

from ..stages.errors import InputError
from . import commands

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def railsight() -> None:
    """Watch the track ahead of a train through one LiDAR."""


for _module in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(importlib.import_module(f"{commands.__name__}.{_module.name}"), _module.name))


def main() -> None:
    try:
        app(prog_name="railsight")
    except InputError as error:
        print(f"railsight: {error}", file=sys.stderr)
        sys.exit(2)
