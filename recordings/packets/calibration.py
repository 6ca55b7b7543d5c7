"""Finding the file that holds a unit's own angles."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...stages.core.errors import InputError
from ..source import CalibrationError, some
from ..text import read_settings

Parsed = TypeVar("Parsed")


class Sources(NamedTuple):
    """Where to look, in this order."""

    given: str = ""  # `sensor.calibration`
    embedded: str | None = None  # its text, from the bag
    folders: Sequence[Path] = ()
    stem: str = ""  # the recording's name; a calibration of the same name is preferred
    firing_times: str = ""  # `sensor.firing_times`, a second file that is used only where it is named


def find_calibration(sources: Sources, suffix: str, parse: Callable[[str], Parsed], sensor: str, remedy: str) -> Parsed:
    """`parse` raises `InputError` for a file that is none, or is another sensor's."""
    try:
        if sources.given or sources.embedded:
            return parse(read_settings(Path(sources.given)) if sources.given else sources.embedded or "")
    except (InputError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        name = sources.given or "in the bag"
        raise CalibrationError(f"the calibration {name} cannot be used for this {sensor}: {cause}; {remedy}") from error
    faults = []
    for folder in sources.folders:
        fitting: dict[Path, Parsed] = {}
        for path in _files(folder, suffix):
            try:
                fitting[path] = parse(read_settings(path))
            except (InputError, OSError) as error:
                faults.append(f"{path.name} ({error})")
        if len(chosen := [path for path in fitting if path.stem == sources.stem] or list(fitting)) == 1:
            return fitting[chosen[0]]
        if chosen:
            names = some([path.name for path in chosen])
            raise CalibrationError(f"several calibration files fit this {sensor}: {names}; set sensor.calibration")
    tried = f", and {some(faults, 2)} does not fit" if faults else ""
    where = "put it beside the recording, or name it" if sources.folders else "name it"
    raise CalibrationError(
        f"the packets of this {sensor} need its calibration{tried}; {remedy}, and {where} as sensor.calibration"
    )


def _files(folder: Path, suffix: str) -> list[Path]:
    with suppress(OSError):
        return sorted(p for p in folder.iterdir() if p.suffix.lower() == suffix and p.name[0] != "." and p.is_file())
    return []
