"""`python -m benchmarks`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from railsight.gpu.exchange import GpuError
from railsight.pipeline import InputError
from railsight.service.logs import configure_logging
from railsight.service.options import ConfigOption, load_config

from . import commands, gpu, report, step


class Part(StrEnum):
    step = "step"
    commands = "commands"
    gpu = "gpu"


def main(
    drive: Annotated[Path | None, typer.Option(help="Time this drive in place of the simulated tunnel.")] = None,
    config: ConfigOption = None,
    frames: Annotated[int, typer.Option(min=3, help="Frames to time, at most.")] = 300,
    only: Annotated[Part | None, typer.Option(help="Run one part.")] = None,
) -> None:
    """Time railsight beside its oracle and its peers. Use a quiet machine."""
    configure_logging(json=False)
    print(f"{report.machine()}; {drive or 'simulated frames'}")
    for part, run in {Part.step: step.run, Part.commands: commands.run, Part.gpu: gpu.run}.items():
        try:
            if only in (None, part):
                run(drive, load_config(config), frames)
        except GpuError as error:
            report.heading(f"The GPU is left out: {error}")
        except InputError as error:
            raise SystemExit(str(error)) from error


typer.run(main)
