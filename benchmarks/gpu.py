"""`python -m benchmarks.gpu`: the tests that need a GPU, and then the dense stages on it, transfers included."""

import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from railsight.cpu.backend import CpuBackend
from railsight.gpu.backend import GpuBackend
from railsight.gpu.exchange import GpuError
from railsight.pipeline import Config, Pipeline
from railsight.pipeline.agreement import differing_rays
from railsight.pipeline.backends import require
from railsight.pipeline.gpu_process import GpuProcess

from . import report, scenes
from .step import WARM_UP_FRAMES, Race

FRAMES = 200
GRAPHS, EAGER, CPU = "CUDA graphs", "one by one", "Numba"


def run(drive: Path | None, config: Config, frames: int, device: str = "cuda") -> None:
    """Raises `GpuError` if there is no GPU."""
    require(device)
    scene, race = scenes.main_scene(drive, config, frames + WARM_UP_FRAMES), Race()
    pipeline, cpu = Pipeline(scene.config), CpuBackend()
    with ExitStack() as stack:
        gpus = {
            name: stack.enter_context(closing(GpuBackend(GpuProcess(device, graphs=name == GRAPHS))))
            for name in (GRAPHS, EAGER)
        }
        for frame, cloud in enumerate(scene.clouds):
            race.counting = frame >= WARM_UP_FRAMES
            pipeline.step(cloud)  # finds the forward axis and the layout
            if pipeline.layout is None:
                continue
            expected, expected_labels = race.dense(CPU, cpu.see, cpu.cluster, cloud, pipeline.layout)
            for name, gpu in gpus.items():
                view, labels = race.dense(name, gpu.see, gpu.cluster, cloud, pipeline.layout)
                rays = differing_rays(view.image, expected.image) + differing_rays(view.lamina, expected.lamina)
                report.require_agreement("the GPU and the CPU", rays + int(np.sum(labels != expected_labels)))

    status = gpus[GRAPHS].client.status
    report.heading(f"The dense stages on {status.device}, from the parent's call to its return")
    for runner, parts in race.ms.items():
        for part, ms in parts.items():
            report.times(f"{runner}: {part}", ms)
    if status.no_graph:
        print(f"  No graph ran: {status.no_graph}")
    elif race.ms:
        report.figure("in graphs (the target is for an H100)", float(np.median(race.total(GRAPHS))), "ms", most=0.5)
        report.figure("one by one, over graphs", report.ratio(race.total(EAGER), race.total(GRAPHS)), "×", least=3)


def main() -> None:
    try:
        require("cuda")
        tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/gpu"], check=False)
        run(None, Config(), FRAMES)
    except GpuError as error:
        raise SystemExit(f"There is no usable GPU: {error}") from error
    sys.exit(tests.returncode)


if __name__ == "__main__":
    main()
