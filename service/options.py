"""Options that several commands share."""

import math
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..stages.core.errors import InputError

if TYPE_CHECKING:
    from ..pipeline import Config


class BackendChoice(StrEnum):
    auto = "auto"
    gpu = "gpu"
    cpu = "cpu"


DriveArgument = Annotated[
    Path, typer.Argument(metavar="DRIVE", help="A bag, a capture, a folder of frames, or one frame.")
]
ConfigOption = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Settings, as TOML.")]
BackendOption = Annotated[BackendChoice, typer.Option(help="Where the dense stages run.")]
TopicOption = Annotated[str | None, typer.Option(help="The PointCloud2 topic, if the bag has several.")]
StartOption = Annotated[float | None, typer.Option(metavar="S", help="Begin this many seconds into the drive.")]
EndOption = Annotated[float | None, typer.Option(metavar="S", help="Stop this many seconds into the drive.")]
RateOption = Annotated[float, typer.Option(metavar="HZ", help="Frames a second, for files without stamps.")]


def check_span(start_s: float | None, end_s: float | None) -> None:
    if not 0 <= (start_s or 0) < (math.inf if end_s is None else end_s):
        raise InputError("--start and --end are seconds from the first frame: give 0 <= start < end")


def load_config(path: Path | None) -> "Config":
    from ..pipeline import Config
    from ..pipeline.config import tables_of
    from ..recordings.text import read_settings

    if path is None:
        return Config()
    try:
        tables = tables_of(read_settings(path))
        if calibration := Config(**tables).sensor.calibration:  # it lies beside the settings, wherever they are used
            tables["sensor"]["calibration"] = str(path.absolute().parent / Path(calibration).expanduser())
        return Config(**tables)
    except OSError as error:
        raise InputError(f"cannot read the settings file {path}: {error.strerror}; check --config") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
