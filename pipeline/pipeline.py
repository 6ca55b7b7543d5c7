"""The per-frame algorithm."""

from dataclasses import dataclass, replace
from traceback import format_exception
from typing import Any, Literal, Self, cast

import structlog
from numpy.typing import ArrayLike

from ..stages.admission.admission import Tick
from ..stages.axis.finder import AxisFinder
from ..stages.axis.memory import AxisMemory
from ..stages.core.arrays import F32
from ..stages.core.axis import Axis
from ..stages.core.cloud import Cloud
from ..stages.core.envelope import Envelope
from ..stages.core.errors import INTERNAL_ERROR, InputError, NoEvidence
from ..stages.core.images import RangeImage, View
from ..stages.core.motion import Motion
from ..stages.core.physics import LONGEST_GAP_S
from ..stages.core.scan_layout import ScanLayout
from ..stages.core.timing import Stopwatch, timed
from ..stages.decision import decide
from ..stages.layout.facing import Facing
from ..stages.line.line import Line
from ..stages.line.locator import Whereabouts
from ..stages.motion.odometry import LidarOdometry
from ..stages.routes.routes import Routes
from ..stages.scene import Scene
from ..stages.tracks.detector import Detector
from ..stages.tracks.lookout import Lookout
from ..stages.tracks.tracker import Tracker
from ..stages.train.model import TrainModel
from ..stages.visibility.visibility import VisibilityMeter
from .backends.choice import open_backend
from .config import Config
from .diagnosis import Diagnosis
from .memory import Memory
from .reports import report, sensor_warnings, warnings_of
from .result import MotionReport, Result
from .sensor import Sensor

log = structlog.get_logger()

MOUNT_WARNING_S = 10.0  # long enough for a monitor that polls to see it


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
        self,
        config: Config | None = None,
        backend: Literal["auto", "gpu", "cpu"] = "cpu",
        line: Line | None = None,
        memory: Memory | None = None,
    ) -> None:
        self.config, self.line = _checked(config, line)
        self.sight: Sight | None = None  # of the latest frame; its arrays are reused by the next
        self.failed_frames = 0  # on which a stage raised an error
        self._backend = open_backend(backend)
        self._frame = -1
        self.recall(memory or Memory())

    def step(self, cloud: Cloud | ArrayLike) -> Result:
        """Decide on one frame. Raises `InputError` if it is no cloud; nothing in a cloud makes this raise."""
        cloud = cloud if isinstance(cloud, Cloud) else Cloud(cast(Any, cloud))
        self._frame += 1
        self.sight = None
        with Stopwatch() as stopwatch:
            tick = Tick()
            try:
                tick = self._sensor.admit(cloud)
                if not tick.is_repeat:
                    self._let_time_pass(cloud, tick.dt_s)
                    self._scene = self._perceive(cloud, self._after_a_restart(tick))
                    self._note_track(self._scene)
            except Exception as error:
                self._scene = self._without_evidence(error, cloud, tick.dt_s)
            result = self._result(self._scene, self._frame, self._sensor.stamp, cloud.frame_id or None)
            result.timing_ms.update(stopwatch.read())
            return result

    def _perceive(self, cloud: Cloud, tick: Tick) -> Scene:
        """A stage that finds nothing to work on raises `NoEvidence`."""
        memory = self._memory
        dt_s = memory.since_s
        frame = self._sensor.see(cloud, tick, memory.motion)
        course = self._axis.update(frame.track_image, memory.motion, dt_s, frame.facing.slope)
        seen = self._routes.along_the_rails(frame, course.axis, memory.motion.travelled_m(dt_s))
        motion = self._odometry.update(
            frame.image, frame.layout, seen.axis, seen.points, dt_s, cloud.speed_mps, tick.timed, cloud.yaw_rate_dps
        )
        corridors = self._routes.update(frame, seen, motion, dt_s, cloud.route)
        views = self._lookout.watch(frame, corridors, motion.travelled_m(dt_s), dt_s)
        self._tracker.update(memory.tracks, views, motion, tick.dt_s, dt_s)
        track_in_cloud = seen.axis.frames[0] @ frame.facing.rotation
        train = self._train.update(memory.train, cloud, track_in_cloud, corridors[0].gradient_percent, motion, dt_s)
        self.sight = Sight(frame.image, seen.axis, seen.points, motion, dt_s)
        warnings = warnings_of(cloud, views[0].visibility, self.line, self._sensor.range_is_cut)
        return Scene.of(train, course, views, warnings)

    def _after_a_restart(self, tick: Tick) -> Tick:
        """A sensor that froze before the restart still sends its old picture, which would put an intruder too far."""
        is_doubted = tick.may_be_frozen and self._memory.tracks.any_restored
        return replace(tick, refusal=tick.refusal or "starting") if is_doubted else tick

    def _let_time_pass(self, cloud: Cloud, dt_s: float) -> None:
        self._train.hear(self._memory.train, cloud, dt_s)
        self._memory.since_s += dt_s
        self._memory.mount_warning_s = max(self._memory.mount_warning_s - dt_s, 0.0)
        if dt_s > LONGEST_GAP_S:
            self._forget_axis()

    def _note_track(self, scene: Scene) -> None:
        if scene.mount_moved:
            self._memory.mount_warning_s = MOUNT_WARNING_S
        self._memory.motion = scene.train.motion
        self._memory.since_s = 0.0
        self._sensor.note(track_found=True)
        self._diagnosis.note_track()

    def _without_evidence(self, error: Exception, cloud: Cloud, dt_s: float) -> Scene:
        reason = error.reason if isinstance(error, NoEvidence) else INTERNAL_ERROR
        if reason == INTERNAL_ERROR:
            # As text: structlog's default would render every local array, for seconds.
            log.error("frame_failed", frame=self._frame, exception="".join(format_exception(error)))
            self.failed_frames += 1
            self._forget_axis()
        elif reason == "no_track":
            self._sensor.note(track_found=False)
        motion = self._memory.motion.carried(self._memory.since_s)
        self._tracker.coast(self._memory.tracks, motion, dt_s)
        hint = self._diagnosis.hint(cloud, self._sensor.likely_layout) if reason in ("no_track", "no_data") else None
        train = self._train.describe(self._memory.train, motion)
        return Scene(train, blind_for=reason, warnings=sensor_warnings(cloud), hint=hint)

    def idle(self, reason: str, hint: str | None = None) -> Result:
        """The result while no frame comes: `blind` for `reason`, or the brake that is held."""
        scene = Scene(self._scene.train, blind_for=reason, hint=hint)
        return replace(self._result(scene), motion=MotionReport())

    def acknowledge(self, idle_s: float = 0.0) -> list[int]:
        """An operator has checked the track: drop the intruders that can no longer be seen, and return their ids.

        One that is in view stays. `idle_s` is the time since the last frame, if the frames have stopped.
        """
        self._memory.lost_for = None
        ended = self._memory.tracks.acknowledge(idle_s)
        log.info("acknowledged", track_ids=[t.id for t in ended], distances_m=[round(t.distance_m, 1) for t in ended])
        return [tracked.id for tracked in ended]

    def reconfigure(self, config: Config, line: Line | None = None) -> None:
        """Go on with other settings or another line. The memory stays. Raises `InputError`."""
        before = self.config
        self.config, self.line = _checked(config, line)
        if before.model_copy(update={"braking": self.config.braking}) != self.config:
            self._sensor.reconfigure(self.config)
            self._memory.axis = AxisMemory()
            self._start_finding()
        self._start_deciding()

    def remember(self) -> Memory:
        """A copy of all that is remembered, for another pipeline or for the disk."""
        return self._memory.copy()

    def recall(self, memory: Memory) -> None:
        """Start again from this memory, as if its last frame had just passed."""
        self._memory = memory.copy()
        self._sensor = Sensor(self.config, self._backend)
        self._start_finding()
        self._start_deciding()
        train = self._train.describe(memory.train, memory.motion.carried(memory.since_s))
        self._scene = Scene(train, blind_for="no_data")

    def _start_finding(self) -> None:
        """The stages that learn from the frames as they go. All that they know, a few frames teach them again."""
        config = self.config
        envelope = Envelope(config.envelope)
        meter = VisibilityMeter(envelope, config.evidence.lamina, config.vehicle.nose_m)
        cluster = timed("cluster")(self._backend.cluster)
        self._axis = AxisFinder(config.track, config.evidence.walls, self._memory.axis)
        self._odometry = LidarOdometry(config.track, self._memory.motion)
        self._lookout = Lookout(meter, Detector(envelope, config.evidence.lamina, not config.track.rails, cluster))
        self._diagnosis = Diagnosis(config)

    def _start_deciding(self) -> None:
        """The stages that keep what they know in the memory."""
        config = self.config
        memory = self._memory
        envelope = Envelope(config.envelope)
        line_digest = self.line and self.line.digest
        if memory.routes.whereabouts.line_digest != line_digest:
            memory.routes.whereabouts = Whereabouts(line_digest)
        self._routes = Routes(config.track, envelope, self.line, memory.routes)
        self._tracker = Tracker(envelope, config.braking.top_speed_mps, config.evidence.over_frames)
        self._train = TrainModel(config.braking, config.vehicle)

    def _forget_axis(self) -> None:
        self._memory.axis = AxisMemory()
        self._axis = AxisFinder(self.config.track, self.config.evidence.walls, self._memory.axis)
        self._routes.forget_switch()

    def _result(
        self, scene: Scene, frame: int | None = None, stamp: float | None = None, sensor: str | None = None
    ) -> Result:
        memory = self._memory
        if memory.lost_for:
            scene = replace(scene, blind_for="state_lost", hint=memory.lost_for)
        decision, memory.brake = decide(scene, memory.tracks.relevant, memory.brake)
        return Result(
            frame=frame,
            stamp=stamp,
            sensor=sensor,
            backend=self.backend_name,
            decision=decision,
            forward=self.facing and self.facing.side,
            **report(scene, memory, decision),
        )

    @property
    def layout(self) -> ScanLayout | None:
        return self._sensor.layout

    @property
    def view(self) -> View | None:
        """Of the latest frame. Its arrays are reused by the next."""
        return self._sensor.view

    @property
    def facing(self) -> Facing | None:
        """How the clouds are turned into the result's axes, once that is known."""
        return self._sensor.facing

    @property
    def backend_name(self) -> str:
        return self._backend.name

    @property
    def fallback_reason(self) -> str | None:
        """Why the CPU serves although a GPU was asked for."""
        return self._backend.fallback_reason

    @property
    def unfused_reason(self) -> str | None:
        """Why a GPU runs torch's own operations, and not the faster fused kernels."""
        return self._backend.unfused_reason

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
