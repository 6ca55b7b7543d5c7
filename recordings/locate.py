"""Finding a drive's files in a folder, among whatever else lies there."""

import re
from collections import defaultdict
from pathlib import Path

from ..stages.errors import InputError
from .formats import FRAME_SUFFIXES, LIDAR_FOLDER, has_bag_name
from .source import natural_order, some

_MAX_DEPTH = 3  # KITTI has date/drive/velodyne_points/data
_NOT_FRAMES = re.compile(r"times|calib|poses?\b|readme|licen[cs]e|labels?\b|notes?\b|meta", re.I)


def find_files(folder: Path, notes: list[str]) -> list[Path]:
    """The files of a bag, or the frames, in natural order. What was chosen or left out is added to `notes`."""
    files = _candidates(folder)
    if not files or (_is_text(files[0]) and not re.search(r"\d", files[0].stem)):
        below = _folders_with_drives(folder, _MAX_DEPTH)
        below = [path for path in below if not _is_text(_candidates(path)[0])] or ([] if files else below)
        below = [path for path in below if re.search(LIDAR_FOLDER, str(path.relative_to(folder)), re.I)] or below
        if len(below) > 1:
            raise InputError(f"it holds several drives; give one of them: {some([str(path) for path in below])}")
        if below:
            notes.append(f"reading the folder {below[0].relative_to(folder)}")
            return find_files(below[0], notes)
    if not files:
        others = some([path.name for path in _entries(folder)])
        raise InputError(
            f"the folder {f'holds no bag and no frames, only {others}' if others else 'is empty'}; "
            f"give a bag, or frames that end in {', '.join(FRAME_SUFFIXES)}"
        )
    if has_bag_name(files[0]):
        return files
    frames = _one_series(files)
    chosen = set(frames)
    if left_out := [path.name for path in _frame_like(_entries(folder)) if path not in chosen]:
        notes.append(f"not read as frames of this drive: {some(left_out)}")
    return frames


def _entries(folder: Path) -> list[Path]:
    """Without what macOS, Windows and editors leave behind."""
    visible = (path for path in folder.iterdir() if not path.name.startswith((".", "~$", "__MACOSX")))
    return sorted(visible, key=natural_order)


def _is_text(path: Path) -> bool:
    return FRAME_SUFFIXES.get(path.suffix.lower()) == "text"


def _frame_like(entries: list[Path]) -> list[Path]:
    named = [path for path in entries if path.suffix.lower() in FRAME_SUFFIXES and not path.is_dir()]
    return [path for path in named if not (_is_text(path) and _NOT_FRAMES.match(path.name))]


def _candidates(folder: Path) -> list[Path]:
    """The files of the likeliest kind. Text comes last, because labels and poses are text too."""
    entries = _entries(folder)
    by_suffix: dict[str, list[Path]] = {suffix: [] for suffix in FRAME_SUFFIXES}
    for path in _frame_like(entries):
        by_suffix[path.suffix.lower()].append(path)
    groups = [files for files in by_suffix.values() if files]
    frames = max(groups, key=lambda files: (len(files) > 1, not _is_text(files[0]), len(files)), default=[])
    return [path for path in entries if has_bag_name(path) and not path.is_dir()] or frames


def _folders_with_drives(folder: Path, depth: int) -> list[Path]:
    found = []
    for path in _entries(folder) if depth else []:
        try:
            files = _candidates(path)
            found += [path] if files else []
            found += _folders_with_drives(path, depth - 1) if not files or _is_text(files[0]) else []
        except OSError:  # a file, or another user's folder
            continue
    return found


def _one_series(files: list[Path]) -> list[Path]:
    """Frames have names that differ only in their numbers, unlike a `map.pcd` or a copy among them."""
    series: dict[str, list[Path]] = defaultdict(list)
    for path in files:
        series[re.sub(r"\d+(\.\d+)?", "#", path.name.lower())].append(path)
    longest, *others = sorted(series.values(), key=len, reverse=True)
    if len(longest) == 1 or len(longest) * 10 < len(files):  # names without a pattern
        return files
    if rivals := [other[0].name for other in others if len(other) > 1 and len(other) * 2 >= len(longest)]:
        raise InputError(
            f"it holds several series of frames, beginning with {some([longest[0].name, *rivals])}; "
            "put each in a folder of its own"
        )
    return longest
