"""What `simulate`, `inject` and `evaluate` share: progress, and saving a drive with its truth."""

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from rich.console import Console
from rich.progress import track

from ..pipeline import Cloud, Config, InputError
from ..simulation.files import truth_lines, write_drive
from ..simulation.truth import Truth
from .drafts import replacing

Item = TypeVar("Item")


def with_progress(items: Iterable[Item], doing: str, total: int | None) -> Iterable[Item]:
    return track(items, doing, total, console=Console(stderr=True), transient=True) if sys.stderr.isatty() else items


def refuse_overwriting(inputs: Iterable[Path | None], outputs: Iterable[Path | None]) -> None:
    taken = [path.resolve() for path in inputs if path]
    for path in filter(None, outputs):
        if any(path.resolve().is_relative_to(other) for other in taken):
            raise InputError(f"{path} would overwrite or alter another of this command's files; choose another name")
        taken.append(path.resolve())


def save(
    frames: Iterable[tuple[Cloud, Truth]], config: Config, out: Path, truth: Path | None, settings: Path | None
) -> str:
    """Write the drive, and copies of what it holds where they are asked for. Returns what to tell the user."""
    with ExitStack() as stack:
        truth_file, settings_file = (path and stack.enter_context(replacing(path)) for path in (truth, settings))
        truths = write_drive(out, frames, config)
        if truth_file:
            truth_file.write(truth_lines(truths).encode())
        if settings_file:
            settings_file.write(config.to_toml().encode())
    return (
        f"Wrote {len(truths)} frames, their settings and their truth to {out} ({out.stat().st_size / 1e6:.0f} MB).\n"
        "`railsight replay`, `view` and `evaluate` take it as it is."
    )
