"""A Hesai unit's own tables: its angles, and when each channel fires."""

import math
import re
from typing import NamedTuple

import numpy as np

from ...stages.core.arrays import F64
from ...stages.core.errors import InputError
from .hesai_models import Model

HEADINGS = {
    "channel": re.compile(r"chan|laser|\bid\b|\bchn?\b|ring|beam", re.I),
    "elevation": re.compile(r"elev|vert|pitch", re.I),
    "azimuth": re.compile(r"azim|horiz|yaw", re.I),
}
WIDEST_OFFSET_DEG = 30
FIRING_MODES = 8  # high resolution has four patterns; standard and energy saving have two each
NEAR_FIELD_M = 2.85  # a Pandar128 measures what is nearer with a second, weaker firing
LONGEST_FIRING_S = 200e-6  # every model fires all its channels within less
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]{1,3})?", re.I)
_CHANNEL = re.compile(r"0*[1-9][0-9]*(\.0*)?")
_NOT_FIRED = ("-", "–", "—")


class FiringTimes(NamedTuple):
    delays_s: F64  # (modes, 2, channels): after the start of the block, for a far and for a near echo
    near_field_m: float = 0.0


def parse_angles(text: str, model: Model) -> F64:
    """(2, channels): elevation and azimuth offset in radians. With no headings, the columns are in Hesai's order."""
    lines = _cells(text)
    headed = next((k for k, cells in enumerate(lines) if _columns(cells)), None)
    columns = [0, 1, 2] if headed is None else _columns(lines[headed])
    width = 3 if headed is None else len(lines[headed])
    rows = []
    for cells in lines[0 if headed is None else headed + 1 :]:
        if len(cells) == width and all(_NUMBER.fullmatch(cells[column]) for column in columns):
            rows.append([float(cells[column]) for column in columns])
        elif len(cells) > 1 and _NUMBER.fullmatch(
            cells[0]
        ):  # other lines are titles, such as `EEFF,1,1`, or a checksum
            raise InputError(f"the row {_quoted(cells)} is not a channel, an elevation and an azimuth")

    elevation_deg, azimuth_deg = _by_channel(rows, model, "channel, elevation and azimuth").T
    if np.abs(elevation_deg).max() >= 90 or np.abs(azimuth_deg).max() >= WIDEST_OFFSET_DEG:
        raise InputError("its angles are no elevations and azimuth offsets in degrees")
    if abs(math.log(max(np.ptp(elevation_deg), 1) / model.height_deg)) > math.log(1.6):
        raise InputError(f"its view is {np.ptp(elevation_deg):.0f}° high, and the sensor's {model.height_deg}°")
    return np.radians([elevation_deg, azimuth_deg])


def parse_firing_times(text: str, model: Model) -> FiringTimes:
    """The Pandar128's table has a far and a near time in ns for each mode, and the OT128's one in µs for six modes."""
    if not model.has_firing_modes:
        raise InputError("firing times are applied only for a Pandar128 or an OT128")
    lines = _cells(text)
    rows = []
    for cells in lines:
        if len(cells) > 1 and _CHANNEL.fullmatch(cells[0]):
            if not all(cell in _NOT_FIRED or _NUMBER.fullmatch(cell) for cell in cells) or len(cells) not in (7, 17):
                raise InputError(f"the row {_quoted(cells)} is not a channel with 16 times (Pandar128) or 6 (OT128)")
            rows.append([0.0 if cell in _NOT_FIRED else float(cell) for cell in cells])
    if len({len(row) for row in rows}) > 1:
        raise InputError("its rows differ in length")

    table = _by_channel(rows, model, "a channel and its times").T
    if len(table) == 2 * FIRING_MODES:
        limit = re.search(r"(\d+[.,]\d+) ?m\b", text.lstrip().partition("\n")[0])
        near_field_m = float(limit[1].replace(",", ".")) if limit else NEAR_FIELD_M
        times = FiringTimes(table.reshape(FIRING_MODES, 2, -1) * 1e-9, near_field_m)
    else:  # energy saving fires as standard does
        times = FiringTimes(np.repeat(table[[0, 1, 2, 3, 4, 5, 4, 5], None], 2, axis=1) * 1e-6)
    if not LONGEST_FIRING_S / 100 < np.abs(times.delays_s).max() < LONGEST_FIRING_S:
        raise InputError("its times are not in ns for a Pandar128, or in µs for an OT128")
    return times


def _cells(text: str) -> list[list[str]]:
    """Of each line, as Hesai or a spreadsheet wrote them. Between semicolons or tabs, a comma is a decimal point."""
    lines = []
    for line in text.replace("\u2212", "-").replace("\xa0", " ").splitlines():
        if re.search(r"[;\t|]", line):
            cells = re.split(r"[;\t|]", line.replace(",", "."))
        elif "," in line:
            cells = re.sub(r'"(-?\d+),(\d+)"', r"\1.\2", line).split(",")
        else:
            cells = re.sub(r"(?i)(laser|channel) +(id|no\.?|number)| +\(\w+\)", r"\1", line).split()
        lines.append([cell for cell in (cell.strip(" \"'") for cell in cells) if cell])
    return lines


def _columns(cells: list[str]) -> list[int]:
    """Where the channel, the elevation and the azimuth stand, if these are headings."""
    angles = [[k for k, cell in enumerate(cells) if HEADINGS[name].search(cell)] for name in ("elevation", "azimuth")]
    if not all(angles) or angles[0] == angles[1]:
        return []
    others = [k for k in range(len(cells)) if k not in angles[0] + angles[1]]
    channels = [k for k in others if HEADINGS["channel"].search(cells[k])] or others
    if any(len(found) != 1 for found in (channels, *angles)):
        raise InputError(f"its headings {_quoted(cells)} do not name one channel, one elevation and one azimuth")
    return [channels[0], angles[0][0], angles[1][0]]


def _by_channel(rows: list[list[float]], model: Model, what: str) -> F64:
    """The rows in the order of their first cell, and without it."""
    if sorted(row[0] for row in rows) != list(range(1, model.channels + 1)):
        raise InputError(
            f"its {len(rows)} rows of {what} do not hold each of the sensor's channels 1 to {model.channels} once"
        )
    return np.array(sorted(rows))[:, 1:]


def _quoted(cells: list[str]) -> str:
    return repr(",".join(cells)[:40])
