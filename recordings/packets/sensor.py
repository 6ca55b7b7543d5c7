"""What the stream needs to know of a spinning sensor."""

from typing import NamedTuple, Protocol

import numpy as np

from ...stages.core.arrays import F64, I64, U8, Mask
from ...stages.core.cloud import Cloud

POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<u2"), ("ring", "<u2")])


class Headers(NamedTuple):
    """Of each packet."""

    sound: Mask  # it is one of this sensor's
    turn: F64  # of its first firing, from 0 to 1, clockwise from the cloud's +y
    time_s: F64  # by the sensor's own clock
    sequence: I64 | None  # rises by one


class Window(NamedTuple):
    """The part of a turn that makes a sweep."""

    start: float
    span: float = 1.0


class Sensor(Protocol):
    name: str
    size: int  # of a packet
    spread_turn: float  # how far from its packet's `turn` a beam may point

    def headers(self, rows: U8) -> Headers: ...

    def decode(self, rows: U8, window: Window) -> Cloud:
        """One sweep's packets, in order. A ray whose packet was lost has no return."""
        ...
