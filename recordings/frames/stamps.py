"""When each file's frame was taken."""

import math
import re
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from ...stages.core.cloud import Cloud, as_seconds
from ...stages.core.errors import InputError
from ...stages.core.point_times import has_noisy_times, time_field_name
from .points import read_decoded

LIST_NAMES = ("times.txt", "timestamps.txt")
MAX_PERIOD_S = 10.0  # if frames seem farther apart than this, their stamps are not in seconds
_EARLIEST_S = 3e8  # the year 1979; a smaller number is no Unix time, so its unit cannot be told

_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_./]?(\d\d)[-_./]?(\d\d)"
    r"[-_ T]?(\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)(?:[.,](\d{1,9})|[-_]?(\d{9}|\d{6}|\d{3}))?(?!\d)"
)
_EPOCH = re.compile(r"(?<![\d.])(\d{9,10})[._-](\d{1,9})(?!\d)|(?<![\d.])([1-9]\d{11,18})(?!\d)|^(\d+)\.(\d+)$")
_NUMBER = re.compile(r"-?\d+(\.\d*)?(e[-+]?\d+)?", re.I)


def listed_stamps(path: Path, files: list[Path]) -> list[float]:
    """From a list with one line a frame, which holds a number or a date."""
    lines = [(n, line.strip(' \t",;')) for n, line in enumerate(read_decoded(path).splitlines(), 1)]
    lines = [(n, line) for n, line in lines if re.search(r"\d", line) and not line.startswith(("#", "//"))]
    stamps = []
    for number, line in lines:
        if (stamp := _listed_stamp(line)) is None:
            raise InputError(f"{path.name}, line {number}: {line[:40]!r} is not a time; write seconds, one a line")
        stamps.append(stamp)
    if len(stamps) != len(files):
        numbers = frame_numbers(files)  # a part of a sequence, beside the list for all of it
        if not numbers or max(numbers) >= len(stamps):
            raise InputError(
                f"{path.name} has {len(stamps)} stamps for {len(files)} frames; "
                "give it one line a frame, or remove it and use --rate"
            )
        stamps = [stamps[number] for number in numbers]
    if len(stamps) > 1 and (period_s := np.median(np.diff(stamps))) > MAX_PERIOD_S:
        raise InputError(f"the stamps in {path.name} are {period_s:g} apart, so they are not seconds; write seconds")
    return stamps


def epoch_stamps(files: list[Path]) -> list[float] | None:
    """From names such as `1635236489.468.pcd` or `lidar_1532402927647951.bin`, in any order."""
    found = [matches[-1] for file in files if (matches := _EPOCH.findall(bare_name(file)))]
    if len(found) < len(files):
        return None
    parts = [
        (whole or short_whole or ticks, part or short_part) for whole, part, ticks, short_whole, short_part in found
    ]
    readings = [[float(f"{whole}.{part}") if part else as_seconds(int(whole)) for whole, part in parts]]
    if len(digits := {len(part) for _, part in parts}) > 1 and min(digits):
        # Printed as two numbers, `12.5000000` is 5 ms past the second. Only one reading gives a sensor's even steps.
        unit = 10 ** (3 * math.ceil(max(digits) / 3))
        readings.append([int(whole) + int(part) / unit for whole, part in parts])
    stamps = min(readings, key=_unevenness)
    return stamps if advances(sorted(stamps)) else None


def _unevenness(stamps: list[float]) -> float:
    steps = np.diff(sorted(stamps))
    return float(np.abs(steps / max(float(np.median(steps)), 1e-9) - 1).sum()) if len(steps) else 0.0


def date_stamps(files: list[Path]) -> list[float] | None:
    """From names such as `2021-10-26-16-21-29-468.pcd`, read as UTC."""
    stamps = [stamp for file in files if (stamp := _date(bare_name(file))) is not None]
    return stamps if len(stamps) == len(files) and advances(stamps) else None


def frame_numbers(files: list[Path]) -> list[int] | None:
    """The last number in each name, if these count the frames, with few left out."""
    numbers = [int(found[-1]) for file in files if (found := re.findall(r"\d+", bare_name(file)))]
    steps = np.diff(np.array(numbers, float))
    counts = len(numbers) == len(files) > 1 and steps.min() == 1 and np.mean(steps == 1) >= 0.5
    return numbers if counts else None


def own_stamp(cloud: Cloud) -> float | None:
    """The message's stamp, or the time of the first point, where points carry the time of day."""
    name = time_field_name(cloud.points)
    if cloud.stamp or not name or cloud.points.dtype[name].itemsize != 8 or has_noisy_times(cloud.points):
        return cloud.stamp
    times = cloud.points[name]
    times = times[(times > 0) & (times < 2**63)]
    return as_seconds(times.min().item()) if len(times) and times.min() > _EARLIEST_S else None


def advances(stamps: list[float]) -> bool:
    """Whether these are the times of one drive. A step under a millisecond is a counter after a fixed time."""
    steps = np.diff(stamps)
    return not len(steps) or bool(steps.min() > 0 and 0.002 < np.median(steps) <= MAX_PERIOD_S)


def bare_name(file: Path) -> str:
    return re.sub(r"(\.[a-z]\w*)+$", "", file.name, flags=re.I)


def _listed_stamp(line: str) -> float | None:
    if ":" in line:
        return _date(line)
    if "." not in line:
        line = re.sub(r"(?<=\d),(?=\d{1,9}(e[-+]?\d+)?$)", ".", line, flags=re.I)  # a decimal comma
    numbers = [word for word in re.split(r'[\s,;"]+', line) if _NUMBER.fullmatch(word)]
    if len(numbers) == 2 and numbers[0].isdigit() and len(numbers[0]) < 9:  # the frame's number comes first
        del numbers[0]
    return as_seconds(float(numbers[0])) if len(numbers) == 1 and abs(float(numbers[0])) < 2**63 else None


def _date(text: str) -> float | None:
    if not (found := _DATE.search(text)):
        return None
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    fraction = float(f"0.{found[7] or found[8] or 0}")
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp() + fraction
    except ValueError:
        return None
