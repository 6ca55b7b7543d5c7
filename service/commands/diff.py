"""`railsight diff`."""

from pathlib import Path
from typing import Annotated

import typer

from ...stages.core.errors import InputError
from ..wording import printable


def diff(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="A file from `replay --out`, or a batch's folder.")],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The same of the other run.")],
    tolerance_m: Annotated[
        float, typer.Option(metavar="M", help="Distances closer than this are the same; inf compares only levels.")
    ] = 1.0,
    verdicts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The verdicts on alarms; those in both folders by default.")
    ] = None,
) -> None:
    """Show where two runs' decisions differ, and which run is the better.

    Frames are paired by their stamps, and batches by their drives' paths. The second run is worse if it loses a true
    alarm or its brake. Otherwise the runs are weighed by their true and false alarms, the distance at which true ones
    began, the mean clear distance and the blind time. A change under 1 % does not count. There is no conclusion while
    an alarm that differs lacks a verdict.

    Exit status: 0 if the runs agree; 1 if they differ; 2 if one cannot be read.
    """
    from ..fleet.diff import compare_runs

    if not tolerance_m >= 0:
        raise InputError(f"--tolerance-m is {tolerance_m}; give 0 or more metres")
    comparison = compare_runs(before, after, tolerance_m, verdicts)
    if not comparison.differing:
        print(f"The decisions are the same in all {comparison.frames:,} frames.")
        return
    print(
        *map(printable, comparison.lines),
        f"The decisions differ in {comparison.differing:,} of {comparison.frames:,} frames.\n",
        *map(printable, comparison.balance.lines()),
        sep="\n",
    )
    raise typer.Exit(1)
