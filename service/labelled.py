"""Saving a drive with its truth, for `simulate` and `inject`."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from ..pipeline import Cloud, Config
from ..simulation.files import truth_lines, write_drive
from ..simulation.truth import Truth
from .drafts import replacing
from .wording import printable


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
    return printable(
        f"Wrote {len(truths)} frames, their settings and their truth to {out} ({out.stat().st_size / 1e6:.0f} MB).\n"
        "`railsight replay`, `view` and `evaluate` take it as it is."
    )
