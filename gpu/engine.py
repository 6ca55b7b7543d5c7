"""Builds programs on a device, on the highest rung that works, and runs them on the shared memory."""

import pickle
from collections.abc import Callable
from functools import cache, partial
from time import perf_counter
from typing import NamedTuple

import torch

from ..stages.core.arrays import U8
from .cuda import Launch, capture_graph, load_kernels, pin, probe, timed_ms
from .exchange import ClusterPlan, GpuError, Reply, Request, SeePlan, SharedRegions, first_line, read_bytes
from .launcher import Launcher
from .programs import ClusterProgram, FusedProgram, SeeProgram

Capture = Callable[[Launch], Launch]


class _Built(NamedTuple):
    plan: SeePlan | ClusterPlan
    program: FusedProgram | SeeProgram | ClusterProgram
    launch: Launch


class Engine:
    def __init__(
        self, memory: U8, device: torch.device, capture: Capture | None, kernels: Callable[[], Launcher] | None = None
    ) -> None:
        self._device, self._capture, self._shared = device, capture, SharedRegions.of(memory)
        self._kernels = kernels and cache(kernels)
        self._upload, self._seen, self._labels = (torch.from_numpy(region) for region in self._shared[:3])
        self._programs: dict[int, _Built] = {}
        self.status = Reply(
            device=torch.cuda.get_device_name(device) if device.type == "cuda" else "torch on the CPU",
            no_graph=None if capture else "graphs are not in use",
            unfused=None if capture and kernels else "the fused kernels are not in use",
        )

    @classmethod
    def open(cls, memory: U8, device_name: str, graphs: bool) -> "Engine":
        device = torch.device(device_name)
        if device.type != "cuda":
            return cls(memory, device, None)
        if not torch.cuda.is_available():
            raise GpuError(f"torch {torch.__version__} finds no CUDA device")
        probe(device)
        unpinned, capture = pin(memory, device), partial(capture_graph, pool=torch.cuda.graph_pool_handle())
        engine = cls(memory, device, capture if graphs else None, partial(load_kernels, device))
        engine.status = engine.status._replace(unpinned=unpinned)
        return engine

    def run(self, request: Request) -> Reply:
        started = perf_counter()
        if request.build:
            self._programs.pop(request.program, None)
            plan = pickle.loads(self._shared.plan.data)  # written by our own parent
            self._programs[request.program] = self._build_fused(plan, request.fused) or self._build_in_torch(plan)
        plan, program, launch = self._programs[request.program]
        program.input[: request.upload_bytes].copy_(self._upload[: request.upload_bytes], non_blocking=True)
        if isinstance(plan, ClusterPlan):
            result = self._labels[: len(program.output)]
        else:
            result = self._seen[: len(program.output) if request.whole else read_bytes(plan.tables.ray_tangent.size)]
        while True:
            device_ms = timed_ms(launch, self._device)
            result.copy_(program.output[: len(result)])  # waits for the device, and so raises what went wrong on it
            if isinstance(plan, SeePlan) or self._shared.labels[len(result) - 1]:
                return self.status._replace(busy_s=perf_counter() - started, device_ms=device_ms())

    def _build_fused(self, plan: SeePlan | ClusterPlan, wanted: bool) -> _Built | None:
        if not wanted and not self.status.unfused:
            self.status = self.status._replace(unfused="the fused kernels are set aside")
        if self.status.unfused or not (self._capture and self._kernels):
            return None
        try:
            program = FusedProgram(plan, self._device, self._kernels())
            program.body()
            return _Built(plan, program, self._capture(program.body))
        except RuntimeError as error:
            probe(self._device)
            self.status = self.status._replace(unfused=first_line(error))
            return None

    def _build_in_torch(self, plan: SeePlan | ClusterPlan) -> _Built:
        program = SeeProgram(plan, self._device) if isinstance(plan, SeePlan) else ClusterProgram(plan, self._device)
        program.body()
        if self._capture:
            try:
                return _Built(plan, program, self._capture(program.body))
            except RuntimeError as error:
                probe(self._device)
                self._capture, self.status = None, self.status._replace(no_graph=f"capture failed: {first_line(error)}")
        return _Built(plan, program, program.body)
