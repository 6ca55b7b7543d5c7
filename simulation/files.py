"""Finding a scenario, and keeping a drive with its settings and truth in one MCAP file."""

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic import ValidationError

from ..pipeline import Cloud, Config
from ..recordings import Drive, DriveWriter
from ..recordings.text import read_settings
from ..stages.core.errors import InputError
from .scenario import Scenario
from .scenarios import SCENARIOS
from .truth import Truth

SETTINGS = "config.toml"
TRUTH = "truth.jsonl"


def load_scenario(source: str, seed: int | None) -> Scenario:
    """Load a built-in scenario by name, or a TOML file.

    For a file, the seed draws only the fittings, sway and noise.
    """
    if source in SCENARIOS:
        return SCENARIOS[source](seed or 0)
    if not Path(source).exists():
        close = difflib.get_close_matches(source, SCENARIOS, 1)
        remedy = f"did you mean {close[0]}?" if close else "`railsight simulate --list` names the scenarios"
        raise InputError(f"{source} is neither a file nor a scenario; {remedy}")
    try:
        scenario = Scenario.from_toml(read_settings(Path(source)))
    except OSError as error:
        raise InputError(f"{source} is not a readable text file; give a scenario in TOML, or its name") from error
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    return scenario if seed is None else scenario.but(seed=seed)


def check_drive_name(path: Path) -> None:
    if path.suffix != ".mcap" or (path.exists() and not path.is_file()):
        raise InputError(f"the drive is written as one MCAP file, and {path} is not one; give --out a name in .mcap")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist; choose another place")


def write_drive(path: Path, frames: Iterable[tuple[Cloud, Truth]], config: Config) -> list[Truth]:
    """Write the drive with its settings and truth.

    The file appears only when it is whole, since without its truth it would be scored as an empty drive.
    """
    check_drive_name(path)
    partial = path.with_name(f"{path.name}.part")
    truths = []
    try:
        with DriveWriter(partial) as writer:
            for cloud, truth in frames:
                writer.write(cloud)
                truths.append(truth)
            if not truths:
                raise InputError("the drive would have no frame; shorten its gap, or make it longer")
            writer.attach(SETTINGS, config.to_toml().encode())
            writer.attach(TRUTH, truth_lines(truths).encode())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another place") from error
    finally:
        if partial.is_file():
            partial.unlink()
    return truths


def truth_lines(truths: Iterable[Truth]) -> str:
    return "".join(f"{truth.model_dump_json()}\n" for truth in truths)


def with_truth(drive: Drive) -> Iterator[tuple[Cloud, Truth | None]]:
    """Pair each cloud with its truth, by the stamp where there is one, so that a lost frame does not shift the rest."""
    if TRUTH not in drive.attachments:
        return ((cloud, None) for cloud in drive)
    try:
        truths = [Truth.model_validate_json(line) for line in drive.attachments[TRUTH].splitlines()]
    except ValidationError as error:
        raise InputError(f"the drive's {TRUTH} is not truth that this version reads; write the drive again") from error
    return _paired(drive, iter(truths))


def _paired(clouds: Iterable[Cloud], truths: Iterator[Truth]) -> Iterator[tuple[Cloud, Truth | None]]:
    for cloud in clouds:
        truth = next((t for t in truths if not t.stamp or not cloud.stamp or abs(t.stamp - cloud.stamp) < 1e-3), None)
        if truth is None:
            raise InputError(f"the drive's {TRUTH} has no line for the frame at {cloud.stamp}; write the drive again")
        yield cloud, truth
