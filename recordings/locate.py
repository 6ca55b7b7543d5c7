"""Finding a drive's files in a folder, among whatever else lies there."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..stages.core.errors import InputError
from .formats import FRAME_SUFFIXES, LIDAR_FOLDER, METADATA, has_bag_name, has_capture_name
from .source import name_pattern, natural_order, some

_MAX_DEPTH = 3  # KITTI has date/drive/velodyne_points/data
_NOT_FRAMES = re.compile(r"(times|meta)\D*$|calib|poses?\b|readme|licen[cs]e|labels?\b|notes?\b", re.I)

Entry = os.DirEntry[str]  # unlike a Path, it knows whether it is a folder, and an hour is 36,000 files


def find_files(folder: Path, notes: list[str]) -> list[Path]:
    """The files of a bag, or the frames, in natural order. What was chosen or left out is added to `notes`."""
    entries = _entries(folder)
    files = _likeliest(entries)
    if not files or (_is_text(files[0]) and not re.search(r"\d", files[0].name)):
        found = [(Path(entry).relative_to(folder), is_text) for entry, is_text in _drives_below(entries, _MAX_DEPTH)]
        below = [str(path) for path, is_text in found if not is_text] or [str(path) for path, _ in found if not files]
        below = [name for name in below if re.search(LIDAR_FOLDER, name, re.I)] or below
        if len(below) > 1:
            raise InputError(f"it holds several drives; give one of its folders: {some(below)}")
        if below:
            notes.append(f"reading the folder {below[0]}")
            return find_files(folder / below[0], notes)
    if not files:
        others = some([entry.name for entry in entries])
        raise InputError(
            f"the folder {f'holds no bag and no frames, only {others}' if others else 'is empty'}; "
            f"give a bag, or frames that end in {', '.join(FRAME_SUFFIXES)}"
        )
    if has_capture_name(files[0].name):
        notes += [f"playing {some([entry.name for entry in files])} as the parts of one drive"] * (len(files) > 1)
    elif not has_bag_name(files[0].name):
        files = _one_series(files)
        chosen = set(files)
        if left_out := [entry.name for entry in _bags(entries) + _frame_like(entries) if entry not in chosen]:
            notes.append(f"not read as frames of this drive: {some(left_out)}")
    return [folder / name for name in sorted((entry.name for entry in files), key=natural_order)]


def _entries(folder: Path | Entry) -> list[Entry]:
    """The folder's entries, without the hidden files that macOS, Windows and editors leave behind."""
    with os.scandir(folder) as entries:
        return sorted((e for e in entries if not e.name.startswith((".", "~$", "__MACOSX"))), key=lambda e: e.name)


def _suffix(entry: Entry) -> str:
    return entry.name[entry.name.rfind(".") :].lower()


def _is_text(entry: Entry) -> bool:
    return FRAME_SUFFIXES.get(_suffix(entry)) == "text"


def _bags(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if has_bag_name(entry.name) and not entry.is_dir()]


def _frame_like(entries: list[Entry]) -> list[Entry]:
    named = [entry for entry in entries if _suffix(entry) in FRAME_SUFFIXES and not entry.is_dir()]
    return [entry for entry in named if not (_is_text(entry) and _NOT_FRAMES.match(entry.name))]


def _likeliest(entries: list[Entry]) -> list[Entry]:
    """The files of the likeliest kind. Text comes last, because labels and poses are text too."""
    by_suffix: dict[str, list[Entry]] = {suffix: [] for suffix in FRAME_SUFFIXES}
    for entry in _frame_like(entries):
        by_suffix[_suffix(entry)].append(entry)
    if (bags := _bags(entries)) and any(entry.name == METADATA for entry in entries):
        return bags
    if not bags and (captures := [entry for entry in entries if has_capture_name(entry.name)]):
        frames = max(by_suffix.values(), key=len)
        return frames if len(frames) > 2 else captures  # fewer may be its calibration
    kinds = [files for files in (bags, *by_suffix.values()) if files]
    return max(
        kinds, key=lambda files: (files is bags or len(files) > 1, not _is_text(files[0]), len(files)), default=[]
    )


def _drives_below(entries: list[Entry], depth: int) -> Iterator[tuple[Entry, bool]]:
    """Each folder that holds a drive, and whether that is only text."""
    for entry in entries if depth else []:
        with suppress(OSError):  # another user's folder
            if entry.is_dir():
                files = _likeliest(inside := _entries(entry))
                if files:
                    yield entry, _is_text(files[0])
                if not files or _is_text(files[0]):
                    yield from _drives_below(inside, depth - 1)


def _one_series(files: list[Entry]) -> list[Entry]:
    """Frames have names that differ only in their numbers, unlike a `map.pcd` or a copy among them."""
    series: dict[str, list[Entry]] = defaultdict(list)
    for entry in files:
        series[name_pattern(entry.name)].append(entry)
    longest, *others = sorted(series.values(), key=len, reverse=True)
    if len(longest) == 1 or len(longest) * 10 < len(files):  # names without a pattern
        return files
    if rivals := [other[0].name for other in others if len(other) > 1 and len(other) * 2 >= len(longest)]:
        raise InputError(
            f"it holds several series of frames, beginning with {some([longest[0].name, *rivals])}; "
            "put each in a folder of its own"
        )
    return longest
