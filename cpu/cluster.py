"""Connected components of a range image, by union-find in one pass."""

import numpy as np

from ..stages.core.arrays import F32, I32, I64, Mask
from ..stages.core.compiled import kernel
from ..stages.core.dense_constants import JOIN_COLUMNS, JOIN_M, JOIN_ROWS, JOIN_SHARE


class Clusterer:
    """Holds the buffers for one shape of image."""

    def __init__(self, rows: int, columns: int) -> None:
        self._labels = np.zeros((rows, columns), np.int32)
        self._parents = np.zeros(rows * columns, np.uint32)

    def cluster(self, mask: Mask, ranges: F32) -> I32:
        mask = np.ascontiguousarray(mask, bool)
        ranges = np.ascontiguousarray(ranges, np.float32)
        if not mask.shape == ranges.shape == self._labels.shape:
            raise ValueError(f"the mask is {mask.shape} and the ranges {ranges.shape}")
        _label(mask.ravel(), ranges.ravel(), mask.shape[1], np.flatnonzero(mask), self._parents, self._labels.ravel())
        return self._labels


@kernel
def _label(mask: Mask, ranges: F32, columns: int, members: I64, parents: np.ndarray, labels: I32) -> None:
    """A root is always its component's first ray, so numbering the roots in order numbers as SciPy does."""
    labels[:] = 0
    for member in members:
        cell = np.uint32(member)
        column = np.int64(cell % np.uint32(columns))
        here = ranges[cell]
        left = min(column, JOIN_COLUMNS)
        right = min(columns - 1 - column, JOIN_COLUMNS)
        root = parents[cell] = cell
        for up in range(JOIN_ROWS + 1):
            above = np.int64(cell) - up * columns
            if above < 0:
                break
            for neighbour in range(above - left, above + right + 1 if up else above):
                other = np.uint32(neighbour)
                if not mask[other] or parents[other] == root:
                    continue
                there = ranges[other]
                if abs(here - there) <= np.float32(JOIN_M) + np.float32(JOIN_SHARE) * min(here, there):
                    while parents[other] != other:
                        parents[other] = parents[parents[other]]
                        other = parents[other]
                    parents[max(root, other)] = min(root, other)
                    root = parents[np.uint32(neighbour)] = min(root, other)
        parents[cell] = root
    components = 0
    for cell in members:
        if parents[cell] == cell:
            components += 1
            labels[cell] = components
        else:
            labels[cell] = labels[parents[cell]]
