"""One frame of points, as the sensor's driver laid it out."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

MAX_POINTS = 2_000_000  # twice a Pandar128's full sweep with both echoes
MAX_BYTES = 64 * 2**20  # so many points of 32 bytes


@dataclass(frozen=True, slots=True)
class Cloud:
    """`points` is a flat structured array, usually a view of the message's own bytes.

    It has the fields `x`, `y` and `z` in metres, and may have `intensity`, `ring` and any others, in any
    numeric type, alignment and byte order. Zeros, NaN and infinity mean no return.
    """

    points: NDArray[np.void]
    stamp: float | None = None  # seconds; None or 0 counts as 10 Hz
    speed_mps: float | None = None  # from an odometer
    frame_id: str = ""
    height: int = 1  # rows of an organised cloud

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
