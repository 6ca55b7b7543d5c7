"""The vehicle's own speed and rate of turn, from one frame to the next."""

import math
from dataclasses import dataclass

import numpy as np

from .arrays import F32, F64
from .axis import Axis
from .images import RangeImage
from .motion_filter import SpeedFilter
from .motion_pose import pose_on_arc, pose_on_axis, register
from .motion_shift import Pair, Shift
from .motion_sight import Sight, look
from .settings import TrackSettings

SPEED_STEP_MPS = 0.5
SPEEDS_MPS = np.arange(-25.0, 55.0, SPEED_STEP_MPS)
MEMORY = 0.7  # the share of the objections to a speed that lasts to the next frame
RULED_OUT = 4.0  # objections, over those to the best speed: one zone's full say
DECISIVE = 8.0  # the lead that one speed needs before it is believed from scratch
VALLEY_M = 0.35  # shifts this close to the best are the same answer
LONGEST_DT_S = 1.0  # frames farther apart share too little

SWEEP_SIGMA_S = 0.016  # a radian takes a scanner this long at 10 Hz, either way round; 0 in a corrected cloud
ODOMETER_SIGMA_MPS = 0.1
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
        self._speed = SpeedFilter()
        self._objections = np.zeros(len(SPEEDS_MPS))
        self._yaw_rate: float | None = None  # rad/s
        self._sweep_sum, self._sweep_weight = 0.0, SWEEP_SIGMA_S**-2

    def update(self, image: RangeImage, axis: Axis, placed: F32, dt_s: float, odometer_mps: float | None) -> Motion:
        """`placed` is the image along `axis`, and `dt_s` the time since the last call."""
        frames = axis.frames()
        now = _Frame(look(image, placed, frames), frames, self._rails and axis.source != "path")
        before, self._before = self._before, now
        self._speed.predict(dt_s)
        if before is not None and 0 < dt_s <= LONGEST_DT_S:
            self._measure(before, now, dt_s)
        speed, sigma = self._speed.estimate()
        if now.on_rails:
            self._yaw_rate = None if speed is None else speed * _curvature(frames)
        return Motion(speed, sigma, None if self._yaw_rate is None else math.degrees(self._yaw_rate))

    def _measure(self, before: _Frame, now: _Frame, dt_s: float) -> None:
        expected = self._speed.expected()
        guess = SPEEDS_MPS[self._objections.argmin()] if expected is None and self._objections.any() else expected
        pair = self._lay_over(before, now, (guess or 0.0) * dt_s, dt_s)
        # The speed may have changed by a step since the last frame.
        past = self._objections.copy()
        past[1:] = np.minimum(past[1:], self._objections[:-1])
        past[:-1] = np.minimum(past[:-1], self._objections[1:])
        objections = MEMORY * past + pair.objections(SPEEDS_MPS * dt_s)
        self._objections = objections = objections - objections.min()

        best = float(SPEEDS_MPS[objections < 1].mean())
        rivals = objections[np.abs(SPEEDS_MPS - best) > max(VALLEY_M / dt_s, 2 * SPEED_STEP_MPS)]
        if expected is not None and np.interp(expected, SPEEDS_MPS, objections) < DECISIVE:
            start = expected
        elif rivals.min() >= DECISIVE:
            start = best
            self._speed.forget()
        else:
            if expected is not None:
                self._speed.forget()
            return
        if (shift := pair.refine(start * dt_s)) is not None:
            self._speed.correct(self._mean_speed(shift, dt_s), shift.sigma_m / dt_s, dt_s / 2)

    def _lay_over(self, before: _Frame, now: _Frame, guess_m: float, dt_s: float) -> Pair:
        if before.on_rails and now.on_rails:
            return Pair(before.sight, now.sight, pose_on_axis(before.axis_frames, now.axis_frames, guess_m), guess_m)
        ahead = before.axis_frames[0, 1]
        pose, yaw_seen = register(before.sight, now.sight, pose_on_arc(ahead, guess_m, (self._yaw_rate or 0.0) * dt_s))
        rate = math.atan2(pose[1, 0], pose[0, 0]) / dt_s
        if not yaw_seen:
            self._yaw_rate = None
        elif self._yaw_rate is None:
            self._yaw_rate = rate
        else:
            self._yaw_rate += (rate - self._yaw_rate) * dt_s / (dt_s + YAW_SMOOTHING_S)
        return Pair(before.sight, now.sight, pose, float(pose[:3, 3] @ ahead))

    def _mean_speed(self, shift: Shift, dt_s: float) -> float:
        """Learn how long the scanner takes to turn a radian, and allow for it in the time between two looks."""
        speed = shift.metres / dt_s
        self._sweep_sum += shift.skew_weight * shift.skew * speed
        self._sweep_weight += shift.skew_weight * speed**2
        return shift.metres / (dt_s + shift.bearing_rad * self._sweep_sum / self._sweep_weight)


def _curvature(frames: F64) -> float:
    far = min(2 * CHORD_M, len(frames) - 1)
    return float(frames[far, 1] @ frames[0, 2]) / max(far, 1)
