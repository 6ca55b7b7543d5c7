"""The plane and the axis: from the rails, else from the walls, else from the vehicle's own path."""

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
from ..plane.mount import Mount, mount_of, plane_of
from ..plane.rail_profile import RAILS_REACH_M
from ..plane.rails import PLAIN_STRIPS, find_rails
from .march import SLICE_X, march
from .masts import find_poles
from .outline import new_outline, trace_outline
from .path import own_path
from .section import new_section
from .uncertainty import SIGMA_MARGIN, AxisUncertainty

HALF_SLICE_M = 5  # a slice's returns reach this far past its middle
MOUNT_TIMEOUT_S = 3.0  # without rails, after which they are sought anywhere again

# Without rails: the sensor stays where it was over the track, and the line ahead changes gradually.
MOUNT_SIGMA = np.array([0.05, 0.015, 0.008])  # sideways, up and roll: the body's sway
UNKNOWN_MOUNT_SIGMA = np.array([0.15, 0.05, 0.02])  # taken to be over the middle, with the floor for rail tops
CARRIED_X_M = np.array([0.0, 15.0, 35.0])  # three places fix an arc
CARRIED_GROWTH = np.array([0.004, 0.002, 0.0005])  # for each metre of x
WALLS_FROM_M = 45.0  # trusted this far with no rails, it was the walls that showed the way


@dataclass(frozen=True, slots=True)
class Course:
    plane: Plane
    axis: Axis
    strength: float  # how clearly this side shows a track; 0 without plain rails, unless it runs on a road


class AxisFinder:
    def __init__(self, settings: TrackSettings, use_walls: bool) -> None:
        self._settings, self._use_walls = settings, use_walls
        self._line, self._section, self._outline = new_alignment(), new_section(), new_outline()
        self._uncertainty = AxisUncertainty(settings.gauge_m)
        self._road: Plane | None = None
        self._mount: Mount | None = None
        self._railless_s = 0.0

    @timed("axis")
    def update(self, image: RangeImage, layout: ScanLayout, motion: Motion, dt_s: float, slope: float = 0.0) -> Course:
        """Raises `NoEvidence`.

        `motion` is that of the frame before, `dt_s` the time since the last course, and `slope` the mount's, about.
        """
        if not self._settings.rails:
            return self._on_road(image, motion)
        expected = self._mount if self._railless_s < MOUNT_TIMEOUT_S else None
        strength, rails_m = find_rails(image, self._settings.gauge_m, expected, self._line, slope)
        self._railless_s = 0.0 if strength else self._railless_s + dt_s
        if not strength and not self._lay_without_rails(image):
            raise NoEvidence("no_track")
        slices = self._extend(image, layout)
        seen_m = float(slices[:, SLICE_X].max(initial=RAILS_REACH_M - HALF_SLICE_M)) + HALF_SLICE_M
        axis = self._uncertainty.update(
            self._line, self._outline, slices, seen_m, motion.travelled_m(dt_s), dt_s, rails_m
        )
        if strength:
            self._mount = mount_of(self._line, expected, dt_s)
        source: Source = (
            "walls" if axis.trusted_m > WALLS_FROM_M and self._use_walls else "rails" if strength else "path"
        )
        if source == "path" and self._mount is None:
            self._uncertainty.last = None
            raise NoEvidence("no_track")
        return Course(plane_of(self._line), replace(axis, source=source), strength if strength >= PLAIN_STRIPS else 0.0)

    def _on_road(self, image: RangeImage, motion: Motion) -> Course:
        plane = find_ground(image, self._road)
        if plane is None:
            raise NoEvidence("no_track")
        self._road = plane
        return Course(plane, own_path(image, plane, motion), 1.0)

    def _lay_without_rails(self, image: RangeImage) -> bool:
        growth = CARRIED_X_M[:, None] * CARRIED_GROWTH
        if self._mount and (last := self._uncertainty.last):
            value, sigma = last.line[CARRIED_X_M.astype(int)], MOUNT_SIGMA + growth
            value[0] = self._mount[:3]
            sigma[1:, :2] = np.hypot(sigma[1:, :2], last.sigma_m[CARRIED_X_M[1:].astype(int)] / SIGMA_MARGIN)
        elif ground := find_ground(image, None):
            up_m = CARRIED_X_M * math.tan(math.radians(ground.pitch_deg)) - ground.height_m
            value = np.column_stack([np.zeros(3), up_m, np.full(3, -math.radians(ground.roll_deg))])
            sigma = UNKNOWN_MOUNT_SIGMA + growth * (10, 2, 2)
        else:
            return False
        lay_through(self._line, CARRIED_X_M, value, sigma)
        return True

    def _extend(self, image: RangeImage, layout: ScanLayout) -> F64:
        """Carry the line on past the rails. Returns the slices that were used."""
        if not self._use_walls:
            return np.zeros((0, 5))
        trace_outline(image, layout, self._line, self._outline)
        poles = find_poles(image.xyz, image.near, layout.column_step_rad, self._line.table, self._outline)
        return march(self._line, self._outline, self._section, poles, self._settings.gauge_m, self._uncertainty.stray_m)
