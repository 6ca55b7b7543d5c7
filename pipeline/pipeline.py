"""The per-frame algorithm."""

from typing import Literal, Self

import structlog

from ..stages.axis import Axis
from ..stages.axis_finder import AxisFinder
from ..stages.candidates import CandidateFinder
from ..stages.clock import Clock
from ..stages.cloud import Cloud
from ..stages.decision import Decision, clear_distance_m, decide
from ..stages.envelope import Envelope
from ..stages.forks import Forks
from ..stages.haze import without_dust
from ..stages.images import View
from ..stages.layout import ScanLayout
from ..stages.motion import Motion, Odometer
from ..stages.sight import measure_sight
from ..stages.tracks import Tracker
from .backends import open_backend
from .config import Config
from .forward import ForwardFinder
from .reports import report_axis, report_motion, report_plane, report_tracks
from .result import AxisReport, MotionReport, PlaneReport, Result
from .stopwatch import Stopwatch

log = structlog.get_logger()


class Pipeline:
    """Give it the frames of one sensor, in order. Close it, or use it in `with`, to release a GPU."""

    def __init__(self, config: Config | None = None, backend: Literal["auto", "gpu", "cpu"] = "cpu") -> None:
        self.config = config or Config()
        self.layout: ScanLayout | None = None
        self.view: View | None = None  # of the latest frame; its arrays are reused by the next
        self._backend = open_backend(backend)
        self._forward = ForwardFinder(self.config)
        self._envelope = Envelope(self.config.envelope)
        self._candidates = CandidateFinder(self._envelope, self.config.evidence.lamina, not self.config.track.rails)
        self._tracker = Tracker(self._envelope, self.config.braking.top_speed_mps, self.config.evidence.over_frames)
        self._clock = Clock()
        self._frame = -1
        self._start_afresh()

    def step(self, cloud: Cloud) -> Result:
        """Decide on one frame. Nothing in a frame makes this raise."""
        self._frame += 1
        watch = Stopwatch()
        dt_s = self._clock.tick(cloud.stamp)
        if dt_s is None:
            self._start_afresh()
        try:
            return self._watch_the_track(cloud, dt_s or 0.0, watch)
        except Exception:
            log.exception("frame_failed", frame=self._frame)
            self._axis_finder = self._new_axis_finder()
            return self._blind("internal_error", cloud, dt_s or 0.0, watch)

    def _watch_the_track(self, cloud: Cloud, dt_s: float, watch: Stopwatch) -> Result:
        self.view, self.layout = None, self._forward.layout(cloud)
        watch.lap("layout")
        if self.layout is None:
            return self._blind(self._forward.why_not, cloud, dt_s, watch)
        self.view = view = self._backend.see(cloud, self.layout)
        watch.lap("project", self._backend.timing_ms)
        image = without_dust(view.image)
        if not image.valid.any():
            return self._blind("covered" if view.image.valid.any() else "no_data", cloud, dt_s, watch)

        course = self._axis_finder.update(image, self.layout, self._motion, self._unseen_s + dt_s)
        self._forward.note(track_found=course is not None)
        if course is None:
            return self._blind("no_track", cloud, dt_s, watch)
        self._axis = axis = self._forks.temper(course.axis, self._motion.travelled_m(dt_s))
        placed = axis.place(image.xyz, image.valid)
        watch.lap("axis")

        self._motion = motion = self._odometer.update(image, axis, placed, self._unseen_s + dt_s, cloud.speed_mps)
        self._unseen_s = 0.0
        watch.lap("motion")

        marks = self._candidates.mark(image, view.lamina, axis, placed)
        watch.lap("candidates")
        labels = self._backend.cluster(marks.mask, image.near)
        watch.lap("cluster")
        candidates = self._candidates.describe(image, self.layout, placed, marks, labels)
        watch.lap("candidates")
        sight = measure_sight(image, self.layout, axis, self._envelope)
        watch.lap("sight")
        tracks = self._tracker.update(candidates, axis, motion.speed_mps, dt_s, sight)
        watch.lap("tracks")

        fork_m = self._forks.update(placed, axis, motion.travelled_m(dt_s))
        self._forks.judge(tracks, axis)
        clear_m = min(clear_distance_m(sight, candidates, tracks), fork_m)
        decision = decide(tracks, clear_m, motion.speed_mps, self.config.braking, "covered" if sight.blind else None)
        return self._result(
            cloud, decision, watch, report_plane(course.plane), report_axis(axis), report_motion(motion)
        )

    def _blind(self, reason: str, cloud: Cloud, dt_s: float, watch: Stopwatch) -> Result:
        self._unseen_s += dt_s
        decision = decide(self._tracker.coast(dt_s), 0.0, None, self.config.braking, reason)
        return self._result(cloud, decision, watch, PlaneReport(), AxisReport(), MotionReport())

    def _result(
        self,
        cloud: Cloud,
        decision: Decision,
        watch: Stopwatch,
        plane: PlaneReport,
        axis: AxisReport,
        motion: MotionReport,
    ) -> Result:
        tracks = report_tracks(self._tracker.tracks, self._axis, motion.speed_mps)
        watch.lap("decision")
        return Result(
            frame=self._frame,
            stamp=self._clock.stamp,
            backend=self.backend_name,
            decision=decision,
            forward=self._forward.side,
            plane=plane,
            axis=axis,
            motion=motion,
            tracks=tracks,
            timing_ms=watch.stop(),
        )

    def _start_afresh(self) -> None:
        self._axis_finder = self._new_axis_finder()
        self._odometer = Odometer(self.config.track)
        self._forks = Forks(self.config.track, self._envelope)
        self._tracker.forget()
        self._axis: Axis | None = None
        self._motion = Motion(None, None, None)
        self._unseen_s = 0.0

    def _new_axis_finder(self) -> AxisFinder:
        return AxisFinder(self.config.track, self.config.evidence.walls)

    @property
    def backend_name(self) -> str:
        return self._backend.name

    @property
    def fallback_reason(self) -> str | None:
        """Why the CPU serves although a GPU was asked for."""
        return self._backend.fallback_reason

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
