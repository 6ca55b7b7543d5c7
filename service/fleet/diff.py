"""`railsight diff`: where two runs' decisions differ, and which is the better."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ...recordings.source import some
from ...simulation.verdicts import Verdict, load_verdicts
from ...stages.core.errors import InputError
from ..journal_rows import Row, row_of
from ..wording import printable
from .balance import Balance, Side
from .folder import VERDICTS, drive_of
from .logbook import DriveTime


class _Frame(NamedTuple):
    number: int
    time_s: float
    decision: str
    clear_m: float
    stopping_m: float | None
    gaps: list[Row]  # blind rows for any gap in the recording before this frame
    row: Row


_Frames = dict[tuple[float | None, int], _Frame]  # by the stamp, and a count that tells equal stamps apart


@dataclass(frozen=True, slots=True)
class Comparison:
    frames: int
    differing: int
    lines: list[str]  # one for each run of frames that differ in the same way
    balance: Balance


def compare_runs(before: Path, after: Path, tolerance_m: float, verdicts_path: Path | None = None) -> Comparison:
    """Two files of results, or two batch folders, whose files are paired by name."""
    if before.is_dir() != after.is_dir() and before.exists() and after.exists():
        raise InputError(f"one of {before} and {after} is a folder; give two result files, or two batch folders")
    paths = [verdicts_path] if verdicts_path else [path for run in (before, after) if (path := run / VERDICTS).exists()]
    verdicts = list(dict.fromkeys(verdict for path in paths for verdict in load_verdicts(path)))
    sides = Side(), Side()
    if not (before.is_dir() and after.is_dir()):
        first = _read(before)
        second = _read(after)
        verdicts = _for_results(verdicts, first, drive := printable(str(before)))
        _add_common(sides, drive, first, second)
        return Comparison(*_compare(first, second, tolerance_m), Balance(*sides, verdicts))
    frames = 0
    differing = 0
    lines = []
    for name in sorted(_result_names(before) | _result_names(after)):
        first, second = (_read(run / name) if (run / name).exists() else {} for run in (before, after))
        _add_common(sides, printable(drive_of(before / name) or name), first, second)
        drive_frames, drive_differing, drive_lines = _compare(first, second, tolerance_m)
        frames += drive_frames
        differing += drive_differing
        lines += [name, *(f"  {line}" for line in drive_lines)] if drive_lines else []
    return Comparison(frames, differing, lines, Balance(*sides, verdicts))


def _add_common(sides: tuple[Side, Side], drive: str, first: _Frames, second: _Frames) -> None:
    """Add the frames that both runs have to each side, with the first run's times for both."""
    common = [key for key in first if key in second]
    for side, frames in zip(sides, (first, second), strict=True):
        side.add(drive, (row for key in common for row in (*first[key].gaps, frames[key].row.timed_as(first[key].row))))


def _for_results(verdicts: list[Verdict], frames: _Frames, name: str) -> list[Verdict]:
    """A file of results does not name its drive, so its verdicts are those whose stamps it has."""
    times_s = {round(stamp, 3): frame.time_s for (stamp, _), frame in frames.items() if stamp is not None}
    own = [v for v in verdicts if v.verdict and v.drive and v.stamp is not None and round(v.stamp, 3) in times_s]
    if len(drives := sorted({verdict.drive for verdict in own})) > 1:
        raise InputError(f"by their stamps, the results may be of {some(drives)}; compare two batch folders instead")
    moved = []
    for verdict in own:
        from_s = times_s[round(verdict.stamp or 0.0, 3)]
        span_s = {"from_s": from_s, "to_s": from_s + verdict.to_s - verdict.from_s}
        moved.append(verdict.model_copy(update={"drive": name, **span_s}))
    return moved + [verdict for verdict in verdicts if verdict not in own]


def _result_names(folder: Path) -> set[str]:
    if names := {path.name for path in folder.glob("*.jsonl")}:
        return names
    raise InputError(f"{folder} holds no .jsonl results; give the --out folder of a batch of drives")


def _read(path: Path) -> _Frames:
    """Frames by their stamps, so that runs which begin at different places still pair up."""
    frames: _Frames = {}
    time = DriveTime()
    repeats: Counter[float | None] = Counter()
    line_number = 0
    try:
        with path.open("rb") as lines:
            for line_number, line in enumerate(lines, 1):  # noqa: B007 - the error names it
                if line.isspace():
                    continue
                result = json.loads(line)
                decision = result["decision"]
                stamp = result["stamp"]
                level = decision["level"]
                reason = decision["reason"]
                stopping_m = decision["stopping_m"]
                repeats[stamp] += 1
                gaps, step_s = time.advance(stamp)
                frames[stamp, repeats[stamp]] = _Frame(
                    number=int(result["frame"]),
                    time_s=time.now_s,
                    decision=f"{level} ({reason})",
                    clear_m=float(decision["clear_m"]),
                    stopping_m=None if stopping_m is None else float(stopping_m),
                    gaps=gaps,
                    row=row_of(result, time.now_s, step_s),
                )
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; give a file from `replay --out`") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"line {line_number} of {path} is not a result; give a file from `replay --out`") from error
    if not frames:
        raise InputError(f"{path} holds no results; give a file from `replay --out`")
    return frames


def _compare(before: _Frames, after: _Frames, tolerance_m: float) -> tuple[int, int, list[str]]:
    """The number of frames, the number that differ, and lines that say how."""
    keys = before | after
    changes = [(before.get(key) or after[key], *_change(before.get(key), after.get(key), tolerance_m)) for key in keys]
    return len(changes), sum(what is not None for _, what, _ in changes), list(_spans(changes))


def _change(before: _Frame | None, after: _Frame | None, tolerance_m: float) -> tuple[str | None, float]:
    """What differs, if anything, and by how many metres if it is a distance."""
    if before is None or after is None:
        return f"only in the {'first' if before else 'second'} run", 0
    if before.decision != after.decision:
        return f"{before.decision} -> {after.decision}", 0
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
            first = frames[0]
            last = frames[-1]
            where = f"frame {first.number}" if first is last else f"frames {first.number}-{last.number}"
            yield f"{where:<20}{first.time_s:7.1f} s  {what}" + (f" by up to {max(metres):.1f} m" if metres[0] else "")
