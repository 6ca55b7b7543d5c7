"""The sensor's front end: from a cloud to the returns of solid things, on the grid of the sensor's rays."""

from dataclasses import fields
from functools import lru_cache
from typing import cast

import numpy as np

from ..cpu.project import Projector
from ..stages.admission.admission import Admission, Tick
from ..stages.core.arrays import F32
from ..stages.core.backend import Backend
from ..stages.core.cloud import SENSOR_DEGRADED, SENSOR_FAULT, WINDOW_BLOCKED, Cloud
from ..stages.core.errors import NoEvidence
from ..stages.core.images import RangeImage, TimedImage, View
from ..stages.core.motion import Motion
from ..stages.core.point_bytes import point_bytes
from ..stages.core.scan_layout import ScanLayout
from ..stages.core.timing import book, timed
from ..stages.echoes.solids import solid_returns
from ..stages.frame import Frame
from ..stages.layout.deskew import ScanClock, deskewed
from ..stages.layout.facing import Facing
from ..stages.layout.overlay import BedOverlay
from ..stages.layout.rays import cuts_returns
from .config import Config
from .forward import ForwardFinder

WORKING_STATES = (None, "", SENSOR_DEGRADED, WINDOW_BLOCKED)  # a state that nobody knows is a fault
# A spinning sensor crosses the sector faster than this. What little that skews its picture, the odometry learns.
SNAPSHOT_S = 0.04
RANGE_CHECK_EVERY = 20  # frames
NEAR_LIMIT = 0.8  # of `sensor.max_range_m`


class Sensor:
    def __init__(self, config: Config, backend: Backend) -> None:
        self._config = config
        self._backend = backend
        self._admission = Admission(config.sensor.frame_id)
        self._forward = ForwardFinder(config)
        self._overlay = lru_cache(1)(BedOverlay)
        self._projector = lru_cache(1)(Projector)
        self._clock = ScanClock()
        self._frames = 0
        self.range_is_cut = False  # `sensor.max_range_m` leaves out real returns
        self.layout: ScanLayout | None = None
        self.view: View | None = None  # of the latest frame; its arrays are reused by the next

    @property
    def facing(self) -> Facing | None:
        return self._forward.facing

    @property
    def likely_layout(self) -> ScanLayout | None:
        """As `layout`, but also while no side is known to be forward."""
        return self._forward.layout

    @property
    def stamp(self) -> float | None:
        """Of the latest cloud, if it has one."""
        return self._admission.stamp

    def reconfigure(self, config: Config) -> None:
        """The same sensor keeps its clocks and its last pictures, or a frozen one would pass for new."""
        if config.sensor.frame_id != self._config.sensor.frame_id:
            self._admission = Admission(config.sensor.frame_id)
        self._config = config
        self._forward = ForwardFinder(config)
        self.range_is_cut = False

    def admit(self, cloud: Cloud) -> Tick:
        return self._admission.admit(cloud)

    def see(self, cloud: Cloud, tick: Tick, motion: Motion) -> Frame:
        """`motion` is that of the frame before. Raises `NoEvidence`."""
        self.view = None
        if tick.refusal or cloud.sensor_state not in WORKING_STATES:
            raise NoEvidence(tick.refusal or SENSOR_FAULT)
        layout, view = self._project(cloud, tick.dt_s, motion)
        solids = solid_returns(view.image, layout, self._config.sensor.min_range_m, self._config.vehicle.nose_m)
        return Frame(solids, view.lamina, layout, cast(Facing, self.facing), self._overlay(layout).fill(solids.image))

    def note(self, track_found: bool) -> None:
        """With `sensor.forward = "auto"`, a side that shows no track for long is given up."""
        self._forward.note(track_found)

    @timed("project")
    def _project(self, cloud: Cloud, dt_s: float, motion: Motion) -> tuple[ScanLayout, View]:
        self.layout = self.view = None
        while self.view is None or self._forward.finds_placeholders(self.view.image):
            turned, self.layout = self._forward.look(cloud)
            is_smeared = self.layout.scan_s > SNAPSHOT_S
            times_s = self._clock.times_from_middle_s(cloud.points, dt_s) if is_smeared else None
            self.view = self._view(turned, times_s, self.layout, motion)
            book(self._backend.timing_ms)
            self._check_range(turned, self.layout, self.view.image)
        return cast(ScanLayout, self.layout), self.view

    def _check_range(self, cloud: Cloud, layout: ScanLayout, image: RangeImage) -> None:
        """Now and then, and only if returns come close to the limit, since it reads the whole cloud."""
        self._frames += 1
        limit_m = self._config.sensor.max_range_m
        if self._frames % RANGE_CHECK_EVERY == 1 and not self.range_is_cut and image.far.max() > NEAR_LIMIT * limit_m:
            self.range_is_cut = cuts_returns(cloud, layout, limit_m)

    def _view(self, cloud: Cloud, times_s: F32 | None, layout: ScanLayout, motion: Motion) -> View:
        if times_s is None:
            return self._backend.see(cloud, layout)
        cloud = deskewed(cloud, times_s, layout, motion)
        view = self._backend.see(cloud, layout)
        planes = {field.name: getattr(view.image, field.name) for field in fields(RangeImage)}
        time_s = self._by_ray(cloud, times_s, layout) if layout.revisits else None
        return View(TimedImage(**planes, time_s=time_s, deskewed_mps=motion.known_mps or 0.0), view.lamina)

    def _by_ray(self, cloud: Cloud, values: F32, layout: ScanLayout) -> F32:
        """A value of each point as an image: it is projected in place of the intensity, into the same cells."""
        points = cloud.points.view(np.uint8).copy().view(cloud.points.dtype)  # a record-wise copy is far slower
        points["intensity"] = values
        return self._projector(layout).project(*point_bytes(points, layout.forward)).intensity
