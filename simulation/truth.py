"""What was really there in each frame. Positions are in the result's axes: x forward, y left, z up."""

from typing import Literal, Self

import numpy as np

from ..stages.core.arrays import F64
from ..stages.core.settings import EnvelopeSettings, Table

Vector = tuple[float, float, float]

AXIS_STEP_M = 5.0
AXIS_RANGES_M = (40, 80, 120, 160)  # at which the axis is judged
AXIS_LOST_M = 1.0  # with an axis that is so far off, the envelope lies mostly beside the track


class TrueObject(Table):
    id: int
    label: str
    scene: str
    distance_m: float  # along the track, to its near face
    offset_m: float
    position: Vector  # its centre
    size: Vector
    gap_m: float  # between it and the envelope; negative inside
    moving: bool
    returns: int  # rays that came back from it, inside the envelope
    rays: int  # those that met it there, whether or not they came back

    @property
    def intrudes(self) -> bool:
        return self.gap_m < 0


class Truth(Table):
    """Of a real drive with an object put in, only `objects` is known."""

    stamp: float | None
    objects: tuple[TrueObject, ...] = ()
    at_m: float | None = None  # along the line
    speed_mps: float | None = None
    height_m: float | None = None  # of the sensor, above the rail tops
    axis: tuple[Vector, ...] = ()  # the centre line at rail-top height, every 5 m from the sensor
    roll_deg: tuple[float, ...] = ()  # at each of those points; positive where the left rail is the higher one
    sight_m: float | None = None  # how far along the centre line the sensor can see
    in_tunnel: bool = False
    window: Literal["clean", "impaired", "covered"] = "clean"

    def mirror(self) -> Self:
        objects = tuple(
            thing.model_copy(update={"offset_m": -thing.offset_m, "position": _flipped(thing.position)})
            for thing in self.objects
        )
        axis = tuple(map(_flipped, self.axis))
        roll_deg = tuple(-roll for roll in self.roll_deg)
        return self.model_copy(update={"objects": objects, "axis": axis, "roll_deg": roll_deg})


def outside_m(envelope: EnvelopeSettings, left_m: F64, up_m: F64) -> F64:
    """How far points are beside, below or above the envelope; negative inside it."""
    left, right = (np.interp(up_m, envelope.height_m, side) for side in envelope.sides_m)
    beside = np.maximum(left_m - left, -left_m - right)
    return np.maximum(beside, np.maximum(envelope.height_m[0] - up_m, up_m - envelope.height_m[-1]))


def gap_m(envelope: EnvelopeSettings, offset_m: float, base_m: float, size_m: Vector) -> float:
    """The least `outside_m` of an upright object."""
    nearest_m = np.array(np.clip(0.0, offset_m - size_m[1] / 2, offset_m + size_m[1] / 2))
    return float(outside_m(envelope, nearest_m, np.linspace(base_m, base_m + size_m[2], 50)).min())


def _flipped(point: Vector) -> Vector:
    return point[0], -point[1], point[2]
