"""Follows a pipeline through a drive, and works out the track that the train took."""

import math

from ..stages.core.physics import LONGEST_GAP_S
from ..stages.line.ride import Ride, Stretch
from .pipeline import Pipeline
from .result import Result

MEASURED_GRADIENTS = "frame", "imu"  # the setting is only assumed, and must not be learned as a fact


class Surveyor:
    """Call `add` after each step. A stretch ends where the track or the speed is lost, or after `longest_m`."""

    def __init__(self, pipeline: Pipeline, longest_m: float = math.inf) -> None:
        self.run_m = 0.0  # since the speed was first known, leaving out the breaks
        self.is_following = False  # the latest frame had a track and a speed, so `run_m` is its own
        self._pipeline = pipeline
        self._longest_m = longest_m
        self._ride: Ride | None = None
        self._frame = -1
        self._speed_mps: float | None = None

    def add(self, result: Result) -> Stretch | None:
        """The stretch that ended before this frame, if one did."""
        self._frame += 1
        self.is_following = False
        sight, layout = self._pipeline.sight, self._pipeline.layout
        if not sight or not layout:
            return None
        before_mps = self._speed_mps
        self._speed_mps = sight.motion.known_mps if sight.dt_s <= LONGEST_GAP_S else None
        if self._speed_mps is None:
            return self.finish()
        ended = self.finish() if self._ride and self._ride.length_m > self._longest_m else None
        if before_mps is not None:
            self.run_m += (before_mps + self._speed_mps) / 2 * sight.dt_s
        is_measured = result.motion.gradient_source in MEASURED_GRADIENTS
        gradient_percent = result.motion.gradient_percent if is_measured else None
        self._ride = self._ride or Ride()
        self._ride.add(self._frame, self.run_m, sight.image, layout, sight.axis, gradient_percent)
        self.is_following = True
        return ended

    def finish(self) -> Stretch | None:
        """Ends the present stretch, and gives it unless it is too short to have a course."""
        ride, self._ride = self._ride, None
        config = self._pipeline.config
        return ride and ride.finish(config.track.gauge_m if config.track.rails else None, config.envelope)
