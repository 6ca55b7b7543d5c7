"""Builds programs on a device, and runs them on the shared memory."""

import pickle
from collections.abc import Callable

import torch

from ..stages.core.arrays import U8
from .cuda import Launch, capture_graph, pin, probe
from .exchange import GpuError, Reply, Request, SeePlan, SharedRegions, first_line
from .programs import ClusterProgram, SeeProgram

Capture = Callable[[Launch], Launch]


class Engine:
    def __init__(self, memory: U8, device: torch.device, capture: Capture | None) -> None:
        self._device, self._capture, self._shared = device, capture, SharedRegions.of(memory)
        self._upload, self._seen, self._labels = (torch.from_numpy(region) for region in self._shared[:3])
        self._programs: dict[int, tuple[SeeProgram | ClusterProgram, Launch]] = {}
        self._no_graph = None if capture else "graphs are not in use"
        self._name = torch.cuda.get_device_name(device) if device.type == "cuda" else "torch on the CPU"

    @classmethod
    def open(cls, memory: U8, device_name: str, graphs: bool) -> "Engine":
        device = torch.device(device_name)
        if device.type != "cuda":
            return cls(memory, device, None)
        if not torch.cuda.is_available():
            raise GpuError(f"torch {torch.__version__} finds no CUDA device")
        probe(device)
        pin(memory, device)
        return cls(memory, device, capture_graph if graphs else None)

    @property
    def status(self) -> Reply:
        return Reply(device=self._name, no_graph=self._no_graph)

    def run(self, request: Request) -> Reply:
        if request.build:
            self._build(request.program)
        program, launch = self._programs[request.program]
        program.input[: request.upload_bytes].copy_(self._upload[: request.upload_bytes], non_blocking=True)
        clusters = isinstance(program, ClusterProgram)
        result = (self._labels if clusters else self._seen)[: len(program.output)]
        while True:
            launch()
            result.copy_(program.output)  # waits for the device, and so raises what went wrong on it
            if not clusters or self._shared.labels[len(result) - 1]:
                return self.status

    def _build(self, number: int) -> None:
        self._programs.pop(number, None)
        plan = pickle.loads(self._shared.plan.data)  # written by our own parent
        program = SeeProgram(plan, self._device) if isinstance(plan, SeePlan) else ClusterProgram(plan, self._device)
        launch = program.body
        launch()
        if self._capture:
            try:
                launch = self._capture(program.body)
            except RuntimeError as error:
                probe(self._device)
                self._capture, self._no_graph = None, f"capture failed: {first_line(error)}"
        self._programs[number] = program, launch
