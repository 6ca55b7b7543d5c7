"""Which side of the cloud looks ahead, and the layout of the rays there."""

from typing import get_args

from ..cpu.backend import CpuBackend
from ..stages.axis_finder import AxisFinder
from ..stages.cloud import Cloud
from ..stages.layout import ScanLayout
from ..stages.layout_learning import LayoutLearner
from ..stages.motion import Motion
from ..stages.settings import Forward
from .config import Config

PLAINER = 1.6  # how much better one side must show a track than any other
LOST_FRAMES = 50  # without a track, after which `auto` looks round again


class ForwardFinder:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._auto = config.sensor.forward == "auto"
        self._learners = {side: LayoutLearner(config.sensor, side) for side in get_args(Forward)}
        self._backend = CpuBackend()  # trying four layouts on a GPU would capture four graphs
        self._lost_frames = 0
        self.side: Forward | None = None if config.sensor.forward == "auto" else config.sensor.forward
        self.why_not = "no_data"

    def layout(self, cloud: Cloud) -> ScanLayout | None:
        """None, for the reason in `why_not`, until a side is known and has shown its rays."""
        if self.side is not None:
            self.why_not = "no_data"
            return self._learners[self.side].update(cloud)
        layouts = [layout for learner in self._learners.values() if (layout := learner.update(cloud))]
        ranked = sorted(((self._strength(cloud, layout), i) for i, layout in enumerate(layouts)), reverse=True)
        if not ranked or ranked[0][0] == 0:
            self.why_not = "no_track" if ranked else "no_data"
        elif len(ranked) > 1 and ranked[0][0] < PLAINER * ranked[1][0]:
            self.why_not = "forward_ambiguous"
        else:
            self.side = layouts[ranked[0][1]].forward
            return layouts[ranked[0][1]]
        return None

    def note(self, track_found: bool) -> None:
        self._lost_frames = 0 if track_found else self._lost_frames + 1
        if self._auto and self._lost_frames >= LOST_FRAMES:
            self.side, self._lost_frames = None, 0

    def _strength(self, cloud: Cloud, layout: ScanLayout) -> float:
        finder = AxisFinder(self._config.track, self._config.evidence.walls)
        course = finder.update(self._backend.see(cloud, layout).image, layout, Motion(None, None, None), 0.0)
        return course.strength if course else 0.0
