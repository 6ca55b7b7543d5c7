"""The rays of one sensor within the sector ahead, and the tables by which returns find their cell."""

import math
import zipfile
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from .arrays import F32, F64, I32, Mask
from .errors import InputError
from .physics import PERSON_HEIGHT_M, PERSON_WIDTH_M, SHOWN_RAYS
from .settings import Forward

HALF_SECTOR_RAD = float(np.radians(30.0))  # holds the track from 3 m ahead, and through a tight curve
MAX_ROWS, MIN_COLUMNS = 256, 16  # twice the rings of today's sensors; the coarsest columns
ON_RAY_SLACK_M = 0.001  # drivers round coordinates to the millimetre
# Rings that have seen only sky are unknown. A person at 50 m is 2° tall, and a nearer one is soon learned from.
UNKNOWN_RING_REACH_RAD = float(np.radians(2.0))

# The cloud's fields that hold "ahead" and "left", with their signs.
AXES: dict[Forward, tuple[str, float, str, float]] = {
    "+x": ("x", 1.0, "y", 1.0),
    "-x": ("x", -1.0, "y", -1.0),
    "+y": ("y", 1.0, "x", -1.0),
    "-y": ("y", -1.0, "x", 1.0),
}


@dataclass(frozen=True, eq=False)
class SlotOrder:
    """Where each ray's echoes stand in a frame that has a slot for every ray."""

    point_count: int
    slots: I32  # (2, rows, columns); -1 where there is none. A single-return sensor has the same slot twice
    tolerance_rad: float  # how far from its ray a return may lie


class Tables(NamedTuple):
    """All that projection knows of a layout, rounded to float32 once so that every backend bins alike."""

    origin: F32  # (3,) the sensor's place in the fields that hold ahead, left and up
    signs: F32  # (3,) of those fields
    limits: F32  # (2,) the largest range, and the tolerance of `SlotOrder`
    row_edges: F32  # (rows + 1,) -sin(elevation), rising
    row_turn: F32  # (rows,) tan(azimuth offset)
    column_edges: F32  # (columns + 1,) -tan(azimuth), rising
    ray_sine: F32  # (rows,) sin(elevation)
    ray_tangent: F32  # (rows, columns) tan(azimuth)


@dataclass(frozen=True, eq=False)
class ScanLayout:
    """Row 0 is on top and column 0 on the left. Layouts compare by identity, so they can key a cache."""

    forward: Forward
    position_m: tuple[float, float, float]
    max_range_m: float
    elevation_rad: F64  # (rows,) falling
    azimuth_offset_rad: F64  # (rows,) of each ring from the common columns, to the left; under half a column
    column_step_rad: float
    fires: Mask  # (rows, columns): the sensor's own pattern. Sky and a covered window do fire
    has_rings: bool  # false if the rows are only a grid, in which an empty cell may simply not have been aimed at
    order: SlotOrder | None = None
    scan_s: float = 0.0  # how long the sector takes to scan; 0 if the points have no times
    revisits: bool = False  # the beam comes back to each place several times in a frame, as in a rosette
    returns_per_sr: float = 0.0  # how densely a sensor without rings covers the view ahead; 0 if that is unknown

    @property
    def shape(self) -> tuple[int, int]:
        return self.fires.shape[0], self.fires.shape[1]

    @property
    def pattern(self) -> str:
        if self.has_rings:
            return f"{self.shape[0]} rings"
        return "a rosette" if self.revisits else "scan lines without rings" if self.scan_s else "no rings"

    @cached_property
    def person_range_m(self) -> float:
        """How far the rays ahead are dense enough to show a standing person. The sensor's own range may be shorter."""
        level = np.abs(self.elevation_rad).argmin()
        spacing_rad = -float(np.gradient(self.elevation_rad)[level])
        rays_per_sr = self.returns_per_sr or self.fires[level].mean() / spacing_rad / self.column_step_rad
        by_area_m = math.sqrt(rays_per_sr * PERSON_HEIGHT_M * PERSON_WIDTH_M / SHOWN_RAYS)
        return min(by_area_m, PERSON_HEIGHT_M / spacing_rad)

    @cached_property
    def azimuth_rad(self) -> F64:
        """(rows, columns), positive to the left."""
        columns = self.shape[1]
        return ((columns - 1) / 2 - np.arange(columns)) * self.column_step_rad + self.azimuth_offset_rad[:, None]

    @cached_property
    def directions(self) -> F32:
        """(3, rows, columns): unit rays, x forward, y left, z up."""
        level, up = np.cos(self.elevation_rad)[:, None], np.sin(self.elevation_rad)[:, None]
        ahead, left = level * np.cos(self.azimuth_rad), level * np.sin(self.azimuth_rad)
        return np.array(np.broadcast_arrays(ahead, left, up), np.float32, order="C")

    @cached_property
    def row_edges_rad(self) -> F64:
        """(rows + 1,) falling: half-way between rings, and one spacing beyond the outer ones."""
        rings = self.elevation_rad
        least = 0.0 if self.order else UNKNOWN_RING_REACH_RAD
        above, below = max(rings[0] - rings[1], least), max(rings[-2] - rings[-1], least)
        edges = np.concatenate([[rings[0] + above], (rings[1:] + rings[:-1]) / 2, [rings[-1] - below]])
        return np.clip(edges, -np.pi / 2, np.pi / 2)

    @cached_property
    def tables(self) -> Tables:
        ahead, ahead_sign, left, left_sign = AXES[self.forward]
        place = dict(zip("xyz", self.position_m, strict=True))
        columns = self.shape[1]
        exact = (
            [place[ahead], place[left], place["z"]],
            [ahead_sign, left_sign, 1.0],
            [self.max_range_m, self.order.tolerance_rad if self.order else 0.0],
            -np.sin(self.row_edges_rad),
            np.tan(self.azimuth_offset_rad),
            np.tan((np.arange(columns + 1) - columns / 2) * self.column_step_rad),
            np.sin(self.elevation_rad),
            np.tan(self.azimuth_rad),
        )
        return Tables(*(np.array(table, np.float32) for table in exact))

    def save(self, path: Path) -> None:
        """Write the layout as a NumPy .npz archive."""
        parts = {
            f"{prefix}{field.name}": getattr(record, field.name)
            for prefix, record in (("", self), ("order.", self.order))
            if record is not None
            for field in fields(record)
            if field.name != "order"
        }
        with path.open("wb") as file:
            np.savez_compressed(file, **parts)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path) as archive:
                parts = {name: part.item() if part.ndim == 0 else part for name, part in archive.items()}
            order = {name.removeprefix("order."): parts.pop(name) for name in list(parts) if name.startswith("order.")}
            parts["position_m"] = tuple(parts["position_m"].tolist())
            layout = cls(**parts, order=SlotOrder(**order) if order else None)
            layout._check()
        except (OSError, EOFError, ValueError, TypeError, LookupError, AttributeError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is not a saved scan layout ({error}); learn and save it again") from error
        return layout

    def _check(self) -> None:
        """The kernels index by these arrays without checking bounds."""
        rows = (self.shape[0],)
        if self.elevation_rad.shape != rows or self.azimuth_offset_rad.shape != rows or self.fires.dtype != bool:
            raise ValueError("its arrays differ in size")
        if not 2 <= rows[0] <= MAX_ROWS or self.shape[1] < MIN_COLUMNS:
            raise ValueError(f"no sensor has {self.shape} rays")
        if not (np.diff(self.tables.row_edges) >= 0).all() or not (np.diff(self.tables.column_edges) > 0).all():
            raise ValueError("its rays are out of order")
        if self.order and (
            self.order.slots.shape != (2, *self.shape)
            or self.order.slots.dtype != np.int32
            or not -1 <= self.order.slots.min() <= self.order.slots.max() < self.order.point_count
        ):
            raise ValueError("its slots lie outside the frame")
