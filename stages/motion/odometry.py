"""The vehicle's own speed and rate of turn, from one frame to the next."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64
from ..core.axis import AHEAD, LEFT, Axis
from ..core.images import RangeImage, TimedImage
from ..core.motion import UNKNOWN_MOTION, Motion
from ..core.physics import LONGEST_GAP_S
from ..core.scan_layout import ScanLayout
from ..core.settings import TrackSettings
from ..core.sightlines import sightlines_of
from ..core.timing import timed
from .costs import Scan, costs_of_speeds
from .edges import Edges, course_of, find_edges
from .face_returns import Picture
from .faces import find_faces
from .hypotheses import SpeedHypotheses
from .landmarks import Landmarks
from .pose import Grid, find_surfaces, on_grid, pose_on_arc, pose_on_axis, register
from .speed_filter import SpeedFilter
from .steering import Steering
from .wheels import WheelOdometry
from .zones import RAIL_BANDS, ROAD_BANDS

SAME_PERIOD = 0.1  # a share; the usual periods differ by a factor of two
SAME_SPEED_MPS = 1.5
LONGEST_FOLLOWED_S = 0.35  # a hard brake in a longer gap would match each sleeper with its neighbour
CHECK_EVERY_S = 0.25  # while landmarks are found, their speed is held against all others this often
FAST_MPS = 30.0  # by which a scanner's picture may be smeared, until it is deskewed
KNOWN_HEADING_RAD = 0.01  # until the sensor's yaw is learned this well, the road's edges give the heading
YAW_SMOOTHING_S = 0.15  # a frame or two: steering changes more slowly
FASTEST_TURN_DPS = 90.0  # a greater reading is a fault
MOST_EDGE_SAMPLES = 300
CHORD_M = 20  # over which the track's curvature is taken
NO_TIMES = np.zeros((0, 0), np.float32)


class _Road(NamedTuple):
    """What gives the turn where there are no rails."""

    grid: Grid
    surfaces: F64
    edges: Edges


class _Frame(NamedTuple):
    scan: Scan
    axis_frames: F64
    curvature: float  # of the track, or of the road's edges
    road: _Road | None


class LidarOdometry:
    def __init__(self, settings: TrackSettings, motion: Motion = UNKNOWN_MOTION) -> None:
        """`motion` is the last one known. It is carried on until two frames give a new one."""
        self._rails = settings.rails
        self._before: _Frame | None = None
        self._wheels = WheelOdometry()
        self._steering = Steering()
        self._motion = motion
        self._assumed_dt_s: float | None = None  # the last time step, if no clock gave it
        self._restart()

    @timed("motion")
    def update(
        self,
        image: RangeImage,
        layout: ScanLayout,
        axis: Axis,
        track_points: F32,
        dt_s: float,
        odometer_mps: float | None,
        is_timed: bool = True,
        gyro_dps: float | None = None,
    ) -> Motion:
        """`dt_s` is the time since the last call; if not `is_timed`, it is only assumed."""
        now = _prepare(image, layout, axis, track_points, on_rails=self._rails and axis.source != "path")
        before, self._before = self._before, now
        if self._assumed_dt_s is not None and not math.isclose(dt_s, self._assumed_dt_s, rel_tol=SAME_PERIOD):
            self._restart()  # the speeds so far were in other seconds
            self._motion = UNKNOWN_MOTION
        self._assumed_dt_s = None if is_timed else dt_s
        if dt_s > LONGEST_GAP_S:
            self._restart()
        gyro = math.radians(gyro_dps) if gyro_dps is not None and abs(gyro_dps) < FASTEST_TURN_DPS else None
        self._yaw_rate = self._yaw_rate if gyro is None else gyro
        found = False
        if before and 0 < dt_s <= LONGEST_GAP_S:
            found = self._measure(before, now, dt_s, self._wheels.hint(odometer_mps) if is_timed else None)
        self._yaw_rate = self._yaw_rate if gyro is None else gyro
        self._motion = self._with_wheels(now, odometer_mps, dt_s, is_timed, found) or self._motion.carried(dt_s)
        if now.road:
            self._motion = self._steering.steer(self._motion, now.road.edges)
        return self._motion

    def _restart(self) -> None:
        self._hypotheses = SpeedHypotheses(self._rails)
        self._speed = SpeedFilter(self._rails)
        self._landmarks = Landmarks(self._speed)
        self._yaw_rate: float | None = None  # rad/s
        self._unchecked_s = math.inf

    def _measure(self, before: _Frame, now: _Frame, dt_s: float, wheels_mps: float | None) -> bool:
        """Whether any landmark was found again."""
        if dt_s > LONGEST_FOLLOWED_S:
            self._speed.forget()
        speed_mps = self._speed.expected_mps(dt_s)
        if abs(now.scan.deskewed_mps - before.scan.deskewed_mps) > SAME_SPEED_MPS:
            if speed_mps is not None:  # one of the two frames is smeared, and the other is not
                self._landmarks.start(now.scan, speed_mps)
            return False
        if wheels_mps is not None and now.road and not self._hypotheses.rules_out(wheels_mps):
            # Between guard rails many speeds fit, and the wheels choose among them.
            if speed_mps is not None and abs(speed_mps - wheels_mps) > SAME_SPEED_MPS:
                self._speed.forget()
            speed_mps = wheels_mps
        first_mps = self._hypotheses.likeliest_mps if now.road else 0.0  # a registration needs a place to start
        guess_m = (first_mps if speed_mps is None else speed_mps) * dt_s
        pose, guess_m, yaw_seen = self._pose(before, now, guess_m, dt_s)
        bands = ROAD_BANDS if now.road else RAIL_BANDS

        self._unchecked_s += dt_s
        if speed_mps is None or self._unchecked_s > CHECK_EVERY_S:
            self._hypotheses.update(costs_of_speeds(before.scan, now.scan, pose, guess_m, dt_s, bands), dt_s)
            self._unchecked_s = math.inf if speed_mps is None or self._hypotheses.rules_out(speed_mps) else 0.0
        if speed_mps is None or not self._hypotheses.allows(speed_mps, dt_s):
            self._speed.forget()
            speed_mps = self._hypotheses.unrivalled(dt_s)
        if speed_mps is not None and not self._speed.is_following:
            self._landmarks.start(before.scan, speed_mps)
        found = self._speed.is_following and self._landmarks.follow(now.scan, pose, guess_m, dt_s, bands)

        turn_rad = math.atan2(pose[1, 0], pose[0, 0])
        if yaw_seen and speed_mps is not None and guess_m > 0:
            self._steering.update(guess_m, math.atan2(pose[1, 3], pose[0, 3]), turn_rad)
        if found and (speed_mps := self._speed.expected_mps(-dt_s)) is not None:
            self._hypotheses.confirm(speed_mps)
            turn_rad += (speed_mps * dt_s - guess_m) * now.curvature
        else:
            self._unchecked_s = math.inf
        self._smooth_turn(turn_rad / dt_s if yaw_seen else None, dt_s)
        return found

    def _pose(self, before: _Frame, now: _Frame, guess_m: float, dt_s: float) -> tuple[F64, float, bool]:
        """The pose for about this run, the run that it stands for, and whether a registration measured its yaw."""
        if not (before.road and now.road):
            return pose_on_axis(before.axis_frames, now.axis_frames, guess_m), guess_m, False
        ahead = before.axis_frames[0, AHEAD]
        if now.road.edges.agree and self._steering.heading_sigma_rad > KNOWN_HEADING_RAD:
            ahead = now.road.edges.directions(ahead, 1)[0].astype(float)
        turn_rad = guess_m * now.curvature if self._yaw_rate is None else self._yaw_rate * dt_s
        pose, yaw_seen = register(before.road.grid, now.road.surfaces, pose_on_arc(ahead, guess_m, turn_rad))
        return pose, float(pose[:3, 3] @ ahead), yaw_seen

    def _smooth_turn(self, rate: float | None, dt_s: float) -> None:
        if rate is not None and self._yaw_rate is not None:
            rate += (self._yaw_rate - rate) * YAW_SMOOTHING_S / (dt_s + YAW_SMOOTHING_S)
        self._yaw_rate = rate

    def _with_wheels(
        self, now: _Frame, odometer_mps: float | None, dt_s: float, is_timed: bool, found: bool
    ) -> Motion | None:
        lidar = self._speed.estimate()
        seen = lidar if is_timed else None  # in assumed seconds, it cannot check the wheels
        ruled_out = is_timed and seen is None and odometer_mps is not None and self._hypotheses.rules_out(odometer_mps)
        blended = self._wheels.blend(None if ruled_out else odometer_mps, dt_s, seen)
        if (best := blended or lidar) is None:
            return None
        if not now.road:
            self._yaw_rate = best[0] * now.curvature
        source = "wheels" if blended and seen is None else "lidar" if found else "carried"
        mps2, sigma_mps2 = (self._speed.acceleration() if seen else self._wheels.acceleration()) or (None, 0.0)
        return Motion(
            *best,
            None if self._yaw_rate is None else math.degrees(self._yaw_rate),
            source,
            timed=blended is not None,
            wheels_rejected=odometer_mps is not None and self._wheels.disproved,
            acceleration_mps2=mps2,
            acceleration_sigma_mps2=sigma_mps2,
            sign_in_doubt=source == "wheels" and best[0] < -best[1],
        )


def _prepare(image: RangeImage, layout: ScanLayout, axis: Axis, track_points: F32, on_rails: bool) -> _Frame:
    frames = axis.frames
    if on_rails:
        chord_m = min(CHORD_M, len(frames) - 1)
        curvature = float(frames[chord_m, AHEAD] @ frames[0, LEFT]) / chord_m
        return _Frame(_scan(image, layout, track_points, frames[:, AHEAD].astype(np.float32)), frames, curvature, None)
    grid = on_grid(image)
    samples = find_edges(image.xyz, track_points)
    surfaces = np.vstack([find_surfaces(grid.xyz, grid.ray), samples[:: len(samples) // MOST_EDGE_SAMPLES + 1]])
    edges = course_of(samples, frames[0, AHEAD])
    scan = _scan(image, layout, track_points, edges.directions(frames[0, AHEAD], len(frames)))
    return _Frame(scan, frames, edges.curvature, _Road(grid, surfaces, edges))


def _scan(image: RangeImage, layout: ScanLayout, track_points: F32, ahead: F32) -> Scan:
    time_s, deskewed_mps = (image.time_s, image.deskewed_mps) if isinstance(image, TimedImage) else (None, 0.0)
    is_smeared = isinstance(image, TimedImage) and not deskewed_mps
    smear_mps = FAST_MPS if is_smeared and time_s is not None else 0.0
    lines = sightlines_of(layout)
    times_s = NO_TIMES if time_s is None else time_s
    picture = Picture(image.xyz, image.near, image.far, times_s, smear_mps, track_points, ahead, lines)
    return Scan(*find_faces(picture), image.near.copy() if time_s is None else None, lines, deskewed_mps, is_smeared)
