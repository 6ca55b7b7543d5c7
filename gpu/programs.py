"""The bodies of the graphs. Each reads one buffer of bytes on the device, and overwrites another."""

import numpy as np
import torch

from .cluster import Components
from .exchange import FLAG_BYTES, HEADER_BYTES, ClusterPlan, SeePlan, read_bytes, seen_bytes
from .lamina import LaminaFilter
from .launcher import Launcher
from .project import Projection
from .recipes import INPUT, OUTPUT, recipe_for


class FusedProgram:
    """Either program, as a few fused kernels. torch keeps their memory and their stream."""

    def __init__(self, plan: SeePlan | ClusterPlan, device: torch.device, launcher: Launcher) -> None:
        recipe, self._device = recipe_for(plan), device
        self._buffers = {
            name: torch.from_numpy(np.array(values).reshape(-1).view(np.uint8)).to(device)
            for name, values in recipe.buffers.items()
        }
        self.input, self.output = self._buffers[INPUT], self._buffers[OUTPUT]
        addresses = {name: buffer.data_ptr() for name, buffer in self._buffers.items()}
        self._launches = [launcher.bind(launch, addresses) for launch in recipe.launches]

    def body(self) -> None:
        stream = torch.cuda.current_stream(self._device).cuda_stream if self._device.type == "cuda" else 0
        for queue in self._launches:
            queue(stream)


class SeeProgram:
    """In: the point count and the points. Out: what `read_view` reads."""

    def __init__(self, plan: SeePlan, device: torch.device) -> None:
        rows, columns = plan.tables.ray_tangent.shape
        self._cells, self._step = rows * columns, plan.form.step
        self.input = torch.zeros(HEADER_BYTES + plan.capacity * plan.form.step, dtype=torch.uint8, device=device)
        self.output = torch.zeros(seen_bytes(self._cells), dtype=torch.uint8, device=device)
        self._project = Projection(plan, device)
        self._lamina = LaminaFilter(rows, columns, device) if plan.with_lamina else None

    def body(self) -> None:
        image = self._project(self.input[HEADER_BYTES:].view(-1, self._step), self.input[:4].view(torch.int32))
        cells, rest = self._cells, self.output[read_bytes(self._cells) :]
        floats, valid = (
            self.output[FLAG_BYTES : FLAG_BYTES + 36 * cells].view(torch.float32),
            self.output[FLAG_BYTES + 36 * cells :],
        )
        self.output[:1].copy_(image.accepted)
        floats[: 6 * cells].copy_(image.planes.view(-1))
        valid[:cells].copy_(image.valid)
        if self._lamina:
            (disparity, on, off, surround, hole), on_scale = self._lamina(image.planes[3], image.valid)
            torch.cat([plane.reshape(-1) for plane in (on, off, hole)], out=floats[6 * cells :])
            torch.cat([plane.reshape(-1) for plane in (disparity, surround)], out=rest[: 8 * cells].view(torch.float32))
            rest[8 * cells :].copy_(on_scale.view(-1))


class ClusterProgram:
    """In: whether to resume, the ranges and the mask. Out: the labels, and whether they are final."""

    def __init__(self, plan: ClusterPlan, device: torch.device) -> None:
        self._cells = plan.rows * plan.columns
        self.input = torch.zeros(HEADER_BYTES + 5 * self._cells, dtype=torch.uint8, device=device)
        self.output = torch.zeros(4 * self._cells + 1, dtype=torch.uint8, device=device)
        self._components = Components(plan.rows, plan.columns, device)

    def body(self) -> None:
        header, ranges, mask = self.input.split([HEADER_BYTES, 4 * self._cells, self._cells])
        resume = header[:4].view(torch.int32)
        labels, converged = self._components(mask.view(torch.bool), ranges.view(torch.float32), resume)
        resume.fill_(1)  # until the next upload
        self.output[:-1].view(torch.int32).copy_(labels)
        self.output[-1:].copy_(converged)
