"""The plane and the axis: from the rails, else from the walls, else from the vehicle's own path."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from .alignment import HEADING, REACH_M, ROLL, SIDEWAYS, SLOPE, UP, Alignment
from .arrays import F64
from .axis import Axis, Plane, Source
from .ground import find_ground
from .images import RangeImage
from .layout import ScanLayout
from .march import March, march
from .motion import Motion
from .outline import trace_outline
from .path import own_path
from .rails import RAILS_REACH_M, find_rails
from .section import Section
from .settings import TrackSettings

STATIONS_M = np.arange(0.0, REACH_M + 1, 10.0)
TRUSTED_SIGMA_M = 0.3  # an error of 1 m, which would clear the wrong corridor, is then over three sigmas
USELESS_SIGMA_M = 0.7  # even a return on the centre line says nothing
CAUTION = 1.3  # the fit takes its errors to be independent and its matches right
CHORD_M = 10


@dataclass(frozen=True, slots=True)
class Course:
    plane: Plane
    axis: Axis
    strength: float  # how plainly this side shows a track
    fork_m: float = math.inf  # where another route leaves ours


class AxisFinder:
    def __init__(self, settings: TrackSettings, use_walls: bool) -> None:
        self._settings, self._use_walls = settings, use_walls
        self._line, self._section = Alignment(), Section()
        self._plane: Plane | None = None
        self._mount: F64 | None = None  # the line's sideways, up and roll under the sensor, when rails last showed

    def update(self, image: RangeImage, layout: ScanLayout, motion: Motion | None, dt_s: float) -> Course | None:
        course = self._on_rails(image, layout) if self._settings.rails else self._on_road(image, motion)
        self._plane = course.plane if course else self._plane
        return course

    def _on_road(self, image: RangeImage, motion: Motion | None) -> Course | None:
        plane = find_ground(image, self._plane)
        return plane and Course(plane, own_path(image, plane, motion), 1.0)

    def _on_rails(self, image: RangeImage, layout: ScanLayout) -> Course | None:
        line = self._line
        slope = math.tan(math.radians(self._plane.pitch_deg)) if self._plane else 0.0
        rails = find_rails(image, self._settings.gauge_m, slope, line)
        if rails is None:
            return None
        self._mount = line.table[0, :3].copy()
        seen_m = RAILS_REACH_M
        if self._use_walls:
            marched = march(line, trace_outline(image, _row_weight(layout), line), self._section, RAILS_REACH_M, self._settings.gauge_m)
            seen_m = _seen_m(marched, seen_m)
        line.solve(seen_m + 40)
        return Course(
            _plane_of(line), _axis_of(line, seen_m, "walls" if seen_m > RAILS_REACH_M else "rails"), rails.strength
        )


def _seen_m(marched: March, least_m: float) -> float:
    return max(least_m, marched.x_m[-1] + 5) if len(marched.x_m) else least_m


@lru_cache(maxsize=8)
def _row_weight(layout: ScanLayout) -> F64:
    area = np.abs(np.gradient(layout.elevation_rad)) / np.maximum(layout.fires.mean(axis=1), 0.1)
    return (area / area.min()) ** (2 / 3)


def _plane_of(line: Alignment) -> Plane:
    under = line.table[0]
    slope = (line.table[CHORD_M, UP] - under[UP]) / CHORD_M - under[ROLL] * under[HEADING]
    height_m = (under[SIDEWAYS] * math.sin(under[ROLL]) - under[UP] * math.cos(under[ROLL])) / math.hypot(1, slope)
    return Plane(height_m, math.degrees(math.atan(slope)), -math.degrees(under[ROLL]))


def _axis_of(line: Alignment, seen_m: float, source: Source) -> Axis:
    stations = STATIONS_M[seen_m + 40 >= STATIONS_M]
    sigma = CAUTION * line.sigma(stations[:, None], np.ones((len(stations), 1)))
    table = line.table[: int(stations[-1]) + 1]
    x = np.arange(len(table), dtype=float)
    pace = np.sqrt(1 + table[:, HEADING] ** 2 + table[:, SLOPE] ** 2)
    along = np.cumsum(pace) - (pace + pace[0]) / 2
    x_of_metre = np.interp(np.arange(int(along[-1]) + 1), along, x)
    # An error of roll moves the envelope's top sideways, and its edges up.
    sigma_y = np.interp(x_of_metre, stations, np.hypot(sigma[:, SIDEWAYS], 1.5 * sigma[:, ROLL]))
    sigma_z = np.interp(x_of_metre, stations, np.hypot(sigma[:, UP], 0.7 * sigma[:, ROLL]))
    worst = np.maximum.accumulate(np.maximum(sigma_y, sigma_z))
    length = max(int(np.searchsorted(worst, USELESS_SIGMA_M)), 2)
    trusted_m = min(np.searchsorted(worst, TRUSTED_SIGMA_M), np.searchsorted(x_of_metre, seen_m), length) - 1
    x_of_metre = x_of_metre[:length]
    y, z, roll = (np.interp(x_of_metre, x, table[:, channel]) for channel in (SIDEWAYS, UP, ROLL))
    return Axis(np.column_stack([x_of_metre, y, z]), roll, sigma_y[:length], sigma_z[:length], float(trusted_m), source)
