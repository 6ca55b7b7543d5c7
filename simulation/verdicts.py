"""A reviewer's verdicts on alarms. `batch` and `diff` count by them, and `evaluate --known` takes the true ones.

    [[alarm]]
    verdict = "true"                 # or "false", "unsure", or "" until it is marked
    note = "a worker"
    drive = "/archive/monday.mcap"   # an alarm in a journal has run_id and at instead
    from_s = 11.1
    to_s = 13.9
    nearest_m = 21.0
    farthest_m = 92.0

A verdict holds for any alarm that overlaps it in time and distance, or else lies within 1 s of it. So it outlasts a
change of settings. A verdict that matches no alarm is listed and kept.
"""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, Strict, ValidationError, field_validator, model_validator

from ..recordings.text import read_settings
from ..stages.core.errors import InputError
from ..stages.core.settings import Number, Table
from ..stages.core.toml_text import MOST_CHARACTERS, parse_toml

TABLE = "alarm"
Mark = Literal["true", "false", "unsure", ""]
Text = Annotated[str, Strict()]


class Verdict(Table):
    """It names its alarm by a span of a drive, by a moment of a service's run, or by both."""

    verdict: Mark = ""  # empty until it is marked
    note: Text = ""
    what: Text = ""  # the alarm in words, for whoever reads the file
    drive: Text = ""
    from_s: Number = Field(default=0.0, ge=0)
    to_s: Number = Field(default=0.0, ge=0)
    stamp: Number | None = None  # of the frame at `from_s`
    run_id: Text = ""
    at: Number = 0.0  # Unix time, as in the journal
    nearest_m: Number = Field(default=0.0, ge=0)
    farthest_m: Number | None = None

    @field_validator("verdict", mode="before")
    @classmethod
    def _as_people_type_it(cls, typed: object) -> object:
        return str(typed).strip().lower() if isinstance(typed, str | bool) else typed

    @model_validator(mode="after")
    def _names_an_alarm(self) -> Self:
        if not self.drive and not self.run_id:
            raise ValueError("it has neither a drive nor a run_id")
        if self.to_s < self.from_s or (self.farthest_m is not None and self.farthest_m < self.nearest_m):
            raise ValueError("to_s lies before from_s, or farthest_m before nearest_m")
        return self

    def entry(self) -> dict[str, Any]:
        """The verdict as a table of the file."""
        return {"verdict": self.verdict, "note": self.note} | self.model_dump(exclude_unset=True, exclude_none=True)


def read_verdicts_text(path: Path) -> str:
    try:
        return read_settings(path, MOST_CHARACTERS)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check its path") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_tables(path: Path) -> dict[str, Any]:
    text = read_verdicts_text(path)
    try:
        return parse_toml(text)
    except InputError as error:
        raise InputError(f"{path} is not valid TOML: {error}; mend it") from error


def load_verdicts(path: Path) -> list[Verdict]:
    return verdicts_of(read_tables(path), path)


def verdicts_of(tables: dict[str, Any], path: Path) -> list[Verdict]:
    entries = tables.get(TABLE, [])
    if tables.keys() - {TABLE} or not isinstance(entries, list):
        raise InputError(f"{path} may hold only [[{TABLE}]] tables; give the verdicts that `batch` began")
    verdicts = []
    for number, entry in enumerate(entries, 1):
        try:
            verdicts.append(Verdict.model_validate(entry))
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f", {key}" for key in problem["loc"])
            cause = problem["msg"].removeprefix("Value error, ")
            raise InputError(f"{path}: [[{TABLE}]] number {number}{where}: {cause}; mend it") from error
    return verdicts


def true_in(verdicts: list[Verdict], drive: str) -> list[Verdict]:
    """The verdicts that confirm an alarm in this drive."""
    path = str(Path(drive).resolve())  # as `batch` writes it; a name alone is not enough, as many are called `bag`
    return [verdict for verdict in verdicts if verdict.verdict == "true" and verdict.drive == path]
