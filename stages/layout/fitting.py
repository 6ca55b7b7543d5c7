"""One layout from one set of rays."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..core.arrays import I64, Mask
from ..core.cloud import Cloud
from ..core.scan_layout import MAX_ROWS, ScanLayout
from ..core.settings import Forward, SensorSettings
from .grid import find_grid, returns_per_sr
from .order import find_order
from .rays import Rays, ring_numbers
from .rings import Rings, find_columns, find_rings


def fit_layout(rays: Rays, cloud: Cloud, sensor: SensorSettings, forward: Forward) -> ScanLayout:
    """`rays` are the cloud's, and perhaps some remembered ones."""
    make = partial(ScanLayout, forward, sensor.position_m, sensor.max_range_m)
    rings, row_of_slot = find_rings(rays), None
    if rings:
        rings, row_of_slot = _with_silent_rings(rings, rays, cloud)
    columns = rings and find_columns(rings, rays.azimuth)
    if rings and columns:
        layout = make(rings.elevation, columns.offset, columns.step, columns.fires, True)
        present = rays.slot >= 0
        order = find_order(layout, rays.pick(present), rings.row[present], len(cloud.points), row_of_slot)
        if order:
            return replace(layout, fires=layout.fires & (order.slots[0] >= 0), order=order)
    else:
        elevation, count, step_rad = find_grid(rays)
        everywhere = np.ones((len(elevation), count), bool)
        layout = make(elevation, np.zeros(len(elevation)), step_rad, everywhere, False)
        layout = replace(layout, returns_per_sr=returns_per_sr(rays))
    return replace(layout, fires=layout.fires & _field_of_view(layout, rays))


def _field_of_view(layout: ScanLayout, rays: Rays) -> Mask:
    """A sensor looks as far to the left as to the right, so one side without returns is covered, not out of view."""
    return np.abs(layout.azimuth_rad) <= np.abs(rays.azimuth).max() + layout.column_step_rad / 2


def _with_silent_rings(rings: Rings, rays: Rays, cloud: Cloud) -> tuple[Rings, I64 | None]:
    """Add the rings that the frame numbers but that saw nothing, between their neighbours; and each slot's row."""
    numbers = ring_numbers(cloud.points)
    on_ring = (rings.row >= 0) & (rays.ring >= 0)
    if numbers is None or not on_ring.any():
        return rings, None
    number_of_row = np.zeros(len(rings.elevation), np.int64)
    number_of_row[rings.row[on_ring]] = rays.ring[on_ring]
    steps = np.diff(number_of_row)
    slots_a_ring = np.bincount(numbers)
    every = np.flatnonzero(slots_a_ring)
    if not ((steps > 0).all() or (steps < 0).all()) or np.ptp(slots_a_ring[every]) or every.size < steps.size + 1:
        return rings, None
    sign = np.sign(steps[0])
    seen, every = sign * number_of_row, np.sort(sign * every)
    if not np.isin(seen, every).all():
        return rings, None
    slope = np.diff(rings.elevation) / np.diff(seen)
    beyond = np.minimum(every - seen[0], 0) * slope[0] + np.maximum(every - seen[-1], 0) * slope[-1]
    elevation = np.interp(every, seen, rings.elevation) + beyond
    if np.abs(elevation).max() >= np.pi / 2:
        return rings, None
    row_of_number = np.full(MAX_ROWS, -1)
    row_of_number[sign * every] = np.arange(len(every))
    row = np.where(rings.row >= 0, row_of_number[number_of_row][rings.row], -1)
    return Rings(elevation, row), row_of_number[numbers]
