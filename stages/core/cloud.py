"""One frame of points, as the sensor's driver laid it out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

MAX_POINTS = 2_000_000  # twice a Pandar128's full sweep with both echoes
MAX_BYTES = 64 * 2**20  # so many points of 32 bytes
TIME_FIELDS = ("timestamp", "time_stamp", "time", "t", "stamp", "gps_time", "timestamps")  # of a point


@dataclass(frozen=True, slots=True)
class Cloud:
    """`points` is a flat structured array, usually a view of the message's own bytes.

    It has the fields `x`, `y` and `z` in metres, and may have `intensity`, `ring` and any others, in any
    numeric type, alignment and byte order. Zeros, NaN and infinity mean no return.
    """

    points: NDArray[np.void]
    stamp: float | None = None  # seconds; None or 0 if the sensor sets none
    speed_mps: float | None = None  # from an odometer
    frame_id: str = ""
    height: int = 1  # rows of an organised cloud
    received_at: float | None = None  # seconds on any steady clock: when it arrived, or was logged
    yaw_rate_dps: float | None = None  # from a gyro or the steering, positive to the left

    def __post_init__(self) -> None:
        names = self.points.dtype.names or ()
        if not {"x", "y", "z"} <= set(names):
            raise InputError(
                f"the cloud has no x, y and z fields (it has: {', '.join(names) or 'none'}); "
                "set the sensor's driver to publish Cartesian coordinates"
            )

    def count_returns(self) -> int:
        """The points that are finite and not at the origin."""
        x, y, z = (np.ascontiguousarray(self.points[name]) for name in "xyz")
        return int(
            np.count_nonzero(np.isfinite(x) & np.isfinite(y) & np.isfinite(z) & ((x != 0) | (y != 0) | (z != 0)))
        )


def as_seconds(ticks: float) -> float:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970: only one of them gives a likely year."""
    return ticks / next(unit for unit in (10**9, 10**6, 10**3, 1) if ticks >= 10**8 * unit or unit == 1)
