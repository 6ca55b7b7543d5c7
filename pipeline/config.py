"""All settings together, and their TOML form."""

import difflib
import tomllib
from typing import Any, Self

import tomli_w
from pydantic import ValidationError

from ..stages.core.errors import InputError
from ..stages.core.settings import (
    BrakingSettings,
    EnvelopeSettings,
    EvidenceSettings,
    SensorSettings,
    Table,
    TrackSettings,
)


class Config(Table):
    sensor: SensorSettings = SensorSettings()
    track: TrackSettings = TrackSettings()
    envelope: EnvelopeSettings = EnvelopeSettings()
    braking: BrakingSettings = BrakingSettings()
    evidence: EvidenceSettings = EvidenceSettings()

    @classmethod
    def from_toml(cls, text: str) -> Self:
        """Raises `InputError`, naming each wrong setting."""
        try:
            return cls.model_validate(tomllib.loads(text.removeprefix("\ufeff")))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"the settings are not valid TOML: {error}; write them as `gauge_m = 1.435`") from error
        except ValidationError as error:
            problems = {_name(problem["loc"]): _explain(problem) for problem in error.errors()}
            raise InputError("; ".join(f"setting {name}: {why}" for name, why in problems.items())) from error

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json"))


def _name(location: tuple[int | str, ...]) -> str:
    return ".".join(map(str, location[:2]))


def _explain(problem: Any) -> str:
    if problem["type"] != "extra_forbidden":
        return f"{problem['msg'].removeprefix('Value error, ')} (got {problem['input']!r})"
    known = [f"{table}.{key}" for table, keys in Config().model_dump().items() for key in keys]
    close = difflib.get_close_matches(_name(problem["loc"]), known, 1)
    return f"no such setting; did you mean {close[0]}?" if close else f"no such setting; use {', '.join(known)}"
