"""`railsight verify`."""

from contextlib import closing
from enum import StrEnum
from statistics import median
from typing import TYPE_CHECKING, Annotated

import typer

from ...stages.core.errors import InputError
from ..options import ConfigOption, DriveArgument, EndOption, RateOption, TopicOption

if TYPE_CHECKING:
    from ...pipeline.backends.verification import Verification


class Device(StrEnum):
    cuda = "cuda"
    cpu = "cpu"


def verify(
    drive: DriveArgument,
    config: ConfigOption = None,
    device: Annotated[Device, typer.Option(help="Where torch runs; cpu checks its code without a GPU.")] = Device.cuda,
    topic: TopicOption = None,
    end: EndOption = None,
    rate: RateOption = 10.0,
) -> None:
    """Check on this machine that the GPU backend equals the CPU backend, bit for bit.

    Exit status: 0 when they agree; 1 when they differ or the GPU fails; 2 for bad input or no device; 3 when they
    agree on what could be read of a damaged drive.
    """
    from ...gpu.backend import GpuBackend
    from ...gpu.exchange import GpuError
    from ...pipeline.backends.choice import require
    from ...pipeline.backends.gpu_process import GpuProcess
    from ...pipeline.backends.verification import Verification
    from ..logs import configure_logging
    from ..replay.playback import announce_compiling, finish, open_with_settings

    configure_logging(json=False)
    recording, settings = open_with_settings(drive, config, topic, rate)
    try:
        require(device.value)
        gpu = GpuBackend(GpuProcess(device.value))
    except GpuError as error:
        remedy = "; --device cpu checks the torch code without one" if device is Device.cuda else ""
        raise InputError(f"there is no usable device: {error}{remedy}") from error

    verification = Verification(gpu, settings.sensor)
    try:
        with closing(gpu), announce_compiling():
            for cloud in recording.frames(None, end):
                verification.add(cloud)
    except GpuError as error:
        print(f"The GPU backend failed in frame {verification.frames - 1}: {error}")
        raise typer.Exit(1) from error
    if not verification.rays:
        raise InputError(f"no frame of {drive} has enough returns ahead to compare; check sensor.forward and --end")
    status = gpu.client.status
    print(f"{status.device}: {status.rung}")
    print(_table(verification))
    if not verification.agrees:
        raise typer.Exit(1)
    finish(recording)


def _table(checked: "Verification") -> str:
    lines = [
        f"{checked.frames} frames gave {checked.images} images, {checked.by_order} by order: {checked.rays:,} rays",
        f"{'stage':8} {'rays that differ':>17} {'Numba ms':>9} {'GPU ms':>9}  (medians)",
        *(
            f"{name:8} {stage.differing_rays:17,} {median(stage.cpu_ms):9.2f} {max(median(stage.gpu_ms), 0):9.2f}"
            for name, stage in checked.stages.items()
        ),
        "The backends agree." if checked.agrees else "The backends DIFFER: use --backend cpu on this machine.",
    ]
    return "\n".join(lines)
