"""Follow the line outward, slice by slice, by matching each against the section seen so far."""

import numpy as np

from .alignment import Alignment, across
from .arrays import F64
from .bed import NEEDED_FROM_M, Bed
from .flanks import far_rails
from .outline import SLICE_EDGES_M, Outline
from .rails import RAILS_REACH_M
from .section import Section
from .walls import wall_heading

MIN_POINTS = 4
LOST_M = 1.0  # beyond this sigma, a search would find the neighbouring track as soon as ours
SEARCH_WIDENING = 1.5
SLACK = np.array([0.02, 0.02, 0.005])  # between a slice and the one before, beyond what the fit admits
STEP_AND_PLACE = np.array([[1.0, -1.0], [1.0, 0.0]])


def march(line: Alignment, outline: Outline, section: Section, gauge_m: float) -> F64:
    """Extend `line`, which holds the rails, as far as the outline goes.

    Returns a row for each slice: its x, and how well the line was known there (sideways, up) before it was matched.
    """
    section.forget()
    bed = Bed()
    slices: list[tuple[float, float, float]] = []
    for k in np.flatnonzero(outline.counts >= MIN_POINTS).tolist():
        count = outline.counts[k]
        points, x_m = outline.points[k, :count], round(outline.mean_x_m[k])
        far, known_share, doubt = x_m > RAILS_REACH_M, 1.0, (0.0, 0.0)
        if slices:
            if far and (heading := wall_heading(outline.chords[k, :count], line)):
                line.add(heading)
            line.solve(SLICE_EDGES_M[k + 1])
            last_m = slices[-1][0]
            step_sigma, sigma = line.sigma(np.array([[x_m, last_m]] * 2, float), STEP_AND_PLACE)
            search_sigma, doubt = SEARCH_WIDENING * step_sigma + SLACK, (sigma[0], sigma[1])
            if search_sigma[0] > LOST_M:
                break
            evidence, known_share = section.match(points, line, x_m, last_m, search_sigma)
            line.add(evidence)
            line.solve()
        placed = across(line.table, points)
        if not far:
            bed.learn(placed)
        elif doubt[0] > NEEDED_FROM_M:
            sigma_m = line.sigma(np.array([[float(x_m)]]), np.ones((1, 1)))[0, 0]
            if sigma_m > NEEDED_FROM_M and (relief := bed.match(placed, line, x_m, SEARCH_WIDENING * sigma_m)):
                line.add(relief)
                line.solve()
                placed = across(line.table, points)
        if far and (rails := far_rails(points, placed, line, gauge_m)):
            line.add(rails)
        section.learn(placed, across(line.table, outline.neighbours[k, :count]), x_m, line.table[x_m, :3], known_share)
        slices.append((x_m, *doubt))
    return np.array(slices).reshape(-1, 3)
