"""What the stream needs to know of a spinning sensor."""

from typing import NamedTuple, Protocol

import numpy as np

from ...stages.core.arrays import F64, I64, U8, Mask
from ...stages.core.cloud import Cloud

# `time` is in seconds after the cloud's stamp.
POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<u2"), ("ring", "<u2"), ("time", "<f4")])
POINT_WORDS = POINT.itemsize // 4
ON_THE_WINDOW_M = 0.1  # a beam that is stopped up close is given as an echo from here, so what lies beyond is unknown
BLOCKED_SHARE = 0.01  # of a sweep's rays, to call the window blocked; fewer may be a drop of rain
STANDARD_GRAVITY_MPS2 = 9.80665  # the unit `g`, in which accelerometers count


class Headers(NamedTuple):
    """What the packets say of themselves, with one entry for each packet."""

    sound: Mask  # it is one of this sensor's, and is undamaged
    turn: F64  # of its first firing, from 0 to 1, clockwise from the cloud's +y
    time_s: F64  # by the sensor's own clock
    sequence: I64 | None  # rises by one

    def only(self, which: I64) -> "Headers":
        sequence = None if self.sequence is None else self.sequence[which]
        return Headers(self.sound[which], self.turn[which], self.time_s[which], sequence)


class Window(NamedTuple):
    """The part of a turn that makes a sweep."""

    start: float
    span: float = 1.0


class Sweep(NamedTuple):
    rows: U8  # its packets, in order
    window: Window
    turn_s: float  # how long a turn takes. Points are timed by it and their azimuth, since a clock may be set meanwhile


class Sensor(Protocol):
    name: str
    size: int  # of a packet
    spread_turn: float  # how far from its packet's `turn` a beam may point
    imu_size: int | None  # of the packets that hold its accelerometer's readings; None if it sends none
    imu_port: int | None  # where those go, if they are packets of their own

    @property
    def doubt(self) -> str | None:
        """What could not be checked of its packets so far."""
        ...

    def headers(self, rows: U8) -> Headers: ...

    def accelerations_mps2(self, rows: U8) -> F64:
        """(readings, 3) in the cloud's axes, from packets of `imu_size`."""
        ...

    def decode(self, sweep: Sweep) -> Cloud:
        """The sweep's points. A ray whose packet was lost has no return."""
        ...
