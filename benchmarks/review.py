"""`python -m benchmarks.review`: the time and the memory that `batch` takes over a simulated week of journal."""

import math
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from railsight.pipeline import Config, Pipeline
from railsight.service.journal import FIRST_LINE, ROW, SUFFIX, Picture, Run, Spell, encode
from railsight.service.journal_rows import picture_of
from railsight.simulation.drive import simulate
from railsight.simulation.scenario import Obstacle, Scenario

from . import report

START_AT = 1_780_000_000.0
ROWS_A_RECORD, ROWS_A_MINUTE = 5, 600  # as `serve` writes them, at 10 Hz
MINUTES_A_FILE = 300  # about the 16 MB at which `serve` begins another
ALARM_EVERY_MINUTES, BLIND_EVERY_MINUTES = 7, 31
LINE_M, SPEED_MPS = 18_000.0, 15.0
# The command itself says its peak, because ru_maxrss is inherited from this larger process.
REPORTING_ITS_PEAK = """
import atexit, pathlib
from railsight.service.cli import main
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text()))
main()
"""


def simulated_picture() -> Picture:
    scenario = Scenario(duration_s=0.8, speeds=((0.0, SPEED_MPS),), obstacles=(Obstacle(at_m=55),))
    with Pipeline(Config(), "cpu") as pipeline:
        results = [pipeline.step(cloud) for cloud, _ in simulate(scenario)]
        assert pipeline.view
        image = pipeline.view.image
        return picture_of(results[-1].to_dict(), 0.0, image.xyz[:, image.valid].T)


def write_week(folder: Path, hours: int, picture: Picture) -> None:
    """A train that goes round and round one line. Some minutes begin with a brake, and some with a blind spell."""
    folder.mkdir()
    run = Run(START_AT, "week", "0", "", Config().to_toml(), Config().digest, None)
    for first in range(0, hours * 60, MINUTES_A_FILE):
        records = [FIRST_LINE, encode(run)]
        for minute in range(first, min(first + MINUTES_A_FILE, hours * 60)):
            records += _minute(minute, picture)
        (folder / f"journal-{first:06d}{SUFFIX}").write_bytes(b"".join(records))


def _minute(minute: int, picture: Picture) -> list[bytes]:
    rows = np.full(ROWS_A_MINUTE, math.nan, ROW)
    times_s = 60 * minute + np.arange(ROWS_A_MINUTE) / 10
    rows["sent_at"] = rows["stamp"] = START_AT + times_s
    rows["dt_s"], rows["speed_mps"], rows["clear_m"], rows["stopping_m"] = 0.1, SPEED_MPS, 140.0, 130.0
    rows["chainage_m"] = SPEED_MPS * times_s % LINE_M
    records = []
    for part, some in enumerate(rows.reshape(-1, ROWS_A_RECORD)):
        state = "clear", "clear", None, None
        if part < 6 and minute % ALARM_EVERY_MINUTES == 0:
            state = "brake", "intruder", None, minute
            some["object_m"] = 90 - (some["chainage_m"] - rows["chainage_m"][0])
        elif part < 40 and minute % BLIND_EVERY_MINUTES == 0:
            state = "blind", "no_track", "no_track", None
        records.append(encode(Spell(*state, "north", (), some)))
        if state[0] == "brake" and part in (0, 5):
            records.append(encode(picture._replace(at=float(some["sent_at"][-1]))))
    return records


def _review(journals: Path) -> tuple[float, float]:
    """The seconds, and the peak of memory in MB."""
    command = [sys.executable, "-c", REPORTING_ITS_PEAK, "batch", str(journals), "--out", f"{journals}-review"]
    start_s = time.perf_counter()
    printed = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.perf_counter() - start_s, int(re.findall(r"VmHWM:\s*(\d+)", printed)[-1]) / 1024


def main(hours: Annotated[int, typer.Option(min=10)] = 100) -> None:
    """Review a tenth of the week, and then all of it. Use a quiet machine."""
    picture = simulated_picture()
    measured = []
    with tempfile.TemporaryDirectory() as scratch:
        for length in (hours // 10, hours):
            write_week(journals := Path(scratch, f"{length}h"), length, picture)
            measured.append(_review(journals))
    (_, tenth_mb), (whole_s, whole_mb) = measured
    report.heading(f"{report.machine()}; {hours} simulated hours of journal")
    report.figure("The review", whole_s, "s", most=60 * hours / 100)
    report.figure("Peak memory", whole_mb, "MB")
    report.figure("Peak memory, over that for a tenth of it", whole_mb / tenth_mb, "×", most=1.25)


if __name__ == "__main__":
    typer.run(main)
