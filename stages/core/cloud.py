"""One frame of points, as the sensor's driver laid it out."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured
from numpy.typing import NDArray

from .errors import InputError

MAX_POINTS = 2_000_000  # twice a Pandar128's full sweep with both echoes
MAX_BYTES = 64 * 2**20  # so many points of 32 bytes
TIME_FIELDS = ("timestamp", "time_stamp", "time", "t", "stamp", "gps_time", "timestamps")  # of a point
SENSOR_FAULT, SENSOR_DEGRADED, WINDOW_BLOCKED = SENSOR_STATES = "sensor_fault", "sensor_degraded", "window_blocked"


Vector = tuple[float, float, float]
Matrix = tuple[Vector, Vector, Vector]


class SensorPose(NamedTuple):
    """Where a recording's transforms put the sensor."""

    position_m: Vector  # in the cloud
    sensor_to_cloud: Matrix
    cloud_to_vehicle: Matrix


@dataclass(frozen=True, slots=True)
class Cloud:
    """`points` is a structured array, usually a view of the message's own bytes, or rows of x, y, z and intensity.

    It has the fields `x`, `y` and `z` in metres, and may have `intensity`, `ring` and any others, in any
    numeric type, alignment and byte order. Zeros, NaN and infinity mean no return. An organised one is made flat.
    """

    points: NDArray[Any]
    stamp: float | None = None  # seconds; None or 0 if the sensor sets none
    speed_mps: float | None = None  # from an odometer
    frame_id: str = ""
    height: int = 1  # rows of an organised cloud
    received_at: float | None = None  # seconds on any steady clock: when it arrived, or was logged
    yaw_rate_dps: float | None = None  # from a gyro or the steering, positive to the left
    route: str | None = None  # the route that is set, by its name in the line file
    sensor_state: str | None = None  # what the sensor says of itself: one of SENSOR_STATES
    pose: SensorPose | None = None
    gradient_percent: float | None = None  # of the track under the train; negative is downhill
    deceleration_mps2: float | None = None  # what the brakes can give now, on level track
    imu_mps2: Vector | None = None  # an accelerometer's mean reading since the last frame, in the cloud's axes

    def __post_init__(self) -> None:
        points = _as_records(self.points)
        if points.ndim == 2:
            object.__setattr__(self, "height", max(len(points), 1))
        object.__setattr__(self, "points", points if points.ndim == 1 else points.reshape(-1))
        for name in ("stamp", "speed_mps", "received_at", "yaw_rate_dps", "gradient_percent", "deceleration_mps2"):
            if not isinstance(value := getattr(self, name), Real | None):
                raise InputError(f"the cloud's {name} must be a number or None, not {type(value).__name__}")
        if self.imu_mps2 is not None:
            object.__setattr__(self, "imu_mps2", _as_vector(self.imu_mps2))
        if not isinstance(self.frame_id, str) or not isinstance(self.route, str | None):
            raise InputError("the cloud's frame_id and route must be text")

    def count_returns(self) -> int:
        """The points that are finite and not at the origin."""
        x, y, z = (np.ascontiguousarray(self.points[name]) for name in "xyz")
        return int(
            np.count_nonzero(np.isfinite(x) & np.isfinite(y) & np.isfinite(z) & ((x != 0) | (y != 0) | (z != 0)))
        )


def _as_vector(values: Any) -> Vector:
    try:
        x, y, z = map(float, values)
    except (ValueError, TypeError) as error:
        raise InputError("the cloud's imu_mps2 must be three numbers or None") from error
    return x, y, z


def _as_records(points: Any) -> NDArray[np.void]:
    advice = "give rows of x, y, z and perhaps intensity, or a structured array with those fields"
    try:
        points = np.asarray(points)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"the points are not an array ({error}); {advice}") from error
    names = points.dtype.names
    if names is None and points.dtype.kind in "iuf" and points.ndim in (2, 3) and points.shape[-1] in (3, 4):
        return unstructured_to_structured(points, names=["x", "y", "z", "intensity"][: points.shape[-1]])
    if names is None or points.ndim not in (1, 2):
        raise InputError(f"the points are {points.dtype.name} in the shape {points.shape}; {advice}")
    if not {"x", "y", "z"} <= set(names):
        raise InputError(
            f"the cloud has no x, y and z fields (it has: {', '.join(names) or 'none'}); "
            "set the sensor's driver to publish Cartesian coordinates"
        )
    if any(points.dtype[name].kind not in "iufb" for name in "xyz"):
        raise InputError(f"x, y and z must each be one number; {advice}")
    return points


def as_seconds(ticks: float) -> float:
    """Seconds, milliseconds, microseconds or nanoseconds since 1970: only one of them gives a likely year."""
    return ticks / next(unit for unit in (10**9, 10**6, 10**3, 1) if ticks >= 10**8 * unit or unit == 1)
