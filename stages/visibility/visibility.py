"""What one frame saw to be free. Both `clear_m` and the tracker go by it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..core.arrays import F32, F64, I8, I64, Mask
from ..core.axis import ABOVE, Axis, Z
from ..core.envelope import Envelope
from ..core.images import Lamina, RangeImage
from ..core.physics import PERSON_HEIGHT_M, SHOWN_RAYS, WALKING_MPS
from ..core.scan_layout import ScanLayout
from ..core.sightlines import Sightlines, sightlines_of
from ..core.timing import timed
from ..echoes.solids import Solids
from .corridor import IN_SILENCE, SHOWS, first_hiding_place, rays_through, survey
from .free_range import BED_FADES_FROM, HIDDEN, LIVE_RETURNS, free_ranges, without_gaps
from .low import low_rays, low_seen_m
from .person_range import PersonRange
from .recent import RecentlyShown

RANGE_MEMORY_S = 300.0  # the sensor's farthest return is remembered for longer than a train is in smoke
PACKET_RAD = math.radians(6.0)  # one packet holds at most 16 of a sweep's 1,024 columns
ONE_FRAME_S = 0.25  # at 5 Hz. Nobody gets far into the envelope in so short a time
POOR_RANGE_M = 100.0  # half of what the sensors that suit a train are rated for
NOSE_VIEW_M = 12.0  # up to here, a high sensor may not have the envelope in view
ASIDE_M = 2.5  # a narrow sensor must have it in view from where it sees this far to the side
SURFACE_SHARE = 0.1  # a ring in which this share of rays answers sees a roof or a wall, and not just a wire


@dataclass(frozen=True, slots=True)
class Visibility:
    seen_m: float  # up to here, a person would show anywhere across the envelope
    seen_low_m: float  # and up to here a 0.3 m object on the rails, or a lying person
    rays_missing: bool  # dead rings or columns end it
    free_m: F32  # how far each ray shows free space
    grid: Sightlines
    axis: Axis
    person_range_m: float  # beyond this, a person would be too faint to answer
    air_share: float  # of the returns, those that came from the air
    throw_m: F64  # of the envelope, by metre
    proven_m: Callable[[], F32]  # `free_m` with each ray on its own evidence; only an unseen intruder needs it

    @property
    def poor(self) -> bool:
        """The air or a film on the window has cut the range."""
        return self.person_range_m < POOR_RANGE_M

    def rays_through(self, near_m: float, far_m: float, outline: tuple[float, float, float, float]) -> int:
        """Across its narrower side, the rays that passed through an object's outline (right, left, bottom, top).

        It may stand anywhere from `near_m` to `far_m`. The count is 0 unless all of that was seen to be free.
        """
        frames = self.axis.frames
        if not 1 <= near_m <= far_m < len(frames) - 1:
            return 0
        slack_m = float(self.axis.sigma_y_m[int(near_m)])
        ends = (round(near_m), round(far_m))
        return min(rays_through(self.proven_m(), self.grid, frames[at], outline, slack_m, far_m - at) for at in ends)


class VisibilityMeter:
    def __init__(self, envelope: Envelope, use_lamina: bool, nose_m: float = 0.0) -> None:
        self._envelope = envelope
        self._use_lamina = use_lamina
        self._nose_m = nose_m
        self._person_range = PersonRange()
        self._recent_people = RecentlyShown(WALKING_MPS)
        self._recent_low = RecentlyShown(0.0)
        self._last_free_m = np.zeros(0, np.float32)
        self._last_seen_m = 0.0
        self._sensor_range_m = 0.0

    @timed("sight")
    def measure(
        self,
        solids: Solids,
        lamina: Lamina,
        layout: ScanLayout,
        axis: Axis,
        track_points: F32,
        travelled_m: float | None,
        dt_s: float,
    ) -> Visibility:
        image, grid = solids.image, sightlines_of(layout)
        self._sensor_range_m = max(self._sensor_range_m * math.exp(-dt_s / RANGE_MEMORY_S), float(image.near.max()))
        near, hidden, fires = without_gaps(image.near, solids.hidden, layout)
        person_range_m = self._person_range.update(near, fires, solids.air_share, layout, axis, track_points, dt_s)
        height_m = -float(axis.points[0, Z])
        used = lamina if self._use_lamina else None
        rays = near, hidden, fires, used, track_points[ABOVE], height_m, self._sensor_range_m
        free_m = free_ranges(*rays)
        proven_m = cache(lambda: _without_bridged(free_ranges(*rays, strict=True), near, image))

        # A grid's empty cell may hold no ray at all, so its sight ends where not even one ray would meet a person.
        met_m = math.inf if layout.has_rings else layout.person_range_m * math.sqrt(SHOWN_RAYS)
        reach_m = min(axis.trusted_m, person_range_m, met_m)
        since_m = abs(travelled_m) if travelled_m is not None and dt_s <= ONE_FRAME_S else math.inf
        known_m = self._with_the_frame_before(free_m, solids.wiped, since_m)
        places = self._survey(known_m, image, grid, axis, reach_m)
        passed = self._low_rays(known_m, image, grid, axis, len(places))
        # Silence may be chance in a grid's gaps, and where surfaces fade. Then it moves, as a black object does not.
        chance_m = int(BED_FADES_FROM * self._sensor_range_m) if layout.has_rings else 0
        is_chance = self._recent_people.update(places == SHOWS, travelled_m, dt_s) & (places == IN_SILENCE)
        places[chance_m:][is_chance[chance_m:]] = SHOWS
        if not layout.has_rings:
            passed = self._recent_low.update(passed, travelled_m, dt_s)
        seen_m, by_silence = first_hiding_place(places)

        covered_m, self._last_seen_m = min(self._last_seen_m - since_m, reach_m), float(seen_m)
        rays_missing = False
        if by_silence and layout.has_rings:
            lost_rad = np.count_nonzero(layout.fires.any(axis=0) & ~image.valid.any(axis=0)) * layout.column_step_rad
            if 0 < lost_rad <= PACKET_RAD and covered_m > seen_m:
                seen_m = covered_m
            else:
                rays_missing = bool(lost_rad) or _has_dead_rings(image)
        low_m = float(min(low_seen_m(passed, self._in_view_m(grid)), seen_m))
        throw_m = self._envelope.throw_m(axis)
        return Visibility(
            float(seen_m), low_m, rays_missing, free_m, grid, axis, person_range_m, solids.air_share, throw_m, proven_m
        )

    @timed("sight")
    def along(self, axis: Axis, visibility: Visibility, image: RangeImage) -> Visibility:
        """What the same rays show of another route."""
        free_m, grid = visibility.free_m, visibility.grid
        places = self._survey(free_m, image, grid, axis, min(axis.trusted_m, visibility.person_range_m))
        seen_m, _ = first_hiding_place(places)
        low_m = low_seen_m(self._low_rays(free_m, image, grid, axis, seen_m + 1), self._in_view_m(grid))
        throw_m = self._envelope.throw_m(axis)
        return replace(visibility, seen_m=float(seen_m), seen_low_m=float(low_m), axis=axis, throw_m=throw_m)

    def _in_view_m(self, grid: Sightlines) -> int:
        return int(max(NOSE_VIEW_M + self._nose_m, ASIDE_M / math.tan(grid.half_view_rad)))

    def _survey(self, free_m: F32, image: RangeImage, grid: Sightlines, axis: Axis, reach_m: float) -> I8:
        frames = axis.frames[: int(reach_m) + 1]
        sides_m = self._envelope.sides_at(PERSON_HEIGHT_M / 4)
        throw_m = self._envelope.throw_m(axis)
        return survey(free_m, image.near, grid, frames, sides_m, throw_m, self._nose_m, self._in_view_m(grid))

    def _low_rays(self, free_m: F32, image: RangeImage, grid: Sightlines, axis: Axis, metres: int) -> Mask:
        """A grid's gaps were bridged for a standing person, so there only the returns themselves count."""
        free_m = free_m if grid.has_rings else np.where(image.valid, free_m, np.float32(np.nan))
        return low_rays(free_m, grid, axis.frames[:metres], axis.sigma_z_m, self._envelope.sides_at(0.0))

    def _with_the_frame_before(self, free_m: F32, hidden: I64, since_m: float) -> F32:
        """What a wiper hides now, the frame before may have shown."""
        before_m, self._last_free_m = self._last_free_m, free_m
        if not len(hidden) or before_m.shape != free_m.shape:
            return free_m
        known_m, shown_m = free_m.copy(), before_m.reshape(-1)[hidden] - since_m
        known_m.reshape(-1)[hidden] = np.where(shown_m > 0, shown_m, HIDDEN)
        return known_m


def _without_bridged(free_m: F32, bridged: F32, image: RangeImage) -> F32:
    """No ray was aimed at a cell whose range is only its neighbours'."""
    free_m[(bridged > 0) & ~image.valid & (free_m != HIDDEN)] = np.nan
    return free_m


def _has_dead_rings(image: RangeImage) -> bool:
    """Silent rings under one that sees a surface. Those above it may look at the sky."""
    returns = np.count_nonzero(image.valid, axis=1)
    return bool((returns[np.argmax(returns > SURFACE_SHARE * image.valid.shape[1]) :] < LIVE_RETURNS).any())
