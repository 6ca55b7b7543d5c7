"""The cells around the track that hold a surface, and how far returns must be shifted to lie in them."""

import numpy as np

from ..core.arrays import F32, F64, I64, U8, Mask
from ..core.axis import ABOVE, ACROSS, ALONG
from ..core.compiled import fast_kernel

CELL_M = 0.1
ROWS = 80
ROW_BYTES = 24  # a cell is one bit
HALF_WIDTH_M = ROW_BYTES * 8 * CELL_M / 2
BOTTOM_M = -1.65  # so that the rail tops lie in the middle of a row
SHIFTS = 16  # are tried, sideways and upward
SHIFT_M = CELL_M / 2
MOST_RETURNS = 60  # of a slice; more share their errors, and only cost time
# Each bit of a byte in a byte of its own, so that one addition counts eight shifts.
SPREAD = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").view(np.uint64)[:, 0]


@fast_kernel
def mark_cells(track_points: F32, cells: U8) -> None:
    for i in range(track_points.shape[1]):
        metre, row = track_points[ALONG, i], (track_points[ABOVE, i] - BOTTOM_M) / CELL_M
        column = (track_points[ACROSS, i] + HALF_WIDTH_M) / CELL_M
        if 0 <= metre < len(cells) and 0 <= row < ROWS and 0 <= column < 8 * ROW_BYTES:
            cells[int(metre), int(row), int(column) >> 3] |= 1 << (int(column) & 7)


def marked_cells_m(cells: U8) -> F64:
    """(n, 3) the middles of the marked cells: along from the first metre's start, left and up."""
    metre, row, column = np.add(np.nonzero(np.unpackbits(cells, axis=2, bitorder="little")), 0.5)
    return np.column_stack([metre, column * CELL_M - HALF_WIDTH_M, row * CELL_M + BOTTOM_M])


@fast_kernel
def lie_on_surfaces(cells: U8, metres: I64, phase: float, track_points: F32) -> Mask:
    """Which of (3, n) returns lie in a marked cell, or next to one."""
    found = np.zeros(track_points.shape[1], np.bool_)
    for i in range(len(found)):
        metre, row = track_points[ALONG, i] + phase, (track_points[ABOVE, i] - BOTTOM_M) / CELL_M
        column = (track_points[ACROSS, i] + HALF_WIDTH_M) / CELL_M
        if 1 <= metre < len(metres) - 1 and 1 <= row < ROWS - 1 and 1 <= column < 8 * ROW_BYTES - 1:
            for at in metres[int(metre) - 1 : int(metre) + 2]:
                for r in range(int(row) - 1, int(row) + 2):
                    for c in range(int(column) - 1, int(column) + 2):
                        found[i] |= cells[at, r, c >> 3] >> (c & 7) & 1
    return found


@fast_kernel
def count_hits(cells: U8, metres: I64, phase: float, points: F64, off_y: F64, off_z: F64) -> tuple[F64, int]:
    """(up, sideways): how many of `points` (n, 3) lie in a marked cell, for each shift; and how many were tried.

    The line is first moved by `off_y` and `off_z`, by metre. Shift k moves it on by (SHIFTS / 2 - k) SHIFT_M.
    """
    sums, tried, half = np.zeros((SHIFTS, 2), np.uint64), 0, SHIFTS // 4
    for i in range(0, len(points), len(points) // MOST_RETURNS + 1):
        at = int(points[i, ALONG])
        metre = int(points[i, ALONG] + phase - 0.5)
        column = (points[i, ACROSS] - off_y[at] + HALF_WIDTH_M) / CELL_M - half
        row = (points[i, ABOVE] - off_z[at] - BOTTOM_M) / CELL_M - half
        if not (0 <= metre < len(metres) - 1 and 0 <= column < 8 * ROW_BYTES - 17 and 0 <= row < ROWS - 9):
            continue
        tried += 1
        nearer, farther, byte = cells[metres[metre]], cells[metres[metre + 1]], int(column) >> 3
        for up in range(SHIFTS):
            r = int(row + up / 2)
            bits = nearer[r, byte] | farther[r, byte] | np.int64(nearer[r, byte + 1] | farther[r, byte + 1]) << 8
            for side in range(2):
                sums[up, side] += SPREAD[bits >> (int(column + side / 2) - 8 * byte) & 255]
    counts, hits = sums.view(np.uint8), np.empty((SHIFTS, SHIFTS))
    for up in range(SHIFTS):
        for k in range(SHIFTS):
            hits[up, k] = counts[up, k % 2 * 8 + k // 2]
    return hits, tried
