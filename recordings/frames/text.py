"""Points as text, the way that viewers, scripts and spreadsheets export them."""

import csv
import re
from collections import Counter
from pathlib import Path

import numpy as np

from ...stages.core.cloud import TIME_FIELDS, Cloud
from ...stages.core.errors import InputError
from ..fields import standard_names
from ..pointcloud2 import check_size
from .points import cloud_from_columns, cloud_from_table, load_numbers, read_decoded

_SEPARATORS = (";", "\t", "|", ",", None)  # None is any white space
_COMMENTS = ("#", "//", "%")
_NUMBER = re.compile(r"[-+]?(([0-9]+([.,][0-9]+|\.)?|[.,][0-9]+)(e[-+]?[0-9]+)?|nan|inf|infinity)", re.I)
_MISSING = {"", "na", "n/a", "null", "none", "-"}
_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_SPOILED_NUMBER = re.compile(r"[-+(]?[\d.,]+[-)]?")
_UNIT = re.compile(r"\s*[\[(]([^\])]*)[\])]")
_OTHER_UNIT = re.compile(r"(?<![a-z])(mm|cm|ft|feet|inch(?:es)?|(?:milli|centi)met(?:re|er)s?)(?![a-z])")
_COMMENT_LEAD = re.compile(r"^[\s#/%]+(\w+:\s)?")  # as in `# columns: x y z`
_COLUMN_WORD = re.compile(r"[xyz]|lat\w*|lon\w*|easting|northing|range|distance|azimuth|elevation|intensity", re.I)
_SAMPLE_LINES = 50
_MIN_COUNTER_ROWS = 20  # fewer points could stand one metre apart by design

Line = tuple[int, str]  # its number in the file, and its text


def read_text(path: Path) -> Cloud:
    text = read_decoded(path)
    check_size(max(text.count("\n"), text.count("\r")) - _SAMPLE_LINES, 0)
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"')]
    if not lines:
        raise InputError("the file is empty; export it again")
    separator, width = _dialect([line for _, line in lines if not _is_comment(line)])
    first = next((k for k, (_, line) in enumerate(lines) if _is_point(line, separator)), len(lines))
    names = _column_names(lines[:first], separator, width)
    has_index = False
    if not names and _is_numbering(lines[first : first + 2], separator):
        has_index = not _cells(lines[first][1], separator)[0]
        first = first + 1
    while len(lines) > first and _is_closing_words(lines[-1][1], separator):
        lines.pop()
    headings = {line for _, line in lines[:first]}  # repeated where files were joined
    rows = [(number, line) for number, line in lines[first:] if not _is_comment(line) and line not in headings]
    if names:
        wanted = {"x", "y", "z", "intensity", "ring", *TIME_FIELDS}
        columns = [k for k, name in enumerate(names) if name.lower() in wanted]
        table = _table(rows, separator, width or len(names), columns)
        return cloud_from_columns([names[k] for k in columns], list(table.T))
    if not rows:
        raise InputError("it has no rows of x, y and z numbers; give a cloud in a known format, one point a line")
    return cloud_from_table(_nameless_table(rows, separator, width, has_index))


def _is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith(_COMMENTS) and not _SPREADSHEET_ERROR.match(line)


def _cells(line: str, separator: str | None) -> list[str]:
    if separator and '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        cells = line.split(separator)
    return [cell.strip(" \t\"'") for cell in cells]


def _count_numbers(cells: list[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)


def _is_point(line: str, separator: str | None) -> bool:
    """Whether the line is a point. A malformed point counts too, so that it is refused and not taken for a title."""
    cells = [cell for cell in _cells(line, separator) if cell]
    numbers = sum(bool(_NUMBER.fullmatch(cell) or _SPOILED_NUMBER.fullmatch(cell)) for cell in cells)
    return not _is_comment(line) and numbers >= 2 and (numbers * 2 > len(cells) or (numbers >= 3 and bool(separator)))


def _is_closing_words(line: str, separator: str | None) -> bool:
    return not _count_numbers(_cells(line, separator)) and re.search(r"[^\W\d_]", line) is not None


def _is_numbering(two_lines: list[Line], separator: str | None) -> bool:
    """pandas heads columns that have no names with 0, 1, 2, and its index with nothing."""
    if len(two_lines) < 2 or "." not in two_lines[1][1]:
        return False
    numbers = [cell for cell in _cells(two_lines[0][1], separator) if cell]
    return numbers == [str(k) for k in range(len(numbers))]


def _dialect(lines: list[str]) -> tuple[str | None, int]:
    """The separator that makes points of most lines, and how many cells those have (0 if there are none)."""
    sample = lines[:: len(lines) // _SAMPLE_LINES + 1]
    rows = {s: [cells for line in sample if _count_numbers(cells := _cells(line, s)) >= 3] for s in _SEPARATORS}
    separator = max(rows, key=lambda s: len(rows[s]))
    if not rows[separator]:
        return next((s for s in _SEPARATORS if s and lines and s in lines[0]), None), 0
    return separator, Counter(map(len, rows[separator])).most_common(1)[0][0]


def _column_names(headings: list[Line], separator: str | None, width: int) -> list[str] | None:
    """From the last line above the points that names x, y and z. Titles and remarks are passed over."""
    for number, line in headings:
        _refuse_other_units(number, line)
    unusable = None
    for number, line in reversed(headings):
        is_remark = _is_comment(line)
        bare = _UNIT.sub("", _COMMENT_LEAD.sub("", line) if is_remark else line)
        for cells in (_cells(bare, separator), re.split(r"[\s,;]+", bare.strip())):
            names = [name or "" for name in standard_names(cells)]
            if not {"x", "y", "z"} <= set(names):
                is_full_row = separator is not None and all(cells) and separator in bare and not is_remark
                if len(cells) == width and (is_full_row or sum(map(_is_column_word, cells)) >= 2):
                    unusable = (
                        unusable or f"line {number} names the columns {', '.join(cells)[:80]}, without x, y and z"
                    )
            elif width in (0, len(names)):
                return names
            elif names[:3] == ["x", "y", "z"] and (len(names) > width or separator != ","):
                return names[:3]  # a later name has a space in it, or is absent; with commas it could be decimals
            elif not (is_remark and len(names) > width):
                unusable = f"line {number} names {len(names)} columns but the points have {width}"
    if unusable:
        raise InputError(f"{unusable}; head each column with its name, and the coordinates with x, y and z")
    return None


def _is_column_word(cell: str) -> bool:
    return _COLUMN_WORD.fullmatch(cell) is not None


def _refuse_other_units(number: int, line: str) -> None:
    """Refuse a heading that gives a unit other than metres: after each name, in a row of its own, or once."""
    units = _OTHER_UNIT.findall(line.lower())
    if len(units) >= 3 or (units and re.search(r"\bunits?\b", line, re.I)):
        spelled = {"mm": "millimetres", "cm": "centimetres"}.get(units[0], units[0])
        raise InputError(f"line {number} gives the coordinates in {spelled}; export them in metres")


def _nameless_table(rows: list[Line], separator: str | None, width: int, has_index: bool) -> np.ndarray:
    cells = _cells(rows[0][1], separator)
    filled = [k for k, cell in enumerate(cells) if _NUMBER.fullmatch(cell) or k < 3][has_index:]
    table = _table(rows, separator, width or len(cells), filled)
    advice = "add a first line that names the columns, such as x,y,z"
    if table.shape[1] < 3:
        raise InputError(f"its rows hold {table.shape[1]} numbers, and a point needs x, y and z; export all three")
    if len(table) >= _MIN_COUNTER_ROWS and table.shape[1] > 3:
        steps = np.diff(np.nan_to_num(table[:, 0], posinf=0, neginf=0))
        if np.all(steps == 1):
            raise InputError(f"its first column counts the rows, so it is not x; {advice}")
    if separator == "," and table.shape[1] >= 6 and not any("." in line or '"' in line for _, line in rows):
        raise InputError("its commas may be decimal marks as well as separators; export it with decimal points")
    return table


def _table(rows: list[Line], separator: str | None, width: int, columns: list[int]) -> np.ndarray:
    check_size(len(rows), len(rows) * width * 4)
    text = "\n".join(line for _, line in rows)
    if separator != "," and "." not in text:
        text = text.replace(",", ".")
    try:
        table = load_numbers(text.split("\n"), separator)
        if table.shape == (len(rows), width):
            return table[:, columns]
    except ValueError:
        pass
    return _table_by_cell(rows, separator, width, columns)


def _table_by_cell(rows: list[Line], separator: str | None, width: int, columns: list[int]) -> np.ndarray:
    """Slower, but it takes gaps and columns of words, and names the line that is wrong."""
    table = np.full((len(rows), len(columns)), np.nan)
    marks = set()
    for row, (number, line) in zip(table, rows, strict=True):
        cells = _cells(line, separator)
        if len(cells) <= max(columns) or any(cells[width:]) or (separator is None and len(cells) != width):
            raise InputError(f"line {number} has {len(cells)} values and the others {width}; mend it, or export again")
        for k, cell in enumerate(cells[column] for column in columns):
            if cell.lower() in _MISSING or _SPREADSHEET_ERROR.fullmatch(cell):
                continue
            if not _NUMBER.fullmatch(cell):
                raise InputError(f"line {number}: {cell[:30]!r} is not a number; write plain numbers, such as 1234.5")
            marks |= set(cell) & set(".,")
            if len(marks) > 1:
                raise InputError(f"line {number}: {cell[:30]!r} mixes with another decimal mark; use only points")
            row[k] = float(cell.replace(",", "."))
    return table
