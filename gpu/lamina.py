"""Centre minus surround, with all thirteen boxes in each operation.

Disparities span so few binary orders that their float64 sums are exact, so prefix sums give SciPy's bits.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from ..stages.core.dense_constants import BOXES, MIN_CONTRAST_WEIGHT, MIN_DISPARITY_RANGE_M, MIN_SURROUND_WEIGHT, SCALES

# One more than half a window, so that every window has a prefix sum just before it.
ABOVE, BESIDE = (int(size) // 2 + 1 for size in BOXES[:, 1:].max(axis=0))


class LaminaFilter:
    def __init__(self, rows: int, columns: int, device: torch.device) -> None:
        def put(values: Any, kind: type) -> Tensor:
            return torch.from_numpy(np.array(values, kind)).to(device)

        source, height, width = BOXES.T[:, :, None]
        self._shape = rows, columns
        row, column = source * (rows + 2 * ABOVE) + ABOVE + np.arange(rows), BESIDE + np.arange(columns)
        self._row_ends = put(np.ravel([row + height // 2, row - height // 2 - 1]), np.int64)
        self._column_ends = put(np.hstack([column + width // 2, column - width // 2 - 1])[:, None], np.int64)
        # Divisors are tensors: CUDA multiplies by the reciprocal of a scalar.
        self._height, self._width = put(height[:, None], np.float64), put(width[:, None], np.float64)
        self._cells = put((height * width)[:-1, None], np.float32)
        self._zero, self._one, self._least_range = put([0, 1, MIN_DISPARITY_RANGE_M], np.float32)

    def __call__(self, near: Tensor, valid: Tensor) -> tuple[list[Tensor], Tensor]:
        """Disparity, on, off, surround and hole; and `on_scale`. `near` is 0 where it is not valid."""
        near, valid = near.view(self._shape), valid.view(self._shape)
        disparity = torch.where(near > self._least_range, self._one / near, self._zero)
        means = self._boxes(torch.stack([disparity, valid.float()]))
        centre, outer = (means[:-1] * self._cells).view(len(SCALES), 2, 2, *self._shape).unbind(1)
        total, weight = (outer - centre).unbind(1)
        surround = torch.where(weight > MIN_SURROUND_WEIGHT, total / weight, self._zero)
        contrast = torch.where(valid & (weight > MIN_CONTRAST_WEIGHT), disparity - surround, self._zero)
        on, on_scale = torch.where(contrast > 0, contrast, self._zero).max(0)  # the first of equal ones
        off = contrast.amin(0).clamp_max(0).abs()
        return [disparity, on, off, surround[1], self._one - means[-1]], on_scale.to(torch.uint8)

    def _boxes(self, sources: Tensor) -> Tensor:
        rows, columns = self._shape
        padded = pad(sources, (BESIDE, BESIDE, ABOVE, ABOVE), mode="replicate")
        # Summed along the last axis, the only one along which CUDA scans in parallel.
        down = padded.mT.contiguous().cumsum(2, dtype=torch.float64).mT.reshape(-1, columns + 2 * BESIDE)
        last, before = down.index_select(0, self._row_ends).view(2, len(BOXES), rows, -1)
        across = ((last - before) / self._height).float().cumsum(2, dtype=torch.float64)
        last, before = across.gather(2, self._column_ends.expand(-1, rows, -1)).split(columns, 2)
        return ((last - before) / self._width).float()
