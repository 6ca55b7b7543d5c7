"""The `railsight` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import signal
import sys
from importlib import metadata
from typing import Annotated

import typer

from ..stages.core.errors import InputError
from .commands.batch import batch
from .commands.compile import compile_kernels
from .commands.demo import demo
from .commands.diff import diff
from .commands.evaluate import evaluate
from .commands.health import health
from .commands.info import info
from .commands.inject import inject
from .commands.keygen import keygen
from .commands.learn import learn
from .commands.publish import publish
from .commands.record import record
from .commands.replay import replay
from .commands.serve import serve
from .commands.simulate import simulate
from .commands.verify import verify
from .commands.view import view
from .wording import printable

RECORDED = demo, replay, view, info, learn, verify, batch, diff
LIVE = serve, publish, record, health, keygen
PROVING = simulate, inject, evaluate

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"railsight {metadata.version('railsight')}")
        raise typer.Exit


@app.callback()
def railsight(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Watch the track ahead of a train through one LiDAR."""


for command in (*RECORDED, *LIVE, *PROVING):
    app.command()(command)
app.command("compile")(compile_kernels)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that drafts are removed on the way out
    try:
        app(prog_name="railsight")
    except InputError as error:
        print(f"railsight: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    finally:
        # Freezing spares the exit a slow garbage collection over Numba's objects. Velodyne's decoder needs that
        # collection, or it prints a report of leaks.
        if "velodyne_decoder" not in sys.modules:
            gc.freeze()
