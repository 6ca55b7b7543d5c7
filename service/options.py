"""Options that several commands share."""

import math
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..stages.core.errors import InputError
from ..stages.core.toml_text import parse_toml

if TYPE_CHECKING:
    from ..pipeline import Config, Line

VARIABLE_PREFIX = "RAILSIGHT_"


class BackendChoice(StrEnum):
    auto = "auto"
    gpu = "gpu"
    cpu = "cpu"


DriveArgument = Annotated[
    Path, typer.Argument(metavar="DRIVE", help="A bag, a capture, a folder of frames, or one frame.")
]
ConfigOption = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Settings, as TOML.")]
LineOption = Annotated[
    Path | None, typer.Option("--line", metavar="FILE", envvar="RAILSIGHT_LINE", help="A line that `learn` wrote.")
]
RouteOption = Annotated[
    str | None, typer.Option(metavar="NAME", envvar="RAILSIGHT_ROUTE", help="The line's route that is set.")
]
BackendOption = Annotated[BackendChoice, typer.Option(help="Whether to use a GPU.")]
TopicOption = Annotated[str | None, typer.Option(help="The sensor's topic, if the bag has several.")]
StartOption = Annotated[float | None, typer.Option(metavar="S", help="Begin this many seconds into the drive.")]
EndOption = Annotated[float | None, typer.Option(metavar="S", help="Stop this many seconds into the drive.")]
RateOption = Annotated[float, typer.Option(metavar="HZ", help="Frames a second, for files without stamps.")]


def check_span(start_s: float | None, end_s: float | None) -> None:
    if not 0 <= (start_s or 0) < (math.inf if end_s is None else end_s):
        raise InputError("--start and --end are seconds from the first frame: give 0 <= start < end")


def load_config(path: Path | None, variables: Mapping[str, str] | None = None, may_be_empty: bool = True) -> "Config":
    """The settings of the file, with any of the environment's `variables` overriding them."""
    from ..pipeline import Config

    config = _read_config(path, may_be_empty) if path else Config()
    changes: dict[str, dict[str, Any]] = {}
    for variable, text in (variables or {}).items():
        table, _, key = variable.removeprefix(VARIABLE_PREFIX).lower().partition("__")
        if variable.startswith(VARIABLE_PREFIX) and key:
            is_text = isinstance(config.model_dump().get(table, {}).get(key), str)
            changes.setdefault(table, {})[key] = text if is_text else _toml_value(text)
    try:
        return config.but(**changes) if changes else config
    except InputError as error:
        raise InputError(f"the environment's {VARIABLE_PREFIX}* variables: {error}") from error


def _read_config(path: Path, may_be_empty: bool) -> "Config":
    from ..pipeline import Config
    from ..pipeline.config import tables_of
    from ..recordings.text import read_settings

    try:
        tables = tables_of(read_settings(path))
        sensor = Config(**tables).sensor
        if not may_be_empty and not any(tables.values()):
            raise InputError("it is empty, as a failed write leaves it; fill it, or drop --config for the defaults")
        for key in ("calibration", "firing_times"):  # these files lie beside the settings, wherever those are used
            if name := getattr(sensor, key):
                tables["sensor"][key] = str(path.absolute().parent / Path(name).expanduser())
        return Config(**tables)
    except OSError as error:
        raise InputError(f"cannot read the settings file {path}: {error.strerror}; check --config") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _toml_value(text: str) -> Any:
    """The text as a TOML value. If it is none, it stays text, so that the error names the setting."""
    try:
        return parse_toml(f"value = {text}")["value"]
    except InputError:
        return text


def load_line(path: Path | None, route: str | None, config: "Config | None") -> "Line | None":
    from ..pipeline import Line

    if path is None:
        if route is not None:
            raise InputError("--route names a route of a learned line; give --line too")
        return None
    line = Line.load(path).with_route(route)
    if config:
        line.check_gauge(config.track)
    return line
