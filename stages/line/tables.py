"""What a learned line consists of: plain tables, which `line_file` stores and `Line` answers questions from."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64, I32, I64, U8, Mask
from ..core.settings import EnvelopeSettings

VOXEL_M = (0.25, 0.05, 0.05)  # of a fixture: along, sideways and up


class Metres(NamedTuple):
    """What is known of each metre of track, in the track's own frame, so that nothing depends on the train."""

    turns: F32  # (n, 3) the frame's rotation up to the next metre: about ahead, left and up
    surroundings: U8  # (n, rows, bytes) a bit for each cell of the cross-section that holds a surface
    signature: F32  # (n, sectors) how near the surroundings come, in each direction; NaN where nothing showed
    parting: Mask  # from here the rails that show best are not the ones that were driven
    rides: I32
    gradient_percent: F32  # negative is downhill; NaN where no ride had a measured one


class Route(NamedTuple):
    name: str
    start_m: int  # the chainage of its first metre
    metres: I64  # indices into `Metres`


class Fixtures(NamedTuple):
    """Voxels of what stood inside the envelope, in the order of their metres."""

    metre: I64
    place_m: F32  # (n, 3) along from that metre's start, left and up
    number: I64  # of the fixture that it belongs to
    shown_m2: F32  # the area that this voxel showed to the sensor, in the mean frame
    inset_m: F32  # how far it lies from the rim of a face that stopped every ray; 0 if it is in no such face
    approved: Mask

    def where(self, kept: Mask | I64) -> "Fixtures":
        return Fixtures._make(column[kept] for column in self)

    def placed(self, starts_m: I64) -> F64:
        """(n, 3) along, left and up, given where each voxel's metre starts."""
        return self.place_m + np.outer(starts_m, (1.0, 0.0, 0.0))


@dataclass(frozen=True, eq=False)
class Tables:
    gauge_m: float | None  # None in a street
    metres: Metres
    routes: tuple[Route, ...]
    fixtures: Fixtures
    envelope: EnvelopeSettings | None = None  # in which the fixtures were found; version 1 did not store it
    next_fixture: int = 1  # numbers are never used twice
