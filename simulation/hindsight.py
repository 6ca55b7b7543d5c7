"""Uses a ride as its own truth: the train later runs over every place that it looked at.

The course that the train took is worked out from close range, without any frame's far axis. Each result is then
compared with it:

Axis error   Over the frames whose axis reaches that range, and whose far returns confirm the course there. It includes
             the course's own error ("own sigma"), so it errs high.
Strayed      Frames whose `clear_m` ran over 1 m, plus twice the own sigma, off the track that was taken.
Intruders    The envelope later passed *through* its place, so it had left or was not solid; or the train passed
             *beside* it, so the axis was wrong or the route was another; or its place was *not reached*.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..pipeline import Pipeline, Result
from ..pipeline.result import TrackReport
from ..pipeline.surveyor import Surveyor
from ..stages.core.arrays import F32, F64
from ..stages.core.axis import ABOVE, ACROSS, ALONG, in_track_frame
from ..stages.line.course import Course
from ..stages.line.fit import REACH_M, SLICE_M
from ..stages.line.ride import Stretch
from .truth import AXIS_LOST_M, AXIS_RANGES_M, AXIS_STEP_M, gap_m

STRETCH_M = 3000.0  # a longer ride is judged in parts, which bounds the memory and the temporary files
SIGMAS = 2.0
LEAST_FRAMES = 20  # a range that fewer frames of a drive reach gets no figure


@dataclass(slots=True)
class Alarm:
    """One intruder that was reported."""

    track_id: int
    first_frame: int
    last_frame: int
    distance_m: float  # when it was first reported
    passed_through: bool | None = None  # the envelope later swept its place; None if the train never got there
    gap_m: float | None = None  # between it and the envelope on the track that was taken; negative inside


class AxisSample(NamedTuple):
    error_m: float
    sigma_m: float  # that the result gave
    own_sigma_m: float  # of the course that it is measured against


@dataclass(slots=True)
class Findings:
    followed_m: float = 0.0  # the length of the ride whose course could be worked out
    axis: dict[int, list[AxisSample]] = field(default_factory=lambda: {at_m: [] for at_m in AXIS_RANGES_M})
    known_frames: dict[int, int] = field(default_factory=lambda: dict.fromkeys(AXIS_RANGES_M, 0))  # by range
    alarms: list[Alarm] = field(default_factory=list)
    checked_frames: int = 0  # frames whose `clear_m` could be compared with the course
    strayed_frames: list[int] = field(default_factory=list)  # whose `clear_m` ran where the train did not go


class _Claim(NamedTuple):
    """What one result said of the way ahead."""

    points: F32  # (3, n) of its axis
    sigma_m: F32
    clear_m: float


class Hindsight:
    """Call `add` after each step of the pipeline."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._surveyor = Surveyor(pipeline, STRETCH_M)
        self._envelope = pipeline.config.envelope
        self._findings = Findings()
        self._frame = -1
        self._alarms: dict[int, Alarm] = {}  # by track id
        # These two wait for the present stretch to end.
        self._claims: dict[int, _Claim] = {}  # by frame
        self._sightings: dict[int, list[tuple[float, TrackReport]]] = {}  # by track id, each with the train's run

    def add(self, result: Result) -> None:
        self._frame += 1
        if stretch := self._surveyor.add(result):
            self._judge(stretch)
        for track in filter(lambda track: track.intrudes, result.tracks):
            alarm = self._alarms.setdefault(track.id, Alarm(track.id, self._frame, self._frame, track.distance_m))
            alarm.last_frame = self._frame
            if track.returns and self._surveyor.is_following:
                self._sightings.setdefault(track.id, []).append((self._surveyor.run_m, track))
        if self._surveyor.is_following and result.axis.points:
            points = np.array(result.axis.points, np.float32).T.copy()
            self._claims[self._frame] = _Claim(
                points, np.array(result.axis.sigma_m, np.float32), result.decision.clear_m
            )

    def finish(self) -> Findings:
        if stretch := self._surveyor.finish():
            self._judge(stretch)
        for range_m, samples in self._findings.axis.items():
            if len(samples) < LEAST_FRAMES:
                samples.clear()
                self._findings.known_frames[range_m] = 0
        self._findings.alarms = list(self._alarms.values())
        return self._findings

    def _judge(self, stretch: Stretch) -> None:
        course = stretch.course
        self._findings.followed_m += len(course.centre)
        for waypoint, frame in enumerate(course.frame.tolist()):
            if frame in self._claims:
                self._judge_axis(self._claims[frame], course, waypoint)
        for track_id, sightings in self._sightings.items():
            gaps_m = [gap for run_m, track in sightings if (gap := self._gap_m(course, run_m, track)) is not None]
            if gaps_m:  # the median, since an intruder that walks out is reported until it is clear of the envelope
                self._alarms[track_id].gap_m = round(float(np.median(gaps_m)), 2)
                self._alarms[track_id].passed_through = bool(np.median(gaps_m) < 0)
        self._claims.clear()
        self._sightings.clear()

    def _judge_axis(self, claim: _Claim, course: Course, waypoint: int) -> None:
        findings = self._findings
        frames = course.ahead(course.run_m[waypoint], REACH_M)
        if len(frames) <= SLICE_M:
            return
        placed = in_track_frame(frames, claim.points)
        errors_m = np.hypot(placed[ACROSS], placed[ABOVE])
        ranges_m = AXIS_STEP_M * np.arange(len(errors_m), dtype=np.float64)
        own_sigma_m = _own_sigma_m(course, waypoint, ranges_m)
        for range_m in filter(lambda range_m: range_m < course.confirmed_m[waypoint], AXIS_RANGES_M):
            findings.known_frames[range_m] += 1
            if (k := round(range_m / AXIS_STEP_M)) < len(errors_m):
                findings.axis[range_m].append(AxisSample(*map(float, (errors_m[k], claim.sigma_m[k], own_sigma_m[k]))))
        called_clear = (ranges_m < claim.clear_m) & (placed[ALONG] < len(frames) - 1)
        findings.checked_frames += 1
        if (errors_m > AXIS_LOST_M + SIGMAS * own_sigma_m)[called_clear].any():
            findings.strayed_frames.append(int(course.frame[waypoint]))

    def _gap_m(self, course: Course, run_m: float, track: TrackReport) -> float | None:
        """None if the course does not cover both the train and the object."""
        start_m, end_m = course.span_m
        if run_m < start_m or run_m + track.distance_m > end_m:
            return None
        frames = course.ahead(run_m, int(track.distance_m) + SLICE_M)
        _, left_m, up_m = in_track_frame(frames, np.array(track.position, np.float32)[:, None])[:, 0].tolist()
        return gap_m(self._envelope, left_m, up_m - track.size[2] / 2, track.size)


def _own_sigma_m(course: Course, waypoint: int, ranges_m: F64) -> F64:
    """The course's own uncertainty at each range. It is infinite beyond the last range that was measured."""
    by_station = np.append(course.sigma_m[waypoint], np.inf)
    return by_station[np.minimum(np.rint(ranges_m / SLICE_M).astype(int), len(by_station) - 1)]
