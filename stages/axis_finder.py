"""The plane and the axis: from the rails, else from the walls, else from the vehicle's own path."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .alignment import HEADING, ROLL, SIDEWAYS, UP, Alignment, lay_through, new_alignment
from .axis import Axis, Plane, Source
from .axis_memory import Estimate, combine
from .calibration import Calibration
from .ground import find_ground
from .images import RangeImage
from .layout import ScanLayout
from .march import march
from .masts import find_poles
from .motion import Motion
from .outline import new_outline, trace_outline
from .path import own_path
from .rail_profile import RAILS_REACH_M
from .rails import AHEAD_M, Mount, find_rails
from .section import new_section
from .settings import TrackSettings
from .trust import CAUTION, axis_of, estimate_of

UNCHECKED = 1.4  # of sigma, with no frame before to hold it against
CHORD_M = 10
MOUNT_MEMORY_S = 10.0
DOUBT_MOUNT_S = 3.0  # without rails, after which they are sought anywhere again

# Without rails: the sensor stays where it was over the track, and the line ahead changes gradually.
MOUNT_SIGMA = np.array([0.05, 0.015, 0.008])
UNKNOWN_MOUNT_SIGMA = np.array([0.15, 0.05, 0.02])  # taken to be over the middle, with the floor for rail tops
CARRIED_X_M = np.array([0.0, 15.0, 35.0])
CARRIED_GROWTH = np.array([0.004, 0.002, 0.0005])  # for each metre of x
WALLS_FROM_M = 45.0  # trusted this far with no rails, it was the walls that showed the way


@dataclass(frozen=True, slots=True)
class Course:
    plane: Plane
    axis: Axis
    strength: float  # how plainly this side shows a track


class AxisFinder:
    def __init__(self, settings: TrackSettings, use_walls: bool) -> None:
        self._settings, self._use_walls = settings, use_walls
        self._line, self._section, self._outline = new_alignment(), new_section(), new_outline()
        self._calibration = Calibration()
        self._road: Plane | None = None
        self._mount: Mount | None = None
        self._railless_s = 0.0
        self._before: Estimate | None = None

    def update(self, image: RangeImage, layout: ScanLayout, motion: Motion, dt_s: float) -> Course | None:
        """`motion` is that of the frame before, and `dt_s` the time since the last course."""
        if not self._settings.rails:
            return self._on_road(image, motion)
        expected = self._mount if self._railless_s < DOUBT_MOUNT_S else None
        strength = find_rails(image, self._settings.gauge_m, expected, self._line)
        self._railless_s = 0.0 if strength else self._railless_s + dt_s
        if not strength and not self._lay_without_rails(image):
            return None
        estimate, seen_m = self._extend(image, layout)
        travelled_m = motion.travelled_m(dt_s)
        if strength:
            self._mount = _mount_of(self._line, expected, dt_s)
            self._calibration.update(self._line, seen_m, travelled_m)
        estimate = self._hold_against_the_last(estimate, travelled_m, dt_s)
        axis = axis_of(estimate, seen_m)
        source: Source = (
            "walls" if axis.trusted_m > WALLS_FROM_M and self._use_walls else "rails" if strength else "path"
        )
        if source == "path" and self._mount is None:
            self._before = None
            return None
        return Course(_plane_of(self._line), replace(axis, source=source), strength or 1.0)

    def _on_road(self, image: RangeImage, motion: Motion) -> Course | None:
        plane = find_ground(image, self._road)
        self._road = plane or self._road
        return plane and Course(plane, own_path(image, plane, motion), 1.0)

    def _lay_without_rails(self, image: RangeImage) -> bool:
        growth = CARRIED_X_M[:, None] * CARRIED_GROWTH
        if self._mount and self._before:
            value, sigma = self._before.line[CARRIED_X_M.astype(int)], MOUNT_SIGMA + growth
            value[0] = self._mount[:3]
            sigma[1:, :2] = np.hypot(sigma[1:, :2], self._before.sigma_m[CARRIED_X_M[1:].astype(int)] / CAUTION)
        elif ground := find_ground(image, None):
            up_m = CARRIED_X_M * math.tan(math.radians(ground.pitch_deg)) - ground.height_m
            value = np.column_stack([np.zeros(3), up_m, np.full(3, -math.radians(ground.roll_deg))])
            sigma = UNKNOWN_MOUNT_SIGMA + growth * (10, 2, 2)
        else:
            return False
        lay_through(self._line, CARRIED_X_M, value, sigma)
        return True

    def _extend(self, image: RangeImage, layout: ScanLayout) -> tuple[Estimate, float]:
        """The line as far as this frame alone shows it, and how far that is."""
        slices = np.zeros((0, 3))
        if self._use_walls:
            trace_outline(image, layout, self._line, self._outline)
            poles = find_poles(image.xyz, image.near, layout.column_step_rad, self._line.table, self._outline)
            slices = march(self._line, self._outline, self._section, poles, self._settings.gauge_m)
        seen_m = float(slices[:, 0].max(initial=RAILS_REACH_M - 5)) + 5
        return estimate_of(self._line, slices, seen_m, self._calibration.factor), seen_m

    def _hold_against_the_last(self, estimate: Estimate, travelled_m: float | None, dt_s: float) -> Estimate:
        if self._before is None:
            self._before = estimate
            return estimate._replace(sigma_m=UNCHECKED * estimate.sigma_m)
        travel = (10 * dt_s, 15 * dt_s) if travelled_m is None else (travelled_m, 0.5 * dt_s)
        self._before = combine(self._before, estimate, *travel)
        return self._before


def _mount_of(line: Alignment, before: Mount | None, dt_s: float) -> Mount:
    left_m, up_m, roll_rad, _, slope = line.table[0].tolist()
    if before:  # slowly, or it would follow the wrong rails out of a switch
        left_m = before.left_m + (left_m - before.left_m) * min(dt_s / MOUNT_MEMORY_S, 1.0)
    return Mount(left_m, up_m, roll_rad, slope, line.table[AHEAD_M, SIDEWAYS])


def _plane_of(line: Alignment) -> Plane:
    under = line.table[0].tolist()
    slope = (line.table[CHORD_M, UP] - under[UP]) / CHORD_M - under[ROLL] * under[HEADING]
    height_m = (under[SIDEWAYS] * math.sin(under[ROLL]) - under[UP] * math.cos(under[ROLL])) / math.hypot(1, slope)
    return Plane(height_m, math.degrees(math.atan(slope)), -math.degrees(under[ROLL]))
