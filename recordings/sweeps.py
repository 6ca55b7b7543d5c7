"""One sweep a frame: joining the pieces that some drivers publish, and noticing a file of many."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import median

import numpy as np

from ..stages.core.arrays import F64
from ..stages.core.cloud import TIME_FIELDS, Cloud
from ..stages.core.physics import LONGEST_SWEEP_S
from .coordinates import sample_returns
from .pointcloud2 import check_size
from .source import Frame, losing

SECTORS = 72
SHORTEST_SWEEP_S, USUAL_SWEEP_S = 0.025, 0.1  # no LiDAR gives its whole view at over 40 Hz
MOST_POINTS_A_SECOND = 2e7  # three times the densest sensor's


def come_in_pieces(clouds: list[Cloud]) -> bool:
    """Whether these messages of one sensor each look another way, or come too fast to be whole sweeps."""
    if len(clouds) < 3 or len({(cloud.frame_id, cloud.points.dtype) for cloud in clouds}) > 1:
        return False
    steps_s = [after.stamp - before.stamp for before, after in pairwise(clouds) if before.stamp and after.stamp]
    logged_s = (clouds[-1].received_at or 0.0) - (clouds[0].received_at or 0.0)
    too_fast = steps_s and 1e-4 < min(steps_s) <= max(steps_s) < SHORTEST_SWEEP_S > logged_s / len(steps_s)
    return bool(too_fast) or _look_apart(clouds)


def joined(frames: Iterable[Frame], probe: list[Cloud], losses: list[str]) -> Iterator[Frame]:
    """A sweep ends before the piece that looks where it has looked. Pieces that all look one way are joined by time."""
    turns, pieces, seen = _look_apart(probe), [], np.zeros(SECTORS)
    for frame in frames:
        with losing(losses, frame.name):
            cloud = frame.load()
            shares = _azimuth_shares(cloud)
            if pieces and _begins_a_sweep(cloud, pieces[0], _overlap(shares, seen) if turns else None):
                yield Frame(frame.name, pieces[0].stamp, partial(_join, pieces))
                pieces, seen = [], np.zeros(SECTORS)
            check_size(sum(len(p.points) for p in [*pieces, cloud]), sum(p.points.nbytes for p in [*pieces, cloud]))
            pieces, seen = [*pieces, cloud], seen + shares
    if pieces:
        yield Frame("the last sweep", pieces[0].stamp, partial(_join, pieces))


def duration_s(cloud: Cloud) -> float | None:
    """The least time that the points' own times can span, whatever their unit."""
    names = [name for name in cloud.points.dtype.names or () if name.lower() in TIME_FIELDS]
    times = cloud.points[names[0]].astype(float).ravel() if names else np.zeros(0)
    if len(times := times[(times > 0) & (times < 2**64)]) < 1000:
        return None
    span = float(np.ptp(np.quantile(times, [0.01, 0.99])))
    least_s = max(len(times) / MOST_POINTS_A_SECOND, SHORTEST_SWEEP_S / 5)
    return next((span / unit for unit in (1e9, 1e6, 1e3, 1.0) if span / unit > least_s), None)


def _look_apart(clouds: list[Cloud]) -> bool:
    shares = [share for share in map(_azimuth_shares, clouds) if share.any()]
    return len(shares) > 2 and median(_overlap(*pair) for pair in pairwise(shares)) < 0.25


def _begins_a_sweep(cloud: Cloud, first: Cloud, overlap: float | None) -> bool:
    elapsed_s = abs((cloud.stamp or 0.0) - (first.stamp or 0.0))
    if (cloud.frame_id, cloud.points.dtype) != (first.frame_id, first.points.dtype):
        return True
    return elapsed_s > 0.95 * USUAL_SWEEP_S if overlap is None else overlap > 0.5 or elapsed_s > LONGEST_SWEEP_S


def _azimuth_shares(cloud: Cloud) -> F64:
    xyz = sample_returns(cloud)
    return np.histogram(np.arctan2(xyz[:, 1], xyz[:, 0]), SECTORS, (-np.pi, np.pi))[0] / max(len(xyz), 1)


def _overlap(shares: F64, seen: F64) -> float:
    return float(shares[seen > shares / 10].sum())


def _join(pieces: list[Cloud]) -> Cloud:
    speed_mps = next((piece.speed_mps for piece in reversed(pieces) if piece.speed_mps is not None), None)
    return replace(pieces[0], points=np.concatenate([piece.points for piece in pieces]), height=1, speed_mps=speed_mps)
