"""What an open page costs the live service.

python -m benchmarks.viewer [--frames 600] [--sensor pandar128]
"""

import tempfile
from pathlib import Path

import typer

from benchmarks.live_latency import SENSOR_HZ, SETTLING_FRAMES, repeating, stream
from benchmarks.live_rig import approach, serving

ASKS_HZ = 100  # each request waits for the next frame, so this only means "at once", as the page asks


def main(frames: int = 600, sensor: str = "pandar128", backend: str = "cpu") -> None:
    scenario, shuttle = approach(sensor)
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder), scenario, backend, incidents=False) as rig:
        service, source = rig
        for _ in range(SETTLING_FRAMES):
            service.answer(source, shuttle.next_message())
        print("nobody watches")
        stream(*rig, shuttle, frames, SENSOR_HZ)
        print("one page fetches every frame")
        sizes: list[int] = []
        with repeating(lambda: sizes.append(len(service.get("/view/next")[1])), ASKS_HZ):
            stream(*rig, shuttle, frames, SENSOR_HZ)
        print(f"  {len(sizes)} snapshots, the largest of {max(sizes) / 1000:.0f} kB")


if __name__ == "__main__":
    typer.run(main)
