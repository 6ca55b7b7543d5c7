"""Follow the line outward, slice by slice, with every hypothesis that is still likely."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import F32, F64
from ..core.compiled import fast_kernel
from .bed import weigh_by_bed
from .gaussian import MEAN, VALUE, VARIANCE, Gaussian, keep
from .height import BED_LEVEL, HEIGHT, ROLL, advance_height, level_of, start_height
from .hypotheses import (
    HYPOTHESIS,
    ROOM,
    Hypotheses,
    go_on,
    lay_arc,
    likeliest,
    mean_and_variance_at,
    reduce,
    spread_of,
    start_hypotheses,
)
from .marks import RAILS_REACH_M
from .mount import Seed
from .rails import ANY, BEST, PAIR, weigh_by_rails
from .relief import BINS, FAR, LEVELS, MEMORY_M, NEAR, Reliefs, count_returns
from .section import new_section
from .slices import MIDDLES_M, SLICES, STRUCTURES_FROM_M, Place, Slices, past_and_left, place_of, slice_beside
from .structures import weigh_by_structures

LOST_M = 0.8  # beyond this spread, a search would find the neighbouring track as soon as ours
ACROSS_THE_VIEW = 0.4  # the cosine of an angle to the rays, beyond which a line no longer runs from slice to slice
BED_FROM_M = 8.0  # nearer rays look down at the bed, where far ones look along it
LEARNED_TO_M, KNOWN_M = 45.0, 0.05  # the near relief is learned up to there, where the line's sigma is under this
SURE_M = 0.2  # the far one is learned up to this sigma and used only past it, or it would confirm its own error
MATCHED_EVERY_M = 7.0  # structures change too slowly to be worth matching more often
YARD = 0.7  # a slice is taken for a yard, where sidings may leave, if the chance of one is higher than this
ROLL_LEVER_M = (1.0, 0.7)  # an error of roll moves the envelope's top sideways, and its edges up
X, Y, Z, ROLL_RAD, SIGMA_Y, SIGMA_Z = range(6)  # of a station


class Trace(NamedTuple):
    stations: F64  # (n, 6), one for each slice
    pair: float  # the log-odds that it runs on two rails, and not on one
    rail: float  # and that it runs on any, and not through clutter
    relief_counts: F32  # of this frame alone, near and far
    yard_m: float  # from here a siding may leave. Far away it shows better than our track, as it turns its flanks to us


@fast_kernel
def march(seed: Seed, slices: Slices, bed: Reliefs, half_gauge_m: float, speed_mps: float, rails_only: bool) -> Trace:
    """From the seed outward, until the line is lost."""
    room, heights, section = np.zeros(ROOM, HYPOTHESIS), np.zeros(1, HEIGHT), new_section()
    height = heights[0]
    hypotheses = room[: start_hypotheses(room, seed)]
    start_height(height, seed)
    place = place_of(seed.pose)
    places = np.empty((SLICES, 4))
    _keep(hypotheses, height, place, places)
    evidence = np.zeros((2, 2))
    counts = np.zeros((2, LEVELS, BINS), np.float32)
    along_m = matched_m = 0.0  # to this slice, and to the last one whose structures were matched
    yard_m, sure = np.inf, 1  # so many stations are sure
    for k in range(1, SLICES):
        range_m = MIDDLES_M[k]
        step_m = _step_m(place, k)
        if not step_m or (rails_only and range_m > RAILS_REACH_M):
            break
        along_m += step_m
        hypotheses = room[: go_on(room, len(hypotheses), place.curvature, step_m, speed_mps)]
        before, place = place, lay_arc(hypotheses, place, step_m)
        advance_height(height, step_m, before.curvature, place.curvature, speed_mps)

        cut = slice_beside(slices, k, place, step_m)
        if range_m < RAILS_REACH_M and cut.returns.shape[1]:
            weigh_by_rails(hypotheses, height, cut, half_gauge_m, _expected_m(seed, place, along_m), evidence)
        sure += sure == k and (range_m < LEARNED_TO_M or spread_of(hypotheses) < SURE_M)
        if not rails_only and range_m > BED_FROM_M:
            is_yard = weigh_by_bed(hypotheses, height, cut, bed[NEAR if k < sure else FAR], half_gauge_m) > YARD
            yard_m = min(yard_m, along_m) if is_yard else yard_m
        if not rails_only and range_m > STRUCTURES_FROM_M and along_m - matched_m > MATCHED_EVERY_M:
            weigh_by_structures(hypotheses, height, cut, min(along_m - matched_m, 2 * step_m), slices, section)
            matched_m = along_m

        best = likeliest(hypotheses)
        if BED_FROM_M < range_m < LEARNED_TO_M and best.covariance[VALUE, VALUE] < KNOWN_M**2:
            count_returns(counts[NEAR], cut.returns, level_of(height, 0.0), best.state[VALUE])
        elif range_m > LEARNED_TO_M and k < sure:
            counts[FAR] *= np.float32(np.exp(-step_m / MEMORY_M))
            count_returns(counts[FAR], cut.returns, level_of(height, height.state[BED_LEVEL]), best.state[VALUE])
        hypotheses = room[: reduce(hypotheses)]
        _keep(hypotheses, height, place, places)
        if range_m > STRUCTURES_FROM_M and not spread_of(hypotheses) < LOST_M:
            break
    stations = _stations(hypotheses, heights[0], places)
    stations[sure:, SIGMA_Y] = np.hypot(stations[sure:, SIGMA_Y], SURE_M / 2)  # the far relief's own error
    return Trace(stations, evidence[PAIR, BEST], evidence[ANY, BEST], counts, yard_m)


@fast_kernel
def _step_m(place: Place, k: int) -> float:
    """Along the line from a place to the middle of slice `k`; 0 if the line has turned too far from the rays."""
    if k <= 2:  # here the sensor's own offset would count as a range
        return MIDDLES_M[k] - MIDDLES_M[k - 1]
    range_m = math.hypot(place.x_m, place.y_m)
    outward = (place.x_m * place.cos + place.y_m * place.sin) / range_m
    return max(MIDDLES_M[k] - range_m, 1.0) / outward if outward > ACROSS_THE_VIEW else 0.0


@fast_kernel
def _expected_m(seed: Seed, place: Place, along_m: float) -> float:
    """How far to the left of a place the seed expects the line; NaN if it expects nothing there."""
    if along_m >= len(seed.expected) - 1:
        return np.nan
    point = seed.expected[round(along_m)]
    return float(past_and_left(place, np.float32(point[X]), np.float32(point[Y]))[1])


@fast_kernel
def _keep(hypotheses: Hypotheses, height: Gaussian, place: Place, places: F64) -> None:
    places[hypotheses[0].kept] = place.x_m, place.y_m, place.cos, place.sin
    for one in hypotheses:
        keep(one, VALUE)
    keep(height, VALUE)
    keep(height, ROLL)


@fast_kernel
def _stations(hypotheses: Hypotheses, height: Gaussian, places: F64) -> F64:
    stations = np.zeros((hypotheses[0].kept, 6))
    for k, station in enumerate(stations):
        left_m, variance = mean_and_variance_at(hypotheses, k)
        x_m, y_m, cos, sin = places[k]
        roll_variance = height.past[VARIANCE, 2 * k + 1]
        station[X] = x_m - left_m * sin
        station[Y] = y_m + left_m * cos
        station[Z] = height.past[MEAN, 2 * k]
        station[ROLL_RAD] = height.past[MEAN, 2 * k + 1]
        station[SIGMA_Y] = np.sqrt(variance + ROLL_LEVER_M[0] ** 2 * roll_variance)
        station[SIGMA_Z] = np.sqrt(height.past[VARIANCE, 2 * k] + ROLL_LEVER_M[1] ** 2 * roll_variance)
    return stations
