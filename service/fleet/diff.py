"""`railsight diff`: where two runs' decisions differ."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ...recordings.clock import DriveClock
from ...stages.core.errors import InputError


class _Frame(NamedTuple):
    number: int
    time_s: float
    verdict: str
    clear_m: float
    stopping_m: float | None


@dataclass(frozen=True, slots=True)
class Comparison:
    frames: int
    differing: int
    lines: list[str]  # one for each run of frames that differ in the same way


def compare_runs(before: Path, after: Path, tolerance_m: float) -> Comparison:
    """Two files of results, or two batch folders, whose files are paired by name."""
    if before.is_dir() != after.is_dir() and before.exists() and after.exists():
        raise InputError(f"one of {before} and {after} is a folder; give two result files, or two batch folders")
    if not (before.is_dir() and after.is_dir()):
        return _compare(_read(before), _read(after), tolerance_m)
    frames, differing, lines = 0, 0, []
    for name in sorted(_result_names(before) | _result_names(after)):
        first, second = (_read(run / name) if (run / name).exists() else {} for run in (before, after))
        drive = _compare(first, second, tolerance_m)
        frames, differing = frames + drive.frames, differing + drive.differing
        lines += [name, *(f"  {line}" for line in drive.lines)] if drive.lines else []
    return Comparison(frames, differing, lines)


def _result_names(folder: Path) -> set[str]:
    if names := {path.name for path in folder.glob("*.jsonl")}:
        return names
    raise InputError(f"{folder} holds no .jsonl results; give the --out folder of `railsight batch`")


def _read(path: Path) -> dict[object, _Frame]:
    """Frames by their stamps, so that runs which begin at different places still pair up."""
    frames: dict[object, _Frame] = {}
    clock, repeats, line_number = DriveClock(), Counter(), 0
    try:
        with path.open("rb") as lines:
            for line_number, line in enumerate(lines, 1):  # noqa: B007 - the error names it
                if line.isspace():
                    continue
                result = json.loads(line)
                decision, stamp = result["decision"], result["stamp"]
                level, reason, stopping_m = decision["level"], decision["reason"], decision["stopping_m"]
                repeats[stamp] += 1
                frames[stamp, repeats[stamp]] = _Frame(
                    number=int(result["frame"]),
                    time_s=clock.advance(stamp),
                    verdict=f"{level} ({reason})",
                    clear_m=float(decision["clear_m"]),
                    stopping_m=None if stopping_m is None else float(stopping_m),
                )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; give a file from `replay --out`") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"line {line_number} of {path} is not a result; give a file from `replay --out`") from error
    if not frames:
        raise InputError(f"{path} holds no results; give a file from `replay --out`")
    return frames


def _compare(before: dict[object, _Frame], after: dict[object, _Frame], tolerance_m: float) -> Comparison:
    keys = before | after
    changes = [(before.get(key) or after[key], *_change(before.get(key), after.get(key), tolerance_m)) for key in keys]
    return Comparison(len(changes), sum(what is not None for _, what, _ in changes), list(_spans(changes)))


def _change(before: _Frame | None, after: _Frame | None, tolerance_m: float) -> tuple[str | None, float]:
    """What differs, if anything, and by how many metres if it is a distance."""
    if before is None or after is None:
        return f"only in the {'first' if before else 'second'} run", 0
    if before.verdict != after.verdict:
        return f"{before.verdict} -> {after.verdict}", 0
    distances = {"clear": (before.clear_m, after.clear_m), "stopping": (before.stopping_m, after.stopping_m)}
    for name, (old_m, new_m) in distances.items():
        if old_m is None or new_m is None:
            if old_m != new_m and tolerance_m < math.inf:
                return f"{name} distance known in one run only", 0
        elif abs(new_m - old_m) > tolerance_m:
            return f"{name} distance {'longer' if new_m > old_m else 'shorter'}", abs(new_m - old_m)
    return None, 0


def _spans(changes: list[tuple[_Frame, str | None, float]]) -> Iterator[str]:
    for what, group in groupby(changes, key=lambda change: change[1]):
        frames, _, metres = zip(*group, strict=True)
        if what is not None:
            first, last = frames[0], frames[-1]
            where = f"frame {first.number}" if first is last else f"frames {first.number}-{last.number}"
            yield f"{where:<20}{first.time_s:7.1f} s  {what}" + (f" by up to {max(metres):.1f} m" if metres[0] else "")
