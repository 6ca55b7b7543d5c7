"""The two graph bodies. Each reads one buffer of bytes on the device, and overwrites another."""

import torch

from .cluster import Components
from .exchange import HEADER_BYTES, ClusterPlan, SeePlan, seen_sizes
from .lamina import LaminaFilter
from .project import Projection


class SeeProgram:
    """In: the point count and the points. Out: what `read_view` reads."""

    def __init__(self, plan: SeePlan, device: torch.device) -> None:
        rows, columns = plan.tables.ray_tangent.shape
        self._sizes, self._step = seen_sizes(rows * columns, plan.with_lamina), plan.form.step
        self.input = torch.zeros(HEADER_BYTES + plan.capacity * plan.form.step, dtype=torch.uint8, device=device)
        self.output = torch.zeros(sum(self._sizes), dtype=torch.uint8, device=device)
        self._project = Projection(plan, device)
        self._lamina = LaminaFilter(rows, columns, device) if plan.with_lamina else None

    def body(self) -> None:
        image = self._project(self.input[HEADER_BYTES:].view(-1, self._step), self.input[:4].view(torch.int32))
        planes, flags = [image.planes], [image.valid]
        if self._lamina:
            filtered, on_scale = self._lamina(image.planes[3], image.valid)
            planes, flags = planes + filtered, [*flags, on_scale]
        floats, rest = self.output.split(list(self._sizes))
        torch.cat([plane.reshape(-1) for plane in planes], out=floats.view(torch.float32))
        torch.cat([flag.reshape(-1).view(torch.uint8) for flag in (*flags, image.accepted)], out=rest)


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
