"""Connected components of a range image, by union-find in one pass."""

import numpy as np

from ..stages.core.arrays import F32, I32, Mask
from ..stages.core.compiled import kernel
from ..stages.core.dense_constants import JOIN_COLUMNS, JOIN_M, JOIN_ROWS, JOIN_SHARE


class Clusterer:
    """Holds the buffers for one shape of image."""

    def __init__(self, rows: int, columns: int) -> None:
        self._labels = np.zeros((rows, columns), np.int32)
        self._parents, self._members = np.zeros((2, rows * columns), np.uint32)

    def cluster(self, mask: Mask, ranges: F32) -> I32:
        mask, ranges = np.ascontiguousarray(mask, bool), np.ascontiguousarray(ranges, np.float32)
        if not mask.shape == ranges.shape == self._labels.shape:
            raise ValueError(f"the mask is {mask.shape} and the ranges {ranges.shape}")
        _label(mask.ravel(), ranges.ravel(), mask.shape[1], self._parents, self._members, self._labels.ravel())
        return self._labels


@kernel
def _label(mask: Mask, ranges: F32, columns: int, parents: np.ndarray, members: np.ndarray, labels: I32) -> None:
    """A root is always its component's first ray, so numbering the roots in order numbers as SciPy does."""
    labels[:] = 0
    count = np.uint64(0)
    for cell in range(len(mask)):
        members[count] = cell
        count += np.uint64(mask[cell])
    for member in range(np.int64(count)):
        cell = members[member]
        column, here = np.int64(cell % np.uint32(columns)), ranges[cell]
        left, right = min(column, JOIN_COLUMNS), min(columns - 1 - column, JOIN_COLUMNS)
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
    for member in range(np.int64(count)):
        cell = members[member]
        if parents[cell] == cell:
            components += 1
            labels[cell] = components
        else:
            labels[cell] = labels[parents[cell]]
