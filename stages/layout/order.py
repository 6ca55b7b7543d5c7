"""Find where each ray stands in a frame that keeps a slot for every one.

Such a frame is an array of (blocks, firings, slots of a firing): ring-major with one slot a firing, column-major with
one block, or either with echoes added. One block and slot is a *lane*: one echo of one ring, through the sweep.
"""

import numpy as np

from ..core.arrays import I64
from ..core.scan_layout import HALF_SECTOR_RAD, MAX_ROWS, ScanLayout, SlotOrder
from .rays import Rays

MAX_TOLERANCE_RAD = float(np.radians(2.0))  # parallax of a few centimetres, at the nearest range


def find_order(layout: ScanLayout, rays: Rays, row: I64, count: int, row_of_slot: I64 | None) -> SlotOrder | None:
    """`rays` are all of one frame's, in slot order. `row_of_slot` places the lanes that hold no return."""
    rows, columns = layout.shape
    if rays.size == 0 or row.min() < 0:
        return None
    place = (columns - 1) / 2 - (rays.azimuth - layout.azimuth_offset_rad[row]) / layout.column_step_rad
    stride = _stride(rays.slot, row, np.rint(place).astype(np.int64))
    for blocks in (1, 2, rows, 2 * rows):
        if stride and count % (blocks * stride) == 0 and blocks * abs(stride) <= 2 * MAX_ROWS:
            slots = _lanes(layout, rays.slot, row, place, (blocks, count // blocks // abs(stride), stride), row_of_slot)
            if slots is not None and (tolerance := _tolerance(layout, rays, slots, count)):
                return SlotOrder(count, slots.astype(np.int32), tolerance)
    return None


def _stride(slot: I64, row: I64, column: I64) -> int:
    """Slots from a ray to its right-hand neighbour, in the fullest ring."""
    fullest = row == np.bincount(row).argmax()
    columns, first = np.unique(column[fullest], return_index=True)
    return round(np.median(np.diff(slot[fullest][first]) / np.diff(columns))) if len(columns) > 1 else 0


def _lanes(
    layout: ScanLayout, slot: I64, row: I64, place: np.ndarray, shape: tuple[int, int, int], row_of_slot: I64 | None
) -> I64 | None:
    (rows, columns), (blocks, firings, stride) = layout.shape, shape
    width, direction = abs(stride), np.sign(stride)
    lane_start = (np.arange(blocks)[:, None] * firings * width + np.arange(width)).ravel()
    lane, firing = slot // (firings * width) * width + slot % width, slot // width % firings

    lane_row = np.full(len(lane_start), -1) if row_of_slot is None else row_of_slot[lane_start]
    lane_row[lane] = row
    echoes = len(lane_start) // rows
    # A lane that belongs to no known ring would never be read, and its returns would be lost unnoticed.
    if lane_row.min() < 0 or echoes not in (1, 2) or (np.bincount(lane_row, minlength=rows) != echoes).any():
        return None
    if (lane_row[lane] != row).any():
        return None

    # The firing that looks along column 0, as a mean on the circle, because the seam may cross the sector.
    turn = 2 * np.pi / layout.column_step_rad
    angle = (firing - direction * place) * (2 * np.pi / turn)
    sines, cosines = np.bincount(row, np.sin(angle), rows), np.bincount(row, np.cos(angle), rows)
    unseen = np.bincount(row, minlength=rows) == 0
    sines[unseen], cosines[unseen] = sines.sum(), cosines.sum()
    start = np.rint(np.arctan2(sines, cosines) / (2 * np.pi) * turn).astype(np.int64)
    wanted = (start[:, None] + direction * np.arange(columns)) % round(turn)
    first_and_last = lane_start[np.argsort(lane_row, kind="stable")].reshape(rows, echoes).T[[0, -1]]
    return np.where(wanted < firings, first_and_last[:, :, None] + wanted * width, -1)


def _tolerance(layout: ScanLayout, rays: Rays, slots: I64, count: int) -> float | None:
    """Twice the farthest that a return lies from its ray; None if the slots miss returns or misplace them."""
    cell_of_slot = np.full(count + 1, -1, np.int32)
    cell_of_slot[slots] = np.arange(slots[0].size).reshape(layout.shape)
    cell = cell_of_slot[rays.slot]
    read = cell >= 0
    if not read.any() or (np.abs(rays.azimuth[~read]) < HALF_SECTOR_RAD - 3 * layout.column_step_rad).any():
        return None
    sideways = np.abs(rays.azimuth[read] - layout.azimuth_rad.ravel()[cell[read]])
    upward = np.abs(rays.elevation[read] - layout.elevation_rad[cell[read] // layout.shape[1]])
    tolerance = max(2 * sideways.max(), 2 * upward.max(), layout.column_step_rad / 2)
    return float(tolerance) if tolerance <= MAX_TOLERANCE_RAD else None
