"""The live service's memory over a long run. Each frame is sent as soon as the one before is answered.

python -m benchmarks.live_soak [--frames 30000] [--sensor pandar128] [--incidents]
"""

import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import typer

from benchmarks.live_rig import serving

PARTS = 10  # the first is the warm-up
LIMIT_MB = 500
GROWTH_LIMIT_MB = 10


def main(frames: int = 30_000, sensor: str = "pandar128", backend: str = "cpu", incidents: bool = False) -> None:
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), sensor, backend, incidents) as rig:
        service, source, shuttle = rig
        levels: Counter[str] = Counter()
        medians_mb, started = [], time.monotonic()
        for _ in range(PARTS):
            resident_mb = []
            for _ in range(frames // PARTS):
                levels[service.answer(source, shuttle.next_message())["decision"]["level"]] += 1
                resident_mb.append(service.memory_mb())
            # A single reading is off by the frames in flight, which are larger than the growth allowed.
            medians_mb.append(statistics.median(resident_mb))
            print(f"{levels.total():6} frames {time.monotonic() - started:5.0f} s {medians_mb[-1]:6.1f} MB", flush=True)
        health, peak_mb = service.health(), service.memory_mb("VmHWM")
    growth_mb = max(medians_mb[1:]) - medians_mb[0]
    print(dict(levels), {name: value for name, value in health.items() if type(value) is int})
    print(f"peak {peak_mb:.0f} MB (limit {LIMIT_MB}), growth {growth_mb:.1f} MB (limit {GROWTH_LIMIT_MB})")
    raise typer.Exit(0 if peak_mb < LIMIT_MB and growth_mb < GROWTH_LIMIT_MB else 1)


if __name__ == "__main__":
    typer.run(main)
