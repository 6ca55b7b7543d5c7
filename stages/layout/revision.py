"""What one frame adds to a layout.

Less is no reason to learn again: what a covered window or the sky hides must stay in the layout, as rays that fire.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..core.arrays import F64, I64, Mask
from ..core.cloud import Cloud
from ..core.scan_layout import HALF_SECTOR_RAD, ScanLayout
from ..core.settings import Forward, SensorSettings
from .fitting import fit_layout
from .rays import STEEPEST_RAD, Rays, rays_of

MIN_RETURNS = 200  # in the sector; fewer show neither rings nor a track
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


class Attempt(NamedTuple):
    """The best fit after one more frame, which may be the old one; and what that frame held."""

    fit: LayoutFit
    point_count: int
    returns: int
    stray_share: float  # of the returns, those on no ray of the fit
    is_extended: bool  # the fit also rests on returns of earlier frames


class Reviser:
    def __init__(self, sensor: SensorSettings, forward: Forward) -> None:
        self._sensor = sensor
        self._forward: Forward = forward
        self._pattern_drifts = False

    def attempt(self, old: LayoutFit | None, cloud: Cloud) -> Attempt | None:
        """None if the frame shows too little."""
        rays = rays_of(cloud.points, self._sensor, self._forward)
        if np.count_nonzero(np.abs(rays.azimuth) < HALF_SECTOR_RAD) < MIN_RETURNS:
            return None
        new = self._fit(rays, cloud) if old is None else self._revise(old, rays, cloud)
        return Attempt(new, len(cloud.points), rays.size, float(new.strays(rays).mean()), new.rays is not rays)

    def _revise(self, old: LayoutFit, rays: Rays, cloud: Cloud) -> LayoutFit:
        strays = old.strays(rays)
        if cloud.points.dtype != old.point_type or strays.mean() > SWAPPED_SHARE:
            self._pattern_drifts = False
            return self._fit(rays, cloud)
        if not old.layout.has_rings or differ(rays.size, old.rays.size):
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


def differ(one: float, other: float) -> bool:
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
    another = differ(pitches, 1.0) or np.median(np.diff(same_row)) != 1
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
