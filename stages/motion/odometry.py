"""The vehicle's own speed and rate of turn, from one frame to the next."""

import math
from dataclasses import dataclass

import numpy as np

from ..core.arrays import F32, F64
from ..core.axis import AHEAD, LEFT, Axis
from ..core.images import RangeImage, TimedImage
from ..core.motion import UNKNOWN_MOTION, Motion
from ..core.physics import HARDEST_BRAKING_MPS2, LONGEST_GAP_S
from ..core.settings import TrackSettings
from ..core.timing import timed
from .edges import Edges, course_of, find_edges
from .faces import RAIL_BANDS, ROAD_BANDS, FaceScan, Grid, on_grid, scan_faces
from .hypotheses import SpeedHypotheses, shifts_to_try_m
from .pose import find_surfaces, pose_on_arc, pose_on_axis, register
from .revisits import TimedPair, TimedScan, timed_scan
from .shift import MATCH_M, FramePair, Shift
from .speed_filter import SpeedFilter
from .steering import Steering
from .wheels import WheelOdometry

SAME_PERIOD = 0.1  # a share; the usual periods differ by a factor of two
SAME_SPEED_MPS = 1.5
LEARNED_RAD = 0.01
YAW_SMOOTHING_S = 0.15  # a frame or two: steering changes more slowly
FASTEST_TURN_DPS = 90.0  # a greater reading is a fault
MOST_EDGE_SAMPLES = 300
CHORD_M = 20  # over which the track's curvature is taken


@dataclass(frozen=True, slots=True)
class _Frame:
    grid: Grid
    scan: FaceScan | TimedScan
    axis_frames: F64
    curvature: float  # of the track, or of the walls where there is none
    surfaces: F64 | None  # only without rails
    edges: Edges | None
    deskewed_mps: float  # the speed by which its faces were moved


class LidarOdometry:
    def __init__(self, settings: TrackSettings, motion: Motion = UNKNOWN_MOTION) -> None:
        """`motion` is the last one known. It is carried on until two frames give a new one."""
        self._rails = settings.rails
        self._before: _Frame | None = None
        self._wheels, self._steering = WheelOdometry(), Steering()
        self._motion, self._dt_s, self._timed = motion, 0.0, True
        self._restart()

    @timed("motion")
    def update(
        self,
        image: RangeImage,
        axis: Axis,
        track_points: F32,
        dt_s: float,
        odometer_mps: float | None,
        is_timed: bool = True,
        gyro_dps: float | None = None,
    ) -> Motion:
        """`dt_s` is the time since the last call; if not `is_timed`, it is only assumed."""
        now = _prepare(image, axis, track_points, on_rails=self._rails and axis.source != "path")
        before, self._before = self._before, now
        if not self._timed and not math.isclose(dt_s, self._dt_s, rel_tol=SAME_PERIOD):
            self._restart()  # the speeds so far were in other seconds
            self._motion = UNKNOWN_MOTION
        self._dt_s, self._timed = dt_s, is_timed
        if dt_s > LONGEST_GAP_S:
            self._restart()
        gyro = math.radians(gyro_dps) if gyro_dps is not None and abs(gyro_dps) < FASTEST_TURN_DPS else None
        self._yaw_rate = self._yaw_rate if gyro is None else gyro
        shift = None
        if before is not None and 0 < dt_s <= LONGEST_GAP_S:
            shift = self._measure(before, now, dt_s, self._wheels.hint(odometer_mps) if is_timed else None)
        self._yaw_rate = self._yaw_rate if gyro is None else gyro
        if shift is None:
            self._speed.coast(max(dt_s, 0.0))
        else:
            self._speed.travel(shift, dt_s)
        self._motion = self._with_wheels(now, odometer_mps, dt_s, shift is not None) or self._motion.carried(dt_s)
        if now.edges:
            self._motion = self._steering.steer(self._motion, now.edges)
        return self._motion

    def _restart(self) -> None:
        self._hypotheses, self._speed = SpeedHypotheses(self._rails), SpeedFilter()
        self._yaw_rate: float | None = None  # rad/s
        self._was_smeared = False

    def _with_wheels(self, now: _Frame, odometer_mps: float | None, dt_s: float, shifted: bool) -> Motion | None:
        lidar = self._speed.estimate()
        seen = lidar if self._timed else None  # in assumed seconds, it cannot check the wheels
        ruled_out = (
            self._timed and seen is None and odometer_mps is not None and self._hypotheses.rules_out(odometer_mps)
        )
        blended = self._wheels.blend(None if ruled_out else odometer_mps, dt_s, seen)
        if (best := blended or lidar) is None:
            return None
        if now.surfaces is None:
            self._yaw_rate = best[0] * now.curvature
        yaw_rate_dps = None if self._yaw_rate is None else math.degrees(self._yaw_rate)
        source = "wheels" if blended and seen is None else "lidar" if shifted else "carried"
        mps2, sigma_mps2 = (self._speed.acceleration() if seen else self._wheels.acceleration()) or (None, 0.0)
        return Motion(
            *best,
            yaw_rate_dps,
            source,
            timed=blended is not None,
            wheels_rejected=odometer_mps is not None and self._wheels.disproved,
            acceleration_mps2=mps2,
            acceleration_sigma_mps2=sigma_mps2,
            sign_in_doubt=source == "wheels" and best[0] < -best[1],
        )

    def _measure(self, before: _Frame, now: _Frame, dt_s: float, wheels_mps: float | None) -> Shift | None:
        if abs(now.deskewed_mps - before.deskewed_mps) > SAME_SPEED_MPS:
            self._was_smeared = True
            return None  # one of the two is smeared and the other is not
        if HARDEST_BRAKING_MPS2 * dt_s**2 / 2 > MATCH_M:
            self._speed.forget()  # a brake applied in the gap would put the guess on another sleeper
        expected = self._speed.expected(dt_s)
        if wheels_mps is not None and now.surfaces is not None and not self._hypotheses.rules_out(wheels_mps):
            # Between guard rails many speeds fit, and the wheels choose among them.
            if expected is not None and abs(expected - wheels_mps) > SAME_SPEED_MPS:
                self._speed.forget()
            expected = wheels_mps
        guess_m = (self._hypotheses.likeliest_mps if expected is None else expected) * dt_s
        if before.surfaces is None and now.surfaces is None:
            pose, yaw_seen, bands = pose_on_axis(before.axis_frames, now.axis_frames, guess_m), False, RAIL_BANDS
        else:
            ahead, bands = before.axis_frames[0, AHEAD], ROAD_BANDS
            if now.edges and now.edges.agree and self._steering.heading_sigma_rad > LEARNED_RAD:
                ahead = now.edges.directions(ahead, 1)[0].astype(float)
            turn = guess_m * now.curvature if self._yaw_rate is None else self._yaw_rate * dt_s
            surfaces = find_surfaces(now.grid.xyz, now.grid.ray) if now.surfaces is None else now.surfaces
            pose, yaw_seen = register(before.grid, surfaces, pose_on_arc(ahead, guess_m, turn))
            guess_m = float(pose[:3, 3] @ ahead)
        if isinstance(before.scan, TimedScan) and isinstance(now.scan, TimedScan):
            pair = TimedPair(before.scan, now.scan, shifts_to_try_m(dt_s), dt_s, bands)
        elif isinstance(before.scan, FaceScan) and isinstance(now.scan, FaceScan):
            pair = FramePair(before.scan, now.scan, shifts_to_try_m(dt_s), pose, guess_m, bands)
        else:
            return None  # another sensor has taken over

        self._hypotheses.update(pair.costs(), dt_s)
        speed = expected
        if speed is None or not self._hypotheses.allows(speed, dt_s):
            self._speed.forget()
            speed = self._hypotheses.unrivalled(dt_s)
        shift = None if speed is None else pair.refine(speed * dt_s)
        if shift is not None:
            self._hypotheses.confirm(shift.metres / dt_s)
            if self._was_smeared:  # the speed so far is biased, and the filter would take its correction for braking
                self._speed.forget()
                self._was_smeared = False

        beyond_m = 0.0 if shift is None else shift.metres - guess_m
        self._turn((math.atan2(pose[1, 0], pose[0, 0]) + beyond_m * now.curvature) / dt_s if yaw_seen else None, dt_s)
        if yaw_seen and speed is not None and guess_m > 0:
            self._steering.update(guess_m, math.atan2(pose[1, 3], pose[0, 3]), math.atan2(pose[1, 0], pose[0, 0]))
        return shift

    def _turn(self, rate: float | None, dt_s: float) -> None:
        if rate is not None and self._yaw_rate is not None:
            rate += (self._yaw_rate - rate) * YAW_SMOOTHING_S / (dt_s + YAW_SMOOTHING_S)
        self._yaw_rate = rate


def _prepare(image: RangeImage, axis: Axis, track_points: F32, on_rails: bool) -> _Frame:
    grid, frames = on_grid(image), axis.frames
    if on_rails:
        chord = min(CHORD_M, len(frames) - 1)
        surfaces, edges, curvature = None, None, float(frames[chord, AHEAD] @ frames[0, LEFT]) / chord
        ahead = frames[:, AHEAD].astype(np.float32)
    else:
        samples = find_edges(image.xyz, track_points)
        surfaces = np.vstack([find_surfaces(grid.xyz, grid.ray), samples[:: len(samples) // MOST_EDGE_SAMPLES + 1]])
        edges = course_of(samples, frames[0, AHEAD])
        ahead, curvature = edges.directions(frames[0, AHEAD], len(frames)), edges.curvature
    if isinstance(image, TimedImage) and image.time_s is not None:
        scan = timed_scan(image, image.time_s, track_points, ahead[0])
    else:
        scan = scan_faces(grid, track_points, ahead)
    deskewed_mps = image.deskewed_mps if isinstance(image, TimedImage) and image.time_s is None else 0.0
    return _Frame(grid, scan, frames, curvature, surfaces, edges, deskewed_mps)
