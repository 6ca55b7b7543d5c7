"""Find a spinning or scanning sensor's rings, and the columns in which they fire."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import F64, I64, Mask
from ..core.scan_layout import HALF_SECTOR_RAD, MAX_ROWS
from .rays import STEEPEST_RAD, Rays, medians

MIN_RINGS = 4  # the fewest that a 3-D sensor has
MIN_ON_RINGS = 0.7  # of all returns; the rest may be points that something added to the cloud
# From angles computed by a driver's table to those blurred by rounding and parallax.
RING_WIDTHS_RAD = np.radians([0.001, 0.003, 0.01, 0.02, 0.06])
WEAK_SHARE = 0.1  # of the returns of a full ring
SAME_FIRING_RAD = float(np.radians(0.02))  # two echoes of one pulse; no sensor has columns this fine
MAX_COLUMNS = 1200  # 0.05°: finer than the beam is wide
MAX_STEP_RAD = float(np.radians(3.0))  # a person at 10 m would fall between coarser columns
PATTERN_RETURNS = 16  # this many never fall on every second column by chance


class Rings(NamedTuple):
    elevation: F64  # falling
    row: I64  # of each ray; -1 if it lies on no ring


class Columns(NamedTuple):
    step: float
    offset: F64  # (rows,)
    fires: Mask  # (rows, columns)


def find_rings(rays: Rays) -> Rings | None:
    return _numbered_rings(rays) or _peaks(rays.elevation)


def _numbered_rings(rays: Rays) -> Rings | None:
    """Believe the driver's numbers if each stays at one elevation: a tilted cloud's do not, nor a mirror scanner's."""
    if rays.ring.min() < 0:
        return None
    elevation = medians(rays.ring, rays.elevation, MAX_ROWS)
    numbers = np.argsort(-elevation)[: np.count_nonzero(np.isfinite(elevation))]
    if len(numbers) < 2 * MIN_RINGS:
        return None
    row_of = np.zeros(MAX_ROWS, np.int64)
    row_of[numbers] = np.arange(len(numbers))
    row, elevation = row_of[rays.ring], elevation[numbers]
    stray = np.abs(rays.elevation - elevation[row]) / -np.gradient(elevation).clip(max=-1e-6)[row]
    if np.mean(stray < 0.5) < MIN_ON_RINGS:
        return None
    return Rings(elevation, np.where(stray < 3, row, -1))


def _peaks(elevation: F64) -> Rings | None:
    """Rings as sharp, lone peaks in the histogram of elevations, at the width that explains most returns."""
    best, best_share = None, MIN_ON_RINGS
    for width in RING_WIDTHS_RAD:
        bins = ((STEEPEST_RAD - elevation) / width).astype(np.int64)
        bins -= bins.min() - 8
        counts = np.bincount(bins, minlength=bins.max() + 8)
        peak, around = (np.convolve(counts, np.ones(size), "same") for size in (3, 11))
        on_peak = (peak >= 3) & (peak >= 0.8 * around)
        share = counts[on_peak].sum() / len(bins)
        starts = on_peak & ~np.roll(on_peak, 1)
        if share > best_share and MIN_RINGS <= starts.sum() <= MAX_ROWS:
            flanked = on_peak | np.roll(on_peak, -1)
            best = np.where(flanked | np.roll(on_peak, 1), np.cumsum(np.roll(starts, -1)) - 1, -1)[bins]
            best_share = share + 0.02  # a wider peak must explain clearly more
    if best is None:
        return None
    return _without_stray_peaks(Rings(medians(best[best >= 0], elevation[best >= 0], best.max() + 1), best))


def _without_stray_peaks(rings: Rings) -> Rings | None:
    """Drop weak peaks that crowd in between rings: they are rows of points that something added."""
    counts = np.bincount(rings.row[rings.row >= 0])
    strong = rings.elevation[counts >= WEAK_SHARE * np.quantile(counts, 0.9)]
    if len(strong) < MIN_RINGS:
        return None
    apart = np.abs(rings.elevation[:, None] - strong).min(axis=1)
    real = (apart == 0) | (apart > 0.7 * np.quantile(-np.diff(strong), 0.1))
    return Rings(rings.elevation[real], np.append(np.where(real, np.cumsum(real) - 1, -1), -1)[rings.row])


def find_columns(rings: Rings, azimuth: F64) -> Columns | None:
    row, azimuth, rows = rings.row[rings.row >= 0], azimuth[rings.row >= 0], len(rings.elevation)
    step = _column_step(row, azimuth)
    if step is None:
        return None
    step *= int(np.ceil(2 * HALF_SECTOR_RAD / step / (MAX_COLUMNS + 0.5)))
    columns = round(2 * HALF_SECTOR_RAD / step)
    place = (columns - 1) / 2 - azimuth / step
    phase = (2 * np.pi * (place % 1)).astype(np.float32)
    lag = np.arctan2(np.bincount(row, np.sin(phase), rows), np.bincount(row, np.cos(phase), rows)) / (2 * np.pi)
    column = np.rint(place - lag[row]).astype(np.int64)
    return Columns(step, -lag * step, _firing_pattern(row, column, rows, columns))


def _column_step(row: I64, azimuth: F64) -> float | None:
    """The smallest common gap within a ring. Lost returns and coarse rings only add multiples of it."""
    gaps = np.diff(np.sort(row * 8.0 + azimuth))
    gaps = gaps[(gaps > SAME_FIRING_RAD) & (gaps < 4 * MAX_STEP_RAD)]
    if len(gaps) < 100:
        return None
    small = np.quantile(gaps, 0.1, method="lower")
    step = np.mean(gaps[(gaps > 0.6 * small) & (gaps < 1.5 * small)])
    for longest in (2, 8):  # summed along a ring, the jitter of single gaps cancels
        steps = np.rint(gaps / step)
        step = gaps[steps <= longest].sum() / steps[steps <= longest].sum()
    return float(step) if step <= MAX_STEP_RAD else None


def _firing_pattern(row: I64, column: I64, rows: int, columns: int) -> Mask:
    """Only a regular pattern counts: every second, third or fourth column. Mere absence is sky or dirt."""
    counts = np.bincount(row, minlength=rows)
    period, first = np.ones(rows, np.int64), np.zeros(rows, np.int64)
    tallies = {n: np.bincount(row * n + column % n, minlength=rows * n).reshape(rows, n) for n in (2, 3, 4)}
    for n, tally in tallies.items():
        period[tally.max(axis=1) >= 0.97 * counts] = n
    known = np.flatnonzero(counts >= 2 * PATTERN_RETURNS)  # each may have two echoes
    if len(known) == 0:
        return np.ones((rows, columns), bool)
    period = period[known[np.abs(np.arange(rows)[:, None] - known).argmin(axis=1)]]
    for n, tally in tallies.items():
        period[(period == n) & ((tally.max(axis=1) < 0.97 * counts) | (counts == 0))] = 1
        first[period == n] = tally.argmax(axis=1)[period == n]
    return np.arange(columns) % period[:, None] == first[:, None]
