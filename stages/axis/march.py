"""Follow the line outward, slice by slice, by matching each against what the nearer ones showed."""

import numpy as np

from ..core.arrays import F64
from ..core.compiled import fast_kernel
from ..plane.alignment import Alignment, across, sigma_at, sigma_of, solve
from ..plane.design_rules import ROLL, SIDEWAYS, UP
from ..plane.rail_profile import RAILS_REACH_M
from .bed import learn_bed, match_bed, new_bed
from .flanks import match_flanks
from .masts import match_masts
from .outline import SLICE_EDGES_M, SLICES, Outline
from .section import Section, forget_section, learn_section
from .section_match import match_section
from .walls import match_wall_heading

SLICE_X, PRIOR_SIGMA, STRAY, FIT = (
    0,
    1,
    3,
    4,
)  # the columns of a matched slice; sigma has one for sideways and one for up
MIN_POINTS = 4  # more than the three unknowns of a slice
ON_RAILS_M = 0.015  # where the rails give the line this well, the section has nothing to add, and is checked by them
ABRUPT_CURVATURE = 1 / 250  # by which a line without transitions commonly changes
BEND_POINTS = 40  # fewer fit some abrupt curve by chance
FORESEEN_M = 0.12  # a slice that moves the line by more has met a change of curvature
LOST_M = 1.0  # beyond this sigma, a search would find the neighbouring track as soon as ours
SEARCH_WIDENING = 1.5  # of the fit's sigma, which is too small
SLACK = (0.02, 0.02, 0.005)  # between a slice and the one before, beyond what the fit admits


@fast_kernel
def march(line: Alignment, outline: Outline, section: Section, poles: F64, gauge_m: float, stray_m: float) -> F64:
    """Extend `line`, which holds the rails, as far as the outline goes.

    Returns a row for each slice: its x, how well the line was known there (sideways, up) before it was matched,
    how far its structures stray from the rails or NaN, and the share of its returns that fit where foreseen.
    """
    forget_section(section)
    bed, slices, done = new_bed(), np.full((SLICES, 5), np.nan), 0
    for k in range(SLICES):
        count, x_m = outline.counts[k], float(round(outline.mean_x_m[k]))
        if count < MIN_POINTS:
            continue
        points, far, known_share, foreseen = outline.points[k, :count], x_m > RAILS_REACH_M, 1.0, True
        if far:
            match_wall_heading(line, outline.chords[k, : 2 * outline.chord_counts[k]])
            solve(line, SLICE_EDGES_M[k + 1])
            match_masts(line, poles, SLICE_EDGES_M[k])
        sigma_y, sigma_z = sigma_at(line, SIDEWAYS, x_m), sigma_at(line, UP, x_m)
        last_m = slices[done - 1, SLICE_X] if done else 0.0
        bend_m = ABRUPT_CURVATURE / 2 * (1.5 * (x_m - last_m) + 4) ** 2 if count >= BEND_POINTS else 1e-3
        if done > 1:
            on_rails = not far and sigma_y < ON_RAILS_M
            search_sigma = _search_sigma(line, x_m, last_m)
            if search_sigma[SIDEWAYS] > LOST_M:
                break
            known_share, shift_m = match_section(
                section, line, points, x_m, last_m, search_sigma, 1e-3 if on_rails else bend_m, stray_m
            )
            slices[done, STRAY], foreseen_m = shift_m if on_rails else np.nan, line.table[int(x_m), SIDEWAYS]
            solve(line, x_m)
            foreseen = abs(line.table[int(x_m), SIDEWAYS] - foreseen_m) < FORESEEN_M
        in_section = across(line.table, points)
        if not far:
            learn_bed(bed, in_section)
        elif match_bed(bed, line, in_section, x_m, SEARCH_WIDENING * sigma_at(line, SIDEWAYS, x_m), bend_m):
            solve(line, x_m)
            in_section = across(line.table, points)
        if far:
            match_flanks(line, points, in_section, gauge_m)
        learn_section(section, line, in_section, across(line.table, outline.neighbours[k, :count]), x_m, known_share)
        slices[done, SLICE_X], slices[done, FIT] = x_m, known_share * foreseen
        slices[done, PRIOR_SIGMA + SIDEWAYS], slices[done, PRIOR_SIGMA + UP] = sigma_y, sigma_z
        done += 1
    return slices[:done]


@fast_kernel
def _search_sigma(line: Alignment, x_m: float, last_m: float) -> F64:
    sigma = np.empty(3)
    for channel in (SIDEWAYS, UP, ROLL):
        sigma[channel] = (
            SEARCH_WIDENING * sigma_of(line, channel, (x_m, last_m, 0.0), (1.0, -1.0, 0.0)) + SLACK[channel]
        )
    return sigma
