"""The per-frame algorithm."""

from dataclasses import dataclass, replace
from traceback import format_exception
from typing import Any, Literal, Self, cast

import structlog
from numpy.typing import ArrayLike

from ..stages.admission.admission import Admission, Tick
from ..stages.axis.finder import AxisFinder
from ..stages.axis.switches import Switches
from ..stages.core.arrays import F32, I32, Mask
from ..stages.core.axis import Axis
from ..stages.core.cloud import SENSOR_FAULT, Cloud
from ..stages.core.envelope import Envelope
from ..stages.core.errors import INTERNAL_ERROR, InputError, NoEvidence
from ..stages.core.images import RangeImage, View
from ..stages.core.motion import UNKNOWN_MOTION, Motion
from ..stages.core.physics import LONGEST_GAP_S
from ..stages.core.scan_layout import ScanLayout
from ..stages.core.timing import Stopwatch, book, timed
from ..stages.decision import Decider, Scene, seen_free
from ..stages.echoes.solids import solid_returns
from ..stages.layout.facing import Facing
from ..stages.line.line import Line
from ..stages.motion.odometry import LidarOdometry
from ..stages.tracks.detector import Detector
from ..stages.tracks.objects import TrackedObject
from ..stages.tracks.tracker import Tracker
from ..stages.visibility.visibility import VisibilityMeter
from .backends.choice import open_backend
from .config import Config
from .diagnosis import Diagnosis
from .forward import ForwardFinder
from .guidance import Corridor, Guidance
from .reports import report
from .result import MotionReport, Result

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Sight:
    """What a frame that showed the track was found to hold, for the tools that measure a ride."""

    image: RangeImage  # of the solids
    axis: Axis
    track_points: F32
    motion: Motion
    dt_s: float  # since the last such frame

    @property
    def run_m(self) -> float | None:
        return self.motion.travelled_m(self.dt_s)


class Pipeline:
    """Give it the frames of one sensor, in order. Close it, or use it in `with`, to release a GPU."""

    def __init__(
        self, config: Config | None = None, backend: Literal["auto", "gpu", "cpu"] = "cpu", line: Line | None = None
    ) -> None:
        self.config, self.line = _checked(config, line)
        self.layout: ScanLayout | None = None
        self.view: View | None = None  # of the latest frame; its arrays are reused by the next
        self.sight: Sight | None = None  # likewise
        self.failed_frames = 0  # on which a stage raised an error
        self._backend = open_backend(backend)
        self._start_finding()
        self._start_deciding()
        self._frame, self._scene = -1, Scene(UNKNOWN_MOTION, blind_for="no_data")
        # Of the last frame that showed the track, and the time since then.
        self._axis: Axis | None = None
        self._motion, self._since_s = UNKNOWN_MOTION, 0.0

    def step(self, cloud: Cloud | ArrayLike) -> Result:
        """Decide on one frame. Raises `InputError` if it is no cloud; nothing in a cloud makes this raise."""
        cloud = cloud if isinstance(cloud, Cloud) else Cloud(cast(Any, cloud))
        self._frame, self.sight = self._frame + 1, None
        with Stopwatch() as stopwatch:
            tick = Tick()
            try:
                tick = self._admission.admit(cloud)
                if not tick.is_repeat:
                    self._scene = self._perceive(cloud, tick)
            except Exception as error:
                self._scene = self._without_evidence(error, cloud, tick.dt_s)
            result = self._result(self._scene, self._frame, self._admission.stamp)
            return replace(result, sensor=cloud.frame_id or None, timing_ms=stopwatch.read())

    def _perceive(self, cloud: Cloud, tick: Tick) -> Scene:
        """A stage that finds nothing to work on raises `NoEvidence`."""
        self._since_s = since_s = self._since_s + tick.dt_s
        if tick.refusal or cloud.sensor_state == SENSOR_FAULT:
            raise NoEvidence(tick.refusal or SENSOR_FAULT)
        if tick.dt_s > LONGEST_GAP_S:
            self._restart_axis()
        layout, view, facing = self._see(cloud)
        solids = solid_returns(view.image, layout, self.config.sensor.min_range_m, self.config.vehicle.nose_m)
        image = solids.image
        course = self._axis_finder.update(image, layout, self._motion, since_s, facing.slope)
        axis = self._switches.truncate(course.axis, self._motion.travelled_m(since_s))
        points = axis.to_track_frame(image)
        motion = self._odometry.update(image, axis, points, since_s, cloud.speed_mps, tick.timed, cloud.yaw_rate_dps)
        run_m = motion.travelled_m(since_s)
        corridor = Corridor(axis, points, points, self._switches.update(points, axis, run_m))
        if self._guidance:
            corridor = self._guidance.corridor(image, layout, corridor, motion, since_s, cloud.route)
        visibility = self._visibility.measure(
            solids, view.lamina, layout, corridor.axis, corridor.points, run_m, since_s
        ).past_fixtures(corridor.points, corridor.suspects)
        detections = self._detector.detect(image, view.lamina, layout, visibility, corridor.suspects)
        self._tracker.update(detections, visibility, corridor.routes, motion, tick.dt_s)
        routes_m = corridor.routes.shared_m
        if self._guidance:
            routes_m = min(
                routes_m, self._guidance.watch_others(image, view.lamina, layout, visibility, axis, motion, tick.dt_s)
            )

        self._forward.note(track_found=True)
        self._diagnosis.note_track()
        self._axis, self._motion, self._since_s = corridor.axis, motion, 0.0
        self.sight = Sight(image, axis, points, motion, since_s)
        return Scene(
            motion,
            *seen_free(visibility, detections, routes_m),
            course.plane,
            corridor.axis,
            visibility.rays_missing,
            cloud.sensor_state,
            location=corridor.location,
            route_unknown=bool(self.line and cloud.route and not self.line.has_route(cloud.route)),
        )

    def _without_evidence(self, error: Exception, cloud: Cloud, dt_s: float) -> Scene:
        reason = error.reason if isinstance(error, NoEvidence) else INTERNAL_ERROR
        if reason == INTERNAL_ERROR:
            # As text: structlog's default would render every local array, for seconds.
            log.error("frame_failed", frame=self._frame, exception="".join(format_exception(error)))
            self.failed_frames += 1
            self._restart_axis()
        elif reason == "no_track":
            self._forward.note(track_found=False)
        motion = self._motion.carried(self._since_s)
        self._tracker.coast(motion, dt_s)
        if self._guidance:
            self._guidance.others.coast(motion, dt_s)
        hint = self._diagnosis.hint(cloud) if reason in ("no_track", "no_data") else None
        warning = cloud.sensor_state if cloud.sensor_state != reason else None
        return Scene(motion, blind_for=reason, sensor_warning=warning, hint=hint)

    def idle(self, reason: str) -> Result:
        """The result while no frame comes: `blind` for `reason`, or the brake that is held."""
        return replace(self._result(Scene(self._scene.motion, blind_for=reason), None, None), motion=MotionReport())

    def acknowledge(self, idle_s: float = 0.0) -> list[int]:
        """An operator has checked the track: drop the intruders that can no longer be seen, and return their ids.

        One that is in view stays. `idle_s` is the time since the last frame, if the frames have stopped.
        """
        ended = self._tracker.acknowledge(idle_s)
        log.info("acknowledged", track_ids=[t.id for t in ended], distances_m=[round(t.distance_m, 1) for t in ended])
        return [tracked.id for tracked in ended]

    def reconfigure(self, config: Config, line: Line | None = None) -> None:
        """Go on with other settings or another line. The intruders and the brake stay. Raises `InputError`."""
        before, (self.config, self.line) = self.config, _checked(config, line)
        tracker, decider = self._tracker, self._decider
        if (before.sensor, before.track, before.evidence) != (config.sensor, config.track, config.evidence):
            self._start_finding()
        self._start_deciding()
        self._tracker.take_over(tracker)
        self._decider.take_over(decider)

    def take_over(self, other: "Pipeline") -> None:
        """Go on with the intruders and the brake of a pipeline that this one replaces."""
        self._tracker.take_over(other._tracker)
        self._decider.take_over(other._decider)
        self._axis, self._motion, self._since_s, self._scene = other._axis, other._motion, other._since_s, other._scene

    def _start_finding(self) -> None:
        config = self.config
        self._admission, self._odometry = Admission(config.sensor.frame_id), LidarOdometry(config.track)
        self._forward, self._diagnosis = ForwardFinder(config), Diagnosis(config)
        self._restart_axis()

    def _start_deciding(self) -> None:
        config, envelope = self.config, Envelope(self.config.envelope)
        self._switches = Switches(config.track, envelope)
        self._visibility = VisibilityMeter(envelope, config.evidence.lamina, config.vehicle.nose_m)
        self._detector = Detector(envelope, config.evidence.lamina, not config.track.rails, self._cluster)
        self._tracker = Tracker(envelope, config.braking.top_speed_mps, config.evidence.over_frames)
        self._guidance = self.line and Guidance(self.line, self._tracker, self._visibility, self._detector)
        margin_m = config.braking.margin_m + config.vehicle.nose_m  # distances count from the sensor
        self._decider = Decider(config.braking.model_copy(update={"margin_m": margin_m}))

    def _result(self, scene: Scene, frame: int | None, stamp: float | None) -> Result:
        objects: list[TrackedObject] = self._tracker.objects + (self._guidance.others.objects if self._guidance else [])
        return Result(
            frame=frame,
            stamp=stamp,
            backend=self.backend_name,
            decision=self._decider.decide(scene, objects),
            forward=self.facing and self.facing.side,
            **report(scene, objects, self._axis),
        )

    @timed("project")
    def _see(self, cloud: Cloud) -> tuple[ScanLayout, View, Facing]:
        self.layout = self.view = None
        while self.view is None or self._forward.finds_placeholders(self.view.image):
            turned, self.layout = self._forward.look(cloud)
            self.view = self._backend.see(turned, self.layout)
            book(self._backend.timing_ms)
        return cast(ScanLayout, self.layout), self.view, cast(Facing, self.facing)

    @timed("cluster")
    def _cluster(self, mask: Mask, ranges: F32) -> I32:
        return self._backend.cluster(mask, ranges)

    def _restart_axis(self) -> None:
        self._axis_finder = AxisFinder(self.config.track, self.config.evidence.walls)
        self._switches = Switches(self.config.track, Envelope(self.config.envelope))

    @property
    def facing(self) -> Facing | None:
        """How the clouds are turned into the result's axes, once that is known."""
        return self._forward.facing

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


def _checked(config: Config | None, line: Line | None) -> tuple[Config, Line | None]:
    if not isinstance(config, Config | None):
        raise InputError(f"the settings must be a Config, not {type(config).__name__}; see Config.from_toml")
    if not isinstance(line, Line | None):
        raise InputError(f"the line must be a Line, not {type(line).__name__}; see Line.load")
    config = config or Config()
    if line:
        line.check_gauge(config.track)
    return config, line
