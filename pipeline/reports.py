"""Turn what the stages know into the result's plain, rounded numbers."""

from typing import Any

import numpy as np

from ..stages.core.axis import Axis, Plane
from ..stages.core.cloud import SENSOR_DEGRADED, WINDOW_BLOCKED, Cloud
from ..stages.core.motion import Motion
from ..stages.core.timing import timed
from ..stages.decision import Decision
from ..stages.line.line import Line
from ..stages.line.locator import Location
from ..stages.scene import Scene
from ..stages.tracks.objects import TrackedObject
from ..stages.train.train import Train
from ..stages.visibility.visibility import Visibility
from .memory import Memory
from .result import AxisReport, LineReport, MotionReport, PlaneReport, TrackReport

AXIS_STEP_M = 5
RUNNING_MPS = 4.0  # a person does not close faster than this by their own legs
KNOWN_ACCELERATION_MPS2 = 0.5  # with a greater sigma, braking cannot be told from coasting
CLOSING_MPS = 0.3  # less may be the noise of a steady gap


@timed("decision")
def report(scene: Scene, memory: Memory, decision: Decision) -> dict[str, Any]:
    """The fields of a `Result` that describe the scene."""
    objects = memory.tracks.relevant
    listed = [t for t in objects if (t.listed if scene.axis else t.intrudes)]
    return {
        "plane": report_plane(scene.plane) if scene.plane else PlaneReport(),
        "axis": report_axis(scene.axis) if scene.axis else AxisReport(),
        "motion": report_motion(scene.train),
        "line": scene.location and _report_line(scene.location),
        "tracks": report_tracks(listed, memory.tracks.axes, scene.train.motion),
        "blind_for": decision.reason if decision.level == "blind" else scene.blind_for,
        "hint": scene.hint,
        "warnings": _warnings(scene, memory),
    }


def warnings_of(cloud: Cloud, visibility: Visibility, line: Line | None, range_is_cut: bool) -> tuple[str, ...]:
    """Those of a frame that shows the track."""
    applies = {
        "rays_missing": visibility.rays_missing,
        "poor_visibility": visibility.poor,
        "range_cut": range_is_cut,
        "fixtures_unapproved": line and line.has_unapproved_fixtures,
        "route_unknown": line and cloud.route and not line.has_route(cloud.route),
    }
    return *(warning for warning in applies if applies[warning]), *sensor_warnings(cloud)


def sensor_warnings(cloud: Cloud) -> tuple[str, ...]:
    return (cloud.sensor_state,) if cloud.sensor_state in (SENSOR_DEGRADED, WINDOW_BLOCKED) else ()


def _warnings(scene: Scene, memory: Memory) -> list[str]:
    motion = scene.train.motion
    closing_mps = max((t.closing_mps or 0.0 for t in memory.tracks.objects if t.intrudes and t.in_view), default=0.0)
    outrun = motion.source == "wheels" and closing_mps > abs(motion.speed_mps or 0.0) + RUNNING_MPS
    applies = {
        "no_time": not motion.timed,
        "odometer_wrong": motion.wheels_rejected or motion.sign_in_doubt or outrun,
        "mount_moved": memory.mount_warning_s > 0,
        "restored": memory.tracks.any_restored,
    }
    return [*(warning for warning in applies if applies[warning]), *scene.train.warnings, *scene.warnings]


def _report_line(location: Location) -> LineReport:
    return LineReport(location.route, round(location.chainage_m, 2), round(location.sigma_m, 2))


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


def report_motion(train: Train) -> MotionReport:
    motion = train.motion
    gradient = {"gradient_percent": round(train.gradient_percent, 2), "gradient_source": train.gradient_source}
    if motion.known_mps is None or not motion.timed:
        return MotionReport(**gradient)
    speed, sigma, yaw_rate = (_rounded(value, 3) for value in (motion.speed_mps, motion.sigma_mps, motion.yaw_rate_dps))
    is_known = motion.acceleration_sigma_mps2 < KNOWN_ACCELERATION_MPS2
    acceleration = _rounded(motion.acceleration_mps2 if is_known else None, 2)
    return MotionReport(speed, sigma, yaw_rate, motion.source, acceleration, **gradient)


def report_tracks(objects: list[TrackedObject], axes: dict[str, Axis], motion: Motion) -> list[TrackReport]:
    """Nearest first."""
    nearest_first = sorted(objects, key=lambda tracked: tracked.distance_m)
    return [_report_track(tracked, axes[tracked.corridor], motion) for tracked in nearest_first]


def _report_track(tracked: TrackedObject, axis: Axis, motion: Motion) -> TrackReport:
    seen = tracked.seen
    distance_m = tracked.distance_m
    x, y, z = axis.point(distance_m, seen.offset_m, (seen.bottom_m + seen.top_m) / 2)
    own_mps = motion.known_mps
    closing_mps = tracked.closing_mps if motion.timed else None
    return TrackReport(
        id=tracked.id,
        intrudes=tracked.intrudes,
        distance_m=round(distance_m, 2),
        offset_m=round(seen.offset_m, 2),
        position=(round(x, 2), round(y, 2), round(z, 2)),
        size=(round(seen.length_m, 2), round(seen.left_m - seen.right_m, 2), round(seen.top_m - seen.bottom_m, 2)),
        speed_mps=None if closing_mps is None or own_mps is None else round(own_mps - closing_mps, 2),
        ttc_s=None if closing_mps is None or closing_mps < CLOSING_MPS else round(distance_m / closing_mps, 2),
        returns=int(seen.returns) if tracked.in_view else 0,
        depth_m=round(seen.depth_m, 2),
        confidence=round(tracked.confidence, 3),
        sideways_mps=_rounded(tracked.sideways_mps if motion.timed else None, 2),
    )


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(float(value), digits)
