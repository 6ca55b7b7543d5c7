"""Learn a sensor's layout from its first usable frame, and again whenever later frames show more, or another sensor.

Less is no reason to learn again: what a covered window or the sky hides must stay in the layout, as rays that fire.
"""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import F64, I64, Mask
from ..core.cloud import Cloud
from ..core.scan_layout import HALF_SECTOR_RAD, ScanLayout
from ..core.settings import Forward, SensorSettings
from .fitting import fit_layout
from .rays import STEEPEST_RAD, Rays, rays_of

MIN_RETURNS = 200  # in the sector; fewer show neither rings nor a track
SAMPLE = 1024  # points of a frame that are compared with the layout
CHECK_EVERY = 5  # frames, once settled
SETTLED_AFTER = 10  # frames since the layout changed
STEADY_FRAMES = 3  # so many frames with the same point count show that there is a slot for every ray
LONGEST_WAIT = 256  # frames between attempts that bring nothing
STRAY_SHARE = 0.005  # if this share of returns lies on no ray, the layout lacks a ring or two
SWAPPED_SHARE = 0.6  # and if this share does, another sensor has taken over
CHANGED = 1.5  # a factor in the number of returns, or in their spacing, that no change of scene explains
LEAST_BLUR_RAD = float(np.radians(0.01))  # a millimetre's rounding, at 6 m
ROW_STEP_RAD = 1e-4  # of the table in which rows are looked up: a twentieth of the finest rings' spacing
SWAPPED_RINGS = 12  # fewer new rings may be only the strips that a cover leaves of a scanner's view


@dataclass(frozen=True)
class LayoutFit:
    """A layout, and what it was learned from."""

    layout: ScanLayout
    rays: Rays
    point_type: np.dtype
    point_count: int
    blur_rad: float  # how far from its ring this sensor puts a return
    guessed: Mask  # (rows,) rings that have had no return yet

    def strays(self, rays: Rays) -> Mask:
        """The returns that lie on no ray of the layout."""
        layout, (row, column) = self.layout, _cells(self.layout, rays)
        beyond = (rays.elevation > layout.row_edges_rad[0]) | (rays.elevation < layout.row_edges_rad[-1])
        silent = ~layout.fires[row, column] | (np.abs(rays.azimuth) > layout.shape[1] * layout.column_step_rad / 2)
        silent &= np.abs(rays.azimuth) < HALF_SECTOR_RAD - layout.column_step_rad
        return (
            beyond | silent | self.guessed[row] | (np.abs(rays.elevation - layout.elevation_rad[row]) > self.blur_rad)
        )


class LayoutLearner:
    """Follows the sensor on one side of the cloud."""

    def __init__(self, sensor: SensorSettings, forward: Forward) -> None:
        self._sensor = sensor
        self._forward: Forward = forward
        self._current: LayoutFit | None = None
        self._frame = 0
        self._changed_at = 0
        self._next_attempt = 0
        self._wait = 0  # frames from one attempt to the next
        self._counts = deque([0], STEADY_FRAMES)  # of points, in the latest frames
        # The frame of the last attempt: its points, its returns, and the share of those that lay on no ray.
        self._tried_count = -1
        self._tried_returns = 0
        self._tried_strays = 0.0
        self._most_returns = 0
        self._pattern_drifts = False

    @property
    def layout(self) -> ScanLayout | None:
        return self._current.layout if self._current else None

    def update(self, cloud: Cloud) -> ScanLayout | None:
        """The layout for this frame: the same object until it is learned again. None until a frame is usable."""
        self._frame += 1
        self._counts.append(len(cloud.points))
        if self._is_check_due(cloud) and self._sample_shows_change(cloud):
            rays = rays_of(cloud.points, self._sensor, self._forward)
            if np.count_nonzero(np.abs(rays.azimuth) < HALF_SECTOR_RAD) >= MIN_RETURNS:
                self._learn(rays, cloud)
        return self.layout

    def _is_check_due(self, cloud: Cloud) -> bool:
        return (
            self._current is None
            or self._frame - self._changed_at < SETTLED_AFTER
            or self._frame % CHECK_EVERY == 0
            or cloud.points.dtype != self._current.point_type
            or _differ(self._counts[-1], self._counts[-2])
        )

    def _sample_shows_change(self, cloud: Cloud) -> bool:
        count = len(cloud.points)
        stride = count // SAMPLE | 1  # odd, so that it does not keep to a few rings
        sample = rays_of(cloud.points[self._frame % stride :: stride], self._sensor, self._forward)
        fit, returns = self._current, sample.size * stride
        if returns < MIN_RETURNS:
            return False
        if fit is None or cloud.points.dtype != fit.point_type:
            return True
        strays = float(fit.strays(sample).mean())
        if strays > SWAPPED_SHARE + self._tried_strays or returns > CHANGED * self._most_returns:
            return True
        return self._frame >= self._next_attempt and (
            strays > CHANGED * self._tried_strays + STRAY_SHARE
            or (_differ(returns, self._tried_returns) and _differ(returns, fit.rays.size))
            or (self._counts.count(count) == STEADY_FRAMES and count not in (self._tried_count, fit.point_count))
            or (not fit.layout.has_rings and self._frame - self._changed_at < SETTLED_AFTER)
        )

    def _learn(self, rays: Rays, cloud: Cloud) -> None:
        old = self._current
        new = self._fit(rays, cloud) if old is None else self._revise(old, rays, cloud)
        if new is old:
            self._wait = min(2 * self._wait + 1, LONGEST_WAIT)
        else:
            # Rings that come into view one by one must not cost a new fit in every frame.
            self._wait = min(self._wait + 1, LONGEST_WAIT) if old and new.rays is not rays else 0
            self._current, self._changed_at = new, self._frame
        self._next_attempt = self._frame + 1 + self._wait
        self._tried_count, self._tried_returns = len(cloud.points), rays.size
        self._most_returns = max(rays.size, self._most_returns if new is old else new.rays.size)
        self._tried_strays = float(new.strays(rays).mean())

    def _revise(self, old: LayoutFit, rays: Rays, cloud: Cloud) -> LayoutFit:
        strays = old.strays(rays)
        if cloud.points.dtype != old.point_type or strays.mean() > SWAPPED_SHARE:
            self._pattern_drifts = False
            return self._fit(rays, cloud)
        if not old.layout.has_rings or _differ(rays.size, old.rays.size):
            fresh = self._fit(rays, cloud)
            if _is_another_pattern(fresh, old):
                return fresh
        if not old.layout.has_rings:
            more = strays.mean() > STRAY_SHARE or rays.size > CHANGED * old.rays.size
            if not more or rays.size * CHANGED < old.rays.size:
                return old
        self._pattern_drifts |= _fires_between(old.layout, rays.pick(~_off_ring(old, rays)))
        new = self._fit(_with_memory(rays, old, len(cloud.points)), cloud)
        return new if _is_better(new, old, rays) else old

    def _fit(self, rays: Rays, cloud: Cloud) -> LayoutFit:
        layout = fit_layout(rays, cloud, self._sensor, self._forward)
        if self._pattern_drifts:
            layout = replace(layout, fires=_field_of_view(layout))
        row, _ = _cells(layout, rays)
        misses = np.abs(rays.elevation - layout.elevation_rad[row])
        guessed = (np.bincount(row, minlength=layout.shape[0]) == 0) & layout.has_rings
        blur = max(6 * float(np.median(misses)), LEAST_BLUR_RAD) if layout.has_rings else np.inf
        return LayoutFit(layout, rays, cloud.points.dtype, len(cloud.points), blur, guessed)


def _differ(one: float, other: float) -> bool:
    return max(one, other) > CHANGED * min(one, other)


def _cells(layout: ScanLayout, rays: Rays) -> tuple[I64, I64]:
    """The nearest row and column of each return."""
    row_of_step = np.searchsorted(-layout.row_edges_rad[1:-1], np.arange(-STEEPEST_RAD, STEEPEST_RAD, ROW_STEP_RAD))
    row = row_of_step.take(((STEEPEST_RAD - rays.elevation) / ROW_STEP_RAD + 0.5).astype(np.int64), mode="clip")
    columns = layout.shape[1]
    column = columns / 2 - (rays.azimuth - layout.azimuth_offset_rad[row]) / layout.column_step_rad
    return row, column.clip(0, columns - 1).astype(np.int64)


def _off_ring(fit: LayoutFit, rays: Rays) -> Mask:
    return np.abs(rays.elevation - fit.layout.elevation_rad[_cells(fit.layout, rays)[0]]) > fit.blur_rad


def _field_of_view(layout: ScanLayout) -> Mask:
    """Each row from its first firing column to its last."""
    fires = layout.fires
    return np.logical_or.accumulate(fires, axis=1) & np.logical_or.accumulate(fires[:, ::-1], axis=1)[:, ::-1]


def _fires_between(layout: ScanLayout, rays: Rays) -> bool:
    """Whether rings that seemed to skip columns now fire in them: then the pattern is not tied to the azimuth."""
    cells = _cells(layout, rays)
    return int((_field_of_view(layout) & ~layout.fires)[cells].sum()) > 10 * STRAY_SHARE * rays.size


def _with_memory(rays: Rays, old: LayoutFit, point_count: int) -> Rays:
    """Each ring from the frame that saw more of it; for a grid, this frame and the farthest reach of the old one."""
    before = old.rays
    if old.layout.order is None or point_count != old.point_count:
        before = before._replace(slot=np.full(before.size, -1))
    if not old.layout.has_rings:
        ends = [before.elevation.argmin(), before.elevation.argmax(), np.abs(before.azimuth).argmax()]
        return rays.joined(before.pick(np.array(ends)))
    rows = old.layout.shape[0]
    row, _ = _cells(old.layout, rays)
    old_row, _ = _cells(old.layout, before)
    off = _off_ring(old, rays)
    was_off = _off_ring(old, before)
    remembered = np.bincount(old_row[~was_off], minlength=rows) > CHANGED * np.bincount(row[~off], minlength=rows)
    return rays.pick(off | ~remembered[row]).joined(before.pick(~was_off & remembered[old_row]))


def _breadth_rad(layout: ScanLayout) -> float:
    return float(_field_of_view(layout).sum(axis=1).mean()) * layout.column_step_rad


def _pitch_rad(layout: ScanLayout) -> F64:
    """Each ring's angle from one firing to the next."""
    return layout.column_step_rad * _field_of_view(layout).sum(axis=1).clip(1) / layout.fires.sum(axis=1).clip(1)


def _is_another_pattern(fresh: LayoutFit, old: LayoutFit) -> bool:
    """Rings where there were none, or evenly finer or coarser ones. Dirt thins the returns too, but not evenly."""
    new, known = fresh.layout, old.layout
    if not new.has_rings or not known.has_rings:
        return new.has_rings and (new.shape[0] >= SWAPPED_RINGS or fresh.rays.size >= old.rays.size)
    same_row = np.abs(new.elevation_rad[:, None] - known.elevation_rad).argmin(axis=1)
    pitches = float(np.median(_pitch_rad(new) / _pitch_rad(known)[same_row]))
    another = _differ(pitches, 1.0) or np.median(np.diff(same_row)) != 1
    return bool(another and CHANGED * _fill(fresh) > _fill(old))


def _fill(fit: LayoutFit) -> float:
    """The share of firing cells that hold a return."""
    taken = np.zeros(fit.layout.shape, bool)
    taken[_cells(fit.layout, fit.rays)] = True
    return np.count_nonzero(taken) / max(np.count_nonzero(fit.layout.fires), 1)


def _is_better(new: LayoutFit, old: LayoutFit, rays: Rays) -> bool:
    layout, known = new.layout, old.layout
    if known.has_rings and (not layout.has_rings or layout.shape[0] < known.shape[0]):
        return False
    if _breadth_rad(layout) < _breadth_rad(known) - 3 * known.column_step_rad:
        return False  # covered, or cut short
    if layout.order and (known.order is None or known.order.point_count != layout.order.point_count):
        return True
    if known.order and not layout.order and new.point_count != old.point_count:
        return False  # the frame was filtered or added to; the sensor's own frames have shown every ring
    if rays.size > CHANGED * old.rays.size and layout.fires.size > known.fires.size:
        return True
    return bool(new.strays(rays).mean() < old.strays(rays).mean() - STRAY_SHARE / 2)
