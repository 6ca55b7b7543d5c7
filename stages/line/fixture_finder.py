"""What stood inside the envelope while an empty ride went by."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from ..core.arrays import F32, F64, I64
from ..core.axis import ABOVE, ACROSS, ALONG
from ..core.envelope import Envelope
from .shapes import by_number, insets_m
from .tables import VOXEL_M, Fixtures

NEAR_M = 0.02  # what comes this close to the envelope's sides or top is inside, on another day
WITHIN_M = 35.0  # from the sensor
# Voxels this many cells apart are one fixture. Rays sweep sideways over all of it as the train comes nearer, so an
# empty cell there is a gap. A level ring stays at its height, so one between two rings is none.
TOUCHING_CELLS = (1, 1, 3)
SCRAP_REACH_M = (0.6, 0.3, 0.3)  # voxels that showed too seldom to be a fixture belong to one that is this near
LEAST_FRAMES = 5  # a bird or a stray shows in fewer
STAYED_TO_M = 20.0  # what was gone when the train came this near, has left
FRAME, RANGE, AREA = 3, 4, 5  # the columns of a sighting, after its place
NO_FIXTURE = -1


class FixtureFinder:
    def __init__(self, envelope: Envelope) -> None:
        self._envelope = envelope
        self._sightings = [np.zeros((0, 6))]

    def add(self, points: F32, area_m2: F64, first_m: int, sensor_m: float) -> None:
        """One frame's returns, whose places count from the metre `first_m`, and the area that each stands for."""
        along_m, left_m, up_m = points[[ALONG, ACROSS, ABOVE]].astype(float)
        inside = self._envelope.outside_m(left_m, up_m) < NEAR_M
        inside &= (up_m > self._envelope.bottom_m) & (along_m < WITHIN_M)
        frame = np.full(len(up_m), len(self._sightings))
        columns = along_m + first_m, left_m, up_m, frame, along_m + first_m - sensor_m, area_m2
        self._sightings.append(np.column_stack([column[inside] for column in columns]))

    def finish(self, length_m: int) -> Fixtures:
        """None of them is approved."""
        sightings = np.vstack(self._sightings)
        sightings = sightings[(sightings[:, ALONG] >= 0) & (sightings[:, ALONG] < length_m)]
        cells, voxel = np.unique(np.floor(sightings[:, :3] / VOXEL_M), axis=0, return_inverse=True)
        voxel = voxel.reshape(-1)  # of each sighting
        centres_m = (cells + 0.5) * VOXEL_M
        number = _numbers(cells, sightings, voxel)
        metre = np.floor(centres_m[:, ALONG]).astype(np.int64)
        shown_m2 = _mean_areas_m2(sightings, voxel, number * length_m + metre)

        kept = number != NO_FIXTURE
        place_m = (centres_m - np.outer(metre, (1, 0, 0))).astype(np.float32)
        columns = metre[kept], place_m[kept], number[kept], shown_m2[kept]
        return Fixtures(*columns, insets_m(*columns), np.zeros(np.count_nonzero(kept), bool))


def _numbers(cells: F64, sightings: F64, voxel: I64) -> I64:
    """For each voxel, its fixture. A person beside a post is a fixture of their own, and is not approved with it."""
    pairs = KDTree(cells / TOUCHING_CELLS).query_pairs(1.001, np.inf, output_type="ndarray")
    count, part = connected_components(coo_array((np.ones(len(pairs)), pairs.T), (len(cells),) * 2), directed=False)
    is_scrap = np.zeros(count, bool)
    stayed = np.zeros(count, bool)
    for k, own in enumerate(by_number(part[voxel])):
        is_scrap[k] = len(np.unique(sightings[own, FRAME])) < LEAST_FRAMES
        stayed[k] = sightings[own, RANGE].min() < STAYED_TO_M
    number = np.where((stayed & ~is_scrap)[part], part, NO_FIXTURE).astype(np.int64)

    scaled = cells * VOXEL_M / SCRAP_REACH_M
    hosts, scraps = np.flatnonzero(number != NO_FIXTURE), np.flatnonzero(is_scrap[part])
    gaps, nearest = map(np.asarray, KDTree(scaled[hosts]).query(scaled[scraps], p=np.inf))
    number[scraps[gaps <= 1]] = number[hosts[nearest[gaps <= 1]]]
    return number


def _mean_areas_m2(sightings: F64, voxel: I64, piece: I64) -> F32:
    """For each voxel, over the frames in which its `piece`, which is one metre of one fixture, was in view."""
    frames = np.ones(len(sightings))
    for own in by_number(piece[voxel]):
        frames[own] = max(np.ptp(sightings[own, FRAME]) + 1, LEAST_FRAMES)
    return np.bincount(voxel, sightings[:, AREA] / frames, len(piece)).astype(np.float32)
