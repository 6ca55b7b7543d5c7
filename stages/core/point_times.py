"""The points' own times: which field holds them, in which unit, and whether they are times at all."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import F64
from .cloud import TIME_FIELDS

SAMPLE_POINTS, LEAST_POINTS = 1024, 16
SHORTEST_SCAN_S = 0.001  # units are a factor of 1000 apart, so only one of them puts a scan between this and 1 s
MOST_POINTS_A_SECOND = 2e7  # three times the densest sensor's
WILD_SHARE = 0.1  # of the values may be infinite or beyond any clock
NEIGHBOUR_SHARE = 0.5  # in noise, neighbours differ as much as any two points; in a scan, they differ far less


class TimeField(NamedTuple):
    name: str
    per_second: float  # 1 for seconds, up to 1e9 for nanoseconds

    def seconds(self, points: NDArray[Any]) -> F64:
        """From the field's own zero, which may be the cloud's stamp, the full hour or 1970."""
        return points[self.name].astype(float) / self.per_second


def time_field(points: NDArray[Any], shortest_s: float = SHORTEST_SCAN_S) -> TimeField | None:
    """None if the points have no times, all have the same, or hold noise. The scan took at least `shortest_s`."""
    name = time_field_name(points)
    if name is None or has_noisy_times(points):
        return None
    times, _ = _neighbours(points[name])
    if len(times) < LEAST_POINTS:
        return None
    span = float(np.ptp(np.quantile(times, [0.01, 0.99])))
    shortest_s = max(shortest_s, len(points) / MOST_POINTS_A_SECOND)
    per_second = next((unit for unit in (1e9, 1e6, 1e3) if span / unit > shortest_s), 1.0)
    return TimeField(name, per_second) if span else None


def time_field_name(points: NDArray[Any]) -> str | None:
    names = points.dtype.names or ()
    return next((name for name in names if name.lower() in TIME_FIELDS and points.dtype[name].kind in "iuf"), None)


def has_noisy_times(points: NDArray[Any]) -> bool:
    """Whether there is a field for times, and it holds something else, as when it was written at a wrong offset."""
    name = time_field_name(points)
    if name is None:
        return False
    times, following = _neighbours(points[name])
    if len(times) < LEAST_POINTS:
        return False
    sane = (np.abs(times) < 2.0**63) & (np.abs(following) < 2.0**63)
    if sane.mean() < 1 - WILD_SHARE:
        return True
    times, following = times[sane], following[sane]
    strangers = np.random.default_rng(0).permutation(times)
    return bool(np.median(np.abs(following - times)) > NEIGHBOUR_SHARE * np.median(np.abs(strangers - times)))


def _neighbours(column: NDArray[Any]) -> tuple[F64, F64]:
    """A sample of the times, and those of the next points. Drivers give a ray with no return the time 0 or NaN."""
    step = len(column) // SAMPLE_POINTS | 1
    with np.errstate(invalid="ignore"):
        pairs = np.array([column[:-1:step], column[1::step]], float)
    times, following = pairs[:, (np.abs(pairs) > 0).all(axis=0)]
    return times, following
