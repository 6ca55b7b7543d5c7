"""A grid for clouds without rings: merged, thinned, tilted, or from a sensor that scans otherwise."""

import numpy as np

from ..core.arrays import F64
from ..core.scan_layout import HALF_SECTOR_RAD
from .rays import Rays

# From a 16-ring sensor to the home sensor, in steps of about a quarter.
ROW_CHOICES = (16, 20, 24, 32, 40, 48, 56, 64, 72, 80, 96, 112, 128, 160, 200, 256)
COLUMN_CHOICES = (60, 80, 100, 130, 170, 210, 250, 300, 340, 400, 480, 600)
MOST_CELLS = 128 * 600
FINEST_RAD = np.radians(0.05)  # finer than a beam is wide
NARROWEST_RAD = np.radians(3.0)
WINDOW_MARGIN = 1.08  # deskewing moves near returns outward
AHEAD_RAD = np.radians(4.0)  # to each side, and up and down: where a far person may stand
TILE_RAD = np.radians(2.0)
KEPT = 0.87  # the grid must tell apart this share of the returns that the finest grid does
LOWEST_RAD, HIGHEST_RAD = np.radians(-35.0), np.radians(25.0)  # steeper rays meet the track or the roof within metres
PROFILE_STEP_RAD = np.radians(0.02)  # a fifth of the finest rings' spacing
SMOOTHING_STEPS = 101  # 2°, so that the rows follow the sensor rather than single scan lines
LEAST_DENSITY = 0.25  # rows are at least this share as dense as at the peak, since sky now may be a wall later


def find_grid(rays: Rays) -> tuple[F64, int, float]:
    """The row elevations, column count and column step of the smallest grid that keeps nearly every return apart."""
    half_rad = min(max(float(np.abs(rays.azimuth).max()) * WINDOW_MARGIN, NARROWEST_RAD), HALF_SECTOR_RAD)
    rays = rays.pick(np.abs(rays.azimuth) < half_rad)
    top = min(max(rays.elevation.max(), LOWEST_RAD) + np.radians(0.5), HIGHEST_RAD)
    bottom = min(max(rays.elevation.min(), LOWEST_RAD), top - np.radians(4.0))
    rays = rays.pick((rays.elevation >= bottom) & (rays.elevation < top))
    depths = np.linspace(0.0, top - bottom, int((top - bottom) / PROFILE_STEP_RAD))
    rank = _rank(top - rays.elevation, depths)
    down, across = np.interp(top - rays.elevation, depths, rank), 0.5 - rays.azimuth / (2 * half_rad)

    def kept(rows: int, columns: int) -> int:
        taken = np.zeros((rows + 1) * columns, bool)
        taken[(down * rows).astype(np.int64) * columns + (across * columns).astype(np.int64)] = True
        return int(np.count_nonzero(taken))

    widths = [columns for columns in COLUMN_CHOICES if 2 * half_rad / columns >= FINEST_RAD]
    heights = [rows for rows in ROW_CHOICES if rows * widths[-1] <= MOST_CELLS]
    wanted = KEPT * kept(heights[-1], widths[-1])
    fitting = []
    for rows in heights:  # more rows never need more columns, so walk down the staircase
        while widths and kept(rows, widths[-1]) >= wanted:
            fitting.append((rows, widths.pop()))
    rows, columns = min(fitting, key=lambda shape: shape[0] * shape[1])
    return top - np.interp((np.arange(rows) + 0.5) / rows, rank, depths), columns, 2 * half_rad / columns


def returns_per_sr(rays: Rays) -> float:
    """How densely the returns lie straight ahead, where there is something to answer; 0 if nothing is."""
    edges = np.arange(-AHEAD_RAD, AHEAD_RAD + TILE_RAD / 2, TILE_RAD)
    counts = np.histogram2d(rays.elevation, rays.azimuth, (edges, edges))[0]
    return float(np.quantile(counts[counts > 0], 0.75)) / TILE_RAD**2 if counts.any() else 0.0


def _rank(depth: F64, depths: F64) -> F64:
    """The share of rows above each of `depths`, with rows as dense as the returns."""
    window = np.ones(SMOOTHING_STEPS)
    counts = np.histogram(depth, len(depths) - 1, (0.0, depths[-1]))[0]
    density = np.convolve(counts, window, "same") / np.convolve(np.ones(len(counts)), window, "same")
    rank = np.concatenate([[0.0], np.cumsum(np.maximum(density, LEAST_DENSITY * density.max() + 1e-9))])
    return rank / rank[-1]
