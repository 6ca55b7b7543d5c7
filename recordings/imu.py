"""The accelerometer of a `sensor_msgs/Imu`."""

from typing import NamedTuple

import numpy as np

from ..stages.core.arrays import F64
from ..stages.core.cloud import Vector
from .cdr import Buffer, MessageReader

IMU_TYPE = "sensor_msgs/msg/Imu"
NOT_MEASURED = -1.0  # as the first of a quantity's covariances


class ImuReading(NamedTuple):
    frame_id: str
    acceleration_mps2: F64 | None  # None if the device does not measure it


def read_imu(message: Buffer, encoding: str) -> ImuReading:
    reader = MessageReader(message, encoding, IMU_TYPE)
    reader.stamp()
    frame_id = reader.text()
    for size in (4, 3):  # the orientation and the rate of turn, each with its covariances
        reader.floats(size)
        reader.numbers("d", 9)
    acceleration_mps2 = np.array(reader.floats(3))
    is_measured = reader.number("d") != NOT_MEASURED and np.isfinite(acceleration_mps2).all()
    return ImuReading(frame_id, acceleration_mps2 if is_measured else None)


class MeanAcceleration:
    """Sums up the readings between two frames."""

    def __init__(self) -> None:
        self._sum_mps2 = np.zeros(3)
        self._count = 0

    def add(self, reading: ImuReading) -> None:
        if reading.acceleration_mps2 is not None:
            with np.errstate(over="ignore"):  # the pipeline judges what is absurd
                self._sum_mps2 += reading.acceleration_mps2
            self._count += 1

    def take(self, to_cloud: F64) -> Vector | None:
        """The mean since the last call, turned into the cloud's axes. None if there was no reading."""
        if not self._count:
            return None
        with np.errstate(invalid="ignore"):
            x, y, z = (to_cloud @ (self._sum_mps2 / self._count)).tolist()
        self._sum_mps2 = np.zeros(3)
        self._count = 0
        return x, y, z
