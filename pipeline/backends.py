"""Choose where the dense stages run."""

from typing import Literal

from ..cpu.backend import CpuBackend
from ..stages.backend import Backend
from ..stages.errors import InputError


def open_backend(choice: Literal["auto", "gpu", "cpu"]) -> Backend:
    if choice == "gpu":
        raise InputError("there is no usable GPU; use --backend auto or cpu")
    return CpuBackend()
