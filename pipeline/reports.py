"""Turn what the stages know into the result's plain, rounded numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..stages.core.axis import Axis, Plane
from ..stages.core.motion import UNKNOWN_MOTION, Motion
from ..stages.core.timing import timed
from ..stages.tracks.tracker import TrackedObject
from .result import AxisReport, MotionReport, PlaneReport, TrackReport

AXIS_STEP_M = 5
KNOWN_SPEED_MPS = 2.0  # sigma of an object's speed, beyond which it is reported as unknown
CLOSING_MPS = 0.3


@dataclass(frozen=True, slots=True)
class Scene:
    """What the stages found in one frame."""

    objects: list[TrackedObject]
    clear_m: float
    blind_for: str | None  # the reason why the frame gave no usable evidence
    plane: Plane | None = None
    axis: Axis | None = None
    motion: Motion = UNKNOWN_MOTION


@timed("decision")
def report(scene: Scene, last_axis: Axis | None) -> dict[str, Any]:
    """The fields of a `Result` that describe the scene."""
    motion = report_motion(scene.motion)
    return {
        "plane": report_plane(scene.plane) if scene.plane else PlaneReport(),
        "axis": report_axis(scene.axis) if scene.axis else AxisReport(),
        "motion": motion,
        "tracks": report_tracks(scene.objects, last_axis, motion.speed_mps),
    }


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


def report_tracks(tracks: list[TrackedObject], axis: Axis | None, own_mps: float | None) -> list[TrackReport]:
    """Nearest first. `axis` is the latest one known."""
    if axis is None:
        return []
    listed = sorted((tracked for tracked in tracks if tracked.listed), key=lambda tracked: tracked.distance_m)
    return [_report_track(tracked, axis, own_mps) for tracked in listed]


def _report_track(tracked: TrackedObject, axis: Axis, own_mps: float | None) -> TrackReport:
    seen, distance_m = tracked.seen, tracked.distance_m
    x, y, z = axis.point(distance_m, seen.offset_m, (seen.bottom_m + seen.top_m) / 2)
    rate_mps = tracked.along.rate if tracked.hits > 1 and tracked.along.rate_variance < KNOWN_SPEED_MPS**2 else None
    return TrackReport(
        id=tracked.id,
        intrudes=tracked.intrudes,
        distance_m=round(distance_m, 2),
        offset_m=round(seen.offset_m, 2),
        position=(round(x, 2), round(y, 2), round(z, 2)),
        size=(round(seen.length_m, 2), round(seen.left_m - seen.right_m, 2), round(seen.top_m - seen.bottom_m, 2)),
        speed_mps=None if rate_mps is None or own_mps is None else round(rate_mps + own_mps, 2),
        ttc_s=None if rate_mps is None or rate_mps > -CLOSING_MPS else round(distance_m / -rate_mps, 2),
        returns=0 if tracked.unseen_s else int(seen.returns),
    )


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(float(value), digits)
