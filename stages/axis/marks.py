"""What may be a rail in one slice: a narrow ridge, or the groove beside a rail that is flush with the road."""

import numpy as np

from ..core.arrays import F32, I32, Record, Records
from ..core.compiled import fast_kernel
from ..core.physics import BEAM_SIGMA_RAD
from .slices import PAST, Level, Slice, eye_left_m, left_and_up

RAILS_REACH_M = 42.0  # farther, a rail's head is narrower than the gap between two rays
RAIL_HEIGHT_M, HEAD_WIDTH_M, HEAD_DEPTH_M = 0.16, 0.07, 0.03  # of main-line and metro rails
HEAD_SHARE = 0.4  # of a ridge, from its top: the head and the top of the web, but not the fastenings
GROOVE_M = 0.04  # wide and deep
CELL_M = 0.08  # across the track. A rail's head fits one
BESIDE = 5  # cells, within which the bed shows to both sides of a rail
# The least ridge and groove, besides so many sigmas of the beam. Snow may leave only a part of a rail's head, and most
# rays that enter a groove meet its side.
LEAST_RISE_M, LEAST_DEPTH_M, NOISE_SIGMAS = 0.02, 0.012, 2.5
MARK_SIGMA_M = 0.02  # besides the beam's width, as wear, weeds and the ballast move it
CELL = np.dtype(
    [
        ("top_m", "f8"),
        ("bottom_m", "f8"),
        ("crest", "f8"),  # greater for a higher top and, at the height of the rails, for more returns
        ("lowest", "i4"),  # the index of that return
        ("latest", "i4"),  # and of the last one, or -1. From there, `earlier` leads through them all
    ]
)
MARK = np.dtype(
    [
        ("past_m", "f8"),
        ("left_m", "f8"),  # of the middle of a head's top, or of a groove
        ("up_m", "f8"),
        ("sigma_m", "f8"),
        ("up_sigma_m", "f8"),
        ("rise_m", "f8"),  # over the bed, up to a rail's height; negative for a groove
        ("outside_m", "f8"),  # how far outside half the gauge it belongs
        ("returns", "f8"),
    ]
)


@fast_kernel
def find_marks(cut: Slice, level: Level, half_width_m: float, highest_m: float) -> Records:
    """From right to left, among the returns up to `highest_m`."""
    returns = cut.returns
    cells, earlier = _cells(returns, level, half_width_m, highest_m)
    beam_m = BEAM_SIGMA_RAD * cut.range_m
    marks = np.empty(len(cells), MARK)
    count = 0
    for at in range(BESIDE, len(cells) - BESIDE):
        mark = marks[count]
        mark.sigma_m = mark.up_sigma_m = MARK_SIGMA_M + beam_m
        mark.rise_m = _rise_m(cells, at)
        if mark.rise_m > LEAST_RISE_M + NOISE_SIGMAS * beam_m:
            _measure_head(mark, cut, level, cells, at, earlier)
            count += 1
        elif _is_groove(cells, at, LEAST_DEPTH_M + NOISE_SIGMAS * beam_m):
            mark.past_m = returns[PAST, cells[at].lowest]
            mark.left_m = left_and_up(returns, cells[at].lowest, level)[0]
            mark.up_m = (cells[at - 2].bottom_m + cells[at + 2].top_m) / 2
            mark.rise_m = -GROOVE_M
            mark.outside_m = -GROOVE_M / 2
            mark.returns = 1
            count += 1
    return marks[:count]


@fast_kernel
def _cells(returns: F32, level: Level, half_width_m: float, highest_m: float) -> tuple[Records, I32]:
    cells: Records = np.empty(int(2 * half_width_m / CELL_M) + 2 * BESIDE, CELL)
    for cell in cells:
        cell.top_m, cell.bottom_m, cell.crest, cell.latest = -np.inf, np.inf, 0.0, -1
    earlier = np.empty(returns.shape[1], np.int32)
    for i in range(returns.shape[1]):
        left, up = left_and_up(returns, i, level)
        if abs(left) < half_width_m and up < highest_m:
            cell = cells[np.uint64(np.int64(left / CELL_M + len(cells) / 2))]
            earlier[i], cell.latest = cell.latest, i
            cell.lowest = i if up < cell.bottom_m else cell.lowest
            cell.bottom_m = min(cell.bottom_m, up)
            cell.top_m = max(cell.top_m, up)
            cell.crest += up > -HEAD_DEPTH_M
    for cell in cells:
        cell.crest += min(cell.top_m, 0.0)
    return cells, earlier


@fast_kernel
def _rise_m(cells: Records, at: int) -> float:
    """How far a narrow ridge stands over the bed to both its sides; 0 if the cell holds none."""
    if not cells[at - 1].crest < cells[at].crest >= cells[at + 1].crest:
        return 0.0
    rise_m = RAIL_HEIGHT_M
    for side in (-1, 1):
        bed_m = np.inf
        for beside in range(at + 2 * side, at + (BESIDE + 1) * side, side):
            bed_m = min(bed_m, cells[beside].top_m) if cells[beside].latest >= 0 else bed_m
        if bed_m < np.inf:  # else the rays on that side have met the bed only in the next slice
            rise_m = min(rise_m, cells[at].top_m - bed_m)
    return rise_m


@fast_kernel
def _is_groove(cells: Records, at: int, least_m: float) -> bool:
    """A slot in a road that is level from side to side."""
    bottom_m = cells[at].bottom_m
    if not bottom_m < min(cells[at - 1].bottom_m, cells[at + 1].bottom_m):
        return False
    left_m = min(cells[at + 2].bottom_m, cells[at + 3].bottom_m)
    right_m = min(cells[at - 2].bottom_m, cells[at - 3].bottom_m)
    is_seen = min(cells[at - 2].latest, cells[at + 2].latest) >= 0
    return is_seen and min(left_m, right_m) - bottom_m > least_m and abs(left_m - right_m) < least_m


@fast_kernel
def _measure_head(mark: Record, cut: Slice, level: Level, cells: Records, at: int, earlier: I32) -> None:
    """Sideways by the face that looks towards the sensor, since a polished top sends little back."""
    top_m = cells[at].top_m
    right_m, left_m = np.inf, -np.inf
    past_m = up_m = count = 0.0
    for beside in range(at - 1, at + 2):
        i: int = cells[beside].latest
        while i >= 0:
            left, up = left_and_up(cut.returns, i, level)
            if top_m - up < HEAD_SHARE * mark.rise_m:
                right_m, left_m = min(right_m, left), max(left_m, left)
                past_m += cut.returns[PAST, i]
                up_m += up
                count += 1
            i = earlier[i]
    width_m = max(left_m - right_m, HEAD_WIDTH_M)
    mark.past_m = past_m / count
    mark.left_m = right_m + width_m / 2 if right_m > eye_left_m(cut.place) else left_m - width_m / 2
    mark.up_m = (top_m + up_m / count) / 2  # the highest has the most noise, and the others lie lower on the face
    # Weeds or a check rail make a head seem wider, and a single return may lie anywhere on it.
    blur_m = max(width_m - HEAD_WIDTH_M - 2 * BEAM_SIGMA_RAD * cut.range_m, 0.0) / np.sqrt(12)
    mark.sigma_m += blur_m + HEAD_WIDTH_M / 2 / count
    mark.up_sigma_m += blur_m + HEAD_DEPTH_M / np.sqrt(12) / count
    mark.outside_m = HEAD_WIDTH_M / 2
    mark.returns = count
