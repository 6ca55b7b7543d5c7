"""Whole commands, from start to exit, on two cores."""

import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from railsight.pipeline import Config
from railsight.recordings import DriveWriter

from . import report, scenes

REPEATS = 3
FRAME_S = 0.1


class Run(NamedTuple):
    first_line_s: float
    total_s: float
    lines: int
    peak_mb: float


def railsight(*arguments: str | Path) -> Run:
    command = [sys.executable, "-m", "railsight.service", *map(str, arguments)]
    started, first_line_s, lines, peak_mb = time.perf_counter(), 0.0, 0, 0.0
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for _ in process.stdout or ():
            first_line_s, lines = first_line_s or time.perf_counter() - started, lines + 1
            # Not ru_maxrss, which a child inherits from this large process.
            if peak := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak_mb = int(peak[1]) / 1024
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} ended with status {process.returncode}")
    return Run(first_line_s, time.perf_counter() - started, lines, peak_mb)


def typical(*arguments: str | Path) -> Run:
    runs = [railsight(*arguments) for _ in range(REPEATS)]
    return Run._make(median(values) for values in zip(*runs, strict=True))


def run(drive: Path | None, config: Config, frames: int) -> None:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[-2:])
    try:
        with TemporaryDirectory() as folder:
            _measure(Path(folder), drive, config, frames)
    finally:
        os.sched_setaffinity(0, cores)


def _measure(folder: Path, drive: Path | None, config: Config, frames: int) -> None:
    """The short bag holds the first tenth of the long one."""
    scene, tenth = scenes.main_scene(drive, config, frames), max(frames // 10, 2)
    (folder / "config.toml").write_text(scene.config.to_toml())
    with ExitStack() as stack:
        writers = [stack.enter_context(DriveWriter(folder / name)) for name in ("long.mcap", "short.mcap")]
        for frame, cloud in enumerate(scene.clouds):
            for writer in writers[: 1 + (frame < tenth)]:
                writer.write(cloud)
    options = "--config", folder / "config.toml", "--backend", "cpu", "--out", "-"
    railsight("replay", folder / "short.mcap", *options)  # compiles, if that has yet to be done
    short, long = (typical("replay", folder / name, *options) for name in ("short.mcap", "long.mcap"))

    report.heading(f"Commands on two cores, medians of {REPEATS} runs, compressed MCAP")
    report.figure("--help", typical("--help").total_s, "s", most=0.3)
    report.figure("replay, to the first result", long.first_line_s, "s", most=2)
    report.figure(f"replay of {long.lines} frames, over real time", long.lines * FRAME_S / long.total_s, "×", least=6)
    if drive:
        own = typical("replay", drive, *options)
        report.figure(f"and of the drive itself, {own.lines} frames", own.lines * FRAME_S / own.total_s, "×", least=6)
    longer = (long.total_s - long.first_line_s) / (short.total_s - short.first_line_s)
    report.figure(f"time after the first result, {long.lines} over {short.lines} frames", longer, "×")
    for each in (short, long):
        report.figure(f"peak memory, {each.lines} frames", each.peak_mb, "MB")
