"""CSV files that are safe to open in a spreadsheet. Every table that railsight writes goes through here."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .drafts import replacing

# A formula can begin at the start of a cell, or after a sign at which a spreadsheet in another locale splits cells.
# Some programs skip spaces and quotes first, and take the full-width signs too.
_FORMULA = re.compile(r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]{0,99}[-=+@\uff0d\uff1d\uff0b\uff20]|[\s"]{100})""")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Whole or not at all. A value that is missing or None gives an empty cell."""
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", errors="replace", newline="")
        table = csv.writer(text)
        table.writerow(map(cell, columns))
        table.writerows([cell(row.get(column)) for column in columns] for row in rows)
        text.detach()


def cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers stay numbers."""
    if isinstance(value, list | tuple):
        value = "; ".join(map(str, value))
    if not isinstance(value, str):
        return round(value, 3) if isinstance(value, float) else value
    return _FORMULA.sub("'", value)
