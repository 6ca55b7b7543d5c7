"""One sweep a frame: joining the pieces that some drivers publish, and noticing a file of many."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import median

import numpy as np

from ..stages.core.arrays import F64
from ..stages.core.cloud import Cloud
from ..stages.core.physics import LONGEST_SWEEP_S
from ..stages.core.point_times import TimeField, time_field
from .coordinates import sample_returns
from .messages import SIDE_FIELDS
from .pointcloud2 import check_size
from .source import Frame, losing

SECTORS = 72  # bins of azimuth
BANDS = 90  # bins of elevation
SHORTEST_SWEEP_S = 0.025  # no LiDAR gives its whole view at over 40 Hz
USUAL_SWEEP_S = 0.1
SHORTEST_PIECE_S = 1e-4  # one packet
LEAST_POINTS = 1000  # a smaller cloud cannot hold several sweeps


def come_in_pieces(clouds: list[Cloud]) -> bool:
    """Whether these messages of one sensor each look another way, or come too fast to be whole sweeps."""
    if len(clouds) < 3 or len({(cloud.frame_id, cloud.points.dtype) for cloud in clouds}) > 1:
        return False
    steps_s = [after.stamp - before.stamp for before, after in pairwise(clouds) if before.stamp and after.stamp]
    logged_s = (clouds[-1].received_at or 0.0) - (clouds[0].received_at or 0.0)
    too_fast = steps_s and 1e-4 < min(steps_s) <= max(steps_s) < SHORTEST_SWEEP_S > logged_s / len(steps_s)
    return bool(too_fast) or _look_apart(clouds)


def joined(frames: Iterable[Frame], probe: list[Cloud], losses: list[str]) -> Iterator[Frame]:
    """Join pieces into sweeps.

    A new sweep begins with the first piece whose directions are already covered. If all pieces look the same way, their
    times decide.
    """
    turns = _look_apart(probe)
    pieces = []
    seen = np.zeros(SECTORS)
    for frame in frames:
        with losing(losses, frame.name):
            cloud = frame.load()
            shares = _azimuth_shares(cloud)
            if pieces and _begins_a_sweep(cloud, pieces[0], _overlap(shares, seen) if turns else None):
                yield Frame(frame.name, pieces[0].stamp, partial(join, pieces))
                pieces = []
                seen = np.zeros(SECTORS)
            check_joined_size([*pieces, cloud])
            pieces = [*pieces, cloud]
            seen = seen + shares
    if pieces:
        yield Frame("the last sweep", pieces[0].stamp, partial(join, pieces))


def join(pieces: list[Cloud]) -> Cloud:
    """Make one cloud of the pieces. Point times that counted from their piece's stamp now count from the first."""
    first = pieces[0]
    points = np.concatenate([piece.points for piece in pieces])
    field = time_field(max(pieces, key=lambda piece: len(piece.points)).points, SHORTEST_PIECE_S)
    if field and all(_counts_from_its_stamp(piece, field) for piece in pieces):
        later_s = [(piece.stamp or 0.0) - (first.stamp or 0.0) for piece in pieces]
        shifts_s = np.repeat(later_s, [len(piece.points) for piece in pieces])
        points[field.name] = (field.seconds(points) + shifts_s) * field.per_second
    sides = {name: value for piece in pieces for name in SIDE_FIELDS if (value := getattr(piece, name)) is not None}
    if readings := [piece.imu_mps2 for piece in pieces if piece.imu_mps2]:
        sides["imu_mps2"] = np.mean(readings, axis=0)
    return replace(first, points=points, height=1, **sides)


def check_joined_size(pieces: list[Cloud]) -> None:
    check_size(sum(len(piece.points) for piece in pieces), sum(piece.points.nbytes for piece in pieces))


def many_sweeps_s(cloud: Cloud) -> float | None:
    """The time that the cloud spans if it holds many sweeps, else None.

    Times alone may be noise, so both halves of the cloud must also cover the same directions.
    """
    if len(cloud.points) < LEAST_POINTS or not (field := time_field(cloud.points, SHORTEST_SWEEP_S / 5)):
        return None
    halves = [replace(cloud, points=points) for points in np.array_split(cloud.points, 2)]
    earlier_s, later_s = (times[np.abs(times) > 0] for times in (field.seconds(half.points) for half in halves))
    if not len(earlier_s) or not len(later_s):
        return None
    start_s, earlier_end_s = np.quantile(earlier_s, [0.01, 0.6])
    later_start_s, end_s = np.quantile(later_s, [0.4, 0.99])
    if end_s - start_s <= LONGEST_SWEEP_S or earlier_end_s >= later_start_s:
        return None
    return float(end_s - start_s) if _overlap(*map(_direction_shares, halves)) > 0.5 else None


def _counts_from_its_stamp(piece: Cloud, field: TimeField) -> bool:
    return not len(piece.points) or bool(abs(np.median(field.seconds(piece.points))) < LONGEST_SWEEP_S)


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


def _direction_shares(cloud: Cloud) -> F64:
    x, y, z = sample_returns(cloud).T
    angles = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
    counts = np.histogram2d(*angles, (SECTORS, BANDS), [(-np.pi, np.pi), (-np.pi / 2, np.pi / 2)])[0]
    return counts.ravel() / max(len(x), 1)


def _overlap(shares: F64, seen: F64) -> float:
    return float(shares[seen > shares / 10].sum())
