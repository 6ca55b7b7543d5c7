"""Connected components by hooking and pointer jumping, in a fixed number of rounds."""

import numpy as np
import torch
from torch import Tensor

from ..stages.core.dense_constants import JOIN_COLUMNS, JOIN_M, JOIN_ROWS, JOIN_SHARE

ROUNDS = 3  # settles compact objects; a longer shape takes another replay
JUMPS = 4  # each halves the way to the root


class Components:
    def __init__(self, rows: int, columns: int, device: torch.device) -> None:
        own = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
        padded = np.pad(own, ((JOIN_ROWS,), (JOIN_COLUMNS,)), constant_values=-1)
        around = np.lib.stride_tricks.sliding_window_view(padded, own.shape).reshape(-1, own.size)
        self._around = torch.from_numpy(np.ascontiguousarray(np.where(around < 0, own.ravel(), around))).to(device)
        self._own = torch.from_numpy(own.ravel()).to(device)
        self._parents = self._own.clone()  # kept from one replay to the next
        constants = np.array([np.nan, JOIN_M, JOIN_SHARE], np.float32)
        self._nan, self._join_m, self._join_share = torch.from_numpy(constants).to(device)

    def __call__(self, mask: Tensor, ranges: Tensor, resume: Tensor) -> tuple[Tensor, Tensor]:
        """The labels, and whether they are final. If not, call again with `resume` set."""
        here = torch.where(mask, ranges, self._nan)
        there = self._read(here, self._around)
        joined = (here - there).abs() <= self._join_m + self._join_share * torch.minimum(here, there)
        links = torch.where(joined, self._around, self._own)

        # A parent is never a later ray than its child, so each component ends at its first ray.
        parents = torch.where(resume != 0, self._parents, self._own)
        least = self._read(parents, links).amin(0)
        for _ in range(ROUNDS):
            # Rays with nothing to hook write to themselves, to no effect: atomics on one root would queue.
            hooked = torch.where(least < parents, parents, self._own).long()
            parents = parents.scatter_reduce_(0, hooked, least, "amin")
            for _ in range(JUMPS):
                parents = parents.index_select(0, parents)
            least = self._read(parents, links).amin(0)
        self._parents.copy_(parents)

        numbers = (mask & (parents == self._own)).cumsum(0, dtype=torch.int32)
        return numbers.index_select(0, parents) * mask, (least == parents).all().view(1)

    @staticmethod
    def _read(values: Tensor, index: Tensor) -> Tensor:
        return values.index_select(0, index.view(-1)).view(index.shape)
