"""Which side of the cloud looks ahead, and the layout of the rays there."""

from typing import get_args

from ..cpu.backend import CpuBackend
from ..stages.axis.finder import AxisFinder
from ..stages.core.cloud import Cloud
from ..stages.core.errors import NoEvidence
from ..stages.core.motion import UNKNOWN_MOTION
from ..stages.core.scan_layout import ScanLayout
from ..stages.core.settings import Forward
from ..stages.core.timing import timed
from ..stages.layout.learning import LayoutLearner
from .config import Config

CLEARER = 1.6  # how much better one side must show a track than any other
LOST_FRAMES = 50  # without a track, after which `auto` looks round again


class ForwardFinder:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._auto = config.sensor.forward == "auto"
        self._learners = {side: LayoutLearner(config.sensor, side) for side in get_args(Forward)}
        self._backend = CpuBackend()  # trying four layouts on a GPU would capture four graphs
        self._lost_frames = 0
        self.side: Forward | None = None if config.sensor.forward == "auto" else config.sensor.forward

    @timed("layout")
    def layout(self, cloud: Cloud) -> ScanLayout:
        """Raises `NoEvidence` until a side is known and has shown its rays."""
        learners = [self._learners[self.side]] if self.side else self._learners.values()
        layouts = [layout for learner in learners if (layout := learner.update(cloud))]
        if not layouts:
            raise NoEvidence("no_data")
        if self.side:
            return layouts[0]
        ranked = sorted(((self._strength(cloud, layout), i) for i, layout in enumerate(layouts)), reverse=True)
        if ranked[0][0] == 0:
            raise NoEvidence("no_track")
        if len(ranked) > 1 and ranked[0][0] < CLEARER * ranked[1][0]:
            raise NoEvidence("forward_ambiguous")
        self.side = layouts[ranked[0][1]].forward
        return layouts[ranked[0][1]]

    def note(self, track_found: bool) -> None:
        self._lost_frames = 0 if track_found or self.side is None else self._lost_frames + 1
        if self._auto and self._lost_frames >= LOST_FRAMES:
            self.side, self._lost_frames = None, 0

    def _strength(self, cloud: Cloud, layout: ScanLayout) -> float:
        finder = AxisFinder(self._config.track, self._config.evidence.walls)
        try:
            return finder.update(self._backend.see(cloud, layout).image, layout, UNKNOWN_MOTION, 0.0).strength
        except NoEvidence:
            return 0.0
