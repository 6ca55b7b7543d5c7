"""The vehicle's own speed and rate of turn, from one frame to the next."""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import F32, F64
from .axis import Axis
from .images import RangeImage
from .motion_filter import HARDEST_MPS2, SpeedFilter, Wheels
from .motion_pose import pose_on_arc, pose_on_axis, register
from .motion_shift import ZONE_SAY, Pair, Shift
from .motion_sight import RAIL_BANDS, ROAD_BANDS, Sight, look
from .settings import TrackSettings

SPEED_STEP_MPS = 0.5
SPEEDS_MPS = np.arange(-25.0, 55.0, SPEED_STEP_MPS)
MEMORY = 0.7  # the share of the objections to a speed that lasts to the next frame
DECISIVE = 2 * ZONE_SAY  # the lead that one speed needs before it is believed from scratch
OVERRULING = 1.2 * ZONE_SAY / (1 - MEMORY)  # and to replace another: more than one passing train can ever gather
PATIENCE_S = 0.45  # for this long: a lorry that cuts across fills two bands for a moment
VALLEY_M = 0.35  # shifts this close to the best are the same answer
STAMP_JITTER = 0.04  # as a share of the time between frames
LONGEST_DT_S = 1.0  # frames farther apart share too little

SWEEP_SIGMA_S = 0.016  # a radian takes a scanner this long at 10 Hz, either way round; 0 in a corrected cloud
YAW_SMOOTHING_S = 0.15
CHORD_M = 10  # for the axis's curvature


@dataclass(frozen=True, slots=True)
class Motion:
    speed_mps: float | None  # negative in reverse
    sigma_mps: float | None
    yaw_rate_dps: float | None  # positive to the left


@dataclass(frozen=True, slots=True)
class _Frame:
    sight: Sight
    axis_frames: F64
    on_rails: bool


class Odometer:
    def __init__(self, settings: TrackSettings) -> None:
        self._rails = settings.rails
        self._before: _Frame | None = None
        self._speed, self._wheels = SpeedFilter(), Wheels()
        self._best_mps, self._followed_mps, self._unfollowed_s = 0.0, 0.0, math.inf
        self._overruled_s = self._dissent = 0.0
        self._objections = np.zeros(len(SPEEDS_MPS))
        self._yaw_rate: float | None = None  # rad/s
        self._sweep_sum, self._sweep_weight = 0.0, SWEEP_SIGMA_S**-2

    def update(self, image: RangeImage, axis: Axis, placed: F32, dt_s: float, odometer_mps: float | None) -> Motion:
        """`placed` is the image along `axis`, and `dt_s` the time since the last call."""
        frames = axis.frames()
        now = _Frame(look(image, placed, frames), frames, self._rails and axis.source != "path")
        before, self._before = self._before, now
        shift = self._measure(before, now, dt_s) if before is not None and 0 < dt_s <= LONGEST_DT_S else None
        if shift is None:
            self._speed.coast(max(dt_s, 0.0))
        else:
            self._speed.travel(self._deskewed_m(shift, dt_s), shift.sigma_m, dt_s)

        seen = self._speed.estimate()
        if seen is None and odometer_mps is not None and self._objection(odometer_mps) >= OVERRULING:
            odometer_mps = None
        speed, sigma = self._wheels.blend(odometer_mps, dt_s, seen) or (None, None)
        if now.on_rails:
            self._yaw_rate = None if speed is None else speed * _curvature(frames)
        return Motion(speed, sigma, None if self._yaw_rate is None else math.degrees(self._yaw_rate))

    def _measure(self, before: _Frame, now: _Frame, dt_s: float) -> Shift | None:
        expected = self._speed.expected(dt_s)
        pair = self._lay_over(before, now, (self._best_mps if expected is None else expected) * dt_s, dt_s)
        past = self._objections.copy()  # the speed may have changed by a step since
        past[1:-1] = np.minimum(np.minimum(past[:-2], past[2:]), past[1:-1])
        fresh = pair.objections(SPEEDS_MPS * dt_s)
        objections = MEMORY * past + fresh
        self._dissent = MEMORY * self._dissent + (1 - MEMORY) * float(fresh[objections.argmin()])
        self._objections = objections - objections.min()
        self._unfollowed_s += dt_s
        overruled = expected is not None and self._objection(expected) >= OVERRULING
        self._overruled_s = self._overruled_s + dt_s if overruled else 0.0

        speed = self._choose(expected, dt_s)
        shift = None if speed is None else pair.refine(speed * dt_s)
        if shift is not None:
            self._followed_mps, self._unfollowed_s = shift.metres / dt_s, 0.0
        return shift

    def _choose(self, expected: float | None, dt_s: float) -> float | None:
        """Keep to the speed that is being followed; take up a new one only if it has no rival."""
        valley = max(VALLEY_M / dt_s, 2 * SPEED_STEP_MPS)
        unopposed = SPEEDS_MPS[self._objections < 1]
        best = float(unopposed.mean())
        self._best_mps = best if unopposed[-1] - unopposed[0] < 4 * valley else 0.0
        if expected is not None and self._overruled_s < PATIENCE_S:
            return expected
        self._speed.forget()
        lead = self._objections[np.abs(SPEEDS_MPS - best) > valley].min()
        reachable = abs(best - self._followed_mps) <= valley + HARDEST_MPS2 * self._unfollowed_s
        settled = max(self._overruled_s, self._unfollowed_s) >= PATIENCE_S
        return (
            best
            if lead >= (DECISIVE if reachable and self._dissent < ZONE_SAY / 4 else OVERRULING)
            and (reachable or settled)
            else None
        )

    def _objection(self, speed_mps: float) -> float:
        """Against a speed, allowing for jitter in the stamps; 0 for one that was never tried."""
        near = np.abs(SPEEDS_MPS - speed_mps) <= SPEED_STEP_MPS + STAMP_JITTER * min(abs(speed_mps), SPEEDS_MPS[-1])
        return float(self._objections[near].min()) if near.any() else 0.0

    def _lay_over(self, before: _Frame, now: _Frame, guess_m: float, dt_s: float) -> Pair:
        if before.on_rails and now.on_rails:
            return Pair(
                before.sight, now.sight, pose_on_axis(before.axis_frames, now.axis_frames, guess_m), guess_m, RAIL_BANDS
            )
        ahead = before.axis_frames[0, 1]
        pose, yaw_seen = register(before.sight, now.sight, pose_on_arc(ahead, guess_m, (self._yaw_rate or 0.0) * dt_s))
        rate = math.atan2(pose[1, 0], pose[0, 0]) / dt_s
        if not yaw_seen:
            self._yaw_rate = None
        elif self._yaw_rate is None:
            self._yaw_rate = rate
        else:
            self._yaw_rate += (rate - self._yaw_rate) * dt_s / (dt_s + YAW_SMOOTHING_S)
        return Pair(before.sight, now.sight, pose, float(pose[:3, 3] @ ahead), ROAD_BANDS)

    def _deskewed_m(self, shift: Shift, dt_s: float) -> float:
        """Learn how long the scanner takes to turn a radian, and allow for it in the time between two looks."""
        speed = shift.metres / dt_s
        self._sweep_sum += shift.skew_weight * shift.skew * speed
        self._sweep_weight += shift.skew_weight * speed**2
        return shift.metres * dt_s / (dt_s + shift.bearing_rad * self._sweep_sum / self._sweep_weight)


def _curvature(frames: F64) -> float:
    far = min(2 * CHORD_M, len(frames) - 1)
    return float(frames[far, 1] @ frames[0, 2]) / max(far, 1)
