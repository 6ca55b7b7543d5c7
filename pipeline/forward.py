"""Which way the sensor looks along the track, and the layout of its rays there."""

import math
from dataclasses import replace

from ..cpu.backend import CpuBackend
from ..stages.axis.finder import AxisFinder
from ..stages.core.cloud import Cloud, SensorPose
from ..stages.core.errors import NoEvidence
from ..stages.core.images import RangeImage
from ..stages.core.motion import UNKNOWN_MOTION
from ..stages.core.scan_layout import ScanLayout
from ..stages.core.settings import SensorSettings
from ..stages.core.timing import timed
from ..stages.echoes.placeholders import SAME_RANGE_M, placeholder_range_m
from ..stages.layout.deskew import with_timing
from ..stages.layout.facing import Facing, facings
from ..stages.layout.learning import LayoutLearner
from ..stages.layout.rays import rays_of
from .config import Config

CLEARER = 1.6  # how much better one side must show a track than any other
TIMED_POINTS = 10_000  # about so many show how the sector is scanned
LOST_FRAMES = 50  # without a track, after which `auto` looks round again


class Side:
    """The sector of one facing."""

    def __init__(self, facing: Facing, sensor: SensorSettings) -> None:
        self.facing = facing
        position_m = facing.position_m if facing.renaming else (0.0, 0.0, 0.0)
        self._sensor = sensor.model_copy(update={"position_m": position_m})
        self._learner = LayoutLearner(self._sensor, facing.renaming or "+x")
        self._learned: ScanLayout | None = None
        self.layout: ScanLayout | None = None

    def look(self, cloud: Cloud, placeholder_m: float = math.inf) -> tuple[Cloud, ScanLayout] | None:
        """The cloud as the dense stages are to read it, and its layout. None until it has shown its rays."""
        turned = cloud if self.facing.renaming else self.facing.turn(cloud)
        if (learned := self._learner.update(turned)) is None:
            return None
        max_range_m = min(learned.max_range_m, placeholder_m - 2 * SAME_RANGE_M)
        if self.layout is None or learned is not self._learned or max_range_m != self.layout.max_range_m:
            sample = slice(None, None, len(cloud.points) // TIMED_POINTS | 1)
            rays = rays_of(turned.points[sample], self._sensor, learned.forward)
            self._learned = learned
            self.layout = with_timing(replace(learned, max_range_m=max_range_m), rays, cloud.points[sample])
        return turned, self.layout


class ForwardFinder:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._auto = config.sensor.forward == "auto"
        self._backend = CpuBackend()  # trying four layouts on a GPU would capture four graphs
        self._lost_frames = 0
        self.placeholder_m = math.inf  # the range that stands for no return
        self._face(None)

    @property
    def facing(self) -> Facing | None:
        return self._side.facing if self._side else None

    @property
    def layout(self) -> ScanLayout | None:
        """That of the side in use or, while none shows a track, of the densest."""
        layouts = [side.layout for side in ([self._side] if self._side else self._sides) if side.layout]
        return max(layouts, key=lambda layout: layout.person_range_m, default=None)

    @timed("layout")
    def look(self, cloud: Cloud) -> tuple[Cloud, ScanLayout]:
        """Raises `NoEvidence` until a side is known and has shown its rays."""
        if cloud.pose != self._pose:
            self._face(cloud.pose)
        sides = [self._side] if self._side else self._sides
        seen = {side: look for side in sides if (look := side.look(cloud, self.placeholder_m))}
        if not seen:
            raise NoEvidence("no_data")
        if not self._side:
            strengths = {side: self._strength(side.facing, *look) for side, look in seen.items()}
            best, *others = sorted(seen, key=lambda side: -strengths[side])
            if not strengths[best]:
                raise NoEvidence("no_track")
            if others and strengths[best] < CLEARER * strengths[others[0]]:
                raise NoEvidence("forward_ambiguous")
            self._side = best
        return seen[self._side]

    @timed("layout")
    def finds_placeholders(self, image: RangeImage) -> bool:
        """If so, the layout leaves them out from now on."""
        found_m = placeholder_range_m(image.far) if self.placeholder_m == math.inf else math.inf
        self.placeholder_m = min(self.placeholder_m, found_m)
        return found_m < math.inf

    def note(self, track_found: bool) -> None:
        self._lost_frames = 0 if track_found or self._side is None else self._lost_frames + 1
        if self._auto and self._lost_frames >= LOST_FRAMES:
            self._side, self._lost_frames = None, 0

    def _face(self, pose: SensorPose | None) -> None:
        self._pose = pose
        self._sides = [Side(one, self._config.sensor) for one in facings(self._config.sensor, pose)]
        self._side = None if self._auto else self._sides[0]

    def _strength(self, facing: Facing, cloud: Cloud, layout: ScanLayout) -> float:
        finder = AxisFinder(self._config.track, self._config.evidence.walls)
        image = self._backend.see(cloud, layout).image
        try:
            return finder.update(image, UNKNOWN_MOTION, 0.0, facing.slope).strength
        except NoEvidence:
            return 0.0
