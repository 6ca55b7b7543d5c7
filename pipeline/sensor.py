"""The sensor's front end: from a cloud to the returns of solid things, on the grid of the sensor's rays."""

from typing import cast

from ..stages.admission.admission import Admission, Tick
from ..stages.core.backend import Backend
from ..stages.core.cloud import SENSOR_DEGRADED, SENSOR_FAULT, WINDOW_BLOCKED, Cloud
from ..stages.core.errors import NoEvidence
from ..stages.core.images import View
from ..stages.core.motion import Motion
from ..stages.core.scan_layout import ScanLayout
from ..stages.core.timing import book, timed
from ..stages.echoes.solids import solid_returns
from ..stages.frame import Frame
from ..stages.layout.facing import Facing
from .config import Config
from .forward import ForwardFinder

WORKING_STATES = (None, "", SENSOR_DEGRADED, WINDOW_BLOCKED)  # a state that nobody knows is a fault


class Sensor:
    def __init__(self, config: Config, backend: Backend) -> None:
        self._config = config
        self._backend = backend
        self._admission = Admission(config.sensor.frame_id)
        self._forward = ForwardFinder(config)
        self.layout: ScanLayout | None = None
        self.view: View | None = None  # of the latest frame; its arrays are reused by the next

    @property
    def facing(self) -> Facing | None:
        return self._forward.facing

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

    def admit(self, cloud: Cloud) -> Tick:
        return self._admission.admit(cloud)

    def see(self, cloud: Cloud, tick: Tick, motion: Motion) -> Frame:
        """`motion` is that of the frame before. Raises `NoEvidence`."""
        self.view = None
        if tick.refusal or cloud.sensor_state not in WORKING_STATES:
            raise NoEvidence(tick.refusal or SENSOR_FAULT)
        layout, view = self._project(cloud)
        solids = solid_returns(view.image, layout, self._config.sensor.min_range_m, self._config.vehicle.nose_m)
        return Frame(solids, view.lamina, layout, cast(Facing, self.facing))

    def note(self, track_found: bool) -> None:
        """With `sensor.forward = "auto"`, a side that shows no track for long is given up."""
        self._forward.note(track_found)

    @timed("project")
    def _project(self, cloud: Cloud) -> tuple[ScanLayout, View]:
        self.layout = self.view = None
        while self.view is None or self._forward.finds_placeholders(self.view.image):
            turned, self.layout = self._forward.look(cloud)
            self.view = self._backend.see(turned, self.layout)
            book(self._backend.timing_ms)
        return cast(ScanLayout, self.layout), self.view
