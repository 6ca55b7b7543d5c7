"""The plane and the axis: from the rails and on along the walls or, on a road, from the vehicle's own path."""

import math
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
from ..plane.alignment import lay_through, new_alignment
from ..plane.ground import find_ground
from ..plane.mount import Mount, has_jumped, mount_of, plane_of
from ..plane.rail_profile import RAILS_REACH_M
from ..plane.rails import CLEAR_STRIPS, Rails, find_rails
from .march import SLICE_X, march
from .masts import find_poles
from .memory import Estimate
from .outline import new_outline, trace_outline
from .path import own_path
from .section import new_section
from .uncertainty import SIGMA_MARGIN, AxisUncertainty

HALF_SLICE_M = 5  # a slice's returns reach this far past its middle
KNOCKED_BY_RAD = (0.0, 0.16, -0.16, 0.32, -0.32)  # each search spans 0.1 to either side
NOSE_M = 6  # anyone who stands farther away hides only a part of the rails
CARRIED_M = 200.0  # without rails: longer than a level crossing, a washing plant or a flooded stretch
FAST_MPS = 25.0  # taken for that while the speed is unknown

# Without rails: the sensor stays where it was over the track, and the line ahead changes gradually.
MOUNT_SIGMA = np.array([0.05, 0.015, 0.008])  # sideways, up and roll: the body's sway
CARRIED_X_M = np.array([0.0, 15.0, 35.0])  # three places fix an arc
CARRIED_GROWTH = np.array([0.004, 0.002, 0.0005])  # for each metre of x
WALLS_FROM_M = 45.0  # trusted this far with no rails, it was the walls that showed the way


@dataclass(frozen=True, slots=True)
class Course:
    plane: Plane
    axis: Axis
    strength: float  # how clearly this side shows a track; 0 without plain rails, unless it runs on a road
    mount_moved: bool = False  # the sensor has just turned against the track, or the rails have vanished at once


class AxisFinder:
    def __init__(self, settings: TrackSettings, use_walls: bool) -> None:
        self._settings, self._use_walls = settings, use_walls
        self._line, self._section, self._outline = new_alignment(), new_section(), new_outline()
        self._uncertainty = AxisUncertainty(settings.gauge_m)
        self._road: Plane | None = None
        self._mount: Mount | None = None
        self._railless_s = self._railless_m = 0.0
        self._was_clear = self._in_doubt = False

    @timed("axis")
    def update(self, image: RangeImage, layout: ScanLayout, motion: Motion, dt_s: float, slope: float = 0.0) -> Course:
        """Raises `NoEvidence`.

        `motion` is that of the frame before, `dt_s` the time since the last course, and `slope` the mount's, about.
        """
        if not self._settings.rails:
            return self._on_road(image, motion)
        rails, anew = self._find_rails(image, slope)
        run_m = motion.travelled_m(dt_s)
        self._railless_s += dt_s
        self._railless_m += FAST_MPS * dt_s if run_m is None else abs(run_m)
        # Snow, water or a train cover rails little by little. If they vanish at once, the sensor may have turned.
        self._in_doubt = not rails.plain and (self._in_doubt or (self._was_clear and not rails.strength))
        self._was_clear = rails.plain and rails.strength >= CLEAR_STRIPS
        mount_moved = self._in_doubt
        if rails.plain or (rails.strength and self._mount and not self._in_doubt):
            mount = mount_of(self._line, None if anew else self._mount, dt_s)
            mount_moved = self._mount is not None and has_jumped(self._mount, mount, self._railless_s)
            self._mount, self._railless_s, self._railless_m = mount, 0.0, 0.0
        elif self._mount and self._uncertainty.last and self._railless_m < CARRIED_M:
            rails = Rails()
            self._carry_on(self._mount, self._uncertainty.last)
        else:
            raise NoEvidence("no_track")
        if mount_moved and rails.strength:
            self._uncertainty.last = None
        slices = self._extend(image, layout)
        seen_m = float(slices[:, SLICE_X].max(initial=RAILS_REACH_M - HALF_SLICE_M)) + HALF_SLICE_M
        axis = self._uncertainty.update(self._line, self._outline, slices, seen_m, run_m, dt_s, rails.followed_m)
        source: Source = (
            "walls" if axis.trusted_m > WALLS_FROM_M and self._use_walls else "rails" if rails.strength else "path"
        )
        axis = _only_at_the_nose(axis) if self._in_doubt else replace(axis, source=source)
        return Course(plane_of(self._line), axis, rails.strength if rails.plain else 0.0, mount_moved)

    def _find_rails(self, image: RangeImage, slope: float) -> tuple[Rails, bool]:
        """Where they last were or, unless they show plainly there, in the whole view; and whether it took that."""
        gauge_m, mount = self._settings.gauge_m, self._mount
        rails = find_rails(image, gauge_m, mount, self._line, slope)
        if rails.plain or mount is None:
            return rails, False
        ground, line = find_ground(image, None), new_alignment()
        slope = math.tan(math.radians(ground.pitch_deg)) if ground else mount.slope
        for turn_rad in KNOCKED_BY_RAD:
            if (elsewhere := find_rails(image, gauge_m, None, line, slope, mount.heading + turn_rad)).plain:
                self._line = line
                return elsewhere, True
        return rails, False

    def _on_road(self, image: RangeImage, motion: Motion) -> Course:
        plane = find_ground(image, self._road)
        if plane is None:
            raise NoEvidence("no_track")
        self._road = plane
        return Course(plane, own_path(image, plane, motion), 1.0)

    def _carry_on(self, mount: Mount, last: Estimate) -> None:
        """Lay the near line as it was in the last frame."""
        value, sigma = last.line[CARRIED_X_M.astype(int)], MOUNT_SIGMA + CARRIED_X_M[:, None] * CARRIED_GROWTH
        value[0] = mount[:3]
        sigma[1:, :2] = np.hypot(sigma[1:, :2], last.sigma_m[CARRIED_X_M[1:].astype(int)] / SIGMA_MARGIN)
        lay_through(self._line, CARRIED_X_M, value, sigma)

    def _extend(self, image: RangeImage, layout: ScanLayout) -> F64:
        """Carry the line on past the rails. Returns the slices that were used."""
        if not self._use_walls:
            return np.zeros((0, 5))
        trace_outline(image, layout, self._line, self._outline)
        poles = find_poles(image.xyz, image.near, layout.column_step_rad, self._line.table, self._outline)
        return march(self._line, self._outline, self._section, poles, self._settings.gauge_m, self._uncertainty.stray_m)


def _only_at_the_nose(axis: Axis) -> Axis:
    """Nothing is called clear, but whoever has stepped in front of the sensor and hides the rails is still found."""
    kept = slice(NOSE_M + 1)
    return Axis(axis.points[kept], axis.roll_rad[kept], axis.sigma_y_m[kept], axis.sigma_z_m[kept], 0.0, "path")
