"""The fixed surfaces of a line: track, tunnels, stations and what stands beside them.

Dimensions are those of a 1,520 mm metro: 180 mm rails, 1,840 sleepers a kilometre, a third rail and a platform
edge 1.45 m from the centre, and platforms 1.1 m high.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..stages.core.arrays import F32, F64
from .alignment import CROSSOVER_FROM_M, CROSSOVER_M, Alignment, crossed
from .scenario import Stretch
from .shapes import Material, blocks, collar, column, extrude, rectangle

CONCRETE = Material(0.25, 0.15, 0.002, 0.4)
BALLAST = Material(0.13, 0.08, 0.02, 0.4)
SLEEPER = Material(0.18, 0.08, 0.002, 0.3)
POLISHED = Material(0.04, 0.0, 0.0, 0.0)
RUST = Material(0.1, 0.04, 0.0, 0.2)
RUBBER = Material(0.07, 0.05, 0.0, 0.1)
PAINT = Material(0.45, 0.08, 0.0, 0.1)
REFLECTOR = Material(2.2, 0.3, 0.0, 0.0)
PLANTS = Material(0.35, 0.1, 0.08, 0.6)
FINISHES = {"dry": (1, 1, 1, 1), "wet": (0.5, 0.35, 1, 1), "dark": (0.3, 1, 1, 1)}  # factors on a Material

PIECE_M = 2.5  # a straight piece is 3 mm off a curve of 250 m
RAIL_HEAD_M = 0.074
RAIL_SIDE = np.array([(0.075, -0.18), (0.009, -0.15), (0.009, -0.05), (0.037, -0.037), (0.037, -0.008), (0.027, 0)])
SLEEPER_PITCH_M = 0.543
EDGE_M = 1.45  # to the third rail, and to a platform
PLATFORM_HEIGHT_M = 1.1
PLATFORM_WIDTH_M = 4.0
GROUND_M = -0.6
ROOF_M = 4.3

Shift = Callable[[F64], F64 | float]  # how far a part's own centre line is to the left, by distance along the line


class Part(NamedTuple):
    quads: F64
    material: Material
    canted: bool = True  # it leans with the track


@dataclass(frozen=True, slots=True)
class Surfaces:
    """Quads in the world, in order along the line."""

    quads: F64
    materials: F32  # (n, 4), as `Material`
    along_m: F64

    def between(self, from_m: float, to_m: float) -> "Surfaces":
        span = slice(*np.searchsorted(self.along_m, (from_m, to_m)))
        return Surfaces(self.quads[span], self.materials[span], self.along_m[span])


def build_railway(alignment: Alignment, gauge_m: float, seed: int, wander_m: float = 0.0) -> Surfaces:
    quads, materials, along = [], [], []
    ends_m = [*alignment.starts_m[1:], np.inf]
    for index, stretch in enumerate(alignment.line):
        start_m = alignment.starts_m[index]
        from_m, to_m = max(start_m if index else -np.inf, alignment.from_m), min(ends_m[index], alignment.to_m)
        if from_m >= to_m:
            continue
        site = _Site(stretch, start_m, from_m, to_m, gauge_m, np.random.default_rng([seed, index]))
        finish = np.array(FINISHES[stretch.surface]) * (1, 1, 1, stretch.stained)
        for part, shift in site.parts():
            shift_m = shift(part.quads[..., 0]) + (0.0 if part.canted else site.strayed_m(part.quads, wander_m))
            quads.append(alignment.place(part.quads, shift_m, canted=part.canted))
            materials.append(np.tile(part.material * finish, (len(part.quads), 1)).astype(np.float32))
            along.append(part.quads[..., 0].min(axis=1))
    order = np.argsort(np.concatenate(along), kind="stable")
    return Surfaces(np.concatenate(quads)[order], np.concatenate(materials)[order], np.concatenate(along)[order])


@dataclass(frozen=True, slots=True)
class _Site:
    """The part of a stretch that has to be built."""

    stretch: Stretch
    start_m: float
    from_m: float
    to_m: float
    gauge_m: float
    rng: np.random.Generator

    def parts(self) -> Iterator[tuple[Part, Shift]]:
        stretch = self.stretch

        def through(along: F64) -> F64 | float:
            """The straight road, which is ours unless we take the crossover."""
            return -stretch.neighbour_m * crossed(along - self.start_m) if stretch.switch == "diverging" else 0.0

        def neighbour(along: F64) -> F64 | float:
            return through(along) + stretch.neighbour_m

        def crossover(along: F64) -> F64 | float:
            share = crossed(along - self.start_m)
            return through(along) + stretch.neighbour_m * (1 - share if stretch.switch == "trailing" else share)

        if stretch.shape == "street":
            yield from ((part, through) for part in self._street())
            return
        surroundings = self._tunnel() if stretch.is_tunnel else self._open_country()
        track = list(self._track(self.from_m, self.to_m))
        yield from ((part, through) for part in (*track, *surroundings, *self._platforms(), *self._lineside()))
        if stretch.neighbour_m:
            yield from ((part, neighbour) for part in track)
        toe_m = self.start_m + CROSSOVER_FROM_M
        from_m, to_m = max(toe_m, self.from_m), min(toe_m + CROSSOVER_M, self.to_m)
        if stretch.switch != "none" and from_m < to_m:
            yield from ((part, crossover) for part in self._track(from_m, to_m))

    def strayed_m(self, quads: F64, wander_m: float) -> F64:
        """How far to the left of their drawn place a structure's corners were built."""
        along_m, slant_m = quads[..., 0], self.stretch.slant_m
        into = np.clip((along_m - self.start_m) / self.stretch.length_m, 0, 1)
        waves = (np.sin(along_m / 6.5) + 2 * np.sin(along_m / 27 + 1)) / 3
        return wander_m * waves + slant_m * into * (quads[..., 1] * slant_m > 0)

    def _street(self) -> Iterator[Part]:
        """A paved road with no rails, between kerbs and guard rails."""
        yield Part(self._throughout(np.array([(-12.0, 0.0), (12.0, 0.0)])), SLEEPER)
        for edge_m in (self.stretch.width_m * 0.7, -self.stretch.width_m * 0.7):
            yield Part(self._throughout(rectangle(edge_m * 0.95, 0.0, 0.15, 0.12)), CONCRETE)
            yield Part(self._throughout(rectangle(edge_m, 0.45, 0.08, 0.32)), PAINT)
            if self.stretch.fittings:
                yield Part(blocks(self._every(4.0), 0.1, rectangle(edge_m * 1.04, 0.0, 0.1, 0.7)), RUST)
                lamps_m = self._every(33.0, self.rng.uniform(0, 33))
                yield Part(blocks(lamps_m, 0.2, rectangle(edge_m * 1.4, 0.0, 0.2, 7.0)), PAINT)

    def _every(self, pitch_m: float, phase_m: float = 0.0) -> F64:
        first = self.start_m + phase_m
        return first + pitch_m * np.arange(np.ceil((self.from_m - first) / pitch_m), (self.to_m - first) / pitch_m)

    def _halfway(self) -> F64:
        at_m = np.array([self.start_m + self.stretch.length_m / 2])
        return at_m[(at_m >= self.from_m) & (at_m < self.to_m)]

    def _throughout(self, outline: F64) -> F64:
        return _drawn(outline, self.from_m, self.to_m)

    def _room_m(self, side: int) -> float:
        """How much farther out than usual the wall is on this side."""
        platform_m = PLATFORM_WIDTH_M if side in self.stretch.platform_sides else 0.0
        return max(platform_m, side * self.stretch.neighbour_m)

    def _track(self, from_m: float, to_m: float) -> Iterator[Part]:
        rail_m = (self.gauge_m + RAIL_HEAD_M) / 2
        for centre in (np.array([-rail_m, 0]), np.array([rail_m, 0])):
            left, right = RAIL_SIDE + centre, RAIL_SIDE * (-1, 1) + centre
            yield Part(np.concatenate([_drawn(left, from_m, to_m), _drawn(right, from_m, to_m)]), RUST)
            yield Part(_drawn(np.array([left[-1], right[-1]]), from_m, to_m), POLISHED)
        if self.stretch.floor == "flush":
            groove_m = self.gauge_m / 2 - 0.06  # for the flanges
            outside = np.array([(self.gauge_m / 2 + RAIL_HEAD_M, -0.005), (2.1, -0.005), (2.6, -0.8)])
            between = np.array([(-groove_m, -0.2), (-groove_m, -0.005), (groove_m, -0.005), (groove_m, -0.2)])
            beds = outside, outside * (-1, 1), between, np.array([(-1, -0.17), (1, -0.17)])
            yield Part(np.concatenate([_drawn(bed, from_m, to_m) for bed in beds]), CONCRETE)
        elif self.stretch.floor == "slab":
            half = np.array([(2.6, -0.8), (2.0, -0.19), (0.25, -0.19), (0.25, -0.45)])  # with a drain in the middle
            yield Part(_drawn(np.vstack([half, half[::-1] * (-1, 1)]), from_m, to_m), CONCRETE)
        else:
            yield Part(
                _drawn(np.array([(-2.7, -0.8), (-1.9, -0.23), (1.9, -0.23), (2.7, -0.8)]), from_m, to_m), BALLAST
            )
            at_m = self._every(SLEEPER_PITCH_M)
            at_m = at_m[(at_m >= from_m) & (at_m < to_m)]
            sleeper = rectangle(0, -0.3, self.gauge_m + 1.15, 0.12)
            faces = collar(sleeper[:2], sleeper[3:1:-1], at_m), extrude(sleeper[1:3], at_m, at_m + 0.25)
            yield Part(np.concatenate(faces), SLEEPER)

    def _section(self, inset_m: float = 0.0) -> F64:
        """The closed outline of the tunnel, from its right foot over the roof."""
        stretch = self.stretch
        left_m, right_m = self._room_m(1), self._room_m(-1)
        half_m = stretch.width_m / 2 - inset_m
        if stretch.shape == "box":
            half_m -= 0.3  # its corners leave more room than an arch does
            half = np.array([(half_m, GROUND_M), (half_m, ROOF_M - 0.3 - inset_m), (half_m - 0.3, ROOF_M - inset_m)])
        elif stretch.shape == "tube" and not left_m and not right_m:
            angle = np.radians(np.linspace(-65, 82, 10))
            half = np.column_stack([half_m * np.cos(angle), stretch.width_m / 3 + half_m * np.sin(angle)])
        else:
            angle = np.radians(np.linspace(0, 82, 7))
            wide_m, rise_m = half_m + (left_m + right_m) / 2, half_m + (left_m + right_m) / 4
            arch = np.column_stack([wide_m * np.cos(angle), 2.2 + rise_m * np.sin(angle)])
            half = np.vstack([(wide_m - 0.3, GROUND_M), arch]) - ((left_m + right_m) / 2, 0)
        right, left = half * (-1, 1) - (right_m, 0), half[::-1] + np.array([left_m, 0])
        return np.vstack([right, left, right[:1]])

    def _wall_m(self, side: int, up_m: float) -> float:
        """Where the wall is on this side, at this height."""
        section = self._section()[:-1]
        half = (section if side < 0 else section[::-1])[: len(section) // 2]
        return float(np.interp(up_m, half[:, 1], half[:, 0]))

    def _tunnel(self) -> Iterator[Part]:
        stretch, section = self.stretch, self._section()
        yield Part(self._throughout(section), CONCRETE, canted=False)
        # Hidden between equal tunnels; elsewhere it is the end wall of a hall, or the headwall of a portal.
        ends_m = [at_m for at_m in (self.start_m, self.start_m + stretch.length_m) if self.from_m <= at_m <= self.to_m]
        yield Part(collar(section, _spread(section), ends_m), CONCRETE, canted=False)
        if stretch.lining_pitch_m:
            at_m, rib = self._every(stretch.lining_pitch_m), self._section(stretch.lining_depth_m)[:-1]
            ribs = collar(rib, section[:-1], at_m), extrude(rib, at_m, at_m + 0.15)
            yield Part(np.concatenate(ribs), CONCRETE, canted=False)
        if stretch.gate:
            opening, at_m = rectangle(0, -0.3, 3.2, 4.2), self._halfway()
            yield Part(
                np.concatenate([collar(opening, _spread(opening), at_m), extrude(opening, at_m, at_m + 1)]), PAINT
            )
        if not stretch.fittings:
            return
        for side in (1, -1):
            if side in stretch.platform_sides:
                continue
            lowest_m, count = self.rng.uniform(1.0, 1.4), int(self.rng.integers(2, 6))
            brackets_m = self._every(self.rng.uniform(0.9, 1.6))
            wall_m = side * min(abs(self._wall_m(side, up_m)) for up_m in (lowest_m, lowest_m + 1.1))
            for up_m in lowest_m + 0.22 * np.arange(count):
                cable = np.array([(0, -0.03), (-side * 0.03, 0), (0, 0.03), (side * 0.03, 0), (0, -0.03)])
                yield Part(self._throughout(cable + np.array([wall_m - side * 0.2, up_m])), RUBBER, canted=False)
            bracket = rectangle(wall_m - side * 0.1, lowest_m - 0.1, 0.3, 0.22 * count)
            yield Part(blocks(brackets_m, 0.05, bracket), RUST, canted=False)
            lamp = rectangle(self._wall_m(side, 3.0) - side * 0.1, 2.9, 0.25, 0.15)
            yield Part(blocks(self._every(12.5, 3.0 * side), 0.6, lamp), PAINT, canted=False)
            yield from self._cabinets(side)

    def _cabinets(self, side: int) -> Iterator[Part]:
        """The only fittings that do not repeat."""
        for _ in range(round(self.stretch.cabinets * self.stretch.length_m)):
            share, length_m, foot_m, depth_m = self.rng.uniform((0, 0.4, 0.8, 0.2), (1, 1.2, 2.0, 0.4))
            if self.from_m <= (at_m := self.start_m + share * self.stretch.length_m) < self.to_m:
                wall_m = side * min(abs(self._wall_m(side, up_m)) for up_m in (foot_m, foot_m + 0.8))
                front = rectangle(wall_m - side * depth_m / 2, foot_m, depth_m, 0.8)
                yield Part(blocks(np.array([at_m]), length_m, front), PAINT, canted=False)

    def _open_country(self) -> Iterator[Part]:
        for side in (1, -1):
            edge_m, bank_m = 4.5 + self._room_m(side), self.rng.uniform(-3, 3)
            land = [(0, GROUND_M), (edge_m, GROUND_M), (edge_m + 6, bank_m), (25, bank_m), (60, bank_m)]
            yield Part(self._throughout(np.array(land) * (side, 1)), PLANTS, canted=False)
            if not self.stretch.fittings:
                continue
            masts_m, mast_m = self._every(self.rng.uniform(45, 65), 10.0), side * (3.2 + self._room_m(side))
            if side < 0 or self.stretch.neighbour_m:
                yield Part(blocks(masts_m, 0.3, rectangle(mast_m, GROUND_M, 0.3, 8.5)), CONCRETE, canted=False)
                yield Part(blocks(masts_m, 0.06, rectangle(mast_m - side * 1.7, 6.2, 3.4, 0.06)), RUST, canted=False)
            for at_m in self._every(14.0):
                radius_m, out_m = self.rng.uniform(0.6, 2.5), edge_m + self.rng.uniform(6, 20)
                radii = np.outer([0.08, 0.08, 1, 0.8, 0.1], [radius_m, radius_m])
                heights = bank_m + radius_m * np.array([0, 0.8, 1.3, 2.4, 3.2])
                yield Part(column((at_m + self.rng.uniform(0, 9), side * out_m), radii, heights, 6), PLANTS, False)

    def _platforms(self) -> Iterator[Part]:
        top_m, back_m = PLATFORM_HEIGHT_M, PLATFORM_WIDTH_M + self.stretch.width_m / 2
        for side in self.stretch.platform_sides:
            front = np.array([(1.9, -0.7), (1.9, top_m - 0.15), (EDGE_M, top_m - 0.15), (EDGE_M, top_m)]) * (side, 1)
            back = np.column_stack([np.full(4, side * back_m), front[:, 1]])
            yield Part(self._throughout(np.vstack([front, back[-1:], back[:1]])), CONCRETE)
            yield Part(collar(front, back, self.from_m), CONCRETE)
            yield Part(blocks(self._every(5.5, 2.0), 0.6, rectangle(side * 3.8, 0.5, 0.6, 4.2)), PAINT, canted=False)

    def _lineside(self) -> Iterator[Part]:
        stretch = self.stretch
        if not stretch.fittings:
            return
        side = -1 if stretch.neighbour_m > 0 else 1  # away from the second track
        if stretch.switch != "none":
            toe_m = self.start_m + CROSSOVER_FROM_M + CROSSOVER_M * (stretch.switch == "trailing")
            if self.from_m <= toe_m < self.to_m:
                yield Part(blocks(toe_m, 0.9, rectangle(side * 1.6, -0.25, 0.6, 0.5)), RUST)  # the point machine
        elif stretch.shape != "open":
            yield Part(self._throughout(rectangle(side * EDGE_M, 0.16, 0.14, 0.15)), RUST)
            yield Part(blocks(self._every(4.5, 1.0), 0.1, rectangle(side * 1.55, -0.25, 0.34, 0.65)), RUST)
        if not stretch.platform_sides:
            signals_m = self._every(170.0, self.rng.uniform(0, 170))
            yield Part(blocks(signals_m, 0.3, rectangle(side * 1.7, 1.9, 0.3, 0.7)), RUBBER)
            yield Part(blocks(signals_m, 0.02, rectangle(side * 1.7, 1.6, 0.3, 0.2)), REFLECTOR)
            yield Part(blocks(signals_m, 0.08, rectangle(side * 1.75, -0.3, 0.08, 1.9)), RUST)


def _drawn(outline: F64, from_m: float, to_m: float) -> F64:
    joints = np.linspace(from_m, to_m, int(np.ceil((to_m - from_m) / PIECE_M)) + 1)
    return extrude(outline, joints[:-1], joints[1:])


def _spread(outline: F64) -> F64:
    """The outline pushed out far enough to close any hall that it opens into."""
    outward = outline - outline.mean(axis=0)
    return outline + 12.0 * outward / np.linalg.norm(outward, axis=1, keepdims=True)
