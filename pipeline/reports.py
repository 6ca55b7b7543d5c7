"""Turn what the stages know into the result's plain, rounded numbers."""

import numpy as np

from ..stages.axis import Axis, Plane
from ..stages.motion import Motion
from ..stages.tracks import Track
from .result import AxisReport, MotionReport, PlaneReport, TrackReport

AXIS_STEP_M = 5
KNOWN_SPEED_MPS = 2.0  # sigma of a track's speed, beyond which it is reported as unknown
CLOSING_MPS = 0.3


def report_plane(plane: Plane) -> PlaneReport:
    return PlaneReport(*(_rounded(value, 3) for value in (plane.height_m, plane.pitch_deg, plane.roll_deg)))


def report_axis(axis: Axis) -> AxisReport:
    every = slice(0, int(axis.trusted_m + axis.likely_m) + 1, AXIS_STEP_M)
    return AxisReport(
        axis.source,
        [(x, y, z) for x, y, z in axis.points[every].round(3).tolist()],
        np.hypot(axis.sigma_y_m[every], axis.sigma_z_m[every]).round(3).tolist(),
        np.degrees(axis.roll_rad[every]).round(2).tolist(),
    )


def report_motion(motion: Motion) -> MotionReport:
    return MotionReport(*(_rounded(value, 3) for value in (motion.speed_mps, motion.sigma_mps, motion.yaw_rate_dps)))


def report_tracks(tracks: list[Track], axis: Axis | None, own_mps: float | None) -> list[TrackReport]:
    """Nearest first. `axis` is the latest one known."""
    if axis is None:
        return []
    listed = sorted((track for track in tracks if track.listed), key=lambda track: track.distance_m)
    return [_report_track(track, axis, own_mps) for track in listed]


def _report_track(track: Track, axis: Axis, own_mps: float | None) -> TrackReport:
    seen, distance_m = track.seen, track.distance_m
    x, y, z = axis.point(distance_m, seen.offset_m, (seen.bottom_m + seen.top_m) / 2)
    rate_mps = track.along.rate if track.hits > 1 and track.along.rate_variance < KNOWN_SPEED_MPS**2 else None
    return TrackReport(
        id=track.id,
        intrudes=track.intrudes,
        distance_m=round(distance_m, 2),
        offset_m=round(seen.offset_m, 2),
        position=(round(x, 2), round(y, 2), round(z, 2)),
        size=(round(seen.length_m, 2), round(seen.left_m - seen.right_m, 2), round(seen.top_m - seen.bottom_m, 2)),
        speed_mps=None if rate_mps is None or own_mps is None else round(rate_mps + own_mps, 2),
        ttc_s=None if rate_mps is None or rate_mps > -CLOSING_MPS else round(distance_m / -rate_mps, 2),
        returns=0 if track.unseen_s else int(seen.returns),
    )


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(float(value), digits)
