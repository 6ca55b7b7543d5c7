"""What the dense stages make of a frame. Each image is (rows, columns): row 0 on top, column 0 on the left."""

from dataclasses import dataclass

from .arrays import F32, U8, Mask


@dataclass(frozen=True, slots=True)
class RangeImage:
    """Every float is 0 where `valid` is false."""

    near: F32  # metres to the first echo
    far: F32  # metres to the second echo, else `near`
    intensity: F32  # of the near echo; 0 if the cloud has no such field
    valid: Mask
    xyz: F32  # (3, rows, columns): the near echo itself, from the sensor, x forward, y left, z up
    by_order: bool  # false if the frame had to be binned by angle


@dataclass(frozen=True, slots=True)
class TimedImage(RangeImage):
    """That of a scanner whose frame takes so long that the vehicle's travel smears it."""

    time_s: F32 | None  # when each ray was fired, from the middle of the frame; only if the scanner revisits places
    deskewed_mps: float  # the speed by which the returns were moved to that middle; 0 if they were not


@dataclass(frozen=True, slots=True)
class Lamina:
    """Centre minus surround on disparity, in 1/m."""

    disparity: F32
    on: F32  # the largest contrast of a ray that is nearer than its surround
    on_scale: U8  # the first scale that reaches it
    off: F32  # the largest contrast of a ray that is farther, as a positive number
    surround: F32  # of the middle scale
    hole: F32  # the share of rays nearby with no return


@dataclass(frozen=True, slots=True)
class View:
    """The arrays may be the backend's own buffers: they hold until its next `see`."""

    image: RangeImage
    lamina: Lamina
