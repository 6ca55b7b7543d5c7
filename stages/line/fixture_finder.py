"""What stood inside the envelope while an empty ride went by."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..core.arrays import F32, F64
from ..core.axis import ABOVE, ACROSS, ALONG
from ..core.envelope import Envelope
from .fixtures import VOXEL_M
from .tables import Fixtures

NEAR_M = 0.02  # what comes this close to the envelope's sides or top is inside, on another day
WITHIN_M = 35.0  # from the sensor
JOINED_M = (0.6, 0.3, 0.3)  # voxels this close are one fixture
LEAST_FRAMES = 5  # a bird or a stray shows in fewer
STAYED_TO_M = 20.0  # what was gone when the train came this near, has left
FRAME, RANGE, AREA = 3, 4, 5  # of a sighting, after its place


class FixtureFinder:
    def __init__(self, envelope: Envelope) -> None:
        self._envelope, self._sightings = envelope, [np.zeros((0, 6))]

    def add(self, points: F32, area_m2: F64, first_m: int, sensor_m: float) -> None:
        along_m, left_m, up_m = points[[ALONG, ACROSS, ABOVE]].astype(float)
        inside = (
            (self._envelope.outside_m(left_m, up_m) < NEAR_M) & (up_m > self._envelope.bottom_m) & (along_m < WITHIN_M)
        )
        columns = (
            along_m + first_m,
            left_m,
            up_m,
            np.full(len(up_m), len(self._sightings)),
            along_m + first_m - sensor_m,
            area_m2,
        )
        self._sightings.append(np.column_stack([column[inside] for column in columns]))

    def finish(self, length_m: int) -> Fixtures:
        sightings = np.vstack(self._sightings)
        sightings = sightings[(sightings[:, ALONG] >= 0) & (sightings[:, ALONG] < length_m)]
        cells, voxel = np.unique(np.floor(sightings[:, :3] / VOXEL_M), axis=0, return_inverse=True)
        place_m, voxel = (cells + 0.5) * VOXEL_M, voxel.reshape(-1)
        pairs = KDTree(place_m / JOINED_M).query_pairs(1.0, np.inf, output_type="ndarray")
        count, number = connected_components(
            coo_array((np.ones(len(pairs)), pairs.T), (len(cells),) * 2), directed=False
        )
        area_m2, order = np.zeros(count), np.argsort(number[voxel], kind="stable")
        for k, own in enumerate(np.split(sightings[order], np.cumsum(np.bincount(number[voxel]))[:-1])[:count]):
            _, frame = np.unique(own[:, FRAME], return_inverse=True)
            if frame.max() + 1 >= LEAST_FRAMES and own[:, RANGE].min() < STAYED_TO_M:
                area_m2[k] = np.quantile(np.bincount(frame, own[:, AREA]), 0.9)
        metre = np.floor(place_m[:, ALONG]).astype(np.int64)
        place_m[:, ALONG] -= metre
        found = Fixtures(metre, place_m.astype(np.float32), number.astype(np.int64), area_m2[number].astype(np.float32))
        return found.where(found.area_m2 > 0)
