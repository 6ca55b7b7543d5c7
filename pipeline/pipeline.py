"""The per-frame algorithm."""

from typing import Literal, Self

import structlog

from ..stages.admission.clock import Clock
from ..stages.axis.finder import AxisFinder
from ..stages.axis.switches import Switches
from ..stages.core.arrays import F32, I32, Mask
from ..stages.core.axis import Axis
from ..stages.core.cloud import Cloud
from ..stages.core.envelope import Envelope
from ..stages.core.errors import NoEvidence
from ..stages.core.images import View
from ..stages.core.motion import UNKNOWN_MOTION
from ..stages.core.scan_layout import ScanLayout
from ..stages.core.timing import Stopwatch, book, timed
from ..stages.decision import clear_distance_m, decide
from ..stages.echoes.dust import solid_returns
from ..stages.motion.odometry import LidarOdometry
from ..stages.tracks.detector import Detector
from ..stages.tracks.tracker import Tracker
from ..stages.visibility.sight import measure_visibility
from .backends import open_backend
from .config import Config
from .forward import ForwardFinder
from .reports import Scene, report
from .result import Result

log = structlog.get_logger()


class Pipeline:
    """Give it the frames of one sensor, in order. Close it, or use it in `with`, to release a GPU."""

    def __init__(self, config: Config | None = None, backend: Literal["auto", "gpu", "cpu"] = "cpu") -> None:
        self.config = config = config or Config()
        self.layout: ScanLayout | None = None
        self.view: View | None = None  # of the latest frame; its arrays are reused by the next
        self._backend = open_backend(backend)
        self._envelope = Envelope(config.envelope)
        self._braking = config.braking
        self._clock = Clock()
        self._forward = ForwardFinder(config)
        self._detector = Detector(self._envelope, config.evidence.lamina, not config.track.rails, self._cluster)
        self._tracker = Tracker(self._envelope, config.braking.top_speed_mps, config.evidence.over_frames)
        self._frame = -1
        self._start_afresh()

    def step(self, cloud: Cloud) -> Result:
        """Decide on one frame. Nothing in a frame makes this raise."""
        self._frame += 1
        with Stopwatch() as stopwatch:
            dt_s = self._clock.tick(cloud.stamp)
            if dt_s is None:
                self._start_afresh()
            try:
                scene = self._perceive(cloud, dt_s or 0.0)
            except Exception as error:
                scene = self._without_evidence(error, dt_s or 0.0)
            decision = decide(scene.objects, scene.clear_m, scene.motion.speed_mps, self._braking, scene.blind_for)
            return Result(
                frame=self._frame,
                stamp=self._clock.stamp,
                backend=self.backend_name,
                decision=decision,
                forward=self._forward.side,
                **report(scene, self._axis),
                timing_ms=stopwatch.read(),
            )

    def _perceive(self, cloud: Cloud, dt_s: float) -> Scene:
        """A stage that finds nothing to work on raises `NoEvidence`."""
        self._unseen_s += dt_s
        layout, view = self._see(cloud)
        image = solid_returns(view.image)
        course = self._axis_finder.update(image, layout, self._motion, self._unseen_s)
        self._axis = axis = self._switches.truncate(course.axis, self._motion.travelled_m(dt_s))
        points = axis.to_track_frame(image)
        self._motion = motion = self._odometry.update(image, axis, points, self._unseen_s, cloud.speed_mps)
        self._unseen_s = 0.0
        routes = self._switches.update(points, axis, motion.travelled_m(dt_s))
        visibility = measure_visibility(image, layout, axis, self._envelope)
        detections = self._detector.detect(image, view.lamina, layout, axis, points)
        objects = self._tracker.update(detections, axis, motion.speed_mps, dt_s, visibility, routes)
        clear_m = min(clear_distance_m(visibility, detections, objects), routes.shared_m)
        self._forward.note(track_found=True)
        return Scene(objects, clear_m, "covered" if visibility.blind else None, course.plane, axis, motion)

    def _without_evidence(self, error: Exception, dt_s: float) -> Scene:
        reason = error.reason if isinstance(error, NoEvidence) else "internal_error"
        if reason == "internal_error":
            log.error("frame_failed", frame=self._frame, exc_info=error)
            self._axis_finder = AxisFinder(self.config.track, self.config.evidence.walls)
        elif reason == "no_track":
            self._forward.note(track_found=False)
        return Scene(self._tracker.coast(dt_s), 0.0, reason)

    @timed("project")
    def _see(self, cloud: Cloud) -> tuple[ScanLayout, View]:
        self.layout = self.view = None
        self.layout = self._forward.layout(cloud)
        self.view = self._backend.see(cloud, self.layout)
        book(self._backend.timing_ms)
        return self.layout, self.view

    @timed("cluster")
    def _cluster(self, mask: Mask, ranges: F32) -> I32:
        return self._backend.cluster(mask, ranges)

    def _start_afresh(self) -> None:
        self._axis_finder = AxisFinder(self.config.track, self.config.evidence.walls)
        self._odometry = LidarOdometry(self.config.track)
        self._switches = Switches(self.config.track, self._envelope)
        self._tracker.forget()
        self._axis: Axis | None = None
        self._motion = UNKNOWN_MOTION
        self._unseen_s = 0.0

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
