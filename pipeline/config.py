"""All settings together, and their TOML form."""

import difflib
import hashlib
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
    VehicleSettings,
)
from ..stages.core.toml_text import parse_toml


class Config(Table):
    sensor: SensorSettings = SensorSettings()
    vehicle: VehicleSettings = VehicleSettings()
    track: TrackSettings = TrackSettings()
    envelope: EnvelopeSettings = EnvelopeSettings()
    braking: BrakingSettings = BrakingSettings()
    evidence: EvidenceSettings = EvidenceSettings()

    def __init__(self, /, **tables: Any) -> None:
        """Raises `InputError`, naming each wrong setting."""
        try:
            super().__init__(**tables)
        except ValidationError as error:
            problems = {_name(problem["loc"]): _explain(problem) for problem in error.errors()}
            raise InputError("; ".join(f"setting {name}: {why}" for name, why in problems.items())) from error

    @classmethod
    def from_toml(cls, text: str) -> Self:
        return cls(**tables_of(text))

    def but(self, **tables: dict[str, Any]) -> Self:
        """A checked copy: `config.but(track={"gauge_m": 1.0})`."""
        own = self.model_dump()
        return type(self)(**own | {name: own.get(name, {}) | keys for name, keys in tables.items()})

    @property
    def digest(self) -> str:
        """The same for the same settings, however they were written."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12]

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json"))


def tables_of(text: str) -> dict[str, Any]:
    if not isinstance(text, str):
        raise InputError(f"the settings must be TOML text, not {type(text).__name__}; read the file first")
    try:
        return parse_toml(text)
    except InputError as error:
        raise InputError(f"the settings are not valid TOML: {error}; write them as `gauge_m = 1.435`") from error


def _name(location: tuple[int | str, ...]) -> str:
    return ".".join(map(str, location[:2]))


def _explain(problem: Any) -> str:
    if problem["type"] != "extra_forbidden":
        return f"{problem['msg'].removeprefix('Value error, ')} (got {problem['input']!r:.200})"
    known = [f"{table}.{key}" for table, keys in Config().model_dump().items() for key in keys]
    close = difflib.get_close_matches(_name(problem["loc"]), known, 1)
    return f"no such setting; did you mean {close[0]}?" if close else f"no such setting; use {', '.join(known)}"
