"""Landmarks: what juts out of a signature, such as a cabinet or a mast. They tell tunnels of one shape apart.

Each counts by how rare its like is nearby. So ribs, and the flicker of sparse rings, count for nothing.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from ..core.arrays import F32, I64
from .signature import FARTHEST_M, FROM_M, TO_M

DEPTHS_M = 0.06 * 2 ** np.arange(4)  # the least depth of sizes 1 to 4. Less is the range's noise, and size 0
NOT_SEEN = -1
# The wall is this quantile of the distances around: landmarks are nearer, and sparse rings often see farther.
WALL_QUANTILE = 0.15
LEAST_METRES = 12  # a wall is known only if so many of the metres around show it
NEARBY_M = 100  # a landmark is rare or common within so long a stretch
UNEXPLAINED = 0.35  # of the sightings: the rings miss a landmark, or something has been put there since
# The chance of seeing each size (rows) where each was learned (columns); and where nothing is known.
SEEN_AS = np.array(
    [
        [1.0, 0.11, 0.1, 0.1, 0.11],
        [0.0, 0.78, 0.1, 0.0, 0.0],
        [0.0, 0.11, 0.7, 0.1, 0.0],
        [0.0, 0.0, 0.1, 0.7, 0.11],
        [0.0, 0.0, 0.0, 0.1, 0.78],
    ],
    np.float32,
)
ANYWHERE = np.array([0.955, 0.024, 0.012, 0.006, 0.003], np.float32)[:, None, None]
ANYWHERE_SHARE = 1 / 6  # no size is impossible, though it was not seen nearby


def sizes_in_view(seen: F32) -> I64:
    """`seen` is a signature by the metres ahead, up to TO_M."""
    return _sizes(seen, seen[FROM_M:].T)


def landmark_odds(signature: F32) -> F32:
    """(size, sector, metre): the log-odds of seeing that size at this metre, against at any other nearby."""
    known = np.where(np.isnan(signature), np.inf, signature).T
    half = (TO_M - FROM_M) // 2
    around = sliding_window_view(np.pad(known, ((0, 0), (half, half)), constant_values=np.inf), 2 * half + 1, axis=1)
    sizes = np.array(list(map(_sizes, known, around)))
    here = np.where(sizes == NOT_SEEN, ANYWHERE, SEEN_AS[:, sizes])
    here = (here + np.roll(here, -1, axis=2)) / 2  # a metre of the train's own count straddles two of the line's
    nearby = (1 - ANYWHERE_SHARE) * uniform_filter1d(here, NEARBY_M) + ANYWHERE_SHARE * ANYWHERE
    return np.ascontiguousarray(np.log(UNEXPLAINED + (1 - UNEXPLAINED) * here / nearby) * (sizes != NOT_SEEN))


def _sizes(nearest_m: F32, around_m: F32) -> I64:
    """Each row of `around_m` holds the metres that give one wall."""
    shown = np.count_nonzero(around_m < np.inf, axis=1)
    wall_m = np.sort(around_m)[np.arange(len(shown)), (WALL_QUANTILE * shown).astype(int)]
    sizes = np.searchsorted(DEPTHS_M, wall_m - np.minimum(nearest_m, FARTHEST_M))
    return np.where((nearest_m < np.inf) & (shown >= LEAST_METRES), sizes, NOT_SEEN)
