"""`python -m benchmarks.gpu`: the dense stages on each rung of a GPU, transfers included."""

from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import typer

from railsight.cpu.backend import CpuBackend
from railsight.gpu.backend import GpuBackend
from railsight.gpu.exchange import GpuError
from railsight.pipeline import Cloud, Config, Pipeline
from railsight.pipeline.backends.agreement import differing_rays
from railsight.pipeline.backends.choice import require
from railsight.pipeline.backends.gpu_process import GpuProcess
from railsight.stages.core.scan_layout import ScanLayout

from . import report, scenes
from .step import STANDS_OUT, WARM_UP_FRAMES, Race

FRAMES = 200
FUSED, GRAPHS, EAGER, CPU = "fused kernels", "torch in graphs", "one by one", "Numba"
AS_SERVED, ON_DEVICE = "fused, only what is read", "fused, on the device alone"


def run(drive: Path | None, config: Config, frames: int, device: str = "cuda") -> None:
    """Raises `GpuError` if there is no GPU."""
    require(device)
    scene, race = scenes.main_scene(drive, config, frames + WARM_UP_FRAMES), Race()
    pipeline, cpu = Pipeline(scene.config), CpuBackend()
    with ExitStack() as stack:
        gpus = {
            name: stack.enter_context(closing(GpuBackend(GpuProcess(device, graphs=name != EAGER), name == FUSED)))
            for name in (FUSED, GRAPHS, EAGER)
        }
        served = stack.enter_context(closing(GpuBackend(GpuProcess(device), whole=False)))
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
            race.dense(AS_SERVED, served.see, served.cluster, cloud, pipeline.layout)
            race.note(ON_DEVICE, _on_device_ms(served, cloud, pipeline.layout))

    status = gpus[FUSED].client.status
    report.heading(f"The dense stages on {status.device}, from the parent's call to its return")
    for runner, parts in race.ms.items():
        for part, ms in parts.items():
            report.times(f"{runner}: {part}", ms)
    if status.unfused:
        print(f"  The fused kernels did not run. In their place: {status.rung}")
    elif race.ms:
        report.figure("on the device (target for an H100)", float(np.median(race.total(ON_DEVICE))), "ms", most=0.15)
        report.figure("end to end (target for an H100)", float(np.median(race.total(AS_SERVED))), "ms", most=1)


def _on_device_ms(gpu: GpuBackend, cloud: Cloud, layout: ScanLayout) -> dict[str, float]:
    view, see_ms = gpu.see(cloud, layout), gpu.client.status.device_ms
    gpu.cluster(view.lamina.on > STANDS_OUT, view.image.near)
    return {"project and lamina": see_ms or np.nan, "cluster": gpu.client.status.device_ms or np.nan}


def main(device: str = "cuda", frames: int = FRAMES) -> None:
    """`--device cpu` rehearses it with torch's operations."""
    try:
        run(None, Config(), frames, device)
    except GpuError as error:
        raise SystemExit(f"There is no usable GPU: {error}") from error


if __name__ == "__main__":
    typer.run(main)
