"""Scanners without rings: where each beam of a frame points, and when it is fired. No pattern is any maker's own."""

from collections.abc import Callable

import numpy as np

from ..stages.core.arrays import F64
from .car import RATE_HZ

# From the time of a frame's middle to each beam's azimuth and elevation in degrees, in the order of firing.
Pattern = Callable[[float], tuple[F64, F64]]

PRISMS_HZ = 103.7, -66.1  # in no simple ratio, so that the rosette never repeats


def rosette(half_view_deg: float, beams: int = 24_000, lasers: int = 6) -> Pattern:
    """Two turning prisms steer a column of lasers through petals that all cross the middle."""

    def pattern(time_s: float) -> tuple[F64, F64]:
        pulse, laser = np.divmod(np.arange(beams), lasers)
        fired_s = time_s + (pulse * lasers / beams - 0.5) / RATE_HZ
        place = np.exp(2j * np.pi * np.outer(fired_s, PRISMS_HZ)).mean(axis=1) * half_view_deg
        return place.real, place.imag + (laser - (lasers - 1) / 2) * half_view_deg / 65

    return pattern


def polygon(time_s: float) -> tuple[F64, F64]:
    """Bowed lines from the top down, which crowd around the horizon and drift a little from frame to frame."""
    lines_deg = np.r_[np.arange(12, 2, -0.25), np.arange(2, -3, -0.1), np.arange(-3, -13, -0.25)]
    line_deg, left_deg = np.meshgrid(lines_deg, np.arange(-45, 45, 0.12), indexing="ij")
    drift_deg = 0.05 * np.sin(43 * time_s)
    return (left_deg + drift_deg).ravel(), (line_deg + drift_deg + (left_deg / 45) ** 2).ravel()


def mirror(_time_s: float) -> tuple[F64, F64]:
    """Three lasers on one mirror draw tilted patches side by side, the same in every frame."""
    up_deg, across_deg, patch = np.meshgrid(
        np.arange(12, -12, -0.2), np.arange(-13, 13, 0.2), [-1, 0, 1], indexing="ij"
    )
    left_deg = 25 * patch + across_deg + 0.04 * patch * up_deg
    return left_deg.ravel(), (up_deg - (0.04 * patch + 0.008) * across_deg).ravel()
