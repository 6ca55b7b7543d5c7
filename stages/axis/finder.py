"""The plane and the axis: from the rails and on along the bed and the walls or, on a road, from the vehicle's path."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import F64
from ..core.axis import Axis, Plane, Source
from ..core.errors import NoEvidence
from ..core.images import RangeImage
from ..core.motion import Motion
from ..core.scan_layout import ScanLayout
from ..core.settings import TrackSettings
from ..core.timing import timed
from ..plane.alignment import sample
from ..plane.ground import find_ground
from ..plane.mount import plane_of
from ..plane.near_line import NearLine
from ..plane.rail_profile import RAILS_REACH_M
from .agreement import agreed
from .march import ROLL_RAD, SIGMA_Y, SIGMA_Z, Y, Z, march, new_workspace
from .memory import START_STATIONS, AxisMemory
from .path import own_path
from .relief import learn_relief, relief_of
from .slices import MIDDLES_M, cut_into_slices, no_slices
from .trust import TRUSTED_SIGMA_M, axis_of, doubted

NEAR_WIDENING = 1.5  # of the sigma of a near line, since its neighbouring values share their errors
# How far the line's first three stations move from one frame to the next: sideways, up and in roll.
SWAY_SIGMA = np.array([(0.03, 0.015, 0.01), (0.05, 0.02, 0.015), (0.1, 0.03, 0.015)])
LEAST_RELIEF_M = 28.0  # nearer, the view is too narrow for the whole bed. Faint rails still give the line well enough
KNOCKED_RAD = 0.1  # the sigma of a mount that may have turned: only what stands at the nose is still found
SLOWEST_MPS, USUAL_MPS = 6.0, 12.0  # the speed for which the track is laid out: at least, and while it is unknown
WALLS_FROM_M = 45.0  # trusted this far, it was the bed and the walls that showed the way


@dataclass(frozen=True, slots=True)
class Course:
    plane: Plane
    axis: Axis
    strength: float  # how clearly this side shows a track; 0 without plain rails, unless it runs on a road
    mount_moved: bool = False  # the sensor has just turned against the track, or the rails have vanished at once


class AxisFinder:
    def __init__(self, settings: TrackSettings, use_walls: bool, memory: AxisMemory | None = None) -> None:
        self._settings = settings
        self._use_walls = use_walls
        self._memory = memory or AxisMemory()
        self._near = NearLine(settings.gauge_m, self._memory.near)
        self._work = new_workspace()
        self._road: Plane | None = None

    @timed("axis")
    def update(self, image: RangeImage, layout: ScanLayout, motion: Motion, dt_s: float, slope: float = 0.0) -> Course:
        """Raises `NoEvidence`.

        `motion` is that of the frame before, `dt_s` the time since the last course, and `slope` the mount's, about.
        """
        if not self._settings.rails:
            return self._on_road(image, motion)
        memory, run_m = self._memory, motion.travelled_m(dt_s)
        mount_moved = self._near.update(image, slope, run_m, dt_s)
        rails, vanished = memory.near.rails, memory.near.vanished
        slices = cut_into_slices(image, layout) if self._use_walls and not vanished else no_slices(image)
        if rails.strength:
            known_m = max(rails.followed_m, LEAST_RELIEF_M)
            learn_relief(memory.relief_counts, slices, self._near.line.table, known_m, run_m or 0.0)
        speed_mps = USUAL_MPS if motion.known_mps is None else max(abs(motion.known_mps), SLOWEST_MPS)
        near = self._on_the_rails(rails.followed_m) if rails.strength else self._as_before(speed_mps * dt_s)
        relief = relief_of(memory.relief_counts, self._settings.gauge_m)
        stations = march(self._work, near, slices, relief, memory.mast_rows, speed_mps)
        self._remember(stations)
        before = memory.last
        axis = memory.last = axis_of(stations)
        if before and not mount_moved:
            axis = agreed(axis, before, run_m or 0.0)
        if vanished:
            axis = replace(doubted(axis, np.arange(len(axis.points), dtype=float) * KNOCKED_RAD), trusted_m=0.0)
        source: Source = "rails" if rails.strength else "path"
        axis = replace(axis, source="walls" if axis.trusted_m > WALLS_FROM_M and self._use_walls else source)
        return Course(plane_of(self._near.line), axis, rails.strength * rails.plain, mount_moved)

    def _on_the_rails(self, followed_m: float) -> F64:
        near = sample(self._near.line, MIDDLES_M[: max(np.count_nonzero(followed_m >= MIDDLES_M), START_STATIONS)])
        near[:, 1] *= NEAR_WIDENING
        return near

    def _as_before(self, run_m: float) -> F64:
        """The last line's start. Its doubt adds up until the surroundings confirm it, the faster in a curve."""
        near, mount = self._memory.start.copy(), self._memory.near.mount
        swing_m = MIDDLES_M[:START_STATIONS] * run_m * (mount.curvature if mount else 0.0)
        near[:, 1] = np.hypot(NEAR_WIDENING * near[:, 1], SWAY_SIGMA)
        near[:, 1, Y] = np.hypot(near[:, 1, Y], swing_m)
        return near

    def _remember(self, stations: F64) -> None:
        """A line that is carried on, and is unsure even at its start, is given up: only plain rails start the next."""
        start, near = self._memory.start, self._memory.near
        if not near.vanished:
            start[:, 0] = stations[:START_STATIONS, [Y, Z, ROLL_RAD]]
            start[:, 1, [Y, Z]] = stations[:START_STATIONS, [SIGMA_Y, SIGMA_Z]]
        if not near.rails.strength:
            x_m = MIDDLES_M[MIDDLES_M < RAILS_REACH_M][: len(stations)]
            self._near.carry_on(x_m, stations[: len(x_m), [Y, Z, ROLL_RAD]])
            if not (near.vanished or start[:, 1].max() < TRUSTED_SIGMA_M):
                near.mount = None

    def _on_road(self, image: RangeImage, motion: Motion) -> Course:
        plane = find_ground(image, self._road)
        if plane is None:
            raise NoEvidence("no_track")
        self._road = plane
        return Course(plane, own_path(image, plane, motion), 1.0)
